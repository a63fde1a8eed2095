//! One step's output on one worker, with what is needed to report its failures and its counts.

use plimsoll_batch::{Batch, Output, Port, PortUse};
use plimsoll_plan::Kind;

use crate::context::Context;
use crate::log::StepLog;
use crate::summary::StepCounts;

pub(crate) struct StepOutput {
    pub output: Output,
    pub context: Context,
    pub step: usize,
}

impl StepOutput {
    pub fn new(context: &Context, step: usize) -> Self {
        let plan = context.plan();
        let tags = plan.steps[step].kind.tags().len();
        let mut ports = vec![PortUse::Unread; Port::tagged(tags).0];
        for reader in context.wiring().readers(step) {
            let usage = if reader.is_keeping(plan) { PortUse::Kept } else { PortUse::Read };
            ports[reader.reads.port.0] = usage.max(ports[reader.reads.port.0]);
        }
        // One record can make very many, and a tenant's memory is limited.
        let most = context.hosting().map_or(u64::MAX, |hosting| hosting.resources.memory.limit());
        let output = Output::new(ports, most.try_into().unwrap_or(usize::MAX));
        Self { output, context: context.clone(), step }
    }

    pub fn log(&self) -> &StepLog {
        self.context.log(self.step)
    }

    pub fn take(&mut self) -> Vec<(Port, Batch)> {
        if let Some(hosting) = self.context.hosting().filter(|_| self.output.has_overflowed()) {
            self.context.shared.overflow.get_or_init(|| hosting.resources.memory.exceeded());
        }
        self.output.take()
    }

    /// `taken` is how many records came in.
    pub fn counts(&self, taken: u64) -> StepCounts {
        let count = |port: Port| self.output.count(port);
        let tagged = (Port::tagged(0).0..self.output.ports()).map(Port).map(count).sum();
        let is_dedupe = matches!(self.context.plan().steps[self.step].kind, Kind::Dedupe(_));
        let (duplicates, tagged) = if is_dedupe { (tagged, 0) } else { (0, tagged) };
        StepCounts {
            taken,
            emitted: count(Port::MAIN) + tagged,
            duplicates,
            late: count(Port::LATE),
            bad: count(Port::ERRORS),
            unmatched: count(Port::UNMATCHED_LEFT) + count(Port::UNMATCHED_RIGHT),
            between_windows: count(Port::BETWEEN_WINDOWS),
            tombstones: 0,
        }
    }
}
