//! At least once: a thread sends whatever has gathered while it sent the messages before.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow, bail};
use plimsoll_shares::{Stopwatch, lock};

use crate::Waker;
use crate::kafka::producer::{Producer, RetryActions};
use crate::kafka::{Destination, Message, MetadataClient, Outbox};

pub struct Sender {
    shared: Arc<Shared>,
    /// Runs while the broker is waited for.
    waited: Arc<Stopwatch>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    waiting: Outbox,
    /// How many messages it has been given, and how many of them have arrived.
    given: u64,
    delivered: u64,
    error: Option<String>,
    is_dropped: bool,
}

impl Shared {
    fn wait_until(&self, holds: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>> {
        let waits = |state: &mut State| state.error.is_none() && !holds(state);
        let state = self.changed.wait_while(lock(&self.state), waits);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        state.error.clone().map_or(Ok(state), |error| Err(anyhow!(error)))
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    /// Runs until the [`Sender`] is dropped.
    fn keep_sending(&self, producer: &mut Producer) -> Result<()> {
        loop {
            let mut state =
                self.wait_until(|state| state.is_dropped || state.delivered < state.given)?;
            if state.is_dropped {
                return Ok(());
            }
            let (outbox, given) = (state.waiting.take(), state.given);
            drop(state);
            self.changed.notify_all();
            deliver(producer, outbox.bytes())?;
            self.change(|state| state.delivered = given);
        }
    }
}

/// After a refusal it goes back to the first message that is owed, so that each key's last stays last.
fn deliver(producer: &mut Producer, outbox: &[u8]) -> Result<()> {
    let (mut start, mut actions) = (0, RetryActions::new());
    loop {
        producer.destination.fence.wait_for_lease()?;
        match producer.send(outbox, start..outbox.len(), &mut actions) {
            Ok(()) => return Ok(()),
            Err(failure) if failure.is_adjusted => start = failure.place,
            Err(failure) => bail!(producer.describe(&failure.error)),
        }
        producer.replace_client()?;
    }
}

impl Sender {
    /// The waker is called if a message cannot be delivered.
    pub fn open(
        destination: &Destination,
        waiting: Outbox,
        waited: Arc<Stopwatch>,
        waker: Waker,
    ) -> Result<Self> {
        MetadataClient::new(&destination.topic, "plimsoll", true)?
            .connect(&destination.patience)?;
        let mut producer = Producer::new(destination, None)?;
        let state = State { waiting, given: 0, delivered: 0, error: None, is_dropped: false };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() });
        let own = shared.clone();
        let send = move || {
            if let Err(error) = own.keep_sending(&mut producer) {
                own.change(|state| state.error = Some(error.to_string()));
                waker();
            }
        };
        let thread = std::thread::Builder::new().name("kafka".into()).spawn(send);
        thread.map_err(|error| anyhow!("cannot start a thread: {error}"))?;
        Ok(Self { shared, waited })
    }

    /// Waits while the outbox is full, which is how a slow broker slows the sources.
    pub fn send(&self, message: Message) -> Result<()> {
        let mut state = lock(&self.shared.state);
        if state.waiting.fullness() > 0 {
            drop(state);
            let wait = || self.shared.wait_until(|state| state.waiting.fullness() == 0).map(drop);
            plimsoll_shares::aside(|| self.waited.time(wait))?;
            state = lock(&self.shared.state);
        }
        if state.waiting.bytes().is_empty() {
            self.shared.changed.notify_all();
        }
        state.given += 1;
        state.waiting.push(message).map_err(|exceeded| anyhow!(exceeded.advice()))
    }

    /// Returns a function that waits until all messages so far are delivered.
    pub fn seal(&self) -> impl FnOnce() -> Result<()> + Send + use<> {
        let (shared, waited) = (self.shared.clone(), self.waited.clone());
        let given = lock(&shared.state).given;
        move || waited.time(|| shared.wait_until(|state| state.delivered >= given).map(drop))
    }

    /// Whether sending has failed.
    pub fn check(&self) -> Result<()> {
        lock(&self.shared.state).error.clone().map_or(Ok(()), |error| Err(anyhow!(error)))
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.shared.change(|state| state.is_dropped = true);
    }
}
