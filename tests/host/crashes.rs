//! The host is killed and stopped.

use std::collections::BTreeSet;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::checkpoints::{event, sum};
use crate::host::upgrades::{assert_unbroken, numbered, probing};
use crate::host::{HTTP, counted, counting, events, parsed, summing};
use crate::support::{Client, Host, Job, eventually, long_or_short};

/// Returns how many records were acknowledged. A post that gets no answer is tried again.
pub fn post_until(client: &Client, job: &str, is_done: &AtomicBool) -> usize {
    let posts = (0..).take_while(|&post| post == 0 || !is_done.load(Ordering::Relaxed)).map(
        |post: usize| {
            let (route, key, body) = (
                format!("jobs/{job}/sources/in"),
                post.to_string(),
                numbered(5 * post..5 * post + 5),
            );
            loop {
                match client.try_ask("POST", &route, &[("idempotency-key", &key)], body.as_bytes())
                {
                    Some(answer) => return answer.is(200),
                    None => std::thread::sleep(Duration::from_millis(5)),
                }
            }
        },
    );
    5 * posts.count()
}

/// Sets `is_done` once the [`probing`] job has written results of both components, which kills can put off on a slow machine.
pub fn end_after_a_swap(root: &Job, is_done: &AtomicBool) {
    let has_both = || {
        let results = root.read("out.jsonl");
        let results = results.lines().filter_map(|line| line.parse::<Value>().ok());
        let swapped = results.filter(|own| own["key"] == "k0" && own["on"] != "timer");
        swapped.map(|own| own["on"].is_null()).collect::<BTreeSet<_>>().len() == 2
    };
    // The other threads must end even if this fails.
    let waited = catch_unwind(|| eventually("a swap between records", has_both));
    is_done.store(true, Ordering::Relaxed);
    waited.unwrap();
}

#[test]
fn after_kills_at_any_moment_every_job_is_back_and_each_record_counts_once() {
    let (mut host, root) = (Host::running(), Job::new(&[]));
    let clients = [host.admin(), host.tenant("acme", json!({"root": root.path("")}))];
    let in_file = |version: usize| {
        let sink =
            probing(version).replace("type = \"stdout\"", "type = 'file', path = 'out.jsonl'");
        format!("parallelism = {}\ncheckpoint.every = '100ms'\n{sink}", 1 + version / 3)
    };
    let versions: Vec<_> =
        (0..4).map(|version| clients[1].deployment(&in_file(version)).to_string()).collect();
    versions.iter().for_each(|version| drop(clients[1].ask("PUT", "jobs/j", version).is(200)));
    clients[0].deploy("j", &probing(0));
    let (is_done, deployed, mut random) =
        (AtomicBool::new(false), AtomicU64::new(0), fastrand::Rng::with_seed(2));
    let records = std::thread::scope(|scope| {
        let posting =
            clients.each_ref().map(|client| scope.spawn(|| post_until(client, "j", &is_done)));
        scope.spawn(|| {
            for version in versions.iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed))
            {
                match clients[1].try_ask("PUT", "jobs/j", &[], version.as_bytes()) {
                    Some(answer) => deployed
                        .store(answer.is(200)["version"].as_u64().unwrap(), Ordering::SeqCst),
                    None => std::thread::sleep(Duration::from_millis(5)),
                }
            }
        });
        for _ in 0..long_or_short(200, 20) {
            std::thread::sleep(Duration::from_millis(random.u64(..200)));
            host.kill();
            let acknowledged = deployed.load(Ordering::SeqCst);
            host.start();
            let version = host.client(&clients[1].token).get("jobs/j")["version"].as_u64().unwrap();
            is_done.store(version < acknowledged, Ordering::Relaxed);
            assert!(version >= acknowledged);
        }
        end_after_a_swap(&root, &is_done);
        posting.map(|thread| thread.join().unwrap())
    });
    for (client, records) in clients.iter().zip(records) {
        let client = host.client(&client.token);
        client.wait_until("j", "state", "running");
        assert_eq!(client.ask("POST", "jobs/j/stop?drain=true", "").is(200)["read"], records);
        assert_unbroken(&client.results("j", 0), records);
    }
    let lines: Vec<_> = root.read("out.jsonl").lines().map(String::from).collect();
    assert!(assert_unbroken(&parsed(&lines), records[1]) > 0);
}

#[test]
fn an_upgrade_that_a_crash_cut_short_is_carried_out_and_one_that_had_a_checkpoint_is_not_done_twice()
 {
    for has_checkpoint in [false, true] {
        let mut host = Host::running();
        let (admin, folder) = (host.admin(), host.data().join("tenants/admin/jobs/j"));
        admin.deploy("j", &counting("old"));
        admin.post("j", event("a", 1));
        admin.results("j", 1);
        host.stop();
        let job = Job::new(&[]);
        job.sh(&format!("cp -r {}/checkpoints .", folder.display())).gives(&[]);
        host.start();
        let mut upgrade = host.admin().deployment(&counting("new"));
        upgrade["drop_state"] = json!(["p"]);
        host.admin().ask("PUT", "jobs/j", upgrade.to_string()).is(200);
        host.admin().post("j", event("a", 1));
        host.admin().results("j", 2);
        host.stop();

        // The folder as it is between the two writes of `job.json`.
        let mut record: serde_json::Value =
            std::fs::read_to_string(folder.join("job.json")).unwrap().parse().unwrap();
        let flags = json!({"drop_state": ["p"], "reset_watermarks": false, "allow_repeats": false, "fresh": false});
        record["pending"] =
            json!({"version": record["versions"].as_array_mut().unwrap().pop(), "flags": flags});
        std::fs::write(folder.join("job.json"), record.to_string()).unwrap();
        if !has_checkpoint {
            job.sh(&format!("rm -r {0}/checkpoints; cp -r checkpoints {0}", folder.display()))
                .gives(&[]);
        }
        host.start();
        host.admin().post("j", event("a", 1));
        assert_eq!(
            host.admin().results("j", 3),
            [counted("a", 1, "old"), counted("a", 1, "new"), counted("a", 2, "new")]
        );
        host.admin().wait_until("j", "version", 2);
    }
}

#[test]
fn sigterm_checkpoints_every_job_and_each_comes_back_as_it_was() {
    let mut host = Host::running();
    for name in ["running", "stopped", "drained"] {
        host.admin().deploy(name, &format!("checkpoint.every = '1h'\n{}", summing(HTTP)));
        host.admin().post(name, events("a", [1, 2]));
        host.admin().wait_until(name, "read", 2);
    }
    host.admin().ask("POST", "jobs/stopped/stop", "").is(200);
    host.admin().ask("POST", "jobs/drained/stop?drain=true", "").is(200);
    host.stop();
    let checkpoints = host.data().join("tenants/admin/jobs/running/checkpoints");
    Job::new(&[])
        .sh(&format!("plimsoll state {} | grep -o 'read to record 2'", checkpoints.display()))
        .gives(&["read to record 2"]);
    host.start();
    let admin = host.admin();
    [("running", "running"), ("stopped", "stopped"), ("drained", "finished")]
        .into_iter()
        .for_each(|(name, state)| assert_eq!(admin.wait_until(name, "state", state)["read"], 2));
    admin.ask("POST", "jobs/drained/sources/in", "1").refuses(409, "has finished");
    admin.post("running", events("a", [3, 10]));
    assert_eq!(admin.results("running", 1), parsed(&[sum("a", 0, 3)]));
}
