//! A job's newest late and bad records. They outlast its runs and the host, so that a job that has
//! stopped or failed still shows them.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use plimsoll_diagnosis::SetAside;
use plimsoll_plan::Plan;
use plimsoll_runtime::{Ending, Monitor, Notice, Notices};
use plimsoll_shares::lock;

use crate::data;
use crate::jobs::HostedJob;
use crate::jobs::record::{ResumeFlags, secrets_of};

const FILE: &str = "notices.json";

/// How many late records, and how many bad ones, a diagnosis shows.
const NAMED: usize = 3;

pub(super) struct StoredNotices {
    notices: Arc<Mutex<Notices>>,
    /// The number of the newest that is in the file. It is held while that is written.
    stored: Mutex<u64>,
    /// The last run, if the next one goes on exactly where it ended.
    continued: Mutex<Option<Arc<Monitor>>>,
}

impl StoredNotices {
    /// They are only a sample of what `tail` has, so a file that cannot be read is as good as none.
    pub fn open(folder: &Path) -> Self {
        let notices: Notices =
            data::read_json(&folder.join(FILE)).ok().flatten().unwrap_or_default();
        Self {
            stored: Mutex::new(notices.count),
            notices: Arc::new(Mutex::new(notices)),
            continued: Mutex::default(),
        }
    }

    pub fn all(&self) -> Notices {
        lock(&self.notices).clone()
    }

    /// The bad records and the late ones.
    pub fn newest(&self) -> (Vec<SetAside>, Vec<SetAside>) {
        let named = |notices: &VecDeque<Notice>| {
            let newest = notices.iter().skip(notices.len().saturating_sub(NAMED));
            let set_aside = newest.map(|notice| SetAside {
                step: notice.from.clone(),
                at: notice.at.to_string(),
                cause: notice.note.clone(),
                record: notice.text.clone(),
            });
            set_aside.collect()
        };
        let notices = lock(&self.notices);
        (named(&notices.bad), named(&notices.late))
    }
}

impl HostedJob {
    /// The monitor of a run that is about to start.
    pub(super) fn start_monitor(
        &self,
        plan: &Arc<Plan>,
        workers: usize,
        flags: &ResumeFlags,
    ) -> Arc<Monitor> {
        if flags.fresh {
            let notices = &mut *lock(&self.notices.notices);
            notices.late.clear();
            notices.bad.clear();
            notices.count += 1;
        }
        // With time starting over, the old picture would mislead.
        let earlier = lock(&self.notices.continued).take();
        let earlier =
            earlier.filter(|_| !flags.fresh && !flags.reset_watermarks && flags.from.is_none());
        let secrets = secrets_of(&self.tenant, self.record().specs());
        let monitor = Monitor::new(plan, workers)
            .hiding(secrets)
            .hosted(&self.tenant.quotas.cpu, earlier.as_deref());
        Arc::new(monitor.with_notices(&self.notices.notices))
    }

    /// After a failure the next run reads records again, and this run's picture would have them twice.
    pub(super) fn finish_monitor(&self, monitor: Arc<Monitor>, ending: &Ending) {
        *lock(&self.notices.continued) = Some(monitor).filter(|_| *ending == Ending::Stopped);
        self.store_notices();
    }

    /// If there are new ones. A job does not fail, or wait for the disk, for their sake.
    pub(super) fn store_notices(&self) {
        let mut stored = lock(&self.notices.stored);
        if lock(&self.notices.notices).count == *stored {
            return;
        }
        let notices = self.notices.all();
        if write(&self.folder.join(FILE), &notices).is_ok() {
            *stored = notices.count;
        }
    }
}

fn write(path: &Path, notices: &Notices) -> io::Result<()> {
    let unfinished = path.with_extension("unfinished");
    let file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&unfinished);
    file?.write_all(&serde_json::to_vec(notices)?)?;
    fs::rename(unfinished, path)
}
