//! Jobs over untidy input write the same bytes however they are run.

use std::fs;
use std::path::Path;

use plimsoll_plan::{Plan, Target};
use plimsoll_runtime::{Ending, Options};

use crate::properties::outcome::Outcome;
use crate::properties::{seeds, untidy};
use crate::support::{Job, keeping_checkpoints_in, sandbox, with_memory};

#[track_caller]
fn assert_same(job: &Job, expected: &Outcome, actual: &Outcome, context: &str) {
    if let Some(difference) = expected.difference(actual) {
        panic!("{context}, in {difference}\n{}", job.read(job.main));
    }
}

/// The job, with a file in place of standard output. Nothing if it is refused.
fn load(folder: &Job) -> Option<plimsoll_runtime::Job> {
    let job = plimsoll_runtime::Job::load(&folder.path(folder.main), sandbox()).ok()?;
    let mut plan = Plan::clone(&job.plan);
    for sink in plan.sinks.iter_mut().filter(|sink| sink.path().is_none()) {
        sink.target = Target::File { path: folder.path("out.stdout"), roll: None };
    }
    Some(job.with_plan(plan))
}

fn run(folder: &Job, job: &plimsoll_runtime::Job, options: Options) -> Outcome {
    let ending = job.run(options).ending;
    Outcome::take(folder, format!("{ending:?}"))
}

#[test]
fn the_binary_writes_and_says_the_same_on_any_number_of_workers() {
    let binary = Path::new(env!("CARGO_BIN_EXE_plimsoll"));
    let (mut with_rows, mut failures) = (0, 0);
    for seed in seeds(150) {
        let (job, workers) = (untidy::job(seed), 2 + seed as usize % 2);
        let [single, parallel] =
            [1, workers].map(|workers| Outcome::of_binary(binary, &job, workers));
        assert_same(&job, &single, &parallel, &format!("seed {seed}, {workers} workers"));
        assert!(!single.ending().contains("panicked"), "seed {seed}: {}", single.ending());
        with_rows += u64::from(single.rows() > 0);
        failures += u64::from(single.ending().starts_with("exit status: 1"));
    }
    assert!(
        100 * with_rows > 85 * seeds(150).end && failures > 0,
        "the jobs are too tame: {with_rows} wrote rows, and {failures} failed"
    );
}

#[test]
fn the_bytes_do_not_depend_on_the_size_of_batches_or_of_memory() {
    for seed in seeds(150) {
        let (folder, mut random) = (untidy::job(seed), fastrand::Rng::with_seed(seed));
        let Some(job) = load(&folder) else { continue };
        let usual = run(&folder, &job, Options::default());
        let files = fs::read_dir(folder.path("")).unwrap();
        let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        for (workers, rounds) in
            [(1, random.usize(10..100)), (random.usize(2..=3), random.usize(2..20))]
        {
            let round_bytes = bytes as usize / rounds;
            let job = with_memory(&job, random.bool().then(|| 1 << random.u32(0..16)));
            let other = run(&folder, &job, Options { workers, round_bytes, ..Options::default() });
            let context = format!("seed {seed}, {workers} workers, rounds of {round_bytes}");
            assert_same(&folder, &usual, &other, &context);
        }
    }
}

#[test]
fn the_bytes_do_not_depend_on_a_stop_and_a_resume() {
    let mut stops = 0;
    for seed in seeds(150) {
        let (folder, mut random) = (untidy::job(seed), fastrand::Rng::with_seed(seed));
        let Some(job) = load(&folder) else { continue };
        let options = |workers, stop_after| Options {
            workers,
            stop_after,
            round_bytes: if stop_after.is_some() { 2048 } else { 256 << 10 },
            checkpoints: keeping_checkpoints_in(&folder.path("state")),
            ..Options::default()
        };
        let whole = run(&folder, &job, options(1, None));
        let mut ending = job.run(options(random.usize(1..=3), Some(random.u64(1..60)))).ending;
        if ending == Ending::Stopped {
            stops += 1;
            ending = job.run(options(random.usize(1..=3), None)).ending;
        }
        let resumed = Outcome::take(&folder, format!("{ending:?}"));
        assert_same(&folder, &whole, &resumed, &format!("seed {seed}"));
    }
    // On several workers, a short job may end before it hears of the stop. About two in three do stop.
    assert!(2 * stops > seeds(150).end, "the jobs are too short: {stops} stops");
}
