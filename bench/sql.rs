//! The same job in SQL and as a job file.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use plimsoll_runtime::{Job, Sandbox};

use crate::support::{BUILT_IN, TUMBLING, job_file, median, time_job, write_events};

const RECORDS: u64 = 5_000_000;
const PAIRS: usize = 7;
const QUERY: &str = "
    CREATE TABLE events (k STRING, `value` BIGINT, ts BIGINT, t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t - INTERVAL '2' SECOND)
    WITH ('connector' = 'filesystem', 'path' = 'events-*.jsonl', 'format' = 'json');
    CREATE TABLE sums (k STRING, window_start TIMESTAMP(3), window_end TIMESTAMP(3), n BIGINT, total BIGINT)
    WITH ('connector' = 'filesystem', 'path' = 'sql.jsonl', 'format' = 'json');
    INSERT INTO sums SELECT k, window_start, window_end, COUNT(*), SUM(`value`)
    FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(t), INTERVAL '1' MINUTE)) GROUP BY k, window_start, window_end";

pub fn print(folder: &Path) {
    write_events(folder, "events", RECORDS);
    let file =
        job_file("events-*.jsonl", BUILT_IN, Some(TUMBLING)).replace("/dev/null", "toml.jsonl");
    let jobs = [("job.toml", &*file), ("job.sql", QUERY)].map(|(name, text)| {
        Job::of_text(text.into(), &folder.join(name), Arc::new(Sandbox::new(None))).unwrap()
    });
    println!("| workers | job file, ns a record | SQL against that |\n| ---: | ---: | ---: |");
    for workers in [1, 2] {
        let run = |job| time_job(job, workers);
        let pairs: Vec<_> = (0..PAIRS).map(|_| jobs.each_ref().map(run)).collect();
        assert!(
            fs::read(folder.join("sql.jsonl")).unwrap()
                == fs::read(folder.join("toml.jsonl")).unwrap()
        );
        let each = median(pairs.iter().map(|[file, _]| file * 1e9 / RECORDS as f64).collect());
        println!(
            "| {workers} | {each:.0} | {:.2} |",
            median(pairs.iter().map(|[file, sql]| sql / file).collect())
        );
    }
}
