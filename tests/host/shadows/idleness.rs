//! Partitions that were silent or had ended before the shadow began.

use crate::checkpoints::sum;
use crate::host::{HTTP, events, parsed, summing};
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

#[test]
fn a_partition_that_is_idle_at_the_start_neither_holds_a_shadow_back_nor_is_ignored_when_it_returns()
 {
    let job = |filter: &str| {
        let sources = format!("{HTTP}\nsources.other.type = 'http'");
        let filter =
            format!("operators.{filter} = {{ type = 'map', input = 'timed', where = 'ts > 0' }}");
        let job = summing(&sources).replace("input = 'in'", "input = ['in', 'other']");
        job.replace("'ascending'", "'ascending', idle_after = '50ms'") + "\n" + &filter
    };
    let job = |name: &str| {
        job(name).replace("'window', input = 'timed'", &format!("'window', input = '{name}'"))
    };
    let host = Host::running();
    for (filter, dropped) in [("kept", None), ("renamed", None), ("kept", Some("timed"))] {
        let admin = host.admin();
        admin.deploy_and_feed(&job("kept"), &events("a", [1, 11]));
        eventually("both to be idle", || {
            admin.pass_checkpoints("j");
            let pattern = r#"null,"partitions":\[.*"idle".*"idle""#;
            Job::new(&[])
                .sh(&format!(
                    "grep -rqa '{pattern}' {}",
                    host.data().join("tenants/admin/jobs").display()
                ))
                .status
                == 0
        });
        let mut shadow = admin.deployment(&job(filter));
        shadow["drop_state"] = Vec::from_iter(dropped).into();
        admin.ask("PUT", "jobs/j/shadow", shadow.to_string()).is(200);
        admin.post("j", events("a", [21]));
        admin.await_diff([1, 0, 0, 0]);
        admin.ask("DELETE", "jobs/j", "").is(204);
    }
}
