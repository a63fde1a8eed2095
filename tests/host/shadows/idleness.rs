//! Partitions that were silent or had ended before the shadow began.

use crate::checkpoints::sum;
use crate::host::{events, parsed, summing};
use crate::support::{Host, Job, eventually};

#[test]
fn the_watermark_of_a_rotated_file_counts_in_a_shadow_and_after_an_upgrade() {
    for (silence, upgrades) in [("", false), ("", true), (", advance_after = '1h'", true)] {
        let folder =
            Job::new(&[]).file("a.log", events("a", [45])).file("b.log", events("b", [12]));
        let job = |idle_after: &str| {
            let source = format!(
                "sources.in = {{ type = 'file', path = {:?}, follow = true }}",
                folder.path("*.log")
            );
            summing(&source).replace(
                "'ascending'",
                &format!("'ascending', idle_after = '{idle_after}'{silence}"),
            )
        };
        let host = Host::running();
        let admin = host.admin();
        admin.deploy("j", &job("1h"));
        admin.wait_until("j", "read", 2);
        std::fs::remove_file(folder.path("a.log")).unwrap();
        eventually("a checkpoint without the file", || {
            admin.pass_checkpoints("j");
            folder.sh(&format!("grep -rqa '\"ended\":{{' {}", host.data().display())).status == 0
        });
        // The second start has only the first one's word for it.
        admin.deploy("j", &job("2h"));
        // When `b.log` goes idle, the watermark moves to the highest, which closes its window.
        if upgrades {
            admin.deploy("j", &job("10ms"));
            assert_eq!(admin.results("j", 1), parsed(&[sum("b", 10, 1)]));
        } else {
            admin.shadow("j", &job("10ms"));
            eventually("the window", || admin.get("jobs/j/diff")["sinks"]["out"]["waiting"] == 1);
        }
    }
}

#[test]
fn a_shadow_that_adds_idle_after_gets_past_a_partition_that_was_silent_already() {
    let folder = Job::new(&[]).file("a.log", events("a", [45])).file("b.log", events("b", [12]));
    let source = format!(
        "sources.in = {{ type = 'file', path = {:?}, follow = true }}",
        folder.path("*.log")
    );
    let (host, job) = (Host::running(), summing(&source));
    let admin = host.admin();
    admin.deploy("j", &job);
    admin.wait_until("j", "read", 2);
    admin.shadow("j", &job.replace("'ascending'", "'ascending', idle_after = '10ms'"));
    eventually("the window", || admin.get("jobs/j/diff")["sinks"]["out"]["waiting"] == 1);
    admin.ask("POST", "jobs/j/promote", "").is(200);
    assert_eq!(admin.results("j", 1), parsed(&[sum("b", 10, 1)]));
}
