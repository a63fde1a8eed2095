//! A worker's partitions in a job that has a shadow, and in that shadow.

use std::sync::Arc;

use anyhow::anyhow;
use plimsoll_time::{Duration, Timestamp};

use crate::partitions::feeds::Found;
use crate::partitions::visits::Visit;
use crate::partitions::{Partitions, Reading};
use crate::shadow::{NamedPartition, Recording, Round, source_of};

/// A job that has a shadow runs a round this often, so that the shadow's clock moves while the job is idle.
const HEARTBEAT: Duration = Duration(250);

pub(super) struct Recorded {
    recording: Arc<Recording>,
    pub next_heartbeat: Timestamp,
}

impl Partitions {
    /// Call this at the start, or at a cut.
    pub fn record_in(&mut self, recording: Option<Arc<Recording>>) {
        let next_heartbeat = self.recorded.as_ref().map(|own| own.next_heartbeat);
        let next_heartbeat = next_heartbeat.unwrap_or_else(|| self.clock.now() + HEARTBEAT);
        self.pipeline.visits = recording.as_ref().map(|_| Vec::new());
        self.recorded = recording.map(|recording| Recorded { recording, next_heartbeat });
    }

    pub fn is_recorded(&self) -> bool {
        self.recorded.is_some()
    }

    /// Hands the round's visits to the recording, if there is one.
    pub(super) fn publish_visits(&mut self) {
        let (Some(recorded), Some(visits)) = (&mut self.recorded, &mut self.pipeline.visits) else {
            return;
        };
        let now = self.clock.now();
        if recorded.next_heartbeat <= now {
            recorded.next_heartbeat = now + HEARTBEAT;
            // Neither version's watermarks move while the job is paused, as for a promotion.
            let silent = self.pipes.iter().filter(|_| !self.is_paused);
            silent.for_each(|&index| self.partitions[index].record_silence(now, visits));
        }
        recorded.recording.add_visits(self.context.worker, std::mem::take(visits));
    }

    /// Of the next round.
    pub fn rank(&self) -> i64 {
        self.pipeline.round.unwrap_or(0)
    }

    pub fn set_rank(&mut self, rank: i64) {
        self.pipeline.round = Some(rank);
    }

    pub fn registered(&self) -> u32 {
        self.registered
    }

    /// The partitions from `first` on.
    pub fn named(&self, first: u32) -> Vec<NamedPartition> {
        let registry = self.context.registry();
        (first..self.registered).map(|number| NamedPartition::of(&registry.get(number))).collect()
    }

    /// Does what the live job's partitions did in `round`, as far as they are this worker's.
    pub fn replay(&mut self, round: &Round) {
        self.set_rank(round.rank);
        for mut visits in round.visits.iter().map(|visits| &visits[..]) {
            while !visits.is_empty() {
                let Ok(((number, visit), rest)) = postcard::take_from_bytes::<(u32, Visit)>(visits)
                else {
                    return self.fail(&anyhow!("the records that were kept for it cannot be read"));
                };
                if let Ok(index) = self.partitions.binary_search_by_key(&number, |own| own.number())
                {
                    self.partitions[index].replay(visit, &mut self.pipeline);
                    plimsoll_shares::give_way();
                }
                visits = rest;
            }
        }
    }

    /// Gives `reading` the partitions that the live job found in `round`, in its order.
    pub fn find_as_in(&self, round: &Round, reading: &mut Reading) {
        let Some(replay) = self.context.replay() else { return };
        let found =
            round.found.iter().cloned().flat_map(|NamedPartition { source, name, index }| {
                Some(Found {
                    source: source_of(self.context.plan(), &replay.live, source)?,
                    index,
                    name,
                })
            });
        reading.found = found.collect();
    }
}
