//! `usage`, by day.

use std::fs;

use jiff::ToSpan;
use serde_json::{Value, json};

use crate::host::{ECHO, HTTP, counting, events};
use crate::support::{Client, Host, Job, out};

/// Summed over the days, as a test may run across midnight. With no job, it is the tenant's.
fn used(client: &Client, job: Option<&str>, what: &str) -> f64 {
    let report = client.get("usage/days");
    let of_day = |day: &Value| match job {
        Some(job) => day["jobs"].as_array()?.iter().find(|own| own["job"] == job)?[what].as_f64(),
        None => day[what].as_f64(),
    };
    report["days"].as_array().unwrap().iter().filter_map(of_day).sum()
}

#[test]
fn each_record_counts_once_across_kills_upgrades_a_fresh_start_and_a_removal() {
    let (mut host, files) = (Host::running(), Job::new(&[&counting("x")]));
    let acme = host.tenant("acme", json!({}));
    let feed = |job: &str, records: i64, in_all: i64| {
        acme.post(job, events("a", 0..records));
        acme.wait_until(job, "written", in_all);
    };
    let records = |job| ["records_read", "records_written"].map(|what| used(&acme, job, what));
    acme.deploy("job", &format!("checkpoint.every = '1h'\n{}", counting("x")));
    acme.deploy("idle", ECHO);
    feed("job", 300, 300);
    assert_eq!(records(Some("job")), [300.0; 2]);
    let cpu = used(&acme, Some("job"), "cpu_seconds");

    // No checkpoint has these records, so they are read again.
    host.kill();
    host.start();
    feed("job", 20, 320);
    assert_eq!(records(Some("job")), [320.0; 2]);
    assert!(used(&acme, Some("job"), "cpu_seconds") > cpu);

    // A checkpoint has these, and the day's file may not.
    feed("job", 4, 324);
    acme.sh(&files, "plimsoll deploy job.toml").gives(&[]);
    host.kill();
    host.start();
    acme.sh(&files, "plimsoll deploy job.toml --fresh").gives(&[]);
    feed("job", 5, 5);
    feed("idle", 1, 1);
    acme.try_deploy("never", "nonsense").is(422);
    acme.ask("DELETE", "jobs/job", "").is(204);
    host.kill();
    host.start();
    acme.wait_until("idle", "written", 1);
    assert_eq!((records(Some("job")), records(None)), ([329.0; 2], [330.0; 2]));
    let [job, idle, all] = [Some("job"), Some("idle"), None].map(|job| {
        ["cpu_seconds", "memory_bytes", "disk_bytes"].map(|what| used(&acme, job, what))
    });
    // Only `job` has a guest, and more than a few bytes of posts.
    assert!(job[1] > 1e6 && idle[1] < 1e5 && job[2] > 300.0 * 16.0, "{job:?} {idle:?}");
    assert!((0..3).all(|at| idle[at] < job[at] && job[at] <= all[at]), "{job:?} {idle:?} {all:?}");
    assert!(!acme.get("usage/days").to_string().contains("never"));
    acme.deploy("job", ECHO);
    feed("job", 1, 1);
    assert_eq!(records(Some("job")), [330.0; 2]);
}

