//! Folders of parts, and sources and sinks in buckets.

mod bucket_sinks;
mod bucket_sources;
mod folder_sources;
mod folders;
mod rewinds;
mod tenants;
mod whole_files;

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::support::Job;

/// Steps that fail the job at a record that has no `ts`.
const STRICT: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending', on_error = 'fail' }
sinks.times = { type = 'file', input = 'timed', path = 'times.jsonl' }";

/// Records such as `{"n":4,"k":1}`, in which `k` is `n` modulo 3.
fn numbered(numbers: Range<usize>) -> String {
    numbers.map(|n| format!("{{\"n\":{n},\"k\":{}}}\n", n % 3)).collect()
}

/// The sorted numbers in parts that are by `k`. Each must be whole, and in the folder of its records.
#[track_caller]
fn numbers_in(parts: &[(String, String)]) -> Vec<usize> {
    let mut numbers = Vec::new();
    for (name, text) in parts {
        assert!(text.ends_with('\n'), "{name} is cut short");
        for line in text.lines() {
            let n: usize = line
                .strip_prefix("{\"n\":")
                .and_then(|rest| rest.strip_suffix('}'))
                .unwrap()
                .parse()
                .unwrap();
            assert!(name.contains(&format!("k={}/part-", n % 3)), "{n} is in {name}");
            numbers.push(n);
        }
    }
    numbers.sort();
    numbers
}

/// A sink `out` of the source `in`.
fn sink(keys: &str) -> String {
    format!("sinks.out = {{ type = 'file', input = 'in', {keys} }}")
}

/// The files in and below `folder` that are not hidden, sorted, with their texts.
fn visible(folder: &Path) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name().into_string().unwrap(), entry.path());
        if path.is_dir() {
            files.extend(
                visible(&path).into_iter().map(|(inner, text)| (format!("{name}/{inner}"), text)),
            );
        } else if !name.starts_with('.') {
            files.push((name, String::from_utf8_lossy(&fs::read(path).unwrap()).into()));
        }
    }
    files.sort();
    files
}

impl Job {
    #[track_caller]
    fn has_parts(&self, expected: &[(&str, &str)]) {
        let parts = visible(&self.path("out"));
        assert_eq!(Vec::from_iter(parts.iter().map(|(name, text)| (&**name, &**text))), expected);
    }
}
