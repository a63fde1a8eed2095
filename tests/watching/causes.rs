//! Each cause of silence, provoked on a real host. A slow sink is among the tests of Kafka.

use serde_json::json;

use crate::checkpoints::{ASCENDING, SUMS, event};
use crate::follow::following;
use crate::host::{HTTP, events};
use crate::support::{Host, Job, TIMED, eventually, out};
use crate::watching::{has, sums};

/// 2025-06-01T09:00:00Z.
const NINE: i64 = 1_748_768_400_000;

/// They run side by side, as each must be silent for some seconds.
#[test]
fn what_holds_a_watermark_back_is_named_and_a_healthy_job_has_nothing() {
    let files = Job::new(&[])
        .file("silent/busy.log", events("a", [1, 25]))
        .file("silent/slow.log", events("a", [3]))
        .file("empty/busy.log", events("a", [1, 25]))
        .file("empty/none.log", "")
        .file("paused/fast.log", events("a", [1, 5000]))
        .file("paused/slow.log", events("a", [3]));
    let host = Host::running();
    let client = host.tenant("harbour", json!({"root": files.path("")}));
    client.deploy("silent", &sums(&following("silent/*.log"), ""));
    client.deploy("empty", &sums(&following("empty/*.log"), ""));
    client.deploy("paused", &sums(&following("paused/*.log"), ", max_drift = '1s'"));
    let two = format!("{HTTP}\nsources.other.type = 'http'");
    client.deploy("lagging", &sums(&two, "").replace("input = 'in'", "input = ['in', 'other']"));
    client.ask("POST", "jobs/lagging/sources/other", event("a", NINE)).is(200);
    let join = "operators.j = { type = 'join', left = 'timed', right = 'others', key = 'k', between = ['0s', '5ms'] }";
    let others = ASCENDING.replace("timed", "others").replace("'in'", "'other'");
    client.deploy("joining", &[&two, ASCENDING, &others, join, &out("'j'")].join("\n"));
    client.post("joining", events("a", [1, 100]));
    client.deploy("quiet", &sums(HTTP, ""));
    client.deploy("unfed", &sums(HTTP, ""));
    client.deploy("mute", &[HTTP, TIMED, SUMS, &out("'sums'")].join("\n"));
    client.deploy("healthy", &sums(HTTP, ""));
    client.deploy("advancing", &sums(HTTP, ", advance_after = '1h'"));
    for job in ["quiet", "mute", "advancing"] {
        client.post(job, events("a", [1, 4]));
    }
    client.wait_until("paused", "read", 3);
    files.append("paused/fast.log", &events("a", [5001]));

    let mut time = NINE;
    eventually("the first finding", || {
        time += 3;
        client.post("healthy", event("a", time));
        client.post("lagging", event("a", 1));
        assert_eq!(client.get("jobs/healthy")["causes"], json!([]));
        client.get("jobs/mute")["causes"] != json!([])
    });
    eventually("the partition that is behind", || {
        client.post("lagging", event("a", 1));
        client.post("healthy", event("a", time));
        client.get("jobs/lagging")["causes"] == json!(["lagging_partition"])
    });
    let healthy = client.diagnosed("healthy", &[]);
    has(&healthy["summary"], &["Nothing is wrong"]);

    let silent = client.diagnosed("silent", &["silent_partition"]);
    assert_eq!(silent["findings"][0]["partitions"], json!(["silent/slow.log"]));
    has(&silent["findings"][0]["remedy"], &["`idle_after` on step `timed`"]);
    let waiting = &silent["waiting"][0];
    assert_eq!(
        [&waiting["step"], &waiting["needs"], &waiting["watermark"], &waiting["held_by"]],
        [&json!("sums"), &json!(9), &json!(2), &json!("silent/slow.log")]
    );
    has(
        &waiting["text"],
        &[
            "key `\"a\"` from 1970-01-01T00:00:00Z to 1970-01-01T00:00:00.010Z",
            "7ms beyond",
            "at 1970-01-01T00:00:00.010Z or later",
        ],
    );
    assert!(silent["findings"][0]["since"].as_str().unwrap().starts_with("20"));

    assert_eq!(
        client.diagnosed("empty", &["empty_partition"])["findings"][0]["partitions"],
        json!(["empty/none.log"])
    );
    let paused = client.diagnosed("paused", &["silent_partition", "paused_partition"]);
    has(
        &paused["findings"][1]["text"],
        &["`paused/fast.log` has been paused", "within 1s of partition `paused/slow.log`"],
    );
    has(
        &client.diagnosed("quiet", &["all_quiet"])["findings"][0]["remedy"],
        &["`advance_after` on step `timed`"],
    );
    has(&client.diagnosed("unfed", &["all_quiet"])["findings"][0]["remedy"], &["`plimsoll send`"]);
    has(
        &client.diagnosed("mute", &["no_watermark"])["findings"][0]["text"],
        &["punctuated extractor", "2 records have come"],
    );
    client.diagnosed("joining", &["empty_partition"]);
    assert_eq!(client.get("jobs/advancing")["causes"], json!([]));

    // Every place says the same.
    let sh = |script: &str| client.sh(&files, script);
    let remedy =
        "  To let time go on without a silent partition, set `idle_after` on step `timed`.";
    sh("plimsoll why silent | grep idle_after; plimsoll status silent | grep idle_after")
        .gives(&[remedy, remedy]);
    assert_eq!(sh("plimsoll why silent --json").pick(&["/findings/0/cause"]), ["silent_partition"]);
    sh("plimsoll jobs | grep ^silent | grep -o 'silent partition'").gives(&["silent partition"]);
    assert_eq!(client.view("silent")["diagnosis"]["findings"][0]["cause"], "silent_partition");

    // Its remedy is one.
    client.deploy("silent", &sums(&following("silent/*.log"), ", idle_after = '50ms'"));
    assert_eq!(client.results("silent", 1)[0]["n"], 2);
    client.post("mute", r#"{"k":"a","ts":11,"wm":10}"#);
    client.diagnosed("mute", &[]);
}

#[test]
fn timestamps_that_are_of_no_use_are_named() {
    let host = Host::running();
    let client = host.admin();
    let fed = |job: &str, keys: &str, lines: String| {
        client.deploy(job, &sums(HTTP, keys));
        client.post(job, &lines);
        client.wait_until(job, "read", lines.lines().count());
    };
    // Ten minutes ahead of the clock is near enough to be believed.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    fed("future", "", events("a", [now, now + 1, now + 600_000, now + 2]));
    let future = client.diagnosed("future", &["future_timestamp"]);
    has(&future["findings"][0]["text"], &["from the future", "record 3", "The one record since"]);
    has(&future["findings"][0]["remedy"], &["`max_ahead`", "deploy with `--reset-watermarks`"]);

    // A century is not. It is in the way only while no other record comes.
    let century = 100 * 365 * 86_400_000;
    fed("stray", "", events("a", [NINE, NINE + 1, NINE + century, NINE + 2]));
    eventually("the stray to be named", || {
        client.get("jobs/stray/why")["summary"]
            .to_string()
            .contains("One timestamp, 2125-05-08T09:00:00Z")
    });
    assert_eq!(client.get("jobs/stray")["causes"], json!([]));
    client.post("stray", events("a", [NINE + century; 3]));
    let stray = &client.diagnosed("stray", &["future_timestamp"])["findings"][0];
    has(&stray["text"], &["The last 3 timestamps", "move no watermark"]);
    assert!(!stray["remedy"].to_string().contains("--reset-watermarks"));
    client.post("stray", events("a", [NINE + 3]));
    client.diagnosed("stray", &[]);

    // A real gap in the past is believed at once if time starts over.
    fed("gap-of-years", "", events("a", [NINE / 2; 15].into_iter().chain([NINE; 3])));
    let gap = &client.diagnosed("gap-of-years", &["future_timestamp"])["findings"][0];
    has(&gap["remedy"], &["deploy with `--reset-watermarks`"]);

    // The clock cannot tell here, and the records around it must.
    fed("leap", "", events("a", [1, 2, 9_000_000, 3, 4, 5]));
    client.diagnosed("leap", &["future_timestamp"]);
    fed("gap", "", events("a", [1, 2, 9_000_000, 3, 9_000_001, 9_000_002]));
    assert_eq!(client.get("jobs/gap")["causes"], json!([]));
    fed("again", "", events("a", (0..100).chain(0..30)));
    let again = &client.diagnosed("again", &["late_records"])["findings"][0];
    has(&again["text"], &["dropped 30 of its last 130 records"]);
    has(&again["remedy"], &["`watermarks = \"bounded\"`"]);

    fed("seconds", "", events("a", [NINE / 1000]));
    has(
        &client.diagnosed("seconds", &["wrong_unit"])["findings"][0]["remedy"],
        &["format = \"s\""],
    );
    fed("micros", "", events("a", [NINE * 1000; 3]));
    has(
        &client.diagnosed("micros", &["wrong_unit"])["findings"][0]["remedy"],
        &["format = \"us\""],
    );
    fed("told", ", format = 'ms'", events("a", [NINE / 1000]));
    assert_eq!(client.get("jobs/told")["causes"], json!([]));

    fed("bad", ", on_error = 'skip'", "{}\n".repeat(3));
    client.diagnosed("bad", &["bad_records"]);
    fed("changed", ", on_error = 'skip'", events("a", [1]) + &"{}\n".repeat(30));
    client.diagnosed("changed", &["bad_records"]);
    fed(
        "mixed",
        "",
        events("a", (0..40).map(|number| if number % 10 == 9 { 1000 + number } else { number })),
    );
    client.diagnosed("mixed", &["late_records"]);
    fed("ahead", "", events("a", [NINE; 15].into_iter().chain([NINE + century; 100])));
    has(
        &client.diagnosed("ahead", &["future_timestamp"])["findings"][0]["text"],
        &["will be late"],
    );
    client.deploy("failing", &sums(HTTP, ", on_error = 'fail'"));
    client.post("failing", "{}");
    has(
        &client.diagnosed("failing", &["failed"])["findings"][0]["text"],
        &["step `timed` failed on"],
    );
    client.ask("POST", "jobs/gap/stop", "").is(200);
    has(&client.diagnosed("gap", &[])["summary"], &["`plimsoll start gap`"]);
}

#[test]
fn a_timer_is_named_as_a_window_is_and_sql_gets_its_own_words() {
    let host = Host::running();
    let client = host.admin();
    let process = "operators.p = { type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm' }";
    client.deploy("timers", &[HTTP, TIMED, process, &out("'p'")].join("\n"));
    client.post("timers", r#"{"k":"a","ts":1,"wm":1,"set":[500,40],"del":[]}"#);
    client.post("timers", r#"{"k":"b","ts":2,"set":[20,90]}"#);
    client.post("timers", r#"{"k":"b","ts":3,"del":[20]}"#);
    eventually("the timer that is left", || {
        client.get("jobs/timers/why")["waiting"][0]["needs"] == 40
    });
    has(&client.get("jobs/timers/why")["waiting"][0]["text"], &["the timer of key `\"a\"`"]);

    let table = "CREATE TABLE `in` (ts BIGINT, WATERMARK FOR ts AS ts) WITH ('connector' = 'http'); SELECT * FROM `in`";
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    client.deploy("ahead", table);
    client.post("ahead", events("a", [now, now + 600_000]));
    eventually("a watermark", || {
        client.view("ahead")["partitions"][0]["watermark"].as_i64() > Some(now + 1000)
    });
    client.post("ahead", events("a", [now + 1]));
    has(
        &client.diagnosed("ahead", &["future_timestamp"])["findings"][0]["remedy"],
        &["the option `max_ahead` of table `in`"],
    );
}

#[test]
fn a_slow_guest_and_a_tenant_at_its_share_are_told_apart() {
    let host = Host::running();
    let spinning = [
        "limits.call_time = '10m'",
        HTTP,
        "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm' }",
        &out("'p'"),
    ];
    let [large, small] = [("large", 100), ("small", 1)].map(|(name, share)| {
        host.tenant(name, json!({"cpu_share": share, "max_call_time_ms": 600_000}))
    });
    small.deploy("j", &spinning.join("\n"));
    small.post("j", r#"{"k":"a","do":"spin"}"#);
    let slow = small.diagnosed("j", &["slow_guest"]);
    assert_eq!(slow["findings"][0]["step"], "p");
    assert!(small.view("j")["nodes"][1]["guest_seconds"].as_f64().unwrap() > 1.0);

    let jobs: Vec<_> = (0..std::thread::available_parallelism().unwrap().get())
        .map(|number| format!("j{number}"))
        .collect();
    jobs.iter().for_each(|job| drop(large.deploy(job, &spinning.join("\n"))));
    jobs.iter().for_each(|job| large.post(job, r#"{"k":"a","do":"spin"}"#));
    has(&small.diagnosed("j", &["cpu_share"])["findings"][0]["remedy"], &["--cpu-share"]);
}

#[test]
fn the_console_is_shown_each_record_where_it_met_the_watermark_and_no_secret() {
    let host = Host::running();
    let client = host.tenant("harbour", json!({}));
    let job = sums(HTTP, ", on_error = 'skip'").replace("field = 'ts'", "field = '${FIELD}'");
    client
        .ask("PUT", "jobs/j", json!({"job": job, "variables": {"FIELD": "hidden"}}).to_string())
        .is(200);
    client.post("j", events("a", [1, 12, 3, 14]).replace("ts", "hidden") + "{}");
    eventually("all five", || {
        client.view("j")["nodes"][2]["counts"]["taken"] == 4
            && client.view("j")["feeds"]["late"][0].is_object()
    });

    let view = client.view("j");
    let picture = &view["pictures"][0];
    let times = |points: &serde_json::Value| {
        points
            .as_array()
            .unwrap()
            .iter()
            .map(|point| point[1].as_i64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [&picture["on_time"], &picture["late"], &picture["fired"]].map(times),
        [vec![1, 12, 14], vec![3], vec![9]]
    );
    assert_eq!(times(&picture["watermarks"][0]["points"]), [0, 11, 13]);
    assert_eq!(
        [&picture["windows"], &picture["needs"], &view["pictured"]],
        [&json!([[0, 10], [10, 20]]), &json!(19), &json!(["sums", "timed"])]
    );
    assert_eq!(view["feeds"]["late"][0]["text"], r#"{"k":"a","hidden":3}"#);
    has(&view["feeds"]["late"][0]["note"], &["record 3"]);
    has(&view["feeds"]["bad"][0]["note"], &["record 5", "`${FIELD}`"]);
    assert_eq!(view["feeds"]["results"][0]["text"], crate::checkpoints::sum("a", 0, 1));

    let other = host.tenant("other", json!({}));
    let sender = host.admin().ask("POST", "tenants/harbour/tokens?scope=send", "").is(201);
    let sender = host.client(sender["token"].as_str().unwrap());
    let statuses = [&other, &sender, &host.client("wrong")]
        .map(|client| client.fetch("/console/job?name=j&tenant=harbour").0);
    assert_eq!(statuses, [404, 403, 401]);
    assert_eq!(
        ["/", "/static/main.js", "/static/nothing.js"].map(|route| host.client("").fetch(route).0),
        [200, 200, 404]
    );
}
