//! A tenant's jobs, which reach only the hosts on its list.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::host::HTTP;
use crate::support::{Host, Job, Service, eventually, out, reply};

#[test]
fn neither_a_redirect_nor_a_name_leads_off_the_list() {
    let other = Service::start(|_| reply(200, "1"));
    let moved = format!("307 Moved\r\nlocation: {}/a", other.url());
    let listed = Service::start(move |_| reply(&moved, ""));
    let (host, shell) = (Host::running(), Job::new(&[]));
    let acme = host.tenant("acme", json!({}));
    let looking_up = |url: &str| {
        let step = format!(
            "operators.l = {{ type = 'lookup', input = 'in', as = 'row', url = '{url}/{{id}}', headers.x-token = 'hush' }}"
        );
        [HTTP, &step, &out("'l'")].join("\n")
    };
    let set = |flags: &str| host.admin().sh(&shell, &format!("plimsoll tenant set acme {flags}"));
    acme.try_deploy("a", &looking_up(&listed.url())).refuses(422, "may not use the host");
    set("--allow-host http://a").ends(2, &[]).says(&["no scheme or path"]);
    set(&format!("--allow-host localhost:{}", listed.port)).gives(&[]);
    let by_name = looking_up(&format!("http://localhost:{}", listed.port));
    acme.try_deploy("a", &by_name).refuses(422, "resolves to the private address");
    set("--allow-network 127.0.0.1").gives(&[]);
    acme.deploy("a", &by_name);
    acme.post("a", r#"{"id":1}"#);
    let refusal = format!("may not use the host `127.0.0.1:{}`", other.port);
    eventually("the failure", || acme.get("jobs/a").to_string().contains(&refusal));
    assert!(other.asked().is_empty() && !acme.get("jobs/a").to_string().contains("hush"));

    set(&format!("--allow-host localhost:{} --allow-host 127.0.0.1:{}", listed.port, other.port))
        .gives(&[]);
    assert_eq!(acme.results("a", 1), [json!({"id": 1, "row": 1})]);
    assert!(
        !other.asked()[0].headers.contains_key("x-token")
            && listed.asked()[0].headers["x-token"] == "hush"
    );
}

#[test]
fn why_names_the_webhook_that_holds_a_job_back() {
    let is_up = Arc::new(AtomicBool::new(false));
    let service = Service::start({
        let is_up = is_up.clone();
        move |_| reply(if is_up.load(Ordering::SeqCst) { 200 } else { 503 }, "")
    });
    let (host, shell) = (Host::running(), Job::new(&[]));
    let (admin, url) = (host.admin(), service.url());
    admin.deploy(
        "a",
        &format!("{HTTP}\nsinks.alerts = {{ type = 'webhook', input = 'in', url = '{url}/hush' }}"),
    );
    admin.post("a", "{}");
    let why = || admin.sh(&shell, "plimsoll why a").stdout;
    eventually("a finding", || {
        why().contains(&format!("Sink `alerts` cannot use {url}: it answers 503"))
    });
    assert!(!(why() + &host.said()).contains("hush"));
    is_up.store(true, Ordering::SeqCst);
    eventually("no finding", || !why().contains("503"));
}

#[test]
fn why_names_a_lookup_that_takes_most_of_the_time() {
    let service = Service::start(|_| {
        std::thread::sleep(Duration::from_millis(200));
        reply(200, "1")
    });
    let (host, url) = (Host::running(), service.url());
    let step = format!(
        "operators.l = {{ type = 'lookup', input = 'in', as = 'row', url = '{url}/{{id}}', concurrency = 1 }}"
    );
    let admin = host.admin();
    admin.deploy("a", &[HTTP, &step, &out("'l'")].join("\n"));
    admin.post("a", (0..600).map(|id| format!("{{\"id\":{id}}}\n")).collect::<String>());
    let finding = &admin.diagnosed("a", &["slow_lookup"])["findings"][0];
    let said = finding.to_string();
    assert!(finding["step"] == "l" && said.contains(&url) && said.contains("`cache`"), "{said}");
}
