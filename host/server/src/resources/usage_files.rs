//! A tenant's folder of usage, which has a file for each day.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::wire::Amounts;
use crate::{Name, data};

pub(crate) const KEPT_DAYS: u16 = 400;

/// Its serialized form is part of the data folder's format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Day {
    pub total: Amounts,
    pub jobs: BTreeMap<Name, Amounts>,
    /// For each job, how far its counters of records read and written have been added to a day. They are in the same
    /// file as the sums, so a crash counts no record twice.
    pub counted: BTreeMap<Name, [u64; 2]>,
}

pub(super) struct UsageFiles(pub PathBuf);

impl UsageFiles {
    fn path(&self, date: Date) -> PathBuf {
        self.0.join(format!("{date}.json"))
    }

    /// Oldest first.
    pub fn dates(&self) -> Vec<Date> {
        let names =
            self.0.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let dates = names.filter_map(|name| name.to_str()?.strip_suffix(".json")?.parse().ok());
        let mut dates: Vec<_> = dates.collect();
        dates.sort();
        dates
    }

    /// A damaged file is set aside, and its day is as good as none.
    pub fn read(&self, date: Date) -> Option<Day> {
        let (path, bytes) = (self.path(date), std::fs::read(self.path(date)).ok()?);
        let day = serde_json::from_slice(&bytes).inspect_err(|error| {
            let aside = path.with_extension("damaged");
            warn!("cannot read {}: {error}\n  it is now {}", path.display(), aside.display());
            let _ = std::fs::rename(&path, aside);
        });
        day.ok()
    }

    /// It does not create the tenant's own folder, so nothing is left of a tenant that has just been removed.
    pub fn write(&self, date: Date, day: &Day) -> io::Result<()> {
        if let Err(error) = std::fs::create_dir(&self.0)
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(error);
        }
        let is_new = !self.path(date).exists();
        data::write(&self.path(date), &serde_json::to_vec(day)?)?;
        if is_new {
            // Going by their number and not their age, a wrong clock deletes no history.
            let others = self.dates().into_iter().rev().filter(|other| *other != date);
            let mut oldest = others.skip(usize::from(KEPT_DAYS) - 1);
            oldest.try_for_each(|old| std::fs::remove_file(self.path(old)))?;
        }
        Ok(())
    }
}
