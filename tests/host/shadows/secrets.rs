//! A secret that changes under a shadow.

use crate::host::HTTP;
use crate::support::{Host, eventually};

/// Adds up three records, each multiplied by `factor`.
fn scaled_by(factor: &str) -> String {
    format!(
        "{HTTP}
         operators.scaled = {{ type = 'sql', input = 'in', query = 'SELECT 0 AS k, CAST(n AS INT) * {factor} AS n FROM `in`' }}
         operators.sums = {{ type = 'window', input = 'scaled', key = 'k', window = 'count', size = 3, aggregate = {{ total = 'sum(n)' }} }}
         sinks.out = {{ type = 'stdout', input = ['scaled', 'sums'] }}"
    )
}

#[test]
fn a_secrets_new_value_applies_from_the_same_record_on_as_in_the_live_job() {
    for (live, stops) in [("${secret:M}", false), ("${secret:M}", true), ("1000", false)] {
        let mut host = Host::running();
        let admin = host.admin();
        admin.ask("PUT", "secrets/M", "1000").is(200);
        admin.deploy("j", &scaled_by(live));
        admin.shadow("j", &scaled_by("${secret:M}"));
        for (read, value) in [(1, "2000"), (2, "4000")] {
            admin.post("j", r#"{"n":1}"#);
            admin.wait_until("j", "read", read);
            stops.then(|| admin.ask("POST", "jobs/j/stop", "").is(200));
            admin.ask("PUT", "secrets/M", value).is(200);
            stops.then(|| admin.ask("POST", "jobs/j/start", "").is(200));
        }
        admin.await_diff(if live == "1000" { [1, 1, 0, 0] } else { [2, 0, 0, 0] });
        host.kill();
        host.start();
        let admin = host.admin();
        admin.ask("POST", "jobs/j/promote", "").is(200);
        admin.post("j", r#"{"n":1}"#);
        let totals = admin.results("j", 4).into_iter().filter_map(|own| own["total"].as_u64());
        assert_eq!(Vec::from_iter(totals), [7000], "{live} {stops}");
    }
}

#[test]
fn a_shadow_fails_rather_than_replay_with_a_value_that_came_too_late() {
    let mut host = Host::running();
    let admin = host.admin();
    admin.ask("PUT", "secrets/M", "1000").is(200);
    admin.deploy("j", &scaled_by("${secret:M}"));
    admin.shadow("j", &scaled_by("${secret:M}"));
    host.kill();
    // As if it was killed just after it had stored the value.
    let path = host.data().join("tenants/admin/secrets.json");
    let stored = std::fs::read_to_string(&path).unwrap();
    std::fs::write(path, stored.replace(r#""1000""#, r#""2000""#)).unwrap();
    host.start();
    let admin = host.admin();
    eventually("the failure", || admin.get("jobs/j")["shadow"]["state"] == "failed");
    admin.ask("POST", "jobs/j/promote", "").refuses(409, "a secret has changed");
}

#[test]
fn a_shadow_outlasts_values_that_come_at_once_and_one_that_the_live_job_refuses() {
    let (host, job) = (Host::running(), scaled_by("${secret:A} * ${secret:B}"));
    let admin = host.admin();
    for name in ["A", "B"] {
        admin.ask("PUT", &format!("secrets/{name}"), "1000").is(200);
    }
    admin.deploy("j", &job);
    admin.shadow("j", &job);
    std::thread::scope(|scope| {
        for (name, client) in ["A", "B"].map(|name| (name, host.admin())) {
            let set = move |value| client.ask("PUT", &format!("secrets/{name}"), value).is(200);
            scope.spawn(move || ["2000", "3000"].map(set));
        }
    });
    assert_eq!(admin.ask("PUT", "secrets/A", "1000 )").is(200)["jobs"][0]["outcome"], "refused");
    admin.ask("PUT", "secrets/UNUSED", "1").is(200);
    admin.post("j", r#"{"n":1}"#);
    admin.await_diff([1, 0, 0, 0]);
    admin.ask("PUT", "secrets/A", "4000").is(200);
    admin.post("j", r#"{"n":1}"#);
    admin.await_diff([2, 0, 0, 0]);
    assert_eq!([0, 1].map(|at| admin.results("j", 2)[at]["n"].clone()), [9_000_000, 12_000_000]);
}
