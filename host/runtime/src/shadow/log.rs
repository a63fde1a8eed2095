//! All that a live job, its shadow and their host share: the log of the live job's rounds, and how far each has got in it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use plimsoll_connectors::Waker;
use plimsoll_connectors::frames::FrameLog;
use plimsoll_plan::Size;
use plimsoll_shares::{Quota, lock};
use plimsoll_time::Watermark;

use crate::shadow::counterparts::Watermarks;
use crate::shadow::diff::Diff;
use crate::shadow::entries::ShadowMark;
use crate::shadow::output::SinkChanges;

/// A shadow whose log grows longer than this is given up.
const MOST_BEHIND: Size = Size(2 << 30);

/// Checkpoints can follow each other within milliseconds. A shadow that woke for each would compete with the delivery of its results.
const WAKE_PERIOD: Duration = Duration::from_millis(200);

const LOG_FOLDER: &str = "log";

pub struct ShadowLog {
    pub(crate) id: u64,
    folder: PathBuf,
    pub(super) frames: FrameLog,
    /// It is read for each result, so it needs no lock.
    is_closed: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    /// The position at the live job's newest checkpoint. The shadow reads no further, as a crash would take that back.
    pub committed: Option<u64>,
    /// How far `diff` goes.
    compared: Option<u64>,
    diff: Diff,
    pub promotion: Option<PromotionPhase>,
    pub hold: Option<Hold>,
    /// The shadow leaves these as it hands its state over.
    pub corrections: SinkChanges,
    failure: Option<String>,
    waker: Option<Waker>,
    woken_at: Option<Instant>,
}

impl State {
    /// How far the shadow may read.
    pub fn readable(&self) -> u64 {
        match self.promotion {
            Some(PromotionPhase::Meeting(position) | PromotionPhase::HandOver(position, _)) => {
                position
            }
            _ => self.hold.map(|hold| hold.position).or(self.committed).unwrap_or(0),
        }
    }
}

/// The phases of a promotion, in their order. From `Meeting` on, the shadow reads beyond the live job's checkpoint.
#[derive(Clone)]
pub(super) enum PromotionPhase {
    Announced,
    /// The live job reads no more, and waits for the shadow to reach this position.
    Meeting(u64),
    /// The shadow has, and these steps of the live job are behind.
    Met(Vec<(usize, Watermark)>),
    /// The live job has stopped at this position. The shadow moves up to its watermarks, if they are given.
    HandOver(u64, Option<Watermarks>),
}

/// The shadow reads no further than `position`.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub position: u64,
    pub phase: HoldPhase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HoldPhase {
    /// With the position at which a live run has begun since.
    Waiting(Option<u64>),
    Stopping,
    Reached,
}

impl ShadowLog {
    /// How long a promotion holds the live job up for a shadow that is slow, before it is given up.
    pub const LONGEST_PAUSE: Duration = Duration::from_secs(10);

