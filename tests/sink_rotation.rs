//! A sink's file is deleted, moved or truncated while its job runs.

use std::fs;

use crate::host::HTTP;
use crate::support::{Host, Job, Live, eventually};

const FOLLOWED: &str = "sources.in = { type = 'file', path = 'in.jsonl', follow = true }";
const ROTATIONS: [&str; 4] = [
    "rm out.csv",
    "mv out.csv old.csv",
    "cp out.csv old.csv; : >out.csv",
    "mv out.csv old.csv; : >out.csv",
];

fn copying(keys: &str) -> Job {
    let sink = format!("sinks.out = {{ type = 'file', path = 'out.csv', input = 'in'{keys} }}");
    Job::new(&[FOLLOWED, &sink]).file("in.jsonl", "")
}

fn append(job: &Job, number: u32) {
    job.sh(&format!(r#"echo '{{"n":{number}}}' >>in.jsonl"#)).gives(&[]);
}

#[track_caller]
fn wait_for(job: &Job, live: &mut Live, text: &str) {
    live.wait_for(text, |_| {
        fs::read_to_string(job.path("out.csv")).is_ok_and(|found| found == text)
    });
}

#[test]
fn the_job_goes_on_in_a_whole_file_at_that_path() {
    for rotation in ROTATIONS {
        let job = copying("");
        let mut live = Live::start(&job, 2);
        append(&job, 1);
        wait_for(&job, &mut live, "n\n1\n");
        job.sh(rotation).gives(&[]);
        append(&job, 2);
        wait_for(&job, &mut live, "n\n2\n");
        live.stop().gives(&[]).says(&["results go on in the file that is there now"]);
        assert!(rotation.starts_with("rm") || job.read("old.csv") == "n\n1\n");
    }
}

#[test]
fn a_crash_afterwards_loses_and_repeats_nothing_even_before_the_next_checkpoint() {
    for (rotation, keeps_next) in ROTATIONS.into_iter().zip([true, false, false, true]) {
        let job = copying("");
        let mut live = Live::resume(&job, 2);
        append(&job, 1);
        live.wait_for_checkpoint(&job, "line 1");
        job.sh(&format!("cp -r state before; {rotation}")).gives(&[]);
        append(&job, 2);
        wait_for(&job, &mut live, "n\n2\n");
        live.kill();
        if !keeps_next {
            job.sh("rm -r state; mv before state").gives(&[]);
        }
        append(&job, 3);
        let mut live = Live::resume(&job, 1);
        wait_for(&job, &mut live, "n\n2\n3\n");
        live.stop().gives(&[]);
    }
}

#[test]
fn a_file_that_is_put_in_its_place_keeps_what_it_has() {
    let job = copying("");
    let mut live = Live::resume(&job, 1);
    append(&job, 1);
    live.wait_for_checkpoint(&job, "line 1");
    job.sh("cp -r state before; printf 'n\\n0' >edited; mv edited out.csv").gives(&[]);
    append(&job, 2);
    wait_for(&job, &mut live, "n\n0\n2\n");
    live.kill();
    job.sh("rm -r state; mv before state").gives(&[]);
    append(&job, 3);
    wait_for(&job, &mut Live::resume(&job, 1), "n\n0\n2\n3\n");
}

#[test]
fn an_idle_hosted_job_notices_and_comes_back_after_a_crash() {
    let (mut host, job) = (Host::running(), Job::new(&[]));
    let sink = format!(
        "sinks.out = {{ type = 'file', path = '{}', input = 'in' }}",
        job.path("out.jsonl").display()
    );
    host.admin().deploy("j", &[HTTP, &sink].join("\n"));
    host.admin().post("j", "1");
    host.admin().results("j", 1);
    fs::remove_file(job.path("out.jsonl")).unwrap();
    eventually("its warning", || {
        host.admin().get("jobs/j/logs").to_string().contains("was deleted")
    });
    host.kill();
    host.start();
    host.admin().post("j", "2");
    assert_eq!(host.admin().results("j", 2), [1, 2]);
    assert_eq!(job.read("out.jsonl"), "2\n");
}
