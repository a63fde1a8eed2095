//! Sources in a real S3-compatible server.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::checkpoints::{ASCENDING, SUMS, event, sum};
use crate::parts::{numbered, sink};
use crate::support::{
    Fate, Host, HttpProxy, Job, Live, Minio, Run, SECRET_KEY, SOURCE, eventually, out, store,
};

fn source(path: &str, keys: &str) -> String {
    format!("sources.in = {{ type = 'file', path = {path}, {keys} }}")
}

fn gzip(text: &str) -> Vec<u8> {
    let job = Job::new(&[]).file("text", text);
    job.sh("gzip text").gives(&[]);
    std::fs::read(job.path("text.gz")).unwrap()
}

fn sorted(mut lines: Vec<String>) -> String {
    lines.sort();
    lines.join(" ")
}

#[test]
fn globs_folders_formats_and_archives_are_read_through_faults() {
    let Some(minio) = Minio::running() else { return };
    minio.put("in/a b+é%41.jsonl", numbered(0..1));
    minio.put("in/day=1/b.jsonl.gz", gzip(&numbered(1..2)));
    minio.put("in/day=2/c.csv", "n,code\n2,12\n");
    minio.put("in/day=2/d.csv", "n,code\n3,x1\n");
    for (key, text) in [
        ("in/_SUCCESS", "9"),
        ("in/.hidden.jsonl", "9"),
        ("in/empty.jsonl", ""),
        ("inner.jsonl", "9"),
    ] {
        minio.put(key, text);
    }
    let (proxy, count) = (HttpProxy::to(minio.port), AtomicUsize::new(0));
    proxy.set_rule(move |_| match count.fetch_add(1, Ordering::Relaxed) {
        0 => Fate::Refused(503),
        3 => Fate::AnswerLost(None),
        _ => Fate::Served,
    });
    let job = |path: &str| Job::new(&[&source(path, &store(proxy.port)), &out("'in'")]);
    for (path, expected) in [
        ("'s3://data/in/'", "0 1 2 3"),
        ("'s3a://data/in'", "0 1 2 3"),
        ("'s3://data/in/*.jsonl'", "0"),
        ("['s3://data/**/*.gz', 's3://data/in/day=?/[b-c].*']", "1 2"),
        ("'s3://data/in/a b+é%41.jsonl'", "0"),
    ] {
        assert_eq!(
            sorted(minio.run(&job(path), &["--parallelism", "2"]).pick(&["/n"])),
            expected,
            "{path}"
        );
    }
    // The second object makes the column one of text.
    minio
        .run(&job("'s3://data/in/*/*.csv'"), &[])
        .gives(&[r#"{"n":2,"code":"12"}"#, r#"{"n":3,"code":"x1"}"#]);
    minio
        .run(&job("'s3://data/in/*.csv'"), &[])
        .ends(2, &[])
        .says(&["no object with any bytes matches"]);

    let table = format!(
        "CREATE TABLE t (n INT, code STRING, `day` INT) PARTITIONED BY (`day`) WITH ('connector' = 'filesystem',
         'path' = 's3://data/in/day=2', 'format' = 'csv', 'store.endpoint' = 'http://127.0.0.1:{}', 'store.anonymous' = 'true');",
        proxy.port
    );
    let query = Job::sql(&[&table, "SELECT n * `day` AS x FROM t"]);
    minio.run(&query, &[]).ends(2, &[]).says(&["the server answers 403"]);
    minio.make_public();
    assert_eq!(minio.run(&query, &[]).pick(&["/x"]), ["4", "6"]);
    // MinIO answers the unsigned requests of Google's client too.
    let public =
        format!("store = {{ endpoint = 'http://127.0.0.1:{}', anonymous = true }}", minio.port);
    assert_eq!(
        minio
            .run(&Job::new(&[&source("'gs://data/in/*.jsonl'", &public), &out("'in'")]), &[])
            .pick(&["/n"]),
        ["0"]
    );
}

#[test]
fn objects_of_whole_formats_are_known_by_their_bytes_and_resumed() {
    let Some(minio) = Minio::running() else { return };
    for format in ["parquet", "avro"] {
        let writing =
            Job::new(&[SOURCE, &sink(&format!("path = 's3://data/all', format = '{format}'"))]);
        minio.run(&writing.file("in.jsonl", numbered(0..20_000)), &[]).gives(&[]);
        let job = Job::new(&[
            &source("'s3://data/all'", &store(minio.port)),
            &sink("path = 'out.jsonl'"),
        ]);
        job.stop_after(50);
        minio.run(&job, &["--checkpoint-dir", "state"]).gives(&[]).says(&["resuming from"]);
        assert!(job.read("out.jsonl") == numbered(0..20_000), "{format}");
    }
}

#[test]
fn a_job_resumes_within_an_object_and_notices_one_that_was_replaced() {
    let Some(minio) = Minio::running() else { return };
    let text = numbered(0..12_000);
    let proxy = HttpProxy::to(minio.port);
    let job =
        Job::new(&[&source("'s3://data/in'", &store(proxy.port)), &sink("path = 'out.jsonl'")]);
    for (bytes, fresh) in [(text.clone().into_bytes(), false), (gzip(&text), true)] {
        minio.put("in", &bytes);
        if fresh {
            std::fs::remove_dir_all(job.path("state")).unwrap();
        }
        job.stop_after(50);
        minio.put("in", "{}\n");
        let resume = || minio.run(&job, &["--checkpoint-dir", "state"]);
        resume().ends(1, &[]).says(&["s3://data/in was replaced", "--drop-state in"]);
        minio.put("in", &bytes);
        resume().gives(&[]).says(&["resuming from"]);
        assert!(job.read("out.jsonl") == text);
    }
    minio.put("in", &text);
    let (reached, (go_on, wait)) =
        (std::sync::Arc::new(AtomicUsize::new(0)), std::sync::mpsc::channel::<()>());
    let (gets, wait) = (reached.clone(), std::sync::Mutex::new(wait));
    proxy.set_rule(move |line| {
        if line.starts_with("GET") && gets.fetch_add(1, Ordering::Relaxed) > 0 {
            let _ = wait.lock().unwrap().recv();
        }
        Fate::Served
    });
    let live = Live::of(minio.command(&job, &["run", "job.toml"]));
    eventually("a second request", || reached.load(Ordering::Relaxed) > 1);
    minio.put("in", text.replace('1', "2"));
    drop(go_on);
    live.finish().ends(1, &[]).says(&["it was replaced or deleted while the job was running"]);
}

#[test]
fn a_followed_bucket_gives_each_new_object_once() {
    let Some(minio) = Minio::running() else { return };
    let keys = "follow = true, list_every = '20ms', partition_by = 'day'";
    let job = Job::new(&[&source("'s3://data/in/**/*.jsonl'", keys), &out("'in'")]);
    let start = || Live::of(minio.command(&job, &["run", "job.toml", "--checkpoint-dir", "state"]));
    let row = |n: usize, day: &str| format!(r#"{{"n":{n},"k":{},"day":"{day}"}}"#, n % 3);
    let mut live = start();
    minio.put("in/day=2/z.jsonl", numbered(0..1));
    live.gives(&[&row(0, "2")]);
    minio.put("in/day=1/other.txt", "{}");
    minio.put("in/day=1/a.jsonl", numbered(1..2));
    live.gives(&[&row(1, "1")]);
    live.stop().gives(&[]);
    minio.put("in/day=2/z.jsonl", numbered(0..1));
    minio.put("in/day=1/a.jsonl", numbered(2..3));
    let mut live = start();
    live.gives(&[&row(2, "1")]).wait_until_it_says("was replaced after it had been read");
    live.stop().gives(&[]);

    let table = "CREATE TABLE t (n INT, name STRING METADATA FROM 'file.name') WITH ('connector' = 'filesystem',
        'path' = 's3://data/sql', 'format' = 'json', 'source.monitor-interval' = '20 ms');";
    let query = Job::sql(&[table, "SELECT * FROM t"]);
    let mut live = Live::of(minio.command(&query, &["run", "job.sql"]));
    minio.put("sql/new", numbered(7..8));
    live.gives(&[r#"{"n":7,"name":"new"}"#]);

    // Parquet comes as columns, whose rows are counted anew in each object.
    let parts = Job::new(&[
        SOURCE,
        &sink("path = 's3://data/rows/', format = 'parquet', partition_by = 'k'"),
    ]);
    minio.run(&parts.file("in.jsonl", numbered(0..6)), &[]).gives(&[]);
    let query = Job::sql(&[
        &table.replace("/sql", "/rows").replace("'json'", "'parquet'"),
        "SELECT SUM(n) AS total FROM t",
    ]);
    let mut live = Live::of(minio.command(&query, &["run", "job.sql", "--parallelism", "2"]));
    while !live.next_line().contains(r#""+U","row":{"total":15}"#) {}
}

#[test]
fn a_rewind_is_refused_while_an_object_that_was_read_since_is_gone() {
    let Some(minio) = Minio::running() else { return };
    let keys = format!("follow = true, list_every = '20ms', {}", store(minio.port));
    let host = Host::running();
    let admin = host.admin();
    let read = |n: usize| {
        minio.put(&format!("in/{n}.jsonl"), numbered(n..n + 1));
        admin.results("j", n + 1);
    };
    let rewind = || admin.ask("POST", "jobs/j/rewind?to=s", "");
    admin.deploy("j", &[source("'s3://data/in/*'", &keys), out("'in'")].join("\n"));
    read(0);
    // An object's end is read before the next object is begun.
    read(1);
    admin.savepoint("j", "s");
    (2..5).for_each(read);
    minio.delete("in/0.jsonl");
    minio.delete("in/2.jsonl");
    rewind().refuses(422, "no longer has 1 of the objects");
    admin.ask("POST", "jobs/j/stop", "").is(200);
    minio.put("in/3.jsonl", numbered(7..8));
    rewind().refuses(422, "no longer has 2 of the objects");
    (2..4).for_each(|n| minio.put(&format!("in/{n}.jsonl"), numbered(n..n + 1)));
    rewind().is(200);
    admin.ask("POST", "jobs/j/start", "");
    let mut again: Vec<_> =
        admin.results("j", 8)[5..].iter().map(|row| row["n"].as_u64()).collect();
    again.sort();
    assert_eq!(again, [2, 3, 4].map(Some));
}

#[test]
fn a_rewind_needs_the_objects_that_were_read_once_unless_the_path_leaves_them_out() {
    let Some(minio) = Minio::running() else { return };
    let host = Host::running();
    let admin = host.admin();
    let put = |n: usize| minio.put(&format!("in/{n}.jsonl"), numbered(n..n + 1));
    let read = |glob: &str, count: usize| {
        let source = source(&format!("'s3://data/in/{glob}'"), &store(minio.port));
        admin.deploy("j", &[source, out("'in'")].join("\n"));
        assert_eq!(admin.wait_until("j", "state", "finished")["read"], count);
    };
    let rewind = || admin.ask("POST", "jobs/j/rewind?to=s", "");
    put(0);
    read("*", 1);
    admin.savepoint("j", "s");
    (1..3).for_each(put);
    read("*", 3);
    minio.put("in/1.jsonl", numbered(7..8));
    rewind().refuses(422, "s3://data/in/1.jsonl was replaced");
    minio.delete("in/1.jsonl");
    rewind().refuses(422, "s3://data/in/1.jsonl has been deleted");
    read("*", 3);
    rewind().refuses(422, "s3://data/in/1.jsonl has been deleted");
    put(1);
    read("[01].jsonl", 4);
    rewind().is(200);
    assert_eq!(admin.wait_until("j", "state", "finished")["read"], 2);
}

#[test]
fn each_of_many_small_objects_takes_one_request_and_they_merge_by_time() {
    let Some(minio) = Minio::running() else { return };
    for object in 0..70 {
        minio.put(
            &format!("in/{object}.jsonl"),
            (0..3).map(|turn| event("a", turn * 10 + object % 10) + "\n").collect::<String>(),
        );
    }
    let proxy = HttpProxy::to(minio.port);
    let objects = source("'s3://data/in/'", &store(proxy.port));
    let job = Job::new(&["time_format = 'millis'", &objects, ASCENDING, SUMS, &out("'sums'")]);
    let sums = [0, 10, 20].map(|start| sum("a", start, 70));
    minio.run(&job, &["--parallelism", "3"]).gives(&sums.each_ref().map(String::as_str));
    assert_eq!(proxy.served().iter().filter(|line| line.contains(".jsonl")).count(), 70);
    job.run_on_processes(2, &["--checkpoint-dir", "state"])
        .gives(&sums.each_ref().map(String::as_str));
    job.edit("in/'", "in/', follow = true");
    let tuned = Run::of(&mut minio.command(&job, &["tune", "job.toml"]));
    assert!(tuned.stdout.contains("210"), "{}{}", tuned.stdout, tuned.stderr);
}

#[test]
fn check_tries_each_bucket_and_shows_no_key() {
    let Some(minio) = Minio::running() else { return };
    let check = |lines: &[&str]| {
        Run::of(&mut minio.command(&Job::new(lines).input(&[]), &["check", "job.toml"]))
    };
    let (right, to) = (store(minio.port), out("'in'"));
    let wrong = right.replace(SECRET_KEY, "wrong-secret");
    let followed = |path: &str, store: &str| source(path, &format!("follow = true, {store}"));
    check(&[&followed("'s3://data/in/'", &right), &sink("path = 's3://data/out/'")]).gives(&[]);
    assert_eq!(minio.keys("out"), [""; 0]);
    check(&[&followed("'s3://absent/'", &right), &to]).ends(1, &[]).says(&[
        "source `in`",
        "s3://absent",
        "404 NoSuchBucket",
    ]);
    let refused = check(&[SOURCE, &sink(&format!("path = 's3://data/out/', {wrong}"))]);
    refused.ends(1, &[]).says(&["sink `out`", "403 SignatureDoesNotMatch"]);
    assert!(!refused.stderr.contains("wrong-secret"));
    let temporary = right.replace(" }", ", session_token = 'made-up', region = 'eu-west-1' }");
    check(&[&followed("'s3://data/'", &temporary), &to]).ends(1, &[]).says(&["403"]);
    for (lines, phrase) in [
        (
            [
                &followed("'s3://data/in/'", &right),
                &sink(&format!("path = 's3://data/in/more/', {right}")),
            ],
            "would read what this sink writes",
        ),
        ([&followed("['s3://data/a', 'b']", &right), &to], "all local, or all in one bucket"),
        ([&followed("'s3://data/a/../b'", &right), &to], "cannot have `//`"),
        ([&followed("'s3://data/a**'", &right), &to], "not a valid glob"),
        ([&followed("'s3:///a'", &right), &to], "no bucket's name"),
        (
            [
                &followed(
                    "'s3://data/'",
                    &right.replace("', access_key_id", "/jobs', access_key_id"),
                ),
                &to,
            ],
            "not a server's address",
        ),
        (
            [&followed("'s3://data/'", &right.replace("secret_access_key", "sas_token")), &to],
            "needs `secret_access_key`",
        ),
        (
            [&followed("'s3://data/'", &right.replace(" }", ", anonymous = true }")), &to],
            "more than one way",
        ),
        ([&source("'in.jsonl'", "list_every = '1s'"), &to], "unless a bucket is followed"),
    ] {
        check(&lines.map(String::as_str)).ends(2, &[]).says(&[phrase]);
    }
}

#[test]
fn the_other_clouds_keys_reach_their_clients() {
    // It refuses every request, so nothing is passed on.
    let (proxy, (heard, requests)) = (HttpProxy::to(0), std::sync::mpsc::channel());
    proxy.set_rule(move |line| {
        heard.send(line.to_owned()).unwrap();
        Fate::Refused(403)
    });
    let google = r#"service_account_key = '{"private_key":"","private_key_id":"","client_email":"","disable_oauth":true}'"#;
    for (scheme, keys, request) in [
        ("az", "account = 'mine', sas_token = 'sv=1&sig=hidden'", "sig=hidden"),
        ("az", "account = 'mine', account_key = 'aGlkZGVu'", "restype=container"),
        ("gs", google, "list-type=2"),
    ] {
        let keys = format!(
            "follow = true, store = {{ endpoint = 'http://127.0.0.1:{}', {keys} }}",
            proxy.port
        );
        let job = Job::new(&[&source(&format!("'{scheme}://data/in/'"), &keys), &out("'in'")]);
        let run = Run::of(job.command(&["check", "job.toml"]).env("no_proxy", "127.0.0.1"));
        run.ends(1, &[])
            .says(&[&format!("cannot list {scheme}://data/in: the server answers 403")]);
        assert!(requests.try_recv().unwrap().contains(request) && !run.stderr.contains("hidden"));
    }
}

#[test]
fn a_lookup_and_a_guess_say_that_they_need_a_local_file() {
    let lookup = "operators.l = { type = 'lookup', input = 'in', as = 'row', key = 'k', path = 's3://data/a.jsonl' }";
    let job = Job::new(&[crate::support::SOURCE, lookup, &out("'l'")]).input(&[]);
    job.refused().says(&["a lookup cannot read from a bucket", "copy the object"]);
    let Some(minio) = Minio::running() else { return };
    minio.put("a.jsonl", numbered(0..2));
    std::fs::remove_file(job.path("job.toml")).unwrap();
    Run::of(&mut minio.command(&job, &["init", "s3://data/a.jsonl"]))
        .says(&["cannot be made from a bucket", "copy an object"]);
}
