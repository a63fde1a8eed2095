use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_batch::{Failure, Port};
use plimsoll_operators::process::Effects;
use plimsoll_operators::window::{
    Arrival, Firing, ResultShape, ResultWriter, Versioned, WindowFunction,
};
use plimsoll_operators::{Collector, FailedEvent};

use crate::Setup;
use crate::exports::Exports;
use crate::instance::{Caller, EventView, Instance};
use crate::kinds::window::Pending;

/// A guest's aggregate function. The host keeps an accumulator for each pane.
pub struct AggregateFunction {
    instance: Instance,
    writer: ResultWriter,
    pending: VecDeque<Pending<Versioned>>,
}

impl AggregateFunction {
    pub fn new(setup: Arc<Setup>, shape: ResultShape) -> Self {
        Self {
            instance: Instance::new(setup),
            writer: ResultWriter::new(shape),
            pending: VecDeque::new(),
        }
    }

    fn result(&mut self, firing: &Pending<Versioned>) -> Result<&[u8], Failure> {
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

    fn prepare<'a>(
        &mut self,
        panes: impl Iterator<Item = &'a Versioned>,
        &Arrival { row, time, now }: &Arrival,
    ) -> Result<Versioned, Failure> {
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
        self.pending.push_back(Pending::new(firing, panes.cloned().collect()));
    }

    fn has_more(&self) -> bool {
        !self.pending.is_empty()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        let Some(firing) = self.pending.pop_front() else { return Ok(()) };
        let result = self.result(&firing).map_err(|failure| firing.failed(failure))?;
        out.emit(Port::MAIN, firing.timestamp, None, result);
        Ok(())
    }
}
