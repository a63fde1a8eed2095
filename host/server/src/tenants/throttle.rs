//! How much of the API one tenant may use.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use plimsoll_shares::{Quota, lock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, Result};

const MAX_REQUESTS_AT_ONCE: usize = 512;
const MAX_COMMANDS_AT_ONCE: usize = 8;
const MAX_LOOKUPS_AT_ONCE: usize = 4;
const MAX_BODY_BYTES_AT_ONCE: u64 = 512 << 20;

pub(crate) struct Throttle {
    /// The leaky bucket of requests: its level, and when that was worked out.
    debt: Mutex<(f64, Instant)>,
    requests: Arc<Semaphore>,
    /// Further commands wait, and take no thread meanwhile.
    pub commands: Arc<Semaphore>,
    /// The same for looks at keys and at usage, each of which can take some megabytes.
    pub lookups: Arc<Semaphore>,
    pub bodies: Quota,
}

impl Default for Throttle {
    fn default() -> Self {
        let bodies = Quota::default();
        bodies.set_limit(MAX_BODY_BYTES_AT_ONCE);
        Self {
            debt: Mutex::new((0.0, Instant::now())),
            requests: Arc::new(Semaphore::new(MAX_REQUESTS_AT_ONCE)),
            commands: Arc::new(Semaphore::new(MAX_COMMANDS_AT_ONCE)),
            lookups: Arc::new(Semaphore::new(MAX_LOOKUPS_AT_ONCE)),
            bodies,
        }
    }
}

impl Throttle {
    /// A second's worth may come at once. Hold the permit until the request is answered.
    pub fn admit(&self, per_second: u32) -> Result<OwnedSemaphorePermit> {
        let (debt, since) = &mut *lock(&self.debt);
        let forgiven = std::mem::replace(since, Instant::now()).elapsed().as_secs_f64()
            * f64::from(per_second);
        *debt = (debt.min(per_second.into()) - forgiven).max(0.0);
        if *debt + 1.0 > f64::from(per_second) {
            return Err(Error::busy(format!("the tenant may make {per_second} requests a second")));
        }
        *debt += 1.0;
        let crowded = |_| {
            Error::busy(format!(
                "the tenant has {MAX_REQUESTS_AT_ONCE} requests under way, which is the most"
            ))
        };
        self.requests.clone().try_acquire_owned().map_err(crowded)
    }
}
