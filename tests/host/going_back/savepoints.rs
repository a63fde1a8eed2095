//! Taking and exporting savepoints, and starting from them.

use std::fs;
use std::ops::Range;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::follow::following;
use crate::host::going_back::{
    comes_to_have, lines_of, pairing, pairs, records, retaining, to_file,
};
use crate::host::{HTTP, parsed};
use crate::support::{Host, Job, Live, Minio, SOURCE, eventually, long_or_short};

const STDOUT: &str = "type = 'stdout'";

#[test]
fn a_savepoint_is_kept_until_it_is_deleted_and_its_job_goes_back_to_it() {
    let (mut host, job) = (Host::running(), Job::new(&["name = 'job'", &to_file(1, "out.jsonl")]));
    let admin = host.admin();
    let sh = |script: &str| admin.sh(&job, script);
    sh("plimsoll deploy job.toml; plimsoll savepoints job")
        .gives(&[])
        .says(&["There are no savepoints"]);
    admin.post("job", records(0..8));
    sh("plimsoll savepoint job good").gives(&[]).says(&["job: savepoint `good`, taken at "]);
    sh("plimsoll savepoint job good").ends(1, &[]).says(&["has a savepoint `good` already"]);
    job.edit("* 1 ", "* 100 ");
    sh("plimsoll deploy job.toml").gives(&[]);
    admin.feed("job", 8..20);
    admin.pass_checkpoints("job");
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..8, 1), (8..20, 100)]));
    host.kill();
    host.start();

    job.edit("* 100 ", "* 2 ");
    sh("plimsoll deploy job.toml --from goood")
        .ends(2, &[])
        .says(&["has no savepoint `goood`", "`good`"]);
    sh("sed 's/size = 2/size = 3/' job.toml >edited.toml; plimsoll deploy edited.toml --from good")
        .ends(2, &[])
        .says(&["--drop-state pairs", "nothing was changed"]);
    sh("sed \"s/'out.jsonl'/'out.jsonl', format = 'csv'/\" job.toml >edited.toml; plimsoll deploy edited.toml --from good")
        .ends(2, &[])
        .says(&["another format", "nothing was changed"]);
    // Only the start finds that this file cannot be made, before it has cut the other back.
    let sink = r#"sinks.a = { type = "file", path = "a.jsonl", input = "pairs" }"#;
    sh(&format!("ln -s nowhere/a a.jsonl; (echo '{sink}'; cat job.toml) >edited.toml; plimsoll deploy edited.toml --from good"))
        .ends(2, &[])
        .says(&["a.jsonl", "the job is as it was before"]);
    admin.feed("job", 20..24);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..8, 1), (8..24, 100)]));

    sh("plimsoll deploy job.toml --from good").gives(&[]).says(&["version 3", "is cut back from"]);
    assert_eq!(admin.wait_until("job", "read", 24)["version"], 3);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..8, 1), (8..24, 2)]));

    sh("plimsoll stop job; plimsoll savepoint job halted").says(&["this is its newest"]);
    sh("plimsoll remove job; plimsoll savepoints job | cut -c-14")
        .says(&["its savepoints stay"])
        .gives(&["JOB  SAVEPOINT", "job  good     ", "job  halted   "]);
    sh("plimsoll savepoint job good --delete").gives(&[]).says(&["`good` is deleted"]);
    assert_eq!(
        sh("plimsoll savepoints --json").pick(&[
            "/savepoints/0/name",
            "/savepoints/0/version",
            "/savepoints/1"
        ]),
        ["halted 3"]
    );
    let audit = fs::read_to_string(host.data().join("audit.jsonl")).unwrap();
    for fact in [
        r#""action":"savepoint""#,
        r#""action":"savepoint_delete""#,
        r#""started_from":{"savepoint":"#,
    ] {
        assert!(audit.contains(fact), "{fact} is not in {audit}");
    }
}

