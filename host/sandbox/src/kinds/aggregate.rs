use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use plimsoll_batch::{Failure, Port};
use plimsoll_operators::process::{Effects, Speculation};
use plimsoll_operators::window::{
    Arrival, Firing, ResultShape, ResultWriter, UpcomingAdd, Versioned, WindowFunction,
};
use plimsoll_operators::{Collector, FailedEvent};

use crate::Setup;
use crate::batch::{Batcher, Call, Request, Returned, Row, Scope};
use crate::exports::Exports;
use crate::instance::{Caller, EventView, Instance};
use crate::kinds::firings::{Firings, Pending};

/// A guest's aggregate function. The host keeps an accumulator for each pane.
pub struct AggregateFunction {
    instance: Instance,
    writer: ResultWriter,
    batcher: Batcher,
    speculation: Speculation,
    added: VecDeque<Added>,
    wasted: usize,
    firings: Firings<Versioned>,
}

/// What a batch has made of an upcoming record. It holds if the record's pane then has `before`.
struct Added {
    index: usize,
    before: Option<Versioned>,
    after: Versioned,
    effects: Range<usize>,
}

impl AggregateFunction {
    pub fn new(setup: Arc<Setup>, shape: ResultShape) -> Self {
        let instance = Instance::new(setup);
        Self {
            writer: ResultWriter::new(shape),
            batcher: Batcher::new(&instance),
            speculation: Speculation::default(),
            added: VecDeque::new(),
            wasted: 0,
            firings: Firings::new(&instance, Call::GetResult),
            instance,
        }
    }

    fn take_added(&mut self, index: usize, panes: &[Option<&Versioned>; 2]) -> Option<Versioned> {
        while self.added.pop_front_if(|added| added.index < index).is_some() {}
        let Added { before, after, effects, .. } =
            self.added.pop_front_if(|added| added.index == index)?;
        let is_right = match (panes, before) {
            ([Some(held), None], Some(guess)) => {
                (&held.data, held.version) == (&guess.data, guess.version)
            }
            (_, guess) => panes[0].is_none() && guess.is_none(),
        };
        self.wasted += usize::from(!is_right);
        is_right.then(|| self.instance.report(&self.speculation.effects, effects)).map(|()| after)
    }

    fn result(&mut self, firing: &Pending<Versioned>) -> Result<&[u8], Failure> {
        if let Some((list, Some(result))) = &firing.found {
            let effects = &self.firings.speculation.effects;
            self.instance.report(effects, list.clone());
            return self
                .writer
                .with_computed(&firing.key, firing.window, effects.slice(result))
                .map_err(Failure::Bad);
        }
        let computed = self.instance.stateless_event(
            firing.event(),
            &mut Effects::default(),
            |exports, caller| {
                let total = merged(firing.contents.iter(), exports, caller)?.unwrap_or_default();
                let computed = caller.call(exports.get_result, (total.into(), firing.view()))?;
                caller
                    .store
                    .data_mut()
                    .allowance
                    .send(computed.len())
                    .map_err(|violation| Failure::from(&violation))?;
                Ok(computed)
            },
        )?;
        self.writer.with_computed(&firing.key, firing.window, &computed).map_err(Failure::Bad)
    }
}

fn add_window<'a>(
    request: &mut Request,
    firing: &Firing,
    panes: impl IntoIterator<Item = &'a Versioned>,
) {
    let row = |pane: &'a Versioned| {
        (Row { bytes: &pane.data, ..Row::at(firing.now) }, Some(pane.version))
    };
    request.add_window(firing, panes.into_iter().map(row));
}

fn merged<'a>(
    mut accumulators: impl Iterator<Item = &'a Versioned>,
    exports: &Exports,
    caller: &mut Caller,
) -> Result<Option<Versioned>, Failure> {
    let Some(first) = accumulators.next() else { return Ok(None) };
    let total = accumulators.try_fold(first.clone(), |earlier, later| {
        // A window may have very many panes, and each merge is an event's worth of work.
        caller.restart_cpu_meter();
        caller
            .call(exports.merge, (earlier.into(), later.clone().into()))
            .map(|data| caller.saved(data))
    });
    total.map(Some)
}

