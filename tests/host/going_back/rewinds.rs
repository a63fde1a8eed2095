//! `retain` and `rewind`.

use std::fs;
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};

use crate::follow::following;
use crate::host::going_back::{
    KEYS, comes_to_have, lines_of, pairing, pairs, records, retaining, to_file,
};
use crate::host::upgrades::{assert_unbroken, numbered, probing};
use crate::host::{HTTP, parsed};
use crate::support::{Client, Host, Job, Service, eventually, lacks_program, long_or_short, reply};

/// The time of a checkpoint that has all that the job has read. Only `retain` keeps it.
fn mark(client: &Client, job: &str) -> String {
    let time = client.savepoint(job, "mark")["taken_at"].as_str().unwrap().to_owned();
    client.ask("DELETE", &format!("jobs/{job}/savepoints/mark"), "").is(204);
    time
}

#[test]
fn a_rewind_with_mended_code_leaves_the_file_that_the_mended_code_would_have_written() {
    let (host, job) = (Host::running(), Job::new(&[&retaining(&to_file(1, "out.jsonl"))]));
    let admin = host.admin();
    let sh = |script: &str| admin.sh(&job, script);
    sh("plimsoll deploy job.toml").gives(&[]);
    admin.feed("job", 0..50);
    let time = mark(&admin, "job");
    sh("sed -i 's/\\* 1 /* 100 /' job.toml; plimsoll deploy job.toml").gives(&[]);
    admin.feed("job", 50..120);
    admin.pass_checkpoints("job");
    sh("sed -i 's/\\* 100 /* 2 /' job.toml; plimsoll deploy job.toml").gives(&[]);
    admin.feed("job", 120..130);
    let wrong = pairs(&[(0..50, 1), (50..120, 100), (120..130, 2)]);
    comes_to_have(&job, "out.jsonl", &wrong);

    let (earlier, mended) = (pairs(&[(0..50, 1)]), pairs(&[(0..50, 1), (50..130, 2)]));
    let bytes = |lines: &[String]| lines.iter().map(|line| line.len() + 1).sum::<usize>();
    let cut = format!(
        "  sink `out`: file `out.jsonl` is cut back from {} to {} bytes, and written again from there",
        bytes(&wrong),
        bytes(&earlier)
    );
    sh(&format!("plimsoll rewind job --to {time} --dry-run | grep sink")).gives(&[&cut]);
    if !lacks_program("script --version") {
        let asked =
            sh(&format!("echo n | script -qec 'plimsoll rewind job --to {time}' /dev/null"));
        assert!(
            asked.status == 1
                && asked.stdout.contains("Go on? [y/N]")
                && asked.stdout.contains(&cut),
            "{}",
            asked.stdout
        );
    }
    assert_eq!(
        (lines_of(&job, "out.jsonl"), &admin.get("jobs/job")["version"]),
        (wrong.clone(), &json!(3))
    );
    sh(&format!("plimsoll rewind job --to {time} | grep sink"))
        .gives(&[&cut])
        .says(&["running as version 4"]);
    admin.wait_until("job", "read", 130);
    comes_to_have(&job, "out.jsonl", &mended);
    let shown = [&wrong[..], &mended[earlier.len()..]].concat();
    assert_eq!(admin.results("job", shown.len()), parsed(&shown));

    // The wrong version's checkpoints have gone with its results.
    let kept = admin.get("jobs/job/savepoints")["checkpoints"].as_array().unwrap().clone();
    assert!(kept.iter().all(|each| each["version"] == 1 || each["version"] == 4), "{kept:?}");
    sh("plimsoll rewind job --to 2h")
        .ends(2, &[])
        .says(&["has no checkpoint as old as", "its oldest is of"]);
    sh("plimsoll rewind job --to 2999-01-01").ends(2, &[]).says(&["has not come yet"]);
    sh("plimsoll rewind job --to yesterday").ends(2, &[]).says(&["neither a time nor a savepoint"]);
    assert_eq!(
        sh("plimsoll rewind job --to 1ms --yes --json").pick(&[
            "/version",
            "/sinks/0/effect",
            "/new_version"
        ]),
        ["4 cut_back 5"]
    );
    admin.wait_until("job", "read", 130);
    comes_to_have(&job, "out.jsonl", &mended);
    sh("plimsoll rollback job").says(&["it runs what version 2 ran"]);
    assert_eq!(
        fs::read_to_string(host.data().join("audit.jsonl"))
            .unwrap()
            .matches(r#""action":"rewind""#)
            .count(),
        2
    );
}

#[test]
fn a_script_retains_checkpoints_for_as_long_as_it_says_and_then_lets_the_posts_go() {
    let script = |time: &str| {
        format!(
            "SET 'checkpoint.retain' = '{time}'; CREATE TABLE `in` (v INT) WITH ('connector' = 'http'); SELECT v FROM `in`"
        )
    };
    let host = Host::running();
    let (admin, posts) = (host.admin(), host.data().join("tenants/admin/jobs/j/sources/in"));
    let oldest =
        || admin.get("jobs/j/savepoints")["checkpoints"][0]["checkpoint"].as_u64().unwrap();
    let has_first_post = || posts.join(format!("{:020}.posts", 0)).exists();
    admin.deploy("j", &script("1h"));
    admin.feed("j", 0..5);
    admin.pass_checkpoints("j");
    assert!(oldest() == 1 && has_first_post());
    admin.deploy("j", &script("1ms"));
    admin.pass_checkpoints("j");
    assert!(oldest() > 1 && !has_first_post());
}

#[test]
fn a_rewind_is_refused_if_posts_or_followed_files_are_gone_or_the_sinks_file_was_edited() {
    let (host, job) = (Host::running(), Job::new(&[]).file("in.log", records(0..8)));
    let acme = host.tenant("acme", json!({"root": job.path(""), "max_disk_bytes": 4_000_000}));
    let rewind =
        |name: &str, more: &str| acme.ask("POST", &format!("jobs/{name}/rewind?to=s{more}"), "");
    acme.deploy("posted", &pairing(HTTP, 1, "type = 'stdout'"));
    acme.post("posted", records(0..8));
    acme.savepoint("posted", "s");
    acme.post("posted", format!("{{\"k\":9,\"v\":1,\"filler\":\"{}\"}}", "x".repeat(300_000)));
    acme.pass_checkpoints("posted");
    rewind("posted", "").refuses(422, "the posts since have been deleted");
    rewind("posted", "&drop_state=in").is(200);
    acme.post("posted", "{\"k\":9,\"v\":1}\n".to_owned() + &records(8..12));
    assert_eq!(acme.results("posted", 6), parsed(&pairs(&[(0..12, 1)])));

    acme.deploy("followed", &pairing(&following("in.log"), 1, "type = 'file', path = 'out.jsonl'"));
    acme.wait_until("followed", "read", 8);
    acme.savepoint("followed", "s");
    job.append("in.log", &records(8..12));
    fs::rename(job.path("in.log"), job.path("in.log.1")).unwrap();
    job.append("in.log", &records(12..18));
    acme.wait_until("followed", "read", 18);
    acme.ask("POST", "jobs/followed/stop", "").is(200);
    fs::rename(job.path("in.log.1"), job.path(".away")).unwrap();
    fs::copy(job.path(".away"), host.folder.path().join("away")).unwrap();
    fs::remove_file(job.path(".away")).unwrap();
    rewind("followed", "").refuses(422, "in.log has been rotated away or deleted");
    fs::copy(host.folder.path().join("away"), job.path("in.log.1")).unwrap();
    job.sh("touch -d '1 minute ago' in.log.1; cp out.jsonl kept; sed -i 1d out.jsonl").gives(&[]);
    rewind("followed", "").refuses(422, "so it cannot be cut back");
    fs::rename(job.path("kept"), job.path("out.jsonl")).unwrap();
    acme.deploy("followed", &pairing(&following("in.log"), 2, "type = 'file', path = 'out.jsonl'"));
    rewind("followed", "").is(200);
    acme.wait_until("followed", "read", 18);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..8, 1), (8..18, 2)]));
}

