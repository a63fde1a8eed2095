//! Windows that a user's trigger fires and purges, as Flink's `WindowOperator` has them.

use plimsoll_batch::{Failure, Port, Row};
use plimsoll_state::{KeyedTable, Slot, Stored};
use plimsoll_time::{Domain, Duration, Now, Timestamp, Timing, Trigger, Watermark, Window};
use smallvec::{SmallVec, smallvec};

use crate::collector::Collector;
use crate::operator::{FailedEvent, Operator, Pending, Wake};
use crate::process::{Effect, Effects, KeyState, MAX_TIMER_CHAIN};
use crate::upcoming::Upcoming;
use crate::window::cumulate::CumulatingWindows;
use crate::window::function::{Arrival, Firing, WindowFunction};
use crate::window::session::SessionWindows;
use crate::window::sliding::SlidingWindows;
use crate::window::trigger_function::{Action, TriggerEvent, TriggerFunction};
use crate::window::triggered_key::{OpenWindow, TriggeredKey, cleanup};

type Keys<F> = KeyedTable<TriggeredKey<<F as WindowFunction>::Contents>>;
type Windows = SmallVec<[Window; 2]>;

pub enum TriggeredWindows {
    Sliding(SlidingWindows),
    Cumulating(CumulatingWindows),
    Sessions(SessionWindows),
    Global,
}

pub struct TriggeredOperator<F> {
    windows: TriggeredWindows,
    function: F,
    user: Box<dyn TriggerFunction>,
    /// Only for the domain and the allowed lateness.
    trigger: Trigger,
}

/// What a record will do to one window, once nothing can fail any more.
struct Addition<P> {
    window: Window,
    /// The windows whose place it takes: itself, or the sessions that it joins.
    replaces: Windows,
    prepared: P,
    state: KeyState,
    effects: Effects,
    action: Action,
}

impl<F: WindowFunction> TriggeredOperator<F> {
    pub fn new(
        windows: TriggeredWindows,
        function: F,
        user: Box<dyn TriggerFunction>,
        trigger: Trigger,
    ) -> Self {
        Self { windows, function, user, trigger }
    }

    /// The windows of a record at `time`, the latest first, each with the open ones that it replaces.
    fn assign(
        &mut self,
        open: &TriggeredKey<F::Contents>,
        time: Timestamp,
    ) -> Vec<(Window, Windows)> {
        let alone = |window| (window, open.get(window).map(|_| window).into_iter().collect());
        match &mut self.windows {
            TriggeredWindows::Sliding(windows) => {
                windows.windows_over(time).into_iter().rev().map(alone).collect()
            }
            TriggeredWindows::Cumulating(windows) => {
                windows.windows_over(time).map(alone).collect()
            }
            TriggeredWindows::Global => vec![alone(Window::GLOBAL)],
            TriggeredWindows::Sessions(SessionWindows { gap }) => {
                let own = Window { start: time, end: time + *gap };
                let (mut merged, mut touched) = (own, smallvec![]);
                for (session, _) in
                    open.ending_from(own.start).take_while(|(session, _)| session.start <= own.end)
                {
                    merged = Window {
                        start: merged.start.min(session.start),
                        end: merged.end.max(session.end),
                    };
                    Windows::push(&mut touched, session);
                }
                vec![(merged, touched)]
            }
        }
    }

    fn prepare_addition(
        &mut self,
        key: &TriggeredKey<F::Contents>,
        (window, replaces): (Window, Windows),
        arrival: &Arrival,
    ) -> Result<Addition<F::Prepared>, Failure> {
        let mut parts = replaces.iter().filter_map(|&part| key.get(part));
        let prepared = self
            .function
            .prepare(parts.clone().filter_map(|part| part.contents.as_ref()), arrival)?;
        let mut state = parts.next().map(|first| first.state.clone()).unwrap_or_default();
        parts.try_for_each(|later| self.user.merge(&mut state, &later.state, arrival.now))?;
        let (record, mut effects) = (arrival.row.record(), Effects::default());
        let event = TriggerEvent::Record(&record, arrival.time);
        let action = self.user.call(event, window, arrival.now, &mut state, &mut effects)?;
        Ok(Addition { window, replaces, prepared, state, effects, action })
    }

