//! A job that cannot stop says why, and ends on the second signal.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Job, SOURCE, eventually, out};

#[test]
fn a_job_whose_output_nobody_reads_says_so_and_the_second_signal_ends_it() {
    for signal in [Signal::TERM, Signal::INT] {
        let job = Job::new(&[&SOURCE.replace(" }", ", follow = true }"), &out("'in'")])
            .file("in.jsonl", format!("\"{}\"\n", "x".repeat(1000)).repeat(5000));
        let mut command = job.command(&["run", job.main]);
        command.stdout(Stdio::piped()).stderr(File::create(job.path("said")).unwrap());
        let mut child = command.spawn().unwrap();
        let (pid, pipe) = (Pid::from_child(&child), child.stdout.take().unwrap());
        eventually("a full pipe", || rustix::io::ioctl_fionread(&pipe).unwrap() >= 60_000);
        kill_process(pid, signal).unwrap();
        eventually("its word", || job.read("said").contains("waits for standard output"));
        assert!(child.try_wait().unwrap().is_none());
        kill_process(pid, signal).unwrap();
        eventually("its end", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
    }
}
