//! A promotion writes each result once, whichever version's watermark is ahead.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use crate::checkpoints::sum;
use crate::host::shadows::filtering;
use crate::host::{HTTP, events, parsed, summing};
use crate::support::{Host, Job};

fn waiting(delay: &str) -> String {
    let bounded = format!("watermarks = 'bounded', max_delay = '{delay}'");
    summing(HTTP).replace("watermarks = 'ascending'", &bounded)
}

#[test]
fn the_shadows_state_goes_on_at_any_parallelism() {
    for (old, new) in [(1, 1), (1, 3), (2, 1)] {
        let host = Host::running();
        let admin = host.admin();
        admin.deploy_and_feed(
            &format!("parallelism = {old}\n{}", filtering("true")),
            &events("a", [1]),
        );
        admin.shadow("j", &format!("parallelism = {new}\n{}", filtering("ts <> 3")));
        admin.post("j", events("a", [2, 3]));
        admin.wait_until("j", "read", 3);
        let promoted = admin.ask("POST", "jobs/j/promote", "").is(200);
        assert!(
            promoted["version"] == 2 && promoted["workers"] == new && promoted["shadow"].is_null()
        );
        admin.post("j", events("a", [4, 10]));
        // An upgrade would have counted the record at 3.
        assert_eq!(admin.results("j", 1), parsed(&[sum("a", 0, 3)]));
        assert_eq!(admin.ask("POST", "jobs/j/rollback", "").is(200)["version"], 3);
    }
}

#[test]
fn a_promotion_copies_no_state_file_and_its_checkpoint_outlasts_the_shadows_folder() {
    let mut host = Host::running();
    let (admin, folder) = (host.admin(), host.data().join("tenants/admin/jobs/j"));
    let key = |number: usize| format!("a key that is long {number}");
    let keys = |time| String::from_iter((0..8000).map(|number| events(&key(number), [time])));
    let state_files = |checkpoints: &str| {
        let entries = folder.join(checkpoints).read_dir().unwrap().flatten();
        let files =
            entries.filter(|entry| entry.file_name().to_str().unwrap().starts_with("state-"));
        Vec::from_iter(files.flat_map(|entry| std::fs::File::open(entry.path())))
    };
    let inodes = |files: &[std::fs::File]| {
        BTreeSet::from_iter(files.iter().map(|file| file.metadata().unwrap().ino()))
    };
    admin.deploy_and_feed(&filtering("true"), &keys(1));
    admin.shadow("j", &filtering("ts <> 2"));
    // Open files keep their inodes.
    let mut before = state_files("shadow/checkpoints");
    assert!(!before.is_empty());
    before.extend(state_files("checkpoints"));
    admin.post("j", events(&key(0), [2, 3]));
    admin.wait_until("j", "read", 8002);
    admin.ask("POST", "jobs/j/promote", "").is(200);
    assert!(inodes(&state_files("checkpoints")).is_subset(&inodes(&before)));
    assert!(!folder.join("shadow").exists());
    host.kill();
    host.start();
    host.admin().post("j", keys(4) + &events("a", [10]));
    let counts = host.admin().results("j", 8000).into_iter().map(|result| result["n"].clone());
    assert!(counts.eq([3].into_iter().chain([2; 7999])));
}

#[test]
fn windows_that_only_the_shadow_has_closed_are_written_at_the_promotion() {
    let mut host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &waiting("30ms"));
    admin.shadow("j", &waiting("5ms"));
    admin.post("j", events("a", [1, 11, 12, 21, 41]));
    // The old watermark is at 10, and the new one at 35.
    assert_eq!(admin.await_diff([1, 0, 0, 0])["sinks"]["out"]["waiting"], 2);
    host.kill();
    host.start();
    let admin = host.admin();
    admin.ask("POST", "jobs/j/promote", "").is(200);
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    let expected = [(0, 1), (10, 2), (20, 1), (40, 1)].map(|(start, n)| sum("a", start, n));
    assert_eq!(admin.results("j", 4), parsed(&expected));
}

#[test]
fn windows_that_only_the_old_version_has_closed_fire_again_only_if_that_is_allowed() {
    for (flag, starts) in
        [("", &[0, 10, 20, 40][..]), ("--allow-repeats", &[0, 10, 20, 10, 20, 40])]
    {
        let host = Host::running();
        let admin = host.admin();
        admin.deploy("j", &waiting("5ms"));
        admin.shadow("j", &format!("parallelism = 2\n{}", waiting("30ms")));
        admin.post("j", events("a", [1, 11, 21, 41]));
        assert_eq!(admin.await_diff([1, 0, 0, 0])["sinks"]["out"]["waiting"], 2);
        admin.sh(&Job::new(&[]), &format!("plimsoll promote j {flag}")).says(&["version 2"]);
        admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
        let expected: Vec<_> = starts.iter().map(|&start| sum("a", start, 1)).collect();
        assert_eq!(admin.results("j", expected.len()), parsed(&expected));
    }
}

