use std::sync::Arc;

use plimsoll_batch::{Element, Failure, Record, Run};
use plimsoll_operators::process::{Effect, Effects, KeyState, Speculation};
use plimsoll_plan::Role;
use plimsoll_time::{Now, Timestamp, Watermark};

use crate::Setup;
use crate::batch::{Admitted, Batcher, Call, Returned, Row, Scope, SpeculatedTimestamps};
use crate::instance::{EventView, Instance};

/// A guest's extractor, for any number of partitions: each call is handed one's state.
///
/// For each record, first try [`next_speculated`](Self::next_speculated). Whatever that leaves open,
/// [`timestamp`](Self::timestamp) and [`admit`](Self::admit) do.
pub struct Extractor {
    instance: Instance,
    punctuated: bool,
    /// Whether the periodic function is called after each record.
    periodic: bool,
    /// Whether a batch runs the watermark functions too. It cannot if the host may reject a record.
    fused: bool,
    batcher: Batcher,
    speculation: Speculation,
    speculated: SpeculatedTimestamps,
    wasted: usize,
    ticker: Batcher,
    tick_speculation: Speculation,
}

impl Extractor {
    pub fn new(setup: Arc<Setup>, periodic_each_record: bool, may_reject: bool) -> Self {
        let role = &setup.guest.role;
        let punctuated = matches!(role, Role::Extractor { punctuated: true, .. });
        let periodic =
            periodic_each_record && matches!(role, Role::Extractor { periodic: true, .. });
        let instance = Instance::new(setup);
        Self {
            punctuated,
            periodic,
            fused: !may_reject,
            batcher: Batcher::new(&instance),
            speculation: Speculation::default(),
            speculated: SpeculatedTimestamps::default(),
            wasted: 0,
            ticker: Batcher::new(&instance),
            tick_speculation: Speculation::default(),
            instance,
        }
    }

    /// Whether it is time to call [`speculate`](Self::speculate).
    #[inline]
    pub fn wants_batch(&self) -> bool {
        self.speculated.left() == 0 && self.batcher.size() > 0
    }

