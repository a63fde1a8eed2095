use std::sync::Arc;

use plimsoll_batch::Failure;
use plimsoll_operators::process::Effects;
use plimsoll_operators::window::Versioned;
use plimsoll_time::{Duration, Now};

use crate::Setup;
use crate::instance::{EventView, Instance};

/// A guest's source function, for any number of partitions: each poll is handed one's position.
pub struct SourceFunction {
    instance: Instance,
    /// What the last poll collected.
    pub effects: Effects,
}

impl SourceFunction {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self { instance: Instance::new(setup), effects: Effects::default() }
    }

    /// Polls partition `index` of `count`, and moves `position` on. Returns the wait before the next
    /// poll, or `None` if the partition has ended.
    pub fn poll(
        &mut self,
        (index, count): (u32, u32),
        position: &mut Option<Versioned>,
        now: Now,
    ) -> Result<Option<Duration>, Failure> {
        self.instance.stateless_event(EventView::at(now), &mut self.effects, |exports, caller| {
            let polled =
                caller.call(exports.poll, (index, count, position.clone().map(Into::into)))?;
            *position = Some(caller.saved(polled.position));
            Ok(polled.wait.map(|millis| Duration(millis.into())))
        })
    }
}
