//! State beyond a tenant's memory.

use serde_json::{Value, json};

use crate::host::counting;
use crate::state::records;
use crate::support::{Client, Host, Job, eventually};

const KEYS: usize = 20_000;

/// Posts a record for each key, and waits until the job has written this many results in all.
fn count(client: &Client, job: &str, keys: std::ops::Range<usize>, written: usize) -> Value {
    client.post(job, records(keys));
    client.wait_until(job, "written", written)
}

/// Of the key with this number, in the job's newest checkpoint.
fn has_count(host: &Host, job: &str, key: usize, count: usize) -> bool {
    let folder = host.data().join(format!("tenants/acme/jobs/{job}/checkpoints"));
    let shown = Job::new(&[]).sh(&format!("plimsoll state {} --key key-{key}", folder.display()));
    shown.stdout.contains(&format!("state count = {count} "))
}

#[test]
fn a_job_that_grows_goes_to_disk_and_keeps_its_state_through_swaps_and_a_kill() {
    let mut host = Host::running();
    let client = host.tenant("acme", json!({"max_state_memory_bytes": 512 << 10}));
    client.deploy("small", &counting("one"));
    count(&client, "small", 0..10, 10);
    assert!(!host.data().join("state").exists());
    let notes =
        client.deploy("j", &format!("state.dir = '/nowhere'\n{}", counting("one")))["notes"]
            .to_string();
    assert!(notes.contains("`dir` under [state] is not used"), "{notes}");
    count(&client, "j", 0..KEYS, KEYS);
    count(&client, "j", 0..KEYS, 2 * KEYS);
    eventually("the figures", || {
        let (status, small) = (client.get("jobs/j"), client.get("jobs/small"));
        let storage = |name: &str| status["storage"][name].as_f64().unwrap_or(-1.0);
        assert!(status["state_bytes"].as_u64() > Some(2 << 20));
        assert_eq!(small["storage"]["disk_bytes"], 0, "the small job has not had to make room");
        // The first record of each key found nothing, and nearly every second one read its key.
        storage("memory_bytes") < 600e3
            && storage("disk_bytes") > 300e3
            && (0.5..0.6).contains(&storage("hit_rate"))
    });

    client.deploy("j", &counting("two"));
    count(&client, "j", 0..1, 2 * KEYS + 1);
    client.deploy("j", &format!("parallelism = 3\n{}", counting("three")));
    count(&client, "j", 0..KEYS, 3 * KEYS + 1);
    let token = client.token.clone();
    host.kill();
    host.start();
    let client = host.client(&token);
    client.wait_until("j", "state", "running");
    count(&client, "j", 0..2, 3 * KEYS + 3);
    client.ask("POST", "jobs/j/stop", "").is(200);
    assert!(
        has_count(&host, "j", 0, 5)
            && has_count(&host, "j", 1, 4)
            && has_count(&host, "j", KEYS - 1, 3)
    );
    assert_eq!(host.data().join("state").read_dir().unwrap().count(), 0);
}

