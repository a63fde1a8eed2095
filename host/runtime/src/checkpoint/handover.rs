//! An upgrade without a restore: the old run's keys stay in memory, and all else takes the way of a
//! checkpoint that is never stored.

use std::collections::HashMap;

use plimsoll_plan::{Delivery, Plan, Sink, Target};
use plimsoll_state::LiveKeys;

use crate::checkpoint::{Checkpoint, CheckpointStorage};
use crate::shadow::SinkChanges;

/// For each worker, by the steps' names.
pub(crate) type HandedKeys = Vec<HashMap<String, LiveKeys>>;

/// Dropping it loses only what the last stored checkpoint makes again.
pub struct Handover {
    pub(crate) storage: CheckpointStorage,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) keys: HandedKeys,
    /// In a promotion, what the new run writes first.
    pub(crate) corrections: SinkChanges,
}

impl Handover {
    /// Whether `new`, on as many workers, can take over all that `old` has not yet published.
    pub fn is_possible(old: &Plan, new: &Plan) -> bool {
        let has_outbox = |sink: &&Sink| match &sink.target {
            Target::Kafka(kafka) => kafka.delivery != Some(Delivery::AtLeastOnce),
            other => other.has_outbox(),
        };
        // A part that is open must be closed by a stop, unless the new run goes on in its file.
        let keeps_its_part = |old: &Sink| {
            let is_same = |new: &Sink| new.name == old.name && new.path() == old.path();
            old.roll_of_parts().is_none() || (old.path().is_some() && new.sinks.iter().any(is_same))
        };
        old.sinks.iter().all(keeps_its_part)
            && old.sinks.iter().filter(has_outbox).all(|old| {
                let mut candidates = new.sinks.iter().filter(has_outbox);
                candidates.any(|new| new.name == old.name && new.destination() == old.destination())
            })
    }
}
