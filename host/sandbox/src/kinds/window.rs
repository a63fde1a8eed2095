use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_batch::Failure;
use plimsoll_operators::process::{Effect, Effects};
use plimsoll_operators::window::{Arrival, Firing, Kept, WindowFunction};
use plimsoll_operators::{Collector, FailedEvent, FailedWork};
use plimsoll_time::{Now, Timestamp, Timing, Window};

use crate::Setup;
use crate::instance::{EventView, Instance};
use crate::types::WindowView;

/// A firing that waits for its call, so that each window succeeds or fails alone.
pub(super) struct Pending<T> {
    pub key: Vec<u8>,
    pub window: Window,
    timing: Timing,
    pub timestamp: Option<Timestamp>,
    now: Now,
    pub contents: Vec<T>,
}

impl<T> Pending<T> {
    pub fn new(&Firing { key, window, timing, timestamp, now }: &Firing, contents: Vec<T>) -> Self {
        Self { key: key.into(), window, timing, timestamp, now, contents }
    }

    pub fn event(&self) -> EventView<'_> {
        EventView { key: Some(&self.key), timestamp: self.timestamp, ..EventView::at(self.now) }
    }

    pub fn view(&self) -> WindowView {
        WindowView::new(self.window, self.timing)
    }

    pub fn failed(&self, failure: Failure) -> Box<FailedEvent> {
        Box::new(FailedEvent {
            key: self.key.clone(),
            work: FailedWork::Firing(self.window),
            failure,
        })
    }
}

/// A guest's window function. The host keeps the records until the window fires.
pub struct WholeWindow {
    instance: Instance,
    pending: VecDeque<Pending<Kept>>,
    effects: Effects,
}

impl WholeWindow {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self {
            instance: Instance::new(setup),
            pending: VecDeque::new(),
            effects: Effects::default(),
        }
    }
}

impl WindowFunction for WholeWindow {
    type Contents = Vec<Kept>;
    type Prepared = Kept;

    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a Vec<Kept>>,
        arrival: &Arrival,
    ) -> Result<Kept, Failure> {
        Ok(Kept { time: arrival.time, bytes: arrival.row.record().bytes.into() })
    }

    fn create(&mut self) -> Vec<Kept> {
        Vec::new()
    }

    fn add(&mut self, records: &mut Vec<Kept>, _: &Arrival, record: Kept) -> isize {
        let size = record.size();
        records.push(record);
        size as isize
    }

    fn merge(&mut self, earlier: &mut Vec<Kept>, later: Vec<Kept>) -> isize {
        earlier.extend(later);
        0
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Vec<Kept>>,
        _: &mut Collector,
    ) {
        self.pending.push_back(Pending::new(firing, panes.flatten().cloned().collect()));
    }

    fn has_more(&self) -> bool {
        !self.pending.is_empty()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        let Some(firing) = self.pending.pop_front() else { return Ok(()) };
        let mut records: Vec<_> =
            firing.contents.iter().map(|Kept { time, bytes }| (time.0, &**bytes)).collect();
        records.sort_by_key(|(time, _)| *time);
        let called =
            self.instance.stateless_event(firing.event(), &mut self.effects, |exports, caller| {
                caller.call(exports.apply_to_window, (&records[..], firing.view()))
            });
        called.map_err(|failure| firing.failed(failure))?;
        for effect in &self.effects.list {
            if let Effect::Emit { port, record, .. } = effect {
                out.emit(*port, firing.timestamp, None, self.effects.slice(record));
            }
        }
        Ok(())
    }
}
