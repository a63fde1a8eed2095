//! The window operator: places records in panes, and fires and drops panes as time passes.

use crate::keyed::{Keyed, Slot};
use crate::window::stored::KeyWindows;
use crate::window::{
    Arrival, FailedFiring, Firing, Layout, Pane, Placement, Rules, Spot, Tally, Timing,
    WindowFunction,
};
use crate::{
    Capture, Domain, Duration, Failure, LiveKeys, Now, Operator, Output, Pending, Port, Record,
    Stored, StoredKey, Timestamp, Unreadable, Watermark,
};

pub struct Windows<L, F: WindowFunction> {
    layout: L,
    function: F,
    rules: Rules,
    keys: Keyed<KeyWindows<F::Contents>>,
    pane_count: usize,
}

impl<L: Layout, F: WindowFunction> Windows<L, F> {
    pub fn new(layout: L, function: F, rules: Rules) -> Self {
        Self { layout, function, rules, keys: Keyed::default(), pane_count: 0 }
    }

    #[inline(always)]
    fn prepare(
        &mut self,
        slot: Slot,
        spot: &Spot,
        arrival: &Arrival,
    ) -> Result<F::Prepared, Failure> {
        let panes = &self.keys[slot].panes;
        self.function.prepare(spot.replaces.clone().map(|index| &panes[index].contents), arrival)
    }

    #[inline(always)]
    fn add(
        &mut self,
        slot: Slot,
        spot: Spot,
        arrival: &Arrival,
        prepared: F::Prepared,
        out: &mut dyn Output,
    ) {
        let (Spot { span, replaces }, rules, now) = (spot, self.rules, arrival.now);
        let (KeyWindows { panes, early_at, .. }, index) = (&mut self.keys[slot], replaces.start);
        self.pane_count = self.pane_count + 1 - replaces.len();
        if replaces.is_empty() {
            panes.insert(index, Pane { span, changed: true, contents: self.function.create() });
        }
        for _ in 1..replaces.len() {
            if let Some(later) = panes.remove(index + 1) {
                self.function.merge(&mut panes[index].contents, later.contents);
            }
        }
        let pane = &mut panes[index];
        (pane.span, pane.changed) = (span, true);
        self.function.add(&mut pane.contents, arrival, prepared);
        if let Some(period) = rules.early {
            let at = *early_at.get_or_insert_with(|| now.clock.next_multiple_of(period));
            self.keys.wake_by(slot, Domain::Processing, at);
        }
        if rules.progress(now).has_reached(span.first_max) {
            self.fire_again(slot, index, now, out);
            self.reschedule(slot, rules.progress(now));
        } else {
            self.keys.wake_by(slot, rules.domain, span.first_max + rules.lag());
        }
    }

    /// The record goes into all of its panes, or into none.
    fn add_to_each(
        &mut self,
        slot: Slot,
        spots: Vec<Spot>,
        arrival: &Arrival,
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        let prepared = spots.iter().map(|spot| self.prepare(slot, spot, arrival));
        let prepared: Vec<_> = prepared.collect::<Result<_, _>>()?;
        for (spot, prepared) in spots.into_iter().zip(prepared) {
            self.add(slot, spot, arrival, prepared, out);
        }
        Ok(())
    }

    /// A record has come within the allowed lateness of windows that have fired.
    fn fire_again(&mut self, slot: Slot, pane: usize, now: Now, out: &mut dyn Output) {
        let progress = self.rules.progress(now);
        let (key, KeyWindows { panes, .. }) = self.keys.key_and_state(slot);
        for (window, covered) in self.layout.reached_windows(panes, pane, progress) {
            if self.rules.is_late(window.max_timestamp(), progress) {
                break;
            }
            let firing = Firing { key, window, timing: Timing::Late, now };
            self.function.fire(&firing, panes.range(covered).map(|pane| &pane.contents), out);
        }
    }

