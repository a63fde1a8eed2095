//! A limit on bytes of memory, state or disk, which all of a tenant's jobs share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use plimsoll_plan::Size;

/// Its clones are the same quota. The default has no limit.
#[derive(Clone)]
pub struct Quota(Arc<Counter>, Option<Arc<Gauge>>);

struct Counter {
    name: &'static str,
    limit: AtomicU64,
    gauge: Gauge,
    /// The quota whose room is its limit.
    above: Option<Quota>,
}

/// The bytes in use, and the most that there have been since that was last asked.
#[derive(Default)]
struct Gauge {
    used: AtomicU64,
    peak: AtomicU64,
}

impl Gauge {
    /// A negative change wraps around.
    fn add(&self, change: u64) {
        self.note(self.used.fetch_add(change, Relaxed).wrapping_add(change));
    }

    fn note(&self, used: u64) {
        if used > self.peak.load(Relaxed) {
            self.peak.fetch_max(used, Relaxed);
        }
    }
}

/// A part of a quota, which is given back when this is dropped.
#[derive(Default)]
pub struct Claim {
    quota: Quota,
    held: u64,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the tenant's `{name}` ceiling of {limit} is used up")]
pub struct Exceeded {
    name: &'static str,
    limit: Size,
}

impl Exceeded {
    pub const REMEDY: &str = "remove a job, or ask the administrator to raise the ceiling";

    /// The message, followed by the remedy.
    pub fn advice(self) -> String {
        format!("{self}; {}", Self::REMEDY)
    }
}

impl Default for Quota {
    fn default() -> Self {
        Self::unlimited("")
    }
}

impl Quota {
    /// `name` is what messages call it.
    pub fn unlimited(name: &'static str) -> Self {
        Self(
            Arc::new(Counter {
                name,
                limit: u64::MAX.into(),
                gauge: Gauge::default(),
                above: None,
            }),
            None,
        )
    }

    /// The same quota, which also keeps count of the claims that are made through it and its clones.
    pub fn metered(&self) -> Self {
        Self(self.0.clone(), Some(Arc::default()))
    }

    /// The most that has been in use since the last call. For a [metered](Self::metered) quota, that is by its own claims.
    pub fn take_peak(&self) -> u64 {
        let Gauge { used, peak } = self.1.as_deref().unwrap_or(&self.0.gauge);
        peak.swap(0, Relaxed).max(used.load(Relaxed))
    }

    /// A quota that has whatever this one does not use. So its claims never make one of this quota's fail.
    pub fn spare(&self) -> Self {
        let above = Some(self.clone());
        Self(
            Arc::new(Counter {
                name: self.0.name,
                limit: 0.into(),
                gauge: Gauge::default(),
                above,
            }),
            None,
        )
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn limit(&self) -> u64 {
        self.0.above.as_ref().map_or_else(|| self.0.limit.load(Relaxed), Self::room)
    }

    /// What is already held stays held.
    pub fn set_limit(&self, limit: u64) {
        self.0.limit.store(limit, Relaxed);
    }

    pub fn used(&self) -> u64 {
        self.0.gauge.used.load(Relaxed)
    }

    pub fn room(&self) -> u64 {
        self.limit().saturating_sub(self.used())
    }

    pub fn exceeded(&self) -> Exceeded {
        Exceeded {
            name: self.0.name,
            limit: Size(self.0.above.as_ref().unwrap_or(self).limit() as usize),
        }
    }

    /// A new claim of zero bytes.
    pub fn claim(&self) -> Claim {
        Claim { quota: self.clone(), held: 0 }
    }
}

impl Claim {
    pub fn held(&self) -> u64 {
        self.held
    }

    pub fn try_add(&mut self, more: u64) -> Result<(), Exceeded> {
        self.try_set(self.held() + more)
    }

    pub fn quota(&self) -> &Quota {
        &self.quota
    }

    /// Shrinking always works.
    pub fn try_set(&mut self, bytes: u64) -> Result<(), Exceeded> {
        let Some(more @ 1..) = bytes.checked_sub(self.held) else {
            self.set(bytes);
            return Ok(());
        };
        let grown = |used: u64| used.checked_add(more).filter(|&used| used <= self.quota.limit());
        let Quota(counter, own) = &self.quota;
        let before = counter.gauge.used.fetch_update(Relaxed, Relaxed, grown);
        counter.gauge.note(before.map_err(|_| self.quota.exceeded())? + more);
        own.iter().for_each(|gauge| gauge.add(more));
        self.held = bytes;
        Ok(())
    }

    /// Sets the size even beyond the limit, for bytes that are in use already.
    pub fn set(&mut self, bytes: u64) {
        let (Quota(counter, own), change) = (&self.quota, bytes.wrapping_sub(self.held));
        counter.gauge.add(change);
        own.iter().for_each(|gauge| gauge.add(change));
        self.held = bytes;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[test]
fn claims_add_up_and_are_given_back() {
    let quota = Quota::unlimited("disk");
    quota.set_limit(10);
    let (mut one, mut other) = (quota.claim(), quota.claim());
    assert!(one.try_set(7).is_ok() && other.try_set(4).is_err() && other.try_set(3).is_ok());
    one.set(20);
    assert!(other.try_set(2).is_ok() && other.try_set(3).is_err());
    drop(one);
    assert_eq!((quota.used(), quota.room()), (2, 8));
}

#[test]
fn a_spare_quota_gives_way() {
    let quota = Quota::unlimited("state");
    quota.set_limit(10);
    let (mut own, mut spare) = (quota.claim(), quota.spare().claim());
    assert!(own.try_set(4).is_ok() && spare.try_set(7).is_err() && spare.try_set(5).is_ok());
    assert!(own.try_set(10).is_ok() && spare.try_set(6).is_err());
}
