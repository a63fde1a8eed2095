//! What a guest can call, and the data behind it.

mod guest;
mod wasi;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use plimsoll_batch::{Failure, Origin};
use plimsoll_operators::process::{Effect, Effects, KeyState};
use plimsoll_shares::Claim;
use plimsoll_time::{Now, Timestamp, Watermark};
use wasmtime::Engine;
use wasmtime::component::Linker;

use self::wasi::Wasi;
use crate::call::Allowance;
use crate::environment::Environment;
use crate::meter::{CpuMeter, MemoryMeter, RunMeter};

/// Longer messages from a guest are cut.
pub(crate) const MAX_MESSAGE_BYTES: usize = 4096;

/// Effects that take more memory than this count towards the tenant's.
const USUAL_EFFECTS_BYTES: usize = 1 << 20;

/// One instance's store data.
pub(crate) struct Host {
    pub setup: Arc<Environment>,
    pub memory: MemoryMeter,
    pub cpu: CpuMeter,
    pub running: RunMeter,
    pub allowance: Allowance,
    pub state_version: u32,
    /// About how many bytes the guest has handed over in plain calls.
    pub handed_over: usize,
    pub plain_calls: usize,
    pub panic: Option<String>,
    pub event: EventData,
    /// Lent by the caller for the length of an event.
    pub state: KeyState,
    pub effects: Effects,
    /// Lent for the length of an event or a batch.
    pub broadcast: Arc<Mutex<KeyState>>,
    /// Whether another worker has the same event, and speaks for both.
    pub is_replica: bool,
    has_metrics: bool,
    effects_claim: Claim,
    log_claim: Claim,
    /// What takes `state` back to before the event, newest last.
    undo: Vec<Undo>,
    pub wasi: Wasi,
}

pub(crate) struct EventData {
    /// Empty for none, which no JSON is.
    pub key: Vec<u8>,
    pub timestamp: Option<Timestamp>,
    pub now: Now,
    pub origin: Option<Origin>,
    pub headers: Vec<u8>,
}

enum Undo {
    Entry { name: Vec<u8>, value: Option<Vec<u8>>, version: u32 },
    Whole(KeyState),
}

impl Host {
    pub fn new(setup: Arc<Environment>, generation: u64) -> Self {
        let now = Now { watermark: Watermark::NONE, clock: Timestamp(0), input_ended: false };
        Self {
            memory: MemoryMeter::new(setup.limits.memory, setup.memory.claim()),
            cpu: CpuMeter::default(),
            running: RunMeter::new(setup.run_time.clone()),
            allowance: Allowance::new(setup.guest.role.clone(), setup.limits),
            state_version: 0,
            handed_over: 0,
            plain_calls: 0,
            panic: None,
            event: EventData {
                key: Vec::new(),
                timestamp: None,
                now,
                origin: None,
                headers: Vec::new(),
            },
            state: KeyState::default(),
            effects: Effects::default(),
            broadcast: Arc::default(),
            is_replica: false,
            has_metrics: false,
            effects_claim: setup.memory.claim(),
            log_claim: setup.memory.claim(),
            undo: Vec::new(),
            wasi: Wasi::new(setup.log.clone(), setup.seed.for_wasi(generation)),
            setup,
        }
    }

    /// Accounts for the buffers that an event has grown, or frees them if it failed.
    #[inline]
    pub fn hold_effects<T>(&mut self, result: Result<T, Failure>) -> Result<T, Failure> {
        let Some(extra) = self.effects.capacity().checked_sub(USUAL_EFFECTS_BYTES) else {
            return result;
        };
        let claimed = self.effects_claim.try_set(extra as u64);
        let result = result.and_then(|value| {
            claimed.map(|()| value).map_err(|exceeded| Failure::Fatal(exceeded.advice()))
        });
        if result.is_err() {
            self.effects = Effects::default();
            self.effects_claim.set(0);
        }
        result
    }

    /// Accounts for a batch's log, which is kept until the next. Without room for it, its records get plain calls.
    pub fn hold_log(&mut self, log: Vec<u8>) -> Option<Vec<u8>> {
        let extra = log.capacity().saturating_sub(USUAL_EFFECTS_BYTES);
        if self.log_claim.try_set(extra as u64).is_ok() {
            return Some(log);
        }
        self.log_claim.set(0);
        None
    }

    /// Takes the event's metrics out of its effects, and passes them on if it has succeeded.
    pub fn settle_metrics(&mut self, keep: bool) {
        if !std::mem::take(&mut self.has_metrics) {
            return;
        }
        if keep && !self.is_replica {
            self.effects
                .list
                .iter()
                .for_each(|effect| self.effects.report(effect, &*self.setup.log));
        }
        self.effects.list.retain(|effect| !matches!(effect, Effect::Metric { .. }));
    }

    /// Keeps or undoes the event's writes to `state`. Returns whether any are kept.
    pub fn settle_state(&mut self, keep: bool) -> bool {
        let changed = keep && !self.undo.is_empty();
        for undo in self.undo.drain(..).rev().filter(|_| !keep) {
            match undo {
                Undo::Whole(state) => self.state = state,
                Undo::Entry { name, value, version } => {
                    self.state.set(&name, value.as_deref());
                    self.state.version = version;
                }
            }
        }
        changed
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.setup.peak_memory.fetch_max(self.memory.used, Ordering::Relaxed);
        self.setup.plain_calls.fetch_add(self.plain_calls, Ordering::Relaxed);
    }
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wasi::add_to_linker(&mut linker)?;
    guest::add_to_linker(&mut linker)?;
    Ok(linker)
}

/// A guest's text, cut to length.
pub(crate) fn message(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)].into()
}
