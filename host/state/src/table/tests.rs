//! Holds a table against a plain map, while it spills, takes snapshots and is restored on other numbers of workers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use plimsoll_batch::{groups_of_worker, worker_of_key};
use plimsoll_time::{Domain, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::DOMAINS;
use crate::{
    Disk, Environment, File, FileWriter, KeyedState, KeyedTable, List, MemoryClaim, MemoryPool,
    PageVisitor, Slot, Snapshot, SnapshotProgress, SortedMap, StateError, StateFile, Stored,
};

/// Its background work is done when the test says so, or when a table waits for it.
#[derive(Default)]
struct FakeDisk(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl FakeDisk {
    fn work(&self) {
        let waiting = std::mem::take(&mut *self.0.lock().unwrap());
        waiting.into_iter().for_each(|work| work());
    }
}

impl Disk for FakeDisk {
    fn create(&self) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(Vec::new()))
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<()> {
        self.0.lock().unwrap().push(work);
        Ok(())
    }

    fn block_on(&self, wait: &mut dyn FnMut()) {
        self.work();
        wait();
    }

    fn hold_up(&self, work: &mut dyn FnMut()) {
        work();
    }

    fn give_way(&self) {}
}

impl FileWriter for Vec<u8> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.extend_from_slice(bytes);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Arc<dyn File> {
        Arc::new(*self)
    }
}

/// Large, so that few make a page.
#[derive(Clone, Serialize, Deserialize)]
struct Item(u64, [[u64; 32]; 4]);

impl Stored for Item {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        note(self.0 as u32 % 3);
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    sum: u64,
    list: List<Item>,
    map: SortedMap<Timestamp, Item, 1>,
}

impl Stored for State {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.list.versions(note);
    }

    fn size(&self) -> usize {
        self.list.size() + self.map.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.list.visit_pages(visitor);
        self.map.visit_pages(visitor);
    }
}

#[derive(Clone, Default, Debug, PartialEq)]
struct Expected {
    sum: u64,
    list: Vec<u64>,
    map: BTreeMap<i64, u64>,
}

impl From<&State> for Expected {
    fn from(state: &State) -> Self {
        let mut map = BTreeMap::new();
        state.map.scan(&Timestamp::MIN, |key, item| {
            map.insert(key.0, item.0);
            ControlFlow::Continue(())
        });
        Self { sum: state.sum, list: state.list.iter().map(|item| item.0).collect(), map }
    }
}

type Model = BTreeMap<Vec<u8>, (Expected, [Option<i64>; 2])>;

struct Job {
    random: Rng,
    disk: Arc<FakeDisk>,
    pool: Arc<MemoryPool>,
    tables: Vec<KeyedTable<State>>,
    model: Model,
    now: i64,
    key_count: u32,
    /// The model at the cut, and each table's snapshot once it is done.
    pending: Option<(Model, Vec<Option<Snapshot>>)>,
    checkpoint: (Model, Vec<Snapshot>),
}

