//! Events, jobs and timing.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use plimsoll_runtime::{Ending, Job, Options, Sandbox};

const KEYS: u64 = 10_000;

pub const BUILT_IN: &str = "field = 'ts', watermarks = 'bounded', max_delay = '2s'";
pub const EXTRACTOR: &str = "component = 'GUESTS/probe-extractor.wasm', watermarks = 'punctuated'";
pub const PROCESS: &str = "type = 'process', component = 'GUESTS/probe-process.wasm'";
pub const TUMBLING: &str = "type = 'window', key = 'k', window = 'tumbling', size = '1m', aggregate = { n = 'count', total = 'sum(value)' }";
pub const SLIDING: &str = "type = 'window', key = 'k', window = 'sliding', size = '5m', slide = '30s', aggregate = { n = 'count', total = 'sum(value)' }";
pub const SESSION: &str = "type = 'window', key = 'k', window = 'session', gap = '3s', aggregate = { n = 'count', total = 'sum(value)' }";

pub fn load(folder: &Path, text: &str) -> Job {
    std::fs::write(folder.join("job.toml"), text).unwrap();
    Job::load(&folder.join("job.toml"), Arc::new(Sandbox::new(None))).unwrap()
}

/// In seconds.
pub fn time_job(job: &Job, workers: usize) -> f64 {
    timed(|| {
        assert_eq!(job.run(Options { workers, ..Options::default() }).ending, Ending::Finished)
    })
}

pub fn job_file(path: &str, timestamps: &str, step: Option<&str>) -> String {
    let (step, last) = match step {
        Some(keys) => (format!("operators.step = {{ input = 'timed', {keys} }}"), "step"),
        None => (String::new(), "timed.late"),
    };
    let text = format!(
        "sources.in = {{ type = 'file', path = '{path}' }}
         operators.timed = {{ type = 'timestamps', input = 'in', {timestamps} }}
         {step}
         sinks.out = {{ type = 'file', path = '/dev/null', input = '{last}' }}"
    );
    text.replace("GUESTS", concat!(env!("CARGO_MANIFEST_DIR"), "/target/guests"))
}

/// 10,000 records per second of event time in two files, each up to two seconds out of order.
pub fn write_events(folder: &Path, name: &str, records: u64) {
    write_files(folder, name, records, 2, KEYS, 0);
}

/// `padding` is how many more bytes each record has.
pub fn write_files(folder: &Path, name: &str, records: u64, files: u64, keys: u64, padding: usize) {
    let site = format!("harbour{}", "x".repeat(padding));
    for partition in 0..files {
        let mut random = fastrand::Rng::with_seed(partition);
        let mut file =
            BufWriter::new(File::create(folder.join(format!("{name}-{partition}.jsonl"))).unwrap());
        for id in 0..records / files {
            let now = 1_750_000_000_000 + id * files / 10;
            let (ts, key, value) =
                (now - random.u64(..2000), random.u64(..keys), random.u64(..1000));
            let timer = ts.next_multiple_of(30_000);
            let watermark =
                if id % 100 == 0 { format!(r#","wm":{}"#, now - 2000) } else { String::new() };
            let fields = format!(
                r#""id":{id},"k":"sensor-{key:07}","site":"{site}","ts":{ts},"value":{value}"#
            );
            writeln!(file, r#"{{{fields},"set":[{timer}]{watermark}}}"#).unwrap();
        }
    }
}

pub fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}
