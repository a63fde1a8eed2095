//! `OVER` in the order of time: each row with aggregates of the rows before it.

use plimsoll_batch::{Cell, Datum, Failure, RowKind};
use plimsoll_state::{PageVisitor, Stored};
use plimsoll_time::{Domain, Duration, Now, Timestamp};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::Holding;
use crate::key_selector::Inputs;
use crate::sql::aggregate::{Accumulators, Aggregator, Call, Guests};
use crate::sql::bag::Bag;
use crate::sql::logic::{Input, KeyState, Logic};
use crate::sql::operation::Frame;
use crate::sql::packed::{Cells, pack};
use crate::sql::results::{ROW, Results, carrying, push_all};

#[derive(Default, Serialize, Deserialize)]
pub struct OverState {
    /// The first `framed` are in the accumulators, and will be taken out again. The others wait for their time.
    rows: Bag<Timestamp>,
    framed: usize,
    pub(super) accumulators: Accumulators,
    /// The time of the last row that has been emitted.
    emitted: Option<Timestamp>,
    /// When a range has long passed all the rows.
    cleanup: Option<Timestamp>,
}

impl Stored for OverState {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.accumulators.versions(note);
    }

    #[inline]
    fn size(&self) -> usize {
        self.rows.size() + self.accumulators.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.rows.visit_pages(visitor);
        self.accumulators.visit_pages(visitor);
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.rows.prefetch(hops);
        self.accumulators.prefetch(hops);
    }
}

impl KeyState for OverState {
    #[inline]
    fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.emitted.is_none()
    }

    fn show(&self, holdings: &mut Vec<Holding>) {
        self.accumulators.show(holdings);
        self.rows.show(None, holdings);
    }
}

impl OverState {
    /// For the step after an edit. `origins` are the calls' old places, and `arguments` those of their arguments,
    /// of which there were `old_arguments`.
    pub(crate) fn edited(
        self,
        frame: Frame,
        (calls, origins): (&[Call], &[Option<usize>]),
        (old_arguments, arguments): (usize, &[Option<usize>]),
    ) -> Self {
        let (mut rows, mut row) = (Bag::default(), Vec::new());
        for entry in self.rows.iter() {
            row.clear();
            for place in arguments {
                let kept = place.and_then(|place| Cells(&entry.row).nth(place));
                pack(&kept.unwrap_or(Cell::Typed(Datum::Null)), &mut row);
            }
            row.extend_from_slice(Cells(&entry.row).after(old_arguments).0);
            rows.insert(entry.order, row[..].into(), ());
        }
        let last = self.rows.last().map_or(Timestamp::MIN, |last| last.order);
        let until = frame.is_bounded().then_some(last);
        let accumulators = self.accumulators.edited(calls, origins, frame.is_bounded(), until);
        Self { rows, accumulators, ..self }
    }
}

pub struct Over {
    frame: Frame,
    domain: Domain,
    aggregator: Aggregator,
    /// How many of a packed row's values are arguments.
    arguments: usize,
    results: Results,
    buffer: Vec<u8>,
}

impl Over {
    pub fn new(frame: Frame, domain: Domain, calls: &[Call], inputs: &Inputs) -> Self {
        Self {
            frame,
            domain,
            aggregator: Aggregator::new(calls, frame.is_bounded()),
            arguments: inputs.arguments.len(),
            results: Results::new(carrying([(ROW, inputs)]), calls.iter().map(Call::column)),
            buffer: Vec::new(),
        }
    }

    pub fn calling(mut self, guests: Guests) -> Self {
        self.aggregator.guests = guests;
        self
    }

    /// On the clock, only a bounded range waits for the other rows of its millisecond.
    fn waits(&self) -> bool {
        self.domain == Domain::Event || matches!(self.frame, Frame::Range(Some(_)))
    }

    /// Takes out the rows that are not in the frame of the next row, which is of `time`. The inner result says
    /// whether the aggregates could take them back.
    #[inline]
    fn evict(
        &mut self,
        OverState { rows, framed, accumulators, .. }: &mut OverState,
        time: Timestamp,
    ) -> Result<Result<(), Failure>, Failure> {
        let mut applied = Ok(());
        while let Some(left) = rows.pop_front_if(|first| match self.frame {
            Frame::Rows(most) => most.is_some_and(|most| *framed > most),
            Frame::Range(length) => {
                length.is_some_and(|length| *framed > 0 && first.order < time - length)
            }
        }) {
            *framed -= 1;
            applied = applied.and_then(|()| {
                self.aggregator.apply_packed(
                    accumulators,
                    Cells(&left.row).first(self.arguments),
                    true,
                )
            });
        }
        // A row that could not be taken back is still in the accumulators. And a call that an edit has added gets its
        // first value once the rows from before have left.
        let first = rows.get(0).map_or(time, |first| first.order);
        if applied.is_err() || (self.frame.is_bounded() && accumulators.misses_only_before(first)) {
            self.aggregator.clear(accumulators, first);
            for entry in rows.range(0..*framed) {
                self.aggregator.apply_packed(
                    accumulators,
                    Cells(&entry.row).first(self.arguments),
                    false,
                )?;
            }
        }
        Ok(applied)
    }

