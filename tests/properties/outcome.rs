//! All that a user sees of one run of a drawn job, and where two runs differ.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{Job, cache_home};

/// The bytes of each sink's file, and of whatever else is compared, by name.
pub struct Outcome(pub BTreeMap<String, Vec<u8>>);

impl Outcome {
    /// Takes the sinks' files out of the job's folder, so that they cannot pass for another run's.
    pub fn take(job: &Job, ending: String) -> Self {
        let mut parts = BTreeMap::from([("ending".into(), ending.into_bytes())]);
        let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
        for path in sorted_entries(&job.path("")) {
            if name(&path).starts_with("out") {
                parts.insert(name(&path), fs::read(&path).unwrap());
                fs::remove_file(path).unwrap();
            }
        }
        for folder in sorted_entries(&job.path("state/set-aside")) {
            let bytes: Vec<_> =
                sorted_entries(&folder).iter().flat_map(|file| fs::read(file).unwrap()).collect();
            if !bytes.is_empty() {
                parts.insert(format!("set-aside.{}", name(&folder)), bytes);
            }
        }
        if job.path("state").exists() {
            fs::remove_dir_all(job.path("state")).unwrap();
        }
        Self(parts)
    }

    /// The ending is the exit status, and the message if the job failed or was refused.
    pub fn of_binary(binary: &Path, job: &Job, workers: usize) -> Self {
        // A binary that hangs is a difference like any other.
        let output = Command::new("timeout")
            .arg("120")
            .arg(binary)
            .args(arguments(job, workers))
            .current_dir(job.path(""))
            .env("XDG_CACHE_HOME", cache_home())
            .stdin(Stdio::null())
            .stdout(fs::File::create(job.path("out.stdout")).unwrap())
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        let is_message = |line: &&str| line.starts_with("error") || line.contains("panicked at");
        let message: Vec<_> = stderr.lines().skip_while(|line| !is_message(line)).collect();
        let mut outcome = Self::take(job, format!("{}\n{}", output.status, message.join("\n")));
        // After a failure, the counts depend on how far the workers had read ahead.
        if output.status.success() {
            outcome.0.insert("summary".into(), summary(&stderr).into());
            outcome.0.insert("warnings".into(), warnings(&stderr).into());
        }
        outcome
    }

    pub fn ending(&self) -> &str {
        str::from_utf8(&self.0["ending"]).unwrap()
    }

    /// The lines that are results, and no watermarks or bad records.
    pub fn rows(&self) -> usize {
        let is_row =
            |line: &&str| !line.starts_with("{\"watermark\":") && !line.contains("\"cause\":");
        let sinks = self.0.iter().filter(|(name, _)| name.starts_with("out"));
        let rows = sinks.map(|(name, bytes)| {
            let header = usize::from(name.ends_with("sv"));
            String::from_utf8_lossy(bytes).lines().skip(header).filter(is_row).count()
        });
        rows.sum()
    }

    /// The first line that differs, as each of the two has it.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let name = self
            .0
            .keys()
            .chain(other.0.keys())
            .find(|name| self.0.get(*name) != other.0.get(*name))?;
        let [first, second] = [self, other].map(|outcome| {
            let lines = outcome
                .0
                .get(name)
                .into_iter()
                .flat_map(|bytes| bytes.split(|&byte| byte == b'\n'));
            lines.collect::<Vec<_>>()
        });
        let mut line = (0..).find(|&line| first.get(line) != second.get(line))?;
        let mut shown = 1;
        if name == "ending" {
            (line, shown) = (0, 4);
        }
        let [first, second] = [first, second].map(|lines| match lines.get(line..) {
            None | Some([]) => "(nothing)".into(),
            Some(rest) => {
                String::from_utf8_lossy(&rest[..shown.min(rest.len())].join(&b'\n')).into_owned()
            }
        });
        Some(format!("{name}, line {}:\n< {first}\n> {second}", line + 1))
    }
}

/// SQL has no sinks for bad and late records, but a job with checkpoints sets them aside in files.
pub fn arguments(job: &Job, workers: usize) -> Vec<String> {
    let checkpoints = if job.main == "job.sql" { " --checkpoint-dir state" } else { "" };
    let line = format!("run {} --parallelism {workers}{checkpoints}", job.main);
    line.split(' ').map(String::from).collect()
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The closing counts, without the time taken.
fn summary(stderr: &str) -> String {
    let mut lines = stderr.lines().skip_while(|line| !line.starts_with("job: "));
    let totals = lines.next().and_then(|line| line.split(" in ").next());
    totals.into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

/// Those about fields that no record has. Other warnings, and the fields that these go on to list,
/// depend on which worker saw a record first.
fn warnings(stderr: &str) -> String {
    let lines = stderr.lines().filter(|line| line.contains("no record that was read has"));
    let mut lines: Vec<_> = lines.filter_map(|line| line.split(';').next()).collect();
    lines.sort_unstable();
    lines.join("\n")
}
