//! A job's `job.json`. The serialized form of these types is part of the data folder's format.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use plimsoll_runtime::Secrets;
use serde::{Deserialize, Serialize};

use crate::audit::Actor;
use crate::resources::Digest;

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
    pub files_written: Vec<PathBuf>,
    pub max_record: usize,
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
}

/// What a version does to the state that it finds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ResumeFlags {
    pub drop_state: Vec<String>,
    pub reset_watermarks: bool,
    pub allow_repeats: bool,
    pub fresh: bool,
}

/// The values of these specs' variables, which logs and messages must not show.
pub(super) fn secrets_of<'a>(specs: impl IntoIterator<Item = &'a Spec>) -> Secrets {
    Secrets::new(specs.into_iter().flat_map(|spec| &spec.variables))
}

impl Spec {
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

    /// The current one and the pending one.
    pub fn active_versions(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.current().into_iter().chain(self.pending.as_ref().map(|pending| &pending.version))
    }

    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        let pending = self.pending.as_ref().map(|pending| &pending.version);
        self.versions.iter().chain(pending).map(|version| &version.spec)
    }

    pub fn takes_posts(&self) -> bool {
        !matches!(self.wanted, DesiredState::Draining | DesiredState::Finished)
    }
}
