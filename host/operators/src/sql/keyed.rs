//! Runs a [`Logic`] on each key's state: counts its size, sets its timers, and lets it expire.

use plimsoll_batch::{Failure, Row};
use plimsoll_state::{KeyedTable, PageVisitor, Slot, StateError, Stored, StoredKey};
use plimsoll_time::{Domain, Duration, Now, Timestamp};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::Holding;
use crate::operator::{Operator, Pending, Wake};
use crate::sql::logic::{Input, KeyState, Logic};
use crate::upcoming::Upcoming;

#[derive(Default, Serialize, Deserialize)]
pub struct Expiring<S> {
    pub(super) state: S,
    pub(super) expiry: Option<Timestamp>,
}

impl<S: KeyState> Stored for Expiring<S> {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.state.versions(note);
    }

    #[inline]
    fn size(&self) -> usize {
        self.state.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.state.visit_pages(visitor);
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.state.prefetch(hops);
    }
}

/// Hands `take` the key with what `change` has made of its state.
pub(crate) fn rewrite<S: KeyState>(
    stored: &StoredKey,
    change: impl FnOnce(S) -> S,
    take: &mut dyn FnMut(&StoredKey) -> Result<(), StateError>,
) -> Result<(), StateError> {
    let change = |Expiring { state, expiry }| Ok(Expiring { state: change(state), expiry });
    stored.rewrite(change, take)
}

/// What a stored key holds.
pub fn show<S: KeyState>(stored: &StoredKey) -> Result<Vec<Holding>, StateError> {
    let (Expiring::<S> { state, expiry }, mut holdings) = (stored.state()?, Vec::new());
    state.show(&mut holdings);
    holdings.extend(expiry.map(Holding::Expiry));
    Ok(holdings)
}

pub struct Keyed<S> {
    /// Several logics have one kind of state, and so share the compiled code of a driver.
    logic: Box<dyn Logic<State = S>>,
    domain: Domain,
    /// For each side, how many arguments its rows have.
    arguments: [usize; 2],
    /// How long on the clock a key is kept after its last change.
    ttl: Option<Duration>,
}

type Keys<S> = KeyedTable<Expiring<S>>;

impl<S: KeyState> Keyed<S> {
    /// A logic that has timers on the clock sees to its own expiry.
    pub fn new(
        logic: impl Logic<State = S> + 'static,
        arguments: [usize; 2],
        ttl: Option<Duration>,
    ) -> Self {
        let domain = logic.domain();
        Self {
            logic: Box::new(logic),
            domain,
            arguments,
            ttl: ttl.filter(|_| domain == Domain::Event),
        }
    }

    /// Updates the size and the timer of a key whose size was `before`. Returns whether the key is still there.
    #[inline]
    fn after_change(&self, keys: &mut Keys<S>, slot: Slot, before: usize, wakes: bool) -> bool {
        let state = &keys[slot].state;
        if state.is_empty() {
            keys.grow(-(before as isize));
            keys.remove(slot);
            return false;
        }
        let (size, wake) = (state.size(), self.logic.next_wake(state).filter(|_| wakes));
        keys.grow(size as isize - before as isize);
        wake.inspect(|&wake| keys.wake_by(slot, self.domain, wake));
        true
    }

    /// Rows that wait for the watermark keep their key, as they would otherwise be lost.
    fn expire(&self, keys: &mut Keys<S>, Wake { slot, domain, time, now }: Wake) {
        let Expiring { state, expiry } = &keys[slot];
        match self.ttl.zip(*expiry) {
            None => keys[slot].expiry = None,
            Some(_) if now.input_ended => {}
            Some((_, expiry)) if expiry > time => keys.wake_by(slot, domain, expiry),
            Some((ttl, _)) if self.logic.next_result(state).is_some() => {
                keys.wake_by(slot, domain, now.clock.max(time) + ttl)
            }
            Some(_) => {
                keys.grow(-(state.size() as isize));
                keys.remove(slot);
            }
        }
    }
}

impl<S: KeyState> Operator for Keyed<S> {
    type State = Expiring<S>;

    #[inline]
    fn process(
        &mut self,
        keys: &mut Keys<S>,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        keys.prefetch_states(index, self.domain);
        let (slot, input) =
            (keys.slot(index, row.key()), Input::new(row, self.arguments[row.side as usize]));
        let state = &mut keys[slot].state;
        let before = state.size();
        if self.logic.ignores(state, input, now) {
            self.after_change(keys, slot, before, false);
            return Ok(());
        }
        let result = self.logic.process(state, input, now, out);
        if self.after_change(keys, slot, before, true)
            && let Some(ttl) = self.ttl
        {
            keys[slot].expiry = Some(now.clock + ttl);
            keys.wake_by(slot, Domain::Processing, now.clock + ttl);
        }
        result
    }

    fn on_timer(
        &mut self,
        keys: &mut Keys<S>,
        wake @ Wake { slot, domain, time, now }: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        keys.finish_wake(domain);
        if domain != self.domain {
            self.expire(keys, wake);
            return Ok(());
        }
        let state = &mut keys[slot].state;
        let before = state.size();
        let result = self.logic.on_timer(state, time, now, out);
        // The end of the input fires every timer, but must not make state expire that later rows would have found.
        let wakes =
            !now.input_ended || domain == Domain::Event || self.logic.next_result(state).is_some();
        self.after_change(keys, slot, before, wakes);
        result
    }

    fn pending(&self, keys: &Keys<S>, _: Now) -> Option<Pending> {
        let (time, key) = keys.soonest(self.domain, |each| self.logic.next_result(&each.state))?;
        Some(Pending { domain: self.domain, time, key, window: None })
    }
}
