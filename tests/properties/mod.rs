//! Whole jobs and their inputs, drawn at random from fixed seeds.

mod draw;
mod model;
mod operators;
mod other_binary;
mod outcome;
mod untidy;
mod untidy_runs;

use plimsoll_runtime::{Calling, CheckpointOptions, Duration, Ending, Options};
use serde_json::Value;

use self::draw::{Drawn, Variety};
use crate::support::{Job, keeping_checkpoints_in, long_or_short, sandbox, with_memory};

fn seeds(usual: usize) -> std::ops::Range<u64> {
    0..long_or_short(20 * usual, usual) as u64
}

struct Prepared {
    drawn: Drawn,
    folder: Job,
    job: plimsoll_runtime::Job,
}

impl Prepared {
    fn new(seed: u64, variety: Variety) -> Self {
        let drawn = Drawn::new(seed, variety);
        let files = drawn.files();
        let folder = files
            .iter()
            .fold(Job::new(&[&drawn.job_file()]), |folder, (name, text)| folder.file(name, text));
        let job = plimsoll_runtime::Job::load(&folder.path("job.toml"), sandbox());
        Self { job: job.unwrap_or_else(|error| panic!("seed {seed}: {error}")), drawn, folder }
    }

    /// From now on, no more than this much of its state stays in memory.
    fn limit_memory(&mut self, bytes: Option<usize>) {
        self.job = with_memory(&self.job, bytes);
    }

    /// How the job ended, and what each sink holds.
    fn run(&self, options: Options) -> (Ending, Vec<String>) {
        let ending = self.job.run(options).ending;
        (
            ending,
            (0..self.drawn.sinks.len())
                .map(|sink| self.folder.read(&format!("out-{sink}.jsonl")))
                .collect(),
        )
    }

    #[track_caller]
    fn assert_same<T: PartialEq + std::fmt::Debug>(
        &self,
        expected: &[T],
        actual: &[T],
        context: &str,
    ) {
        if let Some(line) = (0..expected.len().max(actual.len()))
            .find(|&line| expected.get(line) != actual.get(line))
        {
            let (expected, actual) = (expected.get(line), actual.get(line));
            panic!(
                "{context}, line {}:\n{expected:?}\n{actual:?}\n{}",
                line + 1,
                self.drawn.job_file()
            );
        }
    }
}

#[test]
fn the_bytes_do_not_depend_on_workers_round_size_batches_or_memory() {
    let (mut lines, mut failures) = (0, 0);
    for seed in seeds(250) {
        let mut prepared = Prepared::new(seed, Variety::Everything);
        let (ending, sinks) =
            prepared.run(Options { calling: Calling::PLAIN, ..Options::default() });
        lines += sinks.iter().map(|sink| sink.lines().count()).sum::<usize>();
        failures += usize::from(ending != Ending::Finished);
        let mut random = fastrand::Rng::with_seed(seed);
        for workers in 1..=4 {
            let (round_bytes, batches) = (1 << random.u32(0..18), workers == 1 || random.bool());
            let memory = random.bool().then(|| 1 << random.u32(0..14));
            prepared.limit_memory(memory);
            let context = format!(
                "seed {seed}, {workers} workers, rounds of {round_bytes}, batches {batches}, memory {memory:?}"
            );
            let calling = if batches { Calling::USUAL } else { Calling::PLAIN };
            let (other_ending, other_sinks) =
                prepared.run(Options { workers, round_bytes, calling, ..Options::default() });
            assert_eq!(ending, other_ending, "{context}");
            for (expected, actual) in sinks.iter().zip(&other_sinks) {
                let [expected, actual] =
                    [expected, actual].map(|text| text.split('\n').collect::<Vec<_>>());
                prepared.assert_same(&expected, &actual, &context);
            }
        }
    }
    assert!(
        lines > 20_000 && failures > 5,
        "the jobs are too tame: {lines} lines, {failures} failures"
    );
}

#[test]
fn the_bytes_do_not_depend_on_where_a_job_is_stopped_and_resumed() {
    let mut stops = 0;
    for seed in seeds(150) {
        let mut prepared = Prepared::new(seed, Variety::Everything);
        let (ending, sinks) = prepared.run(Options::default());
        let mut random = fastrand::Rng::with_seed(seed);
        let (other_ending, other_sinks) = loop {
            prepared.limit_memory(random.bool().then_some(1));
            let checkpoints = keeping_checkpoints_in(&prepared.folder.path("state"));
            let ended = prepared.run(Options {
                workers: random.usize(1..=4),
                round_bytes: 1 << random.u32(0..10),
                checkpoints: CheckpointOptions { every: Some(Duration(2)), ..checkpoints },
                stop_after: Some(random.u64(1..12)),
                ..Options::default()
            });
            if ended.0 != Ending::Stopped {
                break ended;
            }
            stops += 1;
        };
        assert_eq!(ending, other_ending, "seed {seed}");
        for (expected, actual) in sinks.iter().zip(&other_sinks) {
            let [expected, actual] =
                [expected, actual].map(|text| text.split('\n').collect::<Vec<_>>());
            prepared.assert_same(&expected, &actual, &format!("seed {seed}"));
        }
    }
    assert!(stops > 150, "the jobs are too short: {stops} stops");
}

#[test]
fn windows_timers_and_watermarks_match_a_naive_model() {
    let mut lines = 0;
    for seed in seeds(500) {
        let prepared = Prepared::new(seed, Variety::Modelled);
        let (ending, sinks) =
            prepared.run(Options { workers: 1 + seed as usize % 3, ..Options::default() });
        assert_eq!(ending, Ending::Finished, "seed {seed}");
        for (expected, actual) in model::run(&prepared.drawn).iter().zip(sinks) {
            let actual: Vec<Value> =
                actual.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            prepared.assert_same(expected, &actual, &format!("seed {seed}"));
            lines += actual.len();
        }
    }
    assert!(lines > 40_000, "the jobs are too tame: {lines} lines");
}
