//! State with many values. Each is an entry of its own, named by the state, a zero byte and its key.

use std::borrow::Borrow;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::Host;
use crate::state::{read, write};
use crate::{Result, Stateful, ValueState};

pub(crate) fn prefix(name: &str) -> Vec<u8> {
    [name.as_bytes(), b"\0"].concat()
}

pub(crate) fn entry_name(name: &str, key: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    // With room for a usual key.
    let mut entry = Vec::with_capacity(name.len() + 32);
    entry.extend(name.bytes().chain([0]));
    crate::json::append(&mut entry, key)?;
    Ok(entry)
}

pub(crate) fn read_entries<K: DeserializeOwned, T: DeserializeOwned>(
    name: &str,
    stored: Vec<(Vec<u8>, Vec<u8>)>,
) -> Result<Vec<(K, T)>> {
    stored
        .iter()
        .map(|(entry, value)| Ok((read(name, &entry[name.len() + 1..])?, read(name, value)?)))
        .collect()
}

fn delete_all(name: &str, scope: &mut impl Stateful) {
    for (entry, _) in scope.host().scan(&prefix(name)) {
        scope.host_mut().delete(&entry);
    }
}

/// Values in the order in which they were added. Adding one does not read the others.
pub struct ListState<T> {
    name: &'static str,
    length: ValueState<usize>,
    values: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> ListState<T> {
    /// `name` must differ from those of the function's other state.
    pub const fn new(name: &'static str) -> Self {
        Self { name, length: ValueState::new(name), values: PhantomData }
    }

    /// Counts the values, without reading them.
    pub fn len(&self, scope: &impl Stateful) -> Result<usize> {
        Ok(self.length.get(scope)?.unwrap_or(0))
    }

    /// Adds a value at the end.
    pub fn push(&self, scope: &mut impl Stateful, value: &T) -> Result {
        let length = self.len(scope)?;
        let entry = format!("{}\0{length:016x}", self.name);
        scope.host_mut().put(entry.as_bytes(), &|out| write(self.name, value, out))?;
        self.length.set(scope, &(length + 1))
    }

    /// Reads them all.
    pub fn values(&self, scope: &impl Stateful) -> Result<Vec<T>> {
        let entries = scope.host().scan(&prefix(self.name));
        entries.iter().map(|(_, value)| read(self.name, value)).collect()
    }

    /// Deletes them all.
    pub fn clear(&self, scope: &mut impl Stateful) {
        delete_all(self.name, scope);
        self.length.clear(scope);
    }
}

/// A map, each entry stored apart. Keys are compared by their JSON text.
pub struct MapState<K, T> {
    name: &'static str,
    entries: PhantomData<fn() -> (K, T)>,
}

impl<K: DeserializeOwned, T: Serialize + DeserializeOwned> MapState<K, T> {
    /// `name` must differ from those of the function's other state.
    pub const fn new(name: &'static str) -> Self {
        Self { name, entries: PhantomData }
    }

    /// `None` if the key is absent.
    pub fn get<Q: Serialize + ?Sized>(&self, scope: &impl Stateful, key: &Q) -> Result<Option<T>>
    where
        K: Borrow<Q>,
    {
        scope
            .host()
            .get(&entry_name(self.name, key)?)
            .map(|value| read(self.name, &value))
            .transpose()
    }

    /// Adds or replaces an entry.
    pub fn insert<Q: Serialize + ?Sized>(
        &self,
        scope: &mut impl Stateful,
        key: &Q,
        value: &T,
    ) -> Result
    where
        K: Borrow<Q>,
    {
        scope.host_mut().put(&entry_name(self.name, key)?, &|out| write(self.name, value, out))
    }

    /// Does nothing if the key is absent.
    pub fn remove<Q: Serialize + ?Sized>(&self, scope: &mut impl Stateful, key: &Q) -> Result
    where
        K: Borrow<Q>,
    {
        scope.host_mut().delete(&entry_name(self.name, key)?);
        Ok(())
    }

    /// Reads them all, in the order of their keys' JSON text.
    pub fn entries(&self, scope: &impl Stateful) -> Result<Vec<(K, T)>> {
        read_entries(self.name, scope.host().scan(&prefix(self.name)))
    }

    /// Deletes every entry.
    pub fn clear(&self, scope: &mut impl Stateful) {
        delete_all(self.name, scope);
    }
}
