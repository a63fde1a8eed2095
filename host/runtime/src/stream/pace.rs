//! What a worker asks of the expressions that it runs.

use std::time::Duration;

use plimsoll_expr::Pace;
use rustix::time::{ClockId, clock_gettime};

use crate::context::Context;

pub(crate) fn pace(context: &Context) -> Pace {
    Pace { call_time: context.plan().limits.call_time, pause }
}

fn pause() -> Duration {
    plimsoll_shares::give_way();
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
