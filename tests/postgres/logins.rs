//! Passwords, TLS, and users with few rights.

use std::fs;
use std::process::Command;

use crate::postgres::lacks_postgres;
use crate::support::{Job, Live, Postgres, Run, lacks_program, out};

/// It takes the user `app` only over TLS. `other.pem` has not signed its certificate.
fn guarded_server() -> Option<Postgres> {
    if lacks_postgres() || lacks_program("openssl version") {
        return None;
    }
    let server = Postgres::start_with(|folder| {
        let script = "for name in own other; do openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \
            -addext subjectAltName=DNS:localhost -keyout $name.key -out $name.pem; done";
        Run::of(Command::new("sh").args(["-ec", script]).current_dir(folder)).gives(&[]);
        let settings = "wal_level = logical\nssl = on\nssl_cert_file = '../own.pem'\nssl_key_file = '../own.key'";
        fs::write(folder.join("extra.conf"), settings).unwrap();
        fs::write(folder.join("hba.conf"), "hostssl all app 127.0.0.1/32 scram-sha-256").unwrap();
    });
    server.sql(
        "CREATE USER app REPLICATION PASSWORD 'hush#/@1'; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
        CREATE TABLE u (id int); GRANT SELECT ON t TO app; REVOKE CREATE ON SCHEMA public FROM public",
    );
    Some(server)
}

#[test]
fn a_certificate_is_checked_as_sslmode_says() {
    let Some(server) = guarded_server() else { return };
    let (port, folder) = (server.port, server.folder.path().display());
    let job = |host: &str, query: &str| {
        let url = format!(
            "postgres://app:hush%23%2F%401@{host}:{port}/postgres?{}",
            query.replace("DIR", &folder.to_string())
        );
        Job::new(&[
            &format!(
                "sources.in = {{ type = 'postgres', url = '{url}', table = 't', follow = false }}"
            ),
            &out("'in'"),
        ])
    };
    for (host, query) in [
        ("127.0.0.1", ""),
        ("127.0.0.1", "sslmode=require"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/own.pem"),
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/own.pem"),
    ] {
        job(host, query).run_on(1).gives(&[r#"{"id":1}"#]);
    }
    for (host, query, cause) in [
        ("127.0.0.1", "sslmode=disable", "no pg_hba.conf entry"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=DIR/own.pem", "certificate"),
        ("localhost", "sslmode=require&sslrootcert=DIR/other.pem", "certificate"),
        ("localhost", "sslmode=verify-full", "certificate"),
    ] {
        let run = job(host, query).run_on(1);
        assert!(!run.ends(1, &[]).says(&[cause]).stderr.contains("hush"), "{}", run.stderr);
    }
    let trusting = |authority: &str| {
        let table = format!(
            "CREATE TABLE t (id INT) WITH ('connector' = 'postgres-cdc', 'hostname' = 'localhost', 'port' = '{port}', 'username' = 'app',
            'password' = 'hush#/@1', 'database-name' = 'postgres', 'table-name' = 't', 'scan.startup.mode' = 'snapshot',
            'debezium.database.sslmode' = 'verify-full', 'debezium.database.sslrootcert' = '{folder}/{authority}.pem');"
        );
        Job::sql(&[&table, "SELECT id FROM t"]).run_on(1)
    };
    trusting("own").gives(&[r#"{"id":1}"#]);
    trusting("other").ends(1, &[]).says(&["certificate"]);
}

#[test]
fn a_missing_right_is_named_with_its_remedy_and_the_password_is_kept_nowhere() {
    let Some(server) = guarded_server() else { return };
    let login = format!(
        "type = 'postgres', url = 'postgres://127.0.0.1:{}/postgres', user = 'app', password = 'hush#/@1'",
        server.port
    );
    let job = Job::new(&[
        &format!("sources.in = {{ {login}, table = 't' }}"),
        "operators.ids = { type = 'sql', input = 'in', query = 'SELECT `after`.id AS id FROM `in`' }",
        &format!("sinks.out = {{ {login}, table = 'u', input = 'ids' }}"),
    ]);
    let follow_remedy = |phrase: &str| {
        let said = job.cannot_start().says(&[phrase]).stderr.clone();
        server.sql(said.split_once(" run `").unwrap().1.split_once('`').unwrap().0);
    };
    follow_remedy("may not publish");
    follow_remedy("may not create");
    server.sql("GRANT ALL ON plimsoll_progress TO app");
    job.cannot_start().says(&["may not insert"]);
    server.sql("GRANT INSERT ON u TO app");

    let mut live = Live::resume(&job, 1);
    server.wait_for(&mut live, "count(*) = 1 FROM u");
    server.sql("INSERT INTO t VALUES (2)");
    server.wait_for(&mut live, "sum(id) = 3 FROM u");
    assert!(!live.stop().stderr.contains("hush"));
    job.sh("! grep -ra hush state; ! plimsoll explain job.toml | grep hush").gives(&[]);
    let wrong = job.edit("hush#", "hush-").cannot_start();
    assert!(!wrong.says(&["password authentication failed"]).stderr.contains("hush"));
}
