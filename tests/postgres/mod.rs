//! Tables of a real PostgreSQL server, as sources, sinks and lookups.

mod faults;
mod hosted;
mod logins;
mod lookups;
mod rewinds;
mod sink;
mod slots;
mod source;
mod tables;

use std::process::Command;

use crate::support::{Job, Live, Postgres, Run, SOURCE, checkout, free_ports, lacks, out};

fn lacks_postgres() -> bool {
    lacks("PostgreSQL", Postgres::is_installed())
}

fn server_with(settings: &str, sql: &str) -> Option<Postgres> {
    (!lacks_postgres()).then(|| {
        let server = Postgres::start_with(|folder| {
            std::fs::write(folder.join("extra.conf"), settings).unwrap()
        });
        server.sql(sql);
        server
    })
}

/// With default settings.
fn server(sql: &str) -> Option<Postgres> {
    server_with("", sql)
}

fn logical_server(sql: &str) -> Option<Postgres> {
    server_with("wal_level = logical", sql)
}

impl Postgres {
    /// `keys` has the table's.
    fn sink(&self, input: &str, keys: &str) -> String {
        format!(
            "sinks.out = {{ type = 'postgres', input = '{input}', url = '{}', {keys} }}",
            self.url()
        )
    }

    fn source(&self, keys: &str) -> String {
        format!("sources.in = {{ type = 'postgres', url = '{}', {keys} }}", self.url())
    }

    fn holds(&self, condition: &str) -> bool {
        self.try_sql(&format!("SELECT {condition}")).is_ok_and(|rows| rows == ["t"])
    }

    #[track_caller]
    fn wait_for(&self, live: &mut Live, condition: &str) {
        live.wait_for(condition, |_| self.holds(condition));
    }
}

impl Job {
    /// `check` and `run` must both find a server wanting, in the same words, which are returned.
    #[track_caller]
    fn cannot_start(&self) -> Run {
        let (checked, run) = (Run::of(&mut self.command(&["check", self.main])), self.run_on(1));
        run.ends(1, &[]).says(&[&checked.ends(1, &[]).stderr]);
        checked
    }
}

/// A condition that two queries give the same rows, as often.
fn same(first: &str, second: &str) -> String {
    format!(
        "NOT EXISTS ((({first}) EXCEPT ALL ({second})) UNION ALL (({second}) EXCEPT ALL ({first})))"
    )
}

#[test]
fn the_demo_keeps_its_totals_right() {
    if lacks_postgres() {
        return;
    }
    let [port] = free_ports();
    Run::of(Command::new(checkout().join("tools/demo-postgres")).env("PORT", port.to_string()))
        .gives(&["bakery|1|8.00", "florist|3|31.25"])
        .says(&["bakery|2|15.50", "florist|2|21.25", "resuming from checkpoint"]);
}

#[test]
fn a_lookup_adds_the_row_with_the_key() {
    let tables = "CREATE TABLE shops (land text, id int, name text, PRIMARY KEY (land, id));
        INSERT INTO shops VALUES ('de', 1, 'Bakery'), ('fr', 1, 'Florist'), ('o''x', 2, NULL)";
    let Some(server) = server(tables) else { return };
    let lookup = |keys: &str| {
        let url = server.url();
        let step = format!(
            "operators.l = {{ type = 'lookup', input = 'in', url = '{url}', table = 'shops', as = 'shop', {keys} }}"
        );
        Job::new(&[SOURCE, &step, &out("'l'")])
    };
    let records = [
        r#"{"land":"fr","n":1}"#,
        r#"{"land":"de","n":"1"}"#,
        r#"{"land":"de","n":9}"#,
        r#"{"land":"de","n":"one"}"#,
        r#"{"land":null,"n":1}"#,
        r#"{"shop":0,"land":"o'x","n":2}"#,
    ];
    lookup("key = ['land', 'n'], table_key = ['land', 'id'], timeout = '1m'")
        .input(&records)
        .run()
        .gives(&[
            r#"{"land":"fr","n":1,"shop":{"land":"fr","id":1,"name":"Florist"}}"#,
            r#"{"land":"de","n":"1","shop":{"land":"de","id":1,"name":"Bakery"}}"#,
            r#"{"land":"de","n":9,"shop":null}"#,
            r#"{"land":"de","n":"one","shop":null}"#,
            r#"{"land":null,"n":1,"shop":null}"#,
            r#"{"land":"o'x","n":2,"shop":{"land":"o'x","id":2,"name":null}}"#,
        ]);
    let ambiguous = lookup("key = 'n', table_key = 'id', on_error = 'fail'").input(&records);
    ambiguous.run_on(1).ends(1, &[]).says(&["2 rows have its key"]);
    lookup("key = 'nmae'").input(&records).cannot_start().says(&["no column `nmae`", "`name`"]);
}

#[test]
fn a_lookup_whose_query_fails_or_takes_too_long_is_a_bad_record() {
    let view = "CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (0), (1), (60);
        CREATE VIEW v AS SELECT n, 6 / n AS share, CASE n WHEN 60 THEN pg_sleep(n)::text END AS slow FROM t";
    let Some(server) = server(view) else { return };
    let url = server.url();
    let step = format!(
        "operators.l = {{ type = 'lookup', input = 'in', url = '{url}', table = 'v', key = 'n', as = 'row', timeout = '2s' }}"
    );
    let results = |records: &[&str]| {
        Job::new(&[SOURCE, &step, &out("['l', 'l.errors']")])
            .input(records)
            .run_on(1)
            .pick(&["/row/share", "/cause"])
    };
    server.sql("DELETE FROM t WHERE n = 0");
    assert!(results(&[r#"{"n":60}"#])[0].ends_with("no answer in 2s"));
    server.sql("UPDATE t SET n = 0 WHERE n = 60");
    assert!(results(&[r#"{"n":0}"#])[0].ends_with("division by zero"));
}

#[test]
fn a_wrong_job_file_is_refused_without_a_server() {
    Job::new(&[
        "sources.a = { type = 'postgres', url = 'mysql://u@127.0.0.1:1/d', table = 't', slot = 'A b' }",
        "sources.b = { type = 'postgres', url = 'postgres://127.0.0.1:1/d', table = 't', follow = false, start = 'latest' }",
        "sinks.c = { type = 'postgres', input = 'a', url = 'postgres://u@127.0.0.1:1/d?sslmode=verify' }",
        "sinks.d = { type = 'postgres', input = 'b', url = 'postgres://u:hush@127.0.0.1:1/d?passfile=x', table = 't' }",
    ])
    .refused()
    .says(&[
        "not PostgreSQL's",
        "\"A b\" cannot be a slot",
        "names no user",
        "to a table that is read once",
        "needs `table`",
        "`sslmode` cannot be `verify`",
        "`passfile` is not supported",
        "postgres://u:****@127.0.0.1",
    ]);
    let source = |name: &str| {
        format!(
            "sources.{name} = {{ type = 'postgres', url = 'postgres://u@127.0.0.1:1/d', table = '{name}', slot = 's' }}"
        )
    };
    Job::new(&[&source("a"), &source("b"), &out("['a', 'b']")])
        .cannot_start()
        .says(&["two sources have the slot `s`"]);
    let table = "CREATE TABLE t (n INT) WITH ('connector' = 'jdbc', 'password' = 'hush', 'urll' = 'x'); SELECT * FROM t";
    Job::sql(&[table]).refused().says(&["'password' = '****'"]);
}
