//! An `http` source's records, from when they are posted until no checkpoint needs them.
//!
//! Posts that come while the disk is busy wait, and are then written and synced together. The job
//! sees only what has been synced, so no checkpoint is ahead of the disk.

mod frame;
mod keys;
mod reader;
mod recovery;
mod waiting;
mod writing;

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex};

use plimsoll_plan::Size;
use plimsoll_shares::{Exceeded, Quota, lock};
use serde::{Deserialize, Serialize};

use self::frame::HEADER_BYTES;
pub use self::frame::{BadLine, MAX_POST, Post};
use self::keys::Keys;
pub use self::keys::MAX_KEYS;
use self::waiting::Count;
use self::writing::Writing;
use crate::Waker;
use crate::segments::Segments;

/// A post is refused if it would leave more than this that the job has not read.
pub const MAX_BACKLOG: Size = Size(2 * MAX_POST.0);

/// On top of that, so that two of the largest posts fit with their headers and their last line ends.
const FRAMING_BYTES: usize = 2 * (HEADER_BYTES + 1);

/// Savepoints keep this much of the posts since, or this part of their tenant's disk if that is less.
const WANTED_BYTES: u64 = 64 << 20;
const WANTED_PART: u64 = 16;

/// A place between two records. Its serialized form is part of the checkpoint format.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct QueuePosition {
    /// The offset of a frame, and how many bytes of its lines come before the place.
    frame: u64,
    taken: usize,
    pub records: u64,
}

#[derive(Clone, Copy)]
pub struct Receipt {
    pub records: u32,
    /// An earlier post had its key, so it was not added.
    pub is_repeat: bool,
}

#[derive(Clone)]
pub enum Refusal {
    /// The backlog is full. It has the bytes that are waiting, and the bytes of this post.
    Full(u64, u64),
    Closed,
    /// An earlier post had its key, and other records.
    KeyReused,
    NoRoom(Exceeded),
    /// There is no memory for the post's idempotency key.
    NoMemory(Exceeded),
    Unwritable(String),
}

pub type Answer = Box<dyn FnOnce(Result<Receipt, Refusal>) + Send>;

pub struct Queue {
    /// Never held while the disk is waited for.
    state: Mutex<State>,
    room_wanted: AtomicU64,
    settled: Condvar,
    /// Where both are held, this is taken first.
    writing: Mutex<Writing>,
    counted: Mutex<Count>,
}

struct State {
    /// The queue's files, as far as they have been synced.
    segments: Segments,
    waiting: Vec<(Post, Answer)>,
    unsynced_bytes: u64,
    is_flushing: bool,
    is_closed: bool,
    /// Whether somebody is to call [`Queue::shrink_keys`].
    is_shrink_scheduled: bool,
    /// Whether it had no folder when it was opened, and has not been read since.
    was_missing: bool,
    /// The frame that the job has come to.
    read_to: u64,
    /// Where the newest checkpoints stand, oldest first.
    cuts: VecDeque<QueuePosition>,
    waker: Option<Waker>,
}

impl Queue {
    pub fn open(folder: &Path, disk: &Quota, memory: &Quota) -> io::Result<Self> {
        let was_missing = !folder.is_dir();
        let mut segments = Segments::open(folder, "posts", disk)?;
        let mut keys = Keys::open(folder, disk, memory)?;
        recovery::recover(&mut segments, &mut keys)?;
        let writing = Mutex::new(Writing { keys, open: None });
        let state = State {
            read_to: segments.start(),
            segments,
            waiting: Vec::new(),
            unsynced_bytes: 0,
            is_flushing: false,
            is_closed: false,
            is_shrink_scheduled: false,
            was_missing,
            cuts: VecDeque::new(),
            waker: None,
        };
        Ok(Self {
            state: Mutex::new(state),
            room_wanted: AtomicU64::new(0),
            settled: Condvar::new(),
            writing,
            counted: Mutex::default(),
        })
    }

    /// `answer` is called once the post is on the disk, or cannot be put there. If this returns `true`,
    /// the caller must have [`flush`](Self::flush) run.
    pub fn submit(&self, post: Post, answer: Answer) -> Result<bool, Refusal> {
        let (mut state, bytes) = (lock(&self.state), post.frame.len() as u64);
        if state.is_closed {
            drop(state);
            answer(Ok(self.receipt_for_repeat(&post).ok_or(Refusal::Closed)?));
            return Ok(false);
        }
        if state.backlog() + bytes > (MAX_BACKLOG.0 + FRAMING_BYTES) as u64 {
            return Err(Refusal::Full(state.backlog(), bytes));
        }
        state.waiting.push((post, answer));
        state.unsynced_bytes += bytes;
        Ok(!std::mem::replace(&mut state.is_flushing, true))
    }

