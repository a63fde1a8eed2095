use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_core::process::Effects;
use plimsoll_core::window::{
    Arrival, FailedFiring, Firing, ResultShape, ResultWriter, Versioned, WindowFunction,
};
use plimsoll_core::{Failure, Output, Port, Timestamp};

use crate::Setup;
use crate::exports::Exports;
use crate::instance::{Caller, EventView, Instance};
use crate::kinds::window::Pending;

/// A guest's aggregate function. The host keeps an accumulator for each pane.
pub struct AggregateFunction {
    instance: Instance,
    writer: ResultWriter,
    pending: VecDeque<Pending<Versioned>>,
    bytes: usize,
}

impl AggregateFunction {
    pub fn new(setup: Arc<Setup>, shape: ResultShape) -> Self {
        Self {
            instance: Instance::new(setup),
            writer: ResultWriter::new(shape),
            pending: VecDeque::new(),
            bytes: 0,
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
        &Arrival { record, time, now }: &Arrival,
    ) -> Result<Versioned, Failure> {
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

    fn add(&mut self, accumulator: &mut Versioned, _: &Arrival, prepared: Versioned) {
        self.bytes = self.bytes + prepared.data.len() - accumulator.data.len();
        *accumulator = prepared;
    }

    fn merge(&mut self, _: &mut Versioned, later: Versioned) {
        self.bytes -= later.data.len();
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Versioned>,
        _: &mut dyn Output,
    ) {
        self.pending.push_back(Pending::new(firing, panes.cloned().collect()));
    }

    fn expire(&mut self, accumulator: Versioned, _: Timestamp) {
        self.bytes -= accumulator.data.len();
    }

    fn has_more(&self) -> bool {
        !self.pending.is_empty()
    }

    fn emit_more(&mut self, out: &mut dyn Output) -> Result<bool, Box<FailedFiring>> {
        let Some(firing) = self.pending.pop_front() else { return Ok(false) };
        let result = self.result(&firing).map_err(|failure| firing.failed(failure))?;
        out.emit(Port::MAIN, Some(firing.window.max_timestamp()), None, result);
        Ok(true)
    }

    fn size(accumulator: &Versioned) -> usize {
        accumulator.data.len()
    }

    fn adopt(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
