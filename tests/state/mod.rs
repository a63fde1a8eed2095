//! State that does not fit in memory, and the files that checkpoints keep it in.

mod checkpoints;
mod crashes;
mod hosted;
mod large_keys;
mod processes;

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::FileExt;

use crate::checkpoints::{ASCENDING, event};
use crate::support::{Job, Live, SOURCE, eventually, out};

pub const SPILLING: &str = "state = { memory = '64KiB', dir = 'local' }";
pub const STDIN: &str = "sources.in.type = 'stdin'";
pub const TO_FILE: &str = "sinks.out = { type = 'file', path = 'out.jsonl', input = 'p' }";

/// It emits each key's count so far.
pub const COUNTS: &str = "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm' }";

/// A record for each of these keys, on lines of their own.
pub fn records(keys: impl IntoIterator<Item = usize>) -> String {
    keys.into_iter().map(|key| event(&format!("key-{key}"), 1) + "\n").collect()
}

pub fn counted(key: usize, count: usize) -> String {
    format!(r#"{{"key":"key-{key}","count":{count},"label":null}}"#)
}

/// What [`COUNTS`] emits for these keys, if each has come that many times.
pub fn all_counted(keys: impl IntoIterator<Item = usize>, count: usize) -> String {
    keys.into_iter().map(|key| counted(key, count) + "\n").collect()
}

impl Job {
    pub fn bytes_in(&self, folder: &str) -> u64 {
        let length = |name| Some(self.path(folder).join(name).metadata().ok()?.len());
        self.names_in(folder).into_iter().filter_map(length).sum()
    }

    pub fn flip_bit(&self, name: &str, random: &mut fastrand::Rng) {
        let mut bytes = fs::read(self.path(name)).unwrap();
        let place = random.usize(..bytes.len());
        bytes[place] ^= 1 << random.u8(..8);
        fs::write(self.path(name), bytes).unwrap();
    }
}

impl Live {
    /// Sends a record for each key, and waits until `out.jsonl` has as many more lines.
    pub fn count(&mut self, job: &Job, keys: impl IntoIterator<Item = usize>) {
        let lines =
            || fs::read_to_string(job.path("out.jsonl")).unwrap_or_default().lines().count();
        let (before, text) = (lines(), records(keys));
        self.send(text.trim_end());
        self.wait_for("the counts", |_| lines() >= before + text.lines().count());
    }

    /// The most memory that it has had.
    pub fn peak_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }
}

