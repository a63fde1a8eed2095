//! The values of `${VAR}` stay out of checkpoints and of what others see, and records stay as they are.

use serde_json::json;

use crate::checkpoints::{ASCENDING, event};
use crate::host::HTTP;
use crate::support::{Host, Job, Live, out};

#[test]
fn checkpoints_hold_no_value_and_only_their_owner_reads_them() {
    let job = Job::new(&[
        "name = '${NAME}'",
        "sources.in = { type = 'file', path = '${FOLDER}/*.jsonl', follow = true }",
        ASCENDING,
        "operators.p = { type = 'process', input = 'timed', key = '${KEY}', component = 'GUESTS/probe-unruly.wasm', config.deep = ['x${TOKEN}'] }",
        "sinks.out = { type = 'file', path = '${FILE}.jsonl', input = 'p' }",
    ])
    .lines("hush-folder/a.jsonl", &["{}", r#"{"hush-key":"a","ts":1}"#]);
    let run_to = |line: &str, token: &str| {
        let variables = format!(
            "NAME=hush-name FOLDER=hush-folder KEY=hush-key FILE=hush-file TOKEN='{token}'"
        );
        let run = format!(
            "umask 0; {variables} exec plimsoll run job.toml --checkpoint-dir state --checkpoint-every 20ms"
        );
        let mut live = Live::of(job.shell(&run));
        live.wait_for_checkpoint(&job, line);
        live.stop().gives(&[]);
    };
    run_to("${FOLDER}/a.jsonl: read to line 2", "hush-\"token");
    job.sh("find state -perm /077; ! grep -ra hush state").gives(&[]);

    // The same folder, with no variable. Neither is it read again, nor is its state lost.
    job.edit("${FOLDER}", "hush-folder");
    job.sh(r#"echo '{"hush-key":"a","ts":2}' >>hush-folder/a.jsonl"#).gives(&[]);
    run_to("line 3", "another");
    assert_eq!(job.sh("cat hush-file.jsonl").pick(&["/count"]), ["1", "2"]);

    job.sh("NAME=hush-name KEY=other FILE=hush-file TOKEN= plimsoll run job.toml --checkpoint-dir state")
        .ends(2, &[])
        .says(&["step `p` has changed its key"]);
}

#[test]
fn an_error_shows_its_record_unchanged_and_hides_the_rest() {
    let (host, shell) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    let step = "operators.timed = { type = 'timestamps', input = 'in', field = '${FIELD}', timezone = 'UTC', watermarks = 'ascending', on_error = 'ON_ERROR' }";
    let deploy = |name: &str, on_error: &str| {
        let text = [
            "# ${SITE}",
            "checkpoint.dir = '${SITE}'",
            HTTP,
            &step.replace("ON_ERROR", on_error),
            &out("'timed'"),
        ]
        .join("\n");
        let body = json!({"job": text, "variables": {"SITE": "north-7", "FIELD": "hush-field"}});
        admin.ask("PUT", &format!("jobs/{name}"), body.to_string()).is(200);
        admin.post(name, event("north-7", 1));
    };
    deploy("skips", "skip");
    deploy("fails", "fail");
    admin.wait_until("skips", "bad", 1);
    admin.wait_until("fails", "state", "restarting");
    for command in [
        "logs skips",
        "tail skips timed.errors --last 1",
        "status skips",
        "status fails",
        "logs fails",
    ] {
        let shown = admin.sh(&shell, &format!("plimsoll {command}")).stdout;
        assert!(shown.contains(&event("north-7", 1)), "{command}: {shown}");
        assert!(
            shown.contains("`${FIELD}` is missing") && !shown.contains("hush"),
            "{command}: {shown}"
        );
    }
}

#[test]
fn a_report_holds_no_value() {
    let step = ASCENDING.replace("'ts'", "'${FIELD}'");
    let job = Job::new(&[crate::support::SOURCE, &step, &out("'timed'")]).input(&["{}"]);
    job.sh("FIELD=hush-field plimsoll run job.toml --report r.html")
        .ends(1, &[])
        .says(&["hush-field"]);
    let report = job.read("r.html");
    assert!(report.contains("${FIELD}") && !report.contains("hush"));
}

#[test]
fn a_file_that_has_a_value_in_its_name_by_chance_is_still_known_when_the_variable_changes() {
    let job = Job::new(&[
        "sources.in = { type = 'file', path = 'logs/*.log', follow = true }",
        "sinks.out = { type = 'file', path = 'out-${RUN}.jsonl', input = 'in' }",
    ])
    .lines("logs/blue.log", &["1"]);
    for (run, line) in [("blue", 1), ("green", 2)] {
        let script = format!(
            "RUN={run} exec plimsoll run job.toml --checkpoint-dir state --checkpoint-every 20ms"
        );
        let mut live = Live::of(job.shell(&script));
        live.wait_for_checkpoint(&job, &format!("logs/blue.log: read to line {line}"));
        live.stop();
        job.sh("echo 2 >>logs/blue.log").gives(&[]);
    }
    job.sh("cat out-blue.jsonl out-green.jsonl").gives(&["1", "2"]);
}
