//! A promotion: the live job's sources and sinks, joined with the shadow's state at the same cut.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use plimsoll_connectors::Warn;
use plimsoll_plan::{Location, Plan};

use crate::checkpoint::{CheckpointManifest, CheckpointStorage, Handover, Manifest};
use crate::partitions::with_steps_of;
use crate::shadow::entries::ShadowMark;
use crate::shadow::log::{Promotion, ShadowLog};

fn at_other_cuts() -> anyhow::Error {
    anyhow!("the shadow has not got the records that the live job has handled last")
}

impl Handover {
    /// For a job that has stopped: its newest checkpoint, whose keys stay in their files.
    pub fn of_stored(location: &Location) -> Result<Self> {
        let (mut storage, silent): (_, Warn) =
            (CheckpointStorage::hold(location)?, Arc::new(|_| {}));
        let checkpoint = storage.newest_whole(&silent, None)?.ok_or_else(at_other_cuts)?;
        Ok(Self { storage, checkpoint, keys: Vec::new(), owed: Vec::new() })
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

    /// Tells the shadow to go on to the cut at which the live job has stopped, and to hand its state over there. With
    /// `closes_windows`, it first closes the windows that the live job has closed, so that none is written twice.
    pub fn begin_promotion(&self, live: &Handover, closes_windows: bool) -> Result<()> {
        let manifest = &live.checkpoint.manifest;
        let steps = manifest.steps.iter().filter(|_| closes_windows);
        let watermarks =
            steps.flat_map(|step| Some((step.name.clone(), step.time.as_ref()?.watermark)));
        let promotion = Promotion {
            position: self.mark_in(manifest)?.position,
            watermarks: watermarks.collect(),
        };
        self.update(|state| state.promotion = Some(promotion));
        Ok(())
    }

    /// Call this when the shadow has stopped, if it is to start again from its checkpoint.
    pub fn cancel_promotion(&self) {
        self.update(|state| (state.promotion, state.owed) = (None, Vec::new()));
    }

    /// Gives `live` the state of `shadow`, whose plan is `plan`. If it fails, `live` is as it was.
    pub fn promote(&self, live: &mut Handover, shadow: Handover, plan: &Plan) -> Result<()> {
        let Handover { checkpoint: theirs, keys, .. } = shadow;
        let (own_mark, their_mark) =
            (self.mark_in(&live.checkpoint.manifest)?, self.mark_in(&theirs.manifest)?);
        if own_mark.position != their_mark.position {
            return Err(at_other_cuts());
        }
        let by_number: HashMap<_, _> =
            their_mark.numbers.iter().zip(&theirs.manifest.partitions).collect();
        let partitions = own_mark.numbers.iter().zip(&live.checkpoint.manifest.partitions);
        let blocks = partitions.map(|(number, own)| {
            let own_block = live.checkpoint.block(own.block);
            match by_number.get(number) {
                Some(their) => with_steps_of(own_block, theirs.block(their.block)),
                // The shadow's files do not include it.
                None => own.has_ended.then(|| own_block.into()),
            }
        });
        let blocks: Vec<_> = blocks.collect::<Option<_>>().ok_or_else(at_other_cuts)?;
        for (index, block) in blocks.into_iter().enumerate() {
            live.checkpoint.manifest.partitions[index].block = live.checkpoint.add_block(&block);
        }
        let is_source = |name: &str| plan.sources().any(|(own, _)| own == name);
        let steps = &mut live.checkpoint.manifest.steps;
        steps.retain(|step| is_source(&step.name));
        steps.extend(theirs.manifest.steps.into_iter().filter(|step| !is_source(&step.name)));
        live.owed = std::mem::take(&mut self.state().owed);
        let old_keys = std::mem::replace(&mut live.keys, keys);
        // Freeing millions of keys would lengthen the pause.
        let _ = std::thread::Builder::new().name("state".into()).spawn(|| drop(old_keys));
        Ok(())
    }
}
