//! Bounds the nesting of stored accumulators. A savepoint may be anyone's, and could overflow the stack of a whole host.

use std::cell::Cell;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// For the accumulator within one of distinct values, which never holds a further one.
pub(super) fn once<'a, D: Deserializer<'a>, T: Deserialize<'a>>(from: D) -> Result<T, D::Error> {
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    if IS_INSIDE.replace(true) {
        return Err(D::Error::custom("an accumulator of distinct values holds another"));
    }
    let inner = T::deserialize(from);
    IS_INSIDE.set(false);
    inner
}

#[cfg(test)]
mod tests {
    use crate::sql::aggregate::accumulator::Accumulator;

    #[test]
    fn accumulators_that_nest_without_end_are_unreadable() {
        let stored = |accumulator| postcard::to_stdvec(&accumulator).unwrap();
        let plain = stored(Accumulator::Count(1));
        let distinct =
            stored(Accumulator::Distinct((Default::default(), Accumulator::Count(1)).into()));
        let nested = [distinct.strip_suffix(&plain[..]).unwrap().repeat(1_000_000), plain].concat();
        assert!(postcard::from_bytes::<Accumulator>(&nested).is_err());
        assert!(postcard::from_bytes::<Accumulator>(&distinct).is_ok());
    }
}
