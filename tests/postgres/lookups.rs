//! Lookups in a table that changes under them.

use crate::postgres::{server, server_with};
use crate::support::{Job, Live, out};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 10)";

#[test]
fn the_catalog_is_read_again_only_when_the_columns_have_changed() {
    let Some(server) = server_with("log_statement = all", TABLE) else { return };
    let step = format!(
        "operators.l = {{ type = 'lookup', input = 'in', url = '{}', table = 't', key = 'id', as = 'row' }}",
        server.url()
    );
    let job = Job::new(&["sources.in.type = 'stdin'", &step, &out("'l'")]);
    let mut live = Live::start(&job, 1);
    let mut finds = |row: &str| {
        live.send(r#"{"id":1}"#);
        live.gives(&[&format!(r#"{{"id":1,"row":{row}}}"#)]);
    };
    let readings = || server.log().matches("FROM pg_attribute").count();
    finds(r#"{"id":1,"n":10}"#);
    let at_first = readings();
    server.sql("UPDATE t SET n = 11");
    (0..3).for_each(|_| finds(r#"{"id":1,"n":11}"#));
    assert!(at_first > 0 && readings() == at_first);
    for (change, row) in [
        ("ALTER TABLE t ADD b bool DEFAULT true", r#"{"id":1,"n":11,"b":true}"#),
        ("ALTER TABLE t ALTER n TYPE text USING 'many'", r#"{"id":1,"n":"many","b":true}"#),
        ("ALTER TABLE t RENAME n TO m", r#"{"id":1,"m":"many","b":true}"#),
        ("ALTER TABLE t DROP b", r#"{"id":1,"m":"many"}"#),
        ("DROP TABLE t; CREATE TABLE t AS SELECT '1' AS id", r#"{"id":"1"}"#),
    ] {
        server.sql(change);
        finds(row);
    }
    server.sql("DROP TABLE t");
    live.send(r#"{"id":1}"#);
    live.finish().ends(1, &[]).says(&["no such table"]);
}

#[test]
fn the_older_option_for_a_cache_keeps_an_answer_too() {
    let Some(server) = server(TABLE) else { return };
    for (options, later) in [
        (", 'lookup.cache.ttl' = '1 h'", r#"{"n":10}"#),
        (", 'lookup.cache.ttl' = '1 h', 'lookup.cache' = 'NONE'", r#"{"n":11}"#),
        ("", r#"{"n":11}"#),
    ] {
        server.sql("UPDATE t SET n = 10");
        let job = Job::sql(&[
            "CREATE TABLE asked (id INT, now AS PROCTIME()) WITH ('connector' = 'stdin');",
            &format!("CREATE TABLE t (id INT, n INT) WITH ({}{options});", server.jdbc("t")),
            "SELECT t.n FROM asked a JOIN t FOR SYSTEM_TIME AS OF a.now ON t.id = a.id;",
        ]);
        let mut live = Live::start(&job, 1);
        live.send(r#"{"id":1}"#);
        live.gives(&[r#"{"n":10}"#]);
        server.sql("UPDATE t SET n = 11");
        live.send(r#"{"id":1}"#);
        live.gives(&[later]);
    }
}
