//! The host is killed while shadows start, run and are promoted.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::host::crashes::{end_after_a_swap, post_until};
use crate::host::parsed;
use crate::host::upgrades::{assert_unbroken, probing};
use crate::support::{Host, Job, eventually, long_or_short};

#[test]
fn promotions_among_random_kills_leave_each_result_once() {
    let (mut host, root) = (Host::running(), Job::new(&[]));
    let client = host.tenant("acme", json!({"root": root.path("")}));
    // The versions differ in their components, their workers and their watermarks.
    let in_file = |version: usize| {
        let watermarks =
            format!("watermarks = 'bounded', max_delay = '{}ms'", [0, 40, 15][version % 3]);
        let job = probing(version).replace("watermarks = 'ascending'", &watermarks);
        let job = job.replace("type = \"stdout\"", "type = 'file', path = 'out.jsonl'");
        format!("parallelism = {}\ncheckpoint.every = '100ms'\n{job}", 1 + version / 4)
    };
    let versions: Vec<_> =
        (0..6).map(|version| client.deployment(&in_file(version)).to_string()).collect();
    versions.iter().for_each(|version| drop(client.ask("PUT", "jobs/j", version).is(200)));
    let (is_done, promoted, mut random) =
        (AtomicBool::new(false), AtomicU64::new(0), fastrand::Rng::with_seed(3));
    let records = std::thread::scope(|scope| {
        let posting = scope.spawn(|| post_until(&client, "j", &is_done));
        let promoting = scope.spawn(|| {
            let ask = |method, route: &str, body: &str| loop {
                match client.try_ask(method, &format!("jobs/j{route}"), &[], body.as_bytes()) {
                    Some(answer) => break answer,
                    None => std::thread::sleep(Duration::from_millis(5)),
                }
            };
            for version in versions.iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed))
            {
                // The job may still be starting.
                let shadow = ask("PUT", "/shadow", version);
                if shadow.status != 409 {
                    let before = shadow.is(200)["version"].as_u64().unwrap();
                    let answer = ask("POST", "/promote", "");
                    // A starved machine may take longer than the live job waits.
                    if answer.json["cause"].to_string().contains("not caught up in time") {
                        continue;
                    }
                    // A promotion whose answer was lost has left no shadow.
                    assert!(matches!(answer.status, 200 | 404), "{}", answer.json);
                    assert_eq!(ask("GET", "", "").is(200)["version"], before + 1);
                    promoted.fetch_add(1, Ordering::Relaxed);
                }
            }
        });
        for kill in 1..=long_or_short(50, 12) {
            std::thread::sleep(Duration::from_millis(random.u64(..300)));
            host.kill();
            host.start();
            // However slow the machine is, some promotions get through.
            let before = promoted.load(Ordering::Relaxed);
            let goes_on = || promoted.load(Ordering::Relaxed) > before || promoting.is_finished();
            (kill % 4 == 0).then(|| eventually("a promotion", goes_on));
        }
        end_after_a_swap(&root, &is_done);
        posting.join().unwrap()
    });
    let client = host.client(&client.token);
    client.wait_until("j", "state", "running");
    assert_eq!(client.ask("POST", "jobs/j/stop?drain=true", "").is(200)["read"], records);
    let lines: Vec<_> = root.read("out.jsonl").lines().map(String::from).collect();
    assert!(assert_unbroken(&parsed(&lines), records) > 0);
    assert!(client.results("j", 0) == parsed(&lines));
}
