//! The `http` source.

mod keys;
mod losses;

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::host::ECHO;
use crate::support::{Answer, Client, Host, Job, Live};

fn echoing() -> Host {
    let host = Host::running();
    host.admin().deploy("j", &format!("limits.record = '1KiB'\n{ECHO}"));
    host
}

fn post_with_key(client: &Client, key: &str, body: &str) -> Answer {
    client
        .try_ask("POST", "jobs/j/sources/in", &[("idempotency-key", key)], body.as_bytes())
        .unwrap()
}

fn segments(host: &Host) -> Vec<PathBuf> {
    let entries = fs::read_dir(host.data().join("tenants/admin/jobs/j/sources/in")).unwrap();
    let mut paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some())
        .collect();
    paths.sort();
    paths
}

#[test]
fn a_post_is_taken_whole_or_refused_whole_with_its_line() {
    let host = echoing();
    let (admin, job) = (host.admin(), Job::new(&[]));
    let post = |body: &[u8]| admin.ask("POST", "jobs/j/sources/in", body);
    assert_eq!(
        post("\u{feff}1\r\n\n  \n[2]".as_bytes()).is(200),
        json!({"accepted": 2, "repeated": false})
    );
    assert_eq!(post(b"").is(200)["accepted"], 0);
    let long = format!("3\n\n\"{}\"", "x".repeat(1024));
    for (body, line, cause) in [
        (&b"3\n{\"a\":\n"[..], 2, "ends too soon"),
        (b"\"\xff\"", 1, "UTF-8"),
        (long.as_bytes(), 3, "`record` limit of 1KiB"),
    ] {
        assert_eq!(post(body).is(400)["line"], line);
        post(body).refuses(400, cause);
    }
    post(&vec![b'\n'; (32 << 20) + 1]).refuses(413, "32MiB");
    admin
        .try_ask("POST", "jobs/j/sources/in", &[("content-encoding", "gzip")], b"3")
        .unwrap()
        .refuses(415, "compressed");
    admin.ask("POST", "jobs/j/sources/inn", "3").refuses(404, "did you mean `in`?");
    admin
        .sh(&job, "printf '3\\n4\\noops\\n' | plimsoll send j in")
        .ends(2, &[])
        .says(&["line 3 of standard input", "nothing was sent"]);
    admin.sh(&job, "printf 5 | plimsoll send j in").says(&["1 record accepted"]);
    assert_eq!(admin.results("j", 3), [json!(1), json!([2]), json!(5)]);
}

#[test]
fn a_key_counts_once_across_crashes_and_after_its_post_has_been_deleted() {
    let mut host = echoing();
    let admin = host.admin();
    let repeats = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| post_with_key(&admin, "a", "1").is(200)["repeated"] == true))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(repeats.iter().filter(|&&is_repeat| !is_repeat).count(), 1);
    post_with_key(&admin, "a", "2").refuses(422, "other records");
    post_with_key(&admin, &"k".repeat(256), "2").refuses(400, "255 bytes");
    for has_checkpoints in [false, true] {
        for _ in (0..3).filter(|_| has_checkpoints) {
            host.admin().deploy("j", ECHO);
        }
        crate::support::eventually("the post's deletion", || {
            segments(&host).iter().all(|path| path.metadata().is_ok_and(|file| file.len() == 0))
                == has_checkpoints
        });
        host.kill();
        host.start();
        assert_eq!(
            post_with_key(&host.admin(), "a", "1").is(200),
            json!({"accepted": 1, "repeated": true})
        );
    }
    post_with_key(&host.admin(), "b", "1").is(200);
    assert_eq!(host.admin().wait_until("j", "backlog_bytes", 0)["state"], "running");
    assert_eq!(host.admin().results("j", 2), [1, 1]);
}

