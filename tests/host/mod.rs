//! `serve`, and the commands that talk to it.

mod access;
mod ceilings;
mod crashes;
mod data_folder;
mod failures;
mod going_back;
mod keys;
mod library;
mod listening;
mod posts;
mod results;
mod roots;
mod secrets;
mod shadows;
mod swapped_steps;
mod upgrades;
mod usage;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::checkpoints::{ASCENDING, SUMS, event, sum};
use crate::follow::following;
use crate::support::{Client, Host, Job, Run, SOURCE, eventually, out};

pub const HTTP: &str = "sources.in.type = 'http'";
const ECHO: &str = "sources.in.type = 'http'\nsinks.out = { type = 'stdout', input = 'in' }";

/// Counts by `k` in windows of 10ms.
pub fn summing(source: &str) -> String {
    let timed = ASCENDING.replace(" }", ", interval = 'record' }");
    ["time_format = 'millis'", source, &timed, SUMS, &out("['sums', 'sums.late']")].join("\n")
}

/// `probe-unruly`, which counts by `k`.
pub fn counting(label: &str) -> String {
    let step = format!(
        "operators.p = {{ type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm', config.label = '{label}' }}"
    );
    [HTTP, &step, &out("'p'")].join("\n")
}

fn counted(key: &str, count: usize, label: &str) -> Value {
    json!({"key": key, "count": count, "label": label})
}

pub fn events(key: &str, times: impl IntoIterator<Item = i64>) -> String {
    times.into_iter().map(|time| event(key, time) + "\n").collect()
}

fn parsed(lines: &[String]) -> Vec<Value> {
    lines.iter().map(|line| line.parse().unwrap()).collect()
}

impl Client {
    fn shell(&self, job: &Job, script: &str) -> Command {
        let mut shell = job.shell(script);
        shell.env("PLIMSOLL_URL", &self.url).env("PLIMSOLL_TOKEN", &self.token);
        shell
    }

    /// In the job's folder.
    pub fn sh(&self, job: &Job, script: &str) -> Run {
        Run::of(&mut self.shell(job, script))
    }

    #[track_caller]
    pub fn wait_until(&self, job: &str, field: &str, value: impl Into<Value>) -> Value {
        let (value, mut status) = (value.into(), Value::Null);
        eventually(&format!("{field} to be {value}"), || {
            status = self.get(&format!("jobs/{job}"));
            assert!(status["state"] != "failed" || value == "failed", "{status}");
            status[field] == value
        });
        status
    }
}