impl Job {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let pool = MemoryPool::new([0, 20_000, 300_000, usize::MAX][seed as usize % 4]);
        let key_count = [30, 300, 5000][random.usize(..3)];
        let (disk, tables, model, checkpoint) = Default::default();
        let mut job = Self {
            random,
            disk,
            pool,
            tables,
            model,
            now: 0,
            key_count,
            pending: None,
            checkpoint,
        };
        job.restore();
        job
    }

    fn restore(&mut self) {
        let workers = self.random.usize(1..=3);
        let open = |worker| {
            let memory = MemoryClaim::new(vec![self.pool.clone()], Arc::new(|| {}));
            let groups = groups_of_worker(worker, workers);
            let snapshot = Snapshot::of_groups(self.checkpoint.1.clone(), &groups);
            let mut table =
                KeyedTable::new(Environment { disk: self.disk.clone(), memory, groups }, false);
            table.open(snapshot).unwrap();
            table
        };
        (self.tables, self.model, self.pending) =
            ((0..workers).map(open).collect(), self.checkpoint.0.clone(), None);
    }

    /// Returns whether it has spilled.
    fn maintain(&mut self, worker: usize, is_amid_batch: bool) -> bool {
        if self.random.u8(..4) == 0 {
            self.disk.work();
        }
        self.continue_checkpoint();
        let bytes = self.tables[worker].maintain(is_amid_batch).unwrap();
        if bytes > 0 {
            self.tables[worker].spill(bytes).unwrap();
        }
        bytes > 0
    }

    fn continue_checkpoint(&mut self) {
        let Some((_, snapshots)) = &mut self.pending else { return };
        for (table, snapshot) in
            self.tables.iter_mut().zip(&mut *snapshots).filter(|(_, done)| done.is_none())
        {
            if let SnapshotProgress::Done(done) =
                table.continue_snapshot(self.random.usize(1..30), false).unwrap()
            {
                *snapshot = Some(done);
            }
        }
        if let Some((model, snapshots)) =
            self.pending.take_if(|(_, all)| all.iter().all(Option::is_some))
        {
            let snapshots: Vec<_> = snapshots.into_iter().flatten().collect();
            let totals = Snapshot::of_groups(snapshots.clone(), &groups_of_worker(0, 1)).totals;
            let versions =
                model.values().flat_map(|(state, _)| &state.list).map(|item| *item as u32 % 3);
            assert_eq!(
                (totals.keys(), totals.versions()),
                (model.len() as u64, versions.collect())
            );
            self.checkpoint = (model, snapshots);
        }
    }

    /// Does something to a key, in the table and in the model.
    fn change(&mut self, worker: usize, slot: Slot, key: &[u8]) {
        let (table, random) = (&mut self.tables[worker], &mut self.random);
        let (expected, wakes) = self.model.entry(key.into()).or_default();
        let (state, number) = (&mut table[slot], random.u64(..));
        assert_eq!(
            (state.sum, state.list.len(), state.map.len()),
            (expected.sum, expected.list.len(), expected.map.len())
        );
        // Reading a whole key would load all of its pages.
        assert!(random.u8(..20) > 0 || Expected::from(&*state) == *expected);
        let (before, is_large) = (state.size(), key.len() == 1);
        if random.u8(..) < if is_large { 2 } else { 50 } {
            table.grow(-(before as isize));
            table.remove(slot);
            return drop(self.model.remove(key));
        }
        (state.sum, expected.sum) = (state.sum ^ number, expected.sum ^ number);
        for _ in 0..if is_large { 3 } else { random.usize(..30) / 29 } {
            let (index, name) =
                (random.usize(..=expected.list.len()), random.i64(..300).rem_euclid(300));
            if random.u8(..3) == 0 && index < expected.list.len() {
                assert_eq!(state.list.remove(index).unwrap().0, expected.list.remove(index));
                assert_eq!(
                    state.map.remove(&Timestamp(name)).map(|item| item.0),
                    expected.map.remove(&name)
                );
            } else {
                state.list.insert(index, Item(number, Default::default()));
                state.map.insert(Timestamp(name), Item(number, Default::default()));
                expected.list.insert(index, number);
                expected.map.insert(name, number);
            }
        }
        let growth = state.size() as isize - before as isize;
        table.grow(growth);
        for (domain, wake) in DOMAINS.into_iter().zip(wakes).filter(|_| number % 5 > 0) {
            // Many share a time, and some are in the past.
            let time = self.now / 8 * 8 + [16, 40, random.i64(-5..100), 400][random.usize(..4)];
            if random.bool() {
                table.wake_by(slot, domain, Timestamp(time));
                *wake = Some(wake.map_or(time, |wake| wake.min(time)));
            }
        }
    }

    fn fire(&mut self, worker: usize, domain: Domain) -> bool {
        let (workers, limit, mut has_spilled) = (self.tables.len(), self.now, false);
        let own = self.model.iter().filter(|(key, _)| worker_of_key(key, workers) == worker);
        let wakes =
            own.filter_map(|(key, (_, wakes))| Some((wakes[domain as usize]?, key.clone())));
        let mut due: BTreeSet<_> = wakes.filter(|(time, _)| *time <= limit).collect();
        assert!(due.is_empty() || self.tables[worker].next_wake(domain) <= Some(Timestamp(limit)));
        while let Some((time, slot)) = self.tables[worker].next_due(domain, Timestamp(limit)) {
            let table = &mut self.tables[worker];
            let together =
                table.awake_together(domain, 5).map(|slot| (time.0, table.key(slot).to_vec()));
            let together: Vec<_> = together.collect();
            assert_eq!(together, Vec::from_iter(due.iter().take(together.len().max(1)).cloned()));
            let (_, key) = due.pop_first().unwrap();
            table.finish_wake(domain);
            self.model.get_mut(&key).unwrap().1[domain as usize] = None;
            self.change(worker, slot, &key);
            let wake = self.model.get(&key).and_then(|(_, wakes)| wakes[domain as usize]);
            due.extend(wake.filter(|&wake| wake <= limit).map(|wake| (wake, key)));
            has_spilled |= self.maintain(worker, true);
        }
        assert_eq!(due.first(), None);
        has_spilled
    }

    fn run_batch(&mut self) {
        let (workers, worker) = (self.tables.len(), self.random.usize(..self.tables.len()));
        let number = |random: &mut Rng| {
            if random.u8(..10) == 0 { random.u32(..3) } else { random.u32(..self.key_count) }
        };
        let keys = (0..60).map(|_| number(&mut self.random).to_string().into_bytes());
        let keys: Vec<_> = keys.filter(|key| worker_of_key(key, workers) == worker).collect();
        let prefetch = |table: &mut KeyedTable<State>| {
            table.prefetch(|| [keys.iter().map(Vec::as_slice)].into_iter())
        };
        self.maintain(worker, false);
        prefetch(&mut self.tables[worker]);
        for (place, key) in keys.iter().enumerate() {
            assert_eq!(
                self.tables[worker].existing_slot(place, key).is_some(),
                self.model.contains_key(key)
            );
            let slot = self.tables[worker].slot(place, key);
            self.change(worker, slot, key);
            let domain = DOMAINS[self.random.usize(..2)];
            if self.random.u8(..40) == 0 && self.fire(worker, domain) {
                prefetch(&mut self.tables[worker]);
            }
        }
    }

    fn run(&mut self, batches: usize) {
        for _ in 0..batches {
            self.run_batch();
            self.now += 1;
            match self.random.u8(..40) {
                0 => self.restore(),
                1..8 if self.pending.is_none() => {
                    self.tables.iter_mut().for_each(KeyedTable::begin_snapshot);
                    self.pending = Some((self.model.clone(), vec![None; self.tables.len()]));
                }
                _ => {}
            }
        }
    }

    /// Removes every key.
    fn empty(&mut self) {
        let workers = self.tables.len();
        for (key, (expected, _)) in std::mem::take(&mut self.model) {
            let table = &mut self.tables[worker_of_key(&key, workers)];
            table.prefetch(|| [[&key[..]].into_iter()].into_iter());
            let slot = table.existing_slot(0, &key).unwrap();
            assert_eq!(Expected::from(&table[slot]), expected);
            table.grow(-(table[slot].size() as isize));
            table.remove(slot);
        }
    }

    fn take_checkpoint(&mut self) {
        for _ in 0..2 {
            while self.pending.is_some() {
                self.maintain(0, false);
            }
            self.tables.iter_mut().for_each(KeyedTable::begin_snapshot);
            self.pending = Some((self.model.clone(), vec![None; self.tables.len()]));
        }
        while self.pending.is_some() {
            self.maintain(0, false);
        }
    }
}