#[test]
fn another_job_takes_the_state_on_this_host_or_another_and_leaves_the_first_alone() {
    let (host, other) = (Host::running(), Host::running());
    let job = Job::new(&[&to_file(1, "out.jsonl")])
        .file("twin.toml", to_file(2, "twin.jsonl"))
        .file("moved.toml", format!("name = 'job'\n{}", to_file(3, "moved.jsonl")));
    let (admin, there) = (host.admin(), other.tenant("acme", json!({"root": job.path("")})));
    admin.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    admin.post("job", records(0..8));
    admin
        .sh(&job, "plimsoll savepoint job s --out exported/s")
        .gives(&[])
        .says(&["exported to exported/s"]);
    admin
        .sh(&job, "plimsoll savepoint job s --out exported/s")
        .ends(2, &[])
        .says(&["is there already"]);
    admin
        .sh(&job, "plimsoll savepoint job s --out again; diff -r again exported/s")
        .gives(&[])
        .says(&["it was there already"]);
    admin.feed("job", 8..12);

    admin
        .sh(&job, "plimsoll deploy twin.toml --from s")
        .says(&["twin: running, version 1", "another job's state"]);
    there
        .sh(&job, "plimsoll deploy job.toml --from exported/s")
        .ends(2, &[])
        .says(&["would empty"]);
    assert_eq!(there.get("jobs"), json!({"jobs": []}));
    there
        .sh(&job, "plimsoll deploy moved.toml --from exported/s")
        .says(&["job: running, version 1"]);
    admin.feed("twin", 20..26);
    there.feed("job", 30..36);
    let earlier = pairs(&[(0..8, 1)]).len();
    comes_to_have(&job, "twin.jsonl", &pairs(&[(0..8, 1), (20..26, 2)])[earlier..]);
    comes_to_have(&job, "moved.jsonl", &pairs(&[(0..8, 1), (30..36, 3)])[earlier..]);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..12, 1)]));
    assert!(!host.said().contains("lost") && !other.said().contains("lost"));

    admin.savepoint("twin", "s");
    let third = pairing(HTTP, 1, STDOUT);
    admin.try_deploy_with("third", &third, json!({"from": "s"})).refuses(422, "as in `job:s`");
    admin.try_deploy_with("third", &third, json!({"from": "twin:s"})).is(200);
    admin.post("third", records(40..46));
    let all = pairs(&[(0..8, 1), (20..26, 2), (40..46, 1)]);
    assert_eq!(admin.results("third", 3), parsed(&all[all.len() - 3..]));

    // Uploaded, the job's own savepoint is still a rewind.
    admin
        .sh(&job, "sed -i 's/\\* 1 /* 5 /' job.toml; plimsoll deploy job.toml --from again")
        .says(&["is cut back"]);
    admin.wait_until("job", "read", 12);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..8, 1), (8..12, 5)]));
}

#[test]
fn state_in_files_is_shared_on_the_host_and_counts_towards_the_disk_ceiling() {
    let keys = |numbers: std::ops::Range<usize>| {
        String::from_iter(
            numbers.map(|k| format!("{{\"k\":\"a key that is long {k}\",\"v\":{k}}}\n")),
        )
    };
    let (host, job) = (Host::running(), Job::new(&[&pairing(HTTP, 1, STDOUT)]));
    let (acme, small) =
        (host.tenant("acme", json!({})), host.tenant("small", json!({"max_disk_bytes": 100_000})));
    acme.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    acme.post("job", keys(0..8000));
    acme.wait_until("job", "read", 8000);
    acme.ask("POST", "jobs/job/stop", "").is(200);
    let used = || acme.disk_bytes();
    let (before, bytes) = (used(), acme.savepoint("job", "one")["bytes"].as_u64().unwrap());
    let with_one = used();
    acme.sh(&job, "plimsoll savepoint job two --out two; ls two | grep -c ^state-").gives(&["1"]);
    assert!(
        bytes > 130_000 && with_one >= before + bytes && used() == with_one,
        "{before} {bytes} {with_one}"
    );

    small.sh(&job, "plimsoll deploy job.toml --from two").ends(1, &[]).says(&["`disk`"]);
    assert_eq!(small.disk_bytes(), 0);
    acme.sh(&job, "plimsoll remove job; plimsoll savepoint job one --delete; plimsoll savepoint job two --delete").gives(&[]);
    assert_eq!(used(), 0);
    acme.sh(
        &job,
        "(echo 'parallelism = 3'; cat job.toml) >wide.toml; plimsoll deploy wide.toml --from two",
    )
    .gives(&[]);
    acme.post("wide", keys(7000..7001));
    assert_eq!(acme.results("wide", 1), [json!({"k": "a key that is long 7000", "total": 14000})]);
}

