use std::sync::Arc;

use plimsoll_batch::Failure;
use plimsoll_operators::process::{
    self, Effects, Event, KeyState, Speculation, UpcomingRecord, UpcomingTimer,
};
use plimsoll_shares::lock;
use plimsoll_time::{Domain, Now};

use crate::Setup;
use crate::batch::{Batcher, Call, Row, Scope};
use crate::instance::{EventView, Instance};

/// A guest's process function. Records go in batches, and so do timers that fire together.
pub struct ProcessFunction {
    instance: Instance,
    batcher: Batcher,
    timer_batcher: Batcher,
}

impl ProcessFunction {
    pub fn new(setup: Arc<Setup>) -> Self {
        let instance = Instance::new(setup);
        Self { batcher: Batcher::new(&instance), timer_batcher: Batcher::new(&instance), instance }
    }
}

impl process::ProcessFunction for ProcessFunction {
    fn call(
        &mut self,
        event: Event,
        now: Now,
        state: &mut KeyState,
        effects: &mut Effects,
    ) -> Result<(), Failure> {
        let called = match event {
            Event::Record(record) => {
                let view = EventView::grouped(record, now);
                self.instance.event(view, state, effects, |exports, caller| {
                    caller.call(exports.on_record, (record.bytes, record.side.into()))
                })
            }
            Event::Broadcast { record, is_replica } => {
                let view = EventView { key: None, ..EventView::of(record, now) };
                self.instance.event(view, state, effects, |exports, caller| {
                    if exports.on_broadcast.is_none() {
                        let cause = "an earlier version held it, and this guest does not export `broadcast-handler`";
                        return Err(Failure::Bad(cause.into()));
                    }
                    let host = caller.store.data_mut();
                    (host.allowance.in_broadcast, host.is_replica) = (true, is_replica);
                    caller.call(exports.on_broadcast, (record.bytes,))
                })
            }
            Event::Timer { key, time, domain } => {
                let view = EventView {
                    key: Some(key),
                    timestamp: (domain == Domain::Event).then_some(time),
                    ..EventView::at(now)
                };
                self.instance.event(view, state, effects, |exports, caller| {
                    if exports.on_timer.is_none() {
                        let cause = "an earlier version set it, and this guest does not export `timer-handler`";
                        return Err(Failure::Bad(cause.into()));
                    }
                    caller.call(exports.on_timer, (time.0, domain.into(), now.input_ended))
                })
            }
        };
        called.map(drop)
    }

    fn swap_broadcast_state(&mut self, state: &mut KeyState) {
        std::mem::swap(&mut *lock(&self.instance.broadcast), state);
    }

    fn speculation_size(&self) -> usize {
        self.batcher.size()
    }

    #[inline]
    fn speculate<'a>(
        &mut self,
        records: impl Iterator<Item = UpcomingRecord<'a>>,
        wasted: usize,
        speculation: &mut Speculation,
    ) {
        self.batcher.run(&mut self.instance, (Call::Record, wasted), speculation, |request| {
            for UpcomingRecord { bytes, among, timestamp, side, now, key_number, first } in records
            {
                let first =
                    first.map(|(key, state)| Scope { key, state: Some(state), ..Scope::default() });
                request.add(
                    &Row { bytes, among, timestamp, side, ..Row::at(now) },
                    key_number as usize,
                    first,
                );
                if request.is_full() {
                    break;
                }
            }
        });
    }

    fn timer_speculation_size(&self) -> usize {
        if self.instance.has_timer_handler() { self.timer_batcher.size() } else { 0 }
    }

    fn speculate_timers<'a>(
        &mut self,
        timers: impl Iterator<Item = UpcomingTimer<'a>>,
        (domain, now): (Domain, Now),
        wasted: usize,
        speculation: &mut Speculation,
    ) {
        let call = Call::Timer { domain, input_ended: now.input_ended };
        self.timer_batcher.run(&mut self.instance, (call, wasted), speculation, |request| {
            for (number, UpcomingTimer { key, time, state }) in timers.enumerate() {
                let scope = Scope { key, state: Some(state), ..Scope::default() };
                request.add(&Row { timestamp: Some(time), ..Row::at(now) }, number, Some(scope));
                if request.is_full() {
                    break;
                }
            }
        });
    }
}
