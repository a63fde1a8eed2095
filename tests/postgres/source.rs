//! What a source reads, and what becomes of its slot.

use crate::postgres::{logical_server, server};
use crate::support::{Job, Live, eventually, out};

const TABLE: &str =
    "CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (2, 'b'), (1, 'a')";

fn change(op: char, before: &str, after: &str) -> String {
    format!(r#"{{"op":"{op}","before":{before},"after":{after}}}"#)
}

#[test]
fn a_snapshot_comes_first_and_then_each_change() {
    let Some(server) = logical_server(&format!("{TABLE}; CREATE TABLE other (id int)")) else {
        return;
    };
    let job = Job::new(&[&server.source("table = 't'"), &out("'in'")]);
    let mut live = Live::start(&job, 2);
    live.gives(&[
        &change('r', "null", r#"{"id":1,"s":"a"}"#),
        &change('r', "null", r#"{"id":2,"s":"b"}"#),
    ]);
    server.sql(
        "BEGIN; INSERT INTO t VALUES (9); ROLLBACK; INSERT INTO other VALUES (1);
        INSERT INTO t VALUES (3, NULL); UPDATE t SET s = 'c' WHERE id = 3; UPDATE t SET id = 4 WHERE id = 3;
        DELETE FROM t WHERE id = 4; ALTER TABLE t REPLICA IDENTITY FULL, ADD n int;
        UPDATE t SET n = 5 WHERE id = 1; TRUNCATE t",
    );
    live.gives(&[
        &change('c', "null", r#"{"id":3,"s":null}"#),
        &change('u', "null", r#"{"id":3,"s":"c"}"#),
        &change('u', r#"{"id":3}"#, r#"{"id":4,"s":"c"}"#),
        &change('d', r#"{"id":4}"#, "null"),
        &change('u', r#"{"id":1,"s":"a","n":null}"#, r#"{"id":1,"s":"a","n":5}"#),
        &change('t', "null", "null"),
    ]);
    live.kill();
    eventually("the slot's end", || server.holds("count(*) = 0 FROM pg_replication_slots"));
}

#[test]
fn a_value_is_spelt_alike_in_a_snapshot_and_in_a_change() {
    let row = r#"true, 1.50, 'NaN', '2025-06-01 12:00:00.5+02', '2025-06-01 12:00', '2025-06-01', '{"a": [1]}', '{{1,NULL},{2,3}}',
        '\x00ff', '90 min', 'é"', (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"#;
    let table = format!(
        "ALTER DATABASE postgres SET DateStyle = German; ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo';
        CREATE TABLE t (id int PRIMARY KEY, b bool, d numeric, f float8, z timestamptz, l timestamp, day date, j jsonb, a int[],
            raw bytea, i interval, s text, large text);
        INSERT INTO t VALUES (1, {row})"
    );
    let Some(server) = logical_server(&table) else { return };
    let large = server.sql("SELECT large FROM t").remove(0);
    let json = |id: u8| {
        format!(
            r#"{{"id":{id},"b":true,"d":1.50,"f":"NaN","z":"2025-06-01T10:00:00.5Z","l":"2025-06-01T12:00:00","day":"2025-06-01","j":{{"a":[1]}},"a":[[1,null],[2,3]],"raw":"AP8=","i":"PT1H30M","s":"é\"","large":"{large}"}}"#
        )
    };
    let job = Job::new(&[&server.source("table = 't'"), &out("'in'")]);
    let mut live = Live::start(&job, 1);
    live.gives(&[&change('r', "null", &json(1))]);
    // The log leaves out a large value that an update has not changed.
    server.sql(&format!("INSERT INTO t VALUES (2, {row}); UPDATE t SET b = true WHERE id = 1"));
    live.gives(&[&change('c', "null", &json(2)), &change('u', "null", &json(1))]);
}

#[test]
fn a_table_can_be_read_once_from_any_server() {
    let Some(server) = server(&format!("{TABLE}; CREATE TABLE keyless (n int)")) else { return };
    let job = |keys: &str| Job::new(&[&server.source(keys), &out("'in'")]);
    job("table = 't', follow = false").run().gives(&[r#"{"id":1,"s":"a"}"#, r#"{"id":2,"s":"b"}"#]);
    job("table = 'keyless', follow = false").run_on(1).gives(&[]);
    job("table = 't'").cannot_start().says(&["source `in`", "wal_level = logical"]);
}

#[test]
fn the_slot_follows_checkpoints_while_the_table_is_quiet_and_a_lost_one_is_noticed() {
    let tables =
        format!("{TABLE}; CREATE TABLE other (n int); CREATE PUBLICATION \"Our's\" FOR TABLE t");
    let Some(server) = logical_server(&tables) else { return };
    let job = |keys: &str| Job::new(&[&server.source(keys), &out("'in'")]);
    job("table = 'other'").cannot_start().says(&["no primary key"]);
    job("table = 't', publication = 'theirs'").cannot_start().says(&["no publication `theirs`"]);
    let job = job("table = 't', start = 'latest', slot = 'ours', publication = \"Our's\"");
    let mut live = Live::resume(&job, 1);
    server.wait_for(&mut live, "state <> 'startup' FROM pg_stat_replication");
    server.sql("INSERT INTO t VALUES (3, 'c')");
    live.gives(&[&change('c', "null", r#"{"id":3,"s":"c"}"#)]);
    let end = server
        .sql("INSERT INTO other SELECT generate_series(1, 1000); SELECT pg_current_wal_lsn()")
        .remove(0);
    let has_moved = format!(
        "confirmed_flush_lsn >= '{end}' FROM pg_replication_slots WHERE slot_name = 'ours'"
    );
    server.wait_for(&mut live, &has_moved);
    live.stop().gives(&[]);
    assert_eq!(server.sql("SELECT pubname FROM pg_publication"), ["Our's"]);

    eventually("a free slot", || server.try_sql("SELECT pg_drop_replication_slot('ours')").is_ok());
    Live::resume(&job, 1).finish().ends(1, &[]).says(&["slot `ours` has been dropped", "--fresh"]);
}

#[test]
fn starting_afresh_makes_the_slot_anew_even_if_its_log_has_gone() {
    let Some(server) = logical_server(TABLE) else { return };
    let job = Job::new(&[&server.source("table = 't', start = 'latest'"), &out("'in'")]);
    let start = |flags: &[&str]| {
        Live::with_arguments(&job, &[&["--checkpoint-dir", "state"], flags].concat())
    };
    let is_idle = || server.holds("count(*) = 0 FROM pg_stat_replication");
    let run_afresh = |id: u8| {
        let mut live = start(&["--fresh"]);
        server.wait_for(&mut live, "state <> 'startup' FROM pg_stat_replication");
        server.sql(&format!("INSERT INTO t VALUES ({id})"));
        live.gives(&[&change('c', "null", &format!(r#"{{"id":{id},"s":null}}"#))]);
        live.stop().gives(&[]);
        eventually("the connection's end", is_idle);
        server.sql("DELETE FROM t");
    };
    run_afresh(3);
    run_afresh(4);
    server.sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf()");
    eventually("a lost log", || {
        server.sql("INSERT INTO t VALUES (9); DELETE FROM t; SELECT pg_switch_wal(); CHECKPOINT");
        server.holds("wal_status = 'lost' FROM pg_replication_slots")
    });
    start(&[]).finish().ends(1, &[]).says(&["has deleted the log of its slot", "--fresh"]);
    run_afresh(5);
    assert!(server.holds("count(*) = 1 FROM pg_replication_slots"));
    job.edit("start =", "slot = 'other', start =");
    start(&[]).finish().ends(2, &[]).says(&["in slot `other`"]);
}

#[test]
fn a_table_is_published_only_if_its_changes_are_whole_and_its_writers_come_to_no_harm() {
    let tables = "CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
        CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent);
        INSERT INTO parent VALUES (2); INSERT INTO child VALUES (1);
        CREATE PUBLICATION filtered FOR TABLE ONLY parent WHERE (id > 5);
        CREATE TABLE parted (id int PRIMARY KEY, n int) PARTITION BY LIST (id); ALTER TABLE parted REPLICA IDENTITY FULL;
        CREATE TABLE one PARTITION OF parted FOR VALUES IN (1); INSERT INTO parted VALUES (1, 1)";
    let Some(server) = logical_server(tables) else { return };
    let job = |keys: &str| Job::new(&[&server.source(keys), &out("'in'")]);
    job("table = 'deferred'").cannot_start().says(&["ALTER TABLE deferred REPLICA IDENTITY FULL"]);
    job("table = 'parent', publication = 'filtered'").cannot_start().says(&["all of its rows"]);
    let (parent, parted) = (job("table = 'parent'"), job("table = 'parted'"));
    Live::start(&parent, 1).gives(&[&change('r', "null", r#"{"id":2}"#)]);
    server.sql("UPDATE child SET id = 3");

    parted.cannot_start().says(&["run `ALTER TABLE one REPLICA IDENTITY FULL`"]);
    server.sql("ALTER TABLE one REPLICA IDENTITY FULL");
    let mut live = Live::start(&parted, 1);
    live.gives(&[&change('r', "null", r#"{"id":1,"n":1}"#)]);
    server.sql("DELETE FROM one");
    live.gives(&[&change('d', r#"{"id":1,"n":1}"#, "null")]);
    server.sql(
        "CREATE TABLE two PARTITION OF parted FOR VALUES IN (2); INSERT INTO two VALUES (2, 2)",
    );
    live.finish().ends(1, &[]).says(&["ALTER TABLE two REPLICA IDENTITY FULL"]);
}

#[test]
fn a_domain_is_its_base_type_and_an_array_of_boxes_is_text() {
    let table = "CREATE DOMAIN a AS int; CREATE DOMAIN b AS a; CREATE DOMAIN c AS b[];
        CREATE TABLE t (b b, c c, boxes box[]); INSERT INTO t VALUES (1, '{2}', '{(1,1),(0,0)}')";
    let Some(server) = server(table) else { return };
    let job = Job::new(&[&server.source("table = 't', follow = false"), &out("'in'")]);
    job.run_on(1).gives(&[r#"{"b":1,"c":[2],"boxes":"{(1,1),(0,0)}"}"#]);
}

#[test]
fn a_table_can_be_history_and_its_changes_can_come_after_files() {
    let tables = format!("{TABLE}; CREATE TABLE old (id int); INSERT INTO old VALUES (0)");
    let Some(server) = logical_server(&tables) else { return };
    let job = Job::new(&[
        &server.source("table = 'old', follow = false").replace("sources.in", "sources.old"),
        "sources.files = { type = 'file', path = 'in.jsonl', after = 'old' }",
        &server.source("table = 't', after = 'files'"),
        &out("['in', 'files', 'old']"),
    ]);
    let lines: Vec<_> = (0..3000).map(|number| number.to_string()).collect();
    let job = job.file("in.jsonl", lines.join("\n"));
    let mut live = Live::resume(&job, 2);
    live.gives(&[r#"{"id":0}"#]).gives(&Vec::from_iter(lines.iter().map(String::as_str)));
    live.gives(&[
        &change('r', "null", r#"{"id":1,"s":"a"}"#),
        &change('r', "null", r#"{"id":2,"s":"b"}"#),
    ]);
    live.stop().gives(&[]);
    server.sql("INSERT INTO t VALUES (3, 'c'); INSERT INTO old VALUES (4)");
    let mut live = Live::resume(&job, 1);
    live.gives(&[&change('c', "null", r#"{"id":3,"s":"c"}"#)]);
    live.stop().gives(&[]);
}
