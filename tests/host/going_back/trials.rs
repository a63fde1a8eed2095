//! `deploy --trial`.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::host::going_back::{comes_to_have, lines_of, pairs, records, to_file};
use crate::support::{Client, Host, Job, eventually, long_or_short};

/// Divides by zero for each record from `first_bad` on, and gives wrong results before.
fn faulty(first_bad: usize, on_error: &str) -> String {
    let fault = format!("* 100 / CASE WHEN CAST(v AS INT) < {first_bad} THEN 1 ELSE 0 END ");
    to_file(1, "out.jsonl")
        .replace("* 1 ", &fault)
        .replace("type = 'sql',", &format!("type = 'sql', on_error = '{on_error}',"))
}

#[track_caller]
fn ended(client: &Client, state: &str) -> Value {
    let mut status = Value::Null;
    eventually("the trial's end", || {
        status = client.get("jobs/job");
        !matches!(status["trial"]["state"].as_str(), Some("running" | "reverting"))
    });
    assert_eq!(status["trial"]["state"], state, "{status}");
    status
}

#[test]
fn a_version_that_fails_or_has_more_bad_records_is_taken_back_with_its_state_and_results() {
    let (host, job) = (Host::running(), Job::new(&[&to_file(1, "out.jsonl")]));
    let admin = host.admin();
    let sh = |script: &str| admin.sh(&job, script);
    sh("plimsoll deploy job.toml --trial 5m")
        .ends(2, &[])
        .says(&["no version and state that a trial could go back to"]);
    sh("plimsoll deploy job.toml").gives(&[]);
    admin.feed("job", 0..8);
    fs::write(job.path("job.toml"), faulty(20, "fail")).unwrap();
    sh("plimsoll deploy job.toml --trial 5m").says(&["version 2 is on trial until"]);
    admin.feed("job", 8..20);
    admin.pass_checkpoints("job");
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..8, 1), (8..20, 100)]));
    admin.post("job", records(20..26));
    assert_eq!(ended(&admin, "reverted")["version"], 3);
    admin.wait_until("job", "read", 26);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..26, 1)]));
    sh("plimsoll status job | grep -c 'version 2 failed its trial, and the job went back: .*zero'")
        .gives(&["1"]);

    fs::write(job.path("job.toml"), faulty(30, "skip")).unwrap();
    sh("plimsoll deploy job.toml --trial 5m").gives(&[]);
    admin.feed("job", 26..39);
    admin.pass_checkpoints("job");
    assert_eq!(admin.wait_until("job", "bad", 9)["trial"]["state"], "running");
    admin.post("job", records(39..40));
    let reason = "it had 10 bad records for 14 read, and the version before had 0.0%";
    assert_eq!(ended(&admin, "reverted")["trial"]["reason"], reason);
    assert_eq!(admin.wait_until("job", "read", 40)["bad"], 0);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..40, 1)]));
    assert!(sh("plimsoll logs job").stdout.contains(reason));
    let audit = fs::read_to_string(host.data().join("audit.jsonl")).unwrap();
    assert_eq!(
        (
            audit.matches(r#""trial":"5m""#).count(),
            audit.matches(r#""outcome":"reverted""#).count()
        ),
        (2, 2)
    );
}

#[test]
fn a_version_with_as_many_bad_records_as_before_passes_and_a_command_ends_a_trial() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    let deploy = |text: &str, flags: &str| {
        let mut flags: Value = flags.parse().unwrap();
        flags["folder"] = json!(job.path(""));
        admin.try_deploy_with("job", text, flags)
    };
    let half_bad = || records(0..12) + &"{\"k\":1,\"v\":\"x\"}\n".repeat(12);
    deploy(&to_file(1, "out.jsonl"), "{}").is(200);
    admin.post("job", half_bad());
    admin.wait_until("job", "bad", 12);
    admin.ask("POST", "jobs/job/stop", "").is(200);
    admin.post("job", half_bad());
    deploy(&to_file(2, "out.jsonl"), r#"{"trial": "700ms"}"#).is(200);
    let status = ended(&admin, "passed");
    assert_eq!((&status["version"], &status["bad"]), (&json!(2), &json!(24)));
    eventually("a tidy folder", || {
        !host.data().join("tenants/admin/jobs/job/before-trial-2").exists()
    });

    let text = to_file(3, "out.jsonl");
    deploy(&text, r#"{"trial": "5m", "fresh": true}"#).refuses(422, "a trial could not undo");
    deploy(&text, r#"{"trial": "soon"}"#).refuses(422, "the duration");
    let renamed = text
        .replace("sources.in", "sources.other")
        .replace("'in'", "'other'")
        .replace("`in`", "other");
    deploy(&renamed, r#"{"trial": "5m", "drop_state": ["in"]}"#)
        .refuses(422, "would lose the input");
    deploy(&text, r#"{"trial": "5m"}"#).is(200);
    assert_eq!(deploy(&text, "{}").is(200)["trial"]["reason"], "version 4 has replaced it");
    deploy(&text, r#"{"trial": "5m"}"#).is(200);
    let stopped = admin.ask("POST", "jobs/job/stop", "").is(200);
    assert!(stopped["state"] == "stopped" && stopped["trial"]["state"] == "cancelled", "{stopped}");
}

#[test]
fn a_trial_goes_back_whenever_the_host_is_killed() {
    let (mut host, job) = (Host::running(), Job::new(&[]));
    let (mut random, rounds) = (fastrand::Rng::with_seed(3), long_or_short(100, 6));
    let flags = json!({"folder": job.path(""), "trial": "5m"});
    host.admin()
        .try_deploy_with("job", &to_file(1, "out.jsonl"), json!({"folder": job.path("")}))
        .is(200);
    for round in 0..rounds {
        let (admin, first) = (host.admin(), 20 * round);
        admin
            .try_deploy_with("job", &faulty(first + 8, ["fail", "skip"][round % 2]), flags.clone())
            .is(200);
        admin.post("job", records(first..first + 20));
        for _ in 0..2 {
            std::thread::sleep(Duration::from_millis(random.u64(..160)));
            host.kill();
            host.start();
        }
        assert_eq!(ended(&host.admin(), "reverted")["version"], 3 + 2 * round);
        host.admin().wait_until("job", "read", first + 20);
    }
    host.admin().ask("POST", "jobs/job/stop", "").is(200);
    assert_eq!(lines_of(&job, "out.jsonl"), pairs(&[(0..20 * rounds, 1)]));
}

#[test]
fn a_quiet_job_goes_back_at_the_end_of_its_trial_if_most_of_its_few_records_were_bad() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let (admin, folder) = (host.admin(), job.path(""));
    admin.try_deploy_with("job", &to_file(1, "out.jsonl"), json!({"folder": folder})).is(200);
    admin.feed("job", 0..8);
    admin.ask("POST", "jobs/job/stop", "").is(200);
    admin.post("job", records(8..13));
    let flags = json!({"folder": folder, "trial": "700ms"});
    admin.try_deploy_with("job", &faulty(9, "skip"), flags).is(200);
    let reason = "it had 4 bad records for 5 read, and the version before had 0.0%";
    assert_eq!(ended(&admin, "reverted")["trial"]["reason"], reason);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..13, 1)]));
}
