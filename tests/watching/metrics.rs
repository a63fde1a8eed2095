//! `/metrics`, with Prometheus's own tools.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::host::{HTTP, events};
use crate::support::{
    Client, Host, Job, Live, checkout, eventually, free_ports, lacks_program, out,
};
use crate::watching::sums;

/// A tenant whose job has read 1, 12, 3 and 14, of which the 3 was late, and one that has failed.
fn fed(host: &Host) -> Client {
    let client = host.tenant("harbour", json!({"max_state_bytes": 1 << 20}));
    let map = "operators.m = { type = 'map', input = 'in', component = 'GUESTS/toolbox.wasm' }";
    client.deploy("sums", &(sums(HTTP, "") + "\n" + map));
    client.post("sums", events("a", [1, 12, 3, 14]));
    client.wait_until("sums", "late", 1);
    let reporting = "operators.p = { type = 'process', left = 'in', right = 'in', key = 'k', component = 'GUESTS/sampler.wasm' }";
    client.deploy("reporting", &[HTTP, reporting, &out("'p'")].join("\n"));
    client.post("reporting", r#"{"k":1,"ts":0}"#);
    client.results("reporting", 1);
    client.deploy("failing", &sums(HTTP, ", on_error = 'fail'"));
    client.post("failing", "{}");
    client.diagnosed("failing", &["failed"]);
    client
}

fn example(name: &str) -> String {
    fs::read_to_string(checkout().join("examples/prometheus").join(name)).unwrap()
}

#[test]
fn a_token_gets_its_own_tenants_metrics_and_the_docs_list_them_all() {
    let host = Host::running();
    let (harbour, other) = (fed(&host), host.tenant("other", json!({})));
    other.deploy("private", &[HTTP, &out("'in'")].join("\n"));
    let (_, text) = harbour.fetch("/metrics");
    for line in [
        r#"plimsoll_job_read_records_total{tenant="harbour",job_name="sums"} 4"#,
        r#"plimsoll_job_written_records_total{tenant="harbour",job_name="sums"} 1"#,
        r#"plimsoll_job_state{tenant="harbour",job_name="sums",state="running"} 1"#,
        r#"plimsoll_job_trouble{tenant="harbour",job_name="failing",cause="failed"} 1"#,
        r#"plimsoll_step_late_records_total{tenant="harbour",job_name="sums",step="sums"} 1"#,
        r#"plimsoll_step_watermark_timestamp_seconds{tenant="harbour",job_name="sums",step="sums"} 0.013"#,
        r#"plimsoll_step_partitions{tenant="harbour",job_name="sums",step="timed",state="active"} 1"#,
        r#"plimsoll_tenant_ceiling_bytes{tenant="harbour",resource="state"} 1048576"#,
    ] {
        assert!(text.lines().any(|each| each == line), "{line} is not in\n{text}");
    }
    assert!(
        !text.contains("private") && !text.contains("\"other\"") && !text.contains("\"admin\"")
    );
    assert_eq!(
        [harbour.fetch("/metrics?tenant=other").0, host.client("wrong").fetch("/metrics").0],
        [404, 401]
    );
    let [all, one] = ["/metrics", "/metrics?tenant=other"].map(|route| host.admin().fetch(route).1);
    assert!(
        all.contains("private")
            && all.contains("harbour")
            && one.contains("private")
            && !one.contains("harbour")
    );

    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|each: char| !each.is_ascii_alphanumeric() && each != '_');
        words.filter(|word| word.starts_with("plimsoll_")).map(String::from).collect()
    };
    assert_eq!(
        names(&text),
        names(&fs::read_to_string(checkout().join("docs/reference/metrics.md")).unwrap())
    );
    assert!(names(&example("alerts.yml")).is_subset(&names(&text)));
}

#[test]
fn promtool_accepts_them_and_prometheus_scrapes_them_and_alerts() {
    if lacks_program("promtool --version && prometheus --version") {
        return;
    }
    let (host, [port]) = (Host::running(), free_ports());
    let client = fed(&host);
    let config = example("prometheus.yml")
        .replace("127.0.0.1:7470", host.url.trim_start_matches("http://"))
        .replace("15s", "200ms");
    let folder = Job::new(&[])
        .file("prometheus.yml", config + "global: { evaluation_interval: 200ms }\n")
        .file("alerts.yml", example("alerts.yml"))
        .file("token", &client.token)
        .file("scraped", client.fetch("/metrics").1);
    let checked = folder.sh("promtool check metrics <scraped; promtool check rules alerts.yml; promtool check config prometheus.yml");
    assert_eq!(checked.status, 0, "{}{}", checked.stdout, checked.stderr);

    let flags = format!(
        "--config.file=prometheus.yml --storage.tsdb.path=series --web.listen-address=127.0.0.1:{port}"
    );
    let mut prometheus = Live::of(folder.shell(&format!("exec prometheus {flags}")));
    prometheus.wait_until_it_says("Server is ready");
    let mut asker = host.client("");
    asker.url = format!("http://127.0.0.1:{port}");
    let query = |query: &str| {
        asker.fetch(&format!("/api/v1/query?query={query}")).1.parse::<Value>().unwrap()["data"]["result"].take()
    };
    eventually("a scrape", || query("sum(plimsoll_step_late_records_total)")[0]["value"][1] == "1");
    eventually("alerts", || {
        let alerts = query("ALERTS").to_string();
        alerts.contains("PlimsollJobFailed") && alerts.contains("PlimsollWatermarkLags")
    });
}
