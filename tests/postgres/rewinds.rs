//! Going back with tables on both sides.

use serde_json::json;

use crate::host::HTTP;
use crate::postgres::logical_server;
use crate::support::{Host, eventually};

#[test]
fn a_table_gets_rows_again_and_a_slot_goes_back_only_for_a_trial() {
    let tables =
        "CREATE TABLE log (n int); CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";
    let Some(server) = logical_server(tables) else { return };
    let host = Host::running();
    let admin = host.admin();
    admin.deploy(
        "posted",
        &["checkpoint.every = '50ms'", HTTP, &server.sink("in", "table = 'log'")].join("\n"),
    );
    admin.post("posted", r#"{"n":1}"#);
    admin.savepoint("posted", "first");
    admin.post("posted", r#"{"n":2}"#);
    eventually("the rows", || server.holds("array_agg(n ORDER BY n) = '{1,2}' FROM log"));
    admin.ask("POST", "jobs/posted/rewind?to=first", "").is(200);
    eventually("the row again", || server.holds("array_agg(n ORDER BY n) = '{1,2,2}' FROM log"));

    let changes = |id: &str| {
        let ids = format!(
            "operators.ids = {{ type = 'sql', input = 'in', on_error = 'fail', query = 'SELECT {id} AS id FROM `in`' }}"
        );
        let source = server.source("table = 't', slot = 'own'");
        ["checkpoint.every = '50ms'", &source, &ids, &crate::support::out("'ids'")].join("\n")
    };
    let (right, wrong) = (changes("`after`.id"), changes("60 / (3 - CAST(`after`.id AS INT))"));
    admin.deploy("j", &right);
    admin.results("j", 1);
    admin.savepoint("j", "s");
    admin.try_deploy_with("j", &wrong, json!({"trial": "5m"})).is(200);
    server.sql("INSERT INTO t VALUES (2)");
    admin.results("j", 2);
    admin.savepoint("j", "later");
    server.sql("INSERT INTO t VALUES (3)");
    assert_eq!(admin.results("j", 4), [1, 60, 2, 3].map(|id| json!({"id": id})));

    eventually("the slot to move on", || {
        admin.ask("POST", "jobs/j/rewind?to=s&dry_run=true", "").status == 422
    });
    admin
        .ask("POST", "jobs/j/rewind?to=s", "")
        .refuses(422, "its slot `own` has confirmed the changes since");
    admin
        .try_deploy_with("twin", &right, json!({"from": "s"}))
        .refuses(422, "in the slot of the job whose savepoint it is");
    let anew = json!({"from": "s", "drop_state": ["in"]});
    admin.try_deploy_with("twin", &right, anew.clone()).refuses(422, "the slot `own` exists");
    admin.try_deploy_with("twin", &right.replace(", slot = 'own'", ""), anew).is(200);
    assert_eq!(admin.results("twin", 3), [1, 2, 3].map(|id| json!({"id": id})));
    assert!(server.holds("count(*) = 2 FROM pg_replication_slots WHERE NOT temporary"));
}
