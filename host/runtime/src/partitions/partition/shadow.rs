//! A partition's visits: recorded in a live job, and replayed in its shadow.

use plimsoll_batch::Moment;
use plimsoll_connectors::input::Supply;
use plimsoll_time::Timestamp;

use crate::partitions::partition::Partition;
use crate::partitions::pipeline::Pipeline;
use crate::partitions::visits::Visit;
use crate::shadow::has_all_columns;

impl Partition {
    /// Records the time for a shadow that may have something due. The partition itself does nothing.
    pub fn record_silence(&mut self, now: Timestamp, visits: &mut Vec<u8>) {
        let supply = self.supply();
        if supply != Supply::Ready && !self.is_due(now) {
            let is_quiet = supply == Supply::Exhausted;
            Visit::Clock { now, is_quiet }.write(self.number(), visits);
        }
    }

    pub fn replay(&mut self, visit: Visit, pipeline: &mut Pipeline) {
        match visit {
            _ if self.is_over() => {}
            Visit::Clock { now, is_quiet } => _ = self.tick(now, is_quiet, pipeline),
            Visit::End { now, is_drained } => {
                (self.is_read, self.is_drained) = (true, is_drained);
                self.end_after_last(now, pipeline);
            }
            Visit::Records { .. } if self.is_ranked => self.fail(
                "the live job has more history to read, which a shadow cannot replay",
                pipeline,
            ),
            Visit::Records { unit, were_columns } => {
                let (plan, replay) = (pipeline.plan(), pipeline.context().replay());
                let lacks_columns = were_columns
                    && replay.is_some_and(|own| !has_all_columns(plan, &own.live, self.source()));
                if lacks_columns {
                    let cause = "it uses columns of Parquet files that the live version does not read, so it cannot run as a shadow";
                    return self.fail(cause, pipeline);
                }
                if let Some(mut unit) = unit.unit(self.number(), false, |_| true) {
                    // This version may have had more ticks.
                    let place = |moment: Moment| (moment.position, moment.beat);
                    unit.last = std::cmp::max_by_key(self.last, unit.last, |last| place(*last));
                    self.run_unit(unit, pipeline);
                }
            }
        }
    }
}
