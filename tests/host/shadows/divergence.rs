//! Promotions of windows that end where their records say, which two versions may not agree on.

use serde_json::{Value, json};

use crate::host::HTTP;
use crate::support::{Client, Host, Job, eventually, long_or_short};

const SESSIONS: &str = "window = 'session', gap = '60ms'";

/// Adds up `v` by `k`, of the records for which `condition` holds.
fn adding(windows: &str, delay: &str, condition: &str) -> String {
    format!(
        "time_format = 'millis'
         {HTTP}
         operators.timed = {{ type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '{delay}', interval = 'record' }}
         operators.kept = {{ type = 'map', input = 'timed', where = '{condition}' }}
         operators.sums = {{ type = 'window', input = 'kept', key = 'k', {windows}, aggregate = {{ v = 'sum(v)' }} }}
         sinks.out = {{ type = 'stdout', input = ['sums', 'sums.late'] }}"
    )
}

impl Client {
    /// Posts keys, times and values, and waits until the job has read `read` records in all.
    fn post_values(&self, records: &[(u8, i64, u64)], read: usize) {
        let line = |(k, ts, v): &(u8, i64, u64)| format!("{}\n", json!({"k": k, "ts": ts, "v": v}));
        self.post("j", records.iter().map(line).collect::<String>());
        self.wait_until("j", "read", read);
    }

    fn promotion_keeps_old_state(&self) -> bool {
        let notes = self.ask("POST", "jobs/j/promote", "").is(200)["notes"].to_string();
        notes.contains("goes on from the old version's state")
    }

    /// Drains and removes the job, and returns the `v` of its results, sorted.
    fn drain_values(&self) -> Vec<u64> {
        self.ask("POST", "jobs/j/stop?drain=true", "").is(200);
        eventually("the end", || self.get("jobs/j")["state"] == "finished");
        let results: Vec<Value> = self.results("j", 0);
        let mut values: Vec<_> = results.iter().filter_map(|own| own["v"].as_u64()).collect();
        values.sort();
        self.ask("DELETE", "jobs/j", "").is(204);
        values
    }
}

#[test]
fn a_session_that_the_two_have_ended_differently_goes_on_as_in_the_old_version() {
    let records = [(0, 0, 1), (1, 90, 2), (0, 50, 4)];
    let hourly = |job: &str| {
        job.replace("['sums', 'sums.late']", "'hours'")
            + "\noperators.hours = { type = 'window', input = 'sums', key = 'k', window = 'tumbling', size = '1h', aggregate = { v = 'sum(v)' } }"
    };
    let (patient, hasty) = (adding(SESSIONS, "5s", "true"), adding(SESSIONS, "0ms", "true"));
    let host = Host::running();
    let admin = host.admin();
    for (old, new, expected) in [
        // The shadow has closed a session that the old version has since extended.
        (patient.clone(), hasty.clone(), vec![2, 5]),
        (format!("parallelism = 2\n{patient}"), format!("parallelism = 3\n{hasty}"), vec![2, 5]),
        // The old version has written a session that the shadow has since extended.
        (hasty.clone(), patient.clone(), vec![1, 2, 4]),
        // Steps that have acted on those results.
        (hourly(&patient), hourly(&hasty), vec![2, 5]),
        (patient.clone(), hourly(&hasty), vec![2, 5]),
    ] {
        admin.deploy("j", &old);
        admin.shadow("j", &new);
        admin.post_values(&records, 3);
        assert!(admin.promotion_keeps_old_state(), "{new}");
        assert_eq!(admin.drain_values(), expected, "{new}");
    }
}

#[test]
fn sessions_that_have_ended_alike_keep_the_shadows_state_across_restarts() {
    let mut host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &format!("parallelism = 2\n{}", adding(SESSIONS, "0ms", "true")));
    admin.post_values(&[(0, 0, 1), (1, 0, 2), (0, 100, 4)], 3);
    admin.shadow("j", &format!("parallelism = 3\n{}", adding(SESSIONS, "0ms", "v <> 16")));
    admin.post_values(&[(0, 200, 8)], 4);
    admin.await_diff([1, 0, 0, 0]);
    host.kill();
    host.start();
    let admin = host.admin();
    admin.post_values(&[(0, 210, 16), (0, 220, 32)], 6);
    assert!(!admin.promotion_keeps_old_state());
    assert_eq!(admin.drain_values(), [1, 2, 4, 8 + 32]);
}

#[test]
fn count_windows_and_purged_windows_lose_no_record_to_another_filter() {
    let pairs = "window = 'tumbling', size = '1h', trigger = { component = 'GUESTS/sampler.wasm', function = 'Pairs' }";
    let host = Host::running();
    let admin = host.admin();
    for windows in ["window = 'count', size = 2", pairs] {
        let job = |condition| adding(windows, "0ms", condition).replace(", 'sums.late'", "");
        admin.deploy("j", &job("true"));
        admin.shadow("j", &job("v <> 2"));
        // The shadow pairs 1 with 4, which the old version has yet to write.
        admin.post_values(&[(0, 1, 1), (0, 2, 2), (0, 3, 4)], 3);
        assert!(admin.promotion_keeps_old_state(), "{windows}");
        admin.post_values(&[(0, 4, 8)], 4);
        assert_eq!(admin.drain_values(), [1 + 2, 4 + 8], "{windows}");
    }
}

