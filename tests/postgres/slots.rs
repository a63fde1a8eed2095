//! A slot that the user has named belongs to the job that has made it.

use crate::postgres::logical_server;
use crate::support::{Host, Job, Live, Postgres, eventually, out};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";
const TAKEN: &str = "` exists, and no checkpoint of this job names it";

fn row(op: char, id: u8) -> String {
    format!(r#"{{"op":"{op}","before":null,"after":{{"id":{id}}}}}"#)
}

/// The slot's name comes from a variable, so checkpoints hide it.
fn start(job: &Job, flags: &[&str]) -> Live {
    let mut command = job.command(&[&["run", "job.toml"], flags].concat());
    command.env("SLOT", "the_shared_name");
    Live::of(command)
}

fn run_until(server: &Postgres, job: &Job, flags: &[&str], rows: &[&str]) {
    let mut live = start(job, &[&["--checkpoint-dir", "state"], flags].concat());
    live.gives(rows);
    server.wait_for(&mut live, "count(*) = 1 FROM pg_stat_replication WHERE state <> 'startup'");
    live.stop().gives(&[]);
    eventually("the connection's end", || server.holds("count(*) = 0 FROM pg_stat_replication"));
}

#[test]
fn a_new_job_leaves_a_stopped_jobs_slot_alone_and_that_job_may_start_over() {
    let Some(server) = logical_server(TABLE) else { return };
    let source = server.source("table = 't', slot = '${SLOT}'");
    let [first, second] = [(); 2].map(|()| Job::new(&[&source, &out("'in'")]));
    run_until(&server, &first, &[], &[&row('r', 1)]);
    server.sql("INSERT INTO t VALUES (2)");

    // A refused run must leave no checkpoint that the next one would take for a claim.
    let stored = ["--checkpoint-dir", "state"];
    for flags in [&stored[..], &stored, &["--checkpoint-dir", "state", "--fresh"], &[]] {
        start(&second, flags).finish().ends(1, &[]).says(&[TAKEN, "choose another name"]);
    }
    run_until(&server, &first, &[], &[&row('c', 2)]);
    for flags in [&["--fresh"][..], &["--drop-state", "in"]] {
        run_until(&server, &first, flags, &[&row('r', 1), &row('r', 2)]);
    }

    server.sql("SELECT pg_drop_replication_slot('the_shared_name')");
    run_until(&server, &second, &[], &[&row('r', 1), &row('r', 2)]);
}

#[test]
fn a_deploy_leaves_a_stopped_jobs_slot_alone() {
    let Some(server) = logical_server(TABLE) else { return };
    let host = Host::running();
    let (admin, source) = (host.admin(), server.source("table = 't', slot = 'the_shared_name'"));
    let text = [&*source, &out("'in'")].join("\n");
    admin.deploy("first", &text);
    admin.results("first", 1);
    admin.ask("POST", "jobs/first/stop", "").is(200);
    server.sql("INSERT INTO t VALUES (2)");

    admin.try_deploy("second", &text).refuses(422, TAKEN);
    admin.deploy("third", &["sources.posts.type = 'http'", &out("'posts'")].join("\n"));
    let both = ["sources.posts.type = 'http'", &source, &out("['posts', 'in']")].join("\n");
    admin.try_deploy("third", &both).refuses(422, TAKEN);
    admin.ask("DELETE", "jobs/third", "").is(204);

    admin.ask("POST", "jobs/first/start", "").is(200);
    assert_eq!(admin.results("first", 2)[1]["op"], "c");
    let mut afresh = admin.deployment(&text);
    afresh["fresh"] = true.into();
    admin.ask("PUT", "jobs/first", afresh.to_string()).is(200);
}
