use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::languages::compiled;
use crate::tools::{Tools, announce, output_of, pip, run};
use crate::{Project, bundled};

const COMPONENTIZE_VERSION: &str = "0.25.1";
/// The interpreter that it puts into a component.
const PYTHON_VERSION: &str = "3.14";

/// What pip is to choose from.
const PURE: [&str; 3] = ["--only-binary=:all:", "--platform=any", "--implementation=py"];

pub(super) fn build(project: &Project, tools: &Tools) -> Result<Vec<u8>> {
    let tool = tools.python_package("componentize-py", COMPONENTIZE_VERSION)?;
    let packages = project.own("packages");
    install(&dependencies(project)?, &packages)?;
    compiled(project, |out| {
        let mut python = Command::new("python3");
        python.current_dir(&project.folder).env("PYTHONPATH", &tool).env_remove("VIRTUAL_ENV");
        python
            .arg(tool.join("bin/componentize-py"))
            .arg("--quiet")
            .arg("--wit-path")
            .arg(project.own("wit"));
        python.args(["--world", "text-sdk", "componentize", "plimsoll._component"]);
        for path in [&project.folder, &project.sdk(), &packages] {
            python.arg("--python-path").arg(path);
        }
        run("componentize-py", python.arg("--output").arg(out))
    })
}

/// The project's modules, as a JSON object of their paths and their texts.
pub(super) fn script(project: &Project) -> Option<String> {
    const MAX_BYTES: usize = 4 << 20;
    let (mut modules, mut folders, mut bytes) = (BTreeMap::new(), vec![project.folder.clone()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).ok()? {
            let entry = entry.ok()?;
            let (path, is_hidden) =
                (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
            if entry.file_type().ok()?.is_dir() {
                folders.extend((!is_hidden && !path.join("pyvenv.cfg").exists()).then_some(path));
            } else if !is_hidden && path.extension().is_some_and(|extension| extension == "py") {
                let text = fs::read_to_string(&path).ok()?;
                bytes = Some(bytes + text.len()).filter(|&bytes| bytes <= MAX_BYTES)?;
                modules.insert(path.strip_prefix(&project.folder).ok()?.to_str()?.to_owned(), text);
            }
        }
    }
    serde_json::to_string(&modules).ok()
}

fn dependencies(project: &Project) -> Result<Vec<String>> {
    let Ok(text) = fs::read_to_string(project.folder.join("pyproject.toml")) else {
        return Ok(Vec::new());
    };
    let file: toml::Table = text.parse().context("pyproject.toml cannot be read")?;
    let listed = file.get("project").and_then(|table| table.get("dependencies")).cloned();
    listed
        .map_or(Ok(Vec::new()), toml::Value::try_into)
        .context("`dependencies` in pyproject.toml must be a list of texts")
}

fn install(dependencies: &[String], folder: &Path) -> Result<()> {
    let (stamp, wanted) = (folder.join("checked.txt"), dependencies.join("\n"));
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    let _ = fs::remove_dir_all(folder);
    if !dependencies.is_empty() {
        announce(&format!("Fetching {}", dependencies.join(", ")));
        let mut pip = pip(folder)?;
        pip.args(PURE).arg("--no-compile");
        run("pip", pip.args(["--python-version", PYTHON_VERSION, "--"]).args(dependencies))
            .context("a guest can use only packages that have a pure-Python wheel")?;
        refuse_old_versions(dependencies, folder)?;
    }
    bundled::write(&stamp, &wanted)
}

/// Held to pure wheels, pip goes back in silence to a version that had one, however old.
fn refuse_old_versions(dependencies: &[String], folder: &Path) -> Result<()> {
    let mut python = Command::new("python3");
    python
        .args(["-c", include_str!("held_back.py"), PYTHON_VERSION])
        .arg(folder)
        .args(dependencies);
    let held_back = output_of("checking the packages' versions", &mut python)?;
    ensure!(
        held_back.is_empty(),
        "a guest can use only packages that have a pure-Python wheel, and these have one only in an old version\n{held_back}  use other packages, or ask for the old version by adding it to `dependencies` in pyproject.toml"
    );
    Ok(())
}
