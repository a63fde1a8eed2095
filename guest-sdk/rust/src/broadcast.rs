//! State that one stream writes and every key reads.

use std::borrow::Borrow;
use std::fmt::Display;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::collections::{entry_name, prefix, read_entries};
use crate::host::{Destination, Host, encoded};
use crate::link::{HasHost, Link, has_host};
use crate::state::{read, write};
use crate::{Context, FromRecord, Guest, IntoRecord, Result, Timestamp};

/// Beside a process function, for a step with `broadcast`.
pub trait Broadcast: Guest {
    /// What each record of the broadcast stream is read as.
    type Update: FromRecord;

    /// Every worker calls this for its own copy of the state, so it must not use random numbers.
    fn on_broadcast(&self, update: Self::Update, context: &mut BroadcastContext) -> Result;
}

/// A process function's view of a broadcast record, which has no key.
pub struct BroadcastContext<'a> {
    pub(crate) host: Link<'a>,
}

has_host!(BroadcastContext);

impl BroadcastContext<'_> {
    /// The record's timestamp, if it has one.
    pub fn timestamp(&self) -> Option<Timestamp> {
        self.host.timestamp()
    }

    /// Emits a record to the main output, once however many workers there are.
    pub fn emit(&mut self, record: &(impl IntoRecord + ?Sized)) -> Result {
        self.host.emit_record(Destination::Main, record)
    }

    /// Emits a record to a side output, which the step's `outputs` must list.
    pub fn emit_to(&mut self, tag: &str, record: &(impl IntoRecord + ?Sized)) -> Result {
        self.host.emit_record(Destination::Tagged(tag), record)
    }

    /// Writes a line to the job's log.
    pub fn log(&mut self, message: impl Display) {
        self.host.log(&message.to_string());
    }
}

/// What can read broadcast state: a [`Context`] or a [`BroadcastContext`].
pub trait ReadsBroadcast: HasHost {}

impl ReadsBroadcast for Context<'_> {}
impl ReadsBroadcast for BroadcastContext<'_> {}

/// A map that all keys share. Only [`Broadcast::on_broadcast`] changes it.
pub struct BroadcastState<K, T> {
    name: &'static str,
    entries: PhantomData<fn() -> (K, T)>,
}

impl<K: DeserializeOwned, T: Serialize + DeserializeOwned> BroadcastState<K, T> {
    /// `name` must differ from those of the function's other broadcast state.
    pub const fn new(name: &'static str) -> Self {
        Self { name, entries: PhantomData }
    }

    /// `None` if the key is absent.
    pub fn get<Q: Serialize + ?Sized>(
        &self,
        scope: &impl ReadsBroadcast,
        key: &Q,
    ) -> Result<Option<T>>
    where
        K: Borrow<Q>,
    {
        let stored = scope.host().broadcast().get(&entry_name(self.name, key)?);
        stored.map(|value| read(self.name, &value)).transpose()
    }

    /// Reads them all, in the order of their keys' JSON text.
    pub fn entries(&self, scope: &impl ReadsBroadcast) -> Result<Vec<(K, T)>> {
        read_entries(self.name, scope.host().broadcast().scan(&prefix(self.name)))
    }

    /// Adds or replaces an entry.
    pub fn insert<Q: Serialize + ?Sized>(
        &self,
        context: &mut BroadcastContext,
        key: &Q,
        value: &T,
    ) -> Result
    where
        K: Borrow<Q>,
    {
        let value = encoded(&|out| write(self.name, value, out))?;
        context.host.broadcast().set(&entry_name(self.name, key)?, Some(&value));
        Ok(())
    }

    /// Does nothing if the key is absent.
    pub fn remove<Q: Serialize + ?Sized>(&self, context: &mut BroadcastContext, key: &Q) -> Result
    where
        K: Borrow<Q>,
    {
        context.host.broadcast().set(&entry_name(self.name, key)?, None);
        Ok(())
    }

    /// Deletes every entry.
    pub fn clear(&self, context: &mut BroadcastContext) {
        let state = context.host.broadcast();
        state.scan(&prefix(self.name)).iter().for_each(|(name, _)| state.set(name, None));
    }
}
