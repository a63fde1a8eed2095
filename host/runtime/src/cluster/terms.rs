//! What the processes of a job must agree on.

use crate::stream::owner;
use crate::{Job, sha256};

impl Job {
    /// Each thing in words, with its value. `text` is the job file with its variables' values.
    pub fn terms(&self, text: &str, workers: usize) -> Vec<(String, String)> {
        let digest = |text: &str| sha256(text.as_bytes())[..12].to_owned();
        let guests =
            self.plan.steps.iter().filter_map(|step| step.kind.guest()).chain(&self.plan.functions);
        let components: String = guests.filter_map(|guest| self.sandbox.digest(guest)).collect();
        // A file's length tells most copies apart that are not the same.
        let files = self.plan.partitions.iter().map(|partition| {
            let length = partition
                .feed
                .path()
                .filter(|path| self.root.is_file(path))
                .and_then(|path| self.root.length(path));
            format!("{:?} {length:?}", partition.name)
        });
        let terms = [
            ("its version", env!("CARGO_PKG_VERSION").into()),
            (
                "where it places keys, as on another kind of processor",
                owner(b"\"any key at all\"", 1 << 30).to_string(),
            ),
            ("its plan, which is the job file and its variables", digest(text)),
            ("its components", digest(&components)),
            ("the names or sizes of its input files", digest(&files.collect::<String>())),
            ("--parallelism", workers.to_string()),
        ];
        terms.into_iter().map(|(what, value)| (what.into(), value)).collect()
    }
}
