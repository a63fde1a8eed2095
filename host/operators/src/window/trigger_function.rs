//! The user's side of a window's `trigger`.

use plimsoll_batch::{Failure, Record};
use plimsoll_time::{Domain, Now, Timestamp, Window};

use crate::process::{Effects, KeyState};

/// What a trigger is called for.
#[derive(Clone, Copy)]
pub enum TriggerEvent<'a> {
    /// With the time that has put it in the window.
    Record(&'a Record<'a>, Timestamp),
    Timer {
        key: &'a [u8],
        time: Timestamp,
        domain: Domain,
    },
}

/// Flink's `TriggerResult`.
#[derive(Clone, Copy, Default)]
pub struct Action {
    pub fires: bool,
    pub purges: bool,
}

pub trait TriggerFunction {
    /// It writes to `state` itself, and lists its timers in `effects`. On a failure it leaves `state` as it found it.
    fn call(
        &mut self,
        event: TriggerEvent,
        window: Window,
        now: Now,
        state: &mut KeyState,
        effects: &mut Effects,
    ) -> Result<Action, Failure>;

    /// Adds a later session's state to that of an earlier one.
    fn merge(&mut self, earlier: &mut KeyState, later: &KeyState, now: Now) -> Result<(), Failure>;
}
