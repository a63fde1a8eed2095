//! `follow = true`.

mod archives;
mod descriptors;
mod rotation;

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use flate2::write::GzEncoder;

use crate::checkpoints::{ASCENDING, SUMS, event, sum};
use crate::support::{Job, Live, long_or_short, out};

pub fn following(glob: &str) -> String {
    format!("sources.in = {{ type = 'file', path = '{glob}', follow = true }}")
}

impl Job {
    pub fn append(&self, name: &str, text: &str) {
        let file = File::options().create(true).append(true).open(self.path(name));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn copy_and_truncate(&self, from: &str, to: &str) {
        fs::copy(self.path(from), self.path(to)).unwrap();
        File::create(self.path(from)).unwrap();
    }

    fn pack(&self, name: &str) {
        let mut packed = GzEncoder::new(
            File::create(self.path(&format!("{name}.gz"))).unwrap(),
            Default::default(),
        );
        packed.write_all(self.read(name).as_bytes()).unwrap();
        packed.finish().unwrap();
        fs::remove_file(self.path(name)).unwrap();
    }
}

#[test]
fn it_reads_what_is_there_then_whole_lines_as_they_come_and_new_files() {
    let job = Job::new(&[&following("*.log"), &out("'in'")])
        .file("a.log", "1\n2")
        .file("a.log.1", "old\n");
    let mut live = Live::start(&job, 3);
    live.gives(&["1"]);
    job.append("b.log", "3\n");
    live.gives(&["3"]);
    job.append("a.log", "2\n");
    live.gives(&["22"]);
    job.append("c.tmp", "4\n5");
    job.pack("c.tmp");
    job.rename("c.tmp.gz", "c.log");
    live.gives(&["4", "5"]);
    live.stop().gives(&[]).says(&["5 read", "stopped with no checkpoint"]);
}

#[test]
fn it_waits_for_a_file_that_is_not_there_yet_and_skips_bad_records() {
    let job = Job::new(&[&following("later/*"), ASCENDING, &out("'timed'")]);
    let mut live = Live::resume(&job, 2);
    live.wait_for_checkpoint(&job, "checkpoint 1");
    let job = job.file("later/a", format!("oops\n{}\n", event("a", 1)));
    live.gives(&[&event("a", 1)]).wait_until_it_says("skipped later/a, line 1");
    live.wait_for_checkpoint(
        &job,
        "later/a: read to line 2 of later/a, watermark 1970-01-01T00:00:00Z",
    );
}

#[test]
fn a_writer_may_go_on_in_a_file_that_was_renamed_or_deleted() {
    let job = Job::new(&[&following("*.log"), &out("'in'")]).file("a.log", "1\n");
    let mut writer = File::options().append(true).open(job.path("a.log")).unwrap();
    let mut live = Live::start(&job, 1);
    live.gives(&["1"]);
    job.rename("a.log", "a-1.log");
    job.append("a.log", "2\n");
    live.gives(&["2"]);
    writer.write_all(b"3\n").unwrap();
    live.gives(&["3"]);
    fs::remove_file(job.path("a-1.log")).unwrap();
    writer.write_all(b"4\nunended").unwrap();
    live.gives(&["4", "unended"]);
    live.stop().gives(&[]);
}

#[test]
fn each_csv_file_has_its_own_header_and_a_truncated_one_starts_again() {
    let job = Job::new(&[&following("a.csv"), &out("'in'")]).file("a.csv", "x,y\n1,2\n");
    let mut live = Live::resume(&job, 1);
    live.gives(&[r#"{"x":1,"y":2}"#]);
    live.stop().gives(&[]);
    job.append("a.csv", "3,4\n");
    let mut live = Live::resume(&job, 2);
    live.gives(&[r#"{"x":3,"y":4}"#]);
    let job = job.file("a.csv", "longer;name\n5;6\n");
    live.gives(&[r#"{"longer":5,"name":6}"#]);
    live.stop().gives(&[]);

    let job = job.file("a.csv", "z\n7\n");
    let mut live = Live::resume(&job, 1);
    live.gives(&[r#"{"z":7}"#]).wait_until_it_says("a.csv was replaced, truncated or removed");
}

#[test]
fn a_file_that_was_rotated_away_holds_nothing_back_and_time_does_not_end_with_it() {
    let job =
        Job::new(&["time_format = 'millis'", &following("*.log"), ASCENDING, SUMS, &out("'sums'")])
            .lines("monday.log", &[&event("a", 1)])
            .lines("tuesday.log", &[&event("a", 2), &event("a", 11)]);
    let mut live = Live::resume(&job, 2);
    live.wait_for_checkpoint(&job, "monday.log: read to line 1");
    job.rename("monday.log", "monday.done");
    live.gives(&[&sum("a", 0, 2)]);
    fs::remove_file(job.path("tuesday.log")).unwrap();
    live.wait_for("its end", |_| !job.state(&[]).stdout.contains("tuesday"));
    job.append("wednesday.log", &format!("{}\n{}\n", event("a", 12), event("a", 20)));
    live.gives(&[&sum("a", 10, 2)]);
}

/// As logrotate does: the numbers shift, and old files are packed.
fn rotate(job: &Job, generations: usize, by_copy: bool) {
    for number in (1..=generations).rev() {
        let suffix = if number > 2 { ".gz" } else { "" };
        job.rename(
            &format!("app.log.{number}{suffix}"),
            &format!("app.log.{}{suffix}", number + 1),
        );
    }
    if generations >= 2 {
        job.pack("app.log.3");
    }
    if by_copy {
        job.copy_and_truncate("app.log", "app.log.1")
    } else {
        job.rename("app.log", "app.log.1")
    }
}

#[test]
fn no_line_is_lost_or_repeated_while_it_is_rotated_both_ways_and_the_job_is_killed() {
    for seed in 0..long_or_short(20, 2) {
        let glob = if seed % 2 == 0 { "app.log" } else { "app.log*" };
        let job = Job::new(&[
            &following(glob),
            "sinks.out = { type = 'file', path = 'out', input = 'in' }",
        ]);
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let (mut written, mut generations) = (0, 0);
        let mut live = Live::resume(&job, 1);
        live.wait_for_checkpoint(&job, "checkpoint");
        let mut live = Some(live);
        for _ in 0..60 {
            let count = random.usize(1..400);
            job.append(
                "app.log",
                &(written..written + count).map(|number| format!("{number}\n")).collect::<String>(),
            );
            written += count;
            std::thread::sleep(Duration::from_millis(random.u64(..120)));
            if random.u8(..3) == 0 {
                rotate(&job, generations, random.bool());
                generations += 1;
            }
            match live.take_if(|_| random.u8(..3) == 0) {
                Some(live) => live.kill(),
                None if live.is_none() && random.bool() => {
                    live = Some(Live::resume(&job, random.usize(1..=3)))
                }
                None => {}
            }
        }
        let mut live = live.unwrap_or_else(|| Live::resume(&job, 2));
        job.append("app.log", "last\n");
        live.wait_for("the last line", |_| job.read("out").contains("last\n"));
        live.stop().gives(&[]);
        let mut found: Vec<usize> =
            job.read("out").lines().filter_map(|line| line.parse().ok()).collect();
        found.sort_unstable();
        assert!(
            found.iter().copied().eq(0..written),
            "seed {seed}: {} lines of {written}",
            found.len()
        );
    }
}

#[test]
fn files_that_were_rotated_while_the_job_was_down_are_read_in_order() {
    let job = Job::new(&[&following("app.log"), &out("'in'")]).file("app.log", "0\n");
    let mut live = Live::resume(&job, 1);
    live.gives(&["0"]);
    live.stop().gives(&[]);
    for generation in 0..3 {
        job.append("app.log", &format!("{}\n", generation + 1));
        rotate(&job, generation, generation != 1);
    }
    job.append("app.log", "4\n");
    Live::resume(&job, 2).gives(&["1", "2", "3", "4"]);
}

#[test]
fn a_job_that_cannot_follow_is_refused() {
    let sink = "sinks.out = { type = 'file', path = 'out.log', input = 'in' }";
    Job::new(&[&following("*.log"), sink])
        .refused()
        .says(&["source `in` would read what this sink writes"]);
    Job::new(&[&following("a").replace("true", "true, arrival = 'at'"), sink])
        .refused()
        .says(&["a followed file runs on the wall clock"]);
    Job::new(&[&following("/dev/null"), sink]).refused().says(&["is not a regular file"]);
    let job = Job::new(&[&following("a"), sink]);
    job.sh("plimsoll run job.toml --verify").ends(2, &[]).says(&["a live job has no end"]);
    job.sh("plimsoll run job.toml --watch").ends(2, &[]).says(&["--watch"]);
}

#[test]
fn a_backup_beside_the_file_is_not_read_when_the_file_is_rotated() {
    let job = Job::new(&[&following("a.log"), &out("'in'")]).file("a.log", "1\n2\n");
    let mut live = Live::start(&job, 1);
    live.gives(&["1", "2"]);
    fs::copy(job.path("a.log"), job.path("a.log.old")).unwrap();
    job.append("a.log", "3\n");
    live.gives(&["3"]);
    job.rename("a.log", "a.log.1");
    job.append("a.log", "4\n");
    live.gives(&["4"]).wait_until_it_says("a.log.old is taken for a copy");
    live.stop().gives(&[]);
}

#[test]
fn the_hole_that_truncating_leaves_under_a_writer_is_passed_over() {
    let job = Job::new(&[&following("a.log"), &out("'in'")]);
    let mut writer = File::create(job.path("a.log")).unwrap();
    let (mut live, first) = (Live::start(&job, 1), event("a", 1));
    writeln!(writer, "{first}").unwrap();
    live.gives(&[&first]);
    job.copy_and_truncate("a.log", "a.log.1");
    writeln!(writer, "{}", event("a", 2)).unwrap();
    live.gives(&[&event("a", 2)]);
}

#[test]
fn a_folder_that_is_away_for_a_while_keeps_its_positions() {
    let job = Job::new(&[&following("logs/*.log"), &out("'in'")]).file("logs/a.log", "1\n");
    let mut live = Live::resume(&job, 1);
    live.gives(&["1"]);
    live.stop().gives(&[]);
    job.append("logs/a.log", "2\n");
    job.rename("logs", "away");
    let mut live = Live::resume(&job, 1);
    live.wait_until_it_says("the folder of logs/a.log is missing or empty");
    live.wait_for("the partition's end", |_| !job.state(&[]).stdout.contains("logs/a.log:"));
    live.stop().gives(&[]);
    job.rename("away", "logs");
    Live::resume(&job, 1).gives(&["2"]);
}

#[test]
fn a_file_that_is_no_longer_named_is_left_and_one_that_was_empty_is_missed() {
    let job = Job::new(&[&following("a.log"), &out("'in'")]).file("a.log", "").file("b.log", "");
    let run_until = |phrase| {
        let mut live = Live::resume(&job, 1);
        live.wait_for_checkpoint(&job, phrase);
        live.stop().gives(&[]);
    };
    run_until("a.log: read to line 0");
    job.append("a.log", "1\n");
    job.edit("a.log", "b.log");
    run_until("b.log: read to line 0");
    job.append("b.log", "2\n");
    job.append("next", "3\n");
    job.rename("next", "b.log");
    Live::resume(&job, 1)
        .gives(&["3"])
        .wait_until_it_says("any lines that it had after line 0 are lost");
}
