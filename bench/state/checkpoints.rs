//! What a checkpoint costs after few keys have changed, and how soon a large restore handles a record.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use plimsoll_plan::Location;
use plimsoll_runtime::{CheckpointOptions, CheckpointStats, Monitor, Options};
use rustix::fs::{Advice, fadvise};

use crate::state::jobs::{MEMORY_MIB, WORKERS, key};
use crate::state::keys;
use crate::support::{load, median};

const ROUNDS: usize = 25;
const RESTORED_BYTES: u64 = 5_000_000_000;

fn wait_for(holds: impl Fn() -> bool) {
    while !holds() {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The checkpoints of a job that follows a file, after each time that 1% of its keys have had a record.
fn after_small_changes(folder: &Path, keys: u64, memory: &str) -> Vec<CheckpointStats> {
    let mut file = BufWriter::new(File::create(folder.join("in.jsonl")).unwrap());
    let job = load(
        folder,
        &format!(
            "state = {{ memory = '{memory}', dir = 'local' }}
             sources.in = {{ type = 'file', path = 'in.jsonl', follow = true }}
             operators.timed = {{ type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }}
             operators.step = {{ type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '1d', aggregate = {{ n = 'count', total = 'sum(v)' }} }}
             sinks.out = {{ type = 'file', path = '/dev/null', input = 'step' }}"
        ),
    );
    let monitor = Arc::new(Monitor::new(&job.plan, WORKERS));
    let checkpoints = CheckpointOptions {
        dir: Some(Location::Folder(folder.join("state"))),
        every: Some(plimsoll_runtime::Duration::DAY),
        fresh: true,
        ..CheckpointOptions::default()
    };
    let options = Options {
        workers: WORKERS,
        checkpoints,
        monitor: Some(monitor.clone()),
        ..Options::default()
    };
    let (control, progress, mut written) = (options.control.clone(), options.progress.clone(), 0);
    let last = || monitor.snapshot().checkpoint;
    let mut change = |ranks: &mut dyn Iterator<Item = u64>| {
        for rank in ranks {
            writeln!(file, r#"{{"k":"{}","ts":1,"v":7}}"#, key(rank, keys)).unwrap();
            written += 1;
        }
        file.flush().unwrap();
        wait_for(|| progress.records.load(Ordering::Relaxed) == written);
        let before = last().map(|last| last.time);
        control.checkpoint_now();
        wait_for(|| last().map(|last| last.time) != before);
        last().unwrap()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| job.run(options));
        wait_for(|| last().is_some());
        change(&mut (0..keys));
        let mut random = fastrand::Rng::with_seed(1);
        let all =
            (0..ROUNDS).map(|_| change(&mut (0..keys / 100).map(|_| random.u64(..keys)))).collect();
        control.stop();
        all
    })
}

/// The bytes of the checkpoint, and the seconds from the command's start until a record has found its partner there.
fn restore(folder: &Path) -> (u64, f64) {
    const PADDING: usize = 200;
    let keys = RESTORED_BYTES / (PADDING as u64 + 65);
    let text = format!(
        "state = {{ memory = '{MEMORY_MIB}MiB', dir = 'local' }}\ncheckpoint = {{ dir = 'large', every = '1d' }}
         sources.in.type = 'stdin'
         operators.timed = {{ type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }}
         operators.kept = {{ type = 'map', input = 'timed', where = 'ts = 1' }}
         operators.asked = {{ type = 'map', input = 'timed', where = 'ts = 2' }}
         operators.step = {{ type = 'join', left = 'kept', right = 'asked', key = 'k', between = ['0s', '1d'] }}
         sinks.out = {{ type = 'stdout', input = 'step' }}"
    );
    fs::write(folder.join("job.toml"), text).unwrap();
    let run = |count: u64| {
        let (mut command, started) = (Command::new(env!("CARGO_BIN_EXE_plimsoll")), Instant::now());
        command.args(["run", "job.toml", &format!("--parallelism={WORKERS}")]).current_dir(folder);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut input, padding) =
            (BufWriter::new(child.stdin.take().unwrap()), "x".repeat(PADDING));
        (0..count).for_each(|rank| {
            writeln!(input, r#"{{"k":"{}","ts":1,"v":"{padding}"}}"#, key(rank, keys)).unwrap()
        });
        writeln!(input, r#"{{"k":"{}","ts":2}}"#, key(count + 1, keys))
            .and_then(|()| input.flush())
            .unwrap();
        let mut results = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(results.next().unwrap().unwrap().contains(&padding));
        let seconds = started.elapsed().as_secs_f64();
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        assert!(child.wait().unwrap().success());
        seconds
    };
    run(keys + 1);
    // So that they are read from the device.
    let files = fs::read_dir(folder.join("large"))
        .unwrap()
        .map(|entry| File::open(entry.unwrap().path()).unwrap());
    let bytes = files
        .inspect(|file| _ = fadvise(file, 0, None, Advice::DontNeed))
        .map(|file| file.metadata().unwrap().len());
    (bytes.sum(), run(0))
}

pub fn print(folder: &Path) {
    let keys = keys() / 10;
    println!(
        "| after 1% of {keys} keys have changed | checkpoint | written: median | mean | longest pause | median time |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    for (name, memory) in [("in memory", "1000GiB"), ("on disk", &format!("{MEMORY_MIB}MiB"))] {
        let all = after_small_changes(folder, keys, memory);
        let shares: Vec<_> = all
            .iter()
            .map(|each| 100.0 * each.written_bytes as f64 / all[0].bytes as f64)
            .collect();
        println!(
            "| {name} | {} MB | {:.1}% | {:.1}% | {:.1} ms | {:.0} ms |",
            all[0].bytes / 1_000_000,
            median(shares.clone()),
            shares.iter().sum::<f64>() / ROUNDS as f64,
            all.iter().map(|each| each.pause).max().unwrap().as_secs_f64() * 1000.0,
            median(all.iter().map(|each| each.time.as_secs_f64() * 1000.0).collect()),
        );
    }
    let (bytes, seconds) = restore(folder);
    println!(
        "\nA restore of {:.1} GB gives its first result after {seconds:.2} s.\n",
        bytes as f64 / 1e9
    );
}
