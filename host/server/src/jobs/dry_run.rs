//! What a deploy would do.

use std::sync::Arc;
use std::time::Duration;

use plimsoll_plan::Location;
use plimsoll_runtime::{CheckpointManifest, CheckpointOptions, Outlook};

use crate::error::{Error, Result};
use crate::jobs::HostedJob;
use crate::jobs::checks::{AllJobs, Change, Checked, UNTOUCHED};
use crate::jobs::past::GOING_BACK;
use crate::log::JobLog;
use crate::wire::DryRun;

/// Keys are counted in a checkpoint. A job that cannot take one so soon is shown as of its last.
const COUNT_WAIT: Duration = Duration::from_secs(10);

impl HostedJob {
    /// It is refused as the deploy would be.
    pub fn dry_run(self: &Arc<Self>, all_jobs: AllJobs, change: Change) -> Result<DryRun> {
        self.audited("dry_run", change, |change| {
            let Checked { version, flags, job, root, notes, .. } = self.check(change, false)?;
            self.check_room(all_jobs, (&version, 0), &job, &root, &flags)?;
            let options = CheckpointOptions {
                drop_state: flags.drop_state.clone(),
                fresh: flags.fresh,
                ..CheckpointOptions::default()
            };
            if flags.from.is_none() {
                self.await_fresh_checkpoint(COUNT_WAIT);
            }
            let present = self.state().manifest.clone();
            let manifest = match flags.from {
                Some(_) => {
                    CheckpointManifest::of_newest(&Location::Folder(self.folder.join(GOING_BACK)))
                }
                None => present.clone(),
            };
            self.tidy_past();
            // A deploy leaves this to the start of a job that is not running.
            let mut kept = manifest.iter().filter(|_| !flags.fresh && flags.from.is_none());
            let fit = kept.try_for_each(|own| own.admits(&job, &options, None));
            fit.map_err(|cause| Error::refused(cause.to_string(), UNTOUCHED))?;
            let Outlook { mut kept, dropped, mut read_again, added, keys } =
                Outlook::of(&job, manifest.as_ref(), &options);
            let goes_back = |name: &mut String| {
                let savepoint = manifest.as_ref().filter(|_| flags.from.is_some());
                job.plan.sources().any(|(own, _)| own == name)
                    && savepoint.is_some_and(|own| own.reads_again(name, present.as_ref()))
            };
            read_again.extend(kept.extract_if(.., goes_back));
            self.tenant.audit(&version.deployed, "dry_run", self.facts_of(&version, &flags));
            let (name, notes) =
                (self.name.clone(), notes.iter().map(|note| self.hide(note)).collect());
            Ok(DryRun {
                name,
                version: version.number,
                kept,
                dropped,
                read_again,
                added,
                keys,
                notes,
            })
        })
    }
}
