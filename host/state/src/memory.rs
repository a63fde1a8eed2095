//! A bound on the memory that several tables' state takes together, and which of them spills when it is passed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// A job's, a tenant's or the process's.
pub struct MemoryPool {
    limit: AtomicUsize,
    /// The sums of its members' [`Usage`]s.
    spillable: AtomicUsize,
    fixed: AtomicUsize,
    cache_wanted: AtomicUsize,
    members: Mutex<Vec<Weak<Member>>>,
}

/// Makes a table's worker look at its memory.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

struct Member {
    spillable: AtomicUsize,
    wake: Waker,
    is_woken: AtomicBool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub spillable: usize,
    /// What a spill would not free, such as caches.
    pub fixed: usize,
    /// The size of all its files' indexes and filters.
    pub cache_wanted: usize,
}

/// One table's part of some pools, which it gives back when this is dropped.
pub struct MemoryClaim {
    pools: Vec<Arc<MemoryPool>>,
    member: Arc<Member>,
    usage: Usage,
}

impl MemoryPool {
    pub fn new(limit: usize) -> Arc<Self> {
        let [spillable, fixed, cache_wanted] = [0; 3].map(AtomicUsize::new);
        let members = Mutex::default();
        Arc::new(Self { limit: limit.into(), spillable, fixed, cache_wanted, members })
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
        if self.excess() > 0 {
            self.wake_largest();
        }
    }

    pub fn used(&self) -> usize {
        self.spillable.load(Relaxed) + self.fixed.load(Relaxed)
    }

    /// Keys always get a quarter, or one that cannot be spilled would push all others out after every batch.
    fn excess(&self) -> usize {
        let room = self.limit().saturating_sub(self.fixed.load(Relaxed)).max(self.limit() / 4);
        self.spillable.load(Relaxed).saturating_sub(room)
    }

    fn largest(&self) -> Option<Arc<Member>> {
        let members = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        members.iter().filter_map(Weak::upgrade).max_by_key(|member| member.spillable.load(Relaxed))
    }

    fn wake_largest(&self) {
        if let Some(largest) = self.largest().filter(|member| !member.is_woken.swap(true, Relaxed))
        {
            (largest.wake)();
        }
    }

    /// How much a member that has `own` should spill. The large ones do, so a small job keeps its keys beside a large one.
    fn excess_of(&self, own: usize) -> usize {
        let excess @ 1.. = self.excess() else { return 0 };
        let large = self.largest().map_or(0, |largest| largest.spillable.load(Relaxed) / 2);
        // The largest may be held up, as by a sink.
        let is_urgent = excess > self.limit() / 4 && own > self.limit() / 16;
        if own < large {
            self.wake_largest();
        }
        if own >= large || is_urgent { excess.min(own) } else { 0 }
    }
}

impl MemoryClaim {
    pub fn new(pools: Vec<Arc<MemoryPool>>, wake: Waker) -> Self {
        let member = Arc::new(Member { spillable: 0.into(), wake, is_woken: false.into() });
        for pool in &pools {
            let mut members = pool.members.lock().unwrap_or_else(PoisonError::into_inner);
            if members.len() == members.capacity() {
                members.retain(|other| other.strong_count() > 0);
            }
            members.push(Arc::downgrade(&member));
        }
        Self { pools, member, usage: Usage::default() }
    }

    /// A new claim on the same pools.
    pub(crate) fn another(&self) -> Self {
        Self::new(self.pools.clone(), self.member.wake.clone())
    }

    /// The limit of the smallest pool.
    pub(crate) fn limit(&self) -> usize {
        self.pools.iter().map(|pool| pool.limit()).min().unwrap_or(usize::MAX)
    }

    /// Returns how much this table should spill.
    pub(crate) fn update(&mut self, usage: Usage) -> usize {
        self.member.is_woken.store(false, Relaxed);
        let Usage { spillable, fixed, cache_wanted } = self.usage;
        // All workers read the sums, so small changes are not worth a write.
        let change = spillable.abs_diff(usage.spillable) + fixed.abs_diff(usage.fixed);
        if change > (spillable + fixed).min(self.limit()) / 256
            || cache_wanted != usage.cache_wanted
        {
            self.set(usage);
        }
        self.pools.iter().map(|pool| pool.excess_of(self.usage.spillable)).max().unwrap_or(0)
    }

    fn set(&mut self, new: Usage) {
        let old = std::mem::replace(&mut self.usage, new);
        self.member.spillable.store(new.spillable, Relaxed);
        for pool in &self.pools {
            pool.spillable.fetch_add(new.spillable.wrapping_sub(old.spillable), Relaxed);
            pool.fixed.fetch_add(new.fixed.wrapping_sub(old.fixed), Relaxed);
            pool.cache_wanted.fetch_add(new.cache_wanted.wrapping_sub(old.cache_wanted), Relaxed);
        }
    }

    /// Indexes and filters get up to half of a pool, shared out by how much each table has of them.
    pub(crate) fn cache_allowance(&self, wanted: usize) -> usize {
        let shares = self.pools.iter().map(|pool| {
            let of_others = pool.cache_wanted.load(Relaxed).saturating_sub(self.usage.cache_wanted);
            (pool.limit() / 2) as u128 * wanted as u128 / (of_others + wanted).max(1) as u128
        });
        shares.min().map_or(wanted, |share| wanted.min(share as usize))
    }
}

impl Drop for MemoryClaim {
    fn drop(&mut self) {
        self.set(Usage::default());
    }
}

#[test]
fn the_large_member_spills_and_is_woken_for_it() {
    let (pool, woken) = (MemoryPool::new(1000), Arc::new(AtomicUsize::new(0)));
    let count = woken.clone();
    let wake: Waker = Arc::new(move || _ = count.fetch_add(1, Relaxed));
    let mut large = MemoryClaim::new(vec![pool.clone()], wake);
    let mut small = MemoryClaim::new(vec![pool.clone()], Arc::new(|| {}));
    let of = |spillable| Usage { spillable, ..Usage::default() };
    assert_eq!((large.update(of(900)), small.update(of(100))), (0, 0));
    assert_eq!((small.update(of(150)), small.update(of(160)), woken.load(Relaxed)), (0, 0, 1));
    assert_eq!(large.update(of(900)), 60);
    assert_eq!(small.update(of(400)), 300, "the large one has not made room");
    drop(large);
    assert_eq!((pool.used(), small.update(of(400))), (400, 0));
}
