//! `rewind`: the job's present version, deployed again from a point of its past.

use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use plimsoll_plan::parse_duration;
use plimsoll_runtime::{Forecast, Timestamp};

use crate::Name;
use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::jobs::checks::{AllJobs, Change};
use crate::jobs::record::{ResumeFlags, StartingPoint};
use crate::jobs::{HostedJob, RunnerSlot, load};
use crate::wire::{Rewind, SinkRewind};

/// Comes before a checkpoint's number. No savepoint's name has a colon.
const NUMBERED: &str = "checkpoint:";

/// An instant, which is in UTC unless it says otherwise, or a duration before `now`.
fn parse_time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let in_utc = || text.parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    match text.parse::<jiff::Timestamp>().or_else(|_| in_utc()) {
        Ok(instant) => Some(Timestamp(instant.as_millisecond())),
        Err(_) => parse_duration(text.trim_start_matches('-').trim_end_matches(" ago"))
            .ok()
            .map(|ago| now - ago),
    }
}

impl HostedJob {
    fn point_at(&self, to: &str) -> Result<StartingPoint> {
        if let Some(number) = to.strip_prefix(NUMBERED).and_then(|number| number.parse().ok()) {
            return Ok(StartingPoint::Checkpoint(number));
        }
        let savepoints = self.tenant.savepoints.list(Some(&self.name));
        let is_savepoint = savepoints.iter().any(|(_, name, _)| name.as_str() == to);
        let now = Timestamp(jiff::Timestamp::now().as_millisecond());
        let Some(time) = parse_time(to, now).filter(|_| !is_savepoint) else {
            let name: Option<Name> = to.parse().ok().filter(|_| is_savepoint);
            return name.map(|name| StartingPoint::Savepoint { job: Some(self.name.clone()), name }).ok_or_else(|| {
                Error::refused(
                    format!("`{}` is neither a time nor a savepoint of job `{}`", plimsoll_json::excerpt(to.as_bytes()), self.name),
                    "write an instant such as 2025-06-01T09:00:00Z, a duration ago such as 1h, or a savepoint's name",
                )
            });
        };
        if time > now {
            return Err(Error::refused(
                format!("{time} has not come yet"),
                "a time with no offset is in UTC",
            ));
        }
        let retained = self.retained();
        let before = retained.iter().rfind(|outline| outline.taken_at <= time);
        before.map(|outline| StartingPoint::Checkpoint(outline.number)).ok_or_else(|| {
            let oldest = retained.first().map(|oldest| format!("; its oldest is of {}", oldest.taken_at));
            Error::refused(
                format!("job `{}` has no checkpoint as old as {time}{}", self.name, oldest.unwrap_or_default()),
                "choose a later time or a savepoint; `retain` under [checkpoint] keeps checkpoints, and the posts since",
            )
        })
    }

    /// Changes nothing. Also returns the flags that carry it out.
    pub fn plan_rewind(&self, to: &str, drop_state: Vec<String>) -> Result<(Rewind, ResumeFlags)> {
        let job = load::load(&self.tenant, &self.name, &self.current()?.spec)?.job;
        let point = self.point_at(to)?;
        let savepoint = self.find_point(&point)?;
        let (outline, present) = (savepoint.outline(), self.state().manifest.clone());
        if present.is_none_or(|present| present.identity() != outline.identity) {
            let cause = "that savepoint is of an earlier job of this name, or the job's checkpoints are gone";
            return Err(Error::refused(cause, "start from it with `deploy --from`"));
        }
        let to = match &point {
            StartingPoint::Checkpoint(number) => format!("{NUMBERED}{number}"),
            _ => to.into(),
        };
        let mut flags = ResumeFlags {
            from: Some(point),
            is_rewind: true,
            drop_state,
            ..ResumeFlags::default()
        };
        let Forecast { sinks, notes, .. } = self.forecast(&job, &savepoint, &mut flags)?;
        let sinks = sinks.into_iter().map(|each| SinkRewind {
            sink: each.sink,
            effect: each.effect.into(),
            words: each.words,
        });
        Ok((
            Rewind {
                to,
                checkpoint: (&outline).into(),
                sinks: sinks.collect(),
                notes,
                new_version: None,
            },
            flags,
        ))
    }

    /// Returns the new version.
    pub fn rewind(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        all_jobs: AllJobs,
        actor: Actor,
        flags: ResumeFlags,
    ) -> Result<u64> {
        let spec = self.current()?.spec.clone();
        self.deploy(slot, all_jobs, Change::new(spec, flags, actor))?;
        Ok(self.current()?.number)
    }
}
