//! `deploy --dry-run`.

use crate::checkpoints::sum;
use crate::host::{events, parsed, summing};
use crate::support::{Host, Job};

#[test]
fn a_dry_run_says_what_would_be_kept_dropped_and_read_again_and_changes_nothing() {
    let source = "sources.in = { type = 'file', path = 'in.jsonl', follow = true }";
    let job = Job::new(&["name = 'j'", &summing(source)])
        .file("in.jsonl", events("a", [1]) + &events("b", [2]));
    let host = Host::running();
    let admin = host.admin();
    let dry_run =
        |flags: &str| admin.sh(&job, &format!("plimsoll deploy job.toml --dry-run {flags}"));
    dry_run("").gives(&[
        "j: this would be version 1; nothing was changed",
        "  kept: nothing",
        "  dropped: nothing",
        "  read again: nothing",
        "  added: in, timed, sums, sinks.out",
    ]);
    assert!(
        admin.get("jobs")["jobs"][0].is_null()
            && !host.data().join("tenants/admin/jobs/j").exists()
    );

    admin.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    admin.wait_until("j", "read", 2);
    assert_eq!(dry_run("--json").pick(&["/keys/sums"]), ["2"]);
    job.edit("10ms", "20ms").edit("sinks.out", "sinks.other");
    for _ in ["running", "stopped"] {
        dry_run("").ends(2, &[]).says(&["step `sums`", "--drop-state sums"]);
        dry_run("--drop-state sums --drop-state in").gives(&[
            "j: this would be version 2; nothing was changed",
            "  kept: timed",
            "  dropped: sums (2 keys), sinks.out",
            "  read again: in",
            "  added: sinks.other",
        ]);
        admin.ask("POST", "jobs/j/stop", "").is(200);
    }
    assert_eq!(
        dry_run("--fresh --json").pick(&["/read_again/0", "/dropped/0", "/keys/sums"]),
        ["in timed 2"]
    );
    assert_eq!(admin.ask("POST", "jobs/j/stop?drain=true", "").is(200)["version"], 1);
    assert_eq!(admin.results("j", 2), parsed(&[sum("a", 0, 1), sum("b", 0, 1)]));
}

/// A host whose job has written one result to `path`, and has another window open.
fn writing_csv(path: &str) -> (Host, Job) {
    let source = "sources.in = { type = 'file', path = 'in.jsonl', follow = true }";
    let sink =
        format!("sinks.csv = {{ type = 'file', input = 'sums', format = 'csv', path = '{path}' }}");
    let job =
        Job::new(&["name = 'j'", &sink, &summing(source)]).file("in.jsonl", events("a", [1, 11]));
    let host = Host::running();
    host.admin().sh(&job, "plimsoll deploy job.toml").gives(&[]);
    host.admin().results("j", 1);
    (host, job)
}

#[test]
fn an_edit_that_a_sinks_file_cannot_take_is_refused_while_the_old_version_runs_on() {
    let (host, job) = writing_csv("out.csv");
    let admin = host.admin();
    for (from, to, cause) in [
        ("'count'", "'count', top = 'max(ts)'", "header has no column for `top`"),
        ("'csv',", "'csv', delimiter = ';',", "with another format, delimiter or columns"),
        ("'csv',", "'jsonl',", "with another format, delimiter or columns"),
    ] {
        job.edit(from, to);
        for flag in ["--dry-run", "--shadow", ""] {
            let run = admin.sh(&job, &format!("plimsoll deploy job.toml {flag}"));
            run.ends(2, &[]).says(&[cause, "--drop-state sinks.csv"]);
        }
        job.edit(to, from);
    }
    admin.ask("POST", "jobs/j/stop", "").is(200);
    let job = job.file("out.csv", "");
    admin.sh(&job, "plimsoll deploy job.toml --dry-run").ends(2, &[]).says(&["out.csv is shorter"]);
}

#[test]
fn a_folder_of_csv_parts_gets_a_new_aggregate_in_its_next_part() {
    let (host, job) = writing_csv("parts/");
    let admin = host.admin();
    job.edit("'count'", "'count', top = 'max(ts)'");
    admin.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    admin.sh(&job, &format!("printf '{}' >> in.jsonl", events("a", [21, 31]))).gives(&[]);
    admin.results("j", 3);
    admin.ask("POST", "jobs/j/stop", "").is(200);
    admin.sh(&job, "cat parts/*.csv").gives(&[
        "k,window_start,window_end,n",
        "a,0,10,1",
        "k,window_start,window_end,n,top",
        "a,10,20,1,",
        "a,20,30,1,21",
    ]);
}
