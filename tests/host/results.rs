//! `tail` and `logs`.

use serde_json::{Value, json};

use crate::host::{ECHO, HTTP};
use crate::support::{Client, Host, Job, Live, eventually, out, trace};

#[test]
fn tail_prints_the_newest_or_follows_or_resumes_and_repeats_nothing_after_a_crash() {
    let (mut host, job) = (Host::running(), Job::new(&[]));
    host.admin().deploy("j", &format!("checkpoint.every = '1h'\n{ECHO}"));
    host.admin().post("j", (1..=12).map(|number| format!("{number}\n")).collect::<String>());
    host.admin().results("j", 12);
    let admin = host.admin();
    admin.sh(&job, "plimsoll tail j out --last 2; plimsoll tail j out --last 0; plimsoll tail j out --last 99 | wc -l").gives(&["11", "12", "12"]);
    let cursor = admin.sh(&job, "plimsoll tail j out --last 2 --json").pick(&["/cursor"]).remove(0);
    let mut resumed =
        Live::of(admin.shell(&job, &format!("exec plimsoll tail j out --after {cursor}")));
    let mut following = Live::of(admin.shell(&job, "exec plimsoll tail j out"));
    resumed.gives(&["12"]);
    following.gives(&["3", "4", "5", "6", "7", "8", "9", "10", "11", "12"]);
    host.kill();
    following.wait_until_it_says("still trying");
    host.start();
    host.admin().post("j", "13");
    resumed.gives(&["13"]);
    following.gives(&["13"]);

    let inside = format!("{:016x}", u64::from_str_radix(&cursor, 16).unwrap() + 1);
    for wrong in ["7", "ffffffffffffffff", &inside] {
        admin
            .sh(&job, &format!("plimsoll tail j out --after {wrong}"))
            .ends(2, &[])
            .says(&["none of these entries' cursors"]);
    }
    admin.sh(&job, "plimsoll tail j output").ends(2, &[]).says(&["has no sink `output`"]);
    admin.sh(&job, "plimsoll remove j").gives(&[]);
    following.finish().ends(2, &[]).says(&["there is no job `j`"]);
}

/// Each making of a result has another timestamp.
fn stamping() -> String {
    let settings = "checkpoint.every = '1h'\ntime = 'ingestion'\nwatermark_interval = '1h'";
    [settings, HTTP, &trace("'in'")].join("\n")
}

#[test]
fn a_reader_with_a_cursor_sees_each_result_once_though_a_crash_changes_them() {
    let mut host = Host::running();
    host.admin().deploy("j", &stamping());
    let (mut seen, mut after) = (Vec::new(), String::new());
    let mut read = |client: &Client, wait: u8| {
        let page = client.get(&format!("jobs/j/sinks/out?wait={wait}{after}"));
        after = format!("&after={}", page["next"].as_str().unwrap());
        let entries = page["entries"].as_array().unwrap();
        seen.extend(entries.iter().filter_map(|entry| entry["record"]["value"].as_u64()));
        (entries.len(), page["finished"] == true)
    };
    for round in 0..10 {
        for post in 0..4 {
            let first = 200 * round + 50 * post;
            let numbers: String = (first..first + 50).map(|number| format!("{number}\n")).collect();
            host.admin().post("j", numbers);
            // The last post of each round is made, but no checkpoint is asked for.
            if post < 3 {
                assert!(read(&host.admin(), 60).0 > 0);
            }
        }
        host.admin().wait_until("j", "read", 200 * (round + 1));
        host.kill();
        host.start();
    }
    host.admin().ask("POST", "jobs/j/stop?drain=true", "").is(200);
    while !read(&host.admin(), 60).1 {}
    assert_eq!(seen, Vec::from_iter(0..2000));
}

#[test]
fn uncommitted_results_need_no_checkpoint_and_come_again_if_a_crash_changes_them() {
    let (mut host, job) = (Host::running(), Job::new(&[]));
    host.admin().deploy("j", &stamping());
    let first_checkpoint = host.admin().get("jobs/j")["checkpoint_at"].clone();
    let tail = "exec plimsoll tail j out --after start --uncommitted";
    let mut following = Live::of(host.admin().shell(&job, tail));
    host.admin().post("j", "7");
    let before: Value = following.next_line().parse().unwrap();
    assert_eq!(host.admin().get("jobs/j")["checkpoint_at"], first_checkpoint);
    host.kill();
    host.start();
    let after: Value = following.next_line().parse().unwrap();
    assert_eq!((&before["value"], &after["value"]), (&json!(7), &json!(7)));
    assert!(after["timestamp"].as_i64() > before["timestamp"].as_i64());
    assert_eq!(host.admin().results("j", 1), [after]);
}

#[test]
fn old_results_go_and_their_cursors_say_so() {
    let host = Host::running();
    let (client, line) = (
        host.tenant("small", json!({"max_disk_bytes": 16 << 20})),
        format!("\"{}\"\n", "x".repeat(1021)),
    );
    client.deploy("j", ECHO);
    client.post("j", "1");
    let cursor = client.get("jobs/j/sinks/out?wait=60")["next"].as_str().unwrap().to_owned();
    client.post("j", line.repeat(3 << 10));
    client.wait_until("j", "written", 1 + (3 << 10));
    client.ask("GET", &format!("jobs/j/sinks/out?after={cursor}"), "").refuses(410, "deleted");
    // A sixteenth of the disk ceiling is 1,024 of these.
    let kept = client.sh(&Job::new(&[]), "plimsoll tail j out --last 9999").stdout.lines().count();
    assert!((1024..1600).contains(&kept), "{kept}");
}

#[test]
fn logs_have_what_guests_print_and_what_was_skipped_as_text() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    admin.deploy(
        "j",
        &[
            HTTP,
            "operators.m = { type = 'map', input = 'in', component = 'GUESTS/toolbox.wasm' }",
            &out("'m'"),
        ]
        .join("\n"),
    );
    let mut following = Live::of(admin.shell(&job, "exec plimsoll logs j --follow"));
    assert!(following.next_line().ends_with("Z version 1 runs, deployed by admin"));
    admin.post("j", r#"{"fail":"map"}"#);
    let warning = following.next_line();
    assert!(warning.contains("step `m` skipped in, record 1"), "{warning}");
    admin.post("j", r#"{"log":"a \u001b[2J","bytes":[104,105]}"#);
    assert_eq!(admin.results("j", 1), [json!({"text": "hi"})]);
    assert_eq!(
        admin.sh(&job, "plimsoll logs j --last 1 --json").pick(&["/text"]),
        [r"[m] a \u{1b}[2J"]
    );
}

#[test]
fn a_job_that_passes_its_own_limit_is_given_up_and_tail_says_what_it_withholds() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    admin.deploy("j", &format!("limits.state = '8KiB'\n{}", crate::host::counting("one")));
    admin.post("j", (0..1000).map(|key| format!("{{\"k\":\"{key}\"}}\n")).collect::<String>());
    eventually("its end", || host.said().contains("gave up after 3 restarts"));
    admin.sh(&job, "plimsoll tail j out --last 1").gives(&[]).says(&["--uncommitted shows it"]);
    let first = admin.sh(&job, "plimsoll tail j out --last 9999 --uncommitted").pick(&["/key"]);
    assert_eq!(first[..2], ["0", "1"]);
}
