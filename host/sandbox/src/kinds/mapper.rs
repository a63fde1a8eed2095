use std::sync::Arc;

use plimsoll_batch::{Failure, Row};
use plimsoll_operators::process::{Effect, Effects, KeyState, Outcome, Speculation};
use plimsoll_operators::{Collector, Operator, Upcoming};
use plimsoll_state::KeyedTable;
use plimsoll_time::Now;

use crate::Setup;
use crate::batch::{Batcher, Header};
use crate::instance::{EventView, Instance};

/// A guest's map. Having no state or timers, it is a whole operator.
pub struct Mapper {
    instance: Instance,
    batcher: Batcher,
    speculation: Speculation,
    wasted: usize,
    effects: Effects,
}

impl Mapper {
    pub fn new(setup: Arc<Setup>) -> Self {
        let instance = Instance::new(setup);
        let batcher = Batcher::new(&instance);
        Self {
            instance,
            batcher,
            speculation: Speculation::default(),
            wasted: 0,
            effects: Effects::default(),
        }
    }
}

impl Operator for Mapper {
    type State = ();

    fn lookahead(&self) -> usize {
        Some(self.batcher.size()).filter(|size| *size > 0).unwrap_or(256)
    }

    fn prepare(&mut self, _: &mut KeyedTable<()>, upcoming: &Upcoming) {
        if self.batcher.size() == 0 {
            return;
        }
        self.speculation.clear();
        let wasted = std::mem::take(&mut self.wasted);
        let Some(request) = self.batcher.begin(&mut self.instance, Header::default(), wasted)
        else {
            return;
        };
        let no_state = KeyState::default();
        for (scope, (row, now)) in upcoming.timed_rows(0..upcoming.len()).enumerate() {
            let record = row.record();
            request.add(&record, now, scope, Some((record.key.unwrap_or_default(), &no_state)));
            if request.is_full() {
                break;
            }
        }
        self.batcher.finish(&mut self.instance, &mut self.speculation);
    }

    fn process(
        &mut self,
        _: &mut KeyedTable<()>,
        (_, _, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let record = &row.record();
        let (effects, list) = match self.speculation.outcomes.pop_front() {
            Some(Outcome::Effects(list)) => {
                (&self.speculation.effects, &self.speculation.effects.list[list])
            }
            unusable => {
                self.wasted += usize::from(unusable.is_some());
                let view = EventView::of(record, now);
                self.instance.stateless_event(view, &mut self.effects, |exports, caller| {
                    caller.call(exports.apply, (record.bytes,))
                })?;
                (&self.effects, &self.effects.list[..])
            }
        };
        for effect in list {
            match effect {
                Effect::Emit { port, key, record: bytes } => {
                    let key = key.as_ref().map(|key| effects.slice(key)).or(record.key);
                    out.emit(*port, record.timestamp, key, effects.slice(bytes));
                }
                _ => effects.report(effect, out.log),
            }
        }
        Ok(())
    }
}
