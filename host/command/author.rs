//! `new`, `build` and `wit`.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use plimsoll_authoring::{Draft, Kind, Language, Project, place};
use plimsoll_runtime::{LoadError, Sandbox, Survey, with_script};
use tracing::info;

use crate::load::refuse;
use crate::{FAILED, Status, WRONG_INPUT, cache_dir, fail};

const USUAL_COMPONENT: &str = "guest.wasm";

pub fn new(folder: &Path, language: Language, kind: Kind) -> Result<(), Status> {
    let files = plimsoll_authoring::scaffold(folder, language, kind)
        .map_err(|error| fail(WRONG_INPUT, error))?;
    let quoted = |path: &Path| {
        let text = path.to_string_lossy();
        shlex::try_quote(&text).map_or_else(|_| text.to_string(), String::from)
    };
    let (own, job) = (quoted(folder), quoted(&folder.join("job.toml")));
    info!(
        "Wrote {} in {own}. Next:\n  plimsoll build {own}\n  plimsoll run {job}",
        files.join(", ")
    );
    Ok(())
}

pub fn wit(folder: &Path) -> Result<(), Status> {
    plimsoll_authoring::write_wit(folder).map_err(|error| fail(WRONG_INPUT, error))?;
    info!(
        "Wrote the package plimsoll:guest in {}. Its worlds are in worlds.wit.",
        folder.display()
    );
    Ok(())
}

pub fn build(folder: &Path, out: Option<PathBuf>, is_draft: bool) -> Result<(), Status> {
    let project = Project::open(folder).map_err(|error| fail(WRONG_INPUT, error))?;
    let out = match out {
        Some(out) => out,
        None => expected_component(folder).map_err(|error| {
            let status = refuse(error);
            info!("`build` reads job.toml only to find the component's path; `--out` gives that instead");
            status
        })?.ok_or_else(|| {
            let remedy = format!(
                "call this project's `{USUAL_COMPONENT}` there, or say which it is with `--out`"
            );
            fail(WRONG_INPUT, format!("job.toml names several components; {remedy}"))
        })?,
    };
    let draft = is_draft
        .then(|| draft(&project))
        .transpose()
        .map_err(|error| fail(FAILED, error))?
        .flatten();
    let remark = if draft.is_some() { ", a draft" } else { "" };
    let component = draft.map_or_else(|| project.build(cache_dir().as_deref()), Ok);
    let placed = component.and_then(|component| place(&out, &component).map(|()| component.len()));
    let size = placed.map_err(|error| fail(FAILED, error))?;
    if is_draft && remark.is_empty() && project.is_interpreted() {
        // The next draft needs this interpreter compiled, so the run that follows should not compile it a second way.
        let _ = Sandbox::new(cache_dir()).inspect(&out);
    }
    info!("Built {} ({}{remark})", out.display(), HumanBytes(size as u64));
    Ok(())
}

/// The last snapshot with the code as it is now, if that starts. `None` if it takes a whole build.
fn draft(project: &Project) -> anyhow::Result<Option<Vec<u8>>> {
    /// The SDKs' `load` says this of an error that a whole build would meet too.
    const OWN_FAULT: &str = "its code fails: ";
    let Some(Draft { snapshot, script }) = project.draft(cache_dir().as_deref())? else {
        return Ok(None);
    };
    let (component, trial) = (with_script(&snapshot, &script), project.trial());
    place(&trial, &component)?;
    let started = Sandbox::new(cache_dir()).inspect(&trial).and_then(|inspection| inspection.kinds);
    std::fs::remove_file(trial)?;
    match started {
        Ok(_) => Ok(Some(component)),
        Err(problem) => match problem.cause.split_once(OWN_FAULT) {
            Some((_, error)) => anyhow::bail!("{error}"),
            None => Ok(None),
        },
    }
}

/// The path at which the project's job expects this project's component. The job may name others too. `None` if
/// that is not clear.
pub fn expected_component(folder: &Path) -> Result<Option<PathBuf>, LoadError> {
    let (job, usual) = (folder.join("job.toml"), folder.join(USUAL_COMPONENT));
    let survey = if job.exists() { Survey::of(&job)? } else { Survey::default() };
    let is_foreign = |path: &PathBuf| {
        let owner = path.parent().and_then(|parent| Project::open(parent).ok());
        owner.is_some_and(|owner| folder.canonicalize().is_ok_and(|own| own != owner.folder()))
    };
    let mut named: Vec<_> =
        survey.components.into_iter().filter(|path| !is_foreign(path)).collect();
    Ok(match named.len() {
        1 => named.pop(),
        count => (count == 0 || named.contains(&usual)).then_some(usual),
    })
}
