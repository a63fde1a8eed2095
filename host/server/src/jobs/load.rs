//! Turns a spec into a job, with only what its tenant was given.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_connectors::{Access, Network, Patience, Root, bucket, kafka, paths, schemas};
use plimsoll_plan::{
    BucketPath, Database, Fault, Guest, LIBRARY_PREFIX, Language, Limits, MAX_JOB_FILE_BYTES,
    MAX_PARTITIONS, Object, Patterns, Plan, Problem, SchemaUse, Serialization, Size, Source,
    Surroundings, Topic,
};
use plimsoll_runtime::{Job, Resources, Sandbox};
use url::Url;

use crate::Name;
use crate::error::{Error, Result};
use crate::jobs::record::{Spec, secrets_of};
use crate::resources::{TenantResources, add_prefix};
use crate::wire::{JobFault, Settings};

/// The shortest checkpoint interval for a tenant's job. Each checkpoint waits for the disk, which all tenants share.
pub(super) const SHORTEST_PERIOD: plimsoll_runtime::Duration = plimsoll_runtime::Duration(100);

/// The longest name of a source or a sink, as those become the names of folders.
const LONGEST_NAME: usize = 200;

/// What a job's workers hold grows with the square of their number. A machine with more cores allows as many.
const MOST_WORKERS: usize = 16;

const MOST_FAULTS_SHOWN: usize = 50;
const SERVER_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Loaded {
    pub job: Arc<Job>,
    pub root: Root,
    /// Notes on the job file's settings that the host overrides.
    pub notes: Vec<String>,
}

/// Compiles and opens every component, on the tenant's time.
pub(super) fn load(tenant: &Arc<TenantResources>, name: &Name, spec: &Spec) -> Result<Loaded> {
    let secrets = tenant.secrets.variables(&spec.secrets);
    load_with(tenant, &tenant.usage.resources_of(name), name, spec, secrets)
}

/// `secrets` are the values of those that the spec names.
pub(super) fn load_with(
    tenant: &Arc<TenantResources>,
    quotas: &Resources,
    name: &Name,
    spec: &Spec,
    secrets: BTreeMap<String, String>,
) -> Result<Loaded> {
    if spec.text.len() > MAX_JOB_FILE_BYTES {
        let cause = format!("the job file is larger than {}", Size(MAX_JOB_FILE_BYTES));
        return Err(Error::refused(cause, "split it into several jobs"));
    }
    let _permit = quotas.cpu.take_seat();
    let settings = tenant.settings();
    let root = tenant.open_root(&settings)?;
    let sandbox = Arc::new(tenant.sandbox(&quotas.memory));
    let limiting = Some(&*settings).filter(|_| !tenant.is_admin());
    let network = limiting.map_or(Network::Anywhere, |own| Network::Only(own.allow_lists().into()));
    let mut variables = spec.variables.clone();
    variables.extend(secrets);
    let surroundings = HostedSurroundings {
        tenant,
        limiting,
        spec,
        variables: &variables,
        root: &root,
        network: &network,
        sandbox: &sandbox,
        files: Cell::new(0),
    };
    let mut plan = plimsoll_plan::load(
        &spec.text,
        Language::of(spec.file.as_ref(), &spec.text),
        name.as_str(),
        &surroundings,
    )
    .map_err(|faults| refusal(faults, tenant, spec))?;
    check_plan(&plan, name)?;
    let mut notes = Vec::new();
    if plan.checkpoint.dir.take().is_some() {
        notes.push("`dir` under [checkpoint] is not used, as the host keeps checkpoints in its data folder".into());
    }
    if !tenant.is_admin() {
        let most = std::thread::available_parallelism().map_or(1, usize::from).max(MOST_WORKERS);
        if plan.parallelism > Some(most) {
            return Err(Error::refused(
                format!("a tenant's job can have at most {most} workers on this host"),
                "lower `parallelism`",
            ));
        }
        if plan.state.dir.take().is_some() {
            notes.push("`dir` under [state] is not used, as the host keeps a tenant's state in its data folder".into());
        }
        add_prefix(&mut plan, &tenant.name);
        if plan.checkpoint.every.is_some_and(|every| every < SHORTEST_PERIOD) {
            plan.checkpoint.every = Some(SHORTEST_PERIOD);
            notes
                .push(format!("a tenant's job takes a checkpoint at most every {SHORTEST_PERIOD}"));
        }
    }
    let job = Job::new(plan, sandbox.clone(), root.clone(), network).with_variables(variables);
    Ok(Loaded { job: Arc::new(job), root, notes })
}

