//! Keeps the bad and late records that would otherwise be gone, and the results that a sink could not take.
//!
//! A host keeps them for `tail`, and `run` beside its checkpoints. With neither, they go to the log.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use plimsoll_connectors::spool::{Spool, SpoolFolder};
use plimsoll_core::Port;
use plimsoll_json::{write_embedded, write_string};
use plimsoll_plan::{Behind, Kind, Location, Plan};
use plimsoll_shares::{Quota, lock};

use crate::Options;
use crate::context::{Context, Origins};
use crate::log::{Bucket, harmless};

/// In the folder of a job's checkpoints, or in a host of the job.
pub const SET_ASIDE_FOLDER: &str = "set-aside";

/// How many records the log takes at once. Input from a pipe may be a whole file's, and come far faster.
const LIVE_BURST: f64 = 100_000.0;
const PIPE_BURST: f64 = 1000.0;

pub(crate) enum DeadLetters {
    Spools(Arc<SpoolFolder>),
    Log(Mutex<Bucket>),
}

/// The outputs whose records are kept, each with its step.
pub(crate) fn kept_outputs(plan: &Plan, is_hosted: bool) -> Vec<(usize, Port)> {
    let steps = plan.steps.iter().enumerate().filter(|(_, step)| step.is_written());
    let outputs = steps.flat_map(|(index, step)| {
        let has_late = match &step.kind {
            Kind::Timestamps(rules) => rules.behind == Behind::Drop,
            kind => matches!(kind, Kind::Window(_) | Kind::Join(_)),
        };
        [Port::ERRORS]
            .into_iter()
            .chain(has_late.then_some(Port::LATE))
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
    pub fn open(
        plan: &Plan,
        options: &Options,
        location: Option<&Location>,
    ) -> Result<Self, String> {
        Ok(match (&options.hosting, location) {
            (Some(hosting), _) => Self::Spools(hosting.set_aside.clone()),
            (None, Some(Location::Folder(folder))) => {
                let folder = folder.join(SET_ASIDE_FOLDER);
                let spools = SpoolFolder::open(&folder, &Quota::unlimited("disk"), Arc::new(|| {}));
                let failure = |error| format!("cannot open {}: {error}", folder.display());
                Self::Spools(Arc::new(spools.map_err(failure)?))
            }
            (None, _) => Self::in_log(plan),
        })
    }

    pub fn in_log(plan: &Plan) -> Self {
        Self::Log(Bucket::new(if plan.is_live { LIVE_BURST } else { PIPE_BURST }))
    }

    /// The spools that checkpoints have positions of, by their folders' names.
    pub fn spools(&self) -> BTreeMap<String, Arc<Spool>> {
        let Self::Spools(spools) = self else { return BTreeMap::new() };
        let mut all = spools.all();
        all.retain(|name, _| !is_of_sink(name));
        all
    }

    pub fn positions(&self) -> BTreeMap<String, u64> {
        self.spools().into_iter().map(|(name, spool)| (name, spool.position())).collect()
    }

    /// Goes back to the checkpoint, or with none starts over.
    pub fn rewind(&self, Origins { context, resume }: Origins) -> io::Result<()> {
        for (name, spool) in self.spools() {
            match (resume, context.hosting()) {
                (Some(resume), _) => {
                    spool.rewind(resume.manifest().set_aside.get(&name).copied().unwrap_or(0))
                }
                (None, Some(hosting)) => hosting.findings.discards.add_results(&spool),
                (None, None) => spool.delete_before(spool.begin_anew())?,
            }
        }
        Ok(())
    }

    /// `lines` are JSON Lines. The error says why they could not be kept.
    pub fn keep(&self, context: &Context, name: &str, lines: &[u8]) -> Result<(), String> {
        match self {
            Self::Spools(spools) => {
                context.fence().wait_for_lease()?;
                let kept = spools.get(name).and_then(|spool| {
                    spool.append(lines)?;
                    if is_of_sink(name) { spool.sync() } else { Ok(()) }
                });
                kept.map_err(|error| format!("cannot keep the records of `{name}`: {error}"))
            }
            Self::Log(bucket) => {
                let lines = String::from_utf8_lossy(lines);
                for line in lines.lines().filter(|_| lock(bucket).admits()) {
                    (context.options().log)(&harmless(&format!("{name}: {line}")));
                }
                Ok(())
            }
        }
    }

    /// Words that say where the user finds them. `None` for the log.
    pub fn whereabouts(&self, context: &Context, name: &str) -> Option<String> {
        let Self::Spools(spools) = self else { return None };
        Some(match context.hosting() {
            Some(_) => format!("`plimsoll tail {} {name}` shows them", context.plan().name),
            None => format!("they are kept in {}", spools.path(name).display()),
        })
    }

    /// Says how many the log had no room for.
    pub fn close(&self, context: &Context) {
        if let Self::Log(bucket) = self
            && let count @ 1.. = lock(bucket).withheld
        {
            context.warn(&format!(
                "{count} more bad or late records came too fast to show; a sink on `STEP.errors` or `STEP.late` gets them all"
            ));
        }
    }
}

impl Context {
    /// Keeps a result that its sink can never take, as `sinks.NAME.errors`. Any thread may call this.
    pub fn set_aside_result(&self, sink: &str, record: &[u8], cause: &str) {
        let (set_aside, name) = (&self.shared.set_aside, format!("sinks.{sink}.errors"));
        self.monitor()
            .inspect(|monitor| monitor.note_bad_in(&format!("sinks.{sink}"), record, cause));
        let cause = self.shared.secrets.hide_beside(cause, record);
        let mut line = b"{\"sink\":".to_vec();
        write_string(&mut line, sink);
        line.extend_from_slice(b",\"cause\":");
        write_string(&mut line, &cause);
        line.extend_from_slice(b",\"record\":");
        write_embedded(&mut line, record);
        line.extend_from_slice(b"}\n");
        let fate = match set_aside.keep(self, &name, &line) {
            Ok(()) if !lock(&self.shared.refusal_warnings).admits() => return,
            Ok(()) => set_aside.whereabouts(self, &name),
            Err(failure) => Some(format!("{failure}; it was {}", String::from_utf8_lossy(record))),
        };
        let fate = fate.map(|fate| format!("\n  {fate}")).unwrap_or_default();
        self.warn(&format!("sink `{sink}` sets results aside that it cannot take: {cause}{fate}"));
    }
}
