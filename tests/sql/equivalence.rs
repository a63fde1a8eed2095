//! A query, and the job file that means the same, on inputs drawn from fixed seeds.

use fastrand::Rng;
use plimsoll_runtime::{Ending, Options};
use serde_json::{Value, json};

use crate::support::{Job, long_or_short, sandbox};

/// The same computation three ways. Each ends in the columns that `results` names.
struct Drawn {
    steps: String,
    query: String,
    /// For each column of the query, its place in the job file's results.
    results: Vec<(String, String)>,
}

fn interval(millis: i64) -> String {
    format!("INTERVAL '{}.{:03}' SECOND", millis / 1000, millis % 1000)
}

fn window(random: &mut Rng) -> Drawn {
    let (size, slide) = (random.i64(1..60), random.i64(1..40));
    let (offset, keys) = (random.i64(0..size.min(slide)), ["", "k", "k, g"][random.usize(..3)]);
    let [size_in_sql, slide_in_sql, offset_in_sql] = [size, slide, offset].map(interval);
    let partition = if keys.is_empty() { String::new() } else { format!("PARTITION BY ({keys})") };
    let (shape, function) = match random.u8(..3) {
        0 => (
            format!("window = 'tumbling', size = '{size}ms', offset = '{offset}ms'"),
            format!("TUMBLE(TABLE a, DESCRIPTOR(ts), {size_in_sql}, {offset_in_sql})"),
        ),
        1 => (
            format!(
                "window = 'sliding', size = '{size}ms', slide = '{slide}ms', offset = '{offset}ms'"
            ),
            format!("HOP(TABLE a, DESCRIPTOR(ts), {slide_in_sql}, {size_in_sql}, {offset_in_sql})"),
        ),
        _ => (
            format!("window = 'session', gap = '{size}ms'"),
            format!("SESSION(TABLE a {partition}, DESCRIPTOR(ts), {size_in_sql})"),
        ),
    };
    let mut all = vec![
        ("count", "COUNT(*)"),
        ("count(v)", "COUNT(v)"),
        ("count_distinct(v)", "COUNT(DISTINCT v)"),
        ("sum(v)", "SUM(v)"),
        ("min(v)", "MIN(v)"),
        ("max(v)", "MAX(v)"),
        ("avg(v)", "AVG(CAST(v AS DOUBLE))"),
        ("first(v)", "FIRST(v)"),
        ("last(v)", "LAST(v)"),
    ];
    random.shuffle(&mut all);
    all.truncate(random.usize(1..5));
    let named = |form: &dyn Fn(usize, (&str, &str)) -> String| {
        all.iter()
            .enumerate()
            .map(|(index, each)| form(index, *each))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let groups: Vec<_> =
        keys.split_terminator(", ").chain(["window_start", "window_end"]).collect();
    let key = if keys.is_empty() {
        String::new()
    } else {
        format!("key = {:?},", keys.split(", ").collect::<Vec<_>>())
    };
    let columns = groups
        .iter()
        .map(|name| name.to_string())
        .chain((0..all.len()).map(|index| format!("x{index}")));
    Drawn {
        steps: format!(
            "operators.q = {{ type = 'window', input = 'a', {key} {shape}, aggregate = {{ {} }} }}",
            named(&|index, (own, _)| format!("x{index} = '{own}'"))
        ),
        query: format!(
            "SELECT {groups}, {} FROM TABLE({function}) GROUP BY {groups}",
            named(&|index, (_, own)| format!("{own} AS x{index}")),
            groups = groups.join(", ")
        ),
        results: columns.map(|name| (format!("/{name}"), format!("/{name}"))).collect(),
    }
}

fn join(random: &mut Rng) -> Drawn {
    let (before, after) = (random.i64(0..20), random.i64(0..20));
    let (reach, from) = if random.bool() {
        (
            format!("between = ['-{before}ms', '{after}ms']"),
            format!(
                "a AS l JOIN b AS r ON l.k = r.k AND r.ts BETWEEN l.ts - {} AND l.ts + {}",
                interval(before),
                interval(after)
            ),
        )
    } else {
        let side = |table| {
            format!(
                "(SELECT * FROM TABLE(TUMBLE(TABLE {table}, DESCRIPTOR(ts), {})))",
                interval(after + 1)
            )
        };
        (
            format!("window = 'tumbling', size = '{}ms'", after + 1),
            format!(
                "{} AS l JOIN {} AS r ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end",
                side("a"),
                side("b")
            ),
        )
    };
    Drawn {
        steps: format!(
            "operators.q = {{ type = 'join', left = 'a', right = 'b', key = 'k', {reach} }}"
        ),
        query: format!("SELECT l.id AS one, r.id AS other FROM {from}"),
        results: vec![("/one".into(), "/left/id".into()), ("/other".into(), "/right/id".into())],
    }
}

/// Out of order by more than the delay, so that some are late.
fn records(random: &mut Rng) -> String {
    let mut now = 0;
    let record = |id: usize| {
        now += random.i64(0..8);
        let [k, v] = [json!(["a", "b", "c"][random.usize(..3)]), json!(random.i64(-5..20))]
            .map(|value| if random.u8(..8) == 0 { Value::Null } else { value });
        format!(
            "{}\n",
            json!({"id": id, "k": k, "g": random.u8(..2), "v": v, "ts": now - random.i64(0..30)})
        )
    };
    (0..60).map(record).collect()
}

fn results(folder: &Job, file: &str, pointers: Vec<&String>, workers: usize) -> (Vec<String>, u64) {
    let job = plimsoll_runtime::Job::load(&folder.path(file), sandbox())
        .unwrap_or_else(|error| panic!("{error}"));
    let summary = job.run(Options { workers, ..Options::default() });
    assert_eq!(summary.ending, Ending::Finished);
    let row = |line| {
        let row: Value = serde_json::from_str(line).unwrap();
        let values = pointers.iter().map(|pointer| row.pointer(pointer).unwrap());
        values
            .map(|value| {
                value.as_f64().map_or_else(|| value.to_string(), |number| number.to_string())
            })
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut rows: Vec<_> = folder.read("out.jsonl").lines().map(row).collect();
    rows.sort();
    (rows, summary.late())
}

#[test]
fn a_step_a_script_and_a_job_file_agree() {
    let (mut rows, mut late) = (0, 0);
    for seed in 0..long_or_short(4000, 200) as u64 {
        let random = &mut Rng::with_seed(seed);
        let (is_join, delay) = (random.u8(..3) == 0, random.i64(0..20));
        let Drawn { steps, query, results: places } =
            if is_join { join(random) } else { window(random) };
        let tables = if is_join { &["a", "b"][..] } else { &["a"] };
        let timed = tables.iter().map(|name| format!(
            "sources.in_{name} = {{ type = 'file', path = '{name}-*.jsonl' }}
             operators.{name} = {{ type = 'timestamps', input = 'in_{name}', field = 'ts', watermarks = 'bounded', max_delay = '{delay}ms' }}\n"
        ));
        let job_file = timed.collect::<String>()
            + "sinks.out = { type = 'file', path = 'out.jsonl', input = 'q' }\n";
        // A declared watermark has no further millisecond taken off.
        let declared = tables.iter().map(|name| format!(
            "CREATE TABLE {name} (id INT, k STRING, g INT, v BIGINT, ts BIGINT, WATERMARK FOR ts AS ts - {})
             WITH ('connector' = 'filesystem', 'path' = '{name}-*.jsonl', 'format' = 'json');\n", interval(delay + 1)
        ));
        let typed = |(name, _): &(String, String)| match &name[1..] {
            "k" => "k STRING".into(),
            bound @ ("window_start" | "window_end") => format!("{bound} TIMESTAMP(3)"),
            number => format!("{number} DOUBLE"),
        };
        let script = format!(
            "{}CREATE TABLE q ({}) WITH ('connector' = 'filesystem', 'path' = 'out.jsonl'); INSERT INTO q {query}",
            declared.collect::<String>(),
            places.iter().map(typed).collect::<Vec<_>>().join(", ")
        );
        let step = format!(
            "{job_file}operators.q = {{ type = 'sql', input = {tables:?}, rowtime = 'ts', query = {query:?} }}"
        );
        let mut folder =
            Job::new(&[&job_file, &steps]).file("step.toml", step).file("script.sql", script);
        for name in tables {
            for partition in 0..random.usize(1..3) {
                folder = folder.file(&format!("{name}-{partition}.jsonl"), records(random));
            }
        }
        let expected = results(&folder, "job.toml", places.iter().map(|(_, own)| own).collect(), 1);
        for file in ["step.toml", "script.sql"] {
            let found = results(
                &folder,
                file,
                places.iter().map(|(own, _)| own).collect(),
                random.usize(1..4),
            );
            assert_eq!(found, expected, "seed {seed}, {file}: {query}");
        }
        (rows, late) = (rows + expected.0.len(), late + expected.1);
    }
    assert!(rows > 5000 && late > 500, "the jobs are too tame: {rows} rows, {late} late");
}