#[test]
fn earlier_days_are_shown_up_to_a_bound_and_only_to_their_tenant_and_the_administrator() {
    let (mut host, files) = (Host::running(), Job::new(&[]));
    let (admin, acme, other) =
        (host.admin(), host.tenant("acme", json!({})), host.tenant("other", json!({})));
    host.kill();
    let (folder, now) = (host.data().join("tenants/acme/usage"), jiff::Timestamp::now());
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    let day = |ago: i32| now.in_tz("UTC").unwrap().date() - ago.days();
    for ago in 2..450 {
        let used = json!({"cpu_seconds": 1.5, "records_read": ago, "records_written": 7, "memory_bytes": 2048, "disk_bytes": 3 << 20});
        let text = json!({"total": used, "jobs": {"old": used}, "counted": {}}).to_string();
        fs::write(folder.join(format!("{}.json", day(ago))), if ago == 3 { "{" } else { &text })
            .unwrap();
    }
    host.start();
    let shown = acme.sh(&files, "plimsoll usage --days 6 | tr -s ' '").stdout;
    let row = format!("{} acme old 1.50 4 7 2.00 KiB 3.00 MiB\n", day(4));
    assert!(
        shown.starts_with("RESOURCE USED TROUBLE\njobs 0 of 100") && shown.contains(&row),
        "{shown}"
    );
    assert!(
        !shown.contains(&day(6).to_string())
            && host.said().contains(&format!("{}.damaged", day(3)))
    );
    assert!((400..=401).contains(&fs::read_dir(&folder).unwrap().count()));
    assert!(!folder.join(format!("{}.json", day(402))).exists());

    let report: Value = acme.sh(&files, "plimsoll usage --json").stdout.parse().unwrap();
    assert_eq!(
        (&report["tenant"], &report["ceilings"]),
        (&json!("acme"), &acme.get("usage")["ceilings"])
    );
    let tenants = |client: &Client, flags: &str| {
        let script =
            format!("plimsoll usage {flags} | awk '/^2/ {{ print $2 }}' | sort -u | xargs");
        client.sh(&files, &script).stdout
    };
    assert_eq!(tenants(&admin, ""), "acme admin other\n");
    assert_eq!([tenants(&admin, "--tenant other"), tenants(&other, "")], ["other\n"; 2]);
    acme.sh(&files, "plimsoll usage --days 0").ends(2, &[]).says(&["choose from 1 to 400"]);
}

#[test]
fn a_shadow_adds_its_memory_and_disk_and_no_records_and_a_rewind_adds_what_it_reads_again() {
    let (mut host, files) = (Host::running(), Job::new(&[]));
    let acme = host.tenant("acme", json!({}));
    let job = |condition: &str| {
        let step = format!("operators.m = {{ type = 'map', input = 'in', where = '{condition}' }}");
        ["checkpoint.retain = '1h'", HTTP, &step, &out("'m'")].join("\n")
    };
    let feed = |written: i64| {
        acme.post("j", events("a", 0..10));
        acme.wait_until("j", "written", written);
    };
    let records = || ["records_read", "records_written"].map(|what| used(&acme, Some("j"), what));
    acme.deploy("j", &job("ts < 2"));
    feed(2);
    acme.sh(&files, "plimsoll savepoint j early").gives(&[]);
    acme.shadow("j", &job("ts < 7"));
    feed(4);
    acme.await_diff([2, 0, 0, 5]);
    assert_eq!(records(), [20.0, 4.0]);
    acme.ask("POST", "jobs/j/promote", "").is(200);
    feed(11);
    assert_eq!(records(), [30.0, 11.0]);

    acme.sh(&files, "plimsoll rewind j --to early --yes").says(&["rewound"]);
    acme.wait_until("j", "written", 16);
    host.kill();
    host.start();
    acme.wait_until("j", "written", 16);
    assert_eq!(records(), [50.0, 25.0]);

    // Only the shadow has a guest, and its log has each record again.
    acme.deploy("k", ECHO);
    let memory = || [Some("k"), None].map(|job| used(&acme, job, "memory_bytes"));
    assert!(memory().iter().all(|bytes| *bytes < 1e6), "{:?}", memory());
    acme.shadow("k", &counting("x"));
    assert!(memory().iter().all(|bytes| *bytes > 1e6), "{:?}", memory());
    acme.post("k", json!({"k": "a", "filler": "x".repeat(100_000)}).to_string());
    acme.get("jobs/k/diff");
    let with_shadow = used(&acme, Some("k"), "disk_bytes");
    acme.deploy("alone", ECHO);
    acme.post("alone", json!({"k": "a", "filler": "x".repeat(100_000)}).to_string());
    acme.results("alone", 1);
    assert!(with_shadow > used(&acme, Some("alone"), "disk_bytes") + 50_000.0, "{with_shadow}");
}
