//! The short way through the step, for the usual records of a chunk that has been digested.

use plimsoll_core::Timestamp;
use plimsoll_plan::Behind;

use super::Run;
use crate::Leap;
use crate::stream::{Batch, Digest};

impl Run<'_> {
    /// Does what `handle_record` would with the rows from `first` on, up to one that is unusual, and returns how many
    /// they were. The row before must have been handled, as that has noted the partition's activity.
    #[inline(never)]
    pub(super) fn pass_briefs(
        &mut self,
        digest: &Digest,
        chunk: &Batch,
        first: usize,
        path: &[u8],
        clock: Timestamp,
    ) -> usize {
        let (Some(mut highest), None) = (self.state.time.highest(), &self.state.guard) else {
            return 0;
        };
        if !self.sampled.is_empty() || self.state.leaps.is_some_and(|leaps| !leaps.is_empty()) {
            return 0;
        }
        // It only rises, so a record beyond this one is merely looked at again.
        let bound = self.state.bound(highest, clock);
        let minds_behind = self.rules.behind != Behind::Keep || self.tracer.is_some();
        let (mut passed, mut may_rise) = (0, true);
        for (brief, row) in digest.briefs[first..].iter().zip(&chunk.rows[first..]) {
            let time = match self.stamper.guest() {
                None => Some(brief.timestamp),
                Some(guest) => guest.peek_plain(),
            };
            let is_usual = |time: &Timestamp| {
                let is_behind = minds_behind && self.state.time.is_behind(*time);
                !(brief.is_unusual() || is_behind || *time > bound)
            };
            let Some(time) = time.filter(is_usual) else { break };
            self.stamper.guest().into_iter().for_each(|guest| guest.skip_plain());
            passed += 1;
            self.outlets.send_brief(digest, brief, (chunk, row), time);
            if let Some(tracer) = &mut self.tracer {
                self.state.signs.note(
                    Leap { from: Some(highest), to: time, position: row.line(), clock },
                    false,
                );
                tracer.on_time(
                    time,
                    self.state.order_at(row.moment.position),
                    self.state.now(clock),
                );
            }
            if self.state.order.is_some() {
                self.state.admit(time);
            }
            if time > highest || may_rise {
                (highest, may_rise) = (highest.max(time), false);
                self.state.time.admit(time);
                let watermark = self.stamper.built_in_watermark(highest, clock);
                if let Some(watermark) =
                    watermark.filter(|watermark| *watermark > self.state.time.watermark())
                {
                    self.outlets.begin_after_brief(row.moment, path);
                    self.advance(watermark, clock);
                }
            }
        }
        passed
    }
}
