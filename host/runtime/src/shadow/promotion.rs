//! A promotion: the live job's sources and sinks, joined with the shadow's state at the same cut.
//!
//! Each window must be written once, so the two versions first meet at the higher of their watermarks. The live job writes the
//! windows that only the shadow has closed, and the shadow then closes those that only the live job has.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use plimsoll_batch::Side;
use plimsoll_connectors::Warn;
use plimsoll_plan::{Location, Plan};

use crate::checkpoint::{CheckpointManifest, CheckpointStorage, Handover, Manifest};
use crate::partitions::with_steps_of;
use crate::shadow::counterparts::{Counterparts, Watermarks};
use crate::shadow::entries::ShadowMark;
use crate::shadow::log::{PromotionPhase, ShadowLog};

fn at_other_cuts() -> anyhow::Error {
    anyhow!("it has not got the records that the live job has handled last")
}

fn watermarks_in(manifest: &Manifest, plan: &Plan) -> Watermarks {
    let of_step = |step: &plimsoll_plan::Step| {
        let saved = manifest.steps.iter().find(|saved| saved.name == step.filed_name())?;
        step.kind.key(Side::Left).and(saved.time.as_ref()).map(|time| time.watermark)
    };
    plan.steps.iter().map(of_step).collect()
}

impl Handover {
    /// Names a step whose windows have had other boundaries in the `shadow` than in this live run. The shadow's open windows may
    /// then lack records that are yet to be written, or hold some that have been. Steps whose state is `dropped` do not count.
    pub fn diverged_step(&self, shadow: &Self, dropped: &[String]) -> Option<String> {
        let mut own = self
            .checkpoint
            .manifest
            .steps
            .iter()
            .filter(|own| !own.shape.is_stateless() && !dropped.contains(&own.name));
        let diverged = own.find(|own| {
            let mut theirs = shadow.checkpoint.manifest.steps.iter();
            theirs.any(|their| their.name == own.name && their.window_ends != own.window_ends)
        });
        diverged.map(|step| step.name.clone())
    }

    /// For a job that has stopped: its newest checkpoint, whose keys stay in their files.
    pub fn of_stored(location: &Location) -> Result<Self> {
        let (mut storage, silent): (_, Warn) =
            (CheckpointStorage::hold(location)?, Arc::new(|_| {}));
        let checkpoint = storage.newest_whole(&silent, None)?.ok_or_else(at_other_cuts)?;
        Ok(Self { storage, checkpoint, keys: Vec::new(), corrections: Default::default() })
    }
}

impl ShadowLog {
    fn mark_in<'a>(&self, manifest: &'a Manifest) -> Result<&'a ShadowMark> {
        manifest.shadow_mark().filter(|mark| mark.id == self.id).ok_or_else(at_other_cuts)
    }

    /// For a log that is opened again. `manifest` is the live job's newest.
    pub fn resume(&self, manifest: Option<&CheckpointManifest>) {
        let mark = manifest.and_then(|manifest| self.mark_in(&manifest.0).ok());
        self.rewind(mark);
        mark.inspect(|mark| self.commit(mark.position));
    }

    /// Call this before the live job is stopped for a promotion.
    pub fn announce_promotion(&self) {
        self.update(|state| state.promotion = Some(PromotionPhase::Announced));
    }

    /// Tells the shadow to go on to the cut at which the live job has stopped, and to hand its state over there. With
    /// `closes_windows`, it first closes the windows that the live job has closed.
    pub fn ask_for_state(
        &self,
        (live, plan): (&Handover, &Plan),
        closes_windows: bool,
    ) -> Result<()> {
        let manifest = &live.checkpoint.manifest;
        let position = self.mark_in(manifest)?.position;
        let watermarks = closes_windows.then(|| watermarks_in(manifest, plan));
        self.update(|state| state.promotion = Some(PromotionPhase::HandOver(position, watermarks)));
        Ok(())
    }

    /// Call this when the shadow has stopped, if it is to start again from its checkpoint.
    pub fn cancel_promotion(&self) {
        self.update(|state| state.promotion = None);
    }

    /// Gives the live job the shadow's state. Each comes with its plan.
    pub fn promote(
        &self,
        (mut live, old): (Handover, &Plan),
        (shadow, plan): (Handover, &Plan),
    ) -> Result<Handover> {
        let Handover { checkpoint: theirs, keys, storage, .. } = shadow;
        let own = &live.checkpoint.manifest;
        let (own_mark, their_mark) = (self.mark_in(own)?, self.mark_in(&theirs.manifest)?);
        if own_mark.position != their_mark.position {
            return Err(at_other_cuts());
        }
        let watermarks = [watermarks_in(own, old), watermarks_in(&theirs.manifest, plan)];
        if let Some((step, _)) =
            Counterparts::new(old, plan).behind(&watermarks[0], &watermarks[1]).first()
        {
            bail!(
                "it has closed windows of step `{}` that the live version has yet to write\n  promote it while the job runs",
                old.steps[*step].name
            );
        }
        let by_number: HashMap<_, _> =
            their_mark.numbers.iter().zip(&theirs.manifest.partitions).collect();
        let blocks = own_mark.numbers.iter().zip(&own.partitions).map(|(number, own)| {
            let their = by_number.get(number)?;
            with_steps_of(live.checkpoint.block(own.block), theirs.block(their.block))
        });
        let blocks: Vec<_> = blocks.collect::<Option<_>>().ok_or_else(at_other_cuts)?;
        for (index, block) in blocks.into_iter().enumerate() {
            live.checkpoint.manifest.partitions[index].block = live.checkpoint.add_block(&block);
        }
        let is_source = |name: &str| plan.sources().any(|(own, _)| own == name);
        let steps = &mut live.checkpoint.manifest.steps;
        steps.retain(|step| is_source(&step.name));
        steps.extend(theirs.manifest.steps.into_iter().filter(|step| !is_source(&step.name)));
        live.corrections = std::mem::take(&mut self.state().corrections);
        live.storage.adopt_files(&storage)?;
        let old_keys = std::mem::replace(&mut live.keys, keys);
        // Freeing millions of keys would lengthen the pause.
        let _ = std::thread::Builder::new().name("state".into()).spawn(|| drop(old_keys));
        Ok(live)
    }
}
