//! No output replaces a file that is not its own.

use crate::host::HTTP;
use crate::support::{Host, Job, SOURCE, out};

const TO_FILE: &str = "sinks.out = { type = 'file', path = 'out.jsonl', input = 'in' }";
const TIMES: &str = "ts\n2025-01-01 10:00:00\n2025-01-01 10:00:01\n";

#[test]
fn a_deploy_empties_no_file_that_its_job_has_not_written() {
    let (host, text) = (Host::running(), [HTTP, TO_FILE].join("\n"));
    let job = Job::new(&[])
        .file("one/j.toml", &text)
        .file("two/j.toml", &text)
        .file("two/out.jsonl", "precious\n");
    let admin = host.admin();
    let refused = |flags: &str| {
        let run = admin.sh(&job, &format!("plimsoll deploy two/j.toml {flags}"));
        run.ends(2, &[]).says(&["would empty", "two/out.jsonl", "--drop-state sinks.out"]);
        assert_eq!(job.read("two/out.jsonl"), "precious\n");
    };
    ["", "--fresh"].into_iter().for_each(refused);
    assert_eq!(admin.sh(&job, "plimsoll deploy one/j.toml").status, 0);
    ["", "--fresh"].into_iter().for_each(refused);
    admin.post("j", "1");
    admin.results("j", 1);
    ["", "--fresh"].into_iter().for_each(refused);

    assert_eq!(admin.sh(&job, "plimsoll deploy two/j.toml --drop-state sinks.out").status, 0);
    assert_eq!([job.read("one/out.jsonl"), job.read("two/out.jsonl")], ["1\n", ""]);
}

#[test]
fn a_job_that_is_moved_with_its_file_goes_on_in_it() {
    let (host, job) =
        (Host::running(), Job::new(&[]).file("one/j.toml", [HTTP, TO_FILE].join("\n")));
    let admin = host.admin();
    let script = "plimsoll deploy one/j.toml && echo 1 | plimsoll send j in && plimsoll stop j --drain
        mv one two && plimsoll deploy two/j.toml && echo 2 | plimsoll send j in && plimsoll stop j --drain";
    assert_eq!(admin.sh(&job, script).status, 0);
    assert_eq!(job.read("two/out.jsonl"), "1\n2\n");
}

#[test]
fn a_job_whose_checkpoints_are_gone_fails_and_touches_no_sink() {
    let (mut host, job) = (Host::running(), Job::new(&[HTTP, TO_FILE]));
    let numbers: String = (0..1000).map(|number| format!("{number}\n")).collect();
    assert_eq!(host.admin().sh(&job, "plimsoll deploy job.toml").status, 0);
    host.admin().post("job", &numbers);
    host.admin().results("job", 1000);
    host.stop();
    let checkpoints = host.data().join("tenants/admin/jobs/job/checkpoints");
    job.sh(&format!("mv {} copy", checkpoints.display())).gives(&[]);
    host.start();
    let admin = host.admin();
    let error = admin.wait_until("job", "state", "restarting")["error"].to_string();
    assert!(
        error.contains("checkpoints are missing from") && error.contains("job/checkpoints"),
        "{error}"
    );
    admin.sh(&job, "plimsoll start job").ends(1, &[]).says(&["checkpoints are missing"]);
    admin.sh(&job, "plimsoll deploy job.toml").ends(2, &[]).says(&["checkpoints are missing"]);
    assert_eq!(job.read("out.jsonl"), numbers);

    let put_back = format!("rm -r {0}; mv copy {0}; plimsoll start job", checkpoints.display());
    assert_eq!(admin.sh(&job, &put_back).status, 0);
    admin.post("job", "1000");
    assert_eq!(admin.results("job", 1001).len(), 1001);
    assert_eq!(job.read("out.jsonl"), numbers + "1000\n");
}

#[test]
fn a_page_replaces_only_an_earlier_one_of_its_kind() {
    let foreign = "<!doctype html>\n<title>Mine</title>";
    let job = Job::new(&[SOURCE, &out("'in'")])
        .input(&["1"])
        .file("a.csv", TIMES)
        .file("b.csv", TIMES)
        .file("mine.html", foreign);
    let (tune, report) =
        ("plimsoll tune b.csv --field ts --html", "plimsoll run job.toml --report");
    for (command, own) in [(tune, "tune.html"), (report, "report.html")] {
        assert_eq!(job.sh(&format!("{command} {own} && {command} {own}")).status, 0);
    }
    for (command, other) in [
        (tune, "a.csv"),
        (tune, "b.csv"),
        (tune, "mine.html"),
        (tune, "report.html"),
        (report, "mine.html"),
        (report, "tune.html"),
    ] {
        let before = job.read(other);
        job.sh(&format!("{command} {other}")).ends(2, &[]).says(&["would replace a file"]);
        assert_eq!(job.read(other), before);
    }
}

#[test]
fn a_run_that_handles_nothing_leaves_the_report_of_the_one_before() {
    let job = Job::new(&[SOURCE, &out("'in'")]).input(&["1"]);
    job.resume(&["--report", "r.html"]).gives(&["1"]);
    let report = job.read("r.html");
    job.resume(&["--report", "r.html"]).gives(&[]).says(&["r.html is left as it is"]);
    job.resume(&["--report", "r.html", "--drop-state", "none"]).ends(2, &[]);
    assert_eq!(job.read("r.html"), report);
    job.resume(&["--report", "r.html", "--fresh"]).gives(&["1"]);
    assert_ne!(job.read("r.html"), report);
}
