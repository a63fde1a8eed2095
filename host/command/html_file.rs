//! The HTML pages that commands write.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{anyhow, bail};

/// What each of Plimsoll's pages starts with.
const START: &str = "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n";

/// Markup that only one kind of page has.
pub const REPORT: &str = "<title>Plimsoll report</title>";
pub const TUNING: &str = "<footer>Measured by <code>plimsoll tune</code>";

/// A page replaces only an earlier one of its `kind`. The error has the cause and the remedy.
pub fn check_replaceable(path: &Path, kind: &str) -> anyhow::Result<()> {
    const LARGEST_PAGE: u64 = 64 << 20;
    let mut page = Vec::new();
    if path.is_file() {
        let read = File::open(path).and_then(|file| file.take(LARGEST_PAGE).read_to_end(&mut page));
        read.map_err(|error| anyhow!("{error}\n  choose another path"))?;
    }
    let page = String::from_utf8_lossy(&page);
    if page.is_empty() || (page.starts_with(START) && page.contains(kind)) {
        return Ok(());
    }
    bail!(
        "it would replace a file that this command did not write\n  choose another name, or move that file away"
    )
}
