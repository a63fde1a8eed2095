//! Data folders of each format version, and damaged ones.
//!
//! A fixture is a host's folder as SIGKILL left it, but for compiled code and components. It is never rewritten.

use std::fs;

use serde_json::json;

use crate::checkpoints::{event, sum};
use crate::host::{ECHO, counted};
use crate::support::{Client, Host, Job, checkout};

/// The host on a copy of the fixture, and its tenant `acme`. The fixture's component belongs in that tenant's `folder`.
fn start_on(fixture: &str, folder: &str) -> (Host, Client) {
    let (mut host, fixture) = (Host::new(), checkout().join("tests/fixtures").join(fixture));
    Job::new(&[])
        .sh(&format!("cp -r {} {}", fixture.join("data").display(), host.data().display()))
        .gives(&[]);
    let components = host.data().join("tenants/acme").join(folder);
    fs::create_dir(&components).unwrap();
    let stored_as = fs::read_to_string(fixture.join("component")).unwrap();
    fs::copy(checkout().join("target/guests/probe-unruly.wasm"), components.join(stored_as.trim()))
        .unwrap();
    host.start();
    let acme = host.client(&fs::read_to_string(fixture.join("token")).unwrap());
    (host, acme)
}

#[test]
fn version_1_opens_with_its_shadow_savepoint_secret_and_library() {
    let (host, acme) = start_on("data-1-shadow", "library");
    // The job has read records at 1, 12, 13 and 26. The shadow waits 15ms longer, and has one more aggregate.
    assert_eq!(acme.await_diff([0, 1, 0, 0])["sinks"]["out"]["waiting"], 1);
    assert_eq!(acme.get("savepoints")["savepoints"][0]["name"], "first");
    acme.ask("POST", "jobs/j/promote", "").is(200);
    acme.post("j", event("a", 50));
    let last = json!({"k": "a", "window_start": 20, "window_end": 30, "n": 1, "last": 26});
    assert_eq!(acme.results("j", 3)[1..], [sum("a", 10, 2).parse().unwrap(), last]);
    let newest = &acme.get("jobs/j/sinks/counts?last=1")["entries"][0]["record"];
    assert_eq!(*newest, counted("a", 5, "harbour-light"));
    acme.ask("POST", "jobs/j/rewind?to=first", "").is(200);
    assert!(!host.said().contains("damaged"), "{}", host.said());
}

#[test]
fn version_1_opens_whole() {
    let (host, acme) = start_on("data-1", "components");
    let status = acme.wait_until("j", "read", 3);
    assert_eq!(
        (&status["version"], &host.admin().get("tenants")["tenants"][0]["settings"]["max_jobs"]),
        (&json!(2), &json!(7))
    );

    // The first post has been deleted, the second is in the checkpoint, and the third is beyond it.
    for (key, time) in [("first", 1), ("third", 3)] {
        let repeat = acme.try_ask(
            "POST",
            "jobs/j/sources/in",
            &[("idempotency-key", key)],
            event("a", time).as_bytes(),
        );
        assert_eq!(repeat.unwrap().is(200)["repeated"], true);
    }
    acme.ask("POST", "jobs/j/rollback", "").is(200);
    acme.post("j", event("a", 10));
    let expected = [
        counted("a", 1, "one"),
        counted("a", 2, "one"),
        counted("a", 3, "second"),
        counted("a", 4, "one"),
        sum("a", 0, 3).parse().unwrap(),
    ];
    assert_eq!(acme.results("j", 5), expected);
    assert!(acme.get("jobs/j/logs").to_string().contains("version 1 runs"));
    assert_eq!(acme.get("jobs/stopped")["state"], "stopped");
}

#[test]
fn a_newer_format_is_refused_and_one_damaged_job_keeps_no_other_down() {
    let mut host = Host::running();
    ["a", "b"].into_iter().for_each(|name| drop(host.admin().deploy(name, ECHO)));
    host.admin().post("a", "1");
    host.stop();
    let record = host.data().join("tenants/admin/jobs/a/job.json");
    let whole = fs::read(&record).unwrap();
    fs::write(&record, "{").unwrap();
    host.start();
    host.admin().wait_until("b", "state", "running");
    assert!(host.said().contains("job `a` of tenant `admin` is left out"));
    host.admin().try_deploy("a", ECHO).refuses(409, "damaged");
    host.stop();
    fs::write(&record, whole).unwrap();
    host.start();
    assert_eq!(host.admin().results("a", 1), [1]);
    host.stop();
    fs::write(host.data().join("format"), "2\n").unwrap();
    Job::new(&[])
        .sh(&format!("plimsoll serve --data {}", host.data().display()))
        .ends(1, &[])
        .says(&["has format version 2"]);
}