    /// `id` must differ from those of the job's earlier shadows.
    pub fn open(folder: &Path, id: u64, disk: &Quota) -> io::Result<Self> {
        Ok(Self {
            id,
            folder: folder.into(),
            frames: FrameLog::open(&folder.join(LOG_FOLDER), disk)?,
            is_closed: false.into(),
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    /// The folder of the shadow's own checkpoints.
    pub fn checkpoints(&self) -> PathBuf {
        self.folder.join("checkpoints")
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let waker = state.waker.clone();
        drop(state);
        waker.inspect(|wake| wake());
        self.changed.notify_all();
    }

    /// The shadow has compared all up to `position`.
    pub(super) fn report(&self, diff: Diff, position: u64) {
        let mut state = self.state();
        (state.diff, state.compared) = (diff, Some(position));
        drop(state);
        self.changed.notify_all();
    }

    pub(super) fn wake_with(&self, waker: Waker) {
        self.state().waker = Some(waker);
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.is_closed.load(Ordering::Relaxed)
    }

    /// The live job records no more, and the shadow stops. Only the first cause is kept.
    pub fn close(&self, cause: &str) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.update(|state| _ = state.failure.get_or_insert_with(|| cause.into()));
    }

    pub fn failure(&self) -> Option<String> {
        self.state().failure.clone()
    }

    /// The live job goes on whatever becomes of this.
    pub(super) fn append(&self, kind: u8, payload: &[u8]) {
        let span = self.frames.span();
        if span.end - span.start > MOST_BEHIND.0 as u64 {
            self.close(&format!(
                "it has fallen {MOST_BEHIND} of records and results behind the live job\n  give it more workers, or try it when the job has less to do"
            ));
        } else if self.is_open() {
            self.check(self.frames.append(kind, payload));
        }
    }

    fn check(&self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.close(&format!("the records for it cannot be kept: {error}"));
        }
    }

    /// Whether the checkpoint that the shadow starts from has been taken.
    pub(crate) fn has_begun(&self) -> bool {
        self.state().committed.is_some()
    }

    /// Goes back to where a new run of the live job starts.
    pub(crate) fn rewind(&self, mark: Option<&ShadowMark>) {
        let committed = self.state().committed;
        match mark.filter(|mark| mark.id == self.id && Some(mark.position) >= committed) {
            Some(mark) => self.check(self.frames.cut_back(mark.position)),
            None => self.close(
                "the live job has gone back to an earlier state, or could not record for it",
            ),
        }
    }

    /// Forgets the rounds of a run that has ended before the shadow's first checkpoint.
    pub(crate) fn clear(&self) {
        self.check(self.frames.cut_back(0));
    }

    pub(crate) fn commit(&self, position: u64) {
        let mut state = self.state();
        state.committed = Some(position);
        let is_due = state.woken_at.is_none_or(|time| time.elapsed() >= WAKE_PERIOD);
        drop(state);
        if is_due { self.wake_shadow() } else { self.changed.notify_all() }
    }

    pub(crate) fn wake_shadow(&self) {
        self.update(|state| state.woken_at = Some(Instant::now()));
    }

    /// The shadow has a checkpoint at `position`.
    pub(crate) fn release(&self, position: u64) {
        self.check(self.frames.delete_before(position));
    }

    /// For a log that is closed, once the shadow has stopped. What is left goes with the shadow's folder.
    pub fn delete_files(&self) {
        // The log goes first and without its lock, which the live job may still take.
        let folders = [self.folder.join(LOG_FOLDER), self.checkpoints()];
        folders.iter().for_each(|folder| _ = std::fs::remove_dir_all(folder));
        let _ = self.frames.cut_back(0);
    }

    /// How much the live job has recorded.
    pub fn end(&self) -> u64 {
        self.frames.span().end
    }

    /// The bytes that checkpoints have passed, and the shadow has not.
    pub fn backlog(&self) -> u64 {
        let state = self.state();
        state.committed.unwrap_or(0).saturating_sub(state.compared.unwrap_or(0))
    }

    /// `None` before the checkpoint that the shadow starts from.
    pub fn committed(&self) -> Option<u64> {
        self.state().committed
    }

    /// Waits until a checkpoint has reached `position`, or the log is closed. Returns whether one has.
    pub fn await_commit(&self, position: u64, most: Duration) -> bool {
        self.wait(most, |state| state.committed >= Some(position))
    }

    /// The same until the comparison has reached `position`.
    pub fn await_comparison(&self, position: u64, most: Duration) -> bool {
        self.wake_shadow();
        self.wait(most, |state| state.compared >= Some(position))
    }

    /// For a live job that is stopping. In a promotion, returns the watermarks that its steps must move up to.
    pub(crate) fn meet_shadow(&self) -> Vec<(usize, Watermark)> {
        let position = self.end();
        self.update(|state| {
            state.promotion.iter_mut().for_each(|own| *own = PromotionPhase::Meeting(position))
        });
        let has_met = |state: &State| !matches!(state.promotion, Some(PromotionPhase::Meeting(_)));
        plimsoll_shares::aside(|| self.wait(Self::LONGEST_PAUSE, has_met));
        match self.state().promotion.clone() {
            Some(PromotionPhase::Met(raises)) => raises,
            _ => Vec::new(),
        }
    }

    fn wait(&self, most: Duration, is_met: impl Fn(&State) -> bool) -> bool {
        let goes_on = |state: &mut State| !is_met(state) && state.failure.is_none();
        drop(self.changed.wait_timeout_while(self.state(), most, goes_on));
        is_met(&self.state())
    }

    pub fn diff(&self) -> Diff {
        self.state().diff.clone()
    }
}