    /// Says that a post with a key comes. If this returns `true`, the caller must have
    /// [`shrink_keys`](Self::shrink_keys) run every few seconds, until that returns `true`.
    pub fn expect_key(&self) -> bool {
        !std::mem::replace(&mut lock(&self.state).is_shrink_scheduled, true)
    }

    /// Frees the table of keys if no post has needed it since the last call. Returns whether it has.
    pub fn shrink_keys(&self) -> bool {
        let is_in_use = lock(&self.writing).keys.shrink_if_idle();
        let mut state = lock(&self.state);
        state.is_shrink_scheduled = is_in_use || state.is_flushing;
        !state.is_shrink_scheduled
    }

    /// The bytes that have been accepted and not read.
    pub fn backlog(&self) -> u64 {
        lock(&self.state).backlog()
    }

    /// The offsets of the posts that have been accepted and not read.
    pub fn unread(&self) -> std::ops::Range<u64> {
        let state = lock(&self.state);
        state.read_to..state.read_to + state.backlog()
    }

    /// Whether it still holds posts that the job has read.
    pub fn has_read_posts(&self) -> bool {
        let state = lock(&self.state);
        state.segments.start() < state.read_to
    }

    /// Refuses further posts, and waits until those that it has taken are answered.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        drop(self.settled.wait_while(state, |state| state.is_flushing));
    }

    pub fn reopen(&self) {
        lock(&self.state).is_closed = false;
    }

    /// Says where the newest checkpoint stands, while no job reads the queue.
    pub fn rewind(&self, place: QueuePosition) {
        let mut state = lock(&self.state);
        // If a frame that was half read has been deleted, no other may take its offset.
        let is_gone = place.taken > 0 && place.frame >= state.segments.end();
        state.read_to = place.frame + u64::from(is_gone);
        if state.cuts.is_empty() {
            state.cuts.push_back(place);
        }
    }

    /// Whether a job can read on from `place`, which may be anyone's.
    pub fn has_posts_from(&self, place: QueuePosition) -> bool {
        let segments = &lock(&self.state).segments;
        (segments.start()..=segments.end()).contains(&place.frame)
    }

    /// A checkpoint has been stored. Deletes what lies before the oldest of the `kept`, and before all that is
    /// `needed`. The posts since a `wanted` place stay too, while they are few.
    pub fn note_checkpoint(
        &self,
        place: QueuePosition,
        kept: usize,
        needed: &[QueuePosition],
        wanted: &[QueuePosition],
    ) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.cuts.push_back(place);
        if state.cuts.len() > kept {
            state.cuts.pop_front();
        }
        let room = WANTED_BYTES.min(state.segments.claim.quota().limit() / WANTED_PART);
        let affordable = state.segments.end().saturating_sub(room).max(state.segments.start());
        let wanted = wanted.iter().filter(|place| place.frame >= affordable);
        // After a rewind, the newest is not the furthest.
        let oldest = state.cuts.iter().chain(needed).chain(wanted).map(|place| place.frame).min();
        let oldest = oldest.unwrap_or(place.frame);
        let list = &state.segments.list;
        let is_done = |first: &std::ops::Range<u64>| {
            (!first.is_empty() || list.len() > 1) && first.end <= oldest
        };
        if state.cuts.len() < kept || !list.front().is_some_and(is_done) {
            return Ok(());
        }
        drop(state);
        self.delete_before(oldest)
    }

    /// The free disk that the posts would need which were refused for lack of it since the last call.
    pub fn take_room_wanted(&self) -> u64 {
        self.room_wanted.swap(0, Ordering::Relaxed)
    }
}

impl State {
    fn backlog(&self) -> u64 {
        self.unread_bytes() + self.unsynced_bytes
    }

    fn unread_bytes(&self) -> u64 {
        let unread = self.segments.list.iter().rev().take_while(|each| each.end > self.read_to);
        unread.map(|each| each.end - each.start.max(self.read_to)).sum()
    }
}
