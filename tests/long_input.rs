//! Long input, in which most records take the engine's shortcuts and some, at any place, cannot.

use std::collections::BTreeMap;

use crate::support::{Job, SOURCE, TIMED};

const RECORDS: i64 = 40_000;
const SIZE: i64 = 2000;
const DELAY: i64 = 300;
const BY_FIELD: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '300ms' }";

struct Event {
    key: String,
    time: i64,
    value: Option<i64>,
    /// For the extractor.
    watermark: Option<i64>,
}

/// The lines, and the events of those that are sound.
fn input() -> (String, Vec<Event>) {
    let (mut random, mut text, mut events) =
        (fastrand::Rng::with_seed(7), String::new(), Vec::new());
    for now in 10_000..10_000 + RECORDS {
        let name = format!("sensor-{}", random.u32(..400));
        let time =
            now - if random.u32(..100) == 0 { random.i64(0..5000) } else { random.i64(0..DELAY) };

        let (mut key, mut value) = (format!(r#""{name}""#), Some(random.i64(0..1000)));
        let (mut spelt_key, mut space) = (key.clone(), "");
        match random.u32(..200) {
            0 => spelt_key = key.replacen('s', r"\u0073", 1),
            1 => (key, spelt_key) = ("7".into(), "7".into()),
            2 => (key, spelt_key) = ("7".into(), "7.0".into()),
            3 => value = None,
            4 => value = Some(-5),
            5 => value = Some(9_999_999_999_999_999),
            6 => value = Some(10_000_000_000_000_001),
            7 => space = " ",
            8 => text += &format!("{{\"k\":{key},\"ts\":{time},\"v\":1\n"),
            _ => {}
        }
        let watermark = (now % 97 == 0).then_some(now - DELAY);
        let mark = watermark.map(|watermark| format!(r#","wm":{watermark}"#)).unwrap_or_default();
        let spelt_value = value.map_or("null".into(), |value| value.to_string());
        text += &format!("{{\"k\":{spelt_key},\"ts\":{space}{time},\"v\":{spelt_value}{mark}}}\n");
        events.push(Event { key, time, value, watermark });
    }
    (text, events)
}

/// `watermark_after` gives the watermark that an event causes.
fn expected(
    events: &[Event],
    size: i64,
    watermark_after: fn(&Event) -> Option<i64>,
) -> Vec<String> {
    let (mut windows, mut watermark) = (BTreeMap::<_, (u64, Option<i64>)>::new(), None);
    for event in events {
        let newest = event.time / SIZE * SIZE;
        for start in (newest - size + SIZE..=newest).step_by(SIZE as usize) {
            if watermark < Some(start + size - 1) {
                let (count, sum) = windows.entry((start, &event.key)).or_default();
                *count += 1;
                *sum = event.value.map(|value| value + sum.unwrap_or(0)).or(*sum);
            }
        }
        watermark = watermark.max(watermark_after(event));
    }
    let line = |((start, key), (count, sum)): ((i64, _), (_, Option<i64>))| {
        let (end, sum) = (start + size, sum.map_or("null".into(), |sum| sum.to_string()));
        format!(
            r#"{{"k":{key},"window_start":{start},"window_end":{end},"n":{count},"total":{sum}}}"#
        )
    };
    windows.into_iter().map(line).collect()
}

fn check(timed: &str, size: i64, watermark_after: fn(&Event) -> Option<i64>) {
    let (text, events) = input();
    let window = format!(
        "operators.sums = {{ type = 'window', input = 'timed', key = 'k', window = 'sliding', size = '{size}ms', slide = '{SIZE}ms', aggregate = {{ n = 'count', total = 'sum(v)' }} }}"
    );
    let bad = format!("{} bad", text.lines().count() - events.len());
    let timed = timed.replacen('{', "{ on_error = 'skip',", 1);
    let job = Job::new(&[
        "time_format = 'millis'",
        SOURCE,
        &timed,
        &window,
        "sinks.out = { type = 'stdout', input = 'sums' }",
    ]);
    let expected = expected(&events, size, watermark_after);
    job.file("in.jsonl", text)
        .run()
        .gives(&expected.iter().map(String::as_str).collect::<Vec<_>>())
        .says(&[&bad]);
}

#[test]
fn windows_count_usual_and_unusual_records_alike() {
    for size in [SIZE, 3 * SIZE] {
        check(BY_FIELD, size, |event| Some(event.time - DELAY - 1));
    }
}

#[test]
fn so_they_do_behind_an_extractor() {
    check(TIMED, SIZE, |event| event.watermark);
}

#[test]
fn a_filter_gives_and_counts_the_same_whether_few_records_pass_or_most() {
    let (text, events) = input();
    let timed = BY_FIELD.replacen('{', "{ on_error = 'skip',", 1);
    let filters = [
        ("v < 10", (|event| event.value.is_some_and(|value| value < 10)) as fn(&Event) -> bool),
        ("v >= 10", |event| event.value.is_some_and(|value| value >= 10)),
        ("TS % 100 = 0", |event| event.time % 100 == 0),
    ];
    for (condition, passes) in filters {
        let map =
            format!("operators.some = {{ type = 'map', input = 'timed', where = '{condition}' }}");
        let job =
            Job::new(&[SOURCE, &timed, &map, "sinks.out = { type = 'stdout', input = 'some' }"])
                .file("in.jsonl", &text);
        let times: Vec<_> = events
            .iter()
            .filter(|event| passes(event))
            .map(|event| event.time.to_string())
            .collect();
        assert_eq!(job.run().pick(&["/ts"]), times, "{condition}");
    }

    // The summary shows a step that has a bad record.
    let map = "operators.some = { type = 'map', input = 'timed', where = '1 / v < 0', on_error = 'skip' }";
    let zeros = events.iter().filter(|event| event.value == Some(0)).count();
    let job = Job::new(&[SOURCE, &timed, map, "sinks.out = { type = 'stdout', input = 'some' }"])
        .file("in.jsonl", &text);
    job.run().says(&[&format!("some: {RECORDS} in, {zeros} bad")]);
}