    /// Emits the next row that waits, and in a range all the others of its time. A row that fails leaves
    /// the frame.
    fn advance(
        &mut self,
        state: &mut OverState,
        stamp: Option<Timestamp>,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let Some(time) = state.rows.get(state.framed).map(|next| next.order) else { return Ok(()) };
        let mut applied = self.evict(state, time)?;
        let OverState { rows, framed, accumulators, emitted, .. } = state;
        let is_range = matches!(self.frame, Frame::Range(_));
        let last = framed.checked_sub(1).and_then(|last| rows.get(last));
        let is_resumed =
            is_range && *emitted < Some(time) && last.is_some_and(|last| last.order == time);
        let first = if is_resumed { rows.first_from(&time) } else { *framed };
        let most = if is_range { usize::MAX } else { 1 };
        for entry in
            rows.range(*framed..rows.len()).take(most).take_while(|entry| entry.order == time)
        {
            applied = applied.and_then(|()| {
                self.aggregator.apply_packed(
                    accumulators,
                    Cells(&entry.row).first(self.arguments),
                    false,
                )
            });
            if applied.is_err() {
                break;
            }
            *framed += 1;
        }
        if applied.is_err() {
            rows.remove(*framed);
            // The other rows of its time are emitted when the last of them has been added.
            let has_more = rows.get(*framed).is_some_and(|next| next.order == time);
            if has_more || first == *framed {
                return applied;
            }
        }
        *emitted = Some(time);
        let written = self.aggregator.write(accumulators, &mut self.buffer);
        for entry in rows.range(first..*framed).filter(|_| written.is_ok()) {
            self.results.emit(out.output(), (RowKind::Insert, stamp), |writer| {
                push_all(writer, Cells(&entry.row).after(self.arguments));
                push_all(writer, Cells(&self.buffer));
            });
        }
        if !self.frame.is_bounded() {
            (0..std::mem::take(framed)).for_each(|_| drop(rows.remove(0)));
        }
        applied.and(written)
    }
}

impl Logic for Over {
    type State = OverState;

    fn process(
        &mut self,
        state: &mut OverState,
        input: Input,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        self.aggregator.set_now(now);
        let time = match self.domain {
            Domain::Event => input.time()?,
            Domain::Processing => {
                now.clock.max(state.rows.last().map_or(now.clock, |last| last.order))
            }
        };
        // As in Flink, a bounded frame takes a row behind the watermark, unless its key has moved past it.
        let is_late = if self.frame.is_bounded() {
            state.emitted >= Some(time)
        } else {
            now.watermark.has_reached(time)
        };
        if is_late && self.domain == Domain::Event {
            return input.drop_as_late(out);
        }
        state.rows.insert(time, input.packed(&mut self.buffer).into(), ());
        if let Frame::Range(Some(length)) = self.frame
            && state.cleanup <= Some(time + length)
        {
            state.cleanup = Some(time + length + Duration(length.0 / 2) + Duration::MILLISECOND);
        }
        if self.waits() { Ok(()) } else { self.advance(state, input.row.timestamp(), out) }
    }

    fn domain(&self) -> Domain {
        if self.waits() { self.domain } else { Domain::Event }
    }

    #[inline]
    fn next_result(&self, state: &OverState) -> Option<Timestamp> {
        let lag = Duration((self.domain == Domain::Processing).into());
        state.rows.get(state.framed).map(|next| next.order + lag)
    }

    #[inline]
    fn next_wake(&self, state: &OverState) -> Option<Timestamp> {
        self.next_result(state).or(state.cleanup)
    }

    fn on_timer(
        &mut self,
        state: &mut OverState,
        time: Timestamp,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        self.aggregator.set_now(now);
        match self.next_result(state) {
            Some(due) if due <= time => {
                return self.advance(state, (self.domain == Domain::Event).then_some(due), out);
            }
            None if state.cleanup.is_some_and(|cleanup| cleanup <= time) => {
                *state = OverState::default()
            }
            _ => {}
        }
        Ok(())
    }
}
