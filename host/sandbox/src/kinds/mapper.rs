use std::sync::Arc;

use plimsoll_batch::{Failure, Row};
use plimsoll_operators::process::{Effect, Effects, Outcome, Speculation};
use plimsoll_operators::{Collector, Operator, Upcoming, lookahead_for};
use plimsoll_state::KeyedTable;
use plimsoll_time::Now;

use crate::Setup;
use crate::batch::{self, Batcher, Call, Scope};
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
        lookahead_for(self.batcher.size())
    }

    fn prepare(&mut self, _: &mut KeyedTable<()>, upcoming: &Upcoming) {
        let wasted = std::mem::take(&mut self.wasted);
        self.batcher.run(
            &mut self.instance,
            (Call::Record, wasted),
            &mut self.speculation,
            |request| {
                for (index, (row, now)) in upcoming.timed_rows(0..upcoming.len()).enumerate() {
                    let scope =
                        Scope { key: row.own_key().unwrap_or_default(), ..Scope::default() };
                    request.add(&batch::Row::of(row, now), index, Some(scope));
                    if request.is_full() {
                        break;
                    }
                }
            },
        );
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
