//! Inputs of awkward shapes, on one worker and two, and at ten times the size.

use std::path::Path;

use crate::support::{BUILT_IN, TUMBLING, job_file, load, median, time_job, write_files};

const REPEATS: usize = 5;

struct Shape {
    name: &'static str,
    /// In the larger run.
    records: u64,
    files: u64,
    keys: u64,
    padding: usize,
    job: fn(&str) -> String,
}

fn windows(name: &str) -> String {
    job_file(&format!("{name}-*.jsonl"), BUILT_IN, Some(TUMBLING))
}

/// Each record has a key of its own, and all are open at the end.
fn lasting_keys(name: &str) -> String {
    windows(name).replace("key = 'k'", "key = 'id'").replace("'1m'", "'365d'")
}

fn join(name: &str, reach: &str) -> String {
    let side = |side: usize| {
        format!(
            "sources.in{side} = {{ type = 'file', path = '{name}-{side}.jsonl' }}
             operators.timed{side} = {{ type = 'timestamps', input = 'in{side}', {BUILT_IN} }}\n"
        )
    };
    format!(
        "{}{}operators.j = {{ type = 'join', left = 'timed0', right = 'timed1', key = 'k', {reach} }}
         sinks.out = {{ type = 'file', path = '/dev/null', input = 'j' }}",
        side(0),
        side(1)
    )
}

fn shapes() -> [Shape; 8] {
    let usual = || Shape {
        name: "two files",
        records: 10_000_000,
        files: 2,
        keys: 10_000,
        padding: 0,
        job: windows,
    };
    [
        usual(),
        Shape { name: "one file", files: 1, ..usual() },
        Shape { name: "1,000 files", files: 1000, ..usual() },
        Shape { name: "one hot key", keys: 1, ..usual() },
        Shape { name: "ten million keys", files: 1, job: lasting_keys, ..usual() },
        Shape { name: "records of 10 kB", records: 200_000, padding: 10_000, ..usual() },
        Shape {
            name: "an interval join",
            records: 3_000_000,
            job: |name| join(name, "between = ['-1s', '1s']"),
            ..usual()
        },
        Shape {
            name: "a window join",
            records: 3_000_000,
            job: |name| join(name, "window = 'tumbling', size = '2s'"),
            ..usual()
        },
    ]
}

pub fn print(_: &Path) {
    println!(
        "| input | records | ns a record, one worker | two workers are faster by | against a tenth of the records |"
    );
    println!("| --- | ---: | ---: | ---: | ---: |");
    for Shape { name, records, files, keys, padding, job } in shapes() {
        let folder = tempfile::tempdir().unwrap();
        let [small, large] =
            [("small", records / 10), ("large", records)].map(|(name, records)| {
                write_files(folder.path(), name, records, files, keys, padding);
                load(folder.path(), &job(name))
            });
        let runs: Vec<_> = (0..REPEATS)
            .map(|_| [time_job(&large, 1), time_job(&large, 2), time_job(&small, 2)])
            .collect();
        let of_runs =
            |figure: fn([f64; 3]) -> f64| median(runs.iter().copied().map(figure).collect());
        println!(
            "| {name} | {records} | {:.0} | {:.2} | {:.1} |",
            of_runs(|[one, ..]| one) * 1e9 / records as f64,
            of_runs(|[one, two, _]| one / two),
            of_runs(|[_, two, small]| two / small),
        );
    }
}
