//! Who may run. A tenant's threads work only while they have one of as many turns as there are cores,
//! and a free turn goes to the tenant that has had the least for its weight. So a tenant gains nothing
//! by having more threads, and loses nothing to tenants that are idle.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How much unused time a tenant can save up.
const CREDIT: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Cores(Arc<Mutex<Board>>);

/// One tenant's. Its clones are the same share.
#[derive(Clone)]
pub struct Share(Arc<Member>);

struct Member {
    cores: Cores,
    id: u64,
}

#[derive(Default)]
struct Board {
    cores: usize,
    running: usize,
    accounts: HashMap<u64, Account>,
    next_id: u64,
    /// The accounts that are running or waiting.
    active: Vec<u64>,
    /// The highest standing from which any account has run.
    lead: u128,
}

#[derive(Default)]
struct Account {
    weight: u32,
    /// The nanoseconds that it has had, over its weight.
    standing: u128,
    spent: Duration,
    running: usize,
    waiting: VecDeque<Arc<Ticket>>,
    /// How long it has waited while other accounts ran, apart from the wait that began at `held_since`.
    held_back: Duration,
    held_since: Option<Instant>,
}

/// Threads are not parked here, as that would use up the wake-ups that their other waits rely on.
#[derive(Default)]
struct Ticket {
    is_granted: AtomicBool,
    granted: Condvar,
}

impl Cores {
    pub fn new(cores: usize) -> Self {
        Self(Arc::new(Mutex::new(Board { cores: cores.max(1), ..Board::default() })))
    }

    /// With a weight of 1.
    pub fn share(&self) -> Share {
        let mut board = self.board();
        board.next_id += 1;
        let id = board.next_id;
        board.account(id).weight = 1;
        Share(Arc::new(Member { cores: self.clone(), id }))
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        crate::lock(&self.0)
    }
}

impl Board {
    fn account(&mut self, id: u64) -> &mut Account {
        self.accounts.entry(id).or_default()
    }

    fn limit_credit(&mut self, id: u64) {
        let (lead, account) = (self.lead, self.account(id));
        let least = lead.saturating_sub(CREDIT.as_nanos() / u128::from(account.weight));
        account.standing = account.standing.max(least);
    }

    fn end_turn(&mut self, id: u64, time: Duration) {
        self.limit_credit(id);
        let account = self.account(id);
        account.standing += time.as_nanos() / u128::from(account.weight);
        (account.spent, account.running) = (account.spent + time, account.running - 1);
        self.running -= 1;
    }

    fn join_queue(&mut self, id: u64) -> Arc<Ticket> {
        self.limit_credit(id);
        if !self.active.contains(&id) {
            self.active.push(id);
        }
        let ticket = Arc::<Ticket>::default();
        self.account(id).waiting.push_back(ticket.clone());
        ticket
    }

    fn grant(&mut self, id: u64) {
        let account = self.account(id);
        let Some(ticket) = account.waiting.pop_front() else { return };
        account.running += 1;
        let standing = account.standing;
        (self.lead, self.running) = (self.lead.max(standing), self.running + 1);
        ticket.is_granted.store(true, Ordering::Relaxed);
        ticket.granted.notify_one();
    }

    fn hand_out_turns(&mut self) {
        while self.running < self.cores {
            let waiting = self.active.iter().filter(|id| !self.accounts[id].waiting.is_empty());
            let Some(&id) = waiting.min_by_key(|id| self.accounts[id].standing) else { break };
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

    /// A quiet tenant does not wait for a busy one to notice it. The busy one soon gives a turn up.
    fn may_cut_in(&self, id: u64) -> bool {
        let own = &self.accounts[&id];
        let is_ahead = |other: &Account| other.running > 0 && other.standing > own.standing;
        own.running == 0
            && self.running < 2 * self.cores
            && self.active.iter().any(|id| is_ahead(&self.accounts[id]))
    }
}

fn wait(board: MutexGuard<Board>, ticket: &Ticket) {
    drop(ticket.granted.wait_while(board, |_| !ticket.is_granted.load(Ordering::Relaxed)));
}

impl Share {
    pub fn set_weight(&self, weight: u32) {
        self.0.cores.board().account(self.0.id).weight = weight.max(1);
    }

    /// The length of all its turns.
    pub fn spent(&self) -> Duration {
        self.0.cores.board().account(self.0.id).spent
    }

    /// How long it has had threads waiting while other shares had cores.
    pub fn held_back(&self) -> Duration {
        let mut board = self.0.cores.board();
        let account = board.account(self.0.id);
        account.held_back + account.held_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn begin_turn(&self) {
        let (mut board, id) = (self.0.cores.board(), self.0.id);
        let ticket = board.join_queue(id);
        board.hand_out_turns();
        if board.may_cut_in(id) {
            board.grant(id);
            board.note_who_waits();
        }
        wait(board, &ticket);
    }

    pub(crate) fn end_turn(&self, time: Duration) {
        let mut board = self.0.cores.board();
        board.end_turn(self.0.id, time);
        board.hand_out_turns();
    }

    /// Ends a turn and takes the next, with no gap in which a tenant that is further ahead could get it.
    pub(crate) fn renew_turn(&self, time: Duration) {
        let mut board = self.0.cores.board();
        board.end_turn(self.0.id, time);
        let ticket = board.join_queue(self.0.id);
        board.hand_out_turns();
        wait(board, &ticket);
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.cores.board().accounts.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The per cent of all turns that each tenant gets, given its weight and its busy threads.
    fn shares(cores: usize, tenants: &[(u32, usize)]) -> Vec<u32> {
        let mut board = Board { cores, ..Board::default() };
        for (id, &(weight, threads)) in (0..).zip(tenants) {
            board.account(id).weight = weight;
            (0..threads).for_each(|_| drop(board.join_queue(id)));
        }
        board.hand_out_turns();
        for _ in 0..10_000 {
            let ids = 0..tenants.len() as u64;
            let turns: Vec<_> = ids.flat_map(|id| vec![id; board.accounts[&id].running]).collect();
            assert_eq!(turns.len(), cores);
            for id in turns {
                board.end_turn(id, Duration::from_millis(10));
                board.join_queue(id);
                board.hand_out_turns();
            }
        }
        let percent = |id| (board.accounts[&id].spent.as_secs_f64() / cores as f64).round() as u32;
        (0..tenants.len() as u64).map(percent).collect()
    }

    #[test]
    fn turns_go_by_weight_and_not_by_threads() {
        assert_eq!(shares(2, &[(1, 20), (1, 1)]), [50, 50]);
        assert_eq!(shares(1, &[(10, 20), (30, 1)]), [25, 75]);
        assert_eq!(shares(2, &[(1, 2), (99, 2)]), [1, 99]);
        assert_eq!(shares(2, &[(5, 9), (5, 3), (10, 1)]), [25, 25, 50]);
    }

    #[test]
    fn what_one_cannot_use_goes_to_the_others() {
        assert_eq!(shares(4, &[(1, 20), (100, 1), (100, 0)]), [75, 25, 0]);
    }
}
