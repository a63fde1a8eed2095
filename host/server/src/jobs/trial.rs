//! The start of a trial: what it needs, and the state that it keeps in order to go back.

use plimsoll_plan::parse_duration;
use plimsoll_runtime::{Duration, Job};
use plimsoll_shares::lock;

use crate::error::{Error, Result};
use crate::jobs::HostedJob;
use crate::jobs::record::{Counts, JobRecord, Pending, ResumeFlags, StartingPoint, Trial};
use crate::savepoints::keep;
use crate::wire::{TrialState, TrialStatus};

pub(crate) fn parse_trial(text: &str) -> Result<Duration> {
    let time = parse_duration(text)?;
    let refusal =
        || Error::refused("a trial must last at least 1ms", "write a duration such as 5m");
    (time > Duration::ZERO).then_some(time).ok_or_else(refusal)
}

impl HostedJob {
    /// Refuses a trial of a version that would destroy what the way back needs.
    pub(super) fn check_trial(&self, job: &Job, flags: &ResumeFlags) -> Result<()> {
        if flags.trial.is_none() {
            return Ok(());
        }
        let refuse = |cause: String| Err(Error::refused(cause, "deploy it without --trial"));
        let manifest = self.state().manifest.clone();
        let Some(figures) = manifest.as_ref().and_then(|manifest| manifest.figures()) else {
            return refuse(format!(
                "job `{}` has no version and state that a trial could go back to",
                self.name
            ));
        };
        if flags.fresh
            || flags.from.is_some()
            || flags.drop_state.iter().any(|name| name.starts_with("sinks."))
        {
            return refuse(
                "a trial could not undo --fresh, --from or the dropping of a sink's state".into(),
            );
        }
        for step in figures.steps.iter().filter(|step| step.is_source) {
            let is_kept = job.plan.sources().any(|(name, _)| name == step.name);
            let loses_input = match &*step.type_name {
                "http" => !is_kept,
                "postgres" => !is_kept || flags.drop_state.contains(&step.name),
                _ => false,
            };
            if loses_input {
                return refuse(format!(
                    "source `{}` would lose the input that a trial needs to go back",
                    step.name
                ));
            }
        }
        Ok(())
    }

    /// Keeps the newest checkpoint. In a promotion, the old version is still running.
    pub(super) fn keep_state_before(&self, Pending { version, flags }: &Pending) -> Result<()> {
        let path = self.before_trial(version.number);
        if flags.trial.is_some() && !path.exists() {
            // No post may be deleted, and no change confirmed, between the link and the hold.
            let mut holds = lock(&self.past.holds);
            let (folder, outline) = self.link_newest()?;
            holds.trial.get_or_insert(outline);
            drop(holds);
            let kept = keep(folder, &path);
            self.update_holds();
            kept.map_err(Error::disk)?;
        }
        Ok(())
    }

    /// What the current version had counted when it stopped for the trial of `version`.
    pub(super) fn counts_before_trial(&self, version: u64) -> Counts {
        let manifest =
            self.find_point(&StartingPoint::BeforeTrial(version)).map(|own| own.manifest());
        let counts = manifest.ok().and_then(|manifest| manifest.figures().map(Counts::of));
        counts.unwrap_or_default().since(self.record().counts_at_start)
    }

    /// As of now, or with `is_live` false as of the newest checkpoint.
    pub(super) fn counts(&self, is_live: bool) -> Counts {
        let state = self.state();
        let live = state
            .run
            .as_ref()
            .filter(|_| is_live)
            .and_then(|(job, hosting)| hosting.figures(&job.plan));
        let stored = state.manifest.as_ref().and_then(|manifest| manifest.figures());
        live.as_ref().or(stored).map(Counts::of).unwrap_or_default()
    }
}

impl JobRecord {
    /// Call this as the pending version is committed, before it is the current one. `before` is what the old version
    /// has counted, and `start` where the new one's counters start. Returns the trial that this has ended.
    pub(super) fn swap_trials(
        &mut self,
        Pending { version, flags }: &Pending,
        before: Counts,
        start: Counts,
    ) -> Option<TrialStatus> {
        self.counts_at_start = start;
        let ended =
            self.trial.as_mut().filter(|trial| trial.is_open()).map(|Trial { status, .. }| {
                match flags.from {
                    Some(StartingPoint::BeforeTrial(_)) => status.state = TrialState::Reverted,
                    _ => {
                        let reason = format!("version {} has replaced it", version.number);
                        (status.state, status.reason) = (TrialState::Cancelled, Some(reason));
                    }
                }
                status.clone()
            });
        self.trial.take_if(|_| ended.is_none());
        if let Some(time) = flags.trial {
            let ends =
                jiff::Timestamp::now().checked_add(jiff::SignedDuration::from_millis(time.0));
            let ends_at = format!("{:.3}", ends.unwrap_or(jiff::Timestamp::MAX));
            let status = TrialStatus {
                version: version.number,
                state: TrialState::Running,
                ends_at,
                reason: None,
            };
            self.trial = Some(Trial { status, before });
        }
        ended
    }
}
