//! Savepoints, rewinds and trials.

mod rewinds;
mod savepoints;
mod trials;
mod uploads;

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use crate::host::HTTP;
use crate::support::{Client, Job, eventually};

const KEYS: usize = 3;

/// Adds up each key's records in pairs, after multiplying them by `factor`.
fn pairing(source: &str, factor: usize, sink: &str) -> String {
    format!(
        "{source}
         operators.priced = {{ type = 'sql', input = 'in', query = 'SELECT k, CAST(v AS INT) * {factor} AS v FROM `in`' }}
         operators.pairs = {{ type = 'window', input = 'priced', key = 'k', window = 'count', size = 2, aggregate = {{ total = 'sum(v)' }} }}
         sinks.out = {{ input = 'pairs', {sink} }}"
    )
}

fn to_file(factor: usize, path: &str) -> String {
    pairing(HTTP, factor, &format!("type = 'file', path = '{path}'"))
}

fn retaining(job: &str) -> String {
    format!("checkpoint.retain = '1h'\n{job}")
}

fn records(numbers: Range<usize>) -> String {
    numbers.map(|v| format!("{{\"k\":{},\"v\":{v}}}\n", v % KEYS)).collect()
}

/// The lines of a [`pairing`] job that has handled each of these runs of [`records`] with its factor.
fn pairs(runs: &[(Range<usize>, usize)]) -> Vec<String> {
    let (mut waiting, mut lines) = (HashMap::new(), Vec::new());
    for (v, factor) in
        runs.iter().flat_map(|(numbers, factor)| numbers.clone().map(move |v| (v, factor)))
    {
        match waiting.remove(&(v % KEYS)) {
            Some(first) => {
                lines.push(format!("{{\"k\":{},\"total\":{}}}", v % KEYS, first + v * factor))
            }
            None => _ = waiting.insert(v % KEYS, v * factor),
        }
    }
    lines
}

fn lines_of(job: &Job, name: &str) -> Vec<String> {
    std::fs::read_to_string(job.path(name)).unwrap_or_default().lines().map(String::from).collect()
}

impl Client {
    /// Posts [`records`], and waits until the job has read them.
    #[track_caller]
    fn feed(&self, job: &str, numbers: Range<usize>) {
        let read = self.get(&format!("jobs/{job}"))["read"].as_u64().unwrap();
        self.post(job, records(numbers.clone()));
        self.wait_until(job, "read", read + numbers.len() as u64);
    }

    #[track_caller]
    pub fn savepoint(&self, job: &str, name: &str) -> Value {
        self.ask("PUT", &format!("jobs/{job}/savepoints/{name}"), "").is(200)
    }

    fn disk_bytes(&self) -> u64 {
        let usage = self.get("usage");
        let disk =
            usage["ceilings"].as_array().unwrap().iter().find(|own| own["resource"] == "disk");
        disk.unwrap()["used"].as_u64().unwrap()
    }

    /// Takes enough checkpoints to push out those that nothing retains.
    pub fn pass_checkpoints(&self, job: &str) {
        for _ in 0..2 {
            self.savepoint(job, "passing");
            self.ask("DELETE", &format!("jobs/{job}/savepoints/passing"), "").is(204);
        }
    }

    /// `flags` are further fields of the deploy.
    pub fn try_deploy_with(&self, name: &str, job: &str, flags: Value) -> crate::support::Answer {
        let mut deployment = self.deployment(job);
        deployment.as_object_mut().unwrap().extend(flags.as_object().unwrap().clone());
        self.ask("PUT", &format!("jobs/{name}"), deployment.to_string())
    }
}

#[track_caller]
fn comes_to_have(job: &Job, name: &str, lines: &[String]) {
    eventually(&format!("{name} to have {lines:?}"), || lines_of(job, name).len() >= lines.len());
    assert_eq!(lines_of(job, name), lines);
}
