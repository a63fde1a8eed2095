//! A job's `job.json`. The serialized form of these types is part of the data folder's format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plimsoll_plan::{LIBRARY_PREFIX, Language, References, SECRET_PREFIX};
use plimsoll_runtime::{Duration, Figures, Secrets, sha256};
use serde::{Deserialize, Serialize};

use crate::Name;
use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::resources::{Digest, TenantResources};
use crate::wire::{TrialState, TrialStatus};

/// How many versions, and how many records that were set aside, it remembers.
pub(super) const KEPT_VERSIONS: usize = 5;
pub(super) const KEPT_SKIPS: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct JobRecord {
    pub wanted: DesiredState,
    /// The last is the job's. There is none until the first has taken a checkpoint.
    pub versions: Vec<Arc<Version>>,
    /// It becomes the job's version with its first checkpoint, whether or not this file has said so.
    pub pending: Option<Pending>,
    pub failure: Option<LastFailure>,
    pub skips: Vec<String>,
    /// Of the current version, or of the one before it.
    #[serde(default)]
    pub trial: Option<Trial>,
    /// The job's counters as the current version found them.
    #[serde(default)]
    pub counts_at_start: Counts,
    /// It belongs to the current version.
    #[serde(default)]
    pub shadow: Option<ShadowRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    pub status: TrialStatus,
    /// What the version before it had counted.
    pub before: Counts,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub read: u64,
    pub bad: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DesiredState {
    Running,
    Draining,
    #[default]
    Stopped,
    Finished,
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pending {
    pub version: Arc<Version>,
    pub flags: ResumeFlags,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ShadowRecord {
    pub id: u64,
    pub version: Arc<Version>,
    pub flags: ResumeFlags,
    /// Until then its deploy has not been answered, and a crash takes it back.
    pub has_started: bool,
    /// A digest of the secrets' values with which it goes on from its newest checkpoint.
    #[serde(default)]
    pub secrets: Option<String>,
    pub failure: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LastFailure {
    pub message: String,
    pub culprit: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Version {
    pub number: u64,
    pub deployed_at: String,
    pub deployed: Actor,
    /// The version whose spec it has, if it is a rollback.
    pub restores: Option<u64>,
    pub spec: Spec,
    /// The rest is what its plan said, for when the job is not loaded.
    pub workers: usize,
    pub http_sources: Vec<String>,
    pub sinks: Vec<String>,
    pub files_written: Vec<WrittenFile>,
    pub max_record: usize,
}

/// A file that a sink replaces. It is known by its path's hash if the path may have a secret in it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum WrittenFile {
    Path(PathBuf),
    Hashed { sha256: String },
}

impl WrittenFile {
    pub fn new(path: PathBuf, spec: &Spec) -> Self {
        if spec.secrets.is_empty() {
            Self::Path(path)
        } else {
            Self::Hashed { sha256: hash(&path) }
        }
    }
}

fn hash(path: &Path) -> String {
    sha256(path.as_os_str().as_encoded_bytes())
}

impl Version {
    /// `path` must be resolved.
    pub fn writes(&self, path: &Path) -> bool {
        self.files_written.iter().any(|file| match file {
            WrittenFile::Path(own) => own == path,
            WrittenFile::Hashed { sha256 } => *sha256 == hash(path),
        })
    }
}

/// All that a job is loaded from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub text: String,
    pub file: String,
    /// What the administrator's paths are relative to. A tenant's job has an empty one.
    pub folder: PathBuf,
    pub components: BTreeMap<String, Digest>,
    pub variables: BTreeMap<String, String>,
    /// The names of the tenant's secrets that it uses. Their values are read whenever it is loaded.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets: BTreeSet<String>,
}

/// What a version does to the state that it finds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ResumeFlags {
    pub drop_state: Vec<String>,
    pub reset_watermarks: bool,
    pub allow_repeats: bool,
    pub fresh: bool,
    /// The state that it takes in place of the job's.
    #[serde(default)]
    pub from: Option<StartingPoint>,
    /// Whether `rewind` has asked for it, so that it has the current version's code.
    #[serde(default)]
    pub is_rewind: bool,
    /// Whether its state comes from the shadow.
    #[serde(default)]
    pub is_promotion: bool,
    #[serde(default)]
    pub trial: Option<Duration>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StartingPoint {
    /// Without a job, the job's own or else the only one of that name.
    Savepoint {
        job: Option<Name>,
        name: Name,
    },
    Upload(Name),
    Checkpoint(u64),
    /// The state that this version found, which has failed its trial.
    BeforeTrial(u64),
}

impl StartingPoint {
    /// From a deploy's fields.
    pub fn parse(from: Option<String>, upload: Option<Name>) -> Result<Option<Self>> {
        let Some(from) = from else { return Ok(upload.map(Self::Upload)) };
        if upload.is_some() {
            return Err(Error::malformed("a deploy has `from` or `from_upload`, and not both"));
        }
        let parse =
            |text: &str| text.parse::<Name>().map_err(|why| Error::malformed(why.to_string()));
        let (job, name) =
            from.split_once(':').map_or((None, &*from), |(job, name)| (Some(job), name));
        Ok(Some(Self::Savepoint { job: job.map(parse).transpose()?, name: parse(name)? }))
    }
}

impl Trial {
    /// Whether the job may yet go back.
    pub fn is_open(&self) -> bool {
        matches!(self.status.state, TrialState::Running | TrialState::Reverting)
    }
}

impl Counts {
    pub fn of(Figures { steps, .. }: &Figures) -> Self {
        let read = steps.iter().filter(|step| step.is_source).map(|step| step.counts.taken);
        let bad = steps.iter().map(|step| step.counts.bad);
        Self { read: read.fold(0, u64::saturating_add), bad: bad.fold(0, u64::saturating_add) }
    }

    pub fn since(self, start: Self) -> Self {
        Self { read: self.read.saturating_sub(start.read), bad: self.bad.saturating_sub(start.bad) }
    }

    pub fn bad_share(self) -> f64 {
        self.bad as f64 / self.read.max(1) as f64
    }
}

/// The values of these specs' variables and secrets, which logs and messages must not show.
pub(super) fn secrets_of<'a>(
    tenant: &TenantResources,
    specs: impl IntoIterator<Item = &'a Spec>,
) -> Secrets {
    let specs: Vec<_> = specs.into_iter().collect();
    let names: BTreeSet<_> = specs.iter().flat_map(|spec| &spec.secrets).collect();
    let stored = tenant.secrets.recent_values(names.iter().copied());
    let stored = stored.iter().map(|(name, value)| (name, value));
    Secrets::new(stored.chain(specs.iter().flat_map(|spec| &spec.variables)))
}

impl Spec {
    /// Notes the secrets that it names, and fixes the digest of each component that it takes from the library.
    pub fn pin(&mut self, tenant: &TenantResources) {
        let _permit = tenant.quotas.cpu.take_seat();
        self.variables.retain(|name, _| !name.starts_with(SECRET_PREFIX));
        self.components.retain(|name, _| !name.starts_with(LIBRARY_PREFIX));
        let language = Language::of(self.file.as_ref(), &self.text);
        let References { secrets, library, .. } =
            References::of(&self.text, language, |name| self.variables.get(name).cloned());
        self.secrets = secrets;
        self.components.extend(library.into_iter().filter_map(|name| {
            let full_name = name.strip_prefix(LIBRARY_PREFIX)?;
            let digest = tenant.libraries().find_map(|library| library.digest(full_name))?;
            Some((name, digest))
        }));
    }

    pub fn folder_shown(&self) -> Option<String> {
        Some(self.folder.display().to_string()).filter(|folder| !folder.is_empty())
    }
}

impl JobRecord {
    /// Whether the job failed on a record, timer or window that can be set aside.
    pub fn can_skip(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.culprit.is_some())
    }

    pub fn current(&self) -> Option<&Arc<Version>> {
        self.versions.last()
    }

    /// The current one, the pending one, and the one that a trial may go back to.
    pub fn active_versions(&self) -> impl Iterator<Item = &Arc<Version>> {
        let count = 1 + usize::from(self.trial.as_ref().is_some_and(Trial::is_open));
        let newest = self.versions.iter().rev().take(count);
        newest.chain(self.pending.as_ref().map(|pending| &pending.version))
    }

    /// The current version if it is on trial, and the pending one if it is to be.
    pub fn versions_on_trial(&self) -> impl Iterator<Item = u64> + use<> {
        let current = self.trial.as_ref().filter(|trial| trial.is_open());
        let pending = self.pending.as_ref().filter(|pending| pending.flags.trial.is_some());
        current
            .map(|trial| trial.status.version)
            .into_iter()
            .chain(pending.map(|own| own.version.number))
    }

    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        let pending = self.pending.as_ref().map(|pending| &pending.version);
        let shadow = self.shadow.as_ref().map(|shadow| &shadow.version);
        self.versions.iter().chain(pending).chain(shadow).map(|version| &version.spec)
    }

    pub fn takes_posts(&self) -> bool {
        !matches!(self.wanted, DesiredState::Draining | DesiredState::Finished)
    }
}