    /// Fires the windows whose last instant is `time`, and drops the panes that expire then.
    fn fire_on_time(&mut self, slot: Slot, time: Timestamp, now: Now, out: &mut dyn Output) {
        let (key, KeyWindows { panes, .. }) = self.keys.key_and_state(slot);
        let before = Watermark::at(time - Duration::MILLISECOND);
        for (window, covered) in self.layout.open_windows(panes, before) {
            if window.max_timestamp() != time {
                break;
            }
            let firing = Firing { key, window, timing: Timing::OnTime, now };
            self.function.fire(&firing, panes.range(covered).map(|pane| &pane.contents), out);
        }
        while let Some(pane) =
            panes.pop_front_if(|pane| self.rules.cleanup_time(pane.span.last_max) <= time)
        {
            self.function.expire(pane.contents, self.rules.cleanup_time(pane.span.last_max));
            self.pane_count -= 1;
        }
    }

    fn fire_early(&mut self, slot: Slot, progress: Watermark, now: Now, out: &mut dyn Output) {
        let (key, KeyWindows { panes, .. }) = self.keys.key_and_state(slot);
        for (window, covered) in self.layout.open_windows(panes, progress) {
            if panes.range(covered.clone()).any(|pane| pane.changed) {
                let firing = Firing { key, window, timing: Timing::Early, now };
                self.function.fire(&firing, panes.range(covered).map(|pane| &pane.contents), out);
            }
        }
        (0..panes.len()).for_each(|index| panes[index].changed = false);
    }

    /// Asks to be woken for the key's next firing or cleanup, or forgets a key with no panes.
    fn reschedule(&mut self, slot: Slot, progress: Watermark) {
        let panes = &self.keys[slot].panes;
        let Some(oldest) = panes.get(0) else {
            return self.keys.remove(slot);
        };
        let cleanup = self.rules.cleanup_time(oldest.span.last_max);
        let next_open = self.layout.open_windows(panes, progress).next();
        let next = next_open.map_or(cleanup, |(window, _)| window.max_timestamp().min(cleanup));
        // Only at the lowest time of all can a window that has just fired still look open.
        let next = next.max(Timestamp(progress.0) + Duration::MILLISECOND);
        self.keys.wake_by(slot, self.rules.domain, next + self.rules.lag());
    }
}

