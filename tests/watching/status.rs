//! What `status`, `why`, `jobs` and `usage` say beside the causes of silence.

use serde_json::json;

use crate::follow::following;
use crate::host::{HTTP, events};
use crate::support::{Host, Job, eventually, out};
use crate::watching::{has, sums};

#[test]
fn the_newest_bad_and_late_records_show_with_their_causes_whatever_the_jobs_state() {
    let (mut host, files) = (Host::running(), Job::new(&[]));
    host.admin().deploy("j", &sums(HTTP, ""));
    // In one post, so that many more come at once than are kept.
    let bad: String = (1..=200).map(|number| format!("{{\"ts\":\"bad {number}\"}}\n")).collect();
    host.admin().post("j", events("a", [5000]) + &events("a", 1..=200) + &bad);
    let shows_the_newest = |host: &Host| {
        eventually("the last of each", || {
            let why = host.admin().get("jobs/j/why");
            why["late"][2]["record"] == r#"{"k":"a","ts":200}"#
                && why["bad"][2]["record"] == r#"{"ts":"bad 200"}"#
        });
        for command in ["why", "status"] {
            let said = json!(host.admin().sh(&files, &format!("plimsoll {command} j")).stdout);
            has(
                &said,
                &[
                    "The newest bad records; `plimsoll tail j timed.errors` has more",
                    "step `timed`: in, record 401: ",
                    r#"{"ts":"bad 198"}"#,
                    "The newest late records; `plimsoll tail j sums.late` has more",
                    "in, record 201, with key \"a\": its timestamp 1970-01-01T00:00:00.200Z was behind the watermark 1970-01-01T00:00:04.999Z",
                ],
            );
        }
    };
    shows_the_newest(&host);
    host.admin()
        .sh(
            &files,
            "plimsoll tail j timed.errors --last 200 | wc -l; plimsoll tail j sums.late --last 1",
        )
        .gives(&["200", r#"{"k":"a","ts":200}"#]);
    host.admin().ask("POST", "jobs/j/stop", "").is(200);
    shows_the_newest(&host);
    host.kill();
    host.start();
    shows_the_newest(&host);
    host.admin().deploy("j", &sums(HTTP, ""));
    shows_the_newest(&host);

    let fresh = json!({"job": sums(HTTP, ""), "fresh": true});
    let why = &host.admin().ask("PUT", "jobs/j", fresh.to_string()).is(200)["diagnosis"];
    assert_eq!([&why["late"], &why["bad"]], [&json!([]); 2]);
}

#[test]
fn a_result_that_a_sink_has_set_aside_shows_as_bad() {
    let sink = "sinks.out = { type = 'file', path = 'out.csv', input = 'in' }";
    let (host, job) = (Host::running(), Job::new(&[HTTP, sink]));
    host.admin().sh(&job, "plimsoll deploy job.toml").gives(&[]);
    host.admin().post("job", "{\"a\":1}\n{\"b\":2}");
    host.admin().diagnosed("job", &["failed"]);
    let script = "plimsoll start job --skip-record; plimsoll stop job --drain; plimsoll why job";
    let said = json!(host.admin().sh(&job, script).stdout);
    has(&said, &["`plimsoll tail job sinks.out.errors`", r#"{"b":2}"#]);
}

#[test]
fn late_records_show_for_each_of_many_windows() {
    let (host, mut job) = (Host::running(), sums(HTTP, ""));
    // Only the last is short enough for the record to be late.
    for number in 1..=10 {
        let size = if number == 10 { "1ms" } else { "1h" };
        job += &format!(
            "\noperators.w{number} = {{ type = 'window', input = 'timed', window = 'tumbling', size = '{size}', aggregate.n = 'count' }}\
             \nsinks.w{number} = {{ type = 'stdout', input = 'w{number}' }}"
        );
    }
    host.admin().deploy("j", &job);
    host.admin().post("j", events("a", [8, 2]));
    eventually("the late record", || host.admin().get("jobs/j/why")["late"][0]["step"] == "w10");
}

#[test]
fn a_source_with_no_file_is_named_until_one_comes() {
    let (host, files) = (Host::running(), Job::new(&[]).file("logs/a.log", events("a", [1])));
    let client = host.tenant("harbour", json!({"root": files.path("")}));
    client.deploy("gone", &[&*following("logs/*.log"), &out("'in'")].join("\n"));
    client.deploy("never", &[&*following("never.log"), &out("'in'")].join("\n"));
    client.wait_until("gone", "read", 1);
    std::fs::remove_dir_all(files.path("logs")).unwrap();
    let gone = &client.diagnosed("gone", &["no_file"])["findings"][0];
    has(&gone["text"], &["No file matches `logs/*.log`, so source `in`"]);
    client.diagnosed("never", &["no_file"]);
    client.sh(&files, "plimsoll jobs | grep -c 'no file$'").gives(&["2"]);

    files.append("never.log", &events("a", [1]));
    client.diagnosed("never", &[]);
}

#[test]
fn a_tenant_sees_its_own_use_and_no_others() {
    let (host, files) = (Host::running(), Job::new(&[]));
    let client = host.tenant("harbour", json!({"max_jobs": 1, "max_disk_bytes": 400_000}));
    client.deploy("j", &[HTTP, &out("'in'")].join("\n"));
    client.ask("POST", "jobs/j/stop", "").is(200);
    let line = format!("\"{}\"", "x".repeat(10_000));
    while client.ask("POST", "jobs/j/sources/in", &line).status == 200 {}

    let ceilings = &client.get("usage")["ceilings"];
    assert_eq!(
        ceilings[0],
        json!({"resource": "jobs", "used": 1, "ceiling": 1, "trouble": "A further job is refused."})
    );
    assert!((289_000..=300_000).contains(&ceilings[4]["used"].as_u64().unwrap()), "{ceilings}");
    has(&client.diagnosed("j", &["tenant_ceiling"])["findings"][0]["text"], &["Posts are refused"]);
    client.sh(&files, "plimsoll usage | grep -o 'jobs  *1 of 1\\|of 390.6KiB  *Posts are refused' | tr -s ' '")
        .gives(&["jobs 1 of 1", "of 390.6KiB Posts are refused"]);
    host.admin()
        .sh(&files, "plimsoll tenant list | grep -o '1 of 256\\|harbour, disk: Posts are refused'")
        .gives(&["1 of 256", "harbour, disk: Posts are refused"]);

    assert_eq!(&host.admin().get("usage?tenant=harbour")["ceilings"], ceilings);
    assert_eq!(host.admin().get("usage")["ceilings"], json!([]));
    host.tenant("other", json!({})).ask("GET", "usage?tenant=harbour", "").is(404);
}

#[test]
fn the_posts_that_wait_are_counted_from_the_checkpoint() {
    let (mut host, files) = (Host::running(), Job::new(&[]));
    let job = format!("checkpoint.every = '1h'\n{}", sums(HTTP, ", on_error = 'fail'"));
    host.admin().deploy("j", &job);
    host.admin().post("j", events("a", [1, 2]));
    assert!(host.admin().wait_until("j", "read", 2)["waiting"].is_null());
    let stopped = host.admin().ask("POST", "jobs/j/stop", "").is(200);
    assert_eq!(stopped["waiting"], json!({"posts": 0, "records": 0}));
    host.admin().post("j", events("a", [3, 4, 5]));
    host.admin().post("j", "{}");
    host.kill();
    host.start();
    let waiting = json!({"posts": 2, "records": 4});
    assert_eq!(host.admin().get("jobs/j")["waiting"], waiting);
    host.admin()
        .sh(&files, "(plimsoll jobs; plimsoll why j; plimsoll status j) | grep -o '2 posts.*'")
        .gives(&[
            "2 posts waiting",
            "2 posts with 4 records are waiting.",
            "2 posts with 4 records are waiting.",
        ]);

    // It reads them all, fails on the last, and will read them again.
    host.admin().ask("POST", "jobs/j/start", "");
    eventually("the failure", || {
        let status = host.admin().get("jobs/j");
        status["causes"] == json!(["failed"]) && status["waiting"] == waiting
    });
}

#[test]
fn a_new_version_keeps_the_folder_and_a_command_can_name_the_version_that_it_means() {
    let (host, job) = (Host::running(), Job::new(&[HTTP, &out("'in'")]));
    let (admin, folder) = (host.admin(), job.path("").canonicalize().unwrap());
    admin.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    let deploy = |replaces: u64| {
        let deployment = json!({"job": job.read("job.toml"), "replaces": replaces});
        admin.ask("PUT", "jobs/job", deployment.to_string())
    };
    deploy(0).refuses(409, "there is a job `job` already");
    assert_eq!(deploy(1).is(200)["folder"], json!(folder));
    deploy(1).refuses(409, "is at version 2");
    deploy(2).is(200);
    admin
        .sh(&job, "plimsoll status job | grep relative")
        .gives(&[&format!("  paths are relative to {}", folder.display())]);

    admin
        .sh(&job, "plimsoll rollback job --to 1")
        .ends(1, &[])
        .says(&["to version 2 and not to version 1"]);
    admin
        .sh(&job, "plimsoll rollback job --to 2")
        .gives(&[])
        .says(&["version 4", "what version 2 ran"]);
}

#[test]
fn a_jobs_text_is_only_for_who_may_deploy_it_and_its_faults_come_one_by_one() {
    let host = Host::running();
    let client = host.tenant("harbour", json!({}));
    let job = sums(HTTP, "").replace("field = 'ts'", "field = '${FIELD}'");
    client
        .ask("PUT", "jobs/j", json!({"job": job, "variables": {"FIELD": "hidden"}}).to_string())
        .is(200);
    let (status, text) = client.fetch("/console/text?name=j");
    assert!(status == 200 && text.contains("${FIELD}") && !text.contains("hidden"), "{text}");
    let reader = host.admin().ask("POST", "tenants/harbour/tokens?scope=read", "").is(201);
    assert_eq!(host.client(reader["token"].as_str().unwrap()).fetch("/console/text?name=j").0, 403);

    let wrong = ["parallelism = 0", HTTP, &out("'inn'")].join("\n");
    let faults = &client.try_deploy("j", &wrong).is(422)["faults"];
    assert_eq!(
        [&faults[0]["line"], &faults[1]["line"], &faults[2]],
        [&json!(1), &json!(3), &json!(null)]
    );
    assert_eq!(faults[0]["excerpt"], json!(["parallelism = ", "0", ""]));
    has(&faults[1]["remedy"], &["`in`"]);
}

#[test]
fn a_remedy_is_named_only_where_it_can_help() {
    let (host, files) =
        (Host::running(), Job::new(&[]).file("in.log", events("a", (0..100).chain(0..30))));
    let client = host.tenant("harbour", json!({"root": files.path("")}));
    let remedy =
        |job: &str, cause| client.diagnosed(job, &[cause])["findings"][0]["remedy"].clone();

    // Each side of a join has a watermark of its own, and one that has none can only go idle.
    let timed = |name: &str, input: &str| {
        format!(
            "operators.{name} = {{ type = 'timestamps', input = '{input}', field = 'ts', watermarks = 'ascending' }}"
        )
    };
    let join = "operators.j = { type = 'join', left = 'left', right = 'right', key = 'k', window = 'tumbling', size = '1s' }";
    let job = [
        HTTP,
        "sources.other.type = 'http'",
        &timed("left", "in"),
        &timed("right", "other"),
        join,
        &out("'j'"),
    ];
    client.deploy("joining", &job.join("\n"));
    client.post("joining", events("a", [1]));

    client.deploy("posted", &sums(HTTP, ""));
    client.post("posted", files.read("in.log"));
    assert!(!remedy("posted", "late_records").to_string().contains("tune"));
    client.deploy("once", &sums("sources.in = { type = 'file', path = 'in.log' }", ""));
    has(&remedy("once", "late_records"), &["`plimsoll tune`", "deploy with `--fresh`"]);
    has(
        &remedy("joining", "all_quiet"),
        &["`advance_after` on step `left` and `idle_after` on step `right`"],
    );
}
