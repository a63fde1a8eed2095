//! Triggers, and `function`.

use super::Language;
use crate::support::{Job, SOURCE, out, trace};

const TIMED: &str = "operators.t = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '40ms' }";

fn triggered(language: &Language, function: &str, keys: &str) -> String {
    format!("trigger = {{ {}, function = '{function}' }}, {keys}", language.sampler())
}

fn window(keys: &str) -> String {
    format!("operators.w = {{ type = 'window', input = 't', key = 'k', {keys} }}")
}

pub(super) fn a_trigger_has_state_for_each_window_and_sessions_merge_it(language: &Language) {
    let run = |shape: &str, times: &[i64]| {
        let keys = triggered(language, "Pairs", &format!("{shape}, aggregate.times = 'list(ts)'"));
        let records = times.iter().map(|ts| format!("{{\"k\":1,\"ts\":{ts}}}\n"));
        let job = Job::new(&["time_format = 'millis'", SOURCE, TIMED, &window(&keys), &out("'w'")]);
        job.file("in.jsonl", records.collect::<String>()).run().pick(&[
            "/window_start",
            "/window_end",
            "/times",
        ])
    };
    assert_eq!(
        run("window = 'tumbling', size = '10ms'", &[1, 11, 2, 3, 12, 4, 5]),
        ["0 10 [1,2]", "10 20 [11,12]", "0 10 [3,4]"]
    );
    assert_eq!(
        run("window = 'session', gap = '5ms'", &[0, 10, 5, 12, 13]),
        ["0 15 [0,5,10]", "0 18 [12,13]"]
    );
    // What is left of a global window goes out at the end.
    assert_eq!(run("window = 'global'", &[3, 1, 2]), ["[1,3]", "[2]"]);
}

pub(super) fn a_trigger_on_the_watermark_gives_what_the_built_in_one_does(language: &Language) {
    let mut random = fastrand::Rng::with_seed(5);
    let records = (0..200).map(|at| {
        format!("{{\"k\":{},\"ts\":{}}}\n", random.u8(..3), at * 10 - random.i64(0..200))
    });
    let records: String = records.collect();
    for shape in [
        "'sliding', size = '250ms', slide = '100ms'",
        "'session', gap = '30ms'",
        "'cumulate', size = '120ms', step = '30ms'",
    ] {
        let keys = format!(
            "window = {shape}, allowed_lateness = '50ms', aggregate = {{ times = 'list(ts)', timing = 'timing' }}"
        );
        let job = |keys: &str| {
            Job::new(&[SOURCE, TIMED, &window(keys), &trace("['w', 'w.late']")])
                .file("in.jsonl", &records)
        };
        let built_in = job(&keys).run_on(1).stdout;
        assert!(built_in.contains("\"late\"") && built_in.contains("\"on_time\""));
        job(&triggered(language, "Closing", &keys))
            .run_on(2)
            .gives(&built_in.lines().collect::<Vec<_>>());
    }
}

pub(super) fn function_chooses_among_several_of_a_kind(language: &Language) {
    let refused = |function: &str| {
        let keys = format!(
            "window = 'global', aggregate.n = 'count', trigger = {{ {}{function} }}",
            language.sampler()
        );
        Job::new(&[SOURCE, TIMED, &window(&keys), &out("'w'")]).input(&[]).refused()
    };
    refused("").says(&["has several functions of this kind", "Pairs", "Closing", "`function = "]);
    refused(", function = 'Pair'").says(&["has no function called `Pair`", "`Pairs`"]);
}
