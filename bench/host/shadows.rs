//! What a shadow costs the live job.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::host::latency::{Tail, millis};
use crate::host::support::Host;
use crate::host::{IN_AND_OUT, percentile};
use crate::support::timed;

const KEYS: usize = 1_000_000;
const SENDERS: usize = 32;

/// A post is due each millisecond. In each turn, the job runs for this many posts alone, and then as many with a shadow.
const POSTS_A_PHASE: usize = 6_000;
const TURNS: usize = 7;

/// A phase's first posts are those in which its shadow starts, or is removed.
const SETTLING_POSTS: usize = 1_500;

/// Ten records, whose keys are spread over all keys.
fn post(number: usize) -> String {
    let keys = (0..10).map(|place| (10 * number + place) * 7919 % KEYS);
    keys.map(|key| format!("{{\"k\":\"sensor-{key:07}\",\"ts\":{number}}}\n")).collect()
}

pub fn shadows(_: &Path) {
    [&[][..], &["--uncommitted"]].into_iter().for_each(shadows_with);
}

fn shadows_with(flags: &[&str]) {
    let job = format!(
        "time_format = 'millis'
         operators.timed = {{ type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '1m' }}
         operators.sums = {{ type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '1h', aggregate = {{ n = 'count' }} }}
         operators.last = {{ type = 'window', input = 'timed', key = 'k', window = 'count', size = 1, aggregate = {{ ts = 'max(ts)' }} }}
         sinks.sums = {{ type = 'stdout', input = 'sums' }}
         {IN_AND_OUT}"
    );
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", &job);
    (0..KEYS / 10)
        .step_by(1000)
        .for_each(|first| admin.post("j", (first..first + 1000).map(post).collect::<String>()));
    admin.wait_until("j", "written", KEYS);
    let (tail, started) = (Tail::start(&admin, flags), Instant::now() + Duration::from_millis(500));
    let due = |number: usize| started + Duration::from_millis(number as u64);
    let wait_for =
        |number| std::thread::sleep(due(number).saturating_duration_since(Instant::now()));
    let deployment = admin.deployment(&job).to_string();
    let promotion = std::thread::scope(|scope| {
        for (sender, client) in (0..SENDERS).map(|sender| (sender, host.admin())) {
            scope.spawn(move || {
                for number in (sender..(2 * TURNS + 1) * POSTS_A_PHASE).step_by(SENDERS) {
                    wait_for(number);
                    client.post("j", post(number));
                }
            });
        }
        let mut promotion = 0.0;
        for turn in 1..=TURNS {
            wait_for((2 * turn - 1) * POSTS_A_PHASE);
            admin.ask("PUT", "jobs/j/shadow", &deployment).is(200);
            wait_for(2 * turn * POSTS_A_PHASE);
            let sink = &admin.get("jobs/j/diff")["sinks"]["out"];
            assert!(
                sink["same"].as_u64() > Some(10_000) && sink["examples"][0].is_null(),
                "{sink}"
            );
            match turn {
                TURNS => {
                    promotion = timed(|| drop(admin.ask("POST", "jobs/j/promote", "").is(200)))
                }
                _ => drop(admin.ask("DELETE", "jobs/j/shadow", "").is(204)),
            }
        }
        promotion
    });
    let results = Tail::finish(tail).into_iter();
    let results: Vec<_> =
        results.map(|(time, result)| (time, result["ts"].as_u64().unwrap() as usize)).collect();
    let phase = |number: usize| number / POSTS_A_PHASE;
    let is_settled = |number: usize| number % POSTS_A_PHASE >= SETTLING_POSTS;
    let delays = |has_shadow: usize| {
        let own = results
            .iter()
            .filter(|(_, number)| phase(*number) % 2 == has_shadow && is_settled(*number));
        let delays: Vec<_> = own.map(|(time, number)| millis(*time - due(*number))).collect();
        [0.5, 0.99].map(|share| percentile(delays.clone(), share))
    };
    let ([median, p99], [median_with, p99_with]) = (delays(0), delays(1));
    println!(
        "`tail` with {flags:?}, alone and with a shadow: median {median:.2} and {median_with:.2} ms ({:+.0}%), p99 {p99:.1} and {p99_with:.1} ms ({:+.0}%).",
        100.0 * (median_with / median - 1.0),
        100.0 * (p99_with / p99 - 1.0)
    );
    // The longest wait between two results, in the stretch that begins with that post.
    let gap_from = |first: usize| {
        let stretch = first..first + SETTLING_POSTS;
        let pairs = results.windows(2).filter(|pair| stretch.contains(&pair[1].1));
        pairs.map(|pair| millis(pair[1].0 - pair[0].0)).fold(0.0, f64::max)
    };
    let starts = (0..TURNS).map(|turn| (2 * turn + 1) * POSTS_A_PHASE);
    let pauses: Vec<_> = starts.clone().map(gap_from).collect();
    // The machine has gaps of its own.
    let before: Vec<_> = starts.map(|start| gap_from(start - SETTLING_POSTS)).collect();
    println!(
        "  The pause as a shadow starts: median {:.1} ms, longest {:.1} ms; just before it, {:.1} and {:.1} ms. A promotion takes {:.0} ms, with a pause of {:.1} ms.",
        percentile(pauses.clone(), 0.5),
        percentile(pauses, 1.0),
        percentile(before.clone(), 0.5),
        percentile(before, 1.0),
        1000.0 * promotion,
        gap_from(2 * TURNS * POSTS_A_PHASE)
    );
}
