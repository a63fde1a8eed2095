//! What an edited job would keep of a checkpoint.

use std::collections::BTreeMap;

use plimsoll_connectors::input::Position;
use plimsoll_plan::{Kind, Shape};

use crate::Job;
use crate::checkpoint::format::Manifest;
use crate::checkpoint::{CheckpointManifest, CheckpointOptions, redaction};

/// Names of steps, and of sinks as `sinks.NAME`. Steps that have no state are left out.
#[derive(Default)]
pub struct Outlook {
    pub kept: Vec<String>,
    pub dropped: Vec<String>,
    pub read_again: Vec<String>,
    pub added: Vec<String>,
    pub keys: BTreeMap<String, u64>,
}

impl Outlook {
    /// For a job that the checkpoint [admits](CheckpointManifest::admits), or that has none.
    pub fn of(job: &Job, manifest: Option<&CheckpointManifest>, flags: &CheckpointOptions) -> Self {
        let mut manifest = manifest.map(|manifest| Manifest::clone(&manifest.0));
        manifest.iter_mut().for_each(|manifest| redaction::undo(manifest, job));
        let steps =
            || manifest.iter().flat_map(|own| &own.steps).filter(|own| !own.shape.is_stateless());
        let sinks = || manifest.iter().flat_map(|own| &own.sinks);
        let is_dropped = |name: &String| flags.fresh || flags.drop_state.contains(name);
        let takes_posts = |name: &str| {
            let mut partitions = manifest.iter().flat_map(|own| &own.partitions);
            partitions
                .any(|own| own.source == name && matches!(own.position, Some(Position::Posted(_))))
        };
        let mut this = Self::default();
        for step in job.plan.steps.iter().filter(|step| !Shape::of(&step.kind).is_stateless()) {
            let name = step.filed_name();
            let list = match step.kind {
                _ if steps().all(|saved| saved.name != name) => &mut this.added,
                // Posts that have been handled are never read again.
                _ if !is_dropped(&name) || takes_posts(&name) => &mut this.kept,
                Kind::Source(_) => &mut this.read_again,
                _ => &mut this.dropped,
            };
            list.push(name);
        }
        for sink in &job.plan.sinks {
            let name = format!("sinks.{}", sink.name);
            let list = match sinks().find(|saved| saved.name == sink.name) {
                None => &mut this.added,
                Some(saved) if saved.target == sink.destination() && !is_dropped(&name) => {
                    &mut this.kept
                }
                Some(_) => &mut this.dropped,
            };
            list.push(name);
        }
        let is_gone = |name: &str| job.plan.steps.iter().all(|step| step.filed_name() != name);
        this.dropped.extend(steps().map(|saved| saved.name.clone()).filter(|name| is_gone(name)));
        let gone =
            sinks().filter(|saved| job.plan.sinks.iter().all(|sink| sink.name != saved.name));
        this.dropped.extend(gone.map(|saved| format!("sinks.{}", saved.name)));
        let keyed = steps().filter(|saved| !saved.sections.is_empty());
        this.keys = keyed.map(|saved| (saved.name.clone(), saved.keys)).collect();
        this
    }
}
