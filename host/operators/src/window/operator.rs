//! The window operator: places records in panes, and fires and drops panes as time passes.

use plimsoll_batch::{Failure, Port, Row, Run};
use plimsoll_state::{KeyedTable, Slot, Stored};
use plimsoll_time::{Domain, Duration, Now, Timestamp, Timing, Trigger, Watermark, Window};

use crate::collector::Collector;
use crate::operator::{FailedEvent, Operator, Pending, Wake};
use crate::upcoming::{Upcoming, lookahead_for};
use crate::window::assigner::{PaneIndex, Placement, WindowAssigner};
use crate::window::function::{Arrival, Firing, WindowFunction};
use crate::window::pane::{KeyWindows, NewestPanes, Pane, Panes};
use crate::window::speculation::Guesses;

type Keys<F> = KeyedTable<KeyWindows<<F as WindowFunction>::Contents>>;

pub struct WindowOperator<A, F> {
    assigner: A,
    function: F,
    trigger: Trigger,
    /// The keys of the run that is being added.
    slots: Vec<Slot>,
    /// How many of the keys that wake next have had their firings shown to the function.
    speculated_wakes: usize,
}

impl<A: WindowAssigner, F: WindowFunction> WindowOperator<A, F> {
    const PANE_BYTES: isize = size_of::<Pane<F::Contents>>() as isize;

    pub fn new(assigner: A, function: F, trigger: Trigger) -> Self {
        Self { assigner, function, trigger, slots: Vec::new(), speculated_wakes: 0 }
    }