#[test]
fn closed_parts_stay_and_they_and_a_webhook_get_the_results_again_and_a_newer_file_starts_empty() {
    let (host, job, service) = (Host::running(), Job::new(&[]), Service::start(|_| reply(200, "")));
    let sinks = format!(
        "sinks.hook = {{ type = 'webhook', input = 'pairs', url = '{}' }}
         sinks.parts = {{ type = 'file', input = 'pairs', path = 'parts/', roll = '1ms' }}",
        service.url()
    );
    let deploy = |factor, more: &str| {
        let text = [
            &pairing(HTTP, factor, "type = 'file', path = 'rolled/out.jsonl', roll = '1B'"),
            &*sinks,
            more,
        ]
        .join("\n");
        host.admin().try_deploy_with("j", &text, json!({"folder": job.path("")})).is(200);
    };
    let admin = host.admin();
    deploy(1, "");
    admin.feed("j", 0..8);
    admin.savepoint("j", "s");
    admin.feed("j", 8..12);
    admin.pass_checkpoints("j");
    deploy(2, "sinks.newer = { type = 'file', input = 'pairs', path = 'newer.jsonl' }");
    admin.feed("j", 12..18);
    admin.pass_checkpoints("j");
    let plan = admin.ask("POST", "jobs/j/rewind?to=s", "").is(200);
    let mut effects: Vec<_> = plan["sinks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| format!("{} {}", each["sink"], each["effect"]).replace('"', ""))
        .collect();
    effects.sort();
    assert_eq!(effects, ["hook repeats", "newer cut_back", "out repeats", "parts repeats"]);
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);

    let again = pairs(&[(0..8, 1), (8..18, 2)]).split_off(pairs(&[(0..8, 1)]).len());
    let all = [pairs(&[(0..12, 1), (12..18, 2)]), again.clone()].concat();
    for folder in ["rolled", "parts"] {
        let parts = job.names_in(folder).into_iter().filter(|name| !name.starts_with(['.', '_']));
        assert_eq!(
            Vec::from_iter(parts.flat_map(|name| lines_of(&job, &format!("{folder}/{name}")))),
            all
        );
    }
    assert_eq!(lines_of(&job, "newer.jsonl"), again);
    let asked: Vec<_> =
        service.asked().into_iter().filter(|asked| asked.method == "POST").collect();
    let keys: std::collections::BTreeSet<_> =
        asked.iter().map(|asked| &asked.headers["idempotency-key"]).collect();
    let sorted = |mut values: Vec<Value>| {
        values.sort_by_key(Value::to_string);
        values
    };
    let bodies = asked.iter().map(|asked| asked.body.parse().unwrap()).collect();
    assert_eq!((sorted(bodies), keys.len()), (sorted(parsed(&all)), all.len()));
}

