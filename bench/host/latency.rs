//! Deploys, swaps and results, timed from outside the host.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::host::support::{Client, Host};
use crate::host::{COUNTER, IN_AND_OUT, keys, percentile, small_job};
use crate::support::timed;

/// `plimsoll tail`, and when each of its lines came.
pub struct Tail(Child, JoinHandle<Vec<(Instant, String)>>);

impl Tail {
    pub fn start(client: &Client, flags: &[&str]) -> Self {
        let end = client.get("jobs/j/sinks/out?last=0")["next"].as_str().unwrap().to_owned();
        let mut child = client
            .command(&["tail", "j", "out", "--after", &end])
            .args(flags)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::sleep(Duration::from_millis(200));
        Self(
            child,
            std::thread::spawn(move || lines.map(|line| (Instant::now(), line.unwrap())).collect()),
        )
    }

    pub fn finish(Self(mut child, lines): Self) -> Vec<(Instant, Value)> {
        std::thread::sleep(Duration::from_millis(200));
        child.kill().and_then(|()| child.wait()).unwrap();
        lines
            .join()
            .unwrap()
            .into_iter()
            .map(|(time, line)| (time, line.parse().unwrap()))
            .collect()
    }
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn deploys(folder: &Path) {
    let (host, path) = (Host::running(), folder.join("j.toml"));
    println!(
        "| `plimsoll deploy` | first, compiling | a new job | an upgrade |\n| --- | ---: | ---: | ---: |"
    );
    for (language, built) in [("Rust", "probe-process"), ("Python", "python/probe-process")] {
        let component = format!("{}/target/guests/{built}.wasm", env!("CARGO_MANIFEST_DIR"));
        std::fs::write(&path, small_job(&component, 0).replace(", config.label = 0", "")).unwrap();
        let run = |arguments: &[&str]| {
            1000.0
                * timed(|| {
                    assert!(host.admin().command(arguments).output().unwrap().status.success())
                })
        };
        let deploy = || run(&["deploy", path.to_str().unwrap()]);
        let first = deploy();
        let each = (0..21).map(|_| (run(&["remove", "j"]), deploy(), deploy()));
        let (new, upgrades): (Vec<_>, Vec<_>) =
            each.map(|(_, new, upgrade)| (new, upgrade)).unzip();
        println!(
            "| {language} | {first:.0} ms | {:.0} ms | {:.0} ms |",
            percentile(new, 0.5),
            percentile(upgrades, 0.5)
        );
    }
}

/// A pause is the longest gap between two results, from a deploy's request to the new version's first.
pub fn swaps(_: &Path) {
    const SWAPS: usize = 21;
    println!(
        "| keys in each of two steps | median pause | longest | median deploy |\n| ---: | ---: | ---: | ---: |"
    );
    for count in [10_000, 1_000_000] {
        let host = Host::running();
        let (admin, is_done) = (host.admin(), AtomicBool::new(false));
        admin.deploy("j", &small_job(COUNTER, 0));
        (0..count).step_by(10_000).for_each(|first| admin.post("j", keys(first..first + 10_000)));
        admin.wait_until("j", "written", count);
        // The pause is the job's, and not the wait for a checkpoint.
        let tail = Tail::start(&admin, &["--uncommitted"]);
        let deploys: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| {
                for key in (0..count).cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    admin.post("j", keys(key..key + 1));
                }
            });
            let deploys = (1..=SWAPS).map(|label| {
                let deployment = admin.deployment(&small_job(COUNTER, label)).to_string();
                std::thread::sleep(Duration::from_millis(200));
                (
                    Instant::now(),
                    1000.0 * timed(|| drop(admin.ask("PUT", "jobs/j", deployment).is(200))),
                )
            });
            let deploys = deploys.collect();
            std::thread::sleep(Duration::from_millis(200));
            is_done.store(true, Ordering::Relaxed);
            deploys
        });
        let results = Tail::finish(tail);
        let pauses = (1..).zip(&deploys).map(|(label, (asked, _))| {
            let pairs = results
                .windows(2)
                .filter(|pair| pair[1].0 > *asked && pair[0].1["label"] == label - 1);
            pairs.map(|pair| millis(pair[1].0 - pair[0].0)).reduce(f64::max).unwrap()
        });
        let pauses: Vec<_> = pauses.collect();
        let deploy = percentile(deploys.iter().map(|(_, time)| *time).collect(), 0.5);
        println!(
            "| {count} | {:.1} ms | {:.1} ms | {deploy:.0} ms |",
            percentile(pauses.clone(), 0.5),
            percentile(pauses, 1.0)
        );
    }
}

/// Posts go out on a fixed schedule, and a delay counts from when a post was due.
pub fn latency(_: &Path) {
    [&[][..], &["--uncommitted"]].into_iter().for_each(latency_with);
}

fn latency_with(flags: &[&str]) {
    const POSTS: u32 = 30_000;
    const SENDERS: u32 = 32;
    let host = Host::running();
    let admin = host.admin();
    let steps = "time_format = 'millis'
        operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending', interval = 'record' }
        operators.last = { type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '10ms', aggregate = { n = 'count' } }";
    admin.deploy("j", &format!("{steps}\n{IN_AND_OUT}"));
    let (tail, started) = (Tail::start(&admin, flags), Instant::now() + Duration::from_millis(100));
    let due = |post: u32| started + Duration::from_millis(post.into());
    let by_senders = |work: &(dyn Fn(&Client, u32) + Sync)| {
        std::thread::scope(|scope| {
            for (sender, client) in (0..SENDERS).map(|sender| (sender, host.admin())) {
                scope.spawn(move || {
                    (sender..POSTS).step_by(SENDERS as usize).for_each(|post| work(&client, post))
                });
            }
        })
    };
    by_senders(&|client, post| {
        std::thread::sleep(due(post).saturating_duration_since(Instant::now()));
        client.post(
            "j",
            (0..10).map(|key| format!("{{\"k\":{key},\"ts\":{post}}}\n")).collect::<String>(),
        );
    });
    let delays = Tail::finish(tail)
        .into_iter()
        .map(|(time, result)| millis(time - due(result["window_end"].as_u64().unwrap() as u32)));
    let delays: Vec<_> = delays.collect();
    let [median, p99, longest] = [0.5, 0.99, 1.0].map(|share| percentile(delays.clone(), share));
    println!(
        "From post to `tail` with {flags:?}, at 10,000 records a second in 1,000 posts: median {median:.1} ms, p99 {p99:.1} ms, longest {longest:.1} ms."
    );
    let seconds = timed(|| by_senders(&|client, _| client.post("j", r#"{"k":0,"ts":99999}"#)));
    println!(
        "{SENDERS} clients that post one record at a time get {:.0} posts a second.",
        f64::from(POSTS) / seconds
    );
}