#[test]
fn results_that_one_watermark_has_fired_are_told_apart() {
    let job = |condition: &str| {
        adding("window = 'tumbling', size = '100ms'", "0ms", "true")
            .replace("['sums', 'sums.late']", "'pairs'")
            + &format!(
                "\noperators.some = {{ type = 'map', input = 'sums', where = '{condition}' }}"
            )
            + "\noperators.pairs = { type = 'window', input = 'some', window = 'count', size = 2, aggregate = { v = 'sum(v)' } }"
    };
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &job("true"));
    admin.shadow("j", &job("v <> 2"));
    admin.post_values(&[(0, 1, 1), (1, 2, 2), (2, 3, 4), (0, 150, 8)], 4);
    assert!(admin.promotion_keeps_old_state());
    assert_eq!(admin.drain_values(), [1 + 2, 4 + 8]);
}

#[test]
fn a_row_is_in_one_match_of_a_pattern() {
    let job = |left_out: u64| {
        format!(
            "CREATE TABLE `in` (k INT, ts BIGINT, v BIGINT, WATERMARK FOR ts AS ts) WITH ('connector' = 'http');
             CREATE VIEW kept AS SELECT * FROM `in` WHERE v <> {left_out};
             CREATE TABLE `out` WITH ('connector' = 'print') AS SELECT v FROM kept MATCH_RECOGNIZE (
               PARTITION BY k ORDER BY ts MEASURES A.v + B.v AS v AFTER MATCH SKIP PAST LAST ROW PATTERN (A B) DEFINE A AS A.v > 0)"
        )
    };
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &job(0));
    admin.shadow("j", &job(2));
    admin.post_values(&[(0, 1, 1), (0, 2, 2), (1, 10, 4)], 3);
    admin.await_diff([0, 0, 1, 0]);
    assert!(admin.promotion_keeps_old_state());
    admin.post_values(&[(0, 20, 8), (0, 21, 16)], 5);
    assert_eq!(admin.drain_values(), [1 + 2, 8 + 16]);
}

#[test]
fn the_flags_of_a_shadow_whose_state_is_given_up_apply_to_the_old_versions() {
    let counted = |more: &str| {
        adding(SESSIONS, more, "true")
            + "\noperators.all = { type = 'window', input = 'kept', window = 'global', aggregate = { v = 'sum(v)' } }
               sinks.all = { type = 'stdout', input = 'all' }"
    };
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &counted("0ms"));
    let mut shadow =
        admin.deployment(&counted("5s").replacen("sum(v)'", "sum(v)', n = 'count'", 1));
    shadow["drop_state"] = json!(["all"]);
    admin.ask("PUT", "jobs/j/shadow", shadow.to_string()).is(200);
    admin.post_values(&[(0, 0, 1), (1, 90, 2), (0, 50, 4)], 3);
    let notes =
        admin.ask("POST", "jobs/j/promote?allow_repeats=true", "").is(200)["notes"].to_string();
    assert!(notes.contains("step `sums` at different records") && notes.contains("`n`"), "{notes}");
    admin.post_values(&[(2, 95, 8)], 4);
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    admin.sh(&Job::new(&[]), "plimsoll tail j all").gives(&[r#"{"v":8}"#]);
    assert_eq!(admin.drain_values(), [1, 2, 4, 8]);
}

#[test]
fn each_record_is_in_one_session_or_is_late_whatever_the_two_delays() {
    let host = Host::running();
    let admin = host.admin();
    for seed in 0..long_or_short(200, 12) as u64 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut job = || {
            let delay = format!("{}ms", random.u8(..4) * 50);
            format!("parallelism = {}\n{}", random.u8(1..=2), adding(SESSIONS, &delay, "true"))
        };
        let (old, new) = (job(), job());
        // Each record has a bit of its own.
        let record = |at: usize| (random.u8(..2), 25 * at as i64 - random.i64(0..150), 1 << at);
        let records: Vec<_> = (0..24).map(record).collect();
        let promoted_at = random.usize(5..20);
        admin.deploy("j", &old);
        admin.post_values(&records[..4], 4);
        admin.shadow("j", &new);
        admin.post_values(&records[4..promoted_at], promoted_at);
        admin.ask("POST", "jobs/j/promote", "").is(200);
        admin.post_values(&records[promoted_at..], 24);
        let sums = admin.drain_values();
        let counted = sums.iter().map(|sum| sum.count_ones()).sum::<u32>();
        assert_eq!((sums.iter().sum::<u64>(), counted), ((1 << 24) - 1, 24), "seed {seed}");
    }
}
