use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::languages::compiled;
use crate::tools::{Tools, run};
use crate::{Language, Project};

const PACKAGES: [&str; 2] = ["componentize-qjs@0.5.0", "esbuild@0.28.2"];

pub(super) fn build(project: &Project, tools: &Tools) -> Result<Vec<u8>> {
    make("component", project, tools)
}

pub(super) fn script(project: &Project, tools: &Tools) -> Result<Option<String>> {
    let script = String::from_utf8(make("script", project, tools)?)?;
    Ok(Some(script).filter(|script| !script.is_empty()))
}

fn make(product: &str, project: &Project, tools: &Tools) -> Result<Vec<u8>> {
    let in_project = |program: &Path| {
        let mut command = Command::new(program);
        command.current_dir(&project.folder);
        command
    };
    let tools = tools.node_packages(&PACKAGES)?;
    let changed =
        |path: &str| project.folder.join(path).metadata().and_then(|file| file.modified()).ok();
    if changed("package.json") > changed("node_modules/.package-lock.json") {
        run(
            "npm",
            in_project("npm".as_ref()).args([
                "install",
                "--no-audit",
                "--no-fund",
                "--loglevel=error",
            ]),
        )?;
    }
    // The bundler only strips types.
    let tsc = project.folder.join("node_modules/.bin/tsc");
    if project.language == Language::Ts
        && tsc.exists()
        && project.folder.join("tsconfig.json").exists()
    {
        run("the type check", in_project(&tsc).arg("--noEmit"))?;
    }
    compiled(project, |out| {
        let mut node = in_project("node".as_ref());
        node.arg(project.sdk().join("build.js"))
            .arg(product)
            .arg(tools)
            .arg(format!("guest.{}", project.language.name()));
        run("the JavaScript build", node.arg(project.own("wit")).arg(out))
    })
}
