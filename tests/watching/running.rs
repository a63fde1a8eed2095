//! What `run` shows of a job that has no host.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::{Value, json};

use crate::checkpoints::{event, sum};
use crate::follow::following;
use crate::host::{HTTP, events};
use crate::support::{Host, Job, Live, Run, SOURCE, eventually, out};
use crate::watching::{has, sums};

const STDIN: &str = "sources.in.type = 'stdin'";

fn entries(log: &str) -> Vec<Value> {
    log.lines()
        .map(|line| line.parse().unwrap_or_else(|_| panic!("{line:?} is not JSON")))
        .collect()
}

#[test]
fn a_silent_run_says_why_and_its_console_needs_the_token() {
    let job = Job::new(&["name = 'a \"job\"'", &sums(STDIN, "")]);
    let mut live =
        Live::with_arguments(&job, &["--console", "127.0.0.1:0", "--log-format", "json"]);
    live.send(&event("a", 1));
    live.send(&event("a", 12));
    live.gives(&[&sum("a", 0, 1)]).wait_until_it_says("All input has been quiet");
    let said = entries(&live.said());
    assert_eq!(
        [&said[1]["level"], &said[1]["cause"], &said[1]["job"]],
        ["warning", "all_quiet", "a \"job\""]
    );
    has(&said[1]["message"], &["`advance_after`", "Next in step `sums` is the window"]);

    let (url, token) = said[0]["message"]
        .as_str()
        .unwrap()
        .strip_prefix("console at ")
        .unwrap()
        .split_once("/#token=")
        .unwrap();
    let mut client = Host::new().client(token);
    client.url = url.into();
    assert_eq!(client.view("any")["feeds"]["results"][0]["text"], sum("a", 0, 1));
    assert!(
        client
            .fetch("/metrics")
            .1
            .contains("plimsoll_job_read_records_total{job_name=\"a \\\"job\\\"\"} 2\n")
    );
    client.token.pop();
    assert_eq!(
        ["/metrics", "/console/job?name=a", "/"].map(|route| client.fetch(route).0),
        [401, 401, 200]
    );
    live.close_input();
    let last = entries(&live.finish().stderr).pop().unwrap();
    assert_eq!([&last["read"], &last["written"], &last["late"]], [2, 2, 0]);
}

#[test]
fn a_followed_folder_that_cannot_be_read_is_named_as_what_holds_the_watermark() {
    let job = Job::new(&[&sums(&following("*.log"), "")]).file("a.log", events("a", [1, 12]));
    let mut live = Live::with_arguments(&job, &["--log-format", "json"]);
    live.gives(&[&sum("a", 0, 1)]);
    let limit = Rlimit { current: Some(3), ..getrlimit(Resource::Nofile) };
    prlimit(Pid::from_raw(live.id() as i32), Resource::Nofile, limit).unwrap();
    live.wait_until_it_says("unreadable_file");
    has(&json!(live.said()), &["Source `in` cannot read", "Too many open files"]);
}