    /// The key's newest pane, if a record at `time` changes nothing else.
    #[inline(always)]
    fn newest_pane_for<'k>(
        &mut self,
        KeyWindows { panes, early_at }: &'k mut KeyWindows<F::Contents>,
        time: Timestamp,
        progress: Watermark,
    ) -> Option<&'k mut Pane<F::Contents>> {
        // If none of the pane's windows has fired, the record is not late and the key's timers stand.
        let newest = panes.last_mut().filter(|pane| !progress.has_reached(pane.span.first_max))?;
        let has_timers = self.trigger.early.is_none() || early_at.is_some();
        (has_timers && self.assigner.belongs_in(&newest.span, time)).then_some(newest)
    }

    /// Finds the record's panes, makes or merges those, and fires any that the watermark has passed.
    #[inline(never)]
    fn assign(
        &mut self,
        keys: &mut Keys<F>,
        slot: Slot,
        arrival: &Arrival,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let (trigger, progress) = (self.trigger, self.trigger.progress(arrival.now));
        let is_late = |max_timestamp| trigger.is_late(max_timestamp, progress);
        let result = match self.assigner.assign(&keys[slot].panes, arrival.time, is_late) {
            Placement::Pane(place) => self
                .prepare_for(keys, slot, &place, arrival)
                .map(|prepared| self.add(keys, slot, (place, prepared), arrival, out)),
            // The record goes into all of its panes, or into none.
            Placement::Panes(places) => {
                let prepared =
                    places.iter().map(|place| self.prepare_for(keys, slot, place, arrival));
                prepared.collect::<Result<Vec<_>, _>>().map(|prepared| {
                    let each = places.into_iter().zip(prepared);
                    each.for_each(|each| self.add(keys, slot, each, arrival, out));
                })
            }
            nowhere => {
                let is_late = matches!(nowhere, Placement::Late);
                if A::FOLLOWS_RECORDS {
                    // In another version, a record that is late here may be part of an open session.
                    out.output().note_last_row(arrival.row);
                }
                out.output()
                    .forward(if is_late { Port::LATE } else { Port::BETWEEN_WINDOWS }, arrival.row);
                Ok(())
            }
        };
        if keys[slot].panes.is_empty() {
            keys.remove(slot);
        }
        result
    }

    #[inline(always)]
    fn prepare_for(
        &mut self,
        keys: &Keys<F>,
        slot: Slot,
        place: &PaneIndex,
        arrival: &Arrival,
    ) -> Result<F::Prepared, Failure> {
        let panes = keys[slot].panes.range(place.replaces.clone());
        self.function.prepare(panes.map(|pane| &pane.contents), arrival)
    }

    #[inline(always)]
    fn add(
        &mut self,
        keys: &mut Keys<F>,
        slot: Slot,
        (PaneIndex { span, replaces }, prepared): (PaneIndex, F::Prepared),
        arrival: &Arrival,
        out: &mut Collector,
    ) {
        let (trigger, now, mut growth) = (self.trigger, arrival.now, 0);
        let (KeyWindows { panes, early_at }, index) = (&mut keys[slot], replaces.start);
        if replaces.is_empty() {
            let contents = self.function.create();
            growth += contents.size() as isize + Self::PANE_BYTES * isize::from(!panes.is_empty());
            panes.insert(index, Pane { span, changed: true, contents });
        }
        for _ in 1..replaces.len() {
            if let Some(later) = panes.remove(index + 1) {
                growth += self.function.merge(&mut panes[index].contents, later.contents)
                    - Self::PANE_BYTES;
            }
        }
        let pane = &mut panes[index];
        (pane.span, pane.changed) = (span, true);
        growth += self.function.add(&mut pane.contents, arrival, prepared);
        if let Some(period) = trigger.early {
            let at = *early_at.get_or_insert_with(|| now.clock.next_multiple_of(period));
            keys.wake_by(slot, Domain::Processing, at);
        }
        keys.grow(growth);
        if trigger.progress(now).has_reached(span.first_max) {
            self.fire_again(keys, slot, index, now, out);
            self.reschedule(keys, slot, trigger.progress(now));
        } else {
            keys.wake_by(slot, trigger.domain, span.first_max + trigger.lag());
        }
    }

    #[inline(always)]
    fn note_end(key: &[u8], window: Window, out: &mut Collector) {
        if A::FOLLOWS_RECORDS {
            out.output().note_window_end(key, window.end);
        }
    }

    /// A record has come within the allowed lateness of windows that have fired.
    fn fire_again(
        &mut self,
        keys: &mut Keys<F>,
        slot: Slot,
        pane: usize,
        now: Now,
        out: &mut Collector,
    ) {
        let progress = self.trigger.progress(now);
        let (key, KeyWindows { panes, .. }) = keys.key_and_state(slot);
        for (window, covered) in self.assigner.reached_windows(panes, pane, progress) {
            if self.trigger.is_late(window.max_timestamp(), progress) {
                break;
            }
            Self::note_end(key, window, out);
            let firing = Firing::new(key, window, Timing::Late, now);
            self.function.fire(&firing, panes.range(covered).map(|pane| &pane.contents), out);
        }
    }

    /// Merges the oldest panes if, from `time` on, they are in the same windows.
    #[inline(always)]
    fn compact(&mut self, keys: &mut Keys<F>, slot: Slot, time: Timestamp) {
        let (panes, trigger) = (&mut keys[slot].panes, self.trigger);
        let is_dropped = |max_timestamp| trigger.cleanup_time(max_timestamp) < time;
        let mut growth = 0;
        while F::MERGES_ANY_PANES
            && self.assigner.first_two_are_alike(panes, is_dropped)
            && let Some(later) = panes.remove(1)
        {
            panes[0].changed |= later.changed;
            growth +=
                self.function.merge(&mut panes[0].contents, later.contents) - Self::PANE_BYTES;
        }
        keys.grow(growth);
    }

    /// Nothing happens to keys that wake together but their own firings, so those can be worked out ahead.
    fn speculate_firings(&mut self, keys: &Keys<F>, time: Timestamp, now: Now) {
        let awake =
            keys.awake_together(self.trigger.domain, self.function.firing_speculation_size());
        self.speculated_wakes = awake.len();
        let (assigner, before) = (&self.assigner, Watermark::at(time - Duration::MILLISECOND));
        self.function.speculate_firings(awake.flat_map(|slot| {
            let panes = &keys[slot].panes;
            let open = assigner.open_windows(panes, before);
            open.take_while(|(window, _)| window.max_timestamp() == time).map(
                move |(window, covered)| {
                    let contents = panes.range(covered).map(|pane| &pane.contents).collect();
                    (Firing::new(keys.key(slot), window, Timing::OnTime, now), contents)
                },
            )
        }));
    }

    /// Fires the windows whose last instant is `time`, and drops the panes that expire then.
    #[inline]
    fn fire_on_time(
        &mut self,
        keys: &mut Keys<F>,
        slot: Slot,
        time: Timestamp,
        now: Now,
        out: &mut Collector,
    ) {
        self.compact(keys, slot, time);
        let (key, KeyWindows { panes, .. }) = keys.key_and_state(slot);
        let before = Watermark::at(time - Duration::MILLISECOND);
        for (window, covered) in self.assigner.open_windows(panes, before) {
            if window.max_timestamp() != time {
                break;
            }
            Self::note_end(key, window, out);
            let firing = Firing::new(key, window, Timing::OnTime, now);
            self.function.fire(&firing, panes.range(covered).map(|pane| &pane.contents), out);
        }
        let (trigger, mut freed) = (self.trigger, 0);
        while let Some(pane) =
            panes.pop_front_if(|pane| trigger.cleanup_time(pane.span.last_max) <= time)
        {
            freed +=
                pane.contents.size() as isize + Self::PANE_BYTES * isize::from(!panes.is_empty());
            self.function.expire(pane.contents, trigger.cleanup_time(pane.span.last_max));
        }
        keys.grow(-freed);
    }

    fn fire_early(
        &mut self,
        keys: &mut Keys<F>,
        slot: Slot,
        progress: Watermark,
        now: Now,
        out: &mut Collector,
    ) {
        let (key, KeyWindows { panes, .. }) = keys.key_and_state(slot);
        for (window, covered) in self.assigner.open_windows(panes, progress) {
            if panes.range(covered.clone()).any(|pane| pane.changed) {
                let firing = Firing::new(key, window, Timing::Early, now);
                self.function.fire(&firing, panes.range(covered).map(|pane| &pane.contents), out);
            }
        }
        (0..panes.len()).for_each(|index| panes[index].changed = false);
    }

    /// Asks to be woken for the key's next firing or cleanup, or forgets a key with no panes.
    #[inline]
    fn reschedule(&mut self, keys: &mut Keys<F>, slot: Slot, progress: Watermark) {
        let panes = &keys[slot].panes;
        let Some(oldest) = panes.get(0) else { return keys.remove(slot) };
        let cleanup = self.trigger.cleanup_time(oldest.span.last_max);
        let next_open = self.assigner.open_windows(panes, progress).next();
        let next = next_open.map_or(cleanup, |(window, _)| window.max_timestamp().min(cleanup));
        // Only at the lowest time of all can a window that has just fired still look open.
        let next = next.max(Timestamp(progress.0) + Duration::MILLISECOND);
        keys.wake_by(slot, self.trigger.domain, next + self.trigger.lag());
    }
}

