//! Bad and late records that no sink reads are kept.

use serde_json::{Value, json};

use crate::checkpoints::{SUMS, event};
use crate::host::{HTTP, events};
use crate::support::{Host, Job, Live, SOURCE, eventually, out};

const TIMED: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending', interval = 'record' }";
const FOLLOWED: &str = "sources.in = { type = 'file', path = 'in.jsonl', follow = true }";

fn summing(source: &str) -> String {
    [source, TIMED, SUMS, &out("'sums'")].join("\n")
}

/// From time 100 on: a record that is on time, one that is late, and one that is bad, each with its number.
fn triples(numbers: std::ops::Range<i64>) -> String {
    numbers.map(|n| format!("{}\n{}\n{}\n", event("a", 100 + n), late(n), bad(n))).collect()
}

fn late(number: i64) -> Value {
    json!({"k": "a", "n": number, "ts": 1})
}

fn bad(number: i64) -> Value {
    json!({"n": number})
}

fn parsed(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[track_caller]
fn assert_all_kept(late_lines: &str, error_lines: &str, count: i64) {
    assert_eq!(parsed(late_lines), Vec::from_iter((0..count).map(late)));
    let errors = parsed(error_lines);
    let records: Vec<_> = errors.iter().map(|error| error["record"].clone()).collect();
    assert_eq!(records, Vec::from_iter((0..count).map(bad)));
    assert!(errors.iter().all(|error| error["cause"].to_string().contains("`ts` is missing")));
}

#[test]
fn a_host_keeps_them_for_tail_once_through_a_crash_and_an_upgrade() {
    let (mut host, shell) = (Host::running(), Job::new(&[]));
    host.admin().deploy("j", &summing(HTTP));
    host.admin().sh(&shell, "plimsoll tail j sums.late --last 5").gives(&[]);
    host.admin().post("j", triples(0..300));
    host.admin().wait_until("j", "bad", 300);
    host.kill();
    host.start();
    let admin = host.admin();
    // That a sink reads them too changes nothing.
    admin.deploy("j", &summing(HTTP).replace("input = 'sums'", "input = ['sums', 'sums.late']"));
    admin.post("j", triples(300..400));
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    let tail = |output| admin.sh(&shell, &format!("plimsoll tail j {output} --after start")).stdout;
    assert_all_kept(&tail("sums.late"), &tail("timed.errors"), 400);
    admin
        .sh(&shell, "plimsoll logs j | grep -c 'plimsoll tail j sums.late. shows them' >/dev/null")
        .gives(&[]);
    admin.sh(&shell, "plimsoll tail j sum.late").ends(2, &[]).says(&["did you mean `sums.late`?"]);

    let mut fresh = admin.deployment(&summing(HTTP));
    fresh["fresh"] = true.into();
    admin.ask("PUT", "jobs/j", fresh.to_string()).is(200);
    admin.sh(&shell, "plimsoll tail j sums.late --last 5").gives(&[]);
}

#[test]
fn a_tenant_keeps_the_newest_within_its_disk() {
    let (host, shell) = (Host::running(), Job::new(&[]));
    let client = host.tenant("small", json!({"max_disk_bytes": 16 << 20}));
    client.deploy("j", &summing(HTTP));
    let key = "x".repeat(1024 - event("", 1).len() - 1);
    client.post("j", events("a", [100]) + &events(&key, [1; 3000]) + &events("newest", [1]));
    client.wait_until("j", "late", 3001);
    let kept = client.sh(&shell, "plimsoll tail j sums.late --last 9999").pick(&["/k"]);
    // A sixteenth of the ceiling is 1,024 of these.
    assert!((1024..1600).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept.last().unwrap(), "newest");
}

#[test]
fn run_keeps_them_beside_its_checkpoints_once_through_a_crash() {
    let job = Job::new(&[&summing(FOLLOWED)]).file("in.jsonl", triples(0..300));
    let kept = |output: &str| job.sh(&format!("cat state/set-aside/{output}/*.jsonl")).stdout;
    let mut live =
        Live::with_arguments(&job, &["--checkpoint-dir", "state", "--checkpoint-every", "1h"]);
    live.wait_until_it_says("it has late records; they are kept in state/set-aside/sums.late");
    live.kill();
    job.sh(&format!("printf '%s' '{}' >>in.jsonl", triples(300..400))).gives(&[]);
    let mut live = Live::resume(&job, 3);
    live.wait_for_checkpoint(&job, "1200");
    live.stop();
    assert_all_kept(&kept("sums.late"), &kept("timed.errors"), 400);
    job.sh("stat -c %a state/set-aside").gives(&["700"]);
}

#[test]
fn with_no_checkpoints_they_go_whole_to_standard_error() {
    for source in [FOLLOWED, "sources.in.type = 'stdin'"] {
        let job = Job::new(&[&summing(source).replace("'record'", "'record', on_error = 'skip'")])
            .file("in.jsonl", triples(0..300));
        let mut live = Live::start(&job, 2);
        if source != FOLLOWED {
            live.send(triples(0..300).trim());
        }
        eventually("the last", || live.said().contains(&late(299).to_string()));
        let said = live.stop().stderr;
        let of = |output: &str| {
            said.lines()
                .filter_map(|line| Some(line.strip_prefix(output)?.to_owned() + "\n"))
                .collect::<String>()
        };
        assert_all_kept(&of("sums.late: "), &of("timed.errors: "), 300);
    }
}

#[test]
fn what_a_sink_reads_or_a_file_still_has_is_not_kept() {
    let (lines, late_line) = (events("a", [100, 1]), event("a", 1));
    let run = Job::new(&[&summing(SOURCE)]).file("in.jsonl", &lines).run_on(1);
    assert!(!run.says(&["1 late"]).stderr.contains(&late_line));

    let job = Job::new(&[FOLLOWED, TIMED, SUMS, &out("'sums.late'")]).file("in.jsonl", &lines);
    let mut live = Live::start(&job, 1);
    live.gives(&[&late_line]);
    assert!(!live.stop().stderr.contains(&late_line));
}
