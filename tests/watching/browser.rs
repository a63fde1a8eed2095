//! The console and the report in Chromium. The tests themselves are in `tests/console/`.

use std::process::Command;

use crate::support::{Run, cache_home, checkout, lacks, lacks_program};

#[test]
fn the_console_works_in_a_browser() {
    let has_playwright = checkout().join("target/tools/node/node_modules/playwright-core").exists();
    if lacks_program("chromium --version && node --version")
        || lacks("playwright-core", has_playwright)
    {
        return;
    }
    let mut tests = Command::new("sh");
    tests
        .args(["-c", "node --test --test-concurrency=1 tests/console/*.test.mjs"])
        .current_dir(checkout());
    let run = Run::of(
        tests.env("PLIMSOLL", env!("CARGO_BIN_EXE_plimsoll")).env("XDG_CACHE_HOME", cache_home()),
    );
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
}
