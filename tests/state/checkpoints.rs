//! What a checkpoint writes, shares and deletes, and what a damaged state file does.

use std::collections::BTreeSet;
use std::fs;

use crate::checkpoints::event;
use crate::state::{COUNTS, SPILLING, STDIN, TO_FILE, all_counted, counted, records};
use crate::support::{Job, Live, SOURCE, eventually, out};

const KEYS: usize = 100_000;

impl Job {
    pub fn state_files(&self) -> BTreeSet<String> {
        self.names_in("state").into_iter().filter(|name| name.starts_with("state-")).collect()
    }

    /// The state files that its checkpoints name, going by their manifests' text.
    pub fn named_files(&self) -> BTreeSet<String> {
        let named = |checkpoint: String| {
            let text =
                String::from_utf8_lossy(&fs::read(self.path("state").join(checkpoint)).unwrap())
                    .into_owned();
            let names = text.split(r#""name":"state-"#).skip(1);
            names
                .map(|rest| format!("state-{}", rest.split('"').next().unwrap()))
                .collect::<Vec<_>>()
        };
        self.checkpoints().into_iter().flat_map(named).collect()
    }

    /// Runs until these keys have been counted, and stops. Returns the size of what is new in the checkpoints' folder.
    fn count_and_stop(&self, workers: &str, keys: impl IntoIterator<Item = usize>) -> u64 {
        let flags =
            ["--checkpoint-dir", "state", "--checkpoint-every", "1h", "--parallelism", workers];
        let (before, mut live) = (self.names_in("state"), Live::with_arguments(self, &flags));
        live.count(self, keys);
        live.stop().gives(&[]);
        let new = self.names_in("state").into_iter().filter(|name| !before.contains(name));
        new.map(|name| self.path("state").join(name).metadata().unwrap().len()).sum()
    }
}

#[test]
fn a_checkpoint_writes_what_has_changed_at_any_parallelism() {
    let job = Job::new(&[STDIN, COUNTS, TO_FILE]);
    let (whole, files) = (job.count_and_stop("2", 0..KEYS), job.state_files());
    assert!(files.len() >= 2, "each worker has its own: {files:?}");
    let mut expected = all_counted(0..KEYS, 1);
    for (workers, first) in [("2", 0), ("3", 1), ("1", 2)] {
        let some = || (first..KEYS).step_by(200);
        // The run takes a checkpoint as it starts, and another as it stops.
        let written = job.count_and_stop(workers, some());
        assert!(written < whole / 12, "{written} of {whole}");
        assert!(job.state_files().is_superset(&files));
        expected += &all_counted(some(), 2);
    }
    assert!(job.read("out.jsonl") == expected);
    assert!(job.state(&[]).stdout.contains("100000 keys in"));
    assert!(job.state(&["--key", "key-201"]).stdout.contains("state count = 2"));
    assert!(job.state(&["--key", "key-203"]).stdout.contains("state count = 1"));
}

#[test]
fn files_that_nothing_names_are_deleted_and_nothing_else_is() {
    let job = Job::new(&[STDIN, COUNTS, TO_FILE]);
    job.count_and_stop("1", 0..KEYS / 5);
    let (first, others) =
        (job.state_files(), ["state-of-the-art", "state-0123456789abcdef-0000000001.bak", "notes"]);
    let job =
        others.iter().fold(job, |job, name| job.file(&format!("state/{name}"), "the user's own"));
    let job = job.file("state/state-0123456789abcdef-0000000001", "left by a crash");
    job.count_and_stop("1", 0..1);
    let own = |job: &Job| {
        job.state_files()
            .into_iter()
            .filter(|name| !others.contains(&&**name))
            .collect::<BTreeSet<_>>()
    };
    assert!(own(&job) == job.named_files() && own(&job).is_superset(&first));

    let mut live = Live::with_arguments(&job, &["--checkpoint-dir", "state", "--drop-state", "p"]);
    live.count(&job, 5..6);
    live.stop().says(&["the state of `p` is dropped"]);
    assert!(job.read("out.jsonl").ends_with(&(counted(5, 1) + "\n")));
    job.count_and_stop("1", 0..1);
    assert_eq!(own(&job), BTreeSet::new());
    assert!(others.iter().all(|name| job.path("state").join(name).exists()));
}

#[test]
fn state_that_expires_leaves_the_checkpoints() {
    let timed = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending', interval = 'record', max_ahead = '1d' }";
    let job = Job::new(&[
        SPILLING,
        STDIN,
        timed,
        "operators.p = { type = 'dedupe', input = 'timed', key = 'k', within = '1s' }",
        TO_FILE,
    ]);
    let mut live = Live::resume(&job, 2);
    live.count(&job, 0..KEYS / 5);
    live.wait_for("the files", |_| job.bytes_in("state") > 300_000);
    // Each of these records brings a checkpoint about.
    let mut times = 5000..;
    eventually("their deletion", || {
        live.send(&event("late", times.next().unwrap()));
        job.bytes_in("local") < 10_000 && job.state_files().is_empty()
    });
}

#[test]
fn a_flipped_bit_in_any_stored_file_is_noticed() {
    let keys = || (0..KEYS / 10).chain((0..KEYS / 10).step_by(7)).chain(0..KEYS / 10);
    let job = Job::new(&[SPILLING, SOURCE, COUNTS, TO_FILE]).file("in.jsonl", records(keys()));
    job.run_on(1).gives(&[]);
    let expected = job.read("out.jsonl");
    let flags = "--checkpoint-dir state --parallelism 2";
    job.stop_after(10_000)
        .stop_after(500)
        .sh("mkdir whole; cp -r state out.jsonl whole")
        .gives(&[]);
    let (newest, mut random) = (job.checkpoints().pop().unwrap(), fastrand::Rng::with_seed(1));
    let (files, mut endings) = (job.state_files(), [0, 0]);
    assert!(files.len() > 1);
    for name in files.iter().chain([&newest]).cycle().take(3 * files.len() + 3) {
        job.sh("rm -r state; cp -r whole/* .").gives(&[]);
        let is_needed = *name == newest
            || String::from_utf8_lossy(&fs::read(job.path("state").join(&newest)).unwrap())
                .contains(name);
        job.flip_bit(&format!("state/{name}"), &mut random);
        let run = job.sh(&format!("plimsoll run job.toml {flags}"));
        assert_eq!(
            run.stderr.contains("is damaged") && run.stderr.contains(name),
            is_needed,
            "{name}: {}",
            run.stderr
        );
        match run.status {
            0 => assert!(job.read("out.jsonl") == expected, "{name}"),
            _ => _ = run.ends(1, &[]).says(&["no checkpoint in state is whole"]),
        }
        endings[run.status as usize] += 1;
    }
    assert!(endings[0] > 0, "an earlier checkpoint has never served: {endings:?}");
}

#[test]
fn a_large_state_is_verified_while_the_job_runs() {
    let ledger = "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/ledger.wasm' }";
    let job = Job::new(&["state.dir = 'local'", STDIN, ledger, &out("'p'")]);
    let entry = |key: usize| format!(r#"{{"k":{key},"name":1,"text":"{key:<50000}"}}"#);
    let mut live =
        Live::with_arguments(&job, &["--checkpoint-dir", "state", "--checkpoint-every", "1h"]);
    for key in 0..1500 {
        live.send(&entry(key));
        live.gives(&["[null,0]"]);
    }
    live.stop().gives(&[]);
    let mut live = Live::resume(&job, 1);
    live.send(&entry(700));
    live.gives(&[r#"["700",1]"#]);
    live.stop().gives(&[]);

    let largest = job
        .state_files()
        .into_iter()
        .max_by_key(|name| job.path("state").join(name).metadata().unwrap().len());
    let largest = format!("state/{}", largest.unwrap());
    job.flip_bit(&largest, &mut fastrand::Rng::with_seed(1));
    Live::resume(&job, 1).finish().ends(1, &[]).says(&[
        "resuming from",
        &format!("{largest} is damaged"),
        "put back a copy",
    ]);
    fs::remove_file(job.path(&largest)).unwrap();
    job.resume(&[]).ends(1, &[]).says(&["is missing", "no checkpoint in state is whole"]);
}

#[test]
fn dropping_a_steps_state_gets_past_its_damaged_file() {
    let other = COUNTS.replace("operators.p", "operators.other");
    let job = Job::new(&[
        STDIN,
        COUNTS,
        &other,
        TO_FILE,
        "sinks.none = { type = 'file', path = '/dev/null', input = 'other' }",
    ]);
    job.count_and_stop("1", 0..KEYS / 5);
    job.count_and_stop("1", 0..1);
    // The step's oldest file, which all three checkpoints name.
    let newest = fs::read(job.path("state").join(job.checkpoints().pop().unwrap())).unwrap();
    let manifest = String::from_utf8_lossy(&newest);
    let (_, step) = manifest.split_once(r#"{"name":"other""#).unwrap();
    let damaged = step[step.find("state-").unwrap()..].split('"').next().unwrap();
    job.flip_bit(&format!("state/{damaged}"), &mut fastrand::Rng::with_seed(1));
    job.resume(&[])
        .ends(1, &[])
        .says(&["of step `other`, does not match its checksum", "--drop-state"]);
    let mut live =
        Live::with_arguments(&job, &["--checkpoint-dir", "state", "--drop-state", "other"]);
    live.count(&job, 7..8);
    assert!(job.read("out.jsonl").ends_with(&all_counted([7], 2)));
}
