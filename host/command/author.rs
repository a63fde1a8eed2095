//! `new`, `build` and `wit`.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use plimsoll_authoring::{Kind, Language, Project};
use plimsoll_runtime::{LoadError, Survey};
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

pub fn build(folder: &Path, out: Option<PathBuf>) -> Result<(), Status> {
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
    let size = project.build(&out, cache_dir().as_deref()).map_err(|error| fail(FAILED, error))?;
    info!("Built {} ({})", out.display(), HumanBytes(size as u64));
    Ok(())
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
