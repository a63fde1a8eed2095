//! SQL's connectors `jdbc` and `postgres-cdc`.

use crate::postgres::{logical_server, same, server};
use crate::support::{Job, Live, Postgres, long_or_short};

impl Postgres {
    pub(super) fn jdbc(&self, table: &str) -> String {
        let url = format!("jdbc:postgresql://127.0.0.1:{}/postgres", self.port);
        format!(
            "'connector' = 'jdbc', 'url' = '{url}', 'username' = 'postgres', 'password' = 'any', 'table-name' = '{table}'"
        )
    }

    fn cdc(&self, table: &str) -> String {
        format!(
            "'connector' = 'postgres-cdc', 'hostname' = '127.0.0.1', 'port' = '{}', 'username' = 'postgres',
            'database-name' = 'postgres', 'schema-name' = 'public', 'table-name' = '{table}', 'decoding.plugin.name' = 'pgoutput'",
            self.port
        )
    }
}

#[test]
fn each_type_is_read_and_written_again() {
    let tables = r#"CREATE TABLE a (id int PRIMARY KEY, s text, d numeric(20, 4), f float8, b bool, day date, t time(3), l timestamp,
            z timestamptz, raw bytea, list int[], doc jsonb, unused int);
        CREATE TABLE b (LIKE a);
        INSERT INTO a VALUES (1, 'é''', 1234567890123456.0001, 0.1, true, '2025-06-01', '12:00:01.5', '2025-06-01 12:00:00.123456',
            '2025-06-01 12:00:00+02', '\x00ff', '{1,NULL}', '{"a": 1}');
        INSERT INTO a (id, f) VALUES (2, '-1e300')"#;
    let Some(server) = server(tables) else { return };
    let columns = "id INT, s STRING, d DECIMAL(20, 4), f DOUBLE, b BOOLEAN, `day` DATE, t TIME(3), l TIMESTAMP(6), z TIMESTAMP_LTZ(6), raw BYTES, list ARRAY<INT>, doc STRING";
    let table = |name: &str| {
        format!(
            "CREATE TABLE {name} ({columns}) WITH ({}, 'sink.buffer-flush.max-rows' = '10');",
            server.jdbc(name)
        )
    };
    for zone in ["UTC", "Asia/Tokyo"] {
        server.sql("TRUNCATE b");
        let zone = format!("SET 'table.local-time-zone' = '{zone}';");
        Job::sql(&[&zone, &table("a"), &table("b"), "INSERT INTO b SELECT * FROM a;"])
            .run_on(2)
            .gives(&[]);
        assert_eq!(server.sql("TABLE b ORDER BY id"), server.sql("TABLE a ORDER BY id"));
    }
}

