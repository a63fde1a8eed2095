//! Runs a job in this process, where it can be stopped after a chosen number of records.

use std::fs;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use plimsoll_plan::{Feed, Location, Plan, Size, StateSettings, Target};
use plimsoll_runtime::{CheckpointOptions, Ending, Options, Sandbox};
use tempfile::TempDir;

use crate::support::{Job, Run, cache_home};

pub fn sandbox() -> Arc<Sandbox> {
    static SANDBOX: LazyLock<Arc<Sandbox>> =
        LazyLock::new(|| Arc::new(Sandbox::new(Some(cache_home().join("plimsoll")))));
    SANDBOX.clone()
}

pub fn keeping_checkpoints_in(folder: &std::path::Path) -> CheckpointOptions {
    CheckpointOptions { dir: Some(Location::Folder(folder.into())), ..CheckpointOptions::default() }
}

/// The job with that much memory for its state.
pub fn with_memory(job: &plimsoll_runtime::Job, bytes: Option<usize>) -> plimsoll_runtime::Job {
    let state = StateSettings { memory: bytes.map(Size), dir: Some(cache_home().join("state")) };
    job.with_plan(Plan { state, ..Plan::clone(&job.plan) })
}

impl Job {
    fn load(&self) -> plimsoll_runtime::Job {
        // A sandbox of its own, as tests replace components under one name.
        let sandbox = Arc::new(Sandbox::new(Some(cache_home().join("plimsoll"))));
        plimsoll_runtime::Job::load(&self.path(self.main), sandbox).unwrap()
    }

    /// Leaves a checkpoint in `state`, from soon after that many records.
    #[track_caller]
    pub fn stop_after(&self, records: u64) -> &Self {
        let checkpoints = keeping_checkpoints_in(&self.path("state"));
        let options = Options {
            checkpoints,
            stop_after: Some(records),
            round_bytes: 1,
            ..Options::default()
        };
        assert_eq!(self.load().run(options).ending, Ending::Stopped);
        self
    }

    /// With `state` as its checkpoints' folder.
    pub fn resume(&self, flags: &[&str]) -> Run {
        Run::of(
            &mut self.command(&[&["run", self.main, "--checkpoint-dir", "state"], flags].concat()),
        )
    }

    /// Stopped half way on two workers, and resumed on three with little memory, it must write what `whole` wrote.
    #[track_caller]
    pub(super) fn assert_resumes_as(&self, whole: &Run) {
        if whole.status == 2 {
            return;
        }
        let (job, scratch) = (self.load(), TempDir::new().unwrap());
        let is_file =
            |feed: &Feed| feed.path().map_or(!matches!(feed, Feed::Stdin), |path| path.is_file());
        if !job.plan.partitions.iter().all(|partition| is_file(&partition.feed)) {
            return;
        }
        let (mut plan, stdout) = (Plan::clone(&job.plan), scratch.path().join("stdout"));
        let mut expected = Vec::new();
        for (index, sink) in plan.sinks.iter_mut().enumerate() {
            let (path, text) = match sink.path() {
                None => (stdout.clone(), whole.stdout.clone().into_bytes()),
                Some(path) if path.is_file() => {
                    (scratch.path().join(index.to_string()), fs::read(path).unwrap())
                }
                Some(_) => continue,
            };
            sink.target = Target::File { path: path.clone(), roll: None };
            expected.push((path, text));
        }
        let read = whole
            .stderr
            .split(" read, ")
            .next()
            .and_then(|before| before.rsplit(' ').next()?.parse().ok());
        let (job, half) = (job.with_plan(plan), read.unwrap_or(2_u64).div_ceil(2));
        let checkpoints = keeping_checkpoints_in(&scratch.path().join("state"));
        let options =
            Options { checkpoints, round_bytes: half.max(1) as usize, ..Options::default() };
        let mut ending =
            job.run(Options { workers: 2, stop_after: Some(half), ..options.clone() }).ending;
        if ending == Ending::Stopped {
            assert!(options.progress.records.load(Ordering::Relaxed) >= half);
            let little = job.plan.state.memory.map_or(half as usize * 16, |own| own.0);
            ending = with_memory(&job, Some(little)).run(Options { workers: 3, ..options }).ending;
        }
        match ending {
            Ending::Failed(message) => _ = whole.says(&[message.lines().next().unwrap()]),
            ending => assert_eq!((ending, whole.status), (Ending::Finished, 0)),
        }
        for (path, text) in expected {
            let [found, text] = [&fs::read(path).unwrap(), &text]
                .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            assert_eq!(found, text, "after a checkpoint and a restore");
        }
    }
}