#[test]
fn it_does_what_a_map_does_with_any_memory_and_through_restores() {
    let seeds = if std::env::var_os("PLIMSOLL_TEST_LONG").is_some() { 500 } else { 24 };
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut job = Job::new(seed);
        job.run(250);
        job.empty();
        assert_eq!(job.tables.iter().map(KeyedTable::bytes).sum::<usize>(), 0);
        job.take_checkpoint();
        for worker in (0..job.tables.len()).cycle().take(60) {
            job.maintain(worker, false);
        }
        job.take_checkpoint();
        let runs = job.checkpoint.1.iter().flat_map(|snapshot| &snapshot.runs);
        assert_eq!(runs.map(|run| run.file.length()).sum::<u64>(), 0, "nothing is left in files");
    }
}

#[test]
fn a_flipped_bit_is_an_error_or_is_never_read() {
    let mut job = Job::new(5);
    job.run(30);
    job.take_checkpoint();
    let (model, snapshots) = job.checkpoint.clone();
    let whole = Snapshot::of_groups(snapshots, &groups_of_worker(0, 1));
    let mut noticed = 0;
    for _ in 0..200 {
        let mut damaged = whole.clone();
        let file = &mut damaged.runs[job.random.usize(..whole.runs.len())].file;
        let mut bytes = vec![0; file.length() as usize];
        file.contents.read_at(0, &mut bytes).unwrap();
        bytes[job.random.usize(..file.length() as usize)] ^= 1 << job.random.u8(..8);
        let read =
            StateFile::in_memory(bytes).map(|flipped| *file = flipped.into()).and_then(|()| {
                model.iter().try_for_each(|(key, (expected, _))| {
                    let found = damaged
                        .look_up(key, |stored| Ok(Expected::from(&stored.state::<State>()?)))?;
                    assert_eq!(found.as_ref(), Some(expected));
                    Ok(())
                })
            });
        assert!(matches!(read, Ok(()) | Err(StateError::Damaged { .. })));
        noticed += usize::from(read.is_err());
    }
    assert!(noticed > 50, "{noticed}");
}