impl<A: WindowAssigner, F: WindowFunction> Operator for WindowOperator<A, F> {
    type State = KeyWindows<F::Contents>;

    fn lookahead(&self) -> usize {
        lookahead_for(self.function.add_speculation_size())
    }

    fn prepare(&mut self, keys: &mut Keys<F>, upcoming: &Upcoming) {
        let indices = 0..upcoming.len().min(self.function.add_speculation_size());
        if indices.is_empty() {
            return self.function.speculate_adds(&[]);
        }
        let (slots, trigger) = (upcoming.existing_slots(keys, indices.clone()), self.trigger);
        let (none, mut guesses) = (Panes::default(), Guesses::with_capacity(slots.len()));
        for (index, ((row, now), slot)) in upcoming.timed_rows(indices).zip(slots).enumerate() {
            let time =
                if trigger.domain == Domain::Event { row.timestamp() } else { Some(now.clock) };
            let Some(time) = time else { continue };
            let panes = slot.map_or(&none, |slot| &keys[slot].panes);
            let is_late = |max_timestamp| trigger.is_late(max_timestamp, trigger.progress(now));
            let placement = self.assigner.assign(panes, time, is_late);
            guesses.add(Arrival { row, index, time, now }, panes, &placement);
        }
        self.function.speculate_adds(&guesses.adds);
    }