#[test]
fn a_window_that_one_version_closes_later_still_pairs() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &waiting("5ms"));
    admin.shadow("j", &waiting("30ms"));
    admin.post("j", [events("a", [1]), events("b", [2, 20])].concat());
    assert_eq!(admin.await_diff([0; 4])["sinks"]["out"]["waiting"], 2);
    // Only the old version finds this one late, and sends it to the sink as it is.
    admin.post("j", [events("b", [3]), events("c", [41])].concat());
    let diff = admin.await_diff([1, 1, 1, 0]);
    assert_eq!(
        diff["set_aside"]["sums.late"],
        serde_json::json!({"old": 1, "new": 0, "example": null})
    );
}

#[test]
fn the_shadow_of_a_job_that_has_stopped_can_be_promoted() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &filtering("true"));
    admin.shadow("j", &filtering("ts <> 2"));
    admin.post("j", events("a", [1, 2]));
    admin.wait_until("j", "read", 2);
    admin.ask("POST", "jobs/j/stop", "").is(200);
    admin.post("j", events("a", [3, 10]));
    assert_eq!(admin.ask("POST", "jobs/j/promote", "").is(200)["state"], "running");
    assert_eq!(admin.results("j", 1), parsed(&[sum("a", 0, 2)]));
}

#[test]
fn a_promotion_on_trial_goes_back_to_the_old_version_and_its_state() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &filtering("true"));
    admin.shadow(
        "j",
        &filtering("ts <> 2 AND 10 / (ts - 3) <> 99")
            .replace("'map',", "'map', on_error = 'fail',"),
    );
    admin.post("j", events("a", [1, 2]));
    admin.wait_until("j", "read", 2);
    admin.sh(&Job::new(&[]), "plimsoll promote j --trial 5m").says(&["version 2", "trial"]);
    admin.post("j", events("a", [3, 10]));
    assert_eq!(admin.results("j", 1), parsed(&[sum("a", 0, 3)]));
    admin.wait_until("j", "version", 3);
}

#[test]
fn each_window_is_written_once_whatever_lies_between_it_and_the_sink() {
    let beside_a_slow_one = |job: String| {
        job.replace("'sums.late'", "'slow'")
            + "\noperators.patient = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '1h' }
               operators.slow = { type = 'window', input = 'patient', key = 'k', window = 'tumbling', size = '1h', aggregate = { all = 'count' } }"
    };
    let renamed = |job: String| job.replace("sums", "totals");
    let cases = [
        (beside_a_slow_one(waiting("30ms")), beside_a_slow_one(waiting("0ms")), None),
        (waiting("30ms"), renamed(waiting("0ms")), Some("sums")),
        (waiting("0ms"), renamed(waiting("30ms")), Some("sums")),
    ];
    let host = Host::running();
    for (old, new, dropped) in cases {
        let admin = host.admin();
        admin.deploy("j", &format!("parallelism = 2\n{old}"));
        let mut shadow = admin.deployment(&new);
        shadow["drop_state"] = Vec::from_iter(dropped).into();
        admin.ask("PUT", "jobs/j/shadow", shadow.to_string()).is(200);
        admin.post("j", events("a", [2, 12, 22]));
        admin.wait_until("j", "read", 3);
        assert_eq!(admin.await_diff([0; 4])["sinks"]["out"]["waiting"], 2);
        admin.ask("POST", "jobs/j/promote", "").is(200);
        admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
        let mut windows = admin.results("j", 3);
        windows.retain(|result| result["n"].is_number());
        assert_eq!(windows, parsed(&[0, 10, 20].map(|start| sum("a", start, 1))), "{new}");
        admin.ask("DELETE", "jobs/j", "").is(204);
    }
}

