//! Whether time and memory grow faster than a job needs: each job at two sizes, ten times apart.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::host::support::Host;

/// A job that takes longer is ended.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const CEILING_MIB: u64 = 64;
/// For the jobs that grow in their steps and not in their input.
const RECORDS: usize = 10_000;

const TIMED: &str = "sources.in = { type = 'file', path = 'in.jsonl' }
operators.s0 = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = 'DELAY' }";
const TUMBLING: &str =
    "type = 'window', key = 'k', window = 'tumbling', size = '10ms', aggregate.n = 'count'";
const SESSIONS: &str =
    "type = 'window', key = 'k', window = 'session', gap = '10ms', aggregate.n = 'count'";

struct Case {
    job: String,
    input: String,
}

struct Cost {
    /// Nothing if the job reached the time limit.
    seconds: Option<f64>,
    peak_mib: f64,
    /// Why the job failed, if it did.
    failure: Option<String>,
}

/// `steps` are the keys of `s1`, `s2` and so on, and the sink reads those that `outputs` numbers.
fn case(
    delay: &str,
    steps: &[String],
    outputs: impl IntoIterator<Item = usize>,
    input: String,
) -> Case {
    let mut job = TIMED.replace("DELAY", delay);
    for (number, keys) in (1..).zip(steps) {
        job += &format!("\noperators.s{number} = {{ {keys} }}");
    }
    let outputs: Vec<_> = outputs.into_iter().map(|number| format!("s{number}")).collect();
    job += &format!("\nsinks.out = {{ type = 'file', path = 'out.jsonl', input = {outputs:?} }}");
    Case { job, input }
}

/// One key's records, in places that are 100 ms apart.
fn records(places: impl IntoIterator<Item = usize>) -> String {
    let record = |place| format!("{{\"k\":\"a\",\"ts\":{}}}\n", 1_750_000_000_000 + 100 * place);
    places.into_iter().map(record).collect()
}

fn shuffled(count: usize, step: &str) -> Case {
    let mut places: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut places);
    case("30d", &[step.into()], [1], records(places))
}

fn concatenated(count: usize) -> Case {
    let places = (0..count).step_by(2).chain((1..count).step_by(2));
    case("30d", &[format!("input = 's0', {TUMBLING}")], [1], records(places))
}

fn chain(length: usize, step: &str) -> Case {
    let steps: Vec<_> = (0..length).map(|before| format!("input = 's{before}', {step}")).collect();
    case("0s", &steps, [length], records(0..RECORDS))
}

fn fan(width: usize) -> Case {
    case("0s", &vec![format!("input = 's0', {TUMBLING}"); width], 1..=width, records(0..RECORDS))
}

fn sums(fields: usize) -> Case {
    let listed = |each: fn(usize) -> String| (0..fields).map(each).collect::<Vec<_>>().join(",");
    let (sums, members) =
        (listed(|n| format!("s{n}='sum(f{n})'")), listed(|n| format!("\"f{n}\":{n}")));
    let step = format!(
        "input = 's0', type = 'window', window = 'tumbling', size = '10ms', aggregate = {{ {sums} }}"
    );
    case("0s", &[step], [1], (0..100).map(|ts| format!("{{\"ts\":{ts},{members}}}\n")).collect())
}

