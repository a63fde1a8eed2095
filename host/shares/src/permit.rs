//! The CPU permit that this thread holds, if it works for a tenant.

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use crate::Share;

/// A thread keeps its permit for at least this long, as switching has a cost.
const MIN_TIME_SLICE: Duration = Duration::from_millis(6);

thread_local! {
    /// The share whose permit this thread holds, and since when.
    static PERMIT: Cell<Option<(Share, Instant)>> = const { Cell::new(None) };
}

/// Until this is dropped, the thread works on the share's time. It must call [`give_way`] every few
/// milliseconds, and wait only in [`aside`].
pub struct CpuPermit(PhantomData<*const ()>);

impl Share {
    /// Waits for a permit. The thread must not hold one already.
    pub fn take_seat(&self) -> CpuPermit {
        self.acquire();
        PERMIT.set(Some((self.clone(), Instant::now())));
        CpuPermit(PhantomData)
    }
}

impl Drop for CpuPermit {
    fn drop(&mut self) {
        if let Some((share, since)) = PERMIT.take() {
            share.release(since.elapsed());
        }
    }
}

/// Hands the permit to a tenant that is owed CPU time, if there is one, and waits for the next.
pub fn give_way() {
    let Some((share, mut since)) = PERMIT.take() else { return };
    let time = since.elapsed();
    if time >= MIN_TIME_SLICE {
        share.renew(time);
        since = Instant::now();
    }
    PERMIT.set(Some((share, since)));
}

/// Releases the permit while `wait` blocks.
pub fn aside<T>(wait: impl FnOnce() -> T) -> T {
    let Some((share, since)) = PERMIT.take() else { return wait() };
    share.release(since.elapsed());
    let result = wait();
    share.acquire();
    PERMIT.set(Some((share, Instant::now())));
    result
}
