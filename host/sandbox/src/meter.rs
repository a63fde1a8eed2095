//! Measures an instance's memory and time, and holds it to its limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use plimsoll_plan::Size;
use plimsoll_shares::Claim;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::ResourceLimiter;

use crate::call::Violation;
use crate::footprint::MAX_STACK_BYTES;

/// Each memory reserves 4 GiB of address space, whatever its size.
const MAX_MEMORIES: usize = 8;
const MAX_INSTANCES: usize = 500;
const MAX_TABLES: usize = 100;

/// What the host sets aside for any instance: its part of the worker's stack, and WASI's resources. The tenant
/// pays for that, but it is not the guest's to choose, so the `memory` limit leaves it out.
const HOST_BYTES: usize = MAX_STACK_BYTES + (256 << 10);

pub(crate) struct MemoryMeter {
    limit: Size,
    pub used: usize,
    /// This instance's claim on the tenant's memory.
    claim: Claim,
}

impl MemoryMeter {
    pub fn new(limit: Size, claim: Claim) -> Self {
        Self { limit, used: 0, claim }
    }

    /// Called before the instance is made, with what that takes beside its memories and tables.
    pub fn start(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.grow(0, bytes, None, 1).map(drop)
    }

    /// Traps, where refusing would let the guest turn the limit into some other error.
    fn grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        let used = desired.saturating_sub(current).saturating_mul(unit).saturating_add(self.used);
        if used > self.limit.0 {
            return Err(Violation::Memory(self.limit).into());
        }
        let fits = maximum.is_none_or(|maximum| desired <= maximum);
        if fits {
            self.claim
                .try_set(used.saturating_add(HOST_BYTES) as u64)
                .map_err(Violation::Ceiling)?;
            self.used = used;
        }
        Ok(fits)
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}

/// Reading a thread's CPU time costs more than most calls do, so the count starts at the first
/// epoch that finds the call still running.
#[derive(Default)]
pub(crate) struct CpuMeter {
    allowance: plimsoll_time::Duration,
    started: Option<Duration>,
}

impl CpuMeter {
    pub fn start(&mut self, allowance: plimsoll_time::Duration) {
        *self = Self { allowance, started: None };
    }

    /// Whether an earlier epoch has found this call running.
    pub fn is_long_call(&self) -> bool {
        self.started.is_some()
    }

    pub fn check(&mut self) -> Result<(), Violation> {
        let now = clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or(Duration::ZERO);
        let used = now.saturating_sub(*self.started.get_or_insert(now));
        if used.as_millis() >= u128::from(self.allowance.0.unsigned_abs()) {
            return Err(Violation::CallTime(self.allowance));
        }
        Ok(())
    }
}

/// Adds up the time that an instance runs for.
///
/// Its clock moves only every few milliseconds, and costs next to nothing to read. Most calls count for
/// nothing and a few for a whole tick, which comes out right over many.
pub(crate) struct RunMeter {
    nanoseconds: Option<Arc<AtomicU64>>,
    since: Duration,
}

fn coarse_clock() -> Duration {
    #[cfg(target_os = "linux")]
    const CLOCK: ClockId = ClockId::MonotonicCoarse;
    #[cfg(not(target_os = "linux"))]
    const CLOCK: ClockId = ClockId::Monotonic;
    clock_gettime(CLOCK).try_into().unwrap_or_default()
}

impl RunMeter {
    pub fn new(nanoseconds: Option<Arc<AtomicU64>>) -> Self {
        Self { nanoseconds, since: Duration::ZERO }
    }

    #[inline]
    pub fn start(&mut self) {
        if self.nanoseconds.is_some() {
            self.since = coarse_clock();
        }
    }

    #[inline]
    pub fn stop(&mut self) {
        if let Some(total) = &self.nanoseconds
            && let time @ 1.. = coarse_clock().saturating_sub(self.since).as_nanos() as u64
        {
            total.fetch_add(time, Ordering::Relaxed);
        }
    }
}
