//! Puts a key's rows in order, runs one attempt after another on them, and emits the matches.

use plimsoll_batch::{Cell, Failure, RowKind, Schema};
use plimsoll_expr::Pace;
use plimsoll_state::{PageVisitor, Stored};
use plimsoll_time::{Domain, Duration, Now, Timestamp};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::Holding;
use crate::key_selector::Inputs;
use crate::sql::aggregate::Guests;
use crate::sql::logic::{Input, KeyState, Logic};
use crate::sql::pattern::attempt::{Attempt, Matcher, Progress};
use crate::sql::pattern::description::{Pattern, Skip, Source};
use crate::sql::pattern::rows::{Mapping, Rows, Totals, value_at};
use crate::sql::results::Results;

#[derive(Default, Serialize, Deserialize)]
pub struct MatchState {
    /// The first `due` have their final places. The others wait for their time.
    rows: Rows,
    due: usize,
    attempt: Attempt,
}

impl Stored for MatchState {
    #[inline]
    fn size(&self) -> usize {
        self.rows.size() + self.attempt.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.rows.visit_pages(visitor);
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.rows.prefetch(hops);
    }
}

impl KeyState for MatchState {
    #[inline]
    fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn show(&self, holdings: &mut Vec<Holding>) {
        self.rows.show(None, holdings);
    }
}

pub struct Match {
    matcher: Matcher,
    /// How long after its time a row gets its place. `None` if it does as it comes.
    wait: Option<Duration>,
    results: Results,
    /// For each of the pattern's aggregates.
    totals: Vec<Totals>,
    buffer: Vec<u8>,
}

impl Match {
    pub fn new(pattern: &Pattern, inputs: &Inputs, pace: Pace) -> Self {
        let columns = pattern.measures.iter().map(|measure| (&*measure.name, &measure.ty));
        Self {
            matcher: Matcher::new(pattern, pace),
            wait: match pattern.domain {
                Domain::Event => Some(Duration::ZERO),
                // On the clock, further keys sort the rows of one millisecond.
                Domain::Processing => (!inputs.order.is_empty()).then_some(Duration::MILLISECOND),
            },
            results: Results::new(Schema::builder(), columns),
            totals: pattern.aggregates.iter().map(|_| Totals::default()).collect(),
            buffer: Vec::new(),
        }
    }

    pub fn calling(mut self, guests: impl Fn() -> Guests) -> Self {
        self.matcher.totallers.iter_mut().for_each(|each| each.aggregator.guests = guests());
        self
    }

    fn set_now(&mut self, now: Now) {
        self.matcher.totallers.iter_mut().for_each(|each| each.aggregator.set_now(now));
    }

    /// When the attempt at hand has taken too long.
    #[inline]
    fn deadline(&self, state: &MatchState) -> Option<Timestamp> {
        let within = self.matcher.pattern.within.filter(|_| state.due > 0)?;
        Some(state.rows.get(0)?.order.0 + within)
    }

    /// Goes on until an attempt needs a row that is not due. All rows before `time` are. A failure ends only the
    /// attempt that meets it.
    fn search(
        &mut self,
        state: &mut MatchState,
        time: Timestamp,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let mut result = Ok(());
        while state.due > 0 {
            let passed = match self.resume(state, time) {
                Ok(Progress::Open) => break,
                Ok(Progress::Failed) => Ok(1),
                Ok(Progress::Matched(ends)) => {
                    let mapping = Mapping { ends: &ends, length: state.attempt.length() };
                    self.skip(mapping).and_then(|passed| {
                        self.emit(&state.rows, mapping, time, out).map(|()| passed)
                    })
                }
                Err(failure) => Err(failure),
            };
            let dropped = *passed.as_ref().unwrap_or(&1);
            (0..dropped).for_each(|_| drop(state.rows.remove(0)));
            state.due -= dropped;
            state.attempt.restart(dropped);
            result = result.and(passed.map(drop));
        }
        result
    }

