//! Batches give what plain calls do, and are really used. Each language has the guest `typed`:
//!
//! - The map `Typed` names its record type. It gives `whole`, the thousandths of `part` and `single` together,
//!   `word`, `flag` and the sum of `items`. If `word` is `raw`, it passes the record on.
//! - The source has 100 polls. Each collects the next ten numbers, of which the even ones are their own timestamps,
//!   and then has its own number as the watermark.
//! - C has a scalar that makes a text of the given length, and logs that length unless it is 0.
//! - Python and JavaScript have three functions that take whole batches. The map `Doubling` gives an odd `whole`
//!   doubled as `ts`. The extractor gives `ts` plus one, and a `ts` that ends in 02 as a watermark. The scalar adds.

use plimsoll_runtime::{Calling, Ending, Options};

use super::Language;
use crate::support::{Job, SOURCE, out, sandbox, trace};

const TIMED: &str = "operators.t = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '40ms', interval = 'record' }";

fn typed(language: &Language) -> String {
    format!("component = 'GUESTS/{}/typed.wasm'", language.folder)
}

fn typed_map(language: &Language, input: &str) -> String {
    let own = if ["python", "js"].contains(&language.folder) { ", function = 'Typed'" } else { "" };
    format!(
        "operators.m = {{ type = 'map', input = '{input}', on_error = 'skip', {}{own} }}",
        typed(language)
    )
}

/// Runs the steps both ways. Returns the results, and the percentage of plain calls that batches still leave.
#[track_caller]
fn both_ways(steps: &[&str], results: &str, input: &[u8]) -> (String, usize) {
    let sink = format!(
        "sinks.out = {{ type = 'file', path = 'out.jsonl', trace = true, input = {results} }}"
    );
    let folder =
        Job::new(&[&["time_format = 'millis'", &sink], steps].concat()).file("in.jsonl", input);
    let job = plimsoll_runtime::Job::load(&folder.path("job.toml"), sandbox());
    let job = job.unwrap_or_else(|error| panic!("{error}"));
    let [(plain, all), (batched, left)] = [Calling::PLAIN, Calling::USUAL].map(|calling| {
        let summary = job.run(Options { calling, ..Options::default() });
        assert_eq!(summary.ending, Ending::Finished);
        (folder.read("out.jsonl"), summary.plain_calls)
    });
    plain
        .lines()
        .zip(batched.lines())
        .for_each(|(plain, batched)| assert_eq!(plain, batched, "{steps:?}"));
    assert_eq!(plain.len(), batched.len(), "{steps:?}");
    (plain, 100 * left / all)
}

pub(super) fn decoded_fields_have_their_types(language: &Language) {
    let job = Job::new(&[SOURCE, &typed_map(language, "in"), &out("'m'")]).input(&[
        r#"{"whole":7,"part":1.5,"word":"plain","flag":true,"items":[1, 2],"single":0.25}"#,
        r#"{"other":{"whole":1},"word":"é\"\ud83d\ude00","part":-2,"whole":-9007199254740991}"#,
        r#"{"whole":null,"part":25e-2,"flag":false,"items":[]}"#,
        r#"{"word":"raw", "more":1}"#,
        "{}",
    ]);
    job.verified().gives(&[
        r#"[7,1750,"plain",true,3]"#,
        r#"[-9007199254740991,-2000,"é\"😀",false,0]"#,
        r#"[null,250,"",false,0]"#,
        r#"{"word":"raw", "more":1}"#,
        r#"[null,0,"",false,0]"#,
    ]);
}

