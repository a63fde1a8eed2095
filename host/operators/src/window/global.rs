//! Global windows: one for each key, which fires early on the clock and when the input ends.

use plimsoll_batch::{Failure, Row};
use plimsoll_state::{KeyedTable, Stored};
use plimsoll_time::{Domain, Duration, Now, Timing, Window};

use crate::collector::Collector;
use crate::operator::{FailedEvent, Operator, Pending, Wake};
use crate::upcoming::{Upcoming, lookahead_for};
use crate::window::assigner::{PaneIndex, Placement};
use crate::window::function::{Arrival, Firing, WindowFunction};
use crate::window::pane::{KeyWindows, Pane, Panes, Span};
use crate::window::speculation::Guesses;

pub struct GlobalOperator<F> {
    function: F,
    early: Option<Duration>,
}

impl<F> GlobalOperator<F> {
    pub fn new(function: F, early: Option<Duration>) -> Self {
        Self { function, early }
    }
}

impl<F: WindowFunction> Operator for GlobalOperator<F> {
    /// With one pane.
    type State = KeyWindows<F::Contents>;

    fn lookahead(&self) -> usize {
        lookahead_for(self.function.add_speculation_size())
    }

    fn prepare(&mut self, keys: &mut KeyedTable<Self::State>, upcoming: &Upcoming) {
        let indices = 0..upcoming.len().min(self.function.add_speculation_size());
        if indices.is_empty() {
            return self.function.speculate_adds(&[]);
        }
        let slots = upcoming.existing_slots(keys, indices.clone());
        let (none, mut guesses) = (Panes::default(), Guesses::with_capacity(slots.len()));
        for (index, ((row, now), slot)) in upcoming.timed_rows(indices).zip(slots).enumerate() {
            let panes = slot.map_or(&none, |slot| &keys[slot].panes);
            let arrival = Arrival { row, index, time: row.timestamp().unwrap_or(now.clock), now };
            let place = PaneIndex { span: Span::default(), replaces: 0..panes.len() };
            guesses.add(arrival, panes, &Placement::Pane(place));
        }
        self.function.speculate_adds(&guesses.adds);
    }

    fn process(
        &mut self,
        keys: &mut KeyedTable<Self::State>,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        _: &mut Collector,
    ) -> Result<(), Failure> {
        let arrival = Arrival { row, index, time: row.timestamp().unwrap_or(now.clock), now };
        let known = keys.existing_slot(index, row.key());
        let panes = known.into_iter().flat_map(|slot| keys[slot].panes.last());
        let prepared = self.function.prepare(panes.map(|pane| &pane.contents), &arrival)?;
        let slot = known.unwrap_or_else(|| keys.slot(index, row.key()));
        if known.is_none() {
            let contents = self.function.create();
            keys.grow(contents.size() as isize);
            keys[slot].panes.insert(0, Pane { span: Span::default(), changed: true, contents });
            keys.wake_by(slot, Domain::Event, Window::GLOBAL.end);
        }
        let growth = self.function.add(&mut keys[slot].panes[0].contents, &arrival, prepared);
        keys.grow(growth);
        if let (Some(period), None) = (self.early, keys[slot].early_at) {
            let at = *keys[slot].early_at.insert(now.clock.next_multiple_of(period));
            keys.wake_by(slot, Domain::Processing, at);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        keys: &mut KeyedTable<Self::State>,
        Wake { slot, domain, now, .. }: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        keys.finish_wake(domain);
        let (key, KeyWindows { panes, early_at }) = keys.key_and_state(slot);
        *early_at = None;
        let timing = match domain {
            Domain::Event => Timing::OnTime,
            Domain::Processing if now.input_ended => return Ok(()),
            Domain::Processing => Timing::Early,
        };
        let firing = Firing { key, window: Window::GLOBAL, timing, timestamp: None, now };
        self.function.fire(&firing, panes.iter().map(|pane| &pane.contents), out);
        if timing == Timing::OnTime {
            let size: usize = panes.iter().map(|pane| pane.contents.size()).sum();
            keys.grow(-(size as isize));
            keys.remove(slot);
        }
        Ok(())
    }

    fn has_more(&self) -> bool {
        self.function.has_more()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        self.function.emit_more(out)
    }

    fn pending(&self, keys: &KeyedTable<Self::State>, _: Now) -> Option<Pending> {
        let (time, key) = keys.soonest(Domain::Processing, |window| window.early_at)?;
        Some(Pending { domain: Domain::Processing, time, key, window: None })
    }
}