    fn resume(&mut self, state: &mut MatchState, time: Timestamp) -> Result<Progress, Failure> {
        let deadline = self.deadline(state);
        let is_too_late = |time| deadline.is_some_and(|deadline| deadline <= time);
        let MatchState { rows, due, attempt } = state;
        loop {
            self.matcher.jump(attempt);
            let Some(next) =
                (attempt.length() < *due).then(|| rows.get(attempt.length())).flatten()
            else {
                return Ok(if is_too_late(time) { Progress::Failed } else { Progress::Open });
            };
            if is_too_late(next.order.0) {
                return Ok(Progress::Failed);
            }
            match self.matcher.read(attempt, rows, &next.row)? {
                Progress::Open => {}
                ended => return Ok(ended),
            }
        }
    }

    /// The place at which the next match can start.
    fn skip(&self, mapping: Mapping) -> Result<usize, Failure> {
        let pattern = &self.matcher.pattern;
        let place = match pattern.skip {
            Skip::PastLastRow => Some(mapping.length),
            Skip::ToNextRow => Some(1),
            Skip::ToFirst(variable) => mapping.places(Some(variable)).next(),
            Skip::ToLast(variable) => mapping.places(Some(variable)).next_back(),
        };
        let why = match place {
            Some(0) => "that is the match's own first row",
            None => "the match has none",
            Some(place) => return Ok(place),
        };
        Err(Failure::Bad(format!(
            "the pattern cannot skip {}, as {why}; write `AFTER MATCH SKIP TO NEXT ROW`, \
             or name a variable that always has a later row",
            pattern.described_skip()
        )))
    }

    fn emit(
        &mut self,
        rows: &Rows,
        mapping: Mapping,
        time: Timestamp,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let Matcher { pattern, evaluator, totallers, .. } = &mut self.matcher;
        self.totals.iter_mut().for_each(Totals::forget);
        for measure in &pattern.measures {
            if let Source::Aggregate(index, _) = measure.source {
                let places = mapping.places(pattern.aggregates[index].variable);
                totallers[index].update(&mut self.totals[index], (rows, places), evaluator)?;
            }
        }
        // Its first and last rows say which rows it has used up.
        for row in
            [0, mapping.length.saturating_sub(1)].map(|place| rows.get(place)).into_iter().flatten()
        {
            out.output().note_window_end(&[], row.order.0);
        }
        let stamp = (pattern.domain == Domain::Event).then_some(time);
        self.results.emit(out.output(), (RowKind::Insert, stamp), |writer| {
            for measure in &pattern.measures {
                writer.push(&match measure.source {
                    Source::Row(pick, argument) => {
                        let place = pick.position.among(mapping.places(pick.variable));
                        Cell::Typed(value_at(rows, place, argument))
                    }
                    Source::Aggregate(index, call) => self.totals[index].cell(call),
                });
            }
        });
        Ok(())
    }

    /// When the next row that waits gets its place.
    #[inline]
    fn next_due(&self, state: &MatchState) -> Option<Timestamp> {
        Some(state.rows.get(state.due)?.order.0 + self.wait?)
    }
}

impl Logic for Match {
    type State = MatchState;

    fn process(
        &mut self,
        state: &mut MatchState,
        input: Input,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        self.set_now(now);
        let time = match self.domain() {
            Domain::Event if now.watermark.has_reached(input.time()?) => {
                return input.drop_as_late(out);
            }
            Domain::Event => input.time()?,
            // A clock that is set back must not put a row before those that have their places.
            Domain::Processing => {
                let last = state.due.checked_sub(1).and_then(|last| state.rows.get(last));
                let lag = self.wait.unwrap_or(Duration::ZERO);
                last.map_or(now.clock, |last| now.clock.max(last.order.0 + lag))
            }
        };
        let row = input.packed(&mut self.buffer).into();
        state.rows.insert((time, input.sort_key().into()), row, ());
        if self.wait.is_some() {
            return Ok(());
        }
        state.due += 1;
        self.search(state, time, out)
    }

    #[inline]
    fn domain(&self) -> Domain {
        self.matcher.pattern.domain
    }

    /// A deadline may let out the matches that start after the attempt's first row.
    #[inline]
    fn next_result(&self, state: &MatchState) -> Option<Timestamp> {
        self.next_due(state).into_iter().chain(self.deadline(state)).min()
    }

    fn on_timer(
        &mut self,
        state: &mut MatchState,
        time: Timestamp,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        self.set_now(now);
        while self.next_due(state).is_some_and(|due| due <= time) {
            state.due += 1;
        }
        self.search(state, time, out)
    }
}
