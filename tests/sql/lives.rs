//! A SQL job is a job like any other: it resumes, is swapped, and is held to its tenant's ceilings.

use serde_json::json;

use crate::checkpoints::format::fixture;
use crate::sql::{TABLE, TUMBLE, on_rows, rows};
use crate::support::{Host, Job, Run};

fn sums() -> String {
    format!(
        "SELECT k, SUM(v) AS total FROM {TUMBLE} WHERE v < 100 GROUP BY k, window_start, window_end"
    )
}

fn stopped() -> Job {
    let all: Vec<_> = (0..40).map(|time| ("a", if time < 39 { 1 } else { 500 }, time)).collect();
    let job = on_rows(&sums(), &all);
    job.stop_after(5);
    job
}

#[test]
fn filters_and_what_is_shown_can_change_across_a_checkpoint() {
    let job = stopped();
    job.edit("v < 100", "v < 1000").edit("SUM(v) AS total", "SUM(v) * 2 AS twice");
    job.resume(&[]).gives(&[r#"{"k":"a","twice":1078}"#]).says(&["resuming from"]);
}

#[test]
fn a_timestamp_can_become_an_instant_across_a_checkpoint() {
    let latest = "CREATE TABLE u (ts BIGINT, v TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'filesystem', 'path' = 'in.jsonl');
        SELECT MAX(v) AS latest FROM TABLE(TUMBLE(TABLE u, DESCRIPTOR(ts), INTERVAL '1' DAY)) GROUP BY window_start, window_end";
    let job = on_rows(latest, &(0..40).map(|time| ("a", 40 - time, time)).collect::<Vec<_>>());
    job.stop_after(5).edit("v TIMESTAMP", "v TIMESTAMP_LTZ");
    job.resume(&[]).gives(&[r#"{"latest":"1970-01-01T00:00:00.040Z"}"#]).says(&["resuming from"]);
}

#[test]
fn what_a_window_keeps_cannot() {
    for (from, to, phrase) in
        [("k STRING", "k BOOLEAN", "its contents"), ("'10' SECOND", "'5' SECOND", "its windows")]
    {
        stopped().edit(from, to).resume(&[]).ends(2, &[]).says(&[
            "step `result:window` has changed",
            phrase,
            "--drop-state result:window",
        ]);
    }
}

#[test]
fn version_1_resumes_each_kind_of_state_that_sql_adds() {
    let (whole, resumed) = (fixture("checkpoint-1/sql"), fixture("checkpoint-1/sql"));
    Run::of(&mut whole.command(&["run", "job.sql"])).gives(&[]);
    assert!(resumed.read("out.jsonl").len() < whole.read("out.jsonl").len());
    Run::of(&mut resumed.command(&["run", "job.sql", "--checkpoint-dir", "state"]))
        .gives(&[])
        .says(&["resuming from"]);
    assert_eq!(resumed.read("out.jsonl"), whole.read("out.jsonl"));
}

fn hosted(shown: &str) -> String {
    format!(
        "CREATE TABLE `in` (k STRING, v INT, ts BIGINT, WATERMARK FOR ts AS ts) WITH ('connector' = 'http');
         CREATE TABLE `out` (k STRING, total STRING) WITH ('connector' = 'print');
         CREATE FUNCTION band AS 'GUESTS/band.wasm' LANGUAGE WASM;
         INSERT INTO `out` SELECT k, {shown} FROM {} GROUP BY k, window_start, window_end",
        TUMBLE.replace("TABLE t", "TABLE `in`")
    )
}

#[test]
fn a_host_swaps_a_query_with_its_windows_open() {
    let mut host = Host::running();
    let tenant = host.tenant("harbour", json!({}));
    tenant.deploy("sums", &hosted("CAST(SUM(v) AS STRING)"));
    tenant.post("sums", rows(&[("a", 3, 1), ("a", 6, 10_000)]));
    assert_eq!(tenant.results("sums", 1), [json!({"k": "a", "total": "3"})]);
    tenant.deploy("sums", &hosted("band(SUM(v))"));
    host.kill();
    host.start();
    tenant.post("sums", rows(&[("a", 6, 10_001), ("a", 1, 20_000)]));
    assert_eq!(tenant.results("sums", 2)[1], json!({"k": "a", "total": "mid"}));
}

#[test]
fn a_tenants_sql_stays_within_its_root_and_its_ceilings() {
    let host = Host::running();
    let tenant = host.tenant("harbour", json!({}));
    let outside = Job::sql(&[]).input(&[]);
    let reading = format!(
        "{} SELECT k FROM t",
        TABLE.replace("in.jsonl", outside.path("in.jsonl").to_str().unwrap())
    );
    tenant.try_deploy("a", &reading).refuses(422, "job.sql:2:");
    tenant
        .try_deploy("a", &format!("SET 'limits.memory' = '100GiB'; {}", hosted("k")))
        .refuses(422, "above the tenant's ceiling");
}

#[test]
fn deploy_sends_a_scripts_name_components_and_variables() {
    let host = Host::running();
    let job = Job::sql(&["SET 'pipeline.name' = '${CALLED}';", &hosted("band(SUM(v))")]);
    let mut deploy = job.command(&["deploy", "job.sql"]);
    let run = Run::of(deploy.env("XDG_DATA_HOME", host.folder.path()).env("CALLED", "bands"));
    assert_eq!(run.status, 0, "{}", run.stderr);
    host.admin().post("bands", rows(&[("a", 300, 1), ("a", 1, 10_000)]));
    assert_eq!(host.admin().results("bands", 1), [json!({"k": "a", "total": "high"})]);
}
