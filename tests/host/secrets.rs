//! `secret`, and `${secret:NAME}`.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::host::{HTTP, counted, counting, events};
use crate::support::{
    Client, Host, Job, SOURCE, Service, eventually, lacks_program, long_or_short, out, reply,
};

impl Client {
    #[track_caller]
    fn set_secret(&self, name: &str, value: &str) -> Value {
        self.ask("PUT", &format!("secrets/{name}"), value).is(200)["jobs"].take()
    }
}

fn outcome(job: &str, outcome: &str) -> Value {
    json!({"job": job, "outcome": outcome, "error": null})
}

#[test]
fn a_secret_is_set_used_listed_and_removed_by_its_tenant_alone() {
    let (mut host, job) = (Host::running(), Job::new(&[&counting("${secret:api-key}")]));
    let (acme, other) = (host.tenant("acme", json!({})), host.tenant("other", json!({})));
    let sh = |script: &str| acme.sh(&job, script);
    host.admin().set_secret("api-key", "the administrator's");
    sh("PLIMSOLL_SECRET_API_KEY=local plimsoll deploy job.toml")
        .ends(2, &[])
        .says(&["the secret `api-key` is not set", "plimsoll secret set api-key"]);
    let refused = sh("plimsoll secret set api-key hunter2");
    assert!(!refused.ends(2, &[]).says(&["never an argument"]).stderr.contains("hunter2"));
    sh("plimsoll secret set api-key </dev/null").ends(2, &[]).says(&["the value is empty"]);
    sh(r"printf '\377' | plimsoll secret set api-key").ends(2, &[]).says(&["not UTF-8"]);
    sh("yes | plimsoll secret set api-key").ends(2, &[]).says(&["limit of 64KiB"]);
    sh(r"printf '\357\273\277 a ${B} \047\042\n\r\n' | plimsoll secret set api-key; plimsoll deploy job.toml")
        .says(&["ends with white space", "api-key: stored", "running, version 1"]);
    host.kill();
    host.start();
    acme.post("job", events("a", [1]));
    assert_eq!(acme.results("job", 1), [counted("a", 1, " a ${B} '\"\n")]);
    assert_eq!(
        sh("plimsoll secret list --json").pick(&["/secrets/0/name", "/secrets/0/used_by/0"]),
        ["api-key job"]
    );
    sh("plimsoll secret list | grep -c '^api-key .* job$'").gives(&["1"]);
    assert_eq!(other.get("secrets"), json!({"secrets": []}));
    other.sh(&job, "plimsoll deploy job.toml").ends(2, &[]).says(&["is not set"]);

    sh("plimsoll stop job; plimsoll secret remove api-key").ends(1, &[]).says(&["in use by `job`"]);
    assert_eq!(acme.set_secret("api-key", "later"), json!([outcome("job", "at_next_start")]));
    acme.deploy("job", &counting("plain"));
    sh("plimsoll secret remove api-key").gives(&[]).says(&["api-key: removed"]);
    sh("plimsoll secret remove api-key").ends(2, &[]).says(&["there is no secret"]);
    sh("plimsoll rollback job").ends(2, &[]).says(&["the secret `api-key` is not set"]);
    host.tenant("tiny", json!({"max_disk_bytes": 1000}))
        .ask("PUT", "secrets/big", "x".repeat(1000))
        .refuses(507, "`disk` ceiling");
    host.admin().ask("DELETE", "tenants/acme", "").is(204);
    assert_eq!(host.tenant("acme", json!({})).get("secrets"), json!({"secrets": []}));
}

#[test]
fn the_prompt_does_not_show_what_is_typed() {
    if lacks_program("script --version") {
        return;
    }
    let (host, job) = (Host::running(), Job::new(&[]));
    let typing =
        r"until grep -qs 'not shown' screen; do sleep 0.01; done; printf 'swordfisk\177h\r'";
    let script = format!("({typing}) | script -qefc 'plimsoll secret set word' screen");
    let shown = host.admin().sh(&job, &script).stdout;
    assert!(shown.contains("word: stored") && !shown.contains("sword"), "{shown}");
    host.admin().deploy("j", &counting("${secret:word}"));
    host.admin().post("j", events("a", [1]));
    assert_eq!(host.admin().results("j", 1), [counted("a", 1, "swordfish")]);
}

