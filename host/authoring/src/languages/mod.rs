//! How each language's source becomes a component.

mod c;
mod go;
mod javascript;
mod python;
mod rust;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::tools::Tools;
use crate::{Language, Project};

pub(crate) fn build(project: &Project, tools: &Tools) -> Result<Vec<u8>> {
    match project.language {
        Language::Rust => rust::build(project),
        Language::Python => python::build(project, tools),
        Language::Js | Language::Ts => javascript::build(project, tools),
        Language::Go => go::build(project),
        Language::C => c::build(project, tools),
    }
}

/// The author's code, as the SDK's `load` takes it. `None` if it cannot be given so.
pub(crate) fn script(project: &Project, tools: &Tools) -> Result<Option<String>> {
    match project.language {
        Language::Python => Ok(python::script(project)),
        Language::Js | Language::Ts => javascript::script(project, tools),
        Language::Rust | Language::Go | Language::C => Ok(None),
    }
}

/// Gives a compiler a path to write to, and returns what it wrote.
fn compiled(project: &Project, compile: impl FnOnce(&Path) -> Result<()>) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir_in(project.own(""))?;
    let out = scratch.path().join("guest.wasm");
    compile(&out)?;
    fs::read(&out).context("the compiler wrote nothing")
}
