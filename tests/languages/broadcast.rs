//! Broadcast state, and metrics.

use super::Language;
use crate::support::{Host, Job, RECORDING, out};

fn step(language: &Language) -> String {
    format!(
        "operators.p = {{ type = 'process', left = 'in', right = 'none', broadcast = 'rules', key = 'k', on_error = 'skip', {} }}
        operators.none = {{ type = 'map', input = 'in', where = 'false' }}",
        language.sampler()
    )
}

fn record(at: u32, name: &str, v: i32) -> String {
    format!("{{\"at\":{at},\"ts\":0,\"k\":{at},\"name\":\"{name}\",\"v\":{v}}}\n")
}

pub(super) fn every_key_reads_what_was_broadcast(language: &Language) {
    let rules = "sources.rules = { type = 'file', path = 'rules.jsonl', arrival = 'at' }";
    let changes = [record(2, "b", 7), record(4, "a", 8), record(6, "a", -1), record(8, "a", 0)];
    let job = Job::new(&[RECORDING, rules, &step(language), &out("'p'")])
        .file("in.jsonl", [1, 3, 5, 7, 9].map(|at| record(at, "rules", 1)).concat())
        .file("rules.jsonl", changes.concat());
    let (one, both) = (r#"[[["b",7]],null]"#, r#"[[["a",8],["b",7]],8]"#);
    let expected = ["[[],null]", "1", one, "2", both, both, "1", one];
    job.verified().gives(&expected);
    job.run().says(&["rules.jsonl, line 3", "negative"]);
    job.run_on(3).says(&["p: 9 in, 1 bad"]);
}

pub(super) fn metrics_count_each_event_that_succeeds_once(language: &Language) {
    let host = Host::running();
    let (admin, sources) =
        (host.admin(), "parallelism = 2\nsources.in.type = 'http'\nsources.rules.type = 'http'");
    admin.deploy("j", &[sources, &step(language), &out("'p'")].join("\n"));
    admin.ask("POST", "jobs/j/sources/rules", record(0, "a", -1) + &record(0, "a", 1)).is(200);
    admin.results("j", 1);
    admin.post(
        "j",
        [(1, 2), (2, -5), (3, 300), (3, 20)].map(|(key, v)| record(key, "x", v)).concat(),
    );
    admin.results("j", 4);
    admin.post("j", record(4, "x", 7));
    admin.results("j", 5);
    let (_, metrics) = admin.fetch("/metrics");
    for (family, metric, value) in [
        ("events_total", "\"rules\"", 1),
        ("events_total", "\"left\"", 4),
        ("level", "\"last\"", 7),
        ("observations_bucket", "\"values\",le=\"2.5\"", 1),
        ("observations_bucket", "\"values\",le=\"25\"", 3),
        ("observations_sum", "\"values\"", 329),
        ("observations_count", "\"values\"", 4),
    ] {
        let line = format!(
            "plimsoll_guest_{family}{{tenant=\"admin\",job_name=\"j\",step=\"p\",metric={metric}}} {value}\n"
        );
        assert!(metrics.contains(&line), "{line}{metrics}");
    }
}