#[test]
fn new_values_reach_a_busy_job_with_each_record_handled_once_amid_kills() {
    let (mut host, mut random) = (Host::running(), fastrand::Rng::with_seed(19));
    let (admin, rounds, is_done) = (host.admin(), long_or_short(60, 8), AtomicBool::new(false));
    admin.set_secret("word", "value-000");
    admin.deploy("j", &format!("parallelism = 2\n{}", counting("${secret:word}")));
    let post = |number: usize| {
        let key = [("idempotency-key", &*number.to_string())];
        eventually("a post", || {
            let answer = admin.try_ask("POST", "jobs/j/sources/in", &key, br#"{"k":"a"}"#);
            answer.is_some_and(|answer| answer.status == 200)
        });
    };
    let posts = std::thread::scope(|scope| {
        let numbers = (0..).take_while(|_| !is_done.load(Ordering::Relaxed));
        let poster = scope.spawn(|| numbers.map(post).count());
        for round in 1..=rounds {
            let value = format!("value-{round:03}");
            if round % 2 == 1 {
                let (admin, value) = (&admin, value.clone());
                let cut = scope
                    .spawn(move || admin.try_ask("PUT", "secrets/word", &[], value.as_bytes()));
                std::thread::sleep(std::time::Duration::from_micros(random.u64(0..30_000)));
                host.kill();
                cut.join().unwrap();
                host.start();
            }
            assert_ne!(admin.set_secret("word", &value)[0]["outcome"], "refused");
        }
        is_done.store(true, Ordering::Relaxed);
        poster.join().unwrap()
    });
    post(posts);
    let results = admin.results("j", posts + 1);
    assert!(
        results.iter().map(|result| result["count"].as_u64().unwrap()).eq(1..=posts as u64 + 1)
    );
    assert!(results.is_sorted_by_key(|result| result["label"].as_str()));
    assert_eq!(results[posts]["label"], format!("value-{rounds:03}"));
    assert_eq!(admin.get("jobs/j")["version"], 1);
}

#[test]
fn a_webhook_that_is_turned_away_gets_through_with_the_new_value_in_sql() {
    let service = Service::start(|asked| {
        reply(if asked.headers["authorization"] == "Bearer right-token" { 200 } else { 503 }, "")
    });
    let script = format!(
        "CREATE TABLE `in` (k STRING) WITH ('connector' = 'http');
        CREATE TABLE hook (k STRING) WITH ('connector' = 'webhook', 'url' = '{}', 'headers.Authorization' = 'Bearer ${{secret:token}}');
        INSERT INTO hook SELECT k FROM `in`",
        service.url()
    );
    let host = Host::running();
    let admin = host.admin();
    admin.set_secret("token", "wrong-token");
    admin.deploy("j", &script);
    admin.post("j", r#"{"k":"a"}"#);
    eventually("a refusal", || !service.asked().is_empty());
    assert_eq!(admin.set_secret("token", "right-token"), json!([outcome("j", "swapped")]));
    let taken = || {
        let asked = service.asked().into_iter();
        Vec::from_iter(
            asked
                .filter(|each| each.headers["authorization"].contains("right"))
                .map(|each| each.body),
        )
    };
    eventually("the result", || !taken().is_empty());
    assert_eq!(taken(), [r#"{"k":"a"}"#]);
}

#[test]
fn a_job_that_cannot_take_a_value_says_so_and_no_route_or_other_file_has_any() {
    let long = format!("{}-and-the-rest", "Swordfish0".repeat(60));
    let steps = "operators.m = { type = 'map', input = 'in', component = 'GUESTS/toolbox.wasm', config.echo = '${secret:word}' }
        operators.t = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '${secret:delay}' }
        operators.d = { type = 'dedupe', input = 't', key = '${secret:field}', within = '1h' }";
    let sink = "sinks.unseen = { type = 'stdout', input = 'm' }";
    let (mut host, files) = (Host::running(), Job::new(&[]));
    let acme = host.tenant("acme", json!({}));
    for (name, value) in [("word", &*long), ("delay", "73519ms"), ("field", "hidden_field")] {
        acme.set_secret(name, value);
    }
    acme.deploy("j", &[HTTP, steps, sink, &out("'d'")].join("\n"));
    let mut seen = String::new();
    for (name, value) in
        [("word", "marlinspike"), ("word", &long), ("delay", &long), ("field", "other_field")]
    {
        let run = acme.sh(&files, &format!("echo {value} | plimsoll secret set {name}"));
        seen += &run.stderr;
        if name != "word" {
            run.ends(1, &[]).says(&["job `j` cannot take the new value, and runs on"]);
            let status = acme.get("jobs/j");
            assert!(
                status["state"] == "running" && status["error"].to_string().contains("old value")
            );
            seen += &acme.set_secret("delay", "73519ms").to_string();
        }
    }
    acme.post(
        "j",
        json!({"ts": 1_748_768_400_000_u64, "log": format!("it is {}", &long[..50])}).to_string(),
    );
    acme.wait_until("j", "read", 1);
    // Neither a log nor a look at a key tells how far a guess is right.
    acme.post(
        "j",
        json!({"ts": 1_748_768_400_000_u64, "log": format!("or {}?", &long[..20])}).to_string(),
    );
    acme.wait_until("j", "read", 2);
    assert!(acme.get("jobs/j/logs").to_string().contains("[m] or ${secret:word}\""));
    assert_eq!(acme.key("j", "d", "73519ms")["key"], "73519ms");
    let routes = "secrets jobs jobs/j jobs/j/why jobs/j/logs usage usage/days jobs/j/steps/d/state";
    let routes = routes.split(' ').map(|route| format!("/v1/{route}"));
    for route in routes.chain(["/metrics", "/console/text?name=j"].map(String::from)) {
        let (status, text) = acme.fetch(&route);
        assert_eq!(status, 200, "{route}");
        seen += &text;
    }
    let mut view: Value = acme.fetch("/console/job?name=j").1.parse().unwrap();
    // The job itself writes a secret into its results.
    view["feeds"]["results"].take();
    seen += &view.to_string();
    assert!(seen.contains("[m] it is ${secret:word}\""), "{seen}");

    assert_eq!(acme.set_secret("field", "hidden_field"), json!([outcome("j", "swapped")]));
    assert_eq!(acme.get("jobs/j")["error"], Value::Null);
    host.stop();
    let values = ["Swordfish", "marlinspike", "73519", "hidden_field", "other_field"];
    seen += &host.said();
    assert!(values.iter().all(|value| !seen.contains(value)), "{seen}");
    // Posts and results are the job's data, which this test has put a secret in.
    let search = format!(
        "grep -rlE --exclude-dir=sinks --exclude-dir=sources '{}' tenants audit.jsonl",
        values.join("|")
    );
    files
        .sh(&format!("cd {} && {search}", host.data().display()))
        .gives(&["tenants/acme/secrets.json"]);
}

#[test]
fn outside_a_host_a_secret_comes_from_the_environment() {
    let job =
        Job::new(&[&counting("${secret:api-key}").replace(HTTP, SOURCE)]).input(&[r#"{"k":"a"}"#]);
    for command in ["check", "run"] {
        job.sh(&format!("plimsoll {command} job.toml"))
            .ends(2, &[])
            .says(&["outside a host", "PLIMSOLL_SECRET_API_KEY"]);
    }
    job.sh("PLIMSOLL_SECRET_API_KEY=local plimsoll run job.toml")
        .gives(&[r#"{"key":"a","count":1,"label":"local"}"#]);
}

#[test]
fn a_secret_that_a_guest_has_stored_is_shown_by_its_name() {
    let step = "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/ledger.wasm', config.word = '${secret:word}' }";
    let host = Host::running();
    let admin = host.admin();
    admin.set_secret("word", "swordfish");
    admin.deploy("j", &[HTTP, step, &out("'p'")].join("\n"));
    admin.post("j", r#"{"k":"a","name":1,"text":"Bearer swordfish"}"#);
    let history = || admin.key("j", "p", "a")["state"]["history"].take();
    assert_eq!(history(), json!(["Bearer ${secret:word}"]));
    admin.deploy("j", &[HTTP, &step.replace("${secret:word}", "none"), &out("'p'")].join("\n"));
    assert_eq!(history(), json!(["Bearer ${secret:word}"]));
}

#[test]
fn a_secret_in_a_sinks_path_is_stored_nowhere_and_the_file_is_still_that_jobs() {
    let sink = "sinks.out = { type = 'file', input = 'in', path = '${secret:file}.jsonl' }";
    let (mut host, files) = (Host::running(), Job::new(&["checkpoint.retain = '1h'", HTTP, sink]));
    let admin = host.admin();
    let sh = |script: &str| admin.sh(&files, script);
    admin.set_secret("file", "swordfish");
    sh("plimsoll deploy job.toml; echo 1 | plimsoll send job in").gives(&[]);
    admin.results("job", 1);
    let script = "plimsoll savepoint job one --out exported && plimsoll deploy job.toml --dry-run \
        && plimsoll deploy job.toml --shadow && plimsoll diff job && plimsoll deploy job.toml --fresh";
    let run = sh(script);
    assert!(run.status == 0 && !(run.stdout + &run.stderr).contains("swordfish"), "{}", run.stderr);
    sh("cp job.toml other.toml; plimsoll deploy other.toml")
        .ends(2, &[])
        .says(&["job `job` writes to", "/${secret:file}.jsonl"]);

    sh("echo marlinspike | plimsoll secret set file")
        .ends(1, &[])
        .says(&["the files that it writes"]);
    assert!(admin.get("jobs/job")["error"].to_string().contains("old value"));
    host.kill();
    host.start();
    eventually("the warning to go", || admin.get("jobs/job")["error"].is_null());
    host.stop();
    let search = format!("grep -rlE 'swordfish|marlinspike' exported {}", host.data().display());
    files.sh(&format!("{search} | xargs -n1 basename")).gives(&["secrets.json"]);
}