fn refusal(mut faults: Vec<Fault>, tenant: &TenantResources, spec: &Spec) -> Error {
    let (secrets, count) = (secrets_of(tenant, [spec]), faults.len());
    faults.truncate(MOST_FAULTS_SHOWN);
    for Fault { problem: Problem { cause, remedy }, .. } in &mut faults {
        (*cause, *remedy) = (secrets.hide(cause), secrets.hide(remedy));
    }
    let detail = plimsoll_plan::render(&faults, &spec.file, &spec.text, false);
    let listed = faults.iter().map(|fault| JobFault::new(fault, &spec.text)).collect();
    let mut error = faults.into_iter().next().map_or_else(Error::bug, |fault| fault.problem.into());
    if count > 1 {
        error.failure.cause += &format!(" (and {} more)", count - 1);
    }
    (error.failure.detail, error.failure.faults) = (Some(detail), listed);
    error
}

fn check_plan(plan: &Plan, name: &Name) -> Result<()> {
    if plan.name != name.as_str() {
        let cause =
            format!("the job file has `name = {:?}`, and is deployed as `{name}`", plan.name);
        return Err(Error::refused(cause, "make the two agree"));
    }
    if let Some((name, _)) = plan.sources().find(|(_, source)| matches!(source, Source::Stdin(_))) {
        let cause =
            format!("source `{name}` reads standard input, which a host's jobs do not have");
        return Err(Error::refused(
            cause,
            "make it `type = \"http\"`, and feed it with `plimsoll send`",
        ));
    }
    let mut names = plan.posted_sources().chain(plan.sinks.iter().map(|sink| &*sink.name));
    if names.any(|name| name.len() > LONGEST_NAME) {
        let cause = format!("a source or a sink has a name of more than {LONGEST_NAME} bytes");
        return Err(Error::refused(cause, "shorten it"));
    }
    Ok(())
}

/// For a command that contacts servers.
pub(super) fn patience(tenant: &TenantResources) -> Patience {
    let shared = tenant.shared.clone();
    Patience {
        at_start: SERVER_WAIT,
        is_stopping: Arc::new(move || shared.is_closing()),
        warn: Arc::new(|_| {}),
    }
}

/// Contacts each server, so that a wrong address is found while the old version still runs.
/// Unless the job `will_write`, no topic is created, so one that cannot be found is only a note.
pub(super) fn check_servers(
    tenant: &TenantResources,
    job: &Job,
    will_write: bool,
) -> Result<Option<String>> {
    let patience = patience(tenant);
    job.probe(&patience)?;
    match job.probe_topics(will_write, &patience) {
        Err(problem) if will_write => Err(problem.into()),
        probed => Ok(probed.err().map(|problem| problem.cause)),
    }
}

struct HostedSurroundings<'a> {
    tenant: &'a TenantResources,
    /// `None` for the administrator's own jobs.
    limiting: Option<&'a Settings>,
    spec: &'a Spec,
    /// The spec's, and its secrets.
    variables: &'a BTreeMap<String, String>,
    root: &'a Root,
    network: &'a Network,
    sandbox: &'a Sandbox,
    /// How many all its sources have matched so far.
    files: Cell<usize>,
}

impl HostedSurroundings<'_> {
    fn folder(&self) -> &Path {
        if self.limiting.is_some() { Path::new("") } else { &self.spec.folder }
    }

    fn count_files(&self, more: usize) -> Result<(), Problem> {
        self.files.update(|files| files + more);
        if self.limiting.is_some() && self.files.get() > MAX_PARTITIONS {
            let cause = format!("a tenant's job can read at most {MAX_PARTITIONS} files");
            return Err(Problem::new(cause, "join small files into larger ones"));
        }
        Ok(())
    }

    /// A pipe or a device cannot be read again after a crash, and could hold a thread for ever.
    fn require_regular(&self, path: &Path) -> Result<(), Problem> {
        if self.root.exists(path) && !self.root.is_file(path) && path != Path::new("/dev/null") {
            let cause =
                format!("`{}` is not a regular file, which a host's jobs need", path.display());
            return Err(Problem::new(
                cause,
                "name a file, or use an `http` source or a `stdout` sink",
            ));
        }
        Ok(())
    }
}

