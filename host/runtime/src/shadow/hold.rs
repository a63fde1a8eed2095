//! Stops a shadow, with a checkpoint, at the point where the live job has taken a secret's new value.
//!
//! The shadow is always behind. If it took the value at once, it would replay earlier records with it.

use crate::shadow::log::{Hold, HoldPhase, ShadowLog};

impl ShadowLog {
    /// Call this before the live job is swapped.
    pub fn hold(&self) {
        let mut state = self.state();
        let position = state.committed.unwrap_or(0);
        state.hold = Some(Hold { position, phase: HoldPhase::Waiting(None) });
    }

    pub(super) fn note_new_run(&self) {
        let position = self.end();
        if let Some(Hold { phase: HoldPhase::Waiting(run), .. }) = &mut self.state().hold {
            *run = Some(position);
        }
    }

    /// Tells the shadow to stop at the swap. If there was none, it stops at the live job's newest checkpoint.
    pub fn stop_at_swap(&self) {
        self.update(|state| {
            if let Some(Hold { phase: HoldPhase::Waiting(run), .. }) = state.hold {
                let committed = state.committed.unwrap_or(0);
                let position = run.map_or(committed, |run| run.min(committed));
                state.hold = Some(Hold { position, phase: HoldPhase::Stopping });
            }
        });
    }

    pub(crate) fn has_reached_hold(&self) -> bool {
        self.state().hold.is_some_and(|hold| hold.phase == HoldPhase::Reached)
    }

    /// Call this once the shadow has stopped, or if it is not to stop after all.
    pub fn release_hold(&self) {
        self.update(|state| state.hold = None);
    }
}