    /// Shows the partition's records from the next one on. A batch ends with the first that needs a plain call.
    #[inline]
    pub fn speculate<'a>(
        &mut self,
        runs: impl Iterator<Item = Run<'a>>,
        now_of: impl Fn(&Element) -> Now,
        highest: Option<Timestamp>,
        state: &KeyState,
    ) {
        let (fused, size) = (self.fused, self.batcher.size());
        let (punctuated, periodic) = (fused && self.punctuated, fused && self.periodic);
        let call = Call::Extract { observe: fused, punctuated, periodic, highest };
        let mut sent = 0;
        self.batcher.run(
            &mut self.instance,
            (call, std::mem::take(&mut self.wasted)),
            &mut self.speculation,
            |request| {
                let scope = Scope { state: fused.then_some(state), ..Scope::default() };
                for run in runs {
                    for row in run.rows() {
                        let is_included = request.add(
                            &Row::of(row, now_of(row.element)),
                            0,
                            (sent == 0).then_some(scope),
                        );
                        sent += 1;
                        if !is_included || sent == size || request.is_full() {
                            return;
                        }
                    }
                }
            },
        );
        let (timestamps, is_whole) =
            (std::mem::take(&mut self.batcher.timestamps), self.batcher.is_log_whole);
        let log = self.speculation.outcomes.drain(..).zip(self.batcher.returned.drain(..));
        self.speculated = SpeculatedTimestamps::new(sent, timestamps, log, is_whole);
    }

    /// Drops what the last batch found, because other records come next or the state has changed.
    pub fn forget(&mut self) {
        self.wasted += std::mem::take(&mut self.speculated).left();
    }

    /// The timestamps of the next records, as far as a batch has admitted those with no effect and no watermark.
    #[inline(always)]
    pub fn plain_timestamps(&self) -> &[i64] {
        if self.fused { self.speculated.plain() } else { &[] }
    }

    /// Moves past this many of those records.
    #[inline(always)]
    pub fn skip_plain(&mut self, count: usize) {
        self.speculated.skip_plain(count);
    }

    /// The next record's timestamp if a batch found it, and its watermarks if it was admitted there.
    /// The host may keep a timestamp beyond `bound` from the watermark functions, so that one is not admitted.
    #[inline(always)]
    pub fn next_speculated(
        &mut self,
        state: &mut KeyState,
        bound: Timestamp,
    ) -> Option<(Timestamp, Option<Admitted>)> {
        let Some(&timestamp) = self.plain_timestamps().first().filter(|&&time| time <= bound.0)
        else {
            return self.next_noted(state, bound);
        };
        self.skip_plain(1);
        Some((Timestamp(timestamp), Some([None; 2])))
    }

    fn next_noted(
        &mut self,
        state: &mut KeyState,
        bound: Timestamp,
    ) -> Option<(Timestamp, Option<Admitted>)> {
        let Some((timestamp, note)) = self.speculated.take() else {
            if self.speculated.has_met_open() {
                self.forget();
            }
            return None;
        };
        if !self.fused {
            return Some((timestamp, None));
        }
        if timestamp > bound {
            self.forget();
            return Some((timestamp, None));
        }
        commit(&self.instance, &self.speculation.effects, note.effects, state);
        Some((timestamp, Some(note.watermarks)))
    }

    pub fn timestamp(&mut self, record: &Record, now: Now) -> Result<Timestamp, Failure> {
        let view = EventView::of(record, now);
        let called =
            self.instance.stateless_event(view, &mut Effects::default(), |exports, caller| {
                caller.store.data_mut().allowance.in_event = false;
                caller.call(
                    exports.extract_timestamp,
                    (record.bytes, record.timestamp.map(|time| time.0)),
                )
            });
        called.map(Timestamp)
    }

    /// Runs the watermark functions for a record. `highest` already counts its timestamp.
    pub fn admit(
        &mut self,
        record: &Record,
        timestamp: Timestamp,
        highest: Timestamp,
        now: Now,
        state: &mut KeyState,
    ) -> Result<Admitted, Failure> {
        let view = EventView { timestamp: Some(timestamp), ..EventView::of(record, now) };
        let (watermarks, _) =
            self.instance.event(view, state, &mut Effects::default(), |exports, caller| {
                let mut watermarks = [None; 2];
                if exports.observe.is_some() {
                    caller.call(exports.observe, (record.bytes, timestamp.0))?;
                }
                if self.punctuated {
                    watermarks[0] = caller.call(exports.punctuated, (record.bytes, timestamp.0))?;
                }
                if self.periodic {
                    watermarks[1] =
                        caller.call(exports.periodic, (Some(highest.0), now.clock.0))?;
                }
                Ok(watermarks)
            })?;
        Ok(watermarks.map(|watermark| watermark.map(Watermark)))
    }

    /// Asks for the periodic watermark. Also says whether the answer is settled: whether every
    /// further tick would give the same until a record comes.
    pub fn tick(
        &mut self,
        highest: Option<Timestamp>,
        now: Now,
        state: &mut KeyState,
    ) -> Result<(Option<Watermark>, bool), Failure> {
        let (watermark, changed, settled) = match self.tick_in_batch(highest, now, state) {
            Some((times, changed)) => (times.watermarks[0], changed, !changed && !times.read_clock),
            None => {
                let (watermark, changed) = self.instance.event(
                    EventView::at(now),
                    state,
                    &mut Effects::default(),
                    |exports, caller| {
                        caller.call(exports.periodic, (highest.map(|time| time.0), now.clock.0))
                    },
                )?;
                (watermark.map(Watermark), changed, false)
            }
        };
        if changed && self.fused {
            self.forget();
        }
        Ok((watermark, settled))
    }

    /// Only a batch's log says whether the function read the clock.
    fn tick_in_batch(
        &mut self,
        highest: Option<Timestamp>,
        now: Now,
        state: &mut KeyState,
    ) -> Option<(Returned, bool)> {
        self.ticker.run(
            &mut self.instance,
            (Call::Tick { highest }, 0),
            &mut self.tick_speculation,
            |request| {
                request.add(
                    &Row::at(now),
                    0,
                    Some(Scope { state: Some(state), ..Scope::default() }),
                );
            },
        );
        let (list, times) = self.ticker.take(&mut self.tick_speculation)?;
        let changed = !list.is_empty();
        commit(&self.instance, &self.tick_speculation.effects, list, state);
        Some((times, changed))
    }
}

#[inline]
fn commit(
    instance: &Instance,
    effects: &Effects,
    list: std::ops::Range<usize>,
    state: &mut KeyState,
) {
    for effect in &effects.list[list] {
        match effect {
            Effect::Log(_) | Effect::Metric { .. } => effects.report(effect, &*instance.setup.log),
            _ => effects.apply_to_state(effect, state),
        }
    }
}
