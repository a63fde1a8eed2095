//! Keeps a job that may have a successor from writing to its sinks.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use plimsoll_shares::lock;

use crate::Waker;
use crate::store::StoreError;
use crate::store::client::{Client, Outage};

/// How long a successor watches a lease stand still before it takes over.
pub(super) const TERM: Duration = Duration::from_secs(5);

/// What is left of the term for a write that has passed the fence.
const MARGIN: Duration = Duration::from_secs(1);

/// Its clones are the same fence. The default is always open, for a store that has a real lock.
#[derive(Clone, Default)]
pub struct Fence(Option<Arc<LeasedFence>>);

struct LeasedFence {
    client: Arc<Client>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When the last renewal that is known to have worked was sent.
    renewed_at: Option<BothClocks>,
    /// Why the last renewal failed, if it did.
    failure: Option<String>,
    is_closed: bool,
    waker: Option<Waker>,
}

/// A moment on both the monotonic and the wall clock, as the first stands still while the machine sleeps.
#[derive(Clone, Copy)]
pub(super) struct BothClocks(Instant, SystemTime);

impl BothClocks {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

impl Fence {
    pub(super) fn of(client: &Arc<Client>) -> Self {
        Self(Some(Arc::new(LeasedFence { client: client.clone(), state: Mutex::default() })))
    }

    /// Call this just before each write. It waits while the lease may have run out.
    pub fn wait_for_lease(&self) -> Result<(), StoreError> {
        let Some(leased) = &self.0 else { return Ok(()) };
        let mut outage = Outage::begin();
        loop {
            self.check()?;
            let state = lock(&leased.state);
            if state.renewed_at.is_some_and(|at| at.elapsed() < TERM - MARGIN) {
                return Ok(());
            }
            let cause = state.failure.clone().unwrap_or_else(|| "no answer".into());
            drop(state);
            if !outage.keeps_waiting(&leased.client, &cause) {
                return Err(StoreError::NotRenewed { url: leased.client.url.clone(), cause });
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Whether the lease is known to be lost. It never waits.
    pub fn check(&self) -> Result<(), StoreError> {
        match &self.0 {
            Some(leased) if lock(&leased.state).is_closed => {
                Err(StoreError::TakenOver { url: leased.client.url.clone() })
            }
            _ => Ok(()),
        }
    }

    pub fn wake_on_loss(&self, waker: Waker) {
        self.change(|state| state.waker = Some(waker));
    }

    pub(super) fn extend(&self, asked_at: BothClocks) {
        self.change(|state| (state.renewed_at, state.failure) = (Some(asked_at), None));
    }

    pub(super) fn note_failure(&self, cause: String) {
        self.change(|state| state.failure = Some(cause));
    }

    pub(super) fn close(&self) {
        self.change(|state| {
            state.is_closed = true;
            state.waker.take().iter().for_each(|wake| wake());
        });
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        if let Some(leased) = &self.0 {
            change(&mut lock(&leased.state));
        }
    }
}
