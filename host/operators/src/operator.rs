//! The one interface between a step's logic and the driver that runs it.

use plimsoll_batch::{Failure, Row, Run};
use plimsoll_state::{KeyedTable, Slot, Stored};
use plimsoll_time::{Domain, Duration, Now, Timestamp, Watermark, Window};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::upcoming::{Upcoming, lookahead_for};

/// A step's logic on one worker.
///
/// The driver merges the next records and shows them to [`prepare`](Self::prepare), where whatever can be done
/// for a whole batch is done. It then has each record processed in stream order, and fires the timers that come
/// due in between. It owns the keys, so the disk, checkpoints and handovers need nothing of an operator.
///
/// Each call does a bounded amount of work, so that the driver can pause between any two.
pub trait Operator {
    /// What it keeps for one key. `()` for a step that has no key.
    type State: Stored + Default;

    /// How many records it would like to be shown at a time.
    fn lookahead(&self) -> usize {
        lookahead_for(0)
    }

    /// Never changes a result.
    fn prepare(&mut self, _keys: &mut KeyedTable<Self::State>, _upcoming: &Upcoming) {}

    /// `row` is `upcoming`'s record `index`.
    fn process(
        &mut self,
        keys: &mut KeyedTable<Self::State>,
        record: (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure>;

    /// Processes the run's first records together, for as long as they emit nothing, set no timer and cannot fail.
    /// Returns how many that were. The run starts at `upcoming`'s record `index`.
    ///
    /// This is only for speed: it must do what [`process`](Self::process) would.
    #[inline(always)]
    fn process_run(
        &mut self,
        _keys: &mut KeyedTable<Self::State>,
        _run: (usize, Run),
        _watermark: Watermark,
    ) -> usize {
        0
    }

    /// Does some of what is due for a key. It is called again until it [finishes](KeyedTable::finish_wake) the wake.
    fn on_timer(
        &mut self,
        _keys: &mut KeyedTable<Self::State>,
        _wake: Wake,
        _out: &mut Collector,
    ) -> Result<(), Failure> {
        Ok(())
    }

    /// Keys are about to leave memory, so it must forget the slots that it holds. The upcoming records are not
    /// [prepared](Self::prepare) again.
    fn release_slots(&mut self, _keys: &mut KeyedTable<Self::State>) {}

    /// Whether the last record or timer has left something for [`emit_more`](Self::emit_more).
    fn has_more(&self) -> bool {
        false
    }

    fn emit_more(&mut self, _out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        Ok(())
    }

    /// How far the watermark that it passes on is behind its own.
    fn watermark_lag(&self) -> Duration {
        Duration::ZERO
    }

    /// What fires next, for people to read. With many keys it may be one that fires a little later.
    fn pending(&self, _keys: &KeyedTable<Self::State>, _now: Now) -> Option<Pending> {
        None
    }
}

/// A key that has asked to be woken at `time`, which has come.
#[derive(Clone, Copy)]
pub struct Wake {
    pub slot: Slot,
    pub domain: Domain,
    pub time: Timestamp,
    pub now: Now,
}

/// Work that failed after the record or timer that set it off.
#[derive(Debug)]
pub struct FailedEvent {
    pub key: Vec<u8>,
    pub work: FailedWork,
    pub failure: Failure,
}

#[derive(Debug)]
pub enum FailedWork {
    Firing(Window),
    /// A record that waited for the watermark.
    HeldRecord(Timestamp, Vec<u8>),
}

/// A window or timer that has yet to fire.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pending {
    pub domain: Domain,
    /// How far that domain's time must get.
    pub time: Timestamp,
    /// Cut to length.
    pub key: String,
    /// Its start and end, if it is a window.
    pub window: Option<(Timestamp, Timestamp)>,
}
