//! Acknowledged posts that the disk has lost.

use std::fs::{self, File};
use std::path::Path;

use super::{echoing, post_with_key, segments};
use crate::support::{Host, eventually};

/// Of a post with one digit: its header, the digit and the line's end.
const POST_BYTES: u64 = 30;

/// A stopped job, for which `1` to `4` wait in one file and `5` to `8` in the next. Each is its own key.
fn with_waiting_posts() -> Host {
    let mut host = echoing();
    host.admin().ask("POST", "jobs/j/stop", "").is(200);
    for digit in 1..=8 {
        if digit == 5 {
            host.stop();
            host.start();
        }
        post_with_key(&host.admin(), &digit.to_string(), &digit.to_string()).is(200);
    }
    host
}

fn cut(path: &Path, length: u64) {
    File::options().write(true).open(path).unwrap().set_len(length).unwrap();
}

fn log(host: &Host) -> String {
    let (mut log, mut after) = (String::new(), String::new());
    loop {
        let page = host.admin().get(&format!("jobs/j/logs{after}"));
        if page["entries"][0].is_null() {
            return log;
        }
        log += &page["entries"].to_string();
        after = format!("?after={}", page["next"].as_str().unwrap());
    }
}

#[track_caller]
fn starts_and_says(host: &Host, phrase: &str) {
    host.admin().ask("POST", "jobs/j/start", "").is(200);
    eventually(phrase, || log(host).contains(phrase));
}

#[test]
fn posts_that_were_cut_off_or_deleted_are_reported_and_can_be_sent_again() {
    for (file, length, lost, expected) in [
        (1, Some(2 * POST_BYTES), "60 bytes after record 6", vec![1, 2, 3, 4, 5, 6, 8]),
        (1, Some(4 * POST_BYTES - 1), "30 bytes after record 7", vec![1, 2, 3, 4, 5, 6, 7, 8]),
        (1, None, "120 bytes after record 4", vec![1, 2, 3, 4, 8]),
        (0, Some(POST_BYTES + 5), "90 bytes after record 1", vec![1, 5, 6, 7, 8, 4]),
        (0, None, "120 bytes after record 0", vec![5, 6, 7, 8, 4]),
    ] {
        let mut host = with_waiting_posts();
        host.kill();
        let path = &segments(&host)[file];
        length.map_or_else(|| fs::remove_file(path).unwrap(), |length| cut(path, length));
        // The loss is still known after another restart.
        host.start();
        host.kill();
        host.start();
        assert!(host.said().contains("admin/j: warning: source `in` has lost"), "{}", host.said());
        starts_and_says(&host, &format!("source `in` has lost acknowledged posts: {lost}"));
        let again = (4 * file + 4).to_string();
        assert_eq!(post_with_key(&host.admin(), &again, &again).is(200)["repeated"], false);
        assert_eq!(host.admin().results("j", expected.len()), expected);
    }
}

#[test]
fn a_file_that_is_deleted_or_cut_under_a_running_host_takes_no_later_post_with_it() {
    for is_deleted in [true, false] {
        let host = with_waiting_posts();
        let path = &segments(&host)[1];
        if is_deleted {
            fs::remove_file(path).unwrap()
        } else {
            cut(path, 7)
        }
        host.admin().post("j", "9");
        starts_and_says(&host, "has lost acknowledged posts: 120 bytes after record 4");
        assert_eq!(post_with_key(&host.admin(), "5", "5").is(200)["repeated"], false);
        assert_eq!(host.admin().results("j", 6), [1, 2, 3, 4, 9, 5]);
    }
}

#[test]
fn a_last_post_that_was_acknowledged_and_is_damaged_is_not_taken_for_a_torn_one() {
    let mut host = with_waiting_posts();
    host.stop();
    let path = &segments(&host)[1];
    let mut bytes = fs::read(path).unwrap();
    bytes[4 * POST_BYTES as usize - 2..].fill(0);
    fs::write(path, bytes).unwrap();
    host.start();
    starts_and_says(&host, "is damaged at byte 90");
}

#[test]
fn a_sources_folder_that_is_gone_is_reported() {
    let mut host = with_waiting_posts();
    host.stop();
    fs::remove_dir_all(segments(&host)[0].parent().unwrap()).unwrap();
    host.start();
    starts_and_says(&host, "the folder of source `in` is gone");
}

#[test]
fn a_post_that_was_never_acknowledged_is_dropped_without_a_word() {
    let mut host = with_waiting_posts();
    host.kill();
    let path = &segments(&host)[1];
    let bytes = fs::read(path).unwrap();
    fs::write(path, [&bytes[..], &bytes[..29]].concat()).unwrap();
    host.start();
    host.admin().ask("POST", "jobs/j/start", "").is(200);
    assert!(host.admin().results("j", 8).into_iter().eq(1..=8));
    let said = log(&host) + &host.said();
    assert!(!said.contains("warning"), "{said}");
}
