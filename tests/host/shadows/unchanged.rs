//! An unchanged version has no differences, whatever the clock, the partitions and the live job's restarts do.

use std::io::Write;

use serde_json::json;

use crate::checkpoints::sum;
use crate::host::{HTTP, events, summing};
use crate::support::{Client, Host, Job, eventually, long_or_short};

/// All that depends on timing: idleness, periodic watermarks, late records, and windows and timers on the clock.
fn timing(sources: &str, workers: usize) -> String {
    format!(
        "parallelism = {workers}
         time_format = 'millis'
         checkpoint.every = '50ms'
         {sources}
         operators.timed = {{ type = 'timestamps', input = ['in', 'files'], field = 'ts', watermarks = 'bounded', max_delay = '3ms', interval = '7ms', idle_after = '20ms' }}
         operators.kept = {{ type = 'map', input = 'timed', where = 'ts > -99' }}
         operators.sums = {{ type = 'window', input = 'kept', key = 'k', window = 'session', gap = '4ms', allowed_lateness = '5ms', aggregate = {{ n = 'count' }} }}
         operators.clocked = {{ type = 'window', input = 'timed', key = 'k', time = 'processing', window = 'tumbling', size = '15ms', aggregate = {{ n = 'count' }} }}
         operators.timers = {{ type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm' }}
         operators.drawn = {{ type = 'map', input = 'timed', select = {{ id = 'UUID()', at = 'CURRENT_TIMESTAMP' }} }}
         sinks.out = {{ type = 'stdout', input = ['sums', 'sums.late', 'clocked', 'timers', 'drawn'] }}"
    )
}

fn assert_no_differences(client: &Client, written_before: u64) {
    client.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    let written = client.get("jobs/j")["written"].as_u64().unwrap() - written_before;
    client.await_diff([written as usize, 0, 0, 0]);
}

#[test]
fn on_posts_and_rotated_files_across_restarts_and_kills() {
    for seed in 0..long_or_short(20, 2) {
        let (mut host, folder) = (Host::running(), Job::new(&[]));
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let files = format!(
            "sources.files = {{ type = 'file', path = {:?}, follow = true }}",
            folder.path("*.jsonl")
        );
        let job = timing(&[HTTP, &files].join("\n"), 1 + seed % 2);
        host.admin().deploy("j", &job);
        let mut sent = 0;
        for turn in 0..120_i64 {
            let record = |_| {
                let time = 2 * turn + random.i64(..12) % 12;
                format!("{}\n", json!({"k": random.u8(..4), "ts": time, "set": [time + 5]}))
            };
            let (lines, admin) = ((0..3).map(record).collect::<String>(), host.admin());
            let path = folder.path(&format!("{}.jsonl", turn / 25 + turn % 2));
            match random.bool() {
                true => admin.post("j", lines),
                false => {
                    let file = std::fs::File::options().create(true).append(true).open(path);
                    file.unwrap().write_all(lines.as_bytes()).unwrap()
                }
            }
            sent += 3;
            // Silences of all lengths are part of the input.
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..6).pow(2)));
            match turn {
                30 => drop(admin.shadow("j", &job)),
                55 => ["stop", "start"].into_iter().for_each(|verb| {
                    drop(admin.ask("POST", &format!("jobs/j/{verb}"), "").is(200))
                }),
                70 => {
                    eventually("the first file to be read", || admin.get("jobs/j")["read"] == sent);
                    let _ = std::fs::remove_file(folder.path("0.jsonl"));
                }
                85 | 100 => {
                    host.kill();
                    host.start();
                }
                _ => {}
            }
        }
        let admin = host.admin();
        admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
        let diff = admin.get("jobs/j/diff");
        let counts =
            ["changed", "only_old", "only_new", "waiting"].map(|kind| &diff["sinks"]["out"][kind]);
        assert!(counts == [0; 4] && diff["shadow"]["error"].is_null(), "seed {seed}: {diff}");
        assert!(diff["sinks"]["out"]["same"].as_u64() > Some(2 * 3 * 85), "{diff}");
    }
}

#[test]
fn on_tables_that_update() {
    let script = "CREATE TABLE `in` (k INT, n INT) WITH ('connector' = 'http');
        CREATE TABLE out (total INT, keys BIGINT, PRIMARY KEY (total) NOT ENFORCED) WITH ('connector' = 'print');
        INSERT INTO out SELECT total, COUNT(*) FROM (SELECT k, SUM(n) AS total FROM `in` GROUP BY k) GROUP BY total;";
    let host = Host::running();
    let admin = host.admin();
    let rows = |range: std::ops::Range<usize>| {
        range.map(|n| format!("{}\n", json!({"k": n % 7, "n": n % 3}))).collect::<String>()
    };
    admin.deploy_and_feed(script, &rows(0..50));
    let written = admin.get("jobs/j")["written"].as_u64().unwrap();
    admin.shadow("j", &format!("SET 'parallelism.default' = '3'; {script}"));
    admin.post("j", rows(50..9000));
    assert_no_differences(&admin, written);
}

#[test]
fn after_a_history_and_with_a_secret_that_changes() {
    let (mut host, folder) =
        (Host::running(), Job::new(&[]).file("old.jsonl", events("a", [1, 12])));
    let history =
        format!("sources.old = {{ type = 'file', path = {:?} }}", folder.path("old.jsonl"));
    let job = summing(&format!("{history}\nsources.in = {{ type = 'http', after = 'old' }}"))
        .replace("input = 'in'", "input = ['old', 'in']")
        + "\noperators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm', config.label = '${secret:LABEL}' }
           sinks.labels = { type = 'stdout', input = 'p' }";
    let set_secret = |host: &Host, value: &str| {
        host.admin().sh(&folder, &format!("echo {value} | plimsoll secret set LABEL")).gives(&[]);
    };
    set_secret(&host, "first-value");
    host.admin().deploy("j", &job);
    host.admin().post("j", events("a", [13]));
    host.admin().wait_until("j", "read", 3);
    host.admin().shadow("j", &job);
    host.admin().post("j", events("a", [5, 21]));
    host.admin().await_diff([2, 0, 0, 0]);
    set_secret(&host, "second-value");
    host.admin().post("j", events("a", [31]));
    host.admin().await_diff([3, 0, 0, 0]);
    host.kill();
    host.start();
    let admin = host.admin();
    admin.post("j", events("a", [15, 41]));
    admin.await_diff([5, 0, 0, 0]);
    admin.ask("POST", "jobs/j/promote", "").is(200);
    admin.post("j", events("a", [51]));
    assert_eq!(admin.results("j", 7)[6], sum("a", 40, 1).parse::<serde_json::Value>().unwrap());
}