#[test]
fn after_kills_among_rewinds_the_file_is_that_of_one_pass() {
    let (mut host, job) = (Host::running(), Job::new(&[]));
    let (admin, mut random) = (host.admin(), fastrand::Rng::with_seed(7));
    let deploy = |factor| {
        let text =
            format!("checkpoint.every = '5ms'\n{}", retaining(&to_file(factor, "out.jsonl")));
        admin.try_deploy_with("j", &text, json!({"folder": job.path("")})).is(200)
    };
    deploy(1);
    admin.feed("j", 0..50);
    admin.savepoint("j", "s");
    deploy(100);
    admin.feed("j", 50..100);
    deploy(2);
    let started = std::time::Instant::now();
    admin.ask("POST", "jobs/j/rewind?to=s", "").is(200);
    let (usual, kills) = (started.elapsed().as_micros() as u64, long_or_short(200, 12));
    for kill in 0..kills {
        host.admin().post("j", records(100 + 5 * kill..105 + 5 * kill));
        let client = host.admin();
        let rewinding = std::thread::spawn(move || {
            client.try_ask("POST", "jobs/j/rewind?to=s", &[], b"").map(|answer| answer.is(200))
        });
        std::thread::sleep(Duration::from_micros(random.u64(..usual * 5 / 4)));
        host.kill();
        let answered =
            rewinding.join().unwrap().map_or(0, |answer| answer["new_version"].as_u64().unwrap());
        host.start();
        assert!(
            host.admin().wait_until("j", "state", "running")["version"].as_u64().unwrap()
                >= answered
        );
    }
    let (admin, end) = (host.admin(), 100 + 5 * kills);
    assert_eq!(admin.ask("POST", "jobs/j/stop?drain=true", "").is(200)["read"], end);
    assert_eq!(lines_of(&job, "out.jsonl"), pairs(&[(0..50, 1), (50..end, 2)]));
    eventually("a tidy folder", || !host.data().join("tenants/admin/jobs/j/going-back").exists());
}

