//! The thread that runs a shadow. A shadow that fails is not tried again.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use plimsoll_plan::Plan;
use plimsoll_runtime::{
    CheckpointOptions, Control, Ending, Findings, Handover, Hosting, Options, ShadowLog,
};
use plimsoll_shares::lock;
use tracing::warn;

use crate::data;
use crate::error::{Error, Result};
use crate::jobs::record::ShadowRecord;
use crate::jobs::runner::ROUND_BYTES;
use crate::jobs::{HostedJob, load};
use crate::log::JobLog;

/// What a shadow that has failed had found.
pub(super) const LAST_DIFF: &str = "diff.json";

/// How long a command waits for a shadow that is behind.
pub(super) const CATCH_UP_WAIT: Duration = Duration::from_secs(60);

/// How a shadow has ended as it was told to.
pub(super) enum Outcome {
    HandedOver(Box<Handover>),
    /// It has a checkpoint at the log's hold.
    Held,
}

pub(in crate::jobs) struct Shadow {
    pub log: Arc<ShadowLog>,
    thread: Mutex<Option<Thread>>,
    /// Those whose look at the diff is in the audit log.
    pub(super) viewers: Mutex<BTreeSet<String>>,
}

struct Thread {
    control: Arc<Control>,
    /// It sends this as it ends.
    outcome: Receiver<Option<Outcome>>,
}

/// The values of the secrets that each version uses.
struct Secrets {
    live: BTreeMap<String, String>,
    shadow: BTreeMap<String, String>,
}

impl Shadow {
    pub(super) fn new(log: ShadowLog) -> Self {
        Self { log: log.into(), thread: Mutex::default(), viewers: Mutex::default() }
    }

    pub(super) fn stop(&self) {
        drop(self.finish(Duration::ZERO));
    }

    /// Gives it that long to end by itself, and then stops it.
    pub(super) fn finish(&self, patience: Duration) -> Option<Outcome> {
        let Thread { control, outcome } = lock(&self.thread).take()?;
        let stopped = |_| {
            control.stop();
            outcome.recv()
        };
        outcome.recv_timeout(patience).or_else(stopped).ok().flatten()
    }
}

impl HostedJob {
    /// Does nothing if it runs already.
    pub(super) fn run_shadow(self: &Arc<Self>, shadow: &Shadow, record: ShadowRecord) {
        let mut thread = lock(&shadow.thread);
        if thread.is_some() {
            return;
        }
        let (control, (sender, outcome), id) = (Arc::<Control>::default(), channel(), record.id);
        *thread = Some(Thread { control: control.clone(), outcome });
        let (this, log) = (self.clone(), shadow.log.clone());
        // These are read here, as the next value may be stored before the thread has started.
        let of_live = self.current().map(|live| self.tenant.secrets.variables(&live.spec.secrets));
        let secrets = Secrets {
            live: of_live.unwrap_or_default(),
            shadow: self.tenant.secrets.variables(&record.version.spec.secrets),
        };
        let work = move || {
            let ran =
                catch_unwind(AssertUnwindSafe(|| this.replay(&log, &record, secrets, &control)));
            let ran = ran.unwrap_or_else(|_| Err(Error::bug().in_words()));
            let is_wanted = !control.is_stopping() && !this.tenant.shared.is_closing();
            let outcome =
                ran.inspect_err(|cause| _ = is_wanted.then(|| this.fail_shadow(id, cause)));
            let _ = sender.send(outcome.ok());
        };
        if let Err(error) = std::thread::Builder::new().name("shadow".into()).spawn(work) {
            self.fail_shadow(id, &format!("the host cannot start a thread: {error}"));
        }
    }

    fn replay(
        self: &Arc<Self>,
        log: &Arc<ShadowLog>,
        record @ ShadowRecord { version, flags, .. }: &ShadowRecord,
        secrets: Secrets,
        control: &Arc<Control>,
    ) -> Result<Outcome, String> {
        let prepare = || {
            let (tenant, name) = (&self.tenant, &self.name);
            let (own, spec) = (tenant.usage.resources_of(name), &self.current()?.spec);
            let live: Arc<Plan> =
                load::load_with(tenant, &own, name, spec, secrets.live)?.job.plan.clone();
            // Its guests get only the memory that the tenant's live jobs leave.
            let spare = tenant.usage.spare_of(name);
            let job = load::load_with(tenant, &spare, name, &version.spec, secrets.shadow)?.job;
            Ok::<_, Error>((live, job, self.shadow_hosting(version.number)?))
        };
        let (live, job, hosting) = prepare().map_err(|error| error.in_words())?;
        record.check_secrets(job.variables())?;
        let logged = self.clone();
        let options = Options {
            workers: version.workers,
            round_bytes: ROUND_BYTES,
            log: Arc::new(move |line| logged.append(&format!("shadow: {line}"))),
            checkpoints: CheckpointOptions {
                drop_state: flags.drop_state.clone(),
                reset_watermarks: flags.reset_watermarks,
                ..CheckpointOptions::default()
            },
            control: control.clone(),
            hosting: Some(hosting.clone()),
            ..Options::default()
        };
        match job.run_as_shadow(&live, log, options) {
            Ending::Failed(cause) | Ending::Refused(cause) => Err(cause),
            Ending::Stopped => {
                let handover = lock(&hosting.handover).take();
                Ok(handover.map(Box::new).map_or(Outcome::Held, Outcome::HandedOver))
            }
            _ => Err("it was stopped".into()),
        }
    }

    fn shadow_hosting(&self, version: u64) -> Result<Arc<Hosting>> {
        let resources = self.tenant.usage.spare_of(&self.name);
        Ok(Arc::new(Hosting {
            version,
            checkpoint_space: Arc::new(resources.disk.claim().into()),
            resources,
            queues: Default::default(),
            spools: Default::default(),
            set_aside: self.state().stores.set_aside.clone().ok_or_else(Error::bug)?,
            holds: Default::default(),
            shortest_period: Duration::ZERO,
            has_run: true,
            skips: Vec::new(),
            drains: false,
            reopens: false,
            on_checkpoint: Box::new(drop),
            handover: Mutex::default(),
            findings: Findings::default(),
        }))
    }

    /// Keeps only its diff and the cause.
    pub(super) fn fail_shadow(&self, id: u64, cause: &str) {
        let (cause, folder) = (self.hide(cause), self.shadow_folder());
        let shadow = self.state().shadow.clone();
        if let Some(log) = shadow.as_ref().map(|shadow| &shadow.log) {
            log.close(&cause);
            let _ = data::write_json(&folder.join(LAST_DIFF), &log.diff());
        }
        warn!(parent: &self.span, "its shadow has failed, and the live version goes on: {cause}");
        self.note(|record| {
            let own = record.shadow.iter_mut().filter(|own| own.id == id);
            own.for_each(|own| own.failure = Some(cause.clone()));
        });
        if let Some(log) = shadow.as_ref().map(|shadow| &shadow.log) {
            log.delete_files();
        }
    }
}