impl WindowFunction for AggregateFunction {
    type Contents = Versioned;
    /// The accumulator of all the panes and the record.
    type Prepared = Versioned;

    fn add_speculation_size(&self) -> usize {
        self.batcher.size()
    }

    fn speculate_adds(&mut self, adds: &[UpcomingAdd<Versioned>]) {
        self.added.clear();
        if adds.is_empty() {
            return;
        }
        // What each pane holds, as the batch goes on.
        let mut panes = Vec::new();
        let wasted = std::mem::take(&mut self.wasted);
        self.batcher.run(
            &mut self.instance,
            (Call::Add, wasted),
            &mut self.speculation,
            |request| {
                for &UpcomingAdd { arrival: Arrival { row, time, now, .. }, pane, contents } in adds
                {
                    let first = (pane == panes.len()).then(|| {
                        panes.push(contents.cloned());
                        Scope { key: row.key(), saved: contents, ..Scope::default() }
                    });
                    request.add(
                        &Row { goes_by_clock: row.timestamp() != Some(time), ..Row::of(row, now) },
                        pane,
                        first,
                    );
                    if request.is_full() {
                        break;
                    }
                }
            },
        );
        let version = self.instance.state_version();
        for add in &adds[..self.speculation.outcomes.len()] {
            let Some((effects, Returned { result: Some(result), .. })) =
                self.batcher.take(&mut self.speculation)
            else {
                continue;
            };
            let after = Versioned { data: self.speculation.effects.slice(&result).into(), version };
            let before = panes[add.pane].replace(after.clone());
            self.added.push_back(Added { index: add.arrival.index, before, after, effects });
        }
    }

    fn firing_speculation_size(&self) -> usize {
        self.firings.speculation_size()
    }

    fn speculate_firings<'a>(
        &mut self,
        firings: impl Iterator<Item = (Firing<'a>, Vec<&'a Versioned>)>,
    ) {
        self.firings.speculate(&mut self.instance, firings, add_window);
    }

    fn prepare<'a>(
        &mut self,
        mut panes: impl Iterator<Item = &'a Versioned>,
        &Arrival { row, index, time, now }: &Arrival,
    ) -> Result<Versioned, Failure> {
        let first_two = [panes.next(), panes.next()];
        if let Some(added) = self.take_added(index, &first_two) {
            return Ok(added);
        }
        let panes = first_two.into_iter().flatten().chain(panes);
        let record = &row.record();
        let event = EventView::grouped(record, now);
        self.instance.stateless_event(event, &mut Effects::default(), |exports, caller| {
            let before = merged(panes, exports, caller)?;
            caller
                .call(exports.add, (before.map(Into::into), record.bytes, time.0))
                .map(|data| caller.saved(data))
        })
    }

    fn create(&mut self) -> Versioned {
        Versioned::default()
    }

    fn add(&mut self, accumulator: &mut Versioned, _: &Arrival, prepared: Versioned) -> isize {
        prepared.data.len() as isize - std::mem::replace(accumulator, prepared).data.len() as isize
    }

    fn merge(&mut self, _: &mut Versioned, later: Versioned) -> isize {
        -(later.data.len() as isize)
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Versioned>,
        _: &mut Collector,
    ) {
        self.firings.push(firing, || panes.cloned().collect());
    }

    fn has_more(&self) -> bool {
        self.firings.has_more()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        let next = self
            .firings
            .pop(&mut self.instance, |request, firing, panes| add_window(request, firing, panes));
        let Some(firing) = next else { return Ok(()) };
        let result = self.result(&firing).map_err(|failure| firing.failed(failure))?;
        out.emit(Port::MAIN, firing.timestamp, None, result);
        Ok(())
    }
}