impl Surroundings for HostedSurroundings<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned()
    }

    fn resolve(&self, path: &str) -> PathBuf {
        self.folder().join(path)
    }

    fn component(&self, name: &str) -> PathBuf {
        let Some(digest) = self.spec.components.get(name) else { return PathBuf::new() };
        let mut libraries = self.tenant.libraries().filter(|_| name.starts_with(LIBRARY_PREFIX));
        let published = libraries.find_map(|library| library.path(digest));
        published.unwrap_or_else(|| self.tenant.components.path(digest))
    }

    fn ceilings(&self) -> Option<Limits> {
        self.limiting.map(Settings::ceilings)
    }

    fn check_topic(&self, topic: &Topic) -> Result<(), Problem> {
        self.limiting.map_or(Ok(()), |settings| settings.allow_topic(topic))
    }

    fn check_url(&self, url: &Url) -> Result<(), Problem> {
        self.network.check_url(url)
    }

    fn check_database(&self, database: &Database) -> Result<(), Problem> {
        database.root_certificates.iter().try_for_each(|path| self.root.check(path))?;
        self.network.check_database(database)
    }

    fn check_bucket(&self, path: &BucketPath) -> Result<(), Problem> {
        self.network.check_bucket(path)
    }

    fn find_objects(&self, paths: &[BucketPath]) -> Result<Vec<Object>, Problem> {
        self.tenant.check_still_wanted()?;
        let (network, root) = (self.network.clone(), self.root.clone());
        let access =
            Access { network, root, patience: patience(self.tenant), outage: Arc::default() };
        let objects = bucket::find_objects(paths, &access)?;
        self.count_files(objects.len()).map(|()| objects)
    }

    fn would_follow_object(&self, path: &BucketPath, key: &str) -> Result<bool, Problem> {
        bucket::would_follow(path, key)
    }

    fn is_folder(&self, path: &str) -> bool {
        self.root.is_folder(&self.resolve(path))
    }

    fn find_inputs(&self, pattern: &str, follows: bool) -> Result<Vec<(String, PathBuf)>, Problem> {
        self.tenant.check_still_wanted()?;
        let inputs = paths::find_inputs(self.root, self.folder(), pattern, follows)?;
        self.count_files(inputs.len())?;
        inputs.iter().filter(|_| !follows).try_for_each(|(_, path)| self.require_regular(path))?;
        Ok(inputs)
    }

    fn would_follow(&self, patterns: &Patterns, path: &Path) -> bool {
        paths::would_follow(self.root, patterns, path)
    }

    fn read_schema(&self, name: &str) -> Result<String, Problem> {
        self.tenant.check_still_wanted()?;
        match self.spec.components.contains_key(name) {
            true => schemas::read_schema(&Root::Anywhere, name, &self.component(name)),
            false => schemas::read_schema(self.root, name, &self.resolve(name)),
        }
    }

    fn check_serialization(&self, own: &Serialization, usage: SchemaUse) -> Result<(), Problem> {
        schemas::check_serialization(own, usage)
    }

    fn check_kafka_property(&self, name: &str, value: &str) -> Result<(), Problem> {
        self.limiting.map_or(Ok(()), |settings| settings.allow_property(name, value))?;
        kafka::check_property(name, value)
    }

    fn check_output(&self, path: Option<&Path>, taken: &[&Path]) -> Result<(), Problem> {
        let Some(path) = path else { return Ok(()) };
        let job_file =
            self.folder().join(Path::new(&self.spec.file).file_name().unwrap_or_default());
        let own = Some(&*job_file).filter(|_| self.limiting.is_none());
        paths::check_output(self.root, path, &[taken, own.as_slice()].concat())?;
        self.require_regular(path)
    }

    fn guest_interfaces(
        &self,
        guest: &Guest,
        limits: &Limits,
    ) -> Result<Vec<&'static str>, Problem> {
        self.tenant.check_still_wanted()?;
        self.sandbox.interfaces(guest, limits)
    }

    fn check_guest(&self, guest: &Guest, limits: &Limits) -> Result<(), Problem> {
        plimsoll_shares::give_way();
        self.tenant.check_still_wanted()?;
        self.sandbox.check(guest, limits)
    }
}
