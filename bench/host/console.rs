//! What being watched costs a busy job, and how the console does with many jobs.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::host::support::{Client, Host};
use crate::host::{IN_AND_OUT, keys};
use crate::support::{BUILT_IN, TUMBLING, job_file, median, timed, write_events};

const PAIRS: usize = 9;
const SECONDS: u32 = 2;

fn browser(script: &str, client: &Client) -> Command {
    let mut node = Command::new("node");
    node.current_dir(env!("CARGO_MANIFEST_DIR")).args([
        &format!("tests/console/{script}"),
        &client.url,
        &client.token,
    ]);
    node
}

/// Records a second, while these routes are asked for every second.
fn throughput(client: &Client, routes: &[&str]) -> f64 {
    let read = || (client.get("jobs/j")["read"].as_f64().unwrap(), Instant::now());
    let (before, started) = read();
    for second in 1..=SECONDS {
        routes.iter().for_each(|route| assert_eq!(client.fetch(route).0, 200));
        std::thread::sleep(Duration::from_secs(second.into()).saturating_sub(started.elapsed()));
    }
    let (after, ended) = read();
    assert_eq!(client.get("jobs/j")["state"], "running");
    (after - before) / (ended - started).as_secs_f64()
}

fn from_afar(client: &Client) -> f64 {
    throughput(client, &["/metrics", "/console/job?name=j"])
}

fn in_a_browser(client: &Client) -> f64 {
    let mut page = browser("watch.mjs", client)
        .arg("j")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(
        BufReader::new(page.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(),
        "open"
    );
    let watched = throughput(client, &["/metrics"]);
    assert!(page.wait().unwrap().success());
    watched
}

pub fn console(folder: &Path) {
    // The same records many times over make a job that outlasts the measurement.
    write_events(folder, "events", 10_000_000);
    for copy in 0..50 {
        (0..2).for_each(|file| {
            symlink(
                folder.join(format!("events-{file}.jsonl")),
                folder.join(format!("copy-{copy}-{file}.jsonl")),
            )
            .unwrap()
        });
    }
    let host = Host::running();
    let (client, cores) = (host.admin(), std::thread::available_parallelism().unwrap().get());
    println!(
        "| workers | watched by | million records a second | kept while watched |\n| ---: | --- | ---: | ---: |"
    );

    let viewers = [
        (1, "Chromium on another core", in_a_browser as fn(&_) -> _),
        (cores, "the console's requests", from_afar),
    ];
    for (workers, viewer, watched) in viewers {
        let job = format!(
            "parallelism = {workers}\n{}",
            job_file("copy-*.jsonl", BUILT_IN, Some(TUMBLING))
        );
        client
            .ask("PUT", "jobs/j", json!({"job": job, "folder": folder, "fresh": true}).to_string())
            .is(200);
        let pairs: Vec<_> =
            (0..PAIRS).map(|_| (throughput(&client, &[]), watched(&client))).collect();
        let alone = median(pairs.iter().map(|(alone, _)| *alone).collect());
        let kept = median(pairs.iter().map(|(alone, watched)| watched / alone).collect());
        println!("| {workers} | {viewer} | {:.2} | {:.1}% |", alone / 1e6, 100.0 * kept);
    }
    client.ask("DELETE", "jobs/j", "").is(204);

    for job in (0..1000).map(|number| format!("job-{number}")) {
        client.deploy(&job, &IN_AND_OUT.replace("'last'", "'in'"));
        client.post(&job, keys(0..10));
    }
    let [list, scrape] = ["/v1/jobs", "/metrics"]
        .map(|route| median((0..5).map(|_| timed(|| drop(client.fetch(route)))).collect()));
    println!(
        "With 1,000 jobs, the list takes {:.0} ms and a scrape {:.0} ms.",
        list * 1e3,
        scrape * 1e3
    );
    assert!(browser("many-jobs.mjs", &client).status().unwrap().success());
}
