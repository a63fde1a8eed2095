use std::sync::Arc;

use plimsoll_batch::Failure;
use plimsoll_operators::process::{Effect, Effects};
use plimsoll_operators::window::{Arrival, Firing, Kept, KeptRecords, WindowFunction};
use plimsoll_operators::{Collector, FailedEvent};
use plimsoll_state::Stored;
use plimsoll_time::Timestamp;

use crate::Setup;
use crate::batch::{Call, Request, Row};
use crate::instance::Instance;
use crate::kinds::firings::Firings;

/// A guest's window function. The host keeps the records until the window fires.
pub struct WholeWindow {
    instance: Instance,
    firings: Firings<Kept>,
    effects: Effects,
}

impl WholeWindow {
    pub fn new(setup: Arc<Setup>) -> Self {
        let instance = Instance::new(setup);
        Self {
            firings: Firings::new(&instance, Call::Apply),
            instance,
            effects: Effects::default(),
        }
    }
}

fn in_order<'a>(records: impl IntoIterator<Item = &'a Kept>) -> Vec<(i64, &'a [u8])> {
    let mut records: Vec<_> =
        records.into_iter().map(|Kept { time, bytes }| (time.0, &**bytes)).collect();
    records.sort_by_key(|(time, _)| *time);
    records
}

fn add_window<'a>(
    request: &mut Request,
    firing: &Firing,
    records: impl IntoIterator<Item = &'a Kept>,
) {
    let row =
        |(time, bytes)| Row { bytes, timestamp: Some(Timestamp(time)), ..Row::at(firing.now) };
    request.add_window(firing, in_order(records).into_iter().map(|record| (row(record), None)));
}

impl WindowFunction for WholeWindow {
    type Contents = KeptRecords;
    type Prepared = Kept;

    fn firing_speculation_size(&self) -> usize {
        self.firings.speculation_size()
    }

    fn speculate_firings<'a>(
        &mut self,
        firings: impl Iterator<Item = (Firing<'a>, Vec<&'a KeptRecords>)>,
    ) {
        self.firings.speculate(&mut self.instance, firings, |request, firing, panes| {
            add_window(request, firing, panes.into_iter().flat_map(KeptRecords::iter))
        });
    }

    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a KeptRecords>,
        arrival: &Arrival,
    ) -> Result<Kept, Failure> {
        Ok(Kept { time: arrival.time, bytes: arrival.row.record().bytes.into() })
    }

    fn create(&mut self) -> KeptRecords {
        KeptRecords::default()
    }

    fn add(&mut self, records: &mut KeptRecords, _: &Arrival, record: Kept) -> isize {
        let size = record.size();
        records.push(record);
        size as isize
    }

    fn merge(&mut self, earlier: &mut KeptRecords, later: KeptRecords) -> isize {
        earlier.append(later);
        0
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a KeptRecords>,
        _: &mut Collector,
    ) {
        self.firings.push(firing, || panes.flat_map(KeptRecords::iter).cloned().collect());
    }

    fn has_more(&self) -> bool {
        self.firings.has_more()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        let next = self.firings.pop(&mut self.instance, |request, firing, records| {
            add_window(request, firing, records)
        });
        let Some(firing) = next else { return Ok(()) };
        let (effects, list) = match &firing.found {
            Some((list, _)) => (&self.firings.speculation.effects, list.clone()),
            None => {
                let records = in_order(&firing.contents);
                let called = self.instance.stateless_event(
                    firing.event(),
                    &mut self.effects,
                    |exports, caller| {
                        caller.call(exports.apply_to_window, (&records[..], firing.view()))
                    },
                );
                called.map_err(|failure| firing.failed(failure))?;
                (&self.effects, 0..self.effects.list.len())
            }
        };
        for effect in &effects.list[list] {
            match effect {
                Effect::Emit { port, record, .. } => {
                    out.emit(*port, firing.timestamp, None, effects.slice(record))
                }
                _ => effects.report(effect, out.log),
            }
        }
        Ok(())
    }
}
