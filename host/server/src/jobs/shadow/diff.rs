//! What a shadow says of itself, and of its results.

use std::time::{Duration, Instant};

use plimsoll_runtime::{Diff, ShadowLog};
use plimsoll_shares::lock;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::audit::Actor;
use crate::data;
use crate::error::Result;
use crate::jobs::HostedJob;
use crate::jobs::shadow::run::LAST_DIFF;
use crate::log::JobLog;
use crate::wire::{
    Example, FieldDifference, JobDiff, SetAsideDiff, ShadowState, ShadowStatus, SinkDiff,
};

/// For the live job to read the posts that it has accepted.
const BACKLOG_WAIT: Duration = Duration::from_secs(5);
/// Then for their watermark, which by default comes within 200ms.
const WATERMARK_WAIT: Duration = Duration::from_millis(250);
const DIFF_WAIT: Duration = Duration::from_secs(10);
const POLL_PERIOD: Duration = Duration::from_millis(2);

fn json_or_text(text: String) -> Option<Box<RawValue>> {
    serde_json::from_str(&text).or_else(|_| to_raw_value(&text)).ok()
}

fn sink_diff(own: plimsoll_runtime::SinkDiff) -> SinkDiff {
    let plimsoll_runtime::SinkDiff { same, changed, only_old, only_new, waiting, fields, examples } =
        own;
    let field =
        |plimsoll_runtime::FieldDifference { field, old, new }| FieldDifference { field, old, new };
    let examples = examples.into_iter().map(|plimsoll_runtime::Example { old, new, fields }| {
        let [old, new] = [old, new].map(|result| result.and_then(json_or_text));
        Example { old, new, fields: fields.into_iter().map(field).collect() }
    });
    SinkDiff { same, changed, only_old, only_new, waiting, fields, examples: examples.collect() }
}

impl HostedJob {
    pub(in crate::jobs) fn shadow_status(&self) -> Option<ShadowStatus> {
        let record = self.record().shadow.clone().filter(|own| own.has_started)?;
        let log = self.state().shadow.as_ref().map(|shadow| shadow.log.clone());
        Some(ShadowStatus {
            id: record.id,
            state: if record.failure.is_some() {
                ShadowState::Failed
            } else {
                ShadowState::Running
            },
            deployed_at: record.version.deployed_at.clone(),
            deployed_by: record.version.deployed.by.clone(),
            components: self.components_of(&record.version),
            backlog_bytes: log.filter(|_| record.failure.is_none()).map_or(0, |log| log.backlog()),
            error: record.failure,
        })
    }

    /// Waits until a checkpoint has passed all that the live job has read by now.
    pub(super) fn await_checkpoint_of_rounds(&self, log: &ShadowLog, until: Instant) {
        let recorded = log.end();
        // A run records a round now and then even while it is idle.
        while log.committed() <= Some(recorded)
            && log.failure().is_none()
            && Instant::now() < until
            && self.checkpoint_soon()
        {
            log.await_commit(recorded + 1, POLL_PERIOD * 25);
        }
    }

    /// The same until the shadow has compared all that. Returns whether it has.
    pub(super) fn await_shadow(&self, log: &ShadowLog, until: Instant) -> bool {
        self.await_checkpoint_of_rounds(log, until);
        let left = until.saturating_duration_since(Instant::now());
        log.await_comparison(log.committed().unwrap_or(0), left)
    }

    /// With `waits`, it covers all that the job has accepted, unless the shadow is far behind.
    pub fn diff(&self, actor: &Actor, waits: bool) -> Result<JobDiff> {
        self.shadow_status().ok_or_else(|| self.no_shadow())?;
        let shadow = self.state().shadow.clone();
        if shadow.as_ref().is_none_or(|own| lock(&own.viewers).insert(actor.by.clone())) {
            self.tenant.audit(actor, "diff", json!({"job": self.name}));
        }
        if let Some(shadow) = shadow.as_ref().filter(|_| waits) {
            let (started, queues) = (Instant::now(), self.state().stores.queues.clone());
            let ends: Vec<_> = queues.values().map(|queue| (queue, queue.unread().end)).collect();
            while ends.iter().any(|(queue, end)| queue.unread().start < *end)
                && self.state().run.is_some()
                && started.elapsed() < BACKLOG_WAIT
            {
                std::thread::sleep(POLL_PERIOD);
            }
            std::thread::sleep(WATERMARK_WAIT);
            if !self.await_shadow(&shadow.log, started + DIFF_WAIT)
                && shadow.log.failure().is_some()
            {
                // Its thread is noting the failure.
                drop(shadow.finish(DIFF_WAIT));
            }
        }
        if !waits && shadow.as_ref().is_some_and(|own| own.log.failure().is_none()) {
            // For the next look.
            self.checkpoint_soon();
        }
        let stored = || data::read_json(&self.shadow_folder().join(LAST_DIFF)).ok().flatten();
        let diff = shadow.map(|shadow| shadow.log.diff()).or_else(stored);
        let Diff { as_of, sinks, set_aside } = diff.unwrap_or_default();
        let set_aside = set_aside.into_iter().map(|(name, own)| {
            let example = own.example.and_then(|example| json_or_text(self.hide(&example)));
            (name, SetAsideDiff { old: own.old, new: own.new, example })
        });
        Ok(JobDiff {
            name: self.name.clone(),
            version: self.current()?.number,
            shadow: self.shadow_status().ok_or_else(|| self.no_shadow())?,
            as_of: as_of.map(|time| time.to_string()),
            set_aside: set_aside.collect(),
            sinks: sinks.into_iter().map(|(name, own)| (name, sink_diff(own))).collect(),
        })
    }
}
