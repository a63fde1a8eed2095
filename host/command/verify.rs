//! `run --verify`: finds guests whose results depend on how the host calls them.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use plimsoll_json::excerpt;
use plimsoll_plan::{Checkpointing, Kind, Location, Plan, Source, Target};
use plimsoll_runtime::{Calling, CheckpointOptions, Ending, Job, Options};
use tracing::info;

use crate::pipes::with_pipes_saved;
use crate::run::RunOptions;
use crate::{FAILED, Status, WRONG_INPUT, fail, run};

/// Ways to run the job. The first defines the right results, and the others are compared with it.
const VARIANTS: [(&str, usize, Calling); 5] = [
    ("one worker and one record a call", 1, Calling::PLAIN),
    ("one worker and large batches", 1, Calling::USUAL),
    ("three workers", 3, Calling::USUAL),
    ("instances that are often replaced", 1, Calling { max_batch: 0, replaces_instances: true }),
    (
        "two workers, small batches and replaced instances",
        2,
        Calling { max_batch: 3, replaces_instances: true },
    ),
];

pub fn verify(job: &Job, parallelism: Option<u16>) -> Result<(), Status> {
    if job.plan.is_live {
        return Err(fail(
            WRONG_INPUT,
            "--verify compares whole runs, and a live job has no end\n  remove `follow`, or give a Kafka source an `end`",
        ));
    }
    let trouble = |error: io::Error| {
        fail(
            FAILED,
            format!("cannot keep copies to compare: {error}; check TMPDIR and its free space"),
        )
    };
    let scratch = tempfile::tempdir().map_err(trouble)?;
    let job = job.with_plan(with_pipes_saved(&job.plan, scratch.path()).map_err(trouble)?);
    if let Some(difference) = first_difference(&job, scratch.path()).map_err(trouble)? {
        return Err(fail(
            FAILED,
            format!(
                "{difference}\n  a guest's globals are only caches, so keep whatever must last in state; the wall clock, randomness and a source's waits can differ between runs too"
            ),
        ));
    }
    info!("verified: {} ways of running the job agree", VARIANTS.len() + 1);
    run::run(&job, RunOptions { parallelism, ..RunOptions::default() })
}

/// How it ended, and the file that each sink wrote in place of its own.
fn run_to_scratch(job: &Job, prefix: &Path, options: Options) -> (Ending, Vec<PathBuf>) {
    let mut plan = Plan::clone(&job.plan);
    let files: Vec<_> =
        (0..plan.sinks.len()).map(|sink| prefix.with_extension(sink.to_string())).collect();
    for (sink, file) in plan.sinks.iter_mut().zip(&files) {
        sink.target = Target::File { path: file.clone(), roll: None };
    }
    for step in &mut plan.steps {
        // Or the next run would start where this one ends.
        if let Kind::Source(Source::Kafka(kafka)) = &mut step.kind {
            kafka.commits_offsets = false;
        }
    }
    plan.checkpoint = Checkpointing::default();
    let job = job.with_plan(plan);
    let ending = match job.run(options.clone()).ending {
        Ending::Stopped => {
            job.run(Options { workers: options.workers + 1, stop_after: None, ..options }).ending
        }
        ending => ending,
    };
    (ending, files)
}

fn first_difference(job: &Job, scratch: &Path) -> io::Result<Option<String>> {
    let [(usual, workers, calling), others @ ..] = VARIANTS;
    let first = Options { workers, calling, ..Options::default() };
    let (expected_ending, expected) = run_to_scratch(job, &scratch.join("expected"), first.clone());
    let records = first.progress.records.load(std::sync::atomic::Ordering::Relaxed);
    let resumed = Options {
        stop_after: Some(records / 2),
        // Small input would otherwise be over in one round.
        round_bytes: first.round_bytes.min(records as usize + 1),
        checkpoints: CheckpointOptions {
            dir: Some(Location::Folder(scratch.join("checkpoints"))),
            ..CheckpointOptions::default()
        },
        ..Options::default()
    };
    let others = others
        .map(|(way, workers, calling)| (way, Options { workers, calling, ..Options::default() }));
    for (way, options) in others.into_iter().chain([("a stop half way and a restore", resumed)]) {
        let (ending, found) = run_to_scratch(job, &scratch.join("found"), options);
        let both = |what: String, [one, other]: [String; 2]| {
            Some(format!("{what}\n  with {usual}:\n    {one}\n  with {way}:\n    {other}"))
        };
        for (sink, (expected, found)) in job.plan.sinks.iter().zip(expected.iter().zip(&found)) {
            if let Some((line, texts)) = first_different_line([expected, found])? {
                return Ok(both(
                    format!("line {line} of sink `{}` differs between runs", sink.name),
                    texts,
                ));
            }
        }
        if ending != expected_ending {
            return Ok(both(
                "the job ends differently between runs".into(),
                [&expected_ending, &ending].map(describe),
            ));
        }
    }
    Ok(None)
}

fn describe(ending: &Ending) -> String {
    match ending {
        Ending::Failed(message) | Ending::Refused(message) => message.clone(),
        _ => "it finishes".into(),
    }
}

fn first_different_line(paths: [&Path; 2]) -> io::Result<Option<(u64, [String; 2])>> {
    let [one, other] =
        paths.map(|path| File::open(path).map(|file| BufReader::new(file).split(b'\n')));
    let (mut one, mut other) = (one?, other?);
    for number in 1.. {
        match [one.next().transpose()?, other.next().transpose()?] {
            [None, None] => break,
            [one, other] if one == other => {}
            lines => {
                return Ok(Some((
                    number,
                    lines.map(|line| line.map_or("no such line".into(), |line| excerpt(&line))),
                )));
            }
        }
    }
    Ok(None)
}
