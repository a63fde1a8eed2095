//! What another thread can ask of a running job.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use plimsoll_connectors::Waker;
use plimsoll_plan::Sink;
use plimsoll_shares::{Stopwatch, lock};

use crate::shadow::ShadowLog;

/// Work that has gone on this long is given up for a stop.
pub(crate) const STOP_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Control {
    /// When a stop was first asked for, and whether that was for a handover.
    stop: OnceLock<(Instant, bool)>,
    wants_checkpoint: AtomicBool,
    has_waiting_reader: AtomicBool,
    has_abandoned_call: AtomicBool,
    /// By what they write to, the time for which each sink is waited for.
    sink_waits: Mutex<BTreeMap<String, Arc<Stopwatch>>>,
    waker: Mutex<Option<Waker>>,
    shadow_log: Mutex<Option<Arc<ShadowLog>>>,
}

impl Control {
    /// The job takes a checkpoint, if it keeps any, and ends without firing anything.
    pub fn stop(&self) {
        self.stop.get_or_init(|| (Instant::now(), false));
        self.wake();
    }

    /// As [`stop`](Self::stop), but nothing is stored: a hosted job leaves a [`Handover`](crate::Handover).
    pub fn hand_over(&self) {
        self.stop.get_or_init(|| (Instant::now(), true));
        self.wake();
    }

    /// The job orders a checkpoint after this call, even if it is taking one already.
    pub fn checkpoint_now(&self) {
        self.wants_checkpoint.store(true, Ordering::Relaxed);
        self.wake();
    }

    /// Somebody waits for results that no checkpoint has yet. The next comes as soon as the job can afford it.
    pub fn checkpoint_soon(&self) {
        if !self.has_waiting_reader.swap(true, Ordering::Relaxed) {
            self.wake();
        }
    }

    /// From its next checkpoint on, the job records its rounds for a shadow, until the log is closed.
    pub fn record_in(&self, log: Arc<ShadowLog>) {
        *lock(&self.shadow_log) = Some(log);
        self.checkpoint_now();
    }

    /// A checkpoint has been ordered, which serves the requests so far. Returns the shadow's log for the rounds after it.
    pub(crate) fn note_order(&self) -> Option<Arc<ShadowLog>> {
        self.wants_checkpoint.store(false, Ordering::Relaxed);
        self.shadow_log()
    }

    pub(crate) fn shadow_log(&self) -> Option<Arc<ShadowLog>> {
        lock(&self.shadow_log).clone()
    }

    /// What the job is waiting to write to just now, such as "standard output".
    pub fn awaited_output(&self) -> Option<String> {
        let waits = lock(&self.sink_waits);
        waits.iter().find(|(_, waited)| waited.is_running()).map(|(target, _)| target.clone())
    }

    pub(crate) fn note_sink(&self, sink: &Sink, waited: &Arc<Stopwatch>) {
        lock(&self.sink_waits).insert(sink.destination(), waited.clone());
    }

    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.stop.get().is_some()
    }

    /// Between two runs. `false` if a stop has cut it short.
    pub fn pause(&self, time: Duration) -> bool {
        let (thread, started) = (std::thread::current(), Instant::now());
        self.wake_with(Arc::new(move || thread.unpark()));
        while let Some(left) = time.checked_sub(started.elapsed()).filter(|_| !self.is_stopping()) {
            std::thread::park_timeout(left);
        }
        !self.is_stopping()
    }

    fn wake(&self) {
        lock(&self.waker).iter().for_each(|wake| wake());
    }

    pub(crate) fn wake_with(&self, waker: Waker) {
        *lock(&self.waker) = Some(waker);
    }

    /// Since a stop was asked for.
    pub(crate) fn waited(&self) -> Option<Duration> {
        self.stop.get().map(|(since, _)| since.elapsed())
    }

    pub(crate) fn is_handing_over(&self) -> bool {
        self.stop.get().is_some_and(|(_, hands_over)| *hands_over)
    }

    pub(crate) fn wants_checkpoint(&self) -> bool {
        self.wants_checkpoint.load(Ordering::Relaxed)
    }

    pub(crate) fn has_waiting_reader(&self) -> bool {
        self.has_waiting_reader.load(Ordering::Relaxed)
    }

    pub(crate) fn note_cut(&self) {
        self.has_waiting_reader.store(false, Ordering::Relaxed);
    }

    /// Whether a guest's call is to be cut off. The failure that follows is then none of the job's.
    pub(crate) fn abandons_call(&self) -> bool {
        let abandons = self.waited().is_some_and(|waited| waited >= STOP_PATIENCE);
        if abandons {
            self.note_abandoned_call();
        }
        abandons
    }

    pub(crate) fn note_abandoned_call(&self) {
        self.has_abandoned_call.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_abandoned_call(&self) -> bool {
        self.has_abandoned_call.load(Ordering::Relaxed)
    }
}

#[test]
fn a_request_that_comes_while_a_checkpoint_is_cut_gets_the_next() {
    let control = Control::default();
    control.note_order();
    control.checkpoint_now();
    control.note_cut();
    assert!(control.wants_checkpoint());
    control.note_order();
    assert!(!control.wants_checkpoint());
}
