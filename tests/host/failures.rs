//! A job that fails, alone and beside others.

use serde_json::json;

use crate::checkpoints::{event, sum};
use crate::host::listening::limit_descriptors;
use crate::host::{ECHO, HTTP, counted, counting, events, parsed, summing};
use crate::support::{Host, Job, Live, eventually};

fn mischief(what: &str) -> String {
    format!("{{\"k\":\"a\",\"do\":\"{what}\"}}\n")
}

#[test]
fn it_is_restarted_a_few_times_and_then_takes_a_start_that_skips_the_record() {
    let (mut host, job) = (Host::running(), Job::new(&[]));
    host.admin().deploy("j", &format!("limits.memory = '8MiB'\n{}", counting("x")));
    host.admin()
        .sh(&job, "plimsoll start j --skip-record")
        .ends(1, &[])
        .says(&["has not failed on a record"]);
    host.admin().post("j", format!("{0}\n{1}{0}", event("a", 1), mischief("grow")));
    assert_eq!(host.admin().wait_until("j", "state", "failed")["restarts"], 3);
    host.kill();
    host.start();
    let (admin, why) = (
        host.admin(),
        "step `p` failed on in, record 2: the guest passed the `memory` limit of 8MiB",
    );
    let shown = admin.sh(&job, "plimsoll status j; plimsoll logs j").stdout;
    for phrase in
        ["j: failed", why, "restarting in 1s", "restarting in 2s", "restarting in 4s", "gave up"]
    {
        assert!(shown.contains(phrase), "{shown}");
    }
    admin
        .sh(&job, "plimsoll stop j --drain & wait $! || :")
        .says(&["the drain did not finish", why]);
    admin.sh(&job, "plimsoll start j --skip-record").says(&["j: running"]);
    assert_eq!(admin.results("j", 2), [counted("a", 1, "x"), counted("a", 2, "x")]);
    // No checkpoint has passed it yet, and it stays set aside.
    host.kill();
    host.start();
    let status = host.admin().wait_until("j", "read", 3);
    assert_eq!((&status["bad"], &status["error"]), (&json!(1), &json!(null)));
}

#[test]
fn a_job_that_the_machine_has_failed_recovers_when_the_cause_has_gone() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", ECHO);
    admin.post("j", "1");
    admin.results("j", 1);
    // The client's connection and the queue's last file are open already.
    limit_descriptors(&host, 3);
    admin.post("j", "2");
    let status = admin.wait_until("j", "state", "failed");
    assert!(status["error"].as_str().unwrap().contains("Too many open files"), "{status}");
    limit_descriptors(&host, 1024);
    eventually("its recovery", || admin.get("jobs/j")["state"] == "running");
    assert_eq!(admin.results("j", 2), [1, 2]);
}

#[test]
fn send_and_tail_say_that_a_job_has_failed_or_is_stopped() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    let warns = |name: &str, phrase: &str| {
        admin.sh(&job, &format!("plimsoll send {name} in </dev/null")).says(&[phrase]);
        let mut following = Live::of(admin.shell(&job, &format!("exec plimsoll tail {name} out")));
        following.wait_until_it_says(phrase);
        following.kill();
    };
    admin.deploy("failing", &format!("limits.memory = '8MiB'\n{}", counting("x")));
    admin.post("failing", mischief("grow"));
    admin.deploy("resting", &counting("x"));
    assert!(!admin.sh(&job, "plimsoll send resting in </dev/null").stderr.contains("warning"));
    admin.sh(&job, "plimsoll stop resting");
    warns("resting", "job `resting` is stopped");
    admin.wait_until("failing", "state", "failed");
    warns("failing", "job `failing` has failed");
}

#[test]
fn a_deploy_mends_a_job_that_is_failing_or_stuck_in_a_call() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &format!("limits.call_time = '1h'\n{}", counting("x")));
    admin.post("j", mischief("spin"));
    admin.wait_until("j", "backlog_bytes", 0);
    admin.deploy(
        "j",
        &counting("x")
            .replace("config.label = 'x'", "on_error = 'fail'")
            .replace("unruly", "process"),
    );
    assert_eq!(admin.results("j", 1)[0]["count"], 1);
    admin.post("j", "{\"k\":\"a\",\"set\":\"soon\"}");
    admin.wait_until("j", "state", "restarting");
    assert_eq!(admin.deploy("j", &counting("y"))["error"], json!(null));
}

#[test]
fn a_record_that_a_sink_cannot_take_can_be_skipped_too() {
    let (host, job) = (
        Host::running(),
        Job::new(&[HTTP, "sinks.out = { type = 'file', path = 'out.csv', input = 'in' }"]),
    );
    host.admin().sh(&job, "plimsoll deploy job.toml").gives(&[]);
    host.admin().post("job", "{\"a\":1}\n{\"b\":2}\n{\"a\":3}");
    host.admin().wait_until("job", "state", "restarting");
    host.admin()
        .sh(&job, "plimsoll start job --skip-record; plimsoll stop job --drain; cat out.csv")
        .gives(&["a", "1", "3"]);
}

#[test]
fn twenty_unruly_jobs_change_nothing_for_another_tenant() {
    let host = Host::running();
    let (unruly, quiet) = (host.tenant("unruly", json!({"max_call_time_ms": 200, "max_guest_memory_bytes": 32 << 20, "max_output_bytes": 1 << 20})), host.tenant("quiet", json!({})));
    let deeds = [
        ("error", "asked to fail"),
        ("panic", "asked to panic"),
        ("recurse", "stack overflow"),
        ("spin", "`call_time` limit of 200ms"),
        ("grow", "`memory` limit of 32MiB"),
        ("flood", "`output` limit of 1MiB"),
        ("hoard", "`output` limit of 1MiB"),
    ];
    let jobs: Vec<_> =
        (0..20).map(|number| format!("j{number}")).zip(deeds.iter().cycle()).collect();
    quiet.deploy("j0", &counting("q"));
    for (round, (name, (deed, _))) in jobs.iter().enumerate() {
        unruly.deploy(name, &counting("u"));
        unruly.post(name, mischief(deed).repeat(3));
        quiet.post("j0", (event("a", 1) + "\n").repeat(50));
        quiet.results("j0", 50 * (round + 1));
    }
    for (name, (_, phrase)) in &jobs {
        eventually(phrase, || {
            unruly.get(&format!("jobs/{name}/logs")).to_string().contains(phrase)
        });
    }
    assert!(
        quiet.results("j0", 1000).into_iter().eq((1..=1000).map(|count| counted("a", count, "q")))
    );
    assert_eq!(quiet.get("jobs/j0")["restarts"], 0);
    host.admin().ask("DELETE", "tenants/unruly", "").is(204);
}

#[test]
fn a_drain_that_fails_keeps_the_watermarks() {
    let host = Host::running();
    let (admin, job) = (host.admin(), Job::new(&[]));
    admin.deploy("j", &summing(HTTP).replace("interval =", "on_error = 'fail', interval ="));
    admin.post("j", events("a", [1, 2, 12]));
    admin.results("j", 1);
    admin.ask("POST", "jobs/j/stop", "").is(200);
    admin.post("j", format!("{{}}\n{}", events("a", [3, 22])));
    admin.sh(&job, "plimsoll stop j --drain").ends(1, &[]).says(&["the drain did not finish"]);
    admin.ask("POST", "jobs/j/start?skip_record=true", "").is(200);
    assert_eq!(admin.results("j", 3), parsed(&[sum("a", 0, 2), event("a", 3), sum("a", 10, 1)]));
}
