//! What a tenant can use up.

use serde_json::{Value, json};

use crate::checkpoints::event;
use crate::host::{ECHO, HTTP, counting};
use crate::sandbox::footprint::{globals, weighed_down};
use crate::support::{Client, Host, Job, eventually, out};

fn limited(settings: Value) -> (Host, Client) {
    let host = Host::running();
    let client = host.tenant("acme", settings);
    (host, client)
}

#[track_caller]
fn fails_with(client: &Client, job: &str, phrase: &str) {
    let status = client.wait_until(job, "state", "restarting");
    assert!(status["error"].as_str().unwrap().contains(phrase), "{status}");
}

#[test]
fn jobs_workers_and_limits() {
    let (_host, client) =
        limited(json!({"max_jobs": 2, "max_workers": 3, "max_call_time_ms": 1000}));
    client.deploy("a", &format!("parallelism = 2\n{ECHO}"));
    client
        .try_deploy("b", &format!("parallelism = 2\n{ECHO}"))
        .refuses(422, "`workers` ceiling of 3");
    client.try_deploy("b", &format!("parallelism = 256\n{ECHO}")).refuses(422, "workers");
    client.deploy("b", ECHO);
    client.try_deploy("c", ECHO).refuses(422, "`jobs` ceiling of 2");
    let beyond = [
        ("memory", "1GiB", "256MiB"),
        ("call_time", "2s", "1s"),
        ("state", "4GiB", "3GiB"),
        ("record", "17MiB", "16MiB"),
        ("output", "1GiB", "64MiB"),
    ];
    for (key, asked, ceiling) in beyond {
        client
            .try_deploy("b", &format!("limits.{key} = '{asked}'\n{ECHO}"))
            .refuses(422, &format!("`{key}` is above the tenant's ceiling of {ceiling}"));
    }
    assert!(
        client.deploy("b", &format!("checkpoint.every = '1ms'\n{ECHO}"))["notes"][0]
            .as_str()
            .unwrap()
            .contains("100ms")
    );
    client.ask("DELETE", "jobs/a", "").is(204);
    client.deploy("c", ECHO);
}

#[test]
fn uploads_and_compiling() {
    let (host, client) = limited(json!({"max_upload_bytes": 1024}));
    let job = Job::new(&[&counting("x")]);
    let steps = [
        ("--max-jobs 1", "larger than the limit of 1KiB"),
        (
            "--max-upload 1MiB --max-compile-time 1ms",
            "took longer than the tenant's ceiling of 1ms",
        ),
        ("--max-compile-time 1m --max-compile-memory 1MiB", "memory ceiling for that of 1MiB"),
    ];
    for (flags, reason) in steps {
        host.admin().sh(&job, &format!("plimsoll tenant set acme {flags}")).gives(&[]);
        client.sh(&job, "plimsoll deploy job.toml").ends(2, &[]).says(&[reason]);
    }
    host.admin().sh(&job, "plimsoll tenant set acme --max-compile-memory 1GiB").gives(&[]);
    client.sh(&job, "plimsoll deploy job.toml").gives(&[]);
}

