//! Several processes of one job, on loopback.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::{Job, Live, Run};

pub const SECRET: &str = "a secret that is long enough";

/// On a loopback address that no other test has, so no port can be taken between two runs.
pub fn hosts(processes: usize) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let [.., high, low] = COUNT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
    let address = format!("127.{}.{high}.{low}", 1 + std::process::id() % 250);
    (0..processes)
        .map(|process| format!("{address}:{}", 7471 + process))
        .collect::<Vec<_>>()
        .join(",")
}

impl Job {
    pub fn process(&self, hosts: &str, process: usize, flags: &[&str]) -> Command {
        let mut command = self.command(
            &[&["run", self.main, "--hosts", hosts, "--process", &process.to_string()], flags]
                .concat(),
        );
        command.env("PLIMSOLL_CLUSTER_SECRET", SECRET);
        command
    }

    pub fn start_processes(&self, processes: usize, flags: &[&str]) -> Vec<Live> {
        let hosts = hosts(processes);
        (0..processes).map(|process| Live::of(self.process(&hosts, process, flags))).collect()
    }

    /// Returns the first process's run. The others must end as it does, and write nothing.
    #[track_caller]
    pub fn run_on_processes(&self, processes: usize, flags: &[&str]) -> Run {
        let mut all = self.start_processes(processes, flags).into_iter();
        let mut first = all.next().unwrap();
        first.close_input();
        let first = first.finish();
        all.for_each(|other| _ = other.finish().ends(first.status, &[]));
        first
    }
}