    #[inline(always)]
    fn process(
        &mut self,
        keys: &mut Keys<F>,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let time = match self.trigger.domain {
            Domain::Event => row.timestamp().ok_or_else(Failure::no_timestamp)?,
            Domain::Processing => now.clock,
        };
        let (arrival, slot) = (Arrival { row, index, time, now }, keys.slot(index, row.key()));
        let progress = self.trigger.progress(now);
        if let Some(newest) = self.newest_pane_for(&mut keys[slot], time, progress) {
            let prepared = self.function.prepare(std::iter::once(&newest.contents), &arrival)?;
            self.assigner.extend(&mut newest.span, time);
            newest.changed = true;
            let growth = self.function.add(&mut newest.contents, &arrival, prepared);
            keys.grow(growth);
            return Ok(());
        }
        self.assign(keys, slot, &arrival, out)
    }

    #[inline(never)]
    fn process_run(
        &mut self,
        keys: &mut Keys<F>,
        (first, run): (usize, Run),
        watermark: Watermark,
    ) -> usize {
        if !F::ADDS_RUNS || self.trigger.domain != Domain::Event {
            return 0;
        }
        self.slots.clear();
        for (index, (element, key)) in (first..).zip(run.elements.iter().zip(run.keys())) {
            let Some(time) = element.timestamp() else { break };
            let Some(slot) = keys.existing_slot(index, key) else { break };
            let Some(newest) = self.newest_pane_for(&mut keys[slot], time, watermark) else {
                break;
            };
            self.assigner.extend(&mut newest.span, time);
            newest.changed = true;
            self.slots.push(slot);
        }
        if !self.slots.is_empty() {
            let growth = self.function.add_run(run, NewestPanes { keys, slots: &self.slots });
            keys.grow(growth);
        }
        self.slots.len()
    }

    #[inline]
    fn on_timer(
        &mut self,
        keys: &mut Keys<F>,
        Wake { slot, domain, time: wake, now }: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        if domain == self.trigger.domain && self.function.firing_speculation_size() > 0 {
            if self.speculated_wakes == 0 {
                self.speculate_firings(keys, wake - self.trigger.lag(), now);
            }
            self.speculated_wakes = self.speculated_wakes.saturating_sub(1);
        }
        keys.finish_wake(domain);
        let mut progress = now.watermark;
        if domain == self.trigger.domain {
            let time = wake - self.trigger.lag();
            progress = Watermark::at(time);
            self.fire_on_time(keys, slot, time, now, out);
        }
        if domain == Domain::Processing {
            let early_at = &mut keys[slot].early_at;
            if let Some(later) = early_at.filter(|&at| at > wake) {
                keys.wake_by(slot, domain, later);
            } else if early_at.take().is_some() && !now.input_ended {
                self.fire_early(keys, slot, progress, now, out);
            }
        }
        if domain == self.trigger.domain {
            self.reschedule(keys, slot, progress);
        }
        Ok(())
    }

    #[inline(always)]
    fn has_more(&self) -> bool {
        self.function.has_more()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        self.function.emit_more(out)
    }

    fn pending(&self, keys: &Keys<F>, now: Now) -> Option<Pending> {
        let (domain, progress) = (self.trigger.domain, self.trigger.progress(now));
        let ((time, window), key) = keys.soonest(domain, |windows| {
            let (window, _) = self.assigner.open_windows(&windows.panes, progress).next()?;
            Some((window.max_timestamp(), (window.start, window.end)))
        })?;
        Some(Pending { domain, time: time + self.trigger.lag(), key, window: Some(window) })
    }
}
