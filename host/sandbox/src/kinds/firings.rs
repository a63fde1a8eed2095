//! The firings of a window step's guest. They go in batches, and each succeeds or fails alone.

use std::collections::VecDeque;
use std::ops::Range;

use plimsoll_batch::Failure;
use plimsoll_operators::process::{Outcome, Speculation};
use plimsoll_operators::window::Firing;
use plimsoll_operators::{FailedEvent, FailedWork};
use plimsoll_time::{Now, Timestamp, Timing, Window};

use crate::batch::{Batcher, Call, FEW_RECORDS, Request};
use crate::instance::{EventView, Instance};
use crate::types::WindowView;

/// What a batch has found for a firing: its effects, and the place of its result.
pub(super) type Found = (Range<usize>, Option<Range<usize>>);

/// A firing that waits for its turn.
pub(super) struct Pending<T> {
    pub key: Vec<u8>,
    pub window: Window,
    timing: Timing,
    pub timestamp: Option<Timestamp>,
    now: Now,
    /// Empty if a batch has found the outcome.
    pub contents: Vec<T>,
    pub found: Option<Found>,
    was_tried: bool,
}

impl<T> Pending<T> {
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

    fn firing(&self) -> Firing<'_> {
        let Self { ref key, window, timing, timestamp, now, .. } = *self;
        Firing { key, window, timing, timestamp, now }
    }
}

pub(super) struct Firings<T> {
    call: Call,
    batcher: Batcher,
    pub speculation: Speculation,
    /// The key and the window of each outcome that is still to be taken.
    speculated: VecDeque<(Vec<u8>, Window)>,
    pending: VecDeque<Pending<T>>,
}

impl<T> Firings<T> {
    pub fn new(instance: &Instance, call: Call) -> Self {
        let (batcher, speculation) = (Batcher::new(instance), Speculation::default());
        Self { call, batcher, speculation, speculated: VecDeque::new(), pending: VecDeque::new() }
    }

    pub fn speculation_size(&self) -> usize {
        self.batcher.size()
    }

    /// Sends the next firings on time in one batch. `add` writes one of them.
    pub fn speculate<'a, P>(
        &mut self,
        instance: &mut Instance,
        firings: impl Iterator<Item = (Firing<'a>, P)>,
        add: impl Fn(&mut Request, &Firing, P),
    ) {
        let Self { speculated, .. } = self;
        speculated.clear();
        self.batcher.run(instance, (self.call, 0), &mut self.speculation, |request| {
            for (firing, panes) in firings {
                add(request, &firing, panes);
                speculated.push_back((firing.key.into(), firing.window));
                if !request.has_room_for_window() {
                    break;
                }
            }
        });
    }

    pub fn push(&mut self, firing: &Firing, contents: impl FnOnce() -> Vec<T>) {
        let Firing { key, window, timing, timestamp, now } = *firing;
        let is_it = |next: &mut (Vec<u8>, Window)| {
            timing == Timing::OnTime && (&next.0[..], next.1) == (key, window)
        };
        let speculated = self.speculated.pop_front_if(is_it);
        let (was_tried, found) =
            (speculated.is_some(), speculated.as_ref().and_then(|_| self.take()));
        let key = speculated.map_or_else(|| key.into(), |(key, _)| key);
        let contents = if found.is_some() { Vec::new() } else { contents() };
        self.pending.push_back(Pending {
            key,
            window,
            timing,
            timestamp,
            now,
            contents,
            found,
            was_tried,
        });
    }

    pub fn has_more(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The next firing. A long one that no batch has had gets one of its own, for the sake of its columns.
    pub fn pop(
        &mut self,
        instance: &mut Instance,
        add: impl Fn(&mut Request, &Firing, &[T]),
    ) -> Option<Pending<T>> {
        let mut next = self.pending.pop_front()?;
        let is_log_in_use =
            !self.speculated.is_empty() || self.pending.back().is_some_and(|last| last.was_tried);
        if next.contents.len() >= FEW_RECORDS && !next.was_tried && !is_log_in_use {
            let fill = |request: &mut Request| add(request, &next.firing(), &next.contents);
            self.batcher.run(instance, (self.call, 0), &mut self.speculation, fill);
            next.found = self.take();
        }
        Some(next)
    }

    fn take(&mut self) -> Option<Found> {
        let result = self.batcher.returned.pop_front().and_then(|returned| returned.result);
        match self.speculation.outcomes.pop_front()? {
            Outcome::Effects(effects) if result.is_some() || matches!(self.call, Call::Apply) => {
                Some((effects, result))
            }
            _ => None,
        }
    }
}