#[test]
fn a_job_is_deployed_fed_watched_stopped_drained_and_removed() {
    let (host, job) = (Host::running(), Job::new(&["name = 'visits'", &summing(HTTP)]));
    let (admin, job) = (
        host.admin(),
        job.file("first", events("a", [1, 2, 12])).file("second", events("a", [3, 13])),
    );
    let sh = |script: &str| admin.sh(&job, script);
    sh("plimsoll jobs").gives(&[]).says(&["There are no jobs"]);
    sh("plimsoll deploy job.toml").gives(&[]).says(&["visits: running, version 1"]);
    sh("plimsoll send visits in <first").gives(&[]).says(&["3 records accepted"]);
    sh("plimsoll tail visits out | head -1 & until plimsoll tail visits out --last 1 | grep -q .; do :; done; plimsoll stop visits --drain").gives(&[&sum("a", 0, 2)]);
    sh("plimsoll send visits in <second").ends(1, &[]).says(&["has finished, and takes no posts"]);
    sh("plimsoll tail visits out").gives(&[&sum("a", 0, 2), &sum("a", 10, 1)]);

    sh("plimsoll start visits").says(&["running, version 1", "watermarks started over"]);
    sh("plimsoll stop visits; plimsoll send visits in --json <second")
        .gives(&[r#"{"accepted":2}"#])
        .says(&["visits: stopped"]);
    sh("plimsoll status visits | grep 'not yet read'; plimsoll start visits --json >started")
        .gives(&["  63 B of posts not yet read"]);
    assert_eq!(admin.results("visits", 3)[2..], parsed(&[sum("a", 0, 1)]));
    admin.post("visits", events("a", [4]));
    admin.wait_until("visits", "late", 1);
    sh("plimsoll jobs").gives(&[
        "JOB     STATE    VERSION  READ  WRITTEN  LATE  BAD  TROUBLE",
        "visits  running        1     6        4     1    0",
    ]);
    sh("plimsoll status visits | grep -A3 ^STEP").gives(&[
        "STEP   TYPE        IN  OUT  LATE  BAD  WATERMARK",
        "in     http         6    6     0    0",
        "timed  timestamps   6    6     0    0  1970-01-01T00:00:00.012Z",
        "sums   window       6    3     1    0  1970-01-01T00:00:00.012Z",
    ]);
    assert_eq!(
        sh("plimsoll status visits --json").pick(&["/state", "/version", "/steps/2/watermark"]),
        ["running 1 12"]
    );
    assert_eq!(sh("plimsoll jobs --json").pick(&["/jobs/0/name", "/jobs/0/read"]), ["visits 6"]);

    sh("plimsoll remove visits").says(&["visits: removed"]);
    sh("plimsoll status visits").ends(2, &[]).says(&["there is no job `visits`"]);
    assert!(!host.data().join("tenants/admin/jobs/visits").exists());
    sh("plimsoll deploy job.toml && plimsoll tail visits out --last 9")
        .gives(&[])
        .says(&["version 1"]);
}

#[test]
fn beside_its_host_a_client_needs_no_settings_and_gives_the_token_to_no_other() {
    let (host, mut other, job) = (Host::running(), Host::running(), Job::new(&[ECHO]));
    assert_eq!(
        host.data().join("admin.token").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    let sh = |home: &std::path::Path, script: &str| {
        Run::of(
            job.shell(script)
                .env("XDG_DATA_HOME", home)
                .env_remove("PLIMSOLL_URL")
                .env_remove("PLIMSOLL_TOKEN"),
        )
    };
    sh(host.folder.path(), "plimsoll deploy job.toml").says(&["job: running"]);
    sh(host.folder.path(), &format!("PLIMSOLL_URL={} plimsoll jobs", other.url))
        .ends(1, &[])
        .says(&["there is no token for"]);
    sh(&job.path(""), "plimsoll jobs").ends(1, &[]).says(&["no host is running"]);
    sh(&job.path(""), "PLIMSOLL_URL=localhost:1 plimsoll jobs")
        .ends(2, &[])
        .says(&["which is no URL"]);
    other.kill();
    sh(other.folder.path(), "plimsoll jobs").ends(1, &[]).says(&["no host is running"]);
}

#[test]
fn the_administrators_files_are_relative_to_the_job_file_and_a_finite_job_finishes() {
    let sink = "sinks.file = { type = 'file', path = 'out/sums.csv', input = 'sums' }";
    let job = Job::new(&["checkpoint.dir = 'own'", &summing(SOURCE), sink])
        .file("in.jsonl", events("a", [1, 11]));
    let host = Host::running();
    let sh = |script: &str| host.admin().sh(&job, script);
    sh("mkdir elsewhere; cd elsewhere; plimsoll deploy ../job.toml; plimsoll tail job file")
        .gives(&[&sum("a", 0, 1), &sum("a", 10, 1)])
        .says(&["`dir` under [checkpoint] is not used"]);
    assert_eq!(job.read("out/sums.csv"), "k,window_start,window_end,n\na,0,10,1\na,10,20,1\n");
    assert!(!job.path("own").exists());
    sh("cp job.toml twin.toml; plimsoll deploy twin.toml")
        .ends(2, &[])
        .says(&["job `job` writes to"]);

    job.append("in.jsonl", &events("a", [12]));
    sh("plimsoll deploy job.toml; plimsoll tail job file | wc -l")
        .gives(&["2"])
        .says(&["it had finished"]);
    sh("plimsoll deploy job.toml --fresh; plimsoll tail job file")
        .gives(&[&sum("a", 0, 1), &sum("a", 10, 2)]);
}

#[test]
fn a_drain_reads_followed_files_to_their_end_ends_source_functions_and_loses_no_place() {
    let (host, job) = (
        Host::running(),
        Job::new(&[&summing(&following("*.log"))]).file("a.log", events("a", [1])),
    );
    let sh = |script: &str| host.admin().sh(&job, script);
    sh("plimsoll deploy job.toml; plimsoll stop job").gives(&[]);
    job.append("a.log", &events("a", [2]));
    job.append("b.log", &events("b", [3]));
    sh("plimsoll stop job --drain; plimsoll tail job out")
        .gives(&[&sum("a", 0, 2), &sum("b", 0, 1)]);
    job.append("a.log", &events("a", [21]));
    sh("plimsoll start job").gives(&[]);
    host.admin().wait_until("job", "read", 4);
    sh("rm a.log b.log").gives(&[]);
    eventually("the files' end", || {
        host.admin().get("jobs/job")["steps"][1]["watermark"].is_null()
    });
    sh("plimsoll stop job --drain; plimsoll tail job out --last 2")
        .gives(&[&sum("b", 0, 1), &sum("a", 20, 1)]);

    let source = "sources.in = { type = 'component', component = 'GUESTS/toolbox.wasm', config.polls = [[{ send = [{ k = 'c', ts = 5 }], wait = 3600000 }, {}]] }";
    host.admin().deploy("made", &summing(source));
    host.admin().wait_until("made", "read", 1);
    sh("plimsoll stop made --drain; plimsoll tail made out").gives(&[&sum("c", 0, 1)]);
}

#[test]
fn what_a_host_cannot_run_and_what_only_a_host_can_are_refused_with_the_remedy() {
    let (host, job) = (Host::running(), Job::new(&[ECHO]));
    job.sh("plimsoll check job.toml; plimsoll run job.toml")
        .ends(2, &[])
        .says(&["is ready to run", "`plimsoll serve`"]);
    let refusals = [
        ("sed s/http/stdin/ job.toml >j.toml", "feed it with `plimsoll send`"),
        ("sed s/input/inptu/ job.toml >j.toml", "j.toml:2"),
        ("(echo 'name = \"../up\"'; cat job.toml) >j.toml", "`../up` cannot be a name"),
        (
            "(cat job.toml; echo; echo 'operators.m = { type = \"map\", input = \"in\", component = \"no.wasm\" }') >j.toml",
            "cannot read `no.wasm`",
        ),
        (
            "mkfifo pipe; sed \"s/'stdout'/'file', path = 'pipe'/\" job.toml >j.toml",
            "is not a regular file",
        ),
    ];
    for (edit, reason) in refusals {
        host.admin()
            .sh(&job, &format!("{edit}; plimsoll deploy j.toml"))
            .ends(2, &[])
            .says(&[reason]);
    }
    assert_eq!(host.admin().get("jobs"), json!({"jobs": []}));
}

#[test]
fn variables_come_from_the_client_and_are_never_shown_again() {
    let step = "operators.m = { type = 'map', input = 'in', component = 'GUESTS/toolbox.wasm', config.echo = '${WORD}' }";
    let (host, job) = (Host::running(), Job::new(&[HTTP, step, &out("'m'")]));
    let sh = |script: &str| host.admin().sh(&job, &format!("export WORD=swordfish; {script}"));
    sh("plimsoll deploy job.toml").gives(&[]);
    host.admin().post("job", r#"{"log":"it is swordfish"}"#);
    assert_eq!(host.admin().results("job", 1), ["swordfish"]);
    let refused = sh("sed s/config.echo/config.most/ job.toml >bad.toml; plimsoll deploy bad.toml");
    let shown =
        sh("plimsoll logs job; plimsoll status job --json").stdout + &refused.ends(2, &[]).stderr;
    assert!(shown.contains("[m] it is ${WORD}") && !shown.contains("swordfish"), "{shown}");
    assert!(
        !std::fs::read_to_string(host.data().join("audit.jsonl")).unwrap().contains("swordfish")
    );
    sh("sed s/WORD/ONLY_THE_HOSTS/ job.toml >bad.toml; plimsoll deploy bad.toml")
        .ends(2, &[])
        .says(&["`ONLY_THE_HOSTS` is not set"]);
}
