//! A weighted fair scheduler for tenants' threads. A thread runs only while it holds a permit, and there is one per core.
//! A free permit goes to the tenant that has had the least CPU time for its weight. So a tenant gains nothing
//! by having more threads, and loses nothing to tenants that are idle.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How much unused time a tenant can save up.
const CREDIT: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct CpuScheduler(Arc<Mutex<Scheduler>>);

/// One tenant's share of the cores. Its clones are the same share.
#[derive(Clone)]
pub struct Share {
    registration: Arc<Registration>,
    priority: Priority,
    /// For a metered share, the nanoseconds that its own threads have used.
    meter: Option<Arc<AtomicU64>>,
}

/// Among one share's threads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Priority {
    #[default]
    Foreground,
    Background,
}

struct Registration {
    cores: CpuScheduler,
    id: u64,
}

#[derive(Default)]
struct Scheduler {
    cores: usize,
    running: usize,
    accounts: HashMap<u64, Account>,
    next_id: u64,
    /// The accounts that are running or waiting.
    active: Vec<u64>,
    /// The highest virtual time at which any account was granted a permit.
    max_virtual_time: u128,
}

#[derive(Default)]
struct Account {
    weight: u32,
    /// Nanoseconds of CPU time used, divided by the weight.
    virtual_time: u128,
    spent: Duration,
    running: usize,
    /// How many of those are in the background.
    in_background: usize,
    waiting: VecDeque<Arc<Ticket>>,
    /// How long it has waited while other accounts ran, apart from the wait that began at `held_since`.
    held_back: Duration,
    held_since: Option<Instant>,
}

/// Threads are not parked here, as that would use up the wake-ups that their other waits rely on.
#[derive(Default)]
struct Ticket {
    priority: Priority,
    is_granted: AtomicBool,
    granted: Condvar,
}

impl CpuScheduler {
    pub fn new(cores: usize) -> Self {
        Self(Arc::new(Mutex::new(Scheduler { cores: cores.max(1), ..Scheduler::default() })))
    }

    /// Registers a new share, with a weight of 1.
    pub fn share(&self) -> Share {
        let mut scheduler = self.scheduler();
        scheduler.next_id += 1;
        let id = scheduler.next_id;
        scheduler.account(id).weight = 1;
        let registration = Arc::new(Registration { cores: self.clone(), id });
        Share { registration, priority: Priority::Foreground, meter: None }
    }

    fn scheduler(&self) -> MutexGuard<'_, Scheduler> {
        crate::lock(&self.0)
    }
}

impl Scheduler {
    fn account(&mut self, id: u64) -> &mut Account {
        self.accounts.entry(id).or_default()
    }

    fn limit_credit(&mut self, id: u64) {
        let (max_virtual_time, account) = (self.max_virtual_time, self.account(id));
        let least = max_virtual_time.saturating_sub(CREDIT.as_nanos() / u128::from(account.weight));
        account.virtual_time = account.virtual_time.max(least);
    }

    fn release(&mut self, id: u64, priority: Priority, time: Duration) {
        self.limit_credit(id);
        let account = self.account(id);
        account.virtual_time += time.as_nanos() / u128::from(account.weight);
        (account.spent, account.running) = (account.spent + time, account.running - 1);
        account.in_background -= usize::from(priority == Priority::Background);
        self.running -= 1;
    }

    fn join_queue(&mut self, id: u64, priority: Priority) -> Arc<Ticket> {
        self.limit_credit(id);
        if !self.active.contains(&id) {
            self.active.push(id);
        }
        let (ticket, waiting) =
            (Arc::new(Ticket { priority, ..Ticket::default() }), &mut self.account(id).waiting);
        let goes_first = |own: &Arc<Ticket>| {
            own.priority == Priority::Foreground || priority == Priority::Background
        };
        waiting.insert(waiting.partition_point(goes_first), ticket.clone());
        ticket
    }

    fn grant(&mut self, id: u64) {
        let account = self.account(id);
        let Some(ticket) = account.waiting.pop_front() else { return };
        account.running += 1;
        account.in_background += usize::from(ticket.priority == Priority::Background);
        let virtual_time = account.virtual_time;
        (self.max_virtual_time, self.running) =
            (self.max_virtual_time.max(virtual_time), self.running + 1);
        ticket.is_granted.store(true, Ordering::Relaxed);
        ticket.granted.notify_one();
    }

    fn grant_free_permits(&mut self) {
        while self.running < self.cores {
            let waiting = self.active.iter().filter(|id| !self.accounts[id].waiting.is_empty());
            let Some(&id) = waiting.min_by_key(|id| self.accounts[id].virtual_time) else { break };
            self.grant(id);
        }
        self.note_who_waits();
        let Self { active, accounts, .. } = self;
        active.retain(|id| accounts[id].running > 0 || !accounts[id].waiting.is_empty());
    }

    fn note_who_waits(&mut self) {
        for id in &self.active {
            let Some(account) = self.accounts.get_mut(id) else { continue };
            if !account.waiting.is_empty() && account.running < self.running {
                account.held_since.get_or_insert_with(Instant::now);
            } else if let Some(since) = account.held_since.take() {
                account.held_back += since.elapsed();
            }
        }
    }

