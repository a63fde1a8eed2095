//! One key of a process step: its state and timers, and what effects do to them.

use plimsoll_state::{PageVisitor, SortedMap, StateError, Stored, StoredKey};
use plimsoll_time::{Domain, Now, Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::{Holding, first_shown};
use crate::operator::Wake;
use crate::process::effects::{Effect, Effects};
use crate::process::state::KeyState;

/// How many timers in a row one key's timers may set, where only the function could end the chain:
/// under the final watermark, or when each is no later than the one before.
pub const MAX_TIMER_CHAIN: u32 = 10_000;

const TIMER_BYTES: usize = size_of::<Timestamp>();

#[derive(Default, Serialize, Deserialize)]
pub struct KeyEntry {
    pub state: KeyState,
    pub timers: [SortedMap<Timestamp, (), 2>; 2],
    pub state_expiry: Option<Timestamp>,
    pub chain: u32,
    /// How often this key is among the records in the speculative batch, and its number in that batch.
    #[serde(skip)]
    pub speculated: u32,
    #[serde(skip)]
    pub number: u32,
    /// Whether something that the batch did not know of has happened to this key.
    #[serde(skip)]
    pub diverged: bool,
}

impl Stored for KeyEntry {
    #[inline]
    fn size(&self) -> usize {
        self.state.bytes() + self.timers.iter().map(SortedMap::len).sum::<usize>() * TIMER_BYTES
    }

    fn versions(&self, note: &mut impl FnMut(u32)) {
        if !self.state.is_empty() {
            note(self.state.version);
        }
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.state.visit_pages(visitor);
        self.timers.iter_mut().for_each(|timers| timers.visit_pages(visitor));
    }
}

/// A stored key's state and timers.
pub fn show(stored: &StoredKey) -> Result<Vec<Holding>, StateError> {
    Ok(stored.state::<KeyEntry>()?.show().collect())
}

impl AsMut<Self> for KeyEntry {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl KeyEntry {
    pub(super) fn show(&self) -> impl Iterator<Item = Holding> {
        let timers = [Domain::Event, Domain::Processing].into_iter().zip(&self.timers).flat_map(
            |(domain, times)| {
                first_shown(times.iter().map(move |(time, ())| Holding::Timer(domain, *time)))
            },
        );
        self.state.show().chain(self.state_expiry.map(Holding::Expiry)).chain(timers)
    }

    /// Whether it holds nothing. Such a key may stay for a batch's sake, and must then act as if it had gone.
    #[inline(always)]
    pub(super) fn forget_if_empty(&mut self) -> bool {
        let is_empty = self.size() == 0;
        self.state_expiry.take_if(|_| is_empty);
        is_empty
    }

    /// Call this when no more is due. Returns the size of the state that has expired.
    #[inline]
    pub(super) fn finish_wake(&mut self, Wake { domain, time, now, .. }: Wake) -> usize {
        if !is_endless(domain, now) {
            self.chain = 0;
        }
        if self.state_expiry.take_if(|at| domain == Domain::Event && *at <= time).is_none() {
            return 0;
        }
        self.diverged = true;
        std::mem::take(&mut self.state).bytes()
    }

    #[inline]
    pub fn next_timer(&self, domain: Domain) -> Option<Timestamp> {
        self.timers[domain as usize].first_key().copied()
    }

    #[inline]
    pub fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        let expiry =
            self.state_expiry.filter(|_| domain == Domain::Event && !self.state.is_empty());
        match (self.next_timer(domain), expiry) {
            (Some(timer), Some(expiry)) => Some(timer.min(expiry)),
            (timer, expiry) => timer.or(expiry),
        }
    }

    /// The timer that fires next if the key is woken for `wake`.
    #[inline]
    pub fn due_timer(&self, domain: Domain, wake: Timestamp) -> Option<Timestamp> {
        self.next_timer(domain).filter(|&time| time <= wake)
    }

    /// `firing` is the domain and wake-up time, if the effects are a timer's.
    #[inline(always)]
    pub fn commit(
        &mut self,
        effects: &Effects,
        list: &[Effect],
        timestamp: Option<Timestamp>,
        firing: Option<(Domain, Timestamp, Now)>,
        out: &mut Collector,
    ) {
        for effect in list {
            match *effect {
                Effect::Emit { port, ref record, .. } => {
                    out.emit(port, timestamp, None, effects.slice(record));
                }
                Effect::RegisterTimer(domain, time) => {
                    if firing.is_none_or(|firing| self.may_chain(firing, domain, time, out)) {
                        self.timers[domain as usize].insert(time, ());
                    }
                }
                Effect::DeleteTimer(domain, time) => {
                    self.timers[domain as usize].remove(&time);
                }
                Effect::Log(_) | Effect::Metric { .. } => effects.report(effect, out.log),
                Effect::Store { .. } | Effect::StoreInteger { .. } | Effect::ClearState => {
                    effects.apply_to_state(effect, &mut self.state)
                }
                // Only a source is allowed these.
                Effect::Collect { .. } | Effect::Watermark(_) => {}
            }
        }
    }

    /// Whether a timer that is firing may register another.
    fn may_chain(
        &mut self,
        (firing_domain, wake, now): (Domain, Timestamp, Now),
        domain: Domain,
        time: Timestamp,
        out: &mut Collector,
    ) -> bool {
        if domain == Domain::Processing && now.input_ended {
            return false;
        }
        if domain != firing_domain || (time > wake && !is_endless(domain, now)) {
            return true;
        }
        self.chain = self.chain.saturating_add(1);
        if self.chain > MAX_TIMER_CHAIN {
            out.log.warn(&format!(
                "a chain of timers was cut after {MAX_TIMER_CHAIN} in a row for one key; a timer \
                 should set only later ones, and none once it is told that the input has ended"
            ));
        }
        self.chain <= MAX_TIMER_CHAIN
    }
}

/// Whether every timer that could be registered is already due.
fn is_endless(domain: Domain, now: Now) -> bool {
    domain == Domain::Event && now.watermark == Watermark::FINAL
}