pub(super) fn untidy_records_give_the_same_in_batches(language: &Language) {
    let names = [
        "whole",
        "part",
        "word",
        "flag",
        "items",
        "single",
        "Whole",
        "WORD",
        "wh\\u006fle",
        "item\u{17f}",
        "x",
        "a.b",
    ];
    let values = [
        &[
            "0",
            "-12",
            "1700000000000",
            "null",
            "9007199254740993",
            "-0",
            "1.0",
            "1e2",
            "99999999999999999999",
        ][..],
        &["0.5", "-3", "1e-2", "-0.0", "0.30000000000000004", "1e999"],
        &[r#""""#, r#""é""#, r#""a\nb\u0000""#, r#""\ud800""#, "\"\u{1}\"", "\"?\""],
        &["true", "false"],
        &["[]", "[ 1,2 ]", "[1.5]", "[null]", r#"{"whole":2}"#],
        &["0.1", "16777217", "8388608.5", "1.000001"],
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut lines = Vec::new();
    for _ in 0..1500 {
        let mut members = Vec::new();
        for (name, own) in names.iter().zip(values) {
            let (name, choices) = match random.u8(..60) {
                0..15 => continue,
                15 => (random.choice(names).unwrap(), own),
                16 => (*name, random.choice(values).unwrap()),
                17..25 => (*name, own),
                _ => (*name, &own[..2]),
            };
            members.push(format!("\"{name}\":{}", random.choice(choices).unwrap()));
        }
        members.extend((random.u8(..40) == 0).then(|| r#""y":"?""#.into()));
        let line = match random.u8(..100) {
            0 => random.choice(["[1]", "null", "{", "{} x"]).unwrap().into(),
            _ => format!("{{{}}}", members.join(",")),
        };
        lines
            .extend(line.bytes().map(|byte| if byte == b'?' { 0xff } else { byte }).chain([b'\n']));
    }
    // The source decodes for a step that reads it, and the second step scans what the first has passed on.
    let raw = "sources.in = { type = 'file', path = 'in.jsonl', format = 'raw' }";
    let reversing = |name, input| {
        format!("operators.{name} = {{ type = 'map', input = '{input}', {} }}", language.sampler())
    };
    let scanned = [raw, &reversing("a", "in"), &reversing("b", "a"), &typed_map(language, "b")];
    for steps in [&[SOURCE, &typed_map(language, "in")][..], &scanned] {
        let (results, plain_calls) = both_ways(steps, "['m', 'm.errors']", &lines);
        assert!(results.matches("\"value\":[").count() > 500 && plain_calls < 60, "{plain_calls}%");
    }
}

pub(super) fn a_record_is_there_for_a_function_that_has_not_asked_in_a_long_time(
    language: &Language,
) {
    let input = "{\"whole\":1}\n".repeat(20_000) + &"{\"word\":\"raw\"}\n".repeat(4000);
    let job = Job::new(&[SOURCE, &typed_map(language, "in"), &out("'m'")]).file("in.jsonl", input);
    let expected = "[1,0,\"\",false,0]\n".repeat(20_000) + &"{\"word\":\"raw\"}\n".repeat(4000);
    assert!(job.run_on(1).stdout == expected);
}

pub(super) fn every_kind_goes_in_batches(language: &Language) {
    let mut random = fastrand::Rng::with_seed(5);
    let records = (0..3000).map(|at| {
        let (key, ts, v) = (random.u8(..100), at - random.i64(0..50), random.i64(0..99));
        let timer = (ts / 1000 + 1) * 1000;
        format!(
            "{{\"k\":\"{key}\",\"ts\":{ts},\"v\":{v},\"name\":\"n\",\"set\":[{timer}],\"act\":\"\"}}\n"
        )
    });
    let (input, sampler) = (records.collect::<String>(), language.sampler());
    let probe = |name| format!("component = 'GUESTS/{}/probe-{name}.wasm'", language.folder);
    let window = |kind, shape| {
        format!(
            "type = 'window', input = 't', key = 'k', kind = '{kind}', window = {shape}, {sampler}"
        )
    };
    let call = "probe(act, NULL, v, NULL, name, NULL, NULL, NULL)";
    for (step, most) in [
        (
            format!(
                "type = 'timestamps', input = 'in', watermarks = 'periodic', {}",
                probe("extractor")
            ),
            0,
        ),
        (format!("type = 'process', input = 't', key = 'k', {}", probe("process")), 20),
        (format!("type = 'map', input = 't', select.r = '{call}'"), 0),
        (window("aggregate", "'tumbling', size = '1s'"), 0),
        (window("aggregate", "'sliding', size = '2s', slide = '1s', allowed_lateness = '1s'"), 0),
        (window("aggregate", "'session', gap = '1s'"), 20),
        (window("aggregate", "'count', size = 20"), 10),
        (window("aggregate", "'global'"), 5),
        (window("window", "'tumbling', size = '1s'"), 0),
    ] {
        let (step, scalar) =
            (format!("operators.s = {{ {step} }}"), format!("functions.probe = {{ {sampler} }}"));
        let mut steps = vec![SOURCE, &step];
        steps.extend(step.contains("input = 't'").then_some(TIMED));
        steps.extend(step.contains(call).then_some(&scalar[..]));
        let (results, plain_calls) = both_ways(&steps, "'s'", input.as_bytes());
        assert!(
            results.matches("\"value\"").count() >= 90 && plain_calls <= most,
            "{plain_calls}% for {step}"
        );
    }
}

pub(super) fn a_long_poll_comes_back_in_a_batch(language: &Language) {
    let source = format!("sources.in = {{ type = 'component', {} }}", typed(language));
    let (results, plain_calls) = both_ways(&[&source], "'in'", b"");
    let lines: Vec<_> = results.lines().collect();
    let last = [
        r#"{"timestamp":998,"value":998}"#,
        r#"{"timestamp":null,"value":999}"#,
        r#"{"watermark":99}"#,
    ];
    assert_eq!((&lines[1097..1100], plain_calls), (&last[..], 1));
}

pub(super) fn a_function_can_take_whole_batches(language: &Language) {
    let component = typed(language);
    let steps = [
        SOURCE,
        &format!(
            "operators.m = {{ type = 'map', input = 'in', function = 'Doubling', {component} }}"
        ),
        &format!(
            "operators.t = {{ type = 'timestamps', input = 'm', watermarks = 'punctuated', {component} }}"
        ),
        &format!("functions.plus = {{ {component} }}"),
        "operators.s = { type = 'map', input = 't', select.sum = 'plus(ts, 1000)' }",
    ];
    let input: String = (0..200).map(|whole| format!("{{\"whole\":{whole}}}\n")).collect();
    assert!(both_ways(&steps, "'s'", input.as_bytes()).1 < 10);
    let job = Job::new(&[&steps[..], &[&trace("'s'")]].concat()).input(&[
        r#"{"whole":1}"#,
        r#"{"whole":2}"#,
        r#"{"whole":3}"#,
    ]);
    let run = job.verified();
    assert_eq!(run.times(), "t3 w2 t7 end");
    assert_eq!(run.pick(&["/value/sum"]), ["1002", "", "1006", ""]);
}
