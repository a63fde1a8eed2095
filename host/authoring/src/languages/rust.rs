use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::Project;
use crate::componentize::{AdapterMemory, wrap};
use crate::tools::{announce, output_of, run};

/// The first has `println!` and randomness. Some toolchains come only with the second.
const TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-unknown"];

/// A call costs several times as much under the host's checks of time and stack, so more is inlined than usual.
const FLAGS: [&str; 2] = ["-Ctarget-feature=+simd128", "-Cllvm-args=-inlinehint-threshold=3000"];

const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

pub(super) fn build(project: &Project) -> Result<Vec<u8>> {
    let target = choose_target(project)?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(&project.folder).args(["build", "--release", "--lib", "--target", &target]);
    cargo.args(["--message-format", "json-render-diagnostics", "--config"]);
    cargo.arg(format!("target.{target}.rustflags={FLAGS:?}"));
    let messages = output_of("cargo", &mut cargo)?;
    let built = messages.lines().rev().find_map(|line| {
        let message: Value = line.parse().ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(String::from)
    });
    let wasm = std::fs::read(built.context(
        "cargo built no WebAssembly; add `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml",
    )?)?;
    if wasm.starts_with(CORE_MODULE) { wrap(&wasm, AdapterMemory::FromGuest) } else { Ok(wasm) }
}

fn choose_target(project: &Project) -> Result<String> {
    if let Some(chosen) =
        std::env::var("CARGO_BUILD_TARGET").ok().filter(|target| target.starts_with("wasm32"))
    {
        return Ok(chosen);
    }
    let sysroot = output_of(
        "rustc",
        Command::new("rustc").current_dir(&project.folder).args(["--print", "sysroot"]),
    )?;
    let is_installed =
        |target: &str| Path::new(sysroot.trim()).join("lib/rustlib").join(target).exists();
    if !TARGETS.into_iter().any(is_installed) {
        announce(&format!("Adding Rust's target {}, once", TARGETS[0]));
        let _ = run(
            "rustup",
            Command::new("rustup").current_dir(&project.folder).args(["target", "add", TARGETS[0]]),
        );
    }
    match TARGETS.into_iter().find(|target| is_installed(target)) {
        Some(target) => Ok(target.into()),
        None => bail!(
            "this Rust cannot build for WebAssembly; install the target with `rustup target add {}`",
            TARGETS[0]
        ),
    }
}
