//! Three jobs that keep every key until their input ends.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::race::CHECKOUT;

pub const JOBS: [&str; 3] = ["windows", "join", "process"];
pub const MEMORY_MIB: u64 = 256;
pub const WORKERS: usize = 2;

/// One file has each key once, in no order. The other has half as many records, whose keys are drawn at random.
pub struct Input {
    pub keys: u64,
    pub files: [PathBuf; 2],
}

/// The key with this rank. Neighbours in rank lie far apart.
pub fn key(rank: u64, keys: u64) -> String {
    const PRIME: u128 = 2_654_435_761;
    format!("user-{:09}", u128::from(rank) * PRIME % u128::from(keys))
}

impl Input {
    /// With `is_skewed`, the key of rank `n` is drawn in proportion to `1 / n`, as by Zipf's law.
    pub fn write(folder: &Path, keys: u64, is_skewed: bool) -> Self {
        let files = ["once", "drawn"].map(|name| folder.join(format!("{keys}-{name}.jsonl")));
        let [mut once, mut drawn] =
            files.each_ref().map(|path| BufWriter::new(File::create(path).unwrap()));
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..keys {
            let write = |file: &mut BufWriter<File>, rank| {
                let (time, value) = (number * 3_600_000 / keys, number % 1000);
                writeln!(file, r#"{{"k":"{}","ts":{time},"v":{value}}}"#, key(rank, keys)).unwrap();
            };
            write(&mut once, number);
            if number % 2 == 0 {
                write(
                    &mut drawn,
                    if is_skewed {
                        (keys as f64).powf(random.f64()) as u64 - 1
                    } else {
                        random.u64(..keys)
                    },
                );
            }
        }
        Self { keys, files }
    }

    pub fn records(&self) -> u64 {
        self.keys + self.keys / 2
    }

    /// Writes the job's file, and returns its path.
    pub fn job(&self, job: &str, is_bounded: bool) -> PathBuf {
        let both = "input = ['once', 'drawn'], key = 'k'";
        let step = match job {
            "windows" => format!(
                "type = 'window', {both}, window = 'tumbling', size = '1d', aggregate = {{ n = 'count', total = 'sum(v)' }}"
            ),
            "join" => {
                "type = 'join', left = 'once', right = 'drawn', key = 'k', between = ['-1d', '1d']"
                    .into()
            }
            _ => format!(
                "type = 'process', {both}, component = '{CHECKOUT}/target/guests/probe-unruly.wasm'"
            ),
        };
        let timed = |(name, file): (&str, &PathBuf)| {
            format!(
                "sources.{name}_lines = {{ type = 'file', path = '{}' }}
                 operators.{name} = {{ type = 'timestamps', input = '{name}_lines', field = 'ts', watermarks = 'ascending' }}\n",
                file.display()
            )
        };
        let sources: String = ["once", "drawn"].into_iter().zip(&self.files).map(timed).collect();
        let memory = if is_bounded { format!("{MEMORY_MIB}MiB") } else { "1000GiB".into() };
        let text = format!(
            "time_format = 'millis'\nstate = {{ memory = '{memory}', dir = 'local' }}\n{sources}
             operators.step = {{ {step} }}\nsinks.out = {{ type = 'stdout', input = 'step' }}"
        );
        let path = self.files[0].with_file_name("job.toml");
        fs::write(&path, text).unwrap();
        path
    }
}

pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: u64,
    /// Of its results, unless those went to a file.
    pub checksum: Vec<u8>,
}

pub fn measure(job: &Path, out: Option<&Path>) -> Cost {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command.arg("run").arg(job).arg(format!("--parallelism={WORKERS}")).stderr(Stdio::null());
    let (started, mut peak_bytes) = (Instant::now(), 0);
    let mut child = command
        .stdout(out.map_or(Stdio::piped(), |out| File::create(out).unwrap().into()))
        .spawn()
        .unwrap();
    let summing = child.stdout.take().map(|results| {
        Command::new("cksum").stdin(results).stdout(Stdio::piped()).spawn().unwrap()
    });
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok()
        });
        peak_bytes = peak.map_or(peak_bytes, |kib: u64| kib << 10);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success());
    let checksum =
        summing.map(|child| child.wait_with_output().unwrap().stdout).unwrap_or_default();
    Cost { seconds: started.elapsed().as_secs_f64(), peak_bytes, checksum }
}
