//! What a job says of itself.

use plimsoll_runtime::{StepCounts, StepFigures, Watermark};

use crate::console::Pictures;
use crate::console::responses::{self, Feeds, Text, View};
use crate::error::Result;
use crate::jobs::HostedJob;
use crate::jobs::record::{DesiredState, Version};
use crate::log::JobLog;
use crate::overview::{HostedFacts, JobFacts, JobOverview, Medium};
use crate::wire::{JobState, JobStatus, JobSummary, StepStatus, Storage, WaitingPosts};

impl HostedJob {
    pub fn status(&self) -> Result<JobStatus> {
        self.look(Medium::Terminal).map(|(_, status)| status)
    }

    pub fn look(&self, medium: Medium) -> Result<(JobOverview, JobStatus)> {
        let (version, state) = (self.current()?, self.state());
        let live = state.run.as_ref().and_then(|(job, hosting)| hosting.figures(&job.plan));
        let (record, monitor, restarts) =
            (state.record.clone(), state.monitor.clone(), state.restarts);
        let phase = match record.wanted {
            DesiredState::Running => state.phase,
            DesiredState::Draining => JobState::Draining,
            DesiredState::Stopped => JobState::Stopped,
            DesiredState::Finished => JobState::Finished,
            DesiredState::Failed => JobState::Failed,
        };
        let figures = live.unwrap_or_else(|| state.figures.clone());
        let backlog_bytes = state.stores.queues.values().map(|queue| queue.backlog()).sum();
        let checkpoint_at = state.manifest.as_ref().map(|manifest| manifest.taken_at().to_string());
        drop(state);

        let waiting = phase.is_halted().then(|| self.waiting_posts()).flatten();
        let findings = match phase {
            JobState::Finished => Vec::new(),
            _ => self.tenant.findings(!version.http_sources.is_empty(), medium),
        };
        let facts = JobFacts {
            name: self.name.as_str(),
            state: phase,
            error: record.failure.as_ref().map(|failure| &*failure.message),
            hosted: Some(HostedFacts {
                figures,
                can_skip: record.can_skip(),
                is_retried: record.wanted == DesiredState::Running,
                waiting,
                findings,
            }),
        };
        let mut overview = JobOverview::new(facts, monitor, medium);
        (overview.diagnosis.bad, overview.diagnosis.late) = self.notices.newest();
        overview.diagnosis = overview.diagnosis.reworded(|text| self.hide(text));
        let [read, late, bad] = overview.totals();
        let status = JobStatus {
            summary: JobSummary {
                name: self.name.clone(),
                state: overview.state,
                version: version.number,
                read,
                written: overview.figures.written,
                late,
                bad,
                read_per_second: overview
                    .live()
                    .map_or(0.0, |run| (run.read_rate() * 10.0).round() / 10.0),
                waiting,
                causes: overview.diagnosis.causes(),
                error: record.failure.as_ref().map(|failure| failure.message.clone()),
            },
            tenant: self.tenant.name.clone(),
            deployed_at: version.deployed_at.clone(),
            deployed_by: version.deployed.by.clone(),
            components: self.components_of(&version),
            folder: version.spec.folder_shown(),
            workers: version.workers,
            restarts,
            state_bytes: overview.figures.state_bytes as u64,
            storage: overview.live().map(Storage::of),
            backlog_bytes,
            checkpoint_at,
            trial: record.trial.as_ref().map(|trial| trial.status.clone()),
            steps: overview.figures.steps.iter().cloned().map(step_status).collect(),
            shadow: self.shadow_status(),
            diagnosis: overview.diagnosis.clone(),
            notes: Vec::new(),
        };
        Ok((overview, status))
    }

    /// The posts after its newest checkpoint. `None` if it takes no posts, or they cannot be read.
    fn waiting_posts(&self) -> Option<WaitingPosts> {
        let state = self.state();
        let (queues, manifest) = (state.stores.queues.clone(), state.manifest.clone());
        drop(state);
        let mut sum = (!queues.is_empty()).then(WaitingPosts::default)?;
        for (source, queue) in &queues {
            let mut places = manifest.iter().flat_map(|manifest| manifest.places());
            let place = places.find(|(name, _)| name == source).map(|(_, place)| place);
            let (posts, records) = queue.waiting(place.unwrap_or_default()).ok()?;
            (sum.posts, sum.records) = (sum.posts + posts, sum.records + records);
        }
        Some(sum)
    }

    pub(super) fn components_of<C: FromIterator<(String, String)>>(&self, version: &Version) -> C {
        version
            .spec
            .components
            .iter()
            .map(|(name, digest)| (self.hide(name), digest.clone().into()))
            .collect()
    }

    /// The job's page in the console, with the picture of `step`.
    pub fn view(&self, step: Option<String>) -> Result<View> {
        let mut view =
            self.look(Medium::Page)?.0.view(Pictures::One(step), &|text| self.hide(text));
        let record = self.record();
        let stores = self.state().stores.clone();
        let versions = record.versions.iter().rev().map(|version| responses::Version {
            number: version.number,
            deployed_at: version.deployed_at.clone(),
            deployed_by: version.deployed.by.clone(),
            restores: version.restores,
            file: version.spec.file.clone(),
            folder: version.spec.folder_shown(),
            components: self.components_of(version),
        });
        view.versions = versions.collect();
        view.http_sources = self.current()?.http_sources.clone();
        view.can_skip = record.can_skip();
        view.has_shadow = self.shadow_status().is_some();
        view.feeds = Feeds::of(self.notices.all());
        view.feeds.read_results(&stores.spools);
        stores.log.iter().for_each(|log| view.feeds.read_log(log));
        Ok(view)
    }

    /// Its job file as it was deployed, in which each `${VAR}` is still a name.
    pub fn text(&self) -> Result<Text> {
        let spec = &self.current()?.spec;
        Ok(Text { job: spec.text.clone(), file: spec.file.clone() })
    }
}

fn step_status(StepFigures { name, type_name, counts, watermark, .. }: StepFigures) -> StepStatus {
    let StepCounts { taken, emitted, late, bad, .. } = counts;
    let watermark =
        watermark.filter(|&watermark| watermark != Watermark::NONE).map(|watermark| watermark.0);
    StepStatus { name, type_name, taken, emitted, late, bad, watermark }
}