#[test]
fn a_reader_that_does_not_read_is_a_slow_sink() {
    let job = Job::new(&[STDIN, &out("'in'")]);
    let said = std::fs::File::create(job.path("said")).unwrap();
    let mut child = job
        .command(&["run", "job.toml"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(said)
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let feeding =
        std::thread::spawn(
            move || while input.write_all(events("a", 0..1000).as_bytes()).is_ok() {},
        );
    eventually("the diagnosis", || job.read("said").contains("Sink `out` is slow"));
    child.kill().and_then(|()| child.wait()).unwrap();
    feeding.join().unwrap();
    assert!(!job.read("said").contains("quiet"));
}

#[test]
fn the_consoles_token_can_be_chosen_and_its_address_is_checked() {
    let job = Job::new(&[&sums(SOURCE, "")]).input(&[]);
    let run = |token: &str, flags: &[&str]| {
        Run::of(
            job.command(&[&["run", "job.toml", "--console"], flags].concat())
                .env("PLIMSOLL_TOKEN", token),
        )
    };
    assert!(
        !run("a token that is long enough", &["127.0.0.1:0"])
            .gives(&[])
            .says(&["console at http://127.0.0.1:"])
            .stderr
            .contains("token")
    );
    run("short", &["127.0.0.1:0"]).ends(2, &[]).says(&["fewer than 16"]);
    run("", &["0.0.0.0:0"]).ends(2, &[]).says(&["--allow-plain-http"]);
    run("", &["0.0.0.0:0", "--allow-plain-http"]).gives(&[]).says(&["#token=pls_"]);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    run("", &[&taken.local_addr().unwrap().to_string()]).ends(1, &[]).says(&["cannot listen on"]);
}

fn reported(job: &Job) -> Value {
    let page = job.read("r.html");
    page.split_once("id=\"view\">").unwrap().1.split_once("</script>").unwrap().0.parse().unwrap()
}

#[test]
fn a_report_has_the_records_in_their_order_at_any_parallelism() {
    let lines = [event("a", 1), event("b", 12), event("</script>", 3), event("c", 25)];
    let job = Job::new(&[&sums(SOURCE, "")]).file("in.jsonl", lines.join("\n"));
    for workers in ["1", "3"] {
        Run::of(&mut job.command(&[
            "run",
            "job.toml",
            "--report",
            "r.html",
            "--parallelism",
            workers,
        ]))
        .says(&["1 late"]);
        let view = reported(&job);
        assert_eq!(
            [&view["state"], &view["read"], &view["written"]],
            [&json!("finished"), &json!(4), &json!(3)]
        );
        let picture = &view["pictures"][0];
        assert_eq!(
            [&picture["on_time"], &picture["late"]],
            [&json!([[0, 1], [1, 12], [3, 25]]), &json!([[2, 3]])]
        );
        assert_eq!(view["feeds"]["late"][0]["text"], lines[2]);
    }

    job.append("in.jsonl", "\n{}");
    assert_eq!(Run::of(&mut job.command(&["run", "job.toml", "--report", "r.html"])).status, 1);
    has(&reported(&job)["diagnosis"]["findings"][0]["text"], &["line 5"]);
    for path in ["in.jsonl", "nowhere/r.html"] {
        Run::of(&mut job.command(&["run", "job.toml", "--report", path]))
            .ends(2, &[])
            .says(&["cannot write the report"]);
    }
}

#[test]
fn each_message_is_one_line_of_json_whatever_it_holds() {
    let map = "operators.m = { type = 'map', input = 'in', component = 'GUESTS/toolbox.wasm' }";
    let job = Job::new(&[SOURCE, map, &out("'m'")])
        .input(&[r#"{"log":"error: one\ntwo"}"#, r#"{"fail":"map"}"#]);
    let run = |job: &Job| {
        entries(&Run::of(&mut job.command(&["run", "job.toml", "--log-format", "json"])).stderr)
    };
    let said = run(&job);
    assert_eq!([&said[0]["level"], &said[0]["step"], &said[0]["job"]], ["info", "m", "job"]);
    has(&said[0]["message"], &["error: one"]);
    assert_eq!(said.last().unwrap()["level"], "error");
    assert!(said.iter().all(|entry| entry["time"].as_str().unwrap().ends_with('Z')));
    assert_eq!(run(&Job::new(&["nonsense"]))[0]["level"], "error");

    let mut host = Host::new();
    host.flags = vec!["--log-format=json".into()];
    host.start();
    host.admin().deploy("failing", &sums(HTTP, ", on_error = 'fail'"));
    host.admin().post("failing", "{}");
    eventually("the failure", || host.said().contains("failed on"));
    host.stop();
    let said = entries(&host.said());
    assert_eq!(
        [&said[1]["level"], &said[1]["tenant"], &said[1]["job"]],
        ["error", "admin", "failing"]
    );
}

#[test]
fn an_interrupted_job_still_leaves_its_report() {
    let job = Job::new(&[&sums(STDIN, "")]);
    let mut live = Live::with_arguments(&job, &["--report", "r.html"]);
    [1, 12].into_iter().for_each(|time| live.send(&event("a", time)));
    live.gives(&[&sum("a", 0, 1)]);
    live.stop().ends(1, &[]).says(&["stopped before its input ended"]);
    assert_eq!([&reported(&job)["state"], &reported(&job)["read"]], [&json!("stopped"), &json!(2)]);
}

#[test]
fn a_report_names_a_variable_in_a_path_and_leaves_the_records_as_they_are() {
    let source = "sources.in = { type = 'file', path = '${PLACE}/in.jsonl' }";
    let lines = [event("a", 20), event("swordfish", 1), "{}".into()];
    let job = Job::new(&[&sums(source, ", on_error = 'skip'")])
        .file("swordfish/in.jsonl", lines.join("\n"));
    assert_eq!(job.sh("PLACE=swordfish plimsoll run job.toml --report r.html").status, 0);
    let mut view = reported(&job);
    assert_eq!(view["feeds"]["late"].take()[0]["text"], lines[1]);
    has(&view["feeds"]["bad"][0]["note"], &["${PLACE}/in.jsonl, line 3"]);
    assert!(!view.to_string().contains("swordfish"), "{view}");
}
