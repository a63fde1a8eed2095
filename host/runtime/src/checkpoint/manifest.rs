//! What a host knows of a checkpoint: all but the state itself.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use plimsoll_connectors::input::Position;
use plimsoll_connectors::queue::QueuePosition;
use plimsoll_connectors::spool::SpoolFolder;
use plimsoll_connectors::{Patience, Warn};
use plimsoll_operators::sql::filed_version;
use plimsoll_plan::{Kind, Location, Plan, Problem, Sink, Step};
use plimsoll_time::Timestamp;

use crate::checkpoint::{
    CheckpointStorage, Manifest, PartitionState, compatibility, redaction, sink_formats,
};
use crate::{CheckpointOptions, Figures, Job, is_of_sink};

#[derive(Clone)]
pub struct CheckpointManifest(pub(crate) Arc<Manifest>);

impl CheckpointManifest {
    /// Of the newest whole checkpoint.
    pub fn of_newest(location: &Location) -> Option<Self> {
        let silent: Warn = Arc::new(|_| {});
        let checkpoint =
            CheckpointStorage::look_into(location).ok()?.newest_whole(&silent, None).ok()??;
        Some(Self(Arc::new(checkpoint.manifest)))
    }

    pub fn number(&self) -> u64 {
        self.0.number
    }

    pub fn taken_at(&self) -> Timestamp {
        self.0.taken_at
    }

    pub fn version(&self) -> Option<u64> {
        self.0.hosted.as_ref().map(|hosted| hosted.version)
    }

    pub fn figures(&self) -> Option<&Figures> {
        self.0.hosted.as_ref().map(|hosted| &hosted.figures)
    }

    pub fn identity(&self) -> &str {
        &self.0.identity
    }

    /// Whether the job had ended or was being drained, so that time must start over if it is to go on.
    pub(crate) fn has_final_watermarks(&self) -> bool {
        self.0.is_finished || self.0.hosted.as_ref().is_some_and(|hosted| hosted.is_drained)
    }

    /// Where each `http` source stands.
    pub fn places(&self) -> impl Iterator<Item = (&str, QueuePosition)> {
        self.0.places()
    }

    /// How far the sink's results for `tail` are committed. No later run makes those again.
    pub fn spooled(&self, sink: &str) -> u64 {
        let saved = self.0.sinks.iter().find(|saved| saved.name == sink);
        saved.and_then(|saved| saved.spooled).unwrap_or(0)
    }

    /// The same for an output such as `stats.late`.
    pub fn set_aside(&self, output: &str) -> u64 {
        let saved = self.0.set_aside.get(&SpoolFolder::folder_name(output)).copied();
        if is_of_sink(output) { u64::MAX } else { saved.unwrap_or(0) }
    }

    /// Whether the file that `sink` names holds what a sink of that name had written.
    pub fn has_written(&self, job: &Job, sink: &Sink) -> bool {
        let saved = self.0.sinks.iter().find(|saved| saved.name == sink.name);
        let end = saved.and_then(|saved| saved.file).filter(|end| end.length > 0);
        end.zip(sink.path()).is_some_and(|(end, path)| end.check(&job.root, path).is_ok())
    }

    /// Whether a source reads a database, and so may have a replication slot there.
    pub fn reads_tables(&self) -> bool {
        self.0.steps.iter().any(|step| step.shape.type_name == "postgres")
    }

    /// Drops the replication slots of `job`, which has stopped, unless `successor` has them too.
    pub fn drop_slots(
        &self,
        job: &Job,
        successor: Option<&Plan>,
        patience: &Patience,
    ) -> Vec<Problem> {
        job.drop_slots(&self.0.identity, successor, patience)
    }

    /// The steps with state that `job` does not have.
    pub fn steps_missing_from(&self, job: &Job) -> Vec<String> {
        let is_missing = |name: &str| job.plan.steps.iter().all(|step| step.filed_name() != name);
        let missing = self.0.steps.iter().filter(|step| {
            !step.shape.is_stateless() && !self.0.is_done_with(step) && is_missing(&step.name)
        });
        missing.map(|step| step.name.clone()).collect()
    }

    /// The indices of the plan's sources that it does not have.
    pub fn sources_new_in(&self, plan: &Plan) -> Vec<usize> {
        let is_new = |step: &Step| {
            matches!(step.kind, Kind::Source(_))
                && self.0.steps.iter().all(|own| own.name != step.name)
        };
        (0..plan.steps.len()).filter(|&index| is_new(&plan.steps[index])).collect()
    }

    /// Whether a job that goes back to this from the `present` gets some of that source's records a second time.
    pub fn reads_again(&self, source: &str, present: Option<&Self>) -> bool {
        let is_rewind = present.is_some_and(|present| present.0.identity == self.0.identity);
        let mut partitions = self.0.partitions.iter().filter(|own| own.source == source).peekable();
        let goes_on = |own: &PartitionState| match own.position {
            Some(Position::Posted(_)) => is_rewind,
            _ => !own.has_ended,
        };
        partitions.peek().is_none() || partitions.any(goes_on)
    }

    /// If `job` went on from here: a sentence on each aggregate that would start out null, be renamed or be dropped.
    pub fn edit_notes(&self, job: &Job, drop_state: &[String]) -> Vec<String> {
        let mut manifest = Manifest::clone(&self.0);
        redaction::undo(&mut manifest, job);
        let (notes, secrets) =
            (compatibility::notes(&manifest, &job.plan, drop_state), job.secrets());
        notes.iter().map(|note| secrets.hide(note)).collect()
    }

    /// Whether `job` could go on from here, and with `running` from any later cut of that job too. The
    /// error has a line and a remedy for each reason.
    pub fn admits(
        &self,
        job: &Job,
        options: &CheckpointOptions,
        running: Option<&Job>,
    ) -> Result<()> {
        let mut manifest = Manifest::clone(&self.0);
        // By then its results will have been published, or handed over.
        manifest.sinks.iter_mut().for_each(|sink| sink.outbox = None);
        for staged in manifest.sinks.iter_mut().flat_map(|sink| &mut sink.staged) {
            staged.closed = None;
            // A live job closes its part when it stops.
            staged.open.retain(|_| running.is_none_or(|job| !job.plan.is_live));
        }
        sink_formats::close_parts(&mut manifest, &job.plan);
        if let Some(Job { plan, sandbox, .. }) = running {
            if sink_formats::edits_csv(plan, &job.plan) {
                return Err(anyhow!("a CSV sink may have written more by the cut"));
            }
            for (saved, step) in manifest.steps.iter_mut().zip(&plan.steps) {
                for (place, guest) in plan.storing_guests(step).enumerate() {
                    let readable = sandbox.readable_versions(guest, &plan.limits);
                    let readable = readable.map_err(|problem| anyhow!(problem.cause))?;
                    saved.versions.extend(readable.first().map(|&own| filed_version(place, own)));
                }
            }
        }
        compatibility::adapt(&mut manifest, 0, job, options)?;
        // A job that runs mends a file that is taken from it.
        if running.is_none() {
            sink_formats::check_files(&mut manifest, job)?;
        }
        compatibility::check_inputs(&manifest, job)
    }
}
