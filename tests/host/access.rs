//! Tokens, scopes, and what one tenant can learn of another.

use std::fs;

use serde_json::{Value, json};

use crate::host::{ECHO, counting};
use crate::support::{Client, Host, Job, Run, lacks_program};

fn token(host: &Host, tenant: &str, scope: &str) -> Client {
    host.client(
        &host
            .admin()
            .sh(&Job::new(&[]), &format!("plimsoll tenant token {tenant} --scope {scope}"))
            .stdout,
    )
}

#[test]
fn every_route_refuses_a_missing_wrong_revoked_small_or_foreign_token() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let (owner, stranger) = (host.tenant("owner", json!({})), host.tenant("stranger", json!({})));
    let digest = owner.deploy("j", &counting("x"))["components"]["GUESTS/probe-unruly.wasm"]
        .as_str()
        .unwrap()
        .to_owned();
    owner.shadow("j", &counting("y"));
    let [sender, reader, revoked] =
        ["send", "read", "deploy"].map(|scope| token(&host, "owner", scope));
    host.admin()
        .sh(&job, &format!("plimsoll tenant revoke owner {}", revoked.token))
        .says(&["owner: revoked pls_"]);
    let nearly = host.client(&format!("{}x", &owner.token[..owner.token.len() - 1]));
    let before = host.admin().get("tenants")["tenants"][0]["tokens"].clone();

    let (document, mut walked) = (sender.get("openapi.json"), 0);
    for (path, methods) in document["paths"].as_object().unwrap() {
        let parts = [
            ("job", "j"),
            ("source", "in"),
            ("sink", "out"),
            ("name", "s"),
            ("file", "checkpoint-0000000001"),
            ("upload", "u"),
            ("step", "p"),
            ("secret", "s"),
            ("version", "1"),
            ("tenant", "owner"),
            ("sha256", &digest),
            ("id", &owner.token[..16]),
        ];
        let route = parts.iter().fold(path["/v1/".len()..].to_owned(), |route, (name, value)| {
            route.replace(&format!("{{{name}}}"), value)
        });
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let ask = |client: &Client, query: &str| {
                client.ask(&method, &format!("{route}{query}"), "{}")
            };
            walked += 1;
            if route == "health" {
                assert_eq!(ask(&host.client(""), "").is(200), json!({"status": "ok"}));
                continue;
            }
            for unknown in [&host.client(""), &host.client("wrong"), &nearly, &revoked] {
                assert_eq!(ask(unknown, "").status, 401, "{method} {route}");
            }
            let allowed = match (&*method, route.split('/').next().unwrap()) {
                (_, "openapi.json") => continue,
                (_, "tenants") => {
                    [&owner, &stranger, &sender, &reader]
                        .into_iter()
                        .for_each(|client| ask(client, "").refuses(403, "administrator"));
                    continue;
                }
                _ if route.contains("/sources/") => [true, false],
                _ if route.contains("/savepoints/") => [false, false],
                ("GET", "savepoints") => [false, true],
                ("GET", "jobs" | "usage" | "secrets" | "library") => [false, true],
                _ => [false, false],
            };
            for (client, is_allowed) in [&sender, &reader].into_iter().zip(allowed) {
                assert_eq!(
                    ask(client, "").status,
                    if is_allowed { 200 } else { 403 },
                    "{method} {route}"
                );
            }
            let foreign = ask(&stranger, "?tenant=owner").is(404).to_string();
            assert_eq!(
                foreign.replace("owner", "nobody"),
                ask(&stranger, "?tenant=nobody").is(404).to_string()
            );
            match (&*method, &*route) {
                (_, "secrets/s") => {
                    _ = ask(&stranger, "").is(if method == "PUT" { 200 } else { 404 })
                }
                (_, "secrets" | "library" | "usage/days") => {
                    assert!(!ask(&stranger, "").is(200).to_string().contains("owner"))
                }
                (_, "savepoints") => {
                    assert_eq!(ask(&stranger, "").is(200)["savepoints"], json!([]))
                }
                // Each tenant has uploads of its own.
                _ if route.starts_with("uploads/") => {}
                // The body is read first, and a dry run may be of a new job.
                ("PUT", _) | ("POST", "jobs/j/dry-run") if !route.contains("/savepoints/") => {
                    assert!(matches!(ask(&stranger, "").status, 400 | 422))
                }
                (_, "usage") => assert_eq!(ask(&stranger, "").is(200)["tenant"], "stranger"),
                (_, "jobs") => assert_eq!(ask(&stranger, "").is(200), json!({"jobs": []})),
                _ => assert_eq!(
                    ask(&stranger, "").is(404),
                    stranger
                        .ask(&method, &route.replace("jobs/j", "jobs/k"), "{}")
                        .is(404)
                        .to_string()
                        .replace("`k`", "`j`")
                        .parse::<Value>()
                        .unwrap()
                ),
            }
        }
    }
    assert_eq!(walked, 44);
    assert_eq!(owner.get("jobs/j")["shadow"]["state"], "running");
    let tried = |route: &str, method| stranger.ask(method, route, json!({"job": ECHO}).to_string());
    tried("jobs/j/shadow", "PUT").refuses(404, "there is no job `j`");
    let dry_run = tried("jobs/j/dry-run", "POST").is(200);
    assert_eq!((&dry_run["version"], &dry_run["dropped"]), (&json!(1), &json!([])));
    assert_eq!(
        (
            owner.get("jobs/j")["state"].as_str(),
            &host.admin().get("tenants")["tenants"][0]["tokens"]
        ),
        (Some("running"), &before)
    );

    // Knowing another's component by its hash is not having it.
    let borrowed =
        json!({"job": counting("x"), "components": {"GUESTS/probe-unruly.wasm": digest}});
    stranger.ask("PUT", "jobs/j", borrowed.to_string()).refuses(422, "has not been uploaded");
}