#[test]
fn a_run_starts_from_an_export_with_or_without_checkpoints_and_goes_back_only_once() {
    let source = following("in.log");
    let host = Host::running();
    let job = Job::new(&[&pairing(&source, 1, STDOUT)]).file("in.log", records(0..8));
    host.admin().sh(&job, "plimsoll deploy job.toml").gives(&[]);
    host.admin().wait_until("job", "read", 8);
    host.admin()
        .sh(&job, "plimsoll savepoint job s --out s; plimsoll remove job; cksum s/* >sums")
        .gives(&[]);
    job.append("in.log", &records(8..12));
    let (earlier, all) = (pairs(&[(0..8, 1)]).len(), pairs(&[(0..18, 1)]));
    let mut live = Live::with_arguments(&job, &["--from", "s"]);
    live.gives(&[&all[earlier], &all[earlier + 1], &all[earlier + 2]]);
    live.kill();

    job.edit(STDOUT, "type = 'file', path = 'out.jsonl'");
    let flags = ["--from", "s", "--checkpoint-dir", "state", "--checkpoint-every", "20ms"];
    let mut live = Live::with_arguments(&job, &flags);
    live.wait_for_checkpoint(&job, "read to line 12");
    live.kill();
    job.append("in.log", &records(12..18));
    job.edit("* 1 ", "* 2 ");
    let mut live = Live::with_arguments(&job, &flags);
    live.wait_for_checkpoint(&job, "read to line 18");
    live.stop().says(&["has started from s before, so it goes on"]);
    assert_eq!(lines_of(&job, "out.jsonl"), pairs(&[(0..12, 1), (12..18, 2)])[earlier..]);

    let mut live = Live::with_arguments(&job, &[&flags[..], &["--fresh"]].concat());
    live.wait_until_it_says("resuming from");
    let again = pairs(&[(0..8, 1), (8..18, 2)]);
    eventually("the file", || lines_of(&job, "out.jsonl") == again[earlier..]);
    live.stop();
    job.sh("plimsoll run job.toml --from s --checkpoint-dir other")
        .ends(2, &[])
        .says(&["would empty"]);
    job.sh("plimsoll run job.toml --from nowhere")
        .ends(2, &[])
        .says(&["cannot start from nowhere"]);
    job.sh("cksum s/* | cmp - sums").gives(&[]);
}

#[test]
fn a_run_goes_back_to_a_copy_of_its_own_checkpoints_and_never_takes_another_jobs_place() {
    let job = Job::new(&[&pairing(SOURCE, 1, "type = 'file', path = 'out.jsonl'")])
        .file("in.jsonl", records(0..40));
    job.stop_after(8).sh("cp -r state copy").gives(&[]);
    let kept = lines_of(&job, "out.jsonl").len();
    job.resume(&[]).gives(&[]);
    assert_eq!(lines_of(&job, "out.jsonl"), pairs(&[(0..40, 1)]));
    job.edit("'out.jsonl'", "'out.jsonl', format = 'csv'")
        .resume(&["--from", "copy"])
        .ends(2, &[])
        .says(&["another format"]);
    job.edit(", format = 'csv'", "").resume(&[]).says(&["finished in an earlier run"]);

    job.edit("* 1 ", "* 0 ").resume(&["--from", "copy"]).says(&["is cut back"]);
    let lines = lines_of(&job, "out.jsonl");
    let cut = (0..40).find(|&cut| pairs(&[(0..cut, 1), (cut..40, 0)]) == lines).unwrap();
    assert!(pairs(&[(0..cut, 1)]).len() == kept && (1..20).contains(&cut), "{cut}");
    job.sh("plimsoll run job.toml --checkpoint-dir other; plimsoll run job.toml --checkpoint-dir other --from copy")
        .ends(2, &[])
        .says(&["has the checkpoints of another job"]);
}