#[test]
fn windows_that_do_not_fit_fire_in_the_order_of_their_ends_and_keys() {
    const KEYS: i64 = 20_000;
    let sums = "operators.sums = { type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '1h', aggregate = { n = 'count', total = 'sum(ts)' } }";
    let (mut input, mut expected) = (String::new(), String::new());
    for start in [0, 3_600_000] {
        // Each key comes twice in each window, far apart and in no order of its own.
        let place = |number: i64| number * 7919 % KEYS;
        (0..2 * KEYS).for_each(|number| {
            input += &(event(&format!("{:05}", place(number)), start + number) + "\n")
        });
        let mut firsts: Vec<_> = (0..KEYS).map(|number| (place(number), start + number)).collect();
        firsts.sort();
        for (key, first) in firsts {
            let (end, total) = (start + 3_600_000, 2 * first + KEYS);
            let bounds = format!(r#""window_start":{start},"window_end":{end}"#);
            writeln!(expected, r#"{{"k":"{key:05}",{bounds},"n":2,"total":{total}}}"#).unwrap();
        }
    }
    let job =
        Job::new(&["time_format = 'millis'", SPILLING, SOURCE, ASCENDING, sums, &out("'sums'")]);
    let job = job.file("in.jsonl", input);
    assert!(job.run().stdout == expected);
    assert!(job.path("local").is_dir() && job.names_in("local").is_empty());
}

#[test]
fn sql_sets_the_memory_and_the_folder() {
    let job = Job::sql(&[
        "SET 'state.memory' = '16KiB'; SET 'state.dir' = 'local';",
        "CREATE TABLE t (k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json');",
        "SELECT a.k FROM t a JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '1' HOUR AND a.ts;",
    ]);
    let job = job.file("in.jsonl", records(0..3000));
    assert_eq!(job.run().pick(&["/k"]), Vec::from_iter((0..3000).map(|key| format!("key-{key}"))));
    assert!(job.path("local").is_dir());
}

#[test]
fn wrong_settings_are_refused_with_a_remedy() {
    for (setting, phrase) in [
        ("state.memory = 256", "a size with its unit"),
        ("state.memory = '0B'", "the size is zero"),
        ("state.dir = ''", "name a folder on a local disk"),
        ("state.dir = 's3://bucket/state'", "an object store belongs under [checkpoint]"),
        ("state.memroy = '1GiB'", "`memory`"),
    ] {
        Job::new(&[setting, SOURCE, &out("'in'")]).input(&[]).refused().says(&[phrase]);
    }
}

#[test]
fn a_folder_that_cannot_be_used_is_found_at_the_start() {
    let job = Job::new(&["state.dir = 'in.jsonl/state'", SOURCE, &out("'in'")]).input(&["1"]);
    job.run_on(1).ends(1, &[]).says(&["cannot keep state in", "in.jsonl is not a folder"]);
}

#[test]
fn a_job_with_little_state_touches_no_disk_but_its_checkpoints() {
    let job = Job::new(&["state.dir = 'local'", SOURCE, COUNTS, TO_FILE])
        .file("in.jsonl", records(0..100));
    job.stop_after(50).resume(&[]).gives(&[]);
    assert_eq!(job.read("out.jsonl"), all_counted(0..100, 1));
    assert!(!job.path("local").exists());
    assert!(job.names_in("state").iter().all(|name| !name.starts_with("state-")));
}

#[test]
fn the_folder_can_be_emptied_under_a_job_and_is_cleaned_up_after_a_crash() {
    let job =
        Job::new(&[SPILLING, STDIN, COUNTS, TO_FILE]).file("local/notes.state", "the user's own");
    let mut live = Live::start(&job, 2);
    live.count(&job, 0..5000);
    assert!(job.bytes_in("local") > 50_000);
    let notes = job.read("local/notes.state");
    fs::remove_dir_all(job.path("local")).unwrap();
    live.count(&job, 0..5000);
    assert!(job.read("out.jsonl") == all_counted(0..5000, 1) + &all_counted(0..5000, 2));

    // Another job in the same folder leaves the files of one that runs.
    let other = job
        .file("local/notes.state", notes)
        .file("other.toml", [SPILLING, SOURCE, &out("'in'")].join("\n"))
        .input(&[]);
    other.sh("plimsoll run other.toml").gives(&[]);
    assert!(other.bytes_in("local") > 50_000);
    live.kill();
    eventually("the clean-up", || {
        other.sh("plimsoll run other.toml").gives(&[]);
        other.names_in("local") == ["notes.state"]
    });
}

#[test]
fn without_a_folder_of_its_own_it_uses_the_cache() {
    let job = Job::new(&[
        "state.memory = '64KiB'",
        STDIN,
        "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }",
        "operators.p = { type = 'dedupe', input = 'timed', key = 'k', within = '1h' }",
        TO_FILE,
    ]);
    let mut command = job.command(&["run", "job.toml"]);
    command.env("XDG_CACHE_HOME", job.path("cache"));
    let mut live = Live::of(command);
    live.count(&job, 0..5000);
    assert!(job.bytes_in("cache/plimsoll/state") > 20_000);
    live.send(records(0..5000).trim_end());
    live.close_input();
    live.finish().says(&["10000 read, 5000 written"]);
    assert!(job.names_in("cache/plimsoll/state").is_empty());
}

#[test]
fn a_full_disk_fails_the_job_and_leaves_its_checkpoints_whole() {
    let job = Job::new(&[SPILLING, SOURCE, COUNTS, TO_FILE])
        .file("in.jsonl", records((0..20_000).chain(0..1)));
    job.edit("out.jsonl", "/dev/null").stop_after(100);
    // No file can grow past 32 KiB, which only a state file tries.
    job.sh("trap '' XFSZ; ulimit -f 64; plimsoll run job.toml --checkpoint-dir state --checkpoint-every 1h")
        .ends(1, &[])
        .says(&["the state of step `p` cannot be used: cannot write to", "local", "`dir` under [state]"]);
    assert!(job.names_in("local").is_empty());
    job.edit("/dev/null", "out.jsonl").resume(&[]).gives(&[]);
    assert!(job.read("out.jsonl").ends_with(&(all_counted([19_999], 1) + &all_counted([0], 2))));
}

#[test]
fn a_flipped_bit_on_the_local_disk_gives_no_wrong_result_and_reaches_no_checkpoint() {
    let job = Job::new(&[SPILLING, STDIN, COUNTS, TO_FILE]);
    let mut live =
        Live::with_arguments(&job, &["--checkpoint-dir", "state", "--checkpoint-every", "1h"]);
    live.count(&job, 0..10_000);
    // A compaction may be about to replace any one file, so all are damaged, and then those that have come meanwhile.
    let (mut random, mut damaged) = (fastrand::Rng::with_seed(1), Vec::new());
    while let Some(name) = job.names_in("local").into_iter().find(|name| !damaged.contains(name)) {
        let file = fs::File::options().read(true).write(true).open(job.path("local").join(&name));
        if let Ok(file) = file {
            let (place, mut byte) = (random.u64(..=file.metadata().unwrap().len() / 2), [0]);
            if file.read_exact_at(&mut byte, place).is_ok() {
                file.write_all_at(&[byte[0] ^ 4], place).unwrap();
            }
        }
        damaged.push(name);
    }
    live.stop().ends(1, &[]).says(&["is damaged", "check that disk"]);
    assert!(job.read("out.jsonl") == all_counted(0..10_000, 1));
    let shown = job.state(&[]).stdout;
    assert!(shown.starts_with("checkpoint 1 ") && shown.contains(" 0 keys in"), "{shown}");
}
