//! What a job says of itself.

use plimsoll_connectors::spool::Spool;
use plimsoll_runtime::{Notice, StepCounts, StepFigures, Watermark};

use crate::console::Pictures;
use crate::console::shown::{self, Item, View};
use crate::error::Result;
use crate::jobs::HostedJob;
use crate::jobs::record::{Version, Wanted};
use crate::sight::{Sight, Standing};
use crate::wire::{JobState, JobStatus, JobSummary, LogLine, StepStatus};

impl HostedJob {
    pub fn status(&self) -> Result<JobStatus> {
        self.look().map(|(_, status)| status)
    }

    pub fn look(&self) -> Result<(Sight, JobStatus)> {
        let (version, state) = (self.current()?, self.state());
        let live = state.run.as_ref().and_then(|(job, hosting)| hosting.figures(&job.plan));
        let (record, monitor, restarts) =
            (state.record.clone(), state.monitor.clone(), state.restarts);
        let standing = Standing {
            name: self.name.as_str(),
            state: match record.wanted {
                Wanted::Running => state.phase,
                Wanted::Draining => JobState::Draining,
                Wanted::Stopped => JobState::Stopped,
                Wanted::Finished => JobState::Finished,
                Wanted::Failed => JobState::Failed,
            },
            error: record.failure.as_ref().map(|failure| &*failure.message),
            figures: Some(live.unwrap_or_else(|| state.figures.clone())),
        };
        let backlog_bytes = state.stores.queues.values().map(|queue| queue.backlog()).sum();
        let checkpoint_at = state.outline.as_ref().map(|outline| outline.taken_at().to_string());
        drop(state);

        let mut sight = Sight::new(standing, monitor);
        sight.diagnosis = sight.diagnosis.reworded(|text| self.hide(text));
        let [read, late, bad] = sight.totals();
        let status = JobStatus {
            summary: JobSummary {
                name: self.name.clone(),
                state: sight.state,
                version: version.number,
                read,
                written: sight.figures.written,
                late,
                bad,
                read_per_second: sight
                    .live()
                    .map_or(0.0, |run| (run.read_rate() * 10.0).round() / 10.0),
                causes: sight.diagnosis.causes(),
                error: record.failure.as_ref().map(|failure| failure.message.clone()),
            },
            tenant: self.estate.name.clone(),
            deployed_at: version.deployed_at.clone(),
            deployed_by: version.deployed.by.clone(),
            components: self.components_of(&version),
            workers: version.workers,
            restarts,
            state_bytes: sight.figures.state_bytes as u64,
            backlog_bytes,
            checkpoint_at,
            steps: sight.figures.steps.iter().cloned().map(step_status).collect(),
            diagnosis: sight.diagnosis.clone(),
            notes: Vec::new(),
        };
        Ok((sight, status))
    }

    fn components_of<C: FromIterator<(String, String)>>(&self, version: &Version) -> C {
        version
            .spec
            .components
            .iter()
            .map(|(name, digest)| (self.hide(name), digest.clone().into()))
            .collect()
    }

    /// With the picture of `step`.
    pub fn view(&self, step: Option<String>) -> Result<View> {
        let mut view = self.look()?.0.view(Pictures::One(step), &|text| self.hide(text));
        let versions =
            self.record().versions.clone().into_iter().rev().map(|version| shown::Version {
                number: version.number,
                deployed_at: version.deployed_at.clone(),
                deployed_by: version.deployed.by.clone(),
                restores: version.restores,
                file: version.spec.file.clone(),
                components: self.components_of(&version),
            });
        view.versions = versions.collect();

        let (stores, item) =
            (self.state().stores.clone(), |id, at, from: &str, text: &[u8]| Item {
                id,
                at,
                from: from.into(),
                text: Notice::cut_to_length(text),
                note: String::new(),
            });
        let each = Notice::KEPT.div_ceil(stores.spools.len().max(1));
        for (sink, spool) in &stores.spools {
            newest(spool, each, |cursor, line| {
                view.feeds.results.push(item(cursor, None, sink, line))
            });
        }
        if let Some(log) = &stores.log {
            newest(log, Notice::KEPT, |cursor, line| {
                if let Ok(LogLine { time, text }) = serde_json::from_slice(line) {
                    let at = time.parse().ok().map(jiff::Timestamp::as_millisecond);
                    view.feeds.log.push(item(cursor, at, "", text.as_bytes()));
                }
            });
        }
        Ok(view)
    }
}

/// Calls `each` with the last `count` lines and their cursors, or as many as a few pages hold.
fn newest(spool: &Spool, count: usize, mut each: impl FnMut(u64, &[u8])) {
    const MOST_PAGES: usize = 3;
    let Ok((mut cursor, end)) = spool.before_last(count as u64) else { return };
    for _ in 0..MOST_PAGES {
        let Some(Ok(page)) = (cursor < end).then(|| spool.read_after(cursor)) else { return };
        page.lines()
            .take_while(|(cursor, _)| *cursor <= end)
            .for_each(|(cursor, line)| each(cursor, line));
        cursor = page.next();
    }
}

fn step_status(StepFigures { name, type_name, counts, watermark, .. }: StepFigures) -> StepStatus {
    let StepCounts { taken, emitted, late, bad, .. } = counts;
    let watermark =
        watermark.filter(|&watermark| watermark != Watermark::NONE).map(|watermark| watermark.0);
    StepStatus { name, type_name, taken, emitted, late, bad, watermark }
}