#[test]
fn a_lookup_join_gives_each_matching_row() {
    let tables = "CREATE TABLE shops (id int, name text, is_open bool);
        INSERT INTO shops VALUES (1, 'Bakery', true), (2, 'Florist', false), (2, 'Garage', true), (3, 'Kiosk', false)";
    let Some(server) = server(tables) else { return };
    let job = |join: &str, condition: &str| {
        Job::sql(&[
            "CREATE TABLE orders (shop INT, now AS PROCTIME()) WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json');",
            &format!(
                "CREATE TABLE shops (id INT, name STRING, is_open BOOLEAN) WITH ({}, 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.expire-after-write' = '1 min');",
                server.jdbc("shops")
            ),
            &format!("SELECT o.shop, s.name FROM orders o {join} shops FOR SYSTEM_TIME AS OF o.now AS s ON s.id = o.shop {condition};"),
        ])
        .input(&[r#"{"shop":2}"#, r#"{"shop":9}"#, r#"{"shop":1}"#, r#"{"shop":3}"#])
        .run()
        .pick(&["/shop", "/name"])
    };
    assert_eq!(job("JOIN", ""), ["2 Florist", "2 Garage", "1 Bakery", "3 Kiosk"]);
    assert_eq!(
        job("LEFT JOIN", "AND s.is_open = TRUE"),
        ["2 Garage", "9 null", "1 Bakery", "3 null"]
    );
}

#[test]
fn totals_equal_the_servers_own_through_random_changes_and_kills() {
    let tables = "CREATE TABLE orders (id int PRIMARY KEY, customer int, amount int);
        INSERT INTO orders SELECT n, n % 7, n FROM generate_series(1, 30) n;
        CREATE TABLE totals (customer int PRIMARY KEY, total bigint, most int)";
    let Some(server) = logical_server(tables) else { return };
    let mut random = fastrand::Rng::with_seed(3);
    for mode in ["upsert", "all"] {
        let job = Job::sql(&[
            &format!(
                "CREATE TABLE orders (id INT PRIMARY KEY NOT ENFORCED, customer INT, amount INT) WITH ({}, 'changelog-mode' = '{mode}', 'slot.name' = 'for_{mode}');",
                server.cdc("orders")
            ),
            &format!(
                "CREATE TABLE totals (customer INT PRIMARY KEY NOT ENFORCED, total BIGINT, most INT) WITH ({});",
                server.jdbc("totals")
            ),
            "INSERT INTO totals SELECT customer, SUM(amount), MAX(amount) FROM orders GROUP BY customer;",
        ]);
        if mode == "all" {
            job.cannot_start().says(&["ALTER TABLE orders REPLICA IDENTITY FULL"]);
            server.sql("ALTER TABLE orders REPLICA IDENTITY FULL; TRUNCATE totals");
        }
        let mut live = Live::resume(&job, 2);
        for _ in 0..long_or_short(50, 2) {
            let changes = (0..100).map(|_| {
                let (id, customer, amount) = (random.u32(..40), random.u32(..20), random.u32(..100));
                match random.u8(..4) {
                    0 => format!("DELETE FROM orders WHERE id = {id};"),
                    1 => format!("UPDATE orders SET id = {amount} WHERE id = {id} AND NOT EXISTS (SELECT FROM orders WHERE id = {amount});"),
                    _ => format!("INSERT INTO orders VALUES ({id}, {customer}, {amount}) ON CONFLICT (id) DO UPDATE SET customer = {customer}, amount = {amount};"),
                }
            });
            server.sql(&changes.collect::<String>());
            live.kill();
            live = Live::resume(&job, random.usize(1..4));
            server.wait_for(
                &mut live,
                &same(
                    "TABLE totals",
                    "SELECT customer, sum(amount), max(amount) FROM orders GROUP BY 1",
                ),
            );
        }
        live.stop().gives(&[]);
    }
}

#[test]
fn a_start_is_chosen_and_metadata_says_where_a_row_is_from() {
    let Some(server) = logical_server(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR ALL TABLES",
    ) else {
        return;
    };
    let job = |columns: &str, options: &str, picked: &str| {
        let table = format!(
            "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED{columns}) WITH ({}, {options});",
            server.cdc("t")
        );
        Job::sql(&[&table, &format!("SELECT {picked} FROM t;")])
    };
    job("", "'scan.startup.mode' = 'snapshot', 'debezium.database.sslmode' = 'disable'", "id")
        .run_on(1)
        .gives(&[r#"{"id":1}"#]);
    let metadata = ", op_ts TIMESTAMP_LTZ(3) METADATA VIRTUAL, database_name STRING METADATA VIRTUAL, schema_name STRING METADATA VIRTUAL, table_name STRING METADATA VIRTUAL";
    let picked = "id, YEAR(op_ts) > 2024 AS is_new, CONCAT_WS('.', database_name, schema_name, table_name) AS name";
    let job = job(
        metadata,
        "'scan.startup.mode' = 'latest-offset', 'debezium.publication.name' = 'p'",
        picked,
    );
    let mut live = Live::start(&job, 1);
    server.wait_for(&mut live, "state <> 'startup' FROM pg_stat_replication");
    server.sql("INSERT INTO t VALUES (2)");
    live.gives(&[r#"{"op":"+I","row":{"id":2,"is_new":true,"name":"postgres.public.t"}}"#]);
    server.sql("TRUNCATE t");
    live.finish().ends(1, &[]).says(&["truncated"]);
}

#[test]
fn an_update_deletes_nothing_at_the_sink_and_a_renamed_column_fails_the_job() {
    let tables = "CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED); INSERT INTO t VALUES (1, 1);
        CREATE TABLE sums (id int PRIMARY KEY, n int, note text NOT NULL); INSERT INTO sums VALUES (1, 0, 'kept')";
    let Some(server) = logical_server(tables) else { return };
    let job = |column: &str| {
        Job::sql(&[
            &format!(
                "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, {column} INT) WITH ({});",
                server.cdc("t")
            ),
            &format!(
                "CREATE TABLE sums (id INT PRIMARY KEY NOT ENFORCED, n INT) WITH ({});",
                server.jdbc("sums")
            ),
            &format!("INSERT INTO sums SELECT id, SUM({column}) FROM t GROUP BY id;"),
        ])
    };
    job("twice").cannot_start().says(&["generated column `twice`"]);
    let job = job("n");
    let mut live = Live::resume(&job, 1);
    server.wait_for(&mut live, "n = 1 FROM sums");
    server.sql("UPDATE t SET n = 2");
    server.wait_for(&mut live, "n = 2 FROM sums");
    server.sql("ALTER TABLE t RENAME n TO m; UPDATE t SET m = 3");
    live.finish().ends(1, &[]).says(&["no column `n`"]);
    assert_eq!(server.sql("TABLE sums"), ["1|2|kept"]);
}