/// A job that has read 8,000 keys into state files, with checkpoints in `place`. Each key's second record then comes.
/// Returns the results of those.
fn halfway(command: impl Fn(&Job, &[&str]) -> Command, place: &str) -> (Job, String) {
    let key = |v: usize| format!("\"k\":\"a key that is long {}\"", v % 8000);
    let input = |numbers: Range<usize>| {
        String::from_iter(numbers.map(|v| format!("{{{},\"v\":{v}}}\n", key(v))))
    };
    let job = Job::new(&[&pairing("sources.in.type = 'stdin'", 1, STDOUT)]);
    let mut live = Live::of(command(&job, &["run", job.main, "--checkpoint-dir", place]));
    live.send(&(input(0..8000) + "{\"k\":0,\"v\":0}\n{\"k\":0,\"v\":0}"));
    live.gives(&[r#"{"k":0,"total":0}"#]);
    live.stop().gives(&[]);
    let rest = (0..8000).map(|v| format!("{{{},\"total\":{}}}\n", key(v), 2 * v + 8000));
    job.edit("sources.in.type = 'stdin'", SOURCE);
    (job.file("in.jsonl", input(8000..16_000)), rest.collect())
}

#[test]
fn several_processes_start_from_a_savepoint_if_they_keep_checkpoints() {
    let (job, rest) = halfway(Job::command, "s");
    assert!(job.names_in("s").iter().any(|name| name.starts_with("state-")));
    let flags = ["--from", "s", "--drop-state", "in", "--checkpoint-dir", "state"];
    job.run_on_processes(2, &flags[..4]).ends(2, &[]).says(&["add --checkpoint-dir"]);
    let run = job.run_on_processes(3, &flags);
    assert!(run.stdout == rest, "{}", run.stderr);
}

#[test]
fn a_savepoint_and_the_new_checkpoints_can_each_be_in_a_bucket() {
    let Some(minio) = Minio::running() else { return };
    let (job, rest) = halfway(|job, arguments| minio.command(job, arguments), "s3://jobs/s");
    for more in [&[][..], &["--checkpoint-dir", "state"], &["--checkpoint-dir", "s3://jobs/new"]] {
        let run =
            minio.run(&job, &[&["--from", "s3://jobs/s", "--drop-state", "in"], more].concat());
        assert!(run.stdout == rest, "{}", run.stderr);
    }
}

#[test]
fn a_run_retains_checkpoints_and_goes_back_to_one_of_them() {
    let text = pairing(&following("in.log"), 1, "type = 'file', path = 'out.jsonl'");
    let job = Job::new(&[&retaining(&text)]).file("in.log", records(0..8));
    let mut live = Live::resume(&job, 2);
    live.wait_for_checkpoint(&job, "read to line 8");
    live.stop();
    let (mut live, kept) = (Live::resume(&job, 2), job.checkpoints().pop().unwrap());
    for end in 9..14 {
        job.append("in.log", &records(end - 1..end));
        live.wait_for_checkpoint(&job, &format!("read to line {end}"));
    }
    live.stop();
    // Thinning may have taken that one, but never the oldest.
    let (kept, cut) = if job.checkpoints().contains(&kept) {
        (kept, 8)
    } else {
        (job.checkpoints().remove(0), 0)
    };
    job.edit("* 1 ", "* 2 ");
    let _live = Live::with_arguments(
        &job,
        &["--checkpoint-dir", "state", "--from", &format!("state/{kept}")],
    );
    eventually("the file", || lines_of(&job, "out.jsonl") == pairs(&[(0..cut, 1), (cut..13, 2)]));
}

#[test]
fn after_kills_each_savepoint_that_was_acknowledged_is_there_and_all_that_are_there_are_whole() {
    let (mut host, mut random) = (Host::running(), fastrand::Rng::with_seed(5));
    let text = pairing(HTTP, 1, STDOUT);
    host.admin().deploy("j", &text);
    host.admin().post("j", records(0..8));
    let mut acknowledged = vec![host.admin().savepoint("j", "first")["name"].clone()];
    for kill in 0..long_or_short(100, 6) {
        let client = host.admin();
        let taking = std::thread::spawn(move || {
            let take = |n| {
                client
                    .try_ask("PUT", &format!("jobs/j/savepoints/gone{kill}-{n}"), &[], b"")?
                    .is(200);
                client
                    .try_ask("DELETE", &format!("jobs/j/savepoints/gone{kill}-{n}"), &[], b"")?
                    .is(204);
                let kept =
                    client.try_ask("PUT", &format!("jobs/j/savepoints/s{kill}-{n}"), &[], b"")?;
                Some(kept.is(200)["name"].clone())
            };
            Vec::from_iter((0..3).map_while(take))
        });
        std::thread::sleep(Duration::from_millis(random.u64(..60)));
        host.kill();
        acknowledged.extend(taking.join().unwrap());
        host.start();
    }
    let (admin, expected) = (host.admin(), parsed(&pairs(&[(0..12, 1)])[3..]));
    let listed = admin.get("savepoints")["savepoints"].as_array().unwrap().clone();
    let listed: Vec<_> = listed.iter().map(|savepoint| &savepoint["name"]).collect();
    assert!(
        acknowledged.iter().all(|name| listed.contains(&name)) && !host.said().contains("left out")
    );
    for name in listed {
        admin.try_deploy_with("twin", &text, json!({"from": name})).is(200);
        admin.post("twin", records(8..12));
        assert_eq!(admin.results("twin", 3), expected);
        admin.ask("DELETE", "jobs/twin", "").is(204);
    }
}

#[test]
fn a_job_that_has_finished_goes_back_and_finishes_again() {
    let text = |factor| retaining(&pairing(SOURCE, factor, "type = 'file', path = 'out.csv'"));
    let (host, job) = (Host::running(), Job::new(&[&text(1)]).file("in.jsonl", records(0..6)));
    let admin = host.admin();
    admin.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    admin.wait_until("job", "state", "finished");
    admin.sh(&job, "plimsoll savepoint job end --out end").gives(&[]);
    admin.sh(job.edit("* 1 ", "* 2 "), "plimsoll deploy job.toml").gives(&[]);
    admin.wait_until("job", "state", "finished");
    assert_eq!(job.read("out.csv"), "k,total\n0,3\n1,5\n2,7\n");
    admin.sh(&job, "plimsoll rewind job --to checkpoint:1").says(&["rewound"]);
    admin.wait_until("job", "state", "finished");
    assert_eq!(job.read("out.csv"), "k,total\n0,6\n1,10\n2,14\n");

    fs::write(job.path("job.toml"), pairing(SOURCE, 1, STDOUT).replace("in.jsonl", "*.jsonl"))
        .unwrap();
    job.append("more.jsonl", &records(6..12));
    job.sh("plimsoll run job.toml --from end").gives(&[
        r#"{"k":0,"total":15}"#,
        r#"{"k":1,"total":17}"#,
        r#"{"k":2,"total":19}"#,
    ]);
}

#[test]
fn a_version_that_fails_after_a_file_was_cut_back_leaves_the_old_code_at_the_savepoint() {
    let (host, job) = (Host::running(), Job::new(&[&to_file(1, "out.jsonl")]));
    let admin = host.admin();
    let sh = |script: &str| admin.sh(&job, script);
    sh("plimsoll deploy job.toml").gives(&[]);
    admin.feed("job", 0..8);
    admin.savepoint("job", "s");
    admin.feed("job", 8..20);
    let unwritable = "\nsinks.z = { type = 'file', input = 'pairs', path = 'link.jsonl' }";
    std::fs::write(job.path("job.toml"), to_file(100, "out.jsonl") + unwritable).unwrap();
    sh("ln -s nowhere/z.jsonl link.jsonl; plimsoll deploy job.toml --from s")
        .ends(1, &[])
        .says(&["cannot write to", "the job has gone back, with the code that it had"]);
    admin.post("job", records(20..26));
    assert_eq!(admin.wait_until("job", "read", 26)["version"], 1);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..26, 1)]));
}