#[test]
fn a_window_that_only_the_shadow_has_closed_still_joins_later_rows() {
    let script = |delay: u8| {
        format!(
        "CREATE TABLE `in` (k STRING, ts BIGINT, at AS TO_TIMESTAMP_LTZ(ts * 1000, 3), WATERMARK FOR at AS at - INTERVAL '{delay}' SECOND) WITH ('connector' = 'http');
         CREATE TABLE names (k STRING, name STRING) WITH ('connector' = 'http');
         CREATE TABLE out WITH ('connector' = 'print') AS SELECT name, n FROM
           (SELECT k, COUNT(*) AS n FROM TUMBLE(TABLE `in`, DESCRIPTOR(at), INTERVAL '10' SECOND) GROUP BY k, window_start, window_end) w
           JOIN names ON w.k = names.k;"
    )
    };
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &script(30));
    admin.shadow("j", &script(0));
    admin.post("j", events("a", [1, 2, 12]));
    admin.ask("POST", "jobs/j/sources/names", r#"{"k":"a","name":"A"}"#).is(200);
    admin.wait_until("j", "read", 4);
    crate::support::eventually("the shadow's window", || {
        let diff = admin.get("jobs/j/diff");
        ["only_new", "waiting"].iter().any(|kind| diff["sinks"]["out"][kind] == 1)
    });
    admin.ask("POST", "jobs/j/stop", "").is(200);
    admin.ask("POST", "jobs/j/promote", "").refuses(422, "promote it while the job runs");
    admin.ask("POST", "jobs/j/start", "").is(200);
    admin.ask("POST", "jobs/j/promote", "").is(200);
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    let counts: Vec<_> = admin.results("j", 2).iter().map(|row| row["n"].clone()).collect();
    assert_eq!(counts, [2, 1]);
}

#[test]
fn a_sink_of_changes_ends_with_the_rows_that_the_shadow_has() {
    let script = |column: &str, least: u8| {
        format!(
            "CREATE TABLE `in` (k STRING, ts BIGINT) WITH ('connector' = 'http');
             CREATE TABLE out WITH ('connector' = 'print') AS SELECT k, {column} AS n FROM `in` WHERE ts >= {least} GROUP BY k;"
        )
    };
    let cases = [
        (script("COUNT(*)", 5), [("a", 3), ("b", 2)].as_slice()),
        (script("10 * COUNT(*)", 0), &[("a", 40), ("b", 30), ("c", 10)]),
    ];
    let mut host = Host::running();
    for (shadow, expected) in cases {
        host.admin().deploy_and_feed(
            &script("COUNT(*)", 0),
            &[events("a", [7]), events("b", [7])].concat(),
        );
        host.admin().shadow("j", &shadow);
        host.admin().post("j", [events("a", [1, 8]), events("b", [2]), events("c", [3])].concat());
        host.admin().wait_until("j", "read", 6);
        host.stop();
        host.start();
        let admin = host.admin();
        admin.ask("POST", "jobs/j/promote", "").is(200);
        admin.post("j", [events("a", [9]), events("b", [9])].concat());
        admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
        let mut table = Vec::new();
        for change in admin.results("j", 0) {
            match change["op"].as_str().unwrap().starts_with('+') {
                true => table.push(change["row"].clone()),
                false => {
                    drop(table.remove(table.iter().position(|row| *row == change["row"]).unwrap()))
                }
            }
        }
        table.sort_by_key(|row| row["k"].to_string());
        assert_eq!(
            table,
            Vec::from_iter(expected.iter().map(|(k, n)| serde_json::json!({"k": k, "n": n})))
        );
        admin.ask("DELETE", "jobs/j", "").is(204);
    }
}

#[test]
fn a_sinks_own_changes_are_not_tried_and_its_file_can_be_given_up_at_the_promotion() {
    let to_file = |name: &str| {
        format!("{HTTP}\nsinks.out = {{ type = 'file', input = 'in', path = '{name}' }}")
    };
    let (host, job) = (Host::running(), Job::new(&["name = 'j'", &to_file("old.jsonl")]));
    let admin = host.admin();
    admin.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    job.edit("old.jsonl", "new.jsonl");
    admin.sh(&job, "plimsoll deploy job.toml --shadow").says(&["sink `out` are not tried"]);
    admin
        .sh(&job, "echo 1 >new.jsonl; plimsoll promote j")
        .ends(2, &[])
        .says(&["--drop-state sinks.out", "deploy the shadow again"]);
    admin.sh(&job, "plimsoll promote j --drop-state in").ends(2, &[]).says(&["cannot drop `in`"]);
    let script = "plimsoll promote j --drop-state sinks.out && echo 2 | plimsoll send j in && plimsoll stop j --drain";
    admin.sh(&job, &format!("{script} && cat new.jsonl")).gives(&["2"]);
}
