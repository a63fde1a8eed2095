//! Loads a job file from this machine.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use plimsoll_connectors::{Access, Network, Root, bucket, kafka, paths, schemas};
use plimsoll_plan::{
    BucketPath, Fault, GivenTable, Guest, Language, Limits, MAX_JOB_FILE_BYTES, Object, Patterns,
    Plan, Problem, SchemaUse, Serialization, Size, Surroundings,
};

use crate::{Sandbox, Secrets};

/// A job that has passed every check, with its components compiled.
pub struct Job {
    pub plan: Arc<Plan>,
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) root: Root,
    pub(crate) network: Network,
    /// The values of its `${VAR}`s, by name.
    pub(crate) variables: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read the job file {}: {why}", path.display())]
    Unreadable { path: PathBuf, why: String },
    #[error("{}", plimsoll_plan::render(faults, &path.to_string_lossy(), text, false))]
    Faults { path: PathBuf, text: String, faults: Vec<Fault> },
}

impl Job {
    /// The plan must have been checked with this sandbox, this root and this network.
    pub fn new(plan: Plan, sandbox: Arc<Sandbox>, root: Root, network: Network) -> Self {
        Self { plan: Arc::new(plan), sandbox, root, network, variables: BTreeMap::new() }
    }

    /// Says which values its text was filled with, so that they are kept out of checkpoints and messages.
    pub fn with_variables(self, variables: BTreeMap<String, String>) -> Self {
        Self { variables, ..self }
    }

    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.variables
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::new(&self.variables)
    }

    pub fn load(path: &Path, sandbox: Arc<Sandbox>) -> Result<Self, LoadError> {
        Self::of_text(read_job_file(path)?, path, sandbox)
    }

    /// As if the file at `path` held `text`.
    pub fn of_text(text: String, path: &Path, sandbox: Arc<Sandbox>) -> Result<Self, LoadError> {
        let surroundings = Local::new(path, &sandbox);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let plan = plimsoll_plan::load(&text, Language::of(path, &text), &stem, &surroundings);
        Self::loaded(plan, text, surroundings)
    }

    /// SQL on tables that it need not declare. Paths start from the working folder.
    pub fn of_query(
        text: String,
        given: &[GivenTable],
        sandbox: Arc<Sandbox>,
    ) -> Result<Self, LoadError> {
        const NAME: &str = "query";
        let surroundings = Local::new(NAME.as_ref(), &sandbox);
        let plan = plimsoll_plan::load_query(&text, given, NAME, &surroundings);
        Self::loaded(plan, text, surroundings)
    }

    fn loaded(
        plan: Result<Plan, Vec<Fault>>,
        text: String,
        Local { job_file, sandbox, variables }: Local,
    ) -> Result<Self, LoadError> {
        match plan {
            Ok(plan) => Ok(Self::new(plan, sandbox.clone(), Root::Anywhere, Network::Anywhere)
                .with_variables(variables.take())),
            Err(faults) => Err(LoadError::Faults { path: job_file.into(), text, faults }),
        }
    }

    /// The same job with its plan changed in a way that needs no new checks.
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self::new(plan, self.sandbox.clone(), self.root.clone(), self.network.clone())
            .with_variables(self.variables.clone())
    }
}

pub fn read_job_file(path: &Path) -> Result<String, LoadError> {
    read_text(path).map_err(|why| LoadError::Unreadable { path: path.into(), why: why.to_string() })
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(MAX_JOB_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read? > MAX_JOB_FILE_BYTES {
        bail!(
            "it is larger than {}; name the job file here, and the data inside it",
            Size(MAX_JOB_FILE_BYTES)
        );
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| anyhow!("it is not UTF-8 text; save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(if text.contains('\n') { text.into() } else { text.replace('\r', "\n") })
}

/// The command's own environment and files.
struct Local<'a> {
    job_file: &'a Path,
    sandbox: &'a Arc<Sandbox>,
    /// Those that the job has asked for.
    variables: RefCell<BTreeMap<String, String>>,
}

impl<'a> Local<'a> {
    fn new(job_file: &'a Path, sandbox: &'a Arc<Sandbox>) -> Self {
        Self { job_file, sandbox, variables: RefCell::default() }
    }

    fn folder(&self) -> &Path {
        self.job_file.parent().unwrap_or(Path::new(""))
    }
}

impl Surroundings for Local<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        let value = std::env::var(plimsoll_plan::environment_name(name)).ok()?;
        self.variables.borrow_mut().insert(name.into(), value.clone());
        Some(value)
    }

    fn resolve(&self, path: &str) -> PathBuf {
        self.folder().join(path)
    }

    fn is_folder(&self, path: &str) -> bool {
        self.resolve(path).is_dir()
    }

    fn find_inputs(&self, pattern: &str, follows: bool) -> Result<Vec<(String, PathBuf)>, Problem> {
        paths::find_inputs(&Root::Anywhere, self.folder(), pattern, follows)
    }

    fn find_objects(&self, paths: &[BucketPath]) -> Result<Vec<Object>, Problem> {
        bucket::find_objects(paths, &Access::of_command())
    }

    fn would_follow_object(&self, path: &BucketPath, key: &str) -> Result<bool, Problem> {
        bucket::would_follow(path, key)
    }

    fn would_follow(&self, patterns: &Patterns, path: &Path) -> bool {
        paths::would_follow(&Root::Anywhere, patterns, path)
    }

    fn read_schema(&self, name: &str) -> Result<String, Problem> {
        schemas::read_local_schema(self.folder(), name)
    }

    fn check_serialization(&self, own: &Serialization, usage: SchemaUse) -> Result<(), Problem> {
        schemas::check_serialization(own, usage)
    }

    fn check_kafka_property(&self, name: &str, value: &str) -> Result<(), Problem> {
        kafka::check_property(name, value)
    }

    fn check_output(&self, path: Option<&Path>, taken: &[&Path]) -> Result<(), Problem> {
        // Standard input and output may have been redirected to any of these files.
        let taken = [taken, &[self.job_file, Path::new("/dev/stdin")]].concat();
        match path {
            Some(path) => paths::check_output(&Root::Anywhere, path, &taken),
            None => paths::check_output(&Root::Anywhere, Path::new("/dev/stdout"), &taken).map_err(
                |problem| Problem {
                    cause: "standard output goes to a file that the job already reads or writes"
                        .into(),
                    ..problem
                },
            ),
        }
    }

    fn guest_interfaces(
        &self,
        guest: &Guest,
        limits: &Limits,
    ) -> Result<Vec<&'static str>, Problem> {
        self.sandbox.interfaces(guest, limits)
    }

    fn check_guest(&self, guest: &Guest, limits: &Limits) -> Result<(), Problem> {
        self.sandbox.check(guest, limits)
    }
}
