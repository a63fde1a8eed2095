//! SQL scripts and job files over input as untidy as people have it, drawn from a seed.
//!
//! No model says what these jobs should write. Tests hold one run against another.

mod dice;
mod expressions;
mod input;
mod job_file;
mod queries;
mod script;
mod types;
mod values;

use std::cell::Cell;

use self::dice::Dice;
use self::input::Source;
use self::types::{Family, Type};
use crate::support::Job;

/// What all parts of one job have in common.
struct Setting {
    dice: Dice,
    names: Cell<u32>,
    /// In each source.
    records: i64,
    /// The first timestamp, and the mean time between two records, in milliseconds.
    start: i64,
    pace: i64,
    /// The type of a declared rowtime that is read from text.
    rowtime: Type,
    /// Bad records are skipped, and do not fail the job.
    skips: bool,
    /// From 0 to 1: how readily records and expressions go wrong.
    faults: f64,
    is_replay: bool,
    has_functions: bool,
    has_guests: bool,
}

impl Setting {
    /// A name that nothing else in the job has.
    fn name(&self, stem: &str) -> String {
        format!("{stem}{}", self.names.replace(self.names.get() + 1))
    }
}

/// A folder with the job and its input. Its sinks write to standard output and to files named `out*`.
pub fn job(seed: u64) -> Job {
    let dice = Dice::new(seed);
    let (is_script, skips) = (dice.chance(0.45), dice.chance(0.85));
    let setting = Setting {
        names: Cell::new(0),
        records: if dice.chance(0.03) { dice.within(2000..=6000) } else { dice.within(30..=300) },
        start: dice.pick(&[1_709_251_190_000, 1_709_251_190_000, 1_735_689_000_000, 0, -500]),
        pace: dice.pick(&[1, 7, 250, 1000, 60_000]),
        rowtime: if dice.chance(0.8) { Type::TIMESTAMP } else { Family::Timestamp.member(&dice) },
        skips,
        faults: if skips { dice.pick(&[0.0, 0.3, 1.0, 1.0]) } else { dice.pick(&[0.0, 0.05]) },
        is_replay: dice.chance(0.08),
        has_functions: dice.chance(0.08),
        has_guests: !is_script && dice.chance(0.25),
        dice,
    };
    let sources: Vec<_> = (0..setting.dice.pick(&[1, 1, 2]))
        .map(|_| Source::draw(&setting, setting.name("in")))
        .collect();
    let job = match is_script {
        true => Job::sql(&[&script::draw(&setting, &sources)]),
        false => Job::new(&[&job_file::draw(&setting, &sources)]),
    };
    let files = sources.iter().flat_map(|source| &source.files);
    files.fold(job, |job, (name, contents)| job.file(name, contents))
}
