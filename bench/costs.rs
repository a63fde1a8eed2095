//! What each part of a job costs.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use plimsoll_runtime::{Calling, Ending, Job, Options, Sandbox};

use crate::support::{
    BUILT_IN, EXTRACTOR, PROCESS, SESSION, SLIDING, TUMBLING, job_file, median, timed, write_events,
};

const RECORDS: u64 = 1_000_000;
const REPEATS: usize = 5;

struct Case {
    name: &'static str,
    job: String,
    options: Options,
}

fn cases() -> Vec<Case> {
    let [tumbling, sliding, session] = [TUMBLING, SLIDING, SESSION].map(String::from);
    let (many_keys, one_key) =
        (format!("{PROCESS}, key = 'k'"), format!("{PROCESS}, key = 'site'"));
    let case = |name, timestamps, step: Option<&String>, workers, batches| Case {
        name,
        job: job_file("events-*.jsonl", timestamps, step.map(String::as_str)),
        options: Options {
            workers,
            calling: if batches { Calling::USUAL } else { Calling::PLAIN },
            ..Options::default()
        },
    };
    vec![
        case("read, with a built-in timestamp", BUILT_IN, None, 1, true),
        case("and tumbling windows", BUILT_IN, Some(&tumbling), 1, true),
        case("and tumbling windows, two workers", BUILT_IN, Some(&tumbling), 2, true),
        case("and sliding windows, ten to a record", BUILT_IN, Some(&sliding), 1, true),
        case("and sessions", BUILT_IN, Some(&session), 1, true),
        case("and a process function, batched", BUILT_IN, Some(&many_keys), 1, true),
        case("and a process function, batched, two workers", BUILT_IN, Some(&many_keys), 2, true),
        case("and a process function, batched, one key", BUILT_IN, Some(&one_key), 1, true),
        case("and a process function, plain calls", BUILT_IN, Some(&many_keys), 1, false),
        case("read, with an extractor, batched", EXTRACTOR, None, 1, true),
        case("read, with an extractor, plain calls", EXTRACTOR, None, 1, false),
    ]
}

pub fn print(folder: &Path) {
    write_events(folder, "events", RECORDS);
    let (cases, sandbox) = (cases(), Arc::new(Sandbox::new(None)));
    let mut seconds = vec![Vec::new(); cases.len()];
    for _ in 0..REPEATS {
        for (case, seconds) in cases.iter().zip(&mut seconds) {
            fs::write(folder.join("job.toml"), &case.job).unwrap();
            let job = Job::load(&folder.join("job.toml"), sandbox.clone()).unwrap();
            seconds
                .push(timed(|| assert_eq!(job.run(case.options.clone()).ending, Ending::Finished)));
        }
    }
    let medians: Vec<_> = seconds.into_iter().map(median).collect();
    println!("| job | ns a record | against the first |\n| --- | ---: | ---: |");
    for (case, median) in cases.iter().zip(&medians) {
        println!(
            "| {} | {:.0} | {:.1} |",
            case.name,
            median * 1e9 / RECORDS as f64,
            median / medians[0]
        );
    }
}
