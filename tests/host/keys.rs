//! `get`.

use std::fs;

use serde_json::{Value, json};

use crate::checkpoints::ASCENDING;
use crate::host::{HTTP, counting, events};
use crate::support::{Client, Host, Job, eventually, out};

impl Client {
    /// `key` must need no escaping.
    #[track_caller]
    pub fn key(&self, job: &str, step: &str, key: &str) -> Value {
        self.get(&format!("jobs/{job}/steps/{step}/state?key={key}"))
    }
}

fn at(millis: u32) -> String {
    format!("1970-01-01T00:00:00.{millis:03}Z").replace(".000", "")
}

/// Each step reads `timed` by `k`.
fn keyed(settings: &str, steps: &[(&str, &str)]) -> String {
    let timed = ASCENDING.replace(" }", ", interval = 'record' }");
    let lines = steps.iter().map(|(name, keys)| {
        let input = if keys.contains("'join'") { "" } else { "input = 'timed'," };
        format!("operators.{name} = {{ {input} key = 'k', {keys} }}\n")
    });
    let names: Vec<_> = steps.iter().map(|(name, _)| format!("'{name}'")).collect();
    let sink = out(&format!("[{}]", names.join(", ")));
    ["time_format = 'millis'", settings, HTTP, &timed, &lines.collect::<String>(), &sink].join("\n")
}

/// The name of the job's first step of that type.
fn step_of(status: &Value, kind: &str) -> String {
    let mut steps = status["steps"].as_array().unwrap().iter();
    steps.find(|step| step["type"] == kind).unwrap()["name"].as_str().unwrap().into()
}

/// The values at those places in each item of a list.
fn each(list: &Value, pointers: &[&str]) -> Value {
    let pick = |item: &Value| Value::from_iter(pointers.iter().map(|at| item.pointer(at).cloned()));
    list.as_array().unwrap().iter().map(pick).collect()
}

#[test]
fn every_kind_of_step_shows_its_key_live_and_the_same_from_a_checkpoint() {
    let steps = [
        (
            "slides",
            "type = 'window', window = 'sliding', size = '20ms', slide = '10ms', aggregate = { n = 'count', total = 'sum(v)' }",
        ),
        (
            "sessions",
            "type = 'window', window = 'session', gap = '50ms', aggregate = { n = 'count' }",
        ),
        ("threes", "type = 'window', window = 'count', size = 5, aggregate = { top = 'max(v)' }"),
        ("p", "type = 'process', component = 'GUESTS/probe-process.wasm'"),
        ("ledger", "type = 'process', component = 'GUESTS/ledger.wasm'"),
        ("once", "type = 'dedupe', within = '100ms'"),
        ("pairs", "type = 'join', left = 'timed', right = 'timed', between = ['0ms', '500ms']"),
    ];
    let (mut host, job) =
        (Host::running(), keyed("parallelism = 3\ncheckpoint.every = '1h'", &steps));
    let client = host.tenant("acme", json!({}));
    let deployed = client.deploy("j", &job);
    let records = [
        json!({"k": "a", "ts": 1, "v": 5, "name": 1, "text": "x", "set": [900, 700]}),
        json!({"k": "b", "ts": 2, "v": 100, "name": 1, "text": "other"}),
        json!({"k": "a", "ts": 12, "v": 7, "name": 2, "text": "y"}),
    ];
    client.post("j", records.iter().map(|record| format!("{record}\n")).collect::<String>());
    let look = |client: &Client| steps.map(|(step, _)| client.key("j", step, "a"));
    let live = look(&client);
    let [slides, sessions, threes, p, ledger, once, pairs] = &live;
    assert_eq!(
        each(&slides["windows"], &["/start", "/end", "/result/n", "/result/total"]),
        json!([[at(0), at(20), 2, 12], [at(10), at(30), 1, 7]])
    );
    assert_eq!(slides["watermark"], at(11));
    assert_eq!(
        each(&sessions["windows"], &["/start", "/end", "/result/n"]),
        json!([[at(1), at(62), 2]])
    );
    assert_eq!(
        (&threes["fires_after"], &threes["windows"][0]["result"]["top"]),
        (&json!(3), &json!(7))
    );
    assert_eq!(p["state"], json!({"count": 2}));
    assert_eq!(
        each(&p["timers"], &["/domain", "/time"]),
        json!([["event", at(700)], ["event", at(900)]])
    );
    assert_eq!(ledger["state"], json!({"texts": {"1": "x", "2": "y"}, "history": ["x", "y"]}));
    assert_eq!(once["passed"], json!([at(1)]));
    assert_eq!(
        each(&pairs["records"], &["/side", "/timestamp", "/record/v"]),
        json!([["left", at(1), 5], ["left", at(12), 7], ["right", at(12), 7]])
    );
    assert!(live.iter().all(|shown| shown["live"] == true && shown["truncated"] == false));
    assert_eq!(client.get("jobs/j")["checkpoint_at"], deployed["checkpoint_at"]);

    let stopped = client.ask("POST", "jobs/j/stop", "").is(200);
    host.kill();
    host.start();
    for (mut saved, live) in look(&client).into_iter().zip(live) {
        assert_eq!(
            (saved["live"].take(), saved["checkpoint_at"].take()),
            (json!(false), stopped["checkpoint_at"].clone())
        );
        saved["live"] = true.into();
        assert_eq!(saved, live);
    }
    let audit = fs::read_to_string(host.data().join("audit.jsonl")).unwrap();
    let last: Value = audit.lines().last().unwrap().parse().unwrap();
    assert_eq!(each(&json!([last]), &["/action", "/step", "/key"]), json!([["get", "pairs", "a"]]));
}

