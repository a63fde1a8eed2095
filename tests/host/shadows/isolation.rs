//! Whatever becomes of a shadow, the live job and its servers do not notice.

use serde_json::{Value, json};

use crate::host::{ECHO, HTTP, counted, counting, events};
use crate::support::{Client, Host, Service, eventually, reply};

fn await_failure(client: &Client) -> String {
    let mut error = Value::Null;
    eventually("the shadow to fail", || {
        error = client.get("jobs/j/diff")["shadow"]["error"].clone();
        error.is_string()
    });
    error.to_string()
}

#[test]
fn a_shadow_that_fails_keeps_its_diff_and_cannot_be_promoted() {
    let mut host = Host::running();
    let admin = host.admin();
    admin.deploy("j", ECHO);
    admin.shadow("j", &counting("new").replace("key = 'k',", "key = 'k', on_error = 'fail',"));
    admin.post("j", events("a", [1]));
    admin.await_diff([0, 1, 0, 0]);
    admin.post("j", r#"{"k":"a","do":"panic"}"#);
    assert!(await_failure(&admin).contains("asked to panic"));
    admin.post("j", events("a", [2]));
    assert_eq!(admin.results("j", 3).len(), 3);
    assert_eq!(admin.get("jobs/j")["restarts"], 0);
    host.kill();
    host.start();
    let admin = host.admin();
    let diff = admin.get("jobs/j/diff");
    assert!(diff["shadow"]["state"] == "failed" && diff["sinks"]["out"]["changed"] == 1, "{diff}");
    admin.ask("POST", "jobs/j/promote", "").refuses(409, "asked to panic");
    admin.shadow("j", &counting("new"));
}

#[test]
fn a_shadow_gets_only_what_the_live_jobs_leave_of_the_ceilings() {
    let host = Host::running();
    let tenant = host.tenant("acme", json!({"max_state_bytes": 300_000, "max_workers": 2}));
    let keys = |range: std::ops::Range<usize>| {
        range.map(|key| events(&format!("{key:0100}"), [1])).collect::<String>()
    };
    tenant.deploy("j", &counting("old"));
    tenant
        .try_shadow("j", &format!("parallelism = 2\n{}", counting("new")))
        .refuses(422, "`workers` ceiling");
    tenant.shadow("j", &counting("new"));
    tenant.try_deploy("other", &counting("old")).refuses(422, "`workers` ceiling");
    // Until the live job has more than half of the ceiling.
    let mut sent = 0;
    while tenant.get("jobs/j")["state_bytes"].as_u64() < Some(170_000) {
        tenant.post("j", keys(sent..sent + 50));
        sent += 50;
        tenant.wait_until("j", "read", sent);
    }
    assert!(await_failure(&tenant).contains("`state` ceiling"));
    tenant.post("j", keys(0..1));
    assert_eq!(tenant.results("j", sent + 1)[sent], counted(&format!("{:0100}", 0), 2, "old"));
    assert_eq!(tenant.get("jobs/j")["restarts"], 0);
}

#[test]
fn a_shadow_calls_no_webhook_and_gets_the_answers_that_the_live_job_got() {
    let count = std::sync::atomic::AtomicU64::new(0);
    let service = Service::start(move |_| {
        reply(200, json!({"n": count.fetch_add(1, std::sync::atomic::Ordering::Relaxed)}))
    });
    let (host, url) = (Host::running(), service.url());
    let job = format!(
        "{HTTP}
         operators.found = {{ type = 'lookup', input = 'in', url = '{url}/rows/{{k}}', as = 'row' }}
         sinks.out = {{ type = 'webhook', input = 'found', url = '{url}/hook' }}"
    );
    let admin = host.admin();
    admin.deploy("j", &job);
    admin.shadow("j", &job);
    for (sent, key) in (1..).zip(["a", "b", "a"]) {
        admin.post("j", events(key, [1]));
        admin.await_diff([sent, 0, 0, 0]);
    }
    admin.ask("POST", "jobs/j/stop", "").is(200);
    let asked = service.asked();
    let count = |path: &str| asked.iter().filter(|asked| asked.path.starts_with(path)).count();
    assert_eq!([count("/rows"), count("/hook")], [3, 3]);
}

#[test]
fn only_a_token_that_may_deploy_changes_a_shadow_and_no_other_tenant_sees_it() {
    let host = Host::running();
    let [owner, other] = ["owner", "other"].map(|name| host.tenant(name, json!({})));
    let token = |scope: &str| {
        let made = host.admin().ask("POST", &format!("tenants/owner/tokens?scope={scope}"), "");
        host.client(made.is(201)["token"].as_str().unwrap())
    };
    let (reader, sender, job) = (token("read"), token("send"), json!({"job": ECHO}));
    owner.ask("PUT", "jobs/j", job.to_string()).is(200);
    owner.ask("PUT", "jobs/j/shadow", job.to_string()).is(200);
    for (method, route) in
        [("PUT", "shadow"), ("DELETE", "shadow"), ("POST", "promote"), ("POST", "dry-run")]
    {
        reader.ask(method, &format!("jobs/j/{route}"), job.to_string()).is(403);
    }
    for (method, route) in
        [("PUT", "shadow"), ("DELETE", "shadow"), ("POST", "promote"), ("GET", "diff")]
    {
        other.ask(method, &format!("jobs/j/{route}"), job.to_string()).refuses(404, "no job `j`");
    }
    sender.ask("GET", "jobs/j/diff", "").is(403);
    assert_eq!(reader.get("jobs/j/diff?wait=false")["shadow"]["state"], "running");
}
