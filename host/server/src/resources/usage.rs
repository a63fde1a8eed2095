//! Adds up what one tenant and each of its jobs use, by day.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use plimsoll_runtime::Resources;
use plimsoll_shares::lock;
use tracing::warn;

use crate::Name;
use crate::resources::usage_files::{Day, UsageFiles};
use crate::wire::{Amounts, DayUsage, JobUsage};

/// How often the meters are read and the day's file is written. A crash loses the time since.
pub(crate) const USAGE_PERIOD: Duration = Duration::from_secs(5);

/// Of the jobs that have been removed on one day, this many keep a row of their own.
const MOST_REMOVED_JOBS: usize = 1000;

pub(crate) struct UsageLedger {
    files: UsageFiles,
    /// Never held while the disk is waited for.
    books: Mutex<Books>,
    /// Held while a file is written.
    saved: Mutex<Saved>,
}

struct Books {
    date: Date,
    day: Day,
    tenant: Meter,
    jobs: BTreeMap<Name, Meter>,
}

#[derive(Default)]
struct Saved {
    day: Option<Day>,
    has_warned: bool,
}

struct Meter {
    resources: Resources,
    /// The part of its CPU time that has been added to a day.
    counted: Duration,
    /// What its state takes of memory now, and the most that it has since the last reading.
    state_memory: [u64; 2],
}

fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}

impl Meter {
    fn new(resources: Resources) -> Self {
        Self { resources, counted: Duration::ZERO, state_memory: [0; 2] }
    }

    fn note_state_memory(&mut self, bytes: u64) {
        self.state_memory = [bytes, bytes.max(self.state_memory[1])];
    }

    /// What has been used since the last reading.
    fn read(&mut self) -> Amounts {
        let (Resources { cpu, memory, disk, .. }, [now, peak]) =
            (&self.resources, self.state_memory);
        let spent = cpu.spent();
        self.state_memory = [now, now];
        Amounts {
            cpu_seconds: (spent - std::mem::replace(&mut self.counted, spent)).as_secs_f64(),
            memory_bytes: memory.take_peak() + peak,
            disk_bytes: disk.take_peak(),
            ..Amounts::default()
        }
    }
}

impl Books {
    fn read_meters(&mut self) {
        let Self { day, tenant, jobs, .. } = self;
        // A name whose first deploy may yet be refused gets no row.
        for (name, meter) in jobs.iter_mut().filter(|(name, _)| day.counted.contains_key(*name)) {
            let used = meter.read();
            day.jobs.entry(name.clone()).or_default().add(used);
            day.total.add(Amounts { memory_bytes: used.memory_bytes, ..Amounts::default() });
        }
        tenant.note_state_memory(tenant.resources.state_memory.used() as u64);
        day.total.add(tenant.read());
    }
}

impl Day {
    /// Adds the records by which a job's counters are ahead of what has been counted.
    fn add_records(&mut self, job: &Name, counters: [u64; 2]) {
        let Some(counted) = self.counted.insert(job.clone(), counters) else { return };
        let [records_read, records_written] =
            [0, 1].map(|at| counters[at].saturating_sub(counted[at]));
        let more = Amounts { records_read, records_written, ..Amounts::default() };
        self.jobs.entry(job.clone()).or_default().add(more);
        self.total.add(more);
    }
}

impl UsageLedger {
    pub fn open(folder: &Path, tenant: &Resources) -> Self {
        let (files, date) = (UsageFiles(folder.join("usage")), today());
        let day = files.read(date).unwrap_or_else(|| {
            let last = files.dates().into_iter().rfind(|other| *other < date);
            let last = last.and_then(|last| files.read(last)).unwrap_or_default();
            Day { counted: last.counted, ..Day::default() }
        });
        let books = Books { date, day, tenant: Meter::new(tenant.clone()), jobs: BTreeMap::new() };
        Self { files, books: Mutex::new(books), saved: Mutex::default() }
    }

