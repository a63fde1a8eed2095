//! Adds up what one tenant and each of its jobs use, by day.

use std::collections::BTreeMap;
use std::mem::{replace, take};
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

/// Of a tenant or of one job.
struct Meter {
    live: Resources,
    /// For shadows. Their CPU time is in that of `live`.
    spare: Resources,
    /// The part of the CPU time that has been added to a day.
    counted: Duration,
    /// The most memory that state has been seen to take since the last reading.
    state_peak: u64,
}

fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}

impl Meter {
    fn new(live: Resources, spare: Resources) -> Self {
        Self { live, spare, counted: Duration::ZERO, state_peak: 0 }
    }

    fn for_job(&self) -> Self {
        let live = self.live.metered();
        let spare = Resources { cpu: live.cpu.in_background(), ..self.spare.metered() };
        Self::new(live, spare)
    }

    fn note_state_memory(&mut self) {
        let bytes = self.live.state_memory_used() + self.spare.state_memory_used();
        self.state_peak = self.state_peak.max(bytes);
    }

    /// What has been used since the last reading.
    fn read(&mut self) -> Amounts {
        self.note_state_memory();
        let Self { live, spare, counted, state_peak } = self;
        let spent = live.cpu.spent();
        Amounts {
            cpu_seconds: (spent - replace(counted, spent)).as_secs_f64(),
            memory_bytes: live.memory.take_peak() + spare.memory.take_peak() + take(state_peak),
            disk_bytes: live.disk.take_peak() + spare.disk.take_peak(),
            ..Amounts::default()
        }
    }
}

impl Books {
    fn meter_of(&mut self, job: &Name) -> &Meter {
        self.jobs.entry(job.clone()).or_insert_with(|| self.tenant.for_job())
    }

    fn read_meters(&mut self) {
        let Self { day, tenant, jobs, .. } = self;
        // A name whose first deploy may yet be refused gets no row.
        for (name, meter) in jobs.iter_mut().filter(|(name, _)| day.counted.contains_key(*name)) {
            let used = meter.read();
            day.jobs.entry(name.clone()).or_default().add(used);
            day.total.add(Amounts { memory_bytes: used.memory_bytes, ..Amounts::default() });
        }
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
    /// `live` and `spare` are the tenant's resources for its jobs and for their shadows.
    pub fn open(folder: &Path, live: &Resources, spare: &Resources) -> Self {
        Self::open_on(today(), folder, Meter::new(live.clone(), spare.clone()))
    }

    fn open_on(date: Date, folder: &Path, tenant: Meter) -> Self {
        let files = UsageFiles(folder.join("usage"));
        let day = files.read(date).unwrap_or_else(|| {
            let last = files.dates().into_iter().rfind(|other| *other < date);
            let last = last.and_then(|last| files.read(last)).unwrap_or_default();
            Day { counted: last.counted, ..Day::default() }
        });
        let books = Books { date, day, tenant, jobs: BTreeMap::new() };
        Self { files, books: Mutex::new(books), saved: Mutex::default() }
    }

    /// The tenant's resources, metered for that job. It must be [forgotten](Self::forget) when it goes.
    pub fn resources_of(&self, job: &Name) -> Resources {
        lock(&self.books).meter_of(job).live.clone()
    }

    /// The same for its shadow, which gets what the tenant's live jobs leave.
    pub fn spare_of(&self, job: &Name) -> Resources {
        lock(&self.books).meter_of(job).spare.clone()
    }

    /// State can come and go between two readings, so it is also measured at each checkpoint.
    pub fn note_state_memory(&self, job: &Name) {
        let Books { tenant, jobs, .. } = &mut *lock(&self.books);
        jobs.get_mut(job).into_iter().chain([tenant]).for_each(Meter::note_state_memory);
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
        // The date is read under the lock, or a thread that had waited across midnight would bring the old day back.
        let mut saved = lock(&self.saved);
        self.save_on(today(), &mut saved);
    }

    fn save_on(&self, today: Date, saved: &mut Saved) {
        let mut books = lock(&self.books);
        books.read_meters();
        let (date, day) = (books.date, books.day.clone());
        drop(books);
        if date == today {
            return self.write(saved, date, day);
        }
        // The day has a file already if the clock has been put back.
        let next = self.files.read(today).unwrap_or_default();
        let mut books = lock(&self.books);
        let next = Day { counted: books.day.counted.clone(), ..next };
        let ended = replace(&mut books.day, next);
        books.date = today;
        books.read_meters();
        let begun = books.day.clone();
        drop(books);
        self.write(saved, date, ended);
        saved.day = None;
        self.write(saved, today, begun);
    }

    fn write(&self, saved: &mut Saved, date: Date, day: Day) {
        if saved.day.as_ref() == Some(&day) {
            return;
        }
        match self.files.write(date, &day) {
            Ok(()) => *saved = Saved { day: Some(day), has_warned: false },
            Err(error) if !replace(&mut saved.has_warned, true) => {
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

#[test]
fn midnight_splits_the_records_and_a_restart_on_a_later_day_counts_none_again() {
    use plimsoll_runtime::MemoryPool;
    use plimsoll_shares::{CpuScheduler, Quota};

    let (folder, job) = (tempfile::tempdir().unwrap(), Name::admin());
    let live = Resources {
        cpu: CpuScheduler::new(1).share(),
        memory: Quota::default(),
        state: Quota::default(),
        state_memory: MemoryPool::new(0),
        state_meter: None,
        state_folder: folder.path().into(),
        state_files: Quota::default(),
        disk: Quota::default(),
    };
    let day = |number: i32| jiff::civil::date(2025, 12, 30) + number.days();
    let open =
        |on| UsageLedger::open_on(day(on), folder.path(), Meter::new(live.clone(), live.spare()));
    let save = |ledger: &UsageLedger, on| ledger.save_on(day(on), &mut lock(&ledger.saved));

    let ledger = open(1);
    let mut disk = ledger.resources_of(&job).disk.claim();
    ledger.count_records(&job, [0, 0], false);
    ledger.count_records(&job, [10, 4], false);
    disk.set(900);
    disk.set(200);
    save(&ledger, 2);
    ledger.count_records(&job, [13, 5], false);
    save(&ledger, 2);
    drop(disk);

    let ledger = open(4);
    ledger.count_records(&job, [20, 5], false);
    let days = ledger.report(&job, 31, &[]);
    let figures = |own: &Amounts| [own.records_read, own.records_written, own.disk_bytes];
    let shown: Vec<_> = days.iter().map(|own| (&*own.day, figures(&own.amounts))).collect();
    assert_eq!(
        shown,
        [("2025-12-31", [10, 4, 900]), ("2026-01-01", [3, 1, 200]), ("2026-01-03", [7, 0, 0])]
    );
    assert!(days.iter().all(|own| figures(&own.jobs[0].amounts) == figures(&own.amounts)));
}
