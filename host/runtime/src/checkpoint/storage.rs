//! The checkpoints in one store: which is the newest whole one, and which can go.

use anyhow::{Result, anyhow, bail};
use plimsoll_connectors::Warn;
use plimsoll_connectors::kafka::Patience;
use plimsoll_connectors::store::{self, Fence, Store};
use plimsoll_plan::Location;

use crate::checkpoint::{Checkpoint, Unusable, VERSION};

/// How many whole checkpoints are kept.
pub(super) const KEPT: usize = 3;

const PREFIX: &str = "checkpoint-";

/// Holds the number of the last checkpoint whose results the sinks have published.
const PUBLISHED: &str = "published";

pub(crate) struct CheckpointStorage {
    pub location: Location,
    store: Box<dyn Store>,
    /// Oldest first.
    numbers: Vec<u64>,
    damaged: Vec<u64>,
    pub published: u64,
    /// Those before this are deleted at the next pruning.
    pub obsolete_before: u64,
}

fn name(number: u64) -> String {
    format!("{PREFIX}{number:010}")
}

impl CheckpointStorage {
    pub fn hold(location: &Location) -> Result<Self> {
        Self::new(location, store::hold(location)?)
    }

    pub fn look_into(location: &Location) -> Result<Self> {
        Self::new(location, store::look_into(location)?)
    }

    fn new(location: &Location, store: Box<dyn Store>) -> Result<Self> {
        let number = |listed: String| {
            let number: u64 = listed.strip_prefix(PREFIX)?.parse().ok()?;
            (name(number) == listed && number < i64::MAX as u64).then_some(number)
        };
        let mut numbers: Vec<_> = store.list()?.into_iter().filter_map(number).collect();
        numbers.sort_unstable();
        let published = store.read(PUBLISHED)?.unwrap_or_default();
        let published = String::from_utf8_lossy(&published).trim().parse::<i64>();
        let published = published.map_or(0, |number| number.max(0) as u64);
        Ok(Self {
            location: location.clone(),
            store,
            numbers,
            damaged: Vec::new(),
            published,
            obsolete_before: 0,
        })
    }

    pub fn fence(&self) -> Fence {
        self.store.fence()
    }

    pub fn wait_with(&mut self, patience: &Patience) {
        self.store.wait_with(patience);
    }

    pub fn next_number(&self) -> u64 {
        self.published.max(self.numbers.last().copied().unwrap_or(0)) + 1
    }

    /// `None` only if there has never been one.
    pub fn newest_whole(&mut self, warn: &Warn) -> Result<Option<Checkpoint>> {
        for &number in self.numbers.iter().rev() {
            let place =
                format!("{}/{}", self.location.to_string().trim_end_matches('/'), name(number));
            let Some(bytes) = self.store.read(&name(number))? else { continue };
            let why = match Checkpoint::parse(bytes) {
                Ok(checkpoint) if checkpoint.manifest.number == number => {
                    return Ok(Some(checkpoint));
                }
                Ok(other) => format!("it holds checkpoint {}", other.manifest.number),
                Err(Unusable::Damaged(why)) => why,
                Err(Unusable::Newer(version)) => {
                    bail!(
                        "{place} has format version {version}, and this Plimsoll reads up to {VERSION}\n  use the newer Plimsoll that wrote it"
                    );
                }
            };
            warn(&format!("{place} is damaged: {why}"));
            self.damaged.push(number);
        }
        if self.damaged.is_empty() && self.published == 0 {
            return Ok(None);
        }
        Err(anyhow!(
            "no checkpoint in {} is whole\n  put back a copy of one, or start over with --fresh",
            self.location
        ))
    }

    /// The newest goes last, so that a crash in between never leaves an older one to resume from.
    pub fn clear(&mut self) -> Result<()> {
        if std::mem::take(&mut self.published) > 0 {
            self.store.delete(PUBLISHED)?;
        }
        Ok(self.numbers.drain(..).try_for_each(|number| self.store.delete(&name(number)))?)
    }

    pub fn add(&mut self, number: u64, pieces: Vec<Vec<u8>>) -> Result<()> {
        self.store.write(&name(number), pieces)?;
        self.numbers.push(number);
        Ok(())
    }

    pub fn mark_published(&mut self, number: u64) -> Result<()> {
        self.published = number;
        Ok(self.store.write(PUBLISHED, vec![format!("{number}\n").into()])?)
    }

    pub fn prune(&mut self) -> Result<()> {
        let mut whole = self.numbers.iter().rev().filter(|number| !self.damaged.contains(number));
        let oldest_kept = whole.nth(KEPT - 1).copied().unwrap_or(0).max(self.obsolete_before);
        let old: Vec<_> = self.numbers.extract_if(.., |number| *number < oldest_kept).collect();
        Ok(old.into_iter().try_for_each(|number| self.store.delete(&name(number)))?)
    }
}