#[test]
fn a_full_queue_says_when_to_come_back_and_send_waits_for_room() {
    let host = echoing();
    let (admin, line) = (host.admin(), format!("\"{}\"\n", "x".repeat(1021)));
    admin.ask("POST", "jobs/j/stop", "").is(200);
    (0..3).for_each(|_| admin.post("j", line.repeat(21 << 10)));
    let full = admin.ask("POST", "jobs/j/sources/in", line.repeat(1 << 10));
    assert_eq!(full.headers["retry-after"], "1");
    full.refuses(429, "64MiB of posts");
    let job = Job::new(&[]).file("more", line.repeat(2 << 10));
    let mut sending = Live::of(admin.shell(&job, "plimsoll send j in <more"));
    sending.wait_until_it_says("still trying");
    admin.ask("POST", "jobs/j/start", "").is(200);
    sending.finish().says(&["2048 records accepted"]);
    admin.wait_until("j", "written", 65 << 10);
}

#[test]
fn a_queue_holds_what_its_limit_says_and_a_refusal_says_what_waits() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("j", ECHO);
    admin.ask("POST", "jobs/j/stop", "").is(200);
    let largest = format!("\"{}\"\n", "x".repeat((1 << 20) - 3)).repeat(32);
    (0..2).for_each(|_| admin.post("j", &largest));
    // Each has a header of 28 bytes.
    admin
        .ask("POST", "jobs/j/sources/in", "1\n")
        .refuses(429, "has 67108920 bytes of posts that it has not read, and 30 more do not fit");
}

#[test]
fn send_takes_a_line_that_fills_a_post_among_others() {
    let host = Host::running();
    host.admin().deploy("j", &format!("limits.record = '32MiB'\n{ECHO}"));
    host.admin().ask("POST", "jobs/j/stop", "").is(200);
    let longest = format!("\"{}\"\n", "x".repeat((32 << 20) - 3));
    let job = Job::new(&[]).file("lines", format!("1\n{longest}2\n"));
    host.admin().sh(&job, "plimsoll send j in <lines").says(&["3 records accepted"]);
}

#[test]
fn send_posts_lines_as_they_come_and_rides_out_a_restart() {
    let (mut host, job) = (echoing(), Job::new(&[]));
    let mut sending = Live::of(host.admin().shell(&job, "exec plimsoll send j in"));
    sending.send("1");
    host.admin().results("j", 1);
    host.kill();
    sending.send("2");
    host.start();
    assert_eq!(host.admin().results("j", 2), [1, 2]);
    sending.send("three");
    sending.finish().ends(2, &[]).says(&["line 3 of standard input", "lines 1 to 2 were sent"]);
}

#[test]
fn half_a_post_is_dropped_and_damage_is_reported_and_never_read() {
    let mut host = echoing();
    host.admin().ask("POST", "jobs/j/stop", "").is(200);
    ["1", "2"].into_iter().for_each(|line| host.admin().post("j", line));
    host.kill();
    let path = segments(&host).pop().unwrap();
    let whole = fs::read(&path).unwrap();
    fs::write(&path, [&whole[..], &whole[..29]].concat()).unwrap();
    host.start();
    host.admin().post("j", "3");
    host.kill();
    assert_eq!(fs::read(&path).unwrap(), whole);

    fs::write(&path, [&whole[..58], b"7\n"].concat()).unwrap();
    host.start();
    host.admin().ask("POST", "jobs/j/start", "").is(200);
    let status = host.admin().wait_until("j", "state", "restarting");
    assert!(status["error"].as_str().unwrap().contains("is damaged at byte 30"), "{status}");
    host.stop();
    fs::write(&path, whole).unwrap();
    host.start();
    assert_eq!(host.admin().results("j", 3), [1, 2, 3]);
}

#[test]
fn a_post_that_was_taken_is_still_acknowledged_after_a_drain() {
    let host = Host::running();
    let admin = host.admin();
    let post = |key| {
        admin.try_ask("POST", "jobs/j/sources/in", &[("idempotency-key", key)], b"1").unwrap()
    };
    admin.deploy("j", ECHO);
    post("taken").is(200);
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    assert_eq!(post("taken").is(200), json!({"accepted": 1, "repeated": true}));
    post("new").refuses(409, "takes no posts");
}