#[test]
fn windows_timers_and_guests_state_go_back_together_even_to_another_parallelism() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    let deploy = |workers: usize| {
        let text = probing(0).replace("type = \"stdout\"", "type = 'file', path = 'out.jsonl'");
        let text = format!("parallelism = {workers}\n{}", retaining(&text));
        admin.try_deploy_with("j", &text, json!({"folder": job.path("")})).is(200)
    };
    deploy(1);
    admin.post("j", numbered(0..45));
    let time = mark(&admin, "j");
    admin.post("j", numbered(45..80));
    deploy(3);
    // The final watermark is taken back too.
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    admin.ask("POST", &format!("jobs/j/rewind?to={time}"), "").is(200);
    admin.post("j", numbered(80..100));
    assert_eq!(admin.ask("POST", "jobs/j/stop?drain=true", "").is(200)["read"], 100);
    assert_unbroken(&parsed(&lines_of(&job, "out.jsonl")), 100);
}

#[test]
fn an_aggregate_that_was_added_since_is_null_only_in_the_windows_that_were_open_at_that_point() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let (admin, text) = (host.admin(), to_file(1, "out.jsonl"));
    let deploy =
        |text: &str| admin.try_deploy_with("j", text, json!({"folder": job.path("")})).is(200);
    deploy(&text);
    admin.feed("j", 0..1);
    admin.savepoint("j", "s");
    admin.feed("j", 1..6);
    deploy(&text.replace("'sum(v)'", "'sum(v)', top = 'max(v)'"));
    admin.ask("POST", "jobs/j/rewind?to=s", "").is(200);
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    let pair = |k: u8, total: u8, top: Option<u8>| json!({"k": k, "total": total, "top": top});
    assert_eq!(
        parsed(&lines_of(&job, "out.jsonl")),
        [pair(0, 3, None), pair(1, 5, Some(4)), pair(2, 7, Some(5))]
    );
}

#[test]
fn a_rewind_is_refused_for_a_followed_file_that_came_later_and_would_not_be_found_again() {
    let (host, job) = (Host::running(), Job::new(&[]).file("in.log", ""));
    let admin = host.admin();
    let text = pairing(&following("in.log"), 1, "type = 'file', path = 'out.jsonl'");
    admin.try_deploy_with("j", &text, json!({"folder": job.path("")})).is(200);
    admin.savepoint("j", "s");
    let rewind = || admin.ask("POST", "jobs/j/rewind?to=s", "");
    let read = |numbers: Range<usize>| {
        job.append("in.log", &records(numbers.clone()));
        admin.wait_until("j", "read", numbers.end);
        admin.pass_checkpoints("j");
    };

    // Only a job that has seen the file move knows it under this name.
    read(0..6);
    fs::rename(job.path("in.log"), job.path("in.1")).unwrap();
    read(6..12);
    rewind().refuses(422, "has been rotated away or deleted");
    fs::rename(job.path("in.1"), job.path("in.log.1")).unwrap();
    job.sh("touch -d '2 minutes ago' in.log.1").gives(&[]);

    // The job forgets a file that was emptied, and a restart does not bring it back.
    job.sh(": > in.log").gives(&[]);
    read(12..18);
    eventually("a checkpoint without the file", || {
        admin.pass_checkpoints("j");
        job.sh(&format!("grep -rqa '\"gone\":1' {}", host.data().display())).status == 0
    });
    admin.ask("POST", "jobs/j/stop", "").is(200);
    admin.ask("POST", "jobs/j/start", "").is(200);
    admin.pass_checkpoints("j");
    rewind().refuses(422, "in.log has been rotated away or deleted");
    assert_eq!(lines_of(&job, "out.jsonl"), pairs(&[(0..18, 1)]));

    fs::rename(job.path("in.log.1"), job.path("in.log.2")).unwrap();
    fs::write(job.path("in.log.1"), records(6..12)).unwrap();
    job.sh("touch -d '1 minute ago' in.log.1").gives(&[]);
    rewind().is(200);
    admin.wait_until("j", "read", 18);
    comes_to_have(&job, "out.jsonl", &pairs(&[(0..18, 1)]));
}

