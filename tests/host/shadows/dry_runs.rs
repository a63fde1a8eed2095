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