    fn add(
        &mut self,
        keys: &mut Keys<F>,
        slot: Slot,
        addition: Addition<F::Prepared>,
        arrival: &Arrival,
        out: &mut Collector,
    ) {
        let Addition { window, replaces, prepared, state, effects, action } = addition;
        let (mut open, mut growth) = (OpenWindow { state, ..OpenWindow::default() }, 0);
        for replaced in replaces {
            let Some(mut part) = self.take(keys, slot, replaced) else { continue };
            // A session's timers stay as it grows, but for the one at its old end.
            if replaced != window {
                part.timers.remove(&(self.trigger.domain, replaced.max_timestamp()));
            }
            open.timers.append(&mut part.timers);
            match (&mut open.contents, part.contents) {
                (Some(earlier), Some(later)) => growth += self.function.merge(earlier, later),
                (None, later) => open.contents = later,
                (Some(_), None) => {}
            }
        }
        let contents = open.contents.get_or_insert_with(|| {
            let empty = self.function.create();
            growth += empty.size() as isize;
            empty
        });
        growth += self.function.add(contents, arrival, prepared);
        keys.grow(growth);
        set_timers(&mut open, &effects, |_, _| true);
        let firing =
            self.firing(arrival.row.key(), window, None, arrival.row.timestamp(), arrival.now);
        if self.divides_records(action) {
            out.output().note_last_row(arrival.row);
        }
        let freed = self.act(&mut open, action, &firing, out);
        keys.grow(-freed);
        self.put(keys, slot, window, open);
    }

    /// `timer` is the time of the timer that fires it, if that is in the window's own domain.
    fn firing<'a>(
        &self,
        key: &'a [u8],
        window: Window,
        timer: Option<Timestamp>,
        timestamp: Option<Timestamp>,
        now: Now,
    ) -> Firing<'a> {
        if window == Window::GLOBAL {
            return Firing { key, window, timing: Timing::Early, timestamp, now };
        }
        let last = window.max_timestamp();
        let timing = match timer.map_or(self.trigger.progress(now), Watermark::at) {
            _ if timer == Some(last) => Timing::OnTime,
            progress if progress.has_reached(last) => Timing::Late,
            _ => Timing::Early,
        };
        Firing::new(key, window, timing, now)
    }

    /// Whether the action decides which result a record belongs to.
    fn divides_records(&self, action: Action) -> bool {
        action.purges || (action.fires && matches!(self.windows, TriggeredWindows::Sessions(_)))
    }

    /// Returns the size of what it has purged.
    fn act(
        &mut self,
        open: &mut OpenWindow<F::Contents>,
        action: Action,
        firing: &Firing,
        out: &mut Collector,
    ) -> isize {
        if action.fires && open.contents.is_some() {
            self.function.fire(firing, open.contents.iter(), out);
        }
        open.contents.take_if(|_| action.purges).map_or(0, |contents| contents.size() as isize)
    }

    fn take(
        &self,
        keys: &mut Keys<F>,
        slot: Slot,
        window: Window,
    ) -> Option<OpenWindow<F::Contents>> {
        keys[slot]
            .take(window, &self.trigger)
            .inspect(|open| keys.grow(-(open.own_size() as isize)))
    }

    /// A session stays even if it is empty, as it can still grow.
    fn put(&self, keys: &mut Keys<F>, slot: Slot, window: Window, open: OpenWindow<F::Contents>) {
        let is_empty = open.contents.is_none() && open.state.is_empty() && open.timers.is_empty();
        if !is_empty || matches!(self.windows, TriggeredWindows::Sessions(_)) {
            keys.grow(open.own_size() as isize);
            keys[slot].put(window, open, &self.trigger);
        }
    }

    /// How long after its time a timer fires. Records can still come at the clock's present instant.
    fn lag(&self, domain: Domain) -> Duration {
        let is_global = matches!(self.windows, TriggeredWindows::Global);
        if domain == self.trigger.domain && !is_global {
            self.trigger.lag()
        } else {
            Duration::ZERO
        }
    }

    /// The key's first timer or cleanup, if it is due.
    fn due(
        &self,
        keys: &Keys<F>,
        Wake { slot, domain, time, .. }: Wake,
    ) -> Option<(Timestamp, Window)> {
        keys[slot].next(domain).filter(|&(next, _)| next + self.lag(domain) <= time)
    }

    fn fire_timer(
        &mut self,
        keys: &mut Keys<F>,
        (time, window): (Timestamp, Window),
        wake: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let Wake { slot, domain, now, .. } = wake;
        let Some(mut open) = self.take(keys, slot, window) else { return Ok(()) };
        let (own_domain, cleanup_time) = cleanup(window, &self.trigger);
        let (is_cleanup, is_global) =
            (domain == own_domain && time >= cleanup_time, window == Window::GLOBAL);
        let is_timer = open.timers.remove(&(domain, time));
        let (key, mut effects) = (keys.key(slot), Effects::default());
        let timestamp = (domain == Domain::Event).then_some(time);
        let mut firing =
            self.firing(key, window, (domain == own_domain).then_some(time), timestamp, now);
        let called = if is_cleanup && is_global {
            firing = Firing { timing: Timing::OnTime, timestamp: None, ..firing };
            Ok(Action { fires: true, purges: true })
        } else if (is_timer || is_cleanup) && (domain == own_domain || !now.input_ended) {
            self.user.call(
                TriggerEvent::Timer { key, time, domain },
                window,
                now,
                &mut open.state,
                &mut effects,
            )
        } else {
            Ok(Action::default())
        };
        // Only the trigger could end a chain of timers that are all due, so the host does.
        let is_endless = if domain == Domain::Event {
            is_global && now.watermark == Watermark::FINAL
        } else {
            now.input_ended
        };
        let mut chain = 0;
        if called.is_ok() {
            let chained = open.chain + 1;
            set_timers(&mut open, &effects, |set_domain, at| {
                if set_domain == domain && at <= time {
                    chain = chained;
                }
                set_domain != domain || (!is_endless && (at > time || chain <= MAX_TIMER_CHAIN))
            });
        }
        open.chain = chain;
        if chain > MAX_TIMER_CHAIN {
            out.log.warn(&format!("a chain of timers was cut after {MAX_TIMER_CHAIN} in a row for one window; a timer should set only later ones"));
        }
        let action = called.as_ref().copied().unwrap_or_default();
        if self.divides_records(action) && open.contents.is_some() {
            out.output().note_window_end(firing.key, time);
        }
        let action = Action { purges: action.purges || is_cleanup, ..action };
        let freed = self.act(&mut open, action, &firing, out);
        keys.grow(-freed);
        if !is_cleanup {
            self.put(keys, slot, window, open);
        }
        called.map(drop)
    }

    fn reschedule(&self, keys: &mut Keys<F>, slot: Slot) {
        if keys[slot].is_empty() {
            return keys.remove(slot);
        }
        for domain in [Domain::Event, Domain::Processing] {
            if let Some((time, _)) = keys[slot].next(domain) {
                keys.wake_by(slot, domain, time + self.lag(domain));
            }
        }
    }
}