#[test]
fn tenants_are_added_changed_listed_and_removed_and_only_hashes_are_stored() {
    let (mut host, job) = (Host::running(), Job::new(&[ECHO]).file("root/file", ""));
    let admin = host.admin();
    let added = admin.sh(&job, "plimsoll tenant add acme --root root --max-jobs 3");
    assert_eq!((added.stdout.lines().count(), &*added.stderr), (1, ""));
    let acme = host.client(&added.stdout);
    acme.sh(&job, "plimsoll deploy job.toml; echo 7 | plimsoll send job in").gives(&[]);
    acme.results("job", 1);
    admin.sh(&job, "plimsoll tail job out --tenant acme --last 1; plimsoll jobs").gives(&["7"]);
    for (name, why) in [
        ("acme", "is taken"),
        ("admin", "is taken"),
        ("a.b", "no `.`"),
        ("../a", "cannot be a name"),
    ] {
        assert_ne!(admin.sh(&job, &format!("plimsoll tenant add {name}")).says(&[why]).status, 0);
    }

    let flags = "--root '' --max-workers 2 --max-memory 3B --max-state 4B --max-state-memory 15MiB --max-disk 5GiB --max-upload 6B --max-compile-time 7ms --max-compile-memory 8B --max-guest-memory 9B --max-call-time 1s --max-record 11B --max-output 12B --cpu-share 13 --max-requests 1400 --kafka-broker b:1 --kafka-broker b:2 --kafka-topic 't*' --kafka-property acks --allow-host '*.example' --allow-database d:1/a --allow-bucket s3://b/c --allow-network 10.0.0.0/8";
    let listed: Value = admin
        .sh(&job, &format!("plimsoll tenant set acme {flags}; plimsoll tenant list --json"))
        .stdout
        .parse()
        .unwrap();
    let expected = json!({
        "root": null, "max_jobs": 3, "max_workers": 2, "max_memory_bytes": 3, "max_state_bytes": 4, "max_state_memory_bytes": 15 << 20, "max_disk_bytes": 5_u64 << 30,
        "max_upload_bytes": 6, "max_compile_time_ms": 7, "max_compile_memory_bytes": 8, "max_guest_memory_bytes": 9, "max_call_time_ms": 1000,
        "max_record_bytes": 11, "max_output_bytes": 12, "cpu_share": 13, "max_requests_per_second": 1400,
        "kafka_brokers": ["b:1", "b:2"], "kafka_topics": ["t*"], "kafka_properties": ["acks"],
        "hosts": ["*.example"], "databases": ["d:1/a"], "buckets": ["s3://b/c"], "networks": ["10.0.0.0/8"],
    });
    assert_eq!(listed["tenants"][0]["settings"], expected);
    admin
        .sh(&job, "plimsoll tenant set acme --cpu-share 0")
        .ends(2, &[])
        .says(&["choose from 1 to 100"]);
    assert!(
        admin
            .sh(&job, "plimsoll tenant list")
            .stdout
            .contains(&format!("{} (deploy)", &acme.token[..16]))
    );
    job.sh(&format!("! grep -r {} {}", &acme.token[17..], host.data().display())).gives(&[]);

    host.kill();
    host.start();
    let (admin, acme) = (host.admin(), host.client(&acme.token));
    assert_eq!(admin.get("tenants")["tenants"][0]["settings"], expected);
    acme.get("jobs/job");
    admin.sh(&job, "plimsoll tenant revoke acme pls_0").ends(2, &[]).says(&["has no such token"]);
    admin.sh(&job, "plimsoll tenant revoke acme").says(&["revoked all tokens"]);
    acme.sh(&job, "plimsoll jobs").ends(1, &[]).says(&["has been revoked"]);
    let again = token(&host, "acme", "deploy");
    admin.sh(&job, "plimsoll tenant remove acme").gives(&[]);
    assert!(!host.data().join("tenants/acme").exists());
    assert_eq!(host.tenant("acme", json!({})).get("jobs"), json!({"jobs": []}));
    again.ask("GET", "jobs", "").is(401);

    let audit = fs::read_to_string(host.data().join("audit.jsonl")).unwrap();
    let audit = Run { status: 0, stdout: audit, stderr: String::new() }
        .pick(&["/action", "/tenant", "/job", "/version", "/by"]);
    assert_eq!(
        audit[..3],
        [
            "add_tenant acme admin",
            &format!("deploy acme job 1 {}", &acme.token[..16]),
            "set_tenant acme admin"
        ]
    );
    assert_eq!(
        audit[3..6],
        ["revoke acme admin", "add_token acme admin", "remove_tenant acme admin"]
    );
}