#[test]
fn retained_checkpoints_and_posts_make_room_for_new_posts_on_a_full_disk() {
    let host = Host::running();
    let acme = host.tenant("acme", json!({"max_disk_bytes": 2_000_000}));
    acme.deploy("j", &retaining(&pairing(HTTP, 1, "type = 'stdout'")));
    // The last post needs more room than `retain` leaves by itself.
    let sizes = [100_000; 20].into_iter().chain([900_000]);
    for (v, size) in sizes.enumerate() {
        let post = format!("{{\"k\":{},\"v\":{v},\"filler\":\"{}\"}}", v % KEYS, "x".repeat(size));
        eventually("room for a post", || {
            acme.ask("POST", "jobs/j/sources/in", &*post).status == 200
        });
        acme.wait_until("j", "read", v + 1);
        mark(&acme, "j");
    }
    let expected = pairs(&[(0..21, 1)]);
    assert_eq!(acme.results("j", expected.len()), parsed(&expected));
    assert_eq!(acme.get("jobs/j")["restarts"], 0);
    acme.ask("POST", "jobs/j/rewind?to=checkpoint:1", "").refuses(409, "no whole checkpoint 1");
}

#[test]
fn a_rewind_is_refused_if_a_file_that_was_read_since_has_been_deleted_or_edited() {
    let (host, job) = (Host::running(), Job::new(&[]).file("1.jsonl", records(0..6)));
    let admin = host.admin();
    let read = |count: usize| {
        let source = "sources.in = { type = 'file', path = '*.jsonl' }";
        let text = pairing(source, 1, "type = 'file', path = 'out.ndjson'");
        admin.try_deploy_with("j", &text, json!({"folder": job.path("")})).is(200);
        assert_eq!(admin.wait_until("j", "state", "finished")["read"], count);
    };
    let rewind = || admin.ask("POST", "jobs/j/rewind?to=s", "");
    read(6);
    admin.savepoint("j", "s");
    job.append("2.jsonl", &records(6..12));
    read(12);
    fs::remove_file(job.path("2.jsonl")).unwrap();
    rewind().refuses(422, "2.jsonl has been deleted");
    job.append("2.jsonl", &records(6..9));
    rewind().refuses(422, "2.jsonl has shrunk");
    job.append("2.jsonl", &records(9..12));
    rewind().is(200);
    admin.wait_until("j", "state", "finished");
    assert_eq!(lines_of(&job, "out.ndjson"), pairs(&[(0..12, 1)]));

    // Later versions never see the two files, of which only the second is needed.
    job.append("3.jsonl", &records(12..18));
    job.sh("rm 1.jsonl; mv 2.jsonl 2.away").gives(&[]);
    read(18);
    admin.savepoint("j", "later");
    job.append("4.jsonl", &records(18..24));
    read(24);
    rewind().refuses(422, "2.jsonl has been deleted");
    admin.ask("POST", "jobs/j/rewind?to=later", "").is(200);
    admin.wait_until("j", "state", "finished");
    job.append("2.jsonl", &records(30..40));
    rewind().refuses(422, "2.jsonl was ");
    fs::rename(job.path("2.away"), job.path("2.jsonl")).unwrap();
    rewind().is(200);
    assert_eq!(admin.wait_until("j", "state", "finished")["read"], 24);
}