#[test]
fn a_key_is_found_as_people_type_it_and_a_wrong_step_lists_the_right_ones() {
    let (host, files) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    admin.deploy("j", &format!("parallelism = 2\n{}", counting("x")));
    let keys = [
        r#""alice""#,
        "42",
        r#""43""#,
        "44",
        r#""44""#,
        r#""44""#,
        r#"["a",1]"#,
        "-7",
        r#""a b/?&""#,
    ];
    admin.post("j", keys.map(|key| format!("{{\"k\":{key}}}\n")).concat());
    let cases = [
        ("alice", json!(["alice", true, 1])),
        (r#"'"alice"'"#, json!(["alice", true, 1])),
        ("42", json!([42, true, 1])),
        ("43", json!(["43", true, 1])),
        ("44", json!([44, true, 1])),
        (r#"'"44"'"#, json!(["44", true, 2])),
        (r#"'[ "a", 1 ]'"#, json!([["a", 1], true, 1])),
        ("-7", json!([-7, true, 1])),
        ("'a b/?&'", json!(["a b/?&", true, 1])),
        ("nobody", json!(["nobody", false, null])),
        ("''", json!(["", false, null])),
        ("", json!([null, false, null])),
    ];
    for (typed, expected) in cases {
        let shown = admin.sh(&files, &format!("plimsoll get j p {typed}")).stdout;
        let shown = json!([shown.parse::<Value>().unwrap()]);
        assert_eq!(each(&shown, &["/key", "/found", "/state/count"])[0], expected);
    }
    for before in ["true", "plimsoll stop j"] {
        let get = |step| admin.sh(&files, &format!("{before}; plimsoll get j {step} alice"));
        get("nothing").ends(2, &[]).says(&["there is no step `nothing`", "with keys are `p`"]);
        get("in").ends(2, &[]).says(&["step `in` has no keys"]);
    }
    admin.sh(&files, "plimsoll get j p alice").says(&["this is from its checkpoint"]);
}

#[test]
fn sql_shows_its_aggregates_values_and_its_rows() {
    let script = "CREATE TABLE `in` (k STRING, v INT, ts BIGINT, WATERMARK FOR ts AS ts) WITH ('connector' = 'http');";
    let queries = [
        ("SELECT k, SUM(v), COUNT(*) FROM `in` GROUP BY k", "group", "/result/SUM(v)", json!(12)),
        (
            "SELECT k, LAST_VALUE(v), ARRAY_AGG(v) FROM TABLE(HOP(TABLE `in`, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '2' SECOND)) GROUP BY k, window_start, window_end",
            "window",
            "/windows/1/result/ARRAY_AGG(v)",
            json!([5, 7]),
        ),
        (
            "SELECT a.v, b.v FROM `in` a JOIN `in` b ON a.k = b.k",
            "regular-join",
            "/records/3",
            json!({"side": "right", "record": {"v": 7}}),
        ),
        (
            "SELECT SUM(v) OVER (PARTITION BY k ORDER BY ts) FROM `in`",
            "over",
            "/result/SUM(v)",
            json!(12),
        ),
    ];
    let host = Host::running();
    let admin = host.admin();
    for (query, kind, pointer, expected) in queries {
        let step = &step_of(&admin.deploy(kind, &format!("{script}\n{query}")), kind);
        admin.post(kind, "{\"k\":\"a\",\"v\":5,\"ts\":1}\n{\"k\":\"a\",\"v\":7,\"ts\":2}\n{\"k\":\"b\",\"ts\":9}");
        if kind == "over" {
            eventually("the watermark", || admin.get("jobs/over")["written"].as_u64() >= Some(2));
        }
        let live = admin.key(kind, step, "a");
        admin.ask("POST", &format!("jobs/{kind}/stop"), "").is(200);
        for shown in [live, admin.key(kind, step, "a")] {
            assert_eq!(shown.pointer(pointer), Some(&expected), "{shown}");
        }
    }
}

#[test]
fn keys_on_disk_are_found_amid_checkpoints_and_results_do_not_change() {
    const KEYS: i64 = 3000;
    let sums = "type = 'window', window = 'tumbling', size = '10ms', aggregate = { n = 'count' }";
    let settings = "parallelism = 2\nstate.memory = '64KiB'\ncheckpoint.every = '10ms'";
    let (host, mut random) = (Host::running(), fastrand::Rng::with_seed(19));
    let admin = host.admin();
    admin.deploy("j", &keyed(settings, &[("sums", sums)]));
    for round in 1..=3 {
        admin.post(
            "j",
            (0..KEYS).map(|key| events(&format!("k{key}"), [round])).collect::<String>(),
        );
        admin.wait_until("j", "read", round * KEYS);
        for _ in 0..15 {
            let shown = admin.key("j", "sums", &format!("k{}", random.i64(0..KEYS)));
            assert_eq!(
                (&shown["live"], &shown["windows"][0]["result"]["n"]),
                (&json!(true), &json!(round))
            );
        }
    }
    assert!(admin.get("jobs/j")["storage"]["disk_bytes"].as_u64() > Some(0));
    admin.post("j", events("last", [50]));
    let results = admin.results("j", KEYS as usize);
    assert!(results.len() == KEYS as usize && results.iter().all(|result| result["n"] == 3));
    // The files still have the keys whose windows have fired.
    assert!((0..15).all(|key| admin.key("j", "sums", &format!("k{key}"))["found"] == false));
}

#[test]
fn a_huge_key_is_cut_short_and_says_so() {
    let step = "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/ledger.wasm' }";
    let host = Host::running();
    let (admin, settings) = (host.admin(), "state.memory = '1MiB'\ncheckpoint.every = '10ms'");
    admin.deploy("j", &[settings, HTTP, step, &out("'p'")].join("\n"));
    let entry = |name| format!("{{\"k\":\"one\",\"name\":{name},\"text\":\"{name:<20000}\"}}\n");
    for part in 0..4 {
        admin.post("j", (part * 75..(part + 1) * 75).map(entry).collect::<String>());
        admin.wait_until("j", "read", (part + 1) * 75);
        let shown = admin.key("j", "p", "one");
        assert_eq!(shown["state"]["history"][70].as_str().map(str::trim_end), Some("70"));
        assert_eq!((&shown["live"], &shown["truncated"]), (&json!(true), &json!(part > 0)));
        assert!(shown.to_string().len() < 5 << 20);
    }
}

#[test]
fn a_job_that_has_failed_answers_from_its_checkpoint() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &counting("x").replace("key = 'k'", "key = 'k', on_error = 'fail'"));
    admin.post("j", events("a", [1, 2]));
    admin.results("j", 2);
    admin.post("j", r#"{"k":"a","do":"error"}"#);
    admin.wait_until("j", "state", "restarting");
    let shown = admin.key("j", "p", "a");
    assert_eq!((&shown["live"], &shown["state"]), (&json!(false), &json!({"count": 2})));
}

#[test]
fn an_aggregate_that_was_added_is_null_in_a_window_that_was_open() {
    let sums = "type = 'window', window = 'tumbling', size = '10ms', aggregate = { n = 'count' }";
    let group = "CREATE TABLE `in` (k STRING, ts BIGINT) WITH ('connector' = 'http'); SELECT k, COUNT(*) FROM `in` GROUP BY k";
    let jobs = [
        (
            "window",
            keyed("", &[("sums", sums)]),
            ["{ n =", "{ top = 'max(ts)', n ="],
            "/windows/0/result",
            ["n", "top"],
        ),
        (
            "group",
            group.into(),
            ["COUNT(*)", "MAX(ts), COUNT(*)"],
            "/result",
            ["COUNT(*)", "MAX(ts)"],
        ),
    ];
    let host = Host::running();
    let admin = host.admin();
    for (kind, job, [old, new], pointer, [kept, added]) in jobs {
        admin.deploy(kind, &job);
        admin.post(kind, events("a", [1]));
        admin.wait_until(kind, "read", 1);
        let step = step_of(&admin.deploy(kind, &job.replace(old, new)), kind);
        admin.post(kind, events("a", [2]));
        let shown = admin.key(kind, &step, "a");
        let result = shown.pointer(pointer).unwrap();
        assert_eq!((&result[kept], result.get(added)), (&json!(2), Some(&Value::Null)), "{shown}");
    }
}

#[test]
fn a_guests_sql_aggregate_has_its_value_or_is_named_as_not_shown() {
    let script = "CREATE AGGREGATE FUNCTION squares RETURNS BIGINT AS 'GUESTS/sampler.wasm' LANGUAGE WASM;
        CREATE TABLE `in` (k STRING, v INT, ts BIGINT, WATERMARK FOR ts AS ts) WITH ('connector' = 'http');";
    let left_out = json!([{"SUM(v)": 5}, ["squares(v)"]]);
    let queries = [
        (
            "group",
            "SELECT k, squares(v), SUM(v) FROM `in` GROUP BY k",
            "",
            json!([{"squares(v)": 13, "SUM(v)": 5}, null]),
        ),
        (
            "window",
            "SELECT k, squares(v), SUM(v) FROM TABLE(TUMBLE(TABLE `in`, DESCRIPTOR(ts), INTERVAL '1' SECOND)) GROUP BY k, window_start, window_end",
            "/windows/0",
            left_out.clone(),
        ),
        (
            "over",
            "SELECT squares(v) OVER w, SUM(v) OVER w FROM `in` WINDOW w AS (PARTITION BY k ORDER BY ts)",
            "",
            left_out,
        ),
    ];
    let host = Host::running();
    let admin = host.admin();
    for (kind, query, part, expected) in queries {
        let step = step_of(&admin.deploy(kind, &format!("{script}\n{query}")), kind);
        admin.post(kind, "{\"k\":\"a\",\"v\":2,\"ts\":1}\n{\"k\":\"a\",\"v\":3,\"ts\":2}\n{\"k\":\"b\",\"ts\":9}");
        if kind == "over" {
            eventually("the watermark", || admin.get("jobs/over")["written"].as_u64() >= Some(2));
        }
        let shown = admin.key(kind, &step, "a");
        let part = shown.pointer(part).unwrap();
        assert_eq!(json!([part["result"], part["not_shown"]]), expected, "{shown}");
    }
}

#[test]
fn a_triggers_state_and_timers_and_broadcast_state_are_shown() {
    let sampler = "component = 'GUESTS/sampler.wasm'";
    let triggered = |function: &str| {
        format!(
            "type = 'window', window = 'tumbling', size = '10ms', aggregate.n = 'count', trigger = {{ {sampler}, function = '{function}' }}"
        )
    };
    let settings = format!(
        "parallelism = 3
        sources.rules.type = 'http'
        operators.none = {{ type = 'map', input = 'in', where = 'false' }}
        operators.p = {{ type = 'process', left = 'in', right = 'none', broadcast = 'rules', key = 'k', {sampler} }}
        sinks.ruled = {{ type = 'stdout', input = 'p' }}"
    );
    let (pairs, closing) = (triggered("Pairs"), triggered("Closing"));
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &keyed(&settings, &[("pairs", &pairs), ("closing", &closing)]));
    let record = |ts| format!("{}\n", json!({"k": 1, "ts": ts, "name": "b", "v": 7}));
    admin.ask("POST", "jobs/j/sources/rules", record(0)).is(200);
    admin.post("j", [1, 2, 3].map(record).concat());
    admin.wait_until("j", "read", 4);
    for is_live in [true, false] {
        // The first two records have fired as a pair, and have been purged.
        let windows = |step| admin.key("j", step, "1")["windows"].take();
        assert_eq!(each(&windows("pairs"), &["/result/n", "/state"]), json!([[1, {"seen": 1}]]));
        assert_eq!(
            each(&windows("closing"), &["/result/n", "/timers/0/time"]),
            json!([[3, at(9)]])
        );
        let shown = admin.key("j", "p", "!broadcast");
        assert_eq!(
            (&shown["live"], &shown["state"]),
            (&json!(is_live), &json!({"rules": {"b": 7}}))
        );
        admin.ask("POST", "jobs/j/stop", "").is(200);
    }
}

#[test]
fn an_over_whose_first_row_still_waits_has_the_values_of_no_rows() {
    let script = "CREATE TABLE `in` (k STRING, ts BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' HOUR) WITH ('connector' = 'http');
        SELECT COUNT(*) OVER w, MAX(k) OVER w FROM `in` WINDOW w AS (PARTITION BY k ORDER BY ts)";
    let host = Host::running();
    let admin = host.admin();
    let step = step_of(&admin.deploy("j", script), "over");
    admin.post("j", events("a", [1]));
    admin.wait_until("j", "read", 1);
    let shown = admin.key("j", &step, "a");
    assert_eq!(shown["result"], json!({"COUNT(*)": 0, "MAX(k)": null}), "{shown}");
}