    /// A mostly idle tenant gets an extra permit at once, and the busy tenant soon gives one up. So does a thread that would wait
    /// for its own share's background.
    fn may_preempt(&self, id: u64) -> bool {
        let own = &self.accounts[&id];
        let is_ahead = |other: &Account| other.running > 0 && other.virtual_time > own.virtual_time;
        let is_in_foreground =
            own.waiting.front().is_some_and(|next| next.priority == Priority::Foreground);
        let is_owed =
            || own.running == 0 && self.active.iter().any(|id| is_ahead(&self.accounts[id]));
        let displaces = own.in_background > self.running.saturating_sub(self.cores);
        is_in_foreground && self.running < 2 * self.cores && (displaces || is_owed())
    }
}

fn wait(scheduler: MutexGuard<Scheduler>, ticket: &Ticket) {
    drop(ticket.granted.wait_while(scheduler, |_| !ticket.is_granted.load(Ordering::Relaxed)));
}

impl Share {
    /// The same share, for threads that give way to its others.
    pub fn in_background(&self) -> Self {
        Self { priority: Priority::Background, ..self.clone() }
    }

    pub fn set_weight(&self, weight: u32) {
        self.registration.cores.scheduler().account(self.registration.id).weight = weight.max(1);
    }

    /// The same share, which also keeps count of the time that is spent through it and its clones.
    pub fn metered(&self) -> Self {
        Self { meter: Some(Arc::default()), ..self.clone() }
    }

    /// How long its threads have held permits, in total. For a [metered](Self::metered) share, those are only its own.
    pub fn spent(&self) -> Duration {
        match &self.meter {
            Some(nanos) => Duration::from_nanos(nanos.load(Ordering::Relaxed)),
            None => self.registration.cores.scheduler().account(self.registration.id).spent,
        }
    }

    fn note_spent(&self, time: Duration) {
        self.meter
            .iter()
            .for_each(|nanos| _ = nanos.fetch_add(time.as_nanos() as u64, Ordering::Relaxed));
    }

    /// How long it has had threads waiting while other shares had cores.
    pub fn held_back(&self) -> Duration {
        let mut scheduler = self.registration.cores.scheduler();
        let account = scheduler.account(self.registration.id);
        account.held_back + account.held_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn acquire(&self) {
        let (mut scheduler, id) = (self.registration.cores.scheduler(), self.registration.id);
        let ticket = scheduler.join_queue(id, self.priority);
        scheduler.grant_free_permits();
        if scheduler.may_preempt(id) {
            scheduler.grant(id);
            scheduler.note_who_waits();
        }
        wait(scheduler, &ticket);
    }

    pub(crate) fn release(&self, time: Duration) {
        let mut scheduler = self.registration.cores.scheduler();
        scheduler.release(self.registration.id, self.priority, time);
        self.note_spent(time);
        scheduler.grant_free_permits();
    }

    /// Releases the permit and queues for the next in one step, so that a tenant that has used more cannot slip in between.
    pub(crate) fn renew(&self, time: Duration) {
        let mut scheduler = self.registration.cores.scheduler();
        scheduler.release(self.registration.id, self.priority, time);
        self.note_spent(time);
        let ticket = scheduler.join_queue(self.registration.id, self.priority);
        scheduler.grant_free_permits();
        wait(scheduler, &ticket);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.cores.scheduler().accounts.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The percentage of CPU time that each tenant gets, given its weight and its busy threads.
    fn shares(cores: usize, tenants: &[(u32, usize)]) -> Vec<u32> {
        let mut scheduler = Scheduler { cores, ..Scheduler::default() };
        for (id, &(weight, threads)) in (0..).zip(tenants) {
            scheduler.account(id).weight = weight;
            (0..threads).for_each(|_| drop(scheduler.join_queue(id, Priority::Foreground)));
        }
        scheduler.grant_free_permits();
        for _ in 0..10_000 {
            let ids = 0..tenants.len() as u64;
            let permits: Vec<_> =
                ids.flat_map(|id| vec![id; scheduler.accounts[&id].running]).collect();
            assert_eq!(permits.len(), cores);
            for id in permits {
                scheduler.release(id, Priority::Foreground, Duration::from_millis(10));
                scheduler.join_queue(id, Priority::Foreground);
                scheduler.grant_free_permits();
            }
        }
        let percent =
            |id| (scheduler.accounts[&id].spent.as_secs_f64() / cores as f64).round() as u32;
        (0..tenants.len() as u64).map(percent).collect()
    }

    #[test]
    fn permits_go_by_weight_and_not_by_threads() {
        assert_eq!(shares(2, &[(1, 20), (1, 1)]), [50, 50]);
        assert_eq!(shares(1, &[(10, 20), (30, 1)]), [25, 75]);
        assert_eq!(shares(2, &[(1, 2), (99, 2)]), [1, 99]);
        assert_eq!(shares(2, &[(5, 9), (5, 3), (10, 1)]), [25, 25, 50]);
    }

    #[test]
    fn the_foreground_never_waits_for_its_own_background() {
        let share = CpuScheduler::new(1).share();
        share.in_background().acquire();
        share.acquire();
        assert_eq!(share.registration.cores.scheduler().running, 2);
    }

    #[test]
    fn what_one_cannot_use_goes_to_the_others() {
        assert_eq!(shares(4, &[(1, 20), (100, 1), (100, 0)]), [75, 25, 0]);
    }
}