fn set_timers<C>(
    open: &mut OpenWindow<C>,
    effects: &Effects,
    mut may_set: impl FnMut(Domain, Timestamp) -> bool,
) {
    for effect in &effects.list {
        match *effect {
            Effect::RegisterTimer(domain, time) if may_set(domain, time) => {
                _ = open.timers.insert((domain, time))
            }
            Effect::DeleteTimer(domain, time) => _ = open.timers.remove(&(domain, time)),
            _ => {}
        }
    }
}

impl<F: WindowFunction> Operator for TriggeredOperator<F> {
    type State = TriggeredKey<F::Contents>;

    fn process(
        &mut self,
        keys: &mut Keys<F>,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let (trigger, is_global) = (self.trigger, matches!(self.windows, TriggeredWindows::Global));
        let time = match trigger.domain {
            _ if is_global => row.timestamp().unwrap_or(now.clock),
            Domain::Event => row.timestamp().ok_or_else(Failure::no_timestamp)?,
            Domain::Processing => now.clock,
        };
        let is_late = |time| !is_global && trigger.is_late(time, trigger.progress(now));
        let (arrival, slot) = (Arrival { row, index, time, now }, keys.slot(index, row.key()));
        let mut windows = self.assign(&keys[slot], time);
        windows.retain(|(window, _)| !is_late(window.max_timestamp()));
        if windows.is_empty() {
            if matches!(self.windows, TriggeredWindows::Sessions(_)) {
                out.output().note_last_row(row);
            }
            out.output()
                .forward(if is_late(time) { Port::LATE } else { Port::BETWEEN_WINDOWS }, row);
        }
        // The record goes into all of its windows, or into none.
        let additions =
            windows.into_iter().map(|each| self.prepare_addition(&keys[slot], each, &arrival));
        let result = additions.collect::<Result<Vec<_>, _>>().map(|additions| {
            additions
                .into_iter()
                .for_each(|addition| self.add(keys, slot, addition, &arrival, out));
        });
        self.reschedule(keys, slot);
        result
    }

    fn on_timer(
        &mut self,
        keys: &mut Keys<F>,
        wake: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let result =
            self.due(keys, wake).map_or(Ok(()), |due| self.fire_timer(keys, due, wake, out));
        if self.due(keys, wake).is_none() {
            keys.finish_wake(wake.domain);
            self.reschedule(keys, wake.slot);
        }
        result
    }

    fn has_more(&self) -> bool {
        self.function.has_more()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        self.function.emit_more(out)
    }

    fn pending(&self, keys: &Keys<F>, _: Now) -> Option<Pending> {
        [Domain::Event, Domain::Processing].into_iter().find_map(|domain| {
            let next = |key: &Self::State| {
                key.next(domain).map(|(time, _)| time).filter(|&time| time < Timestamp::MAX)
            };
            let (time, key) = keys.soonest(domain, next)?;
            Some(Pending { domain, time: time + self.lag(domain), key, window: None })
        })
    }
}
