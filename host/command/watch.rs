//! `run --watch` and `deploy --watch`: build and go again whenever a file changes.
//!
//! It looks at the files' times, which works on every file system and with editors that save by
//! renaming. The job runs as a child, so that one that takes long can be stopped for the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use plimsoll_authoring::Project;
use plimsoll_runtime::Survey;
use tracing::info;

use crate::{FAILED, Status, WRONG_INPUT, author, fail, load};

const LOOK_EVERY: Duration = Duration::from_millis(150);
const MAX_DEPTH: usize = 16;
const SOURCE_EXTENSIONS: [&str; 18] = [
    "rs", "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "go", "c", "h", "wit",
    "toml", "sql", "mod", "json",
];
const NOT_SOURCES: [&str; 5] =
    ["target", "node_modules", "__pycache__", "venv", "package-lock.json"];

type Times = BTreeMap<PathBuf, Option<(SystemTime, u64)>>;

#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    Watched,
    Ignored,
}

#[derive(PartialEq)]
struct Snapshot {
    inputs: Inputs,
    /// For each project's folder, its sources.
    projects: BTreeMap<PathBuf, Times>,
    /// The job file, its inputs, and the components that are not built here.
    others: Times,
}

pub fn watch(job: &Path, parallelism: Option<u16>, verify: bool) -> Result<(), Status> {
    require_file(job)?;
    if Survey::of(job).is_ok_and(|survey| survey.reads_stdin) {
        return Err(fail(
            WRONG_INPUT,
            "`--watch` runs a job again and again, and standard input can be read only once; let the source read a file",
        ));
    }
    if Survey::of(job).is_ok_and(|survey| survey.runs_once) {
        return Err(fail(
            WRONG_INPUT,
            "`--watch` runs a job again and again from its start, so it is not for one that is live or has a [checkpoint] `dir`",
        ));
    }
    let trouble = |error| fail(FAILED, format!("cannot start the job: {error}"));
    let mut command = Command::new(std::env::current_exe().map_err(trouble)?);
    command
        .env(load::WATCHED, "1")
        .arg("run")
        .args(verify.then_some("--verify"))
        .stdin(Stdio::null());
    command.args(parallelism.map(|workers| format!("--parallelism={workers}"))).arg("--").arg(job);
    after_each_build(job, Inputs::Watched, || command.spawn().map(Some).map_err(trouble))
}

/// A job that runs in a host reads its input by itself.
pub fn deploy_on_changes(job: &Path, deploy: impl Fn()) -> Result<(), Status> {
    require_file(job)?;
    after_each_build(job, Inputs::Ignored, || {
        deploy();
        Ok(None)
    })
}

fn require_file(job: &Path) -> Result<(), Status> {
    let refusal = || fail(WRONG_INPUT, format!("cannot watch {}: it is not a file", job.display()));
    job.is_file().then_some(()).ok_or_else(refusal)
}

fn after_each_build(
    job: &Path,
    inputs: Inputs,
    mut go: impl FnMut() -> Result<Option<Child>, Status>,
) -> Result<(), Status> {
    let mut built = BTreeMap::new();
    loop {
        let snapshot = Snapshot::of(job, inputs);
        let is_ready = snapshot.projects.iter().all(|(folder, sources)| {
            let is_built = (built.get(folder) == Some(sources) && has_component(folder))
                || author::build(folder, None, true).is_ok();
            built.extend(is_built.then(|| (folder.clone(), sources.clone())));
            is_built
        });
        let child = if is_ready { go()? } else { None };
        wait_for_change(job, &snapshot, child);
    }
}

fn has_component(folder: &Path) -> bool {
    author::expected_component(folder).is_ok_and(|path| path.is_some_and(|path| path.exists()))
}

fn wait_for_change(job: &Path, snapshot: &Snapshot, mut child: Option<Child>) {
    let mut has_said = false;
    while Snapshot::of(job, snapshot.inputs) == *snapshot {
        child.take_if(|child| !matches!(child.try_wait(), Ok(None)));
        if child.is_none() && !std::mem::replace(&mut has_said, true) {
            info!("Waiting for a change. Ctrl-C stops.");
        }
        std::thread::sleep(LOOK_EVERY);
    }
    if let Some(mut child) = child {
        let _ = child.kill().and_then(|()| child.wait());
    }
    // An editor may still be writing.
    std::thread::sleep(LOOK_EVERY);
    info!("");
}

impl Snapshot {
    fn of(job: &Path, watched: Inputs) -> Self {
        let Survey { components, mut inputs, outputs, .. } = Survey::of(job).unwrap_or_default();
        let folder_of = |file: &Path| Path::new(".").join(file).parent().map(Path::to_owned);
        let folders = components.iter().map(|path| &**path).chain([job]).filter_map(folder_of);
        let folders: BTreeSet<_> = folders
            .filter_map(|folder| Some(Project::open(&folder).ok()?.folder().to_owned()))
            .collect();
        let same = |one: &Path, other: &Path| real(one) == real(other);
        let of_job = inputs.iter().chain(&outputs).map(|path| real(path)).chain([real(job)]);
        let of_job: BTreeSet<_> = of_job.collect();
        let mut projects = BTreeMap::new();
        let mut unbuilt = components.clone();
        for folder in folders {
            let Ok(Some(built)) = author::expected_component(&folder) else { continue };
            if components.iter().any(|component| same(component, &built)) {
                unbuilt.retain(|component| !same(component, &built));
                let mut sources = BTreeSet::new();
                find_sources(&folder, 0, &mut sources);
                projects.insert(folder, times(&sources - &of_job));
            }
        }
        inputs.retain(|_| watched == Inputs::Watched);
        inputs.extend(unbuilt.into_iter().chain([job.to_owned()]));
        Self { inputs: watched, projects, others: times(inputs) }
    }
}

/// The path with its folder's links resolved. The file itself need not exist.
fn real(path: &Path) -> PathBuf {
    let folder = Path::new(".").join(path).parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.into(), |(folder, name)| folder.join(name))
}

fn times(paths: BTreeSet<PathBuf>) -> Times {
    let time =
        |path: &Path| path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
    paths.into_iter().map(|path| (path.clone(), time(&path))).collect()
}

fn find_sources(folder: &Path, depth: usize, found: &mut BTreeSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if name.as_encoded_bytes().starts_with(b".")
            || NOT_SOURCES.iter().any(|other| name == *other)
        {
            continue;
        }
        if path.is_dir() && depth < MAX_DEPTH {
            find_sources(&path, depth + 1, found);
        } else if path
            .extension()
            .is_some_and(|own| SOURCE_EXTENSIONS.iter().any(|known| own == *known))
        {
            found.insert(path);
        }
    }
}