#[test]
fn names_cannot_leave_the_data_folder_and_every_error_is_json() {
    let host = Host::running();
    let (admin, body) = (host.admin(), json!({"job": ECHO}).to_string());
    for name in ["..%2F..%2Fup", "%2E%2E%2F", ".hidden", "a%00b", "%FF", "-flag", &"n".repeat(65)] {
        admin.ask("PUT", &format!("jobs/{name}"), &body).is(400);
    }
    admin
        .try_deploy("j", &ECHO.replace("sinks.out", "sinks.'../../up'"))
        .refuses(422, "cannot be a name");
    admin
        .try_deploy("j", &ECHO.replace("sinks.out", &format!("sinks.{}", "n".repeat(300))))
        .refuses(422, "more than 200 bytes");
    admin.try_deploy("j", &format!("name = '../up'\n{ECHO}")).refuses(422, "is deployed as `j`");
    admin.ask("PUT", "components/..%2Fup", "").is(400);
    admin
        .ask("PUT", &format!("components/{}", "0".repeat(64)), "")
        .refuses(422, "does not have the SHA-256");
    admin.ask("PUT", "jobs/j", "[").refuses(400, "not a JSON object");
    admin.ask("PUT", "jobs/j", r#"{"job": "", "frseh": true}"#).refuses(400, "frseh");
    admin.ask("POST", "jobs/j/stop?drian=true", "").refuses(400, "drian");
    admin.ask("PATCH", "jobs", "").is(405);
    admin.ask("GET", "nothing", "").is(404);
    assert!(!host.data().join("tenants/admin/jobs/j").exists());
}

#[test]
fn schemathesis_finds_no_server_error_and_no_answer_that_the_document_lacks() {
    if lacks_program("schemathesis --version") {
        return;
    }
    let host = Host::running();
    let (admin, acme) = (host.admin(), host.tenant("acme", json!({})));
    // The administrator's own jobs can reach anything, so generated ones are a tenant's.
    let known = "[parameters]\n'path.job' = 'j'\nsource = 'in'\nsink = 'out'\nstep = 'in'\nwait = 0\n'query.tenant' = 'acme'";
    let job = Job::new(&[])
        .file("openapi.json", admin.get("openapi.json").to_string())
        .file("known.toml", known)
        .file("none.toml", "[parameters]\nwait = 0");
    let examples = crate::support::long_or_short(200, 15);
    for (client, config, routes) in [
        (&acme, "known", "--exclude-path-regex tenants --exclude-method DELETE"),
        (&acme, "none", "--exclude-path-regex tenants"),
        (&admin, "none", "--include-path-regex tenants"),
    ] {
        acme.deploy("j", ECHO);
        let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
        let run = client.sh(&job, &format!("schemathesis --config-file {config}.toml run openapi.json --url $PLIMSOLL_URL -H \"Authorization: Bearer $PLIMSOLL_TOKEN\" --checks {checks} --phases examples,coverage,fuzzing --seed 1 --max-examples {examples} --suppress-health-check all {routes}"));
        assert!(run.status == 0 && run.stdout.contains("passed"), "{}{}", run.stdout, run.stderr);
    }
}