#[test]
fn status_and_metrics_show_where_state_is_and_what_a_checkpoint_costs() {
    let (host, folder) = (Host::running(), Job::new(&[]));
    let client = host.tenant("acme", json!({}));
    host.admin().sh(&folder, "plimsoll tenant set acme --max-state-memory 256KiB").says(&[]);
    client.deploy("j", &format!("checkpoint.every = '100ms'\n{}", counting("one")));
    count(&client, "j", 0..KEYS, KEYS);
    let mut written = KEYS;
    eventually("a checkpoint that is mostly shared", || {
        written += 1;
        let cost = count(&client, "j", 0..1, written)["storage"]["checkpoint"].clone();
        let figure = |name: &str| cost[name].as_f64().unwrap_or(0.0);
        figure("bytes") > 400e3
            && figure("written_bytes") < figure("bytes") / 8.0
            && figure("seconds") > 0.0
    });
    let status = client.sh(&folder, "plimsoll status j").stdout;
    for phrase in ["state takes ", " KiB of memory and ", " of disk; a hit rate of ", ", of which "]
    {
        assert!(status.contains(phrase), "{status}");
    }
    let (_, metrics) = client.fetch("/metrics");
    let metric = |name: &str| {
        let line = metrics.lines().find(|line| line.starts_with(&format!("plimsoll_{name}")));
        line.unwrap_or_else(|| panic!("{name} in {metrics}"))
            .rsplit(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    assert!(metric("step_state_memory_bytes") < 300e3 && metric("step_state_disk_bytes") > 400e3);
    assert!(
        metric("step_state_lookups_total") >= KEYS as f64
            && metric("step_state_misses_total") >= 1.0
    );
    assert!(metric("job_checkpoint_bytes") > 400e3 && metric("job_checkpoint_written_bytes") > 0.0);
    assert!(metric("job_checkpoint_seconds") > metric("job_checkpoint_pause_seconds"));
    assert!(metric("step_disk_wait_seconds_total") > 0.0);
}

#[test]
fn a_full_disk_fails_that_job_alone_and_it_goes_on_when_there_is_room() {
    let host = Host::running();
    let client =
        host.tenant("acme", json!({"max_state_memory_bytes": 64 << 10, "max_disk_bytes": 6 << 20}));
    let other = host.tenant("other", json!({"max_state_memory_bytes": 64 << 10}));
    let ledger = "sources.in.type = 'http'
        operators.wide = { type = 'map', input = 'in', select = { k = 'k', name = '1', text = \"REPEAT('x', 2000)\" } }
        operators.p = { type = 'process', input = 'wide', key = 'k', component = 'GUESTS/ledger.wasm' }
        sinks.out = { type = 'stdout', input = 'p' }";
    client.deploy("j", ledger);
    other.deploy("j", &counting("one"));
    client.post("j", records(0..3000));
    let error = client.wait_until("j", "state", "restarting")["error"].to_string();
    assert!(error.contains("step `p`") && error.contains("`disk` ceiling of 6MiB"), "{error}");
    count(&other, "j", 0..KEYS, KEYS);
    host.admin().sh(&Job::new(&[]), "plimsoll tenant set acme --max-disk 1GiB").says(&[]);
    client.wait_until("j", "written", 3000);
    assert!(client.results("j", 3000).iter().all(|result| *result == json!([null, 0])));
}

#[test]
fn why_says_that_a_job_waits_for_the_disk() {
    let host = Host::running();
    let client = host.tenant("acme", json!({"max_state_memory_bytes": 1024}));
    client.deploy("j", &counting("one"));
    for _ in 0..10 {
        client.post("j", records(0..5 * KEYS));
    }
    let finding = client.diagnosed("j", &["slow_disk"])["findings"][0].clone();
    assert_eq!(finding["step"], "p");
    assert!(finding["text"].as_str().unwrap().contains("may take 1.0 KiB"), "{finding}");
    assert!(finding["remedy"].as_str().unwrap().contains("--max-state-memory"), "{finding}");
}

/// It gathers each key's `text` in one window.
fn gathering(aggregate: &str) -> String {
    format!(
        "sources.in.type = 'http'
        operators.w = {{ type = 'window', input = 'in', key = 'k', window = 'global', aggregate.all = '{aggregate}(text)' }}
        sinks.out = {{ type = 'stdout', input = 'w' }}"
    )
}

fn texts(keys: usize, count: usize) -> String {
    (0..count)
        .map(|number| format!("{{\"k\":{},\"text\":\"{number:0200}\"}}\n", number % keys))
        .collect()
}

#[test]
fn large_keys_keep_to_the_tenants_memory_or_fail_their_job() {
    let host = Host::running();
    let client = host
        .tenant("acme", json!({"max_state_memory_bytes": 2 << 20, "max_memory_bytes": 24 << 20}));
    for (job, aggregate, keys) in [("sets", "count_distinct", 2), ("lists", "list", 100)] {
        client.deploy(job, &gathering(aggregate));
        client.post(job, texts(keys, 40_000));
        client.wait_until(job, "read", 40_000);
        eventually("the spill", || {
            let status = client.get(&format!("jobs/{job}"));
            status["state_bytes"].as_u64() > Some(8 << 20)
                && status["storage"]["memory_bytes"].as_u64() < Some(3 << 20)
        });
    }
    client.ask("POST", "jobs/sets/stop?drain=true", "").is(200);
    assert_eq!(
        client.results("sets", 2),
        [json!({"k": 0, "all": 20_000}), json!({"k": 1, "all": 20_000})]
    );

    client.deploy("whole", &gathering("list"));
    (0..4).for_each(|_| client.post("whole", texts(1, 35_000)));
    let error = client.wait_until("whole", "state", "restarting")["error"].to_string();
    assert!(error.contains("`memory` ceiling of 24MiB"), "{error}");
}

#[test]
fn a_tenant_has_only_its_part_of_the_hosts_open_files() {
    let folder = Job::new(&[]);
    let mut host = crate::support::Live::of(
        folder.shell("ulimit -n 512; exec plimsoll serve --data data --listen 127.0.0.1:0"),
    );
    host.wait_for("the host", |_| folder.path("data/url").exists());
    let step = |number| {
        format!(
            "operators.d{number} = {{ type = 'window', input = 'in', key = 'k', window = 'global', aggregate.n = 'count' }}\n"
        )
    };
    let names = Vec::from_iter((0..30).map(|number| format!("d{number}")));
    let steps: String = (0..30).map(step).collect();
    let job = format!(
        "parallelism = 4\nstate.memory = '1B'\nsources.in.type = 'http'\n{steps}sinks.out = {{ type = 'stdout', input = {names:?} }}"
    );
    let folder = folder.file("many.toml", job).file("in.jsonl", records(0..200));
    let script = "export PLIMSOLL_URL=$(cat data/url) PLIMSOLL_TOKEN=$(cat data/admin.token)";
    let tenant = folder.sh(&format!("{script}; plimsoll tenant add acme")).stdout;
    let script = format!("{script} PLIMSOLL_TOKEN={}", tenant.trim());
    folder
        .sh(&format!("{script}; plimsoll deploy many.toml && plimsoll send many in <in.jsonl"))
        .says(&["200 records accepted"]);
    eventually("the refusal", || {
        folder
            .sh(&format!("{script}; plimsoll status many"))
            .stdout
            .contains("the tenant has 64 state files open")
    });
    assert!(!host.said().contains("Too many open files"));
}
