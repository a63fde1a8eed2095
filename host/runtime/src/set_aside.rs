//! Keeps the bad and late records that would otherwise be gone, and the results that a sink could not take.
//!
//! A host keeps them for `tail`, and `run` beside its checkpoints. With neither, they go to the log.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use plimsoll_batch::Port;
use plimsoll_connectors::spool::{Spool, SpoolFolder};
use plimsoll_connectors::store::Fence;
use plimsoll_plan::{Location, Plan};
use plimsoll_shares::{Quota, lock};

use crate::discards::Discards;
use crate::log::{Bucket, LogLine, Print, harmless};

/// In the folder of a job's checkpoints, or in a host of the job.
pub const SET_ASIDE_FOLDER: &str = "set-aside";

/// How many records the log takes at once. Input from a pipe may be a whole file's, and come far faster.
const LIVE_BURST: f64 = 100_000.0;
const PIPE_BURST: f64 = 1000.0;

pub(crate) enum DeadLetters {
    /// With the job's name if it is hosted.
    Spools {
        spools: Arc<SpoolFolder>,
        fence: Fence,
        hosted_as: Option<String>,
    },
    Log(Mutex<Bucket>, Print),
}

/// The outputs whose records are kept, each with its step.
pub(crate) fn kept_outputs(plan: &Plan, is_hosted: bool) -> Vec<(usize, Port)> {
    let steps = plan.steps.iter().enumerate().filter(|(_, step)| step.is_written());
    let outputs = steps.flat_map(|(index, step)| {
        [Port::ERRORS]
            .into_iter()
            .chain(step.kind.has_late_records().then_some(Port::LATE))
            .map(move |port| (index, port))
    });
    // `tail` finds them under one name, whatever else reads them.
    outputs.filter(|&(step, port)| is_hosted || !plan.is_read(step, port)).collect()
}

/// Such as `stats.late`.
pub(crate) fn output_name(plan: &Plan, step: usize, port: Port) -> String {
    format!("{}.{}", plan.steps[step].name, if port == Port::LATE { "late" } else { "errors" })
}

/// Whether the spool is a sink's. Its results may be set aside after their checkpoint, so none has its position.
pub fn is_of_sink(spool: &str) -> bool {
    spool.strip_prefix("sinks.").is_some_and(|rest| rest.ends_with(".errors"))
}

impl DeadLetters {
    /// A host has `hosted` for the job.
    pub fn open(
        plan: &Plan,
        hosted: Option<&Arc<SpoolFolder>>,
        location: Option<&Location>,
        fence: &Fence,
        print: &Print,
    ) -> Result<Self> {
        let spools = match (hosted, location) {
            (Some(spools), _) => spools.clone(),
            (None, Some(Location::Folder(folder))) => {
                let folder = folder.join(SET_ASIDE_FOLDER);
                let spools = SpoolFolder::open(&folder, &Quota::unlimited("disk"), Arc::new(|| {}));
                let failure = |error| anyhow!("cannot open {}: {error}", folder.display());
                Arc::new(spools.map_err(failure)?)
            }
            (None, _) => return Ok(Self::in_log(plan, print)),
        };
        Ok(Self::Spools {
            spools,
            fence: fence.clone(),
            hosted_as: hosted.map(|_| plan.name.clone()),
        })
    }

    pub fn in_log(plan: &Plan, print: &Print) -> Self {
        Self::Log(Bucket::new(if plan.is_live { LIVE_BURST } else { PIPE_BURST }), print.clone())
    }

    /// The spools that checkpoints have positions of, by their folders' names.
    pub fn spools(&self) -> BTreeMap<String, Arc<Spool>> {
        let Self::Spools { spools, .. } = self else { return BTreeMap::new() };
        let mut all = spools.all();
        all.retain(|name, _| !is_of_sink(name));
        all
    }

    pub fn positions(&self) -> BTreeMap<String, u64> {
        self.spools().into_iter().map(|(name, spool)| (name, spool.position())).collect()
    }

    /// Goes back to a checkpoint's positions, or with none starts over. A host then has `discards`.
    pub fn rewind(
        &self,
        positions: Option<&BTreeMap<String, u64>>,
        discards: Option<&Discards>,
    ) -> io::Result<()> {
        for (name, spool) in self.spools() {
            match (positions, discards) {
                (Some(positions), _) => spool.rewind(positions.get(&name).copied().unwrap_or(0)),
                (None, Some(discards)) => discards.add_results(&spool),
                (None, None) => spool.delete_before(spool.begin_anew())?,
            }
        }
        Ok(())
    }

    /// `lines` are JSON Lines. The error says why they could not be kept.
    pub fn keep(&self, name: &str, lines: &[u8]) -> Result<()> {
        match self {
            Self::Spools { spools, fence, .. } => {
                fence.wait_for_lease()?;
                let kept = spools.get(name).and_then(|spool| {
                    spool.append(lines)?;
                    if is_of_sink(name) { spool.sync() } else { Ok(()) }
                });
                kept.map_err(|error| anyhow!("cannot keep the records of `{name}`: {error}"))
            }
            Self::Log(bucket, print) => {
                let lines = String::from_utf8_lossy(lines);
                for line in lines.lines().filter(|_| lock(bucket).admits()) {
                    print(LogLine::Info(&harmless(&format!("{name}: {line}"))));
                }
                Ok(())
            }
        }
    }

    /// Words that say where the user finds them. `None` for the log.
    pub fn whereabouts(&self, name: &str) -> Option<String> {
        let Self::Spools { spools, hosted_as, .. } = self else { return None };
        Some(match hosted_as {
            Some(job) => format!("`plimsoll tail {job} {name}` shows them"),
            None => format!("they are kept in {}", spools.path(name).display()),
        })
    }

    /// Says how many the log had no room for.
    pub fn close(&self) {
        if let Self::Log(bucket, print) = self
            && let count @ 1.. = lock(bucket).withheld
        {
            print(LogLine::Warning(&format!(
                "{count} more bad or late records came too fast to show; a sink on `STEP.errors` or `STEP.late` gets them all"
            )));
        }
    }
}
