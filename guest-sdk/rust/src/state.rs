//! State that the host keeps: per key for a process function, per partition for an extractor.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::Host;
use crate::link::HasHost;
use crate::{Context, Partition, Result};

/// What holds state: a [`Context`], a [`Partition`] or a [`TriggerContext`](crate::TriggerContext).
pub trait Stateful: HasHost {
    /// Deletes all of this key's or partition's state. Timers stay.
    fn clear_state(&mut self) {
        self.host_mut().clear();
    }

    /// The [`STATE_VERSION`](crate::Guest::STATE_VERSION) of the guest that wrote this state last.
    fn state_version(&self) -> u32 {
        self.host().state_version()
    }
}

impl Stateful for Context<'_> {}
impl Stateful for Partition<'_> {}

/// One named value, stored as JSON.
///
/// ```
/// # use plimsoll_sdk::{Context, Result, ValueState};
/// const VISITS: ValueState<u64> = ValueState::new("visits");
///
/// fn count_visit(context: &mut Context) -> Result {
///     let visits = VISITS.get(context)?.unwrap_or(0);
///     VISITS.set(context, &(visits + 1))
/// }
/// ```
pub struct ValueState<T> {
    name: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> ValueState<T> {
    /// `name` must differ from those of the function's other state.
    pub const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    /// `None` if the value was never set, or has been cleared.
    #[inline]
    pub fn get(&self, scope: &impl Stateful) -> Result<Option<T>> {
        let stored = scope.host().get(self.name.as_bytes());
        stored.map(|bytes| read(self.name, &bytes)).transpose()
    }

    /// Replaces the value. Fails for one that could not be read back, as JSON has no NaN or infinity.
    #[inline]
    pub fn set(&self, scope: &mut impl Stateful, value: &T) -> Result {
        scope.host_mut().put(self.name.as_bytes(), &|out| write(self.name, value, out))
    }

    /// Deletes the value. A key with no state and no timers takes no memory.
    pub fn clear(&self, scope: &mut impl Stateful) {
        scope.host_mut().delete(self.name.as_bytes());
    }
}

#[inline]
pub(crate) fn read<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T> {
    crate::json::from_slice(bytes)
        .map_err(|error| format!("state `{name}` cannot be read: {error}").into())
}

#[inline]
pub(crate) fn write<T: Serialize + DeserializeOwned>(
    name: &str,
    value: &T,
    out: &mut Vec<u8>,
) -> Result {
    let start = out.len();
    crate::json::append(out, value)?;
    // A float that JSON lacks has been written as `null`.
    if out[start..].windows(4).any(|word| word == b"null") {
        read_back::<T>(name, &out[start..])
    } else {
        Ok(())
    }
}

#[cold]
fn read_back<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result {
    let cause = |error| {
        format!("state `{name}` could not be read back; does it hold NaN or infinity? ({error})")
    };
    Ok(serde_json::from_slice::<T>(bytes).map(drop).map_err(cause)?)
}
