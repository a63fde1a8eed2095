use std::sync::Arc;

use plimsoll_batch::Failure;
use plimsoll_operators::process::{Effects, Speculation};
use plimsoll_operators::window::Versioned;
use plimsoll_time::{Duration, Now};

use crate::Setup;
use crate::batch::{Batcher, Call, FEW_RECORDS, Returned, Row, Scope};
use crate::instance::{EventView, Instance};

/// A guest's source function, for any number of partitions: each poll is handed one's position.
pub struct SourceFunction {
    instance: Instance,
    batcher: Batcher,
    speculation: Speculation,
    /// What the last poll collected.
    pub effects: Effects,
}

impl SourceFunction {
    pub fn new(setup: Arc<Setup>) -> Self {
        let instance = Instance::new(setup);
        let (speculation, effects) = Default::default();
        Self { batcher: Batcher::new(&instance), speculation, instance, effects }
    }

    /// Polls partition `index` of `count`, and moves `position` on. Returns the wait before the next
    /// poll, or `None` if the partition has ended.
    pub fn poll(
        &mut self,
        (index, count): (u32, u32),
        position: &mut Option<Versioned>,
        now: Now,
    ) -> Result<Option<Duration>, Failure> {
        // In a batch, the poll's records come back together. The last poll says whether there will be enough.
        let call = Call::Poll { partition: index, partitions: count };
        self.batcher.run(&mut self.instance, (call, 0), &mut self.speculation, |request| {
            if self.effects.list.len() >= FEW_RECORDS {
                request.add(
                    &Row::at(now),
                    0,
                    Some(Scope { saved: position.as_ref(), ..Scope::default() }),
                );
            }
        });
        if let Some((list, Returned { result: Some(result), number, .. })) =
            self.batcher.take(&mut self.speculation)
        {
            std::mem::swap(&mut self.effects, &mut self.speculation.effects);
            self.instance.report(&self.effects, list);
            let (data, version) =
                (self.effects.slice(&result).into(), self.instance.state_version());
            *position = Some(Versioned { data, version });
            return Ok(number.map(|millis| Duration(millis.clamp(0, u32::MAX.into()))));
        }
        self.instance.stateless_event(EventView::at(now), &mut self.effects, |exports, caller| {
            let polled =
                caller.call(exports.poll, (index, count, position.clone().map(Into::into)))?;
            *position = Some(caller.saved(polled.position));
            Ok(polled.wait.map(|millis| Duration(millis.into())))
        })
    }
}