/// Follows a process until `ending` says how its job ended, or the time is up.
fn watch(process: u32, mut ending: impl FnMut() -> Option<Result<(), String>>) -> Cost {
    let (started, mut peak_mib) = (Instant::now(), 0.0);
    loop {
        // A process that has ended no longer shows its memory.
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        if let Some((_, rest)) = status.split_once("VmHWM:") {
            peak_mib = rest.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0;
        }
        if let Some(ended) = ending() {
            let seconds = Some(started.elapsed().as_secs_f64());
            return Cost { seconds, peak_mib, failure: ended.err() };
        }
        if started.elapsed() > TIME_LIMIT {
            return Cost { seconds: None, peak_mib, failure: None };
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn run_alone(folder: &Path, job: &str) -> Cost {
    fs::write(folder.join("job.toml"), job).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_plimsoll"))
        .args(["run", "job.toml"])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let cost = watch(child.id(), || {
        let status = child.try_wait().unwrap()?;
        Some(if status.success() { Ok(()) } else { Err(status.to_string()) })
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    cost
}

/// The memory is the whole host's.
fn run_hosted(folder: &Path, job: &str) -> Cost {
    let host = Host::running();
    let tenant =
        host.tenant("acme", json!({"root": folder, "max_memory_bytes": CEILING_MIB << 20}));
    tenant.deploy("j", job);
    watch(host.id(), || {
        // The status of hundreds of steps takes the host some time to write.
        std::thread::sleep(Duration::from_millis(50));
        let status = tenant.get("jobs/j");
        match status["state"].as_str() {
            Some("finished") => Some(Ok(())),
            _ if status["error"].is_null() => None,
            _ => Some(Err(status["error"].to_string())),
        }
    })
}

fn print_row(
    folder: &Path,
    name: &str,
    smaller: usize,
    run: fn(&Path, &str) -> Cost,
    make: impl Fn(usize) -> Case,
) {
    let sizes = [smaller, 10 * smaller];
    let [small, large] = sizes.map(|size| {
        let case = make(size);
        fs::write(folder.join("in.jsonl"), case.input).unwrap();
        // A host replaces no file that another job wrote.
        let _ = fs::remove_file(folder.join("out.jsonl"));
        run(folder, &case.job)
    });
    let limit = TIME_LIMIT.as_secs_f64();
    let shown = |cost: &Cost| {
        let time =
            cost.seconds.map_or(format!("over {limit} s"), |seconds| format!("{seconds:.2} s"));
        let failure =
            cost.failure.as_ref().map_or(String::new(), |cause| format!(", failed: {cause}"));
        format!("{time}, {:.0} MiB{failure}", cost.peak_mib)
    };
    let time_ratio = match (small.seconds, large.seconds) {
        _ if small.failure.is_some() || large.failure.is_some() => "none".into(),
        (Some(small), Some(large)) => format!("{:.1}", large / small),
        (Some(small), None) => format!("over {:.0}", limit / small),
        (None, _) => "none".into(),
    };
    println!(
        "| {name} | {} and {} | {} | {} | {time_ratio} | {:.1} |",
        sizes[0],
        sizes[1],
        shown(&small),
        shown(&large),
        large.peak_mib / small.peak_mib,
    );
}

pub fn print(folder: &Path) {
    println!("| job | N | smaller | larger | ratio of times | ratio of memory |");
    println!("| --- | --- | ---: | ---: | ---: | ---: |");
    let join = "type = 'join', left = 's0', right = 's0', key = 'k', between = ['-10ms', '10ms']";
    for (name, step) in [
        ("windows of 10 ms", format!("input = 's0', {TUMBLING}")),
        ("sessions", format!("input = 's0', {SESSIONS}")),
        ("an interval join", join.into()),
    ] {
        let name = format!("N shuffled records of one key, in {name}");
        print_row(folder, &name, 30_000, run_alone, |count| shuffled(count, &step));
    }
    print_row(
        folder,
        "N records of two sorted files end to end, in windows",
        30_000,
        run_alone,
        concatenated,
    );
    let map = "type = 'map', select = { k = 'k', ts = 'ts + 1' }";
    print_row(folder, "N maps in a row", 40, run_alone, |length| chain(length, map));
    print_row(folder, "N windows in a row", 50, run_alone, |length| chain(length, TUMBLING));
    let hosted = format!("N windows in a row, under a tenant's ceiling of {CEILING_MIB} MiB");
    print_row(folder, &hosted, 50, run_hosted, |length| chain(length, TUMBLING));
    print_row(folder, "N windows on one input", 30, run_alone, fan);
    print_row(folder, "a sum for each of N fields", 1000, run_alone, sums);
}