    /// The tenant's resources, metered for that job. It must be [forgotten](Self::forget) when it goes.
    pub fn resources_of(&self, job: &Name) -> Resources {
        let Books { tenant, jobs, .. } = &mut *lock(&self.books);
        let new = || Meter::new(tenant.resources.metered());
        jobs.entry(job.clone()).or_insert_with(new).resources.clone()
    }

    pub fn note_state_memory(&self, job: &Name, bytes: u64) {
        lock(&self.books)
            .jobs
            .get_mut(job)
            .into_iter()
            .for_each(|meter| meter.note_state_memory(bytes));
    }

    /// `counters` are the records read and written as of the job's newest checkpoint. So those that are read again
    /// after a failure count once. A run's first checkpoint comes before its first record, and so shows where counters start over.
    /// Returns whether they have.
    pub fn count_records(&self, job: &Name, counters: [u64; 2], is_new_start: bool) -> bool {
        let day = &mut lock(&self.books).day;
        if is_new_start {
            day.counted.remove(job);
        }
        let starts_over = day.counted.get(job).is_none_or(|counted| counters[0] < counted[0]);
        day.add_records(job, counters);
        starts_over
    }

    /// What the job has used stays.
    pub fn forget(&self, job: &Name) {
        let mut books = lock(&self.books);
        books.read_meters();
        books.jobs.remove(job);
        let Day { jobs, counted, .. } = &mut books.day;
        counted.remove(job);
        if jobs.len() > counted.len() + MOST_REMOVED_JOBS {
            jobs.remove(job);
        }
    }

    /// Reads the meters, writes the day's file if it has changed, and begins a new day if that has come.
    pub fn save(&self) {
        let (mut saved, today) = (lock(&self.saved), today());
        let mut books = lock(&self.books);
        books.read_meters();
        let (date, day) = (books.date, books.day.clone());
        drop(books);
        if date == today {
            return self.write(&mut saved, date, day);
        }
        // The day has a file already if the clock has been put back.
        let next = self.files.read(today).unwrap_or_default();
        let mut books = lock(&self.books);
        let next = Day { counted: books.day.counted.clone(), ..next };
        let ended = std::mem::replace(&mut books.day, next);
        books.date = today;
        books.read_meters();
        let begun = books.day.clone();
        drop(books);
        self.write(&mut saved, date, ended);
        saved.day = None;
        self.write(&mut saved, today, begun);
    }

    fn write(&self, saved: &mut Saved, date: Date, day: Day) {
        if saved.day.as_ref() == Some(&day) {
            return;
        }
        match self.files.write(date, &day) {
            Ok(()) => *saved = Saved { day: Some(day), has_warned: false },
            Err(error) if !std::mem::replace(&mut saved.has_warned, true) => {
                warn!(
                    "cannot write to {}: {error}\n  usage is only in memory until it can",
                    self.files.0.display()
                );
            }
            Err(_) => {}
        }
    }

    /// That many days up to today, oldest first. `running` has the counters of jobs that are ahead of their checkpoints.
    pub fn report(&self, tenant: &Name, days: u16, running: &[(Name, [u64; 2])]) -> Vec<DayUsage> {
        let books = lock(&self.books);
        let (today, mut present) = (books.date, books.day.clone());
        drop(books);
        running.iter().for_each(|(job, counters)| present.add_records(job, *counters));
        let before_first = today.saturating_sub(i32::from(days).days());
        let earlier =
            self.files.dates().into_iter().filter(|date| before_first < *date && *date < today);
        let earlier = earlier.filter_map(|date| {
            plimsoll_shares::give_way();
            Some((date, self.files.read(date)?))
        });
        let described = |(date, Day { total, jobs, .. }): (Date, Day)| DayUsage {
            day: date.to_string(),
            tenant: tenant.clone(),
            amounts: total,
            jobs: jobs.into_iter().map(|(job, amounts)| JobUsage { job, amounts }).collect(),
        };
        earlier.chain([(today, present)]).map(described).collect()
    }
}