#[test]
fn memory_is_shared_by_all_its_guests_and_the_records_on_their_way() {
    let (host, client) = limited(json!({"max_memory_bytes": 16 << 20}));
    client.deploy("grows", &counting("x"));
    client.post("grows", r#"{"k":"a","do":"grow"}"#);
    fails_with(&client, "grows", "the tenant's `memory` ceiling of 16MiB");
    client.ask("DELETE", "jobs/grows", "").is(204);

    let map = |name, input| {
        format!(
            "operators.{name} = {{ type = 'map', input = '{input}', component = 'GUESTS/toolbox.wasm' }}"
        )
    };
    client.deploy(
        "copies",
        &[HTTP, &map("a", "in"), &map("b", "a"), &map("c", "b"), &out("'c'")].join("\n"),
    );
    client.post("copies", r#"{"copies":2000}"#);
    fails_with(&client, "copies", "the tenant's `memory` ceiling of 16MiB");
    assert!(client.results("copies", 0).is_empty());
    client.ask("DELETE", "jobs/copies", "").is(204);
    assert_eq!(host.admin().get("tenants")["tenants"][0]["usage"]["memory_bytes"], 0);
}

#[test]
fn memory_counts_all_that_instances_take_and_their_code_once() {
    let (host, client) = limited(json!({"max_memory_bytes": 32 << 20}));
    let used =
        || host.admin().get("tenants")["tenants"][0]["usage"]["memory_bytes"].as_u64().unwrap();
    let deploy = |name: &str, instances| {
        let step = "operators.m = { type = 'map', input = 'in', component = 'heavy.wasm' }";
        let digest = client.upload(&weighed_down(&globals(100_000), instances));
        let job = [HTTP, step, &out("'m'")].join("\n");
        let body = json!({"job": job, "components": {"heavy.wasm": digest}});
        client.ask("PUT", &format!("jobs/{name}"), body.to_string())
    };
    // A global takes 16 bytes, so each instance of that module takes 1.6 MB.
    deploy("j", 30).refuses(422, "the tenant's `memory` ceiling of 32MiB");
    deploy("j", 400).refuses(422, "memory");
    let peak = std::fs::read_to_string(format!("/proc/{}/status", host.id())).unwrap();
    let peak = peak.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 200_000, "{peak}");
    assert_eq!(used(), 0);

    let [one, two] = ["a", "b"].map(|name| {
        deploy(name, 4).is(200);
        client.post(name, "{}");
        client.results(name, 1);
        used()
    });
    assert!(two - one > 6_400_000 && two - one < one, "{one} {two}");
}

#[test]
fn state_is_shared_by_all_its_jobs_however_it_is_come_by() {
    let (_host, client) = limited(json!({"max_state_bytes": 100 << 10}));
    let keys: String = (0..250).map(|key| event(&format!("k{key}"), 1) + "\n").collect();
    for name in ["a", "b"] {
        client.deploy(name, &counting("x"));
        client.post(name, &keys);
        if name == "a" {
            assert!(
                client.wait_until("a", "written", 250)["state_bytes"].as_u64() > Some(50 << 10)
            );
        }
    }
    fails_with(&client, "b", "the tenant's `state` ceiling of 100KiB");
    client.ask("POST", "jobs/a/stop", "").is(200);
    client.ask("POST", "jobs/b/start", "").is(200);
    client.wait_until("b", "written", 250);
    client.ask("POST", "jobs/a/start", "").refuses(409, "the tenant's `state` ceiling of 100KiB");
}

#[test]
fn disk_is_won_back_from_posts_that_were_handled_and_holds_sinks_files_too() {
    let root = Job::new(&[]).file("lines", format!("\"{}\"\n", "x".repeat(1021)).repeat(20 << 10));
    let (_host, client) = limited(json!({"max_disk_bytes": 8 << 20, "root": root.path("")}));
    client.deploy("j", ECHO);
    client.sh(&root, "plimsoll send j in <lines").says(&["20480 records accepted"]);
    client.wait_until("j", "written", 20 << 10);
    client.ask("POST", "jobs/j/stop", "").is(200);
    client
        .ask("POST", "jobs/j/sources/in", &root.read("lines")[..7 << 20])
        .refuses(507, "`disk` ceiling of 8MiB");
    client.ask("DELETE", "jobs/j", "").is(204);
    client.deploy("copies", "sources.in = { type = 'file', path = 'lines' }\nsinks.out = { type = 'file', path = 'copy', input = 'in' }");
    fails_with(&client, "copies", "`disk` ceiling of 8MiB");
    assert!(root.path("copy").metadata().unwrap().len() <= 8 << 20);
}

#[test]
fn requests() {
    let (host, client) = limited(json!({"max_requests_per_second": 2}));
    eventually("a refusal", || client.ask("GET", "jobs", "").status == 429);
    host.tenant("other", json!({})).get("jobs");
    client.sh(&Job::new(&[]), "plimsoll jobs").gives(&[]);
}

#[test]
fn an_idle_jobs_handled_posts_make_room_for_another_jobs() {
    let lines = |count| format!("\"{}\"\n", "x".repeat(1021)).repeat(count);
    let (_host, client) = limited(json!({"max_disk_bytes": 8 << 20}));
    for name in ["idle", "busy"] {
        client.deploy(name, &format!("checkpoint.every = '1h'\n{ECHO}"));
    }
    client.post("idle", lines(4 << 10));
    client.wait_until("idle", "written", 4 << 10);
    let post = || client.ask("POST", "jobs/busy/sources/in", lines(3 << 10));
    post().refuses(507, "a quarter of it free");
    eventually("room", || post().status == 200);
}

#[test]
fn a_stop_says_that_it_could_not_take_its_checkpoint() {
    let (host, client) = limited(json!({}));
    client.deploy("j", ECHO);
    host.admin()
        .sh(
            &Job::new(&[]),
            "plimsoll tenant set acme --max-disk 1KiB; plimsoll stop j --tenant acme",
        )
        .says(&["j: stopped", "cannot write a checkpoint"]);
}

#[test]
fn what_comes_with_a_job_file_is_limited() {
    let (_host, client) = limited(json!({}));
    let variables: serde_json::Map<_, _> =
        (0..8000).map(|index| (format!("NAME_{index}"), format!("value {index}").into())).collect();
    client
        .ask("PUT", "jobs/j", json!({"job": ECHO, "variables": variables}).to_string())
        .refuses(422, "more than 128KiB");
}