#[test]
fn a_rewind_tells_files_by_their_bytes_whatever_has_run_since() {
    let (host, job) =
        (Host::running(), Job::new(&[]).file("a.jsonl", "1\n").file("b.jsonl", "2\n"));
    let admin = host.admin();
    let run = |glob: &str| {
        let text = format!(
            "sources.in = {{ type = 'file', path = '{glob}.jsonl' }}
             sinks.out = {{ type = 'file', input = 'in', path = 'out.ndjson' }}"
        );
        admin.try_deploy_with("j", &text, json!({"folder": job.path("")})).is(200);
        admin.wait_until("j", "state", "finished");
    };
    let rewind = || admin.ask("POST", "jobs/j/rewind?to=s", "");
    let rewinds_to = |lines: &[&str]| {
        rewind().is(200);
        admin.wait_until("j", "state", "finished");
        assert_eq!(lines_of(&job, "out.ndjson"), lines);
    };
    let sh = |script: &str| _ = job.sh(script).gives(&[]);
    run("*");
    admin.savepoint("j", "s");
    // A file from before the savepoint is put back as it was.
    sh("rm b.jsonl");
    run("*");
    sh("echo 2 >b.jsonl");
    rewinds_to(&["1", "2"]);
    // Another takes its name.
    sh("rm b.jsonl");
    run("*");
    sh("echo 3 >b.jsonl");
    run("*");
    sh("mv b.jsonl away");
    rewind().refuses(422, "b.jsonl has been deleted");
    sh("mv away b.jsonl");
    rewinds_to(&["1", "2", "3"]);
    rewinds_to(&["1", "2", "3"]);
    // A later one is emptied, and then left out and deleted.
    sh("echo 4 >c.jsonl");
    run("*");
    sh(": >c.jsonl");
    run("*");
    rewind().refuses(422, "c.jsonl has shrunk");
    run("[ab]");
    sh("rm c.jsonl");
    run("*");
    rewind().refuses(422, "c.jsonl has been deleted");
}

#[test]
fn the_name_of_a_deleted_file_keeps_its_secret_and_is_no_concern_of_another_job() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let (admin, job) = (host.admin(), job.file("hidden-folder/1.jsonl", records(0..6)));
    let read = |name: &str, count: usize, from: Option<&str>| {
        let source = "sources.in = { type = 'file', path = '${secret:DIR}/*.jsonl' }";
        let more = json!({"folder": job.path(""), "from": from});
        admin.try_deploy_with(name, &pairing(source, 1, "type = 'stdout'"), more).is(200);
        assert_eq!(admin.wait_until(name, "state", "finished")["read"], count);
    };
    admin.ask("PUT", "secrets/DIR", "hidden-folder").is(200);
    read("j", 6, None);
    admin.savepoint("j", "first");
    job.append("hidden-folder/2.jsonl", &records(6..12));
    (0..3).for_each(|_| read("j", 12, None));
    fs::remove_file(job.path("hidden-folder/2.jsonl")).unwrap();
    read("j", 12, None);
    admin.ask("POST", "jobs/j/rewind?to=first", "").refuses(422, "/2.jsonl has been deleted");
    admin.savepoint("j", "second");
    read("twin", 0, Some("second"));
    admin.savepoint("twin", "own");
    admin.ask("POST", "jobs/twin/rewind?to=own", "").is(200);
    // The old folder's files are left out on purpose.
    job.sh("mkdir elsewhere; echo >elsewhere/1.jsonl").gives(&[]);
    admin.ask("PUT", "secrets/DIR", "elsewhere").is(200);
    admin.ask("POST", "jobs/j/rewind?to=first", "").is(200);
    let tenant = host.data().join("tenants/admin");
    job.sh(&format!("cd {} && ! grep -rl hidden-folder jobs savepoints", tenant.display()))
        .gives(&[]);
}
