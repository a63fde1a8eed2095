//! What a job tells its tenant's ledger, beyond what the meters show.

use plimsoll_runtime::{CheckpointManifest, Figures};

use crate::jobs::HostedJob;

fn counters(figures: &Figures) -> [u64; 2] {
    [figures.read(), figures.written]
}

impl HostedJob {
    fn checkpointed_counters(&self) -> Option<[u64; 2]> {
        self.state().manifest.as_ref()?.figures().map(counters)
    }

    /// The records that it has read and written, if it runs.
    pub fn running_counters(&self) -> Option<[u64; 2]> {
        let (job, hosting) = self.state().run.clone()?;
        self.current().ok().filter(|version| version.number == hosting.version)?;
        hosting.figures(&job.plan).as_ref().map(counters)
    }

    /// Whether its newest checkpoint is the first of a version that has taken its counters from a savepoint.
    fn has_taken_counters(&self) -> bool {
        let state = self.state();
        let newest = state.manifest.as_ref().and_then(CheckpointManifest::version);
        let pending = state.record.pending.as_ref().filter(|own| own.flags.from.is_some());
        pending.is_some_and(|pending| newest == Some(pending.version.number))
    }

    /// Returns whether its counters have started over.
    pub(super) fn count_records(&self) -> bool {
        let (usage, is_new_start) = (&self.tenant.usage, self.has_taken_counters());
        let counters = self.checkpointed_counters();
        counters.is_some_and(|counters| usage.count_records(&self.name, counters, is_new_start))
    }

    pub(super) fn note_checkpoint_usage(&self) {
        self.tenant.usage.note_state_memory(&self.name);
        // A crash must not lose where the counters start.
        if self.count_records() {
            self.tenant.usage.save();
        }
    }
}
