//! A copy of the binary in a folder outside the checkout, and the toolchains that it builds with.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use crate::support::{Job, Run, cache_home, checkout, lacks};

static RUST_TOOLCHAIN: LazyLock<String> = LazyLock::new(|| {
    Run::of(&mut Command::new(checkout().join("tools/wasm-toolchain"))).stdout.trim().into()
});

/// What `make test` has installed comes last.
fn path() -> String {
    let tools = checkout().join("target/tools/python/bin");
    format!("{}:{}:{}", *RUST_TOOLCHAIN, std::env::var("PATH").unwrap(), tools.display())
}

/// Whether a test that needs this command to work is to be skipped.
pub fn lacks_program(command: &str) -> bool {
    // Some programs take half a second to say their version, so each is asked once.
    static WORKS: Mutex<BTreeMap<String, bool>> = Mutex::new(BTreeMap::new());
    let works = *WORKS.lock().unwrap().entry(command.into()).or_insert_with(|| {
        let tried = Command::new("sh").args(["-c", command]).env("PATH", path()).output();
        tried.unwrap().status.success()
    });
    lacks(&format!("`{command}`"), works)
}

/// Whether a test that builds in this `--lang` is to be skipped.
pub fn lacks_toolchain(language: &str) -> bool {
    match language {
        "rust" => false,
        "js" | "ts" => lacks_program("npm --version"),
        "go" => lacks_program("go version"),
        "python" => lacks_program("python3 -m pip --version && pytest --version"),
        _ => lacks_program("python3 -m pip --version"),
    }
}

impl Job {
    /// A shell in this folder, with `plimsoll` installed on its path.
    pub fn shell(&self, script: &str) -> Command {
        let installed = self.path(".bin/plimsoll");
        if !installed.exists() {
            // A child copies it, as a file that this process has open to write could not be run.
            fs::create_dir(self.path(".bin")).unwrap();
            Run::of(Command::new("cp").arg(env!("CARGO_BIN_EXE_plimsoll")).arg(&installed))
                .gives(&[]);
        }
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path("")).env_remove("LD_LIBRARY_PATH");
        shell.env("PATH", format!("{}:{}", self.path(".bin").display(), path()));
        // No test may find a host that it did not start.
        shell
            .env("XDG_DATA_HOME", self.path(".data"))
            .env_remove("PLIMSOLL_URL")
            .env_remove("PLIMSOLL_TOKEN")
            .env("no_proxy", "127.0.0.1");
        // Projects share their compiled dependencies.
        shell
            .env("XDG_CACHE_HOME", cache_home())
            .env("CARGO_TARGET_DIR", checkout().join("target/wasm/projects"));
        shell
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Run {
        Run::of(&mut self.shell(script))
    }
}
