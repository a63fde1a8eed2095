//! One key whose list or map is larger than the memory.

use std::collections::HashMap;
use std::fmt::Write;

use crate::state::{SPILLING, STDIN};
use crate::support::{Job, Live, SOURCE, out};

const LEDGER: &str =
    "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/ledger.wasm' }";
const DISORDERLY: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '5s' }";

#[test]
fn a_guests_map_and_list_give_what_plain_ones_do() {
    let (mut random, mut texts, mut kept) = (fastrand::Rng::with_seed(1), HashMap::new(), 0);
    let (mut input, mut expected) = (String::new(), String::new());
    for number in 0..12_000 {
        let (name, text) =
            (random.u64(..5000), (random.u8(..5) > 0).then(|| format!("text {number}")));
        writeln!(input, "{}", serde_json::json!({"k": "one", "name": name, "text": text})).unwrap();
        writeln!(expected, "{}", serde_json::json!([texts.remove(&name), kept])).unwrap();
        kept += usize::from(text.is_some());
        texts.extend(text.map(|text| (name, text)));
    }
    let job = Job::new(&[SPILLING, SOURCE, LEDGER, &out("'p'")]).file("in.jsonl", input);
    assert!(job.run().stdout == expected);
}

#[test]
fn a_large_key_takes_little_memory_and_a_checkpoint_has_only_what_was_touched() {
    const ENTRIES: u64 = 40_000;
    let job = Job::new(&["state = { memory = '4MiB', dir = 'local' }", STDIN, LEDGER, &out("'p'")]);
    let entry = |name: u64| format!(r#"{{"k":"one","name":{name},"text":"{name:<4000}"}}"#);
    let mut live =
        Live::with_arguments(&job, &["--checkpoint-dir", "state", "--checkpoint-every", "1h"]);
    let mut peaks = Vec::new();
    for names in Vec::from_iter(0..ENTRIES).chunks(1000) {
        live.send(&names.iter().map(|&name| entry(name)).collect::<Vec<_>>().join("\n"));
        names.iter().for_each(|name| _ = live.gives(&[&format!("[null,{name}]")]));
        peaks.push(live.peak_bytes());
    }
    // The key has grown by 280 MB.
    assert!(peaks[39] - peaks[4] < 40 << 20, "{peaks:?}");
    live.stop().gives(&[]);

    // Earlier files may be merged in any one of these runs, and the result is written too.
    let written = (0..3).map(|number| {
        let (before, mut live) = (job.names_in("state"), Live::resume(&job, 2));
        live.send(&entry(17 + number));
        live.gives(&[&format!(r#"["{}",{}]"#, 17 + number, ENTRIES + number)]);
        live.stop().gives(&[]);
        let new = job.names_in("state").into_iter().filter(|name| !before.contains(name));
        new.map(|name| job.path("state").join(name).metadata().unwrap().len()).sum::<u64>()
    });
    let least = written.min().unwrap();
    assert!(least < job.bytes_in("state") / 100, "{least}");
    job.state(&["--key", "one"])
        .ends_with_line("(no more than the first 10000 of any list or map are shown)");
}

impl crate::support::Run {
    #[track_caller]
    fn ends_with_line(&self, line: &str) {
        assert_eq!(
            (self.status, self.stdout.lines().last().map(str::trim)),
            (0, Some(line)),
            "{}",
            self.stderr
        );
    }
}

/// Thousands of records of two keys, up to five seconds out of order, with timers.
fn two_busy_keys() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let record = |number: i64| {
        let (key, time) =
            (["a", "b"][random.usize(..2)], 3 * number - random.i64(..5000).rem_euclid(5000));
        format!(
            "{{\"k\":\"{key}\",\"ts\":{time},\"v\":{},\"set\":[{}]}}\n",
            number % 97,
            time + 9000
        )
    };
    (0..8000).map(record).collect()
}

#[test]
fn the_lists_of_each_kind_of_step_give_what_they_do_in_memory() {
    let halves = [
        "operators.l = { type = 'map', input = 'timed', where = 'v < 90' }",
        "operators.r = { type = 'map', input = 'timed', where = 'v = 96' }",
    ];
    let steps = [
        (
            "type = 'join', left = 'l', right = 'r', key = 'k', between = ['-20ms', '10ms']",
            "['s', 's.unmatched_left']",
        ),
        (
            "type = 'join', left = 'l', right = 'r', key = 'k', window = 'sliding', size = '2s', slide = '1s'",
            "['s', 's.unmatched_left']",
        ),
        (
            "type = 'process', input = 'timed', key = 'k', ordered = true, component = 'GUESTS/probe-process.wasm'",
            "'s'",
        ),
        ("type = 'dedupe', input = 'timed', key = 'k', within = '1ms'", "'s'"),
        (
            "type = 'window', input = 'timed', key = 'k', window = 'session', gap = '2ms', allowed_lateness = '5s', aggregate = { n = 'count', kinds = 'count_distinct(v)' }",
            "'s'",
        ),
        (
            "type = 'window', input = 'timed', key = 'k', window = 'sliding', size = '60s', slide = '30s', aggregate = { times = 'count_distinct(ts)', timers = 'count_distinct(set)' }",
            "'s'",
        ),
        (
            "type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '10s', component = 'GUESTS/sampler.wasm', kind = 'window'",
            "'s'",
        ),
    ];
    for (step, outputs) in steps {
        let (step, sink) = (format!("operators.s = {{ {step} }}"), out(outputs));
        let halves = if step.contains("join") { &halves[..] } else { &[] };
        let job = |state| {
            Job::new(&[&[state, SOURCE, DISORDERLY], halves, &[&step, &sink]].concat())
                .file("in.jsonl", two_busy_keys())
        };
        let (in_memory, on_disk) = (job("").run_on(1), job("state.memory = '8KiB'").run());
        assert!(
            in_memory.status == 0 && !in_memory.stdout.is_empty(),
            "{step}: {}",
            in_memory.stderr
        );
        assert!(on_disk.stdout == in_memory.stdout, "{step}: {}", on_disk.stderr);
    }
}