impl<L: Layout, F: WindowFunction> Operator for Windows<L, F> {
    #[inline]
    fn warm<'a>(&mut self, groups: impl Iterator<Item = &'a [u8]>) {
        self.keys.warm(groups).touch(|KeyWindows { tally, panes, .. }| match tally.is_open() {
            true => tally.sums[1] as usize,
            false => panes.back().map_or(0, Pane::touch),
        });
    }

    #[inline(always)]
    fn absorb(&mut self, index: usize, record: &Record, watermark: Watermark) -> Option<()> {
        let time = record
            .timestamp
            .filter(|_| self.rules.domain == Domain::Event && self.rules.early.is_none())?;
        let slot = self.keys.known_slot(index, record.group)?;
        let KeyWindows { tally, panes, .. } = &mut self.keys[slot];
        if tally.add(time, record.values).is_some() {
            return Some(());
        } else if tally.count > 0 && tally.covers(time) {
            // Where a sum overflows depends on the order, so nothing passes what has been tallied.
            return None;
        }
        let (pane, span) = self.layout.recent_pane(panes, time)?;
        // If none of the pane's windows has fired, the key is to be woken in time as it is.
        let is_taken = !watermark.has_reached(pane.span.first_max)
            && self.function.absorb(&mut pane.contents, record.values, time);
        is_taken.then(|| (pane.span, pane.changed) = (span, true))?;
        // The tally is settled when the key is woken, and so before any of the pane's windows fires.
        let is_newest = panes
            .back()
            .is_some_and(|newest| (newest.span.first, newest.span.last) == (span.first, span.last));
        if is_newest
            && !tally.is_open()
            && self.function.can_tally()
            && let Some(times) = self.layout.times_of_pane(time)
        {
            *tally = Tally::over(times, time);
        }
        Some(())
    }

    fn handle_record(
        &mut self,
        record: &Record,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        let rules = self.rules;
        let time = match rules.domain {
            Domain::Event => record.timestamp.ok_or_else(Failure::no_timestamp)?,
            Domain::Processing => now.clock,
        };
        let (arrival, progress) = (Arrival { record, time, now }, rules.progress(now));
        let slot = self.keys.slot(record.group);
        self.keys[slot].settle();
        let is_late = |max_timestamp| rules.is_late(max_timestamp, progress);
        let result = match self.layout.place(&self.keys[slot].panes, time, is_late) {
            Placement::Pane(spot) => self
                .prepare(slot, &spot, &arrival)
                .map(|prepared| self.add(slot, spot, &arrival, prepared, out)),
            Placement::Panes(spots) => self.add_to_each(slot, spots, &arrival, out),
            nowhere => {
                let late = matches!(nowhere, Placement::Late);
                out.forward(if late { Port::LATE } else { Port::BETWEEN_WINDOWS }, record);
                Ok(())
            }
        };
        if self.keys[slot].panes.is_empty() {
            self.keys.remove(slot);
        }
        result
    }

    fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        self.keys.next_wake(domain)
    }

    fn pending(&self, now: Now) -> Option<Pending> {
        let (domain, progress) = (self.rules.domain, self.rules.progress(now));
        let ((time, window), key) = self.keys.soonest(domain, |windows| {
            let (window, _) = self.layout.open_windows(&windows.panes, progress).next()?;
            Some((window.max_timestamp(), (window.start, window.end)))
        })?;
        Some(Pending { domain, time: time + self.rules.lag(), key, window: Some(window) })
    }

    fn next_due(&mut self, domain: Domain, limit: Timestamp) -> Option<(Timestamp, &[u8])> {
        self.keys.next_due(domain, limit)
    }

    fn fire(&mut self, domain: Domain, now: Now, out: &mut dyn Output) -> Result<(), Failure> {
        let Some((wake, slot)) = self.keys.awake(domain) else {
            return Ok(());
        };
        self.keys.finish_wake(domain);
        self.keys[slot].settle();
        let mut progress = now.watermark;
        if domain == self.rules.domain {
            let time = wake - self.rules.lag();
            progress = Watermark::at(time);
            self.fire_on_time(slot, time, now, out);
        }
        if domain == Domain::Processing {
            let early_at = &mut self.keys[slot].early_at;
            if let Some(later) = early_at.filter(|&at| at > wake) {
                self.keys.wake_by(slot, domain, later);
            } else if early_at.take().is_some() && !now.input_ended {
                self.fire_early(slot, progress, now, out);
            }
        }
        if domain == self.rules.domain {
            self.reschedule(slot, progress);
        }
        Ok(())
    }

    fn emit_more(&mut self, out: &mut dyn Output) -> Result<bool, Box<FailedFiring>> {
        self.function.emit_more(out)
    }

    fn has_more(&self) -> bool {
        self.function.has_more()
    }

    fn state_bytes(&self) -> usize {
        // Each key has room for one pane.
        let further_panes = self.pane_count.saturating_sub(self.keys.len());
        self.keys.bytes() + further_panes * size_of::<Pane<F::Contents>>() + self.function.bytes()
    }

    fn keys(&mut self) -> Option<&mut dyn Capture> {
        Some(&mut self.keys)
    }

    fn restore(&mut self, stored: &StoredKey) -> Result<(), Unreadable> {
        let KeyWindows { panes, .. } = self.keys.restore(stored)?;
        self.pane_count += panes.len();
        self.function.adopt(panes.iter().map(|pane| F::size(&pane.contents)).sum());
        Ok(())
    }

    fn hand_over(&mut self) -> Option<LiveKeys> {
        Some(LiveKeys::new((
            std::mem::take(&mut self.keys),
            self.pane_count,
            self.function.bytes(),
        )))
    }

    fn take_over(&mut self, keys: LiveKeys) -> Result<(), Unreadable> {
        let bytes;
        (self.keys, self.pane_count, bytes) = keys.open()?;
        self.function.adopt(bytes);
        Ok(())
    }
}
