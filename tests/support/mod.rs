//! A folder with a job in it, and ways to run that job.

mod author;
mod broker;
mod cluster;
mod host;
mod live;
mod minio;
mod postgres;
mod proxy;
mod registry;
mod resumed;
mod service;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, Once};

pub use author::{lacks_program, lacks_toolchain};
pub use broker::{Broker, free_ports};
pub use cluster::{SECRET, hosts};
pub use host::{Answer, Client, Host};
pub use live::{Live, PATIENCE, eventually};
pub use minio::{KEY_ID, Minio, SECRET_KEY, store};
pub use postgres::Postgres;
pub use proxy::{Fate, HttpProxy, slow_link};
pub use registry::Registry;
pub use resumed::{keeping_checkpoints_in, sandbox, with_memory};
use serde_json::Value;
pub use service::{Asked, Service, reply};
use tempfile::TempDir;

pub const FINAL: &str = "{\"watermark\":9223372036854775807}";

/// A source `in` that reads `in.jsonl`.
pub const SOURCE: &str = r#"sources.in = { type = "file", path = "in.jsonl" }"#;

/// The same as a recording, with the arrival in `at`.
pub const RECORDING: &str = r#"sources.in = { type = "file", path = "in.jsonl", arrival = "at" }"#;

/// A step `timed` that takes timestamps from `ts` and watermarks from `wm`.
pub const TIMED: &str = r#"operators.timed = { type = "timestamps", input = "in", component = "GUESTS/probe-extractor.wasm", watermarks = "punctuated" }"#;

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn cache_home() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

pub fn plimsoll() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command.env("XDG_CACHE_HOME", cache_home()).stdin(Stdio::null());
    command
}

/// Puts a large component into the cache. Otherwise all the tests that start before it is there would compile it too.
fn compile_once(component: &Path) {
    const LARGE: u64 = 1 << 20;
    static COMPILED: Mutex<BTreeMap<PathBuf, Arc<Once>>> = Mutex::new(BTreeMap::new());
    if component.metadata().is_ok_and(|file| file.len() > LARGE) {
        let once =
            COMPILED.lock().unwrap().entry(component.into()).or_insert(Once::new().into()).clone();
        once.call_once(|| drop(plimsoll().arg("inspect").arg(component).output()));
    }
}

/// Whether a test that needs something missing is to be skipped. Under CI it fails instead.
pub fn lacks(what: &str, is_present: bool) -> bool {
    if !is_present {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{what} is missing");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped {test}: no {what}\n").as_bytes(),
        )
        .unwrap();
    }
    !is_present
}

/// `PLIMSOLL_TEST_LONG=1` makes the tests that draw at random go on for longer.
pub fn long_or_short(long: usize, short: usize) -> usize {
    if std::env::var_os("PLIMSOLL_TEST_LONG").is_some() { long } else { short }
}

pub struct Job {
    folder: TempDir,
    /// The name of its file.
    pub main: &'static str,
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Job {
    /// `GUESTS` in the lines stands for the folder of built components.
    pub fn new(lines: &[&str]) -> Self {
        Self::written_in("job.toml", lines)
    }

    pub fn sql(lines: &[&str]) -> Self {
        Self::written_in("job.sql", lines)
    }

    fn written_in(main: &'static str, lines: &[&str]) -> Self {
        let guests = std::env::var_os("OTHER_GUESTS")
            .map_or(checkout().join("target/guests"), PathBuf::from);
        let text = lines.join("\n");
        let names = text.split("GUESTS/").skip(1).filter_map(|rest| rest.split(['\'', '"']).next());
        names.for_each(|name| compile_once(&guests.join(name)));
        let text = text.replace("GUESTS", guests.to_str().unwrap());
        Self { folder: TempDir::new().unwrap(), main }.file(main, text)
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn lines(self, name: &str, lines: &[&str]) -> Self {
        self.file(name, lines.iter().flat_map(|line| [line, "\n"]).collect::<String>())
    }

    pub fn input(self, lines: &[&str]) -> Self {
        self.lines("in.jsonl", lines)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = plimsoll();
        command.current_dir(self.folder.path()).args(arguments);
        command
    }

    pub fn run_on(&self, workers: usize) -> Run {
        Run::of(&mut self.command(&["run", self.main, "--parallelism", &workers.to_string()]))
    }

    /// Runs on three workers, on one, and with a checkpoint and a restore in the middle. All must end
    /// alike and write the same bytes.
    #[track_caller]
    pub fn run(&self) -> Run {
        let (parallel, single) = (self.run_on(3), self.run_on(1));
        assert_eq!(parallel.stdout, single.stdout, "{}", parallel.stderr);
        assert_eq!((parallel.status, parallel.error()), (single.status, single.error()));
        if long_or_short(1, 0) == 1 {
            let spread = self.run_on_processes(3, &["--parallelism", "1"]);
            assert_eq!(
                (spread.status, &spread.stdout),
                (single.status, &single.stdout),
                "{}",
                spread.stderr
            );
        }
        self.assert_resumes_as(&single);
        single
    }

    /// Runs with `--verify`, so through plain calls, batches and fresh instances too.
    #[track_caller]
    pub fn verified(&self) -> Run {
        let run = Run::of(&mut self.command(&["run", self.main, "--verify"]));
        run.says(&["verified: "]);
        run
    }

    /// `check` and `run` must both refuse the job, in the same words, which are returned.
    #[track_caller]
    pub fn refused(&self) -> Run {
        let (checked, run) = (Run::of(&mut self.command(&["check", self.main])), self.run_on(1));
        assert_eq!((checked.status, run.status, &*run.stdout), (2, 2, ""), "{}", checked.stderr);
        assert_eq!(checked.stderr, run.stderr);
        checked
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    fn error(&self) -> Option<&str> {
        self.stderr.lines().find(|line| line.starts_with("error"))
    }

    #[track_caller]
    pub fn ends(&self, status: i32, lines: &[&str]) -> &Self {
        assert_eq!(self.status, status, "{}", self.stderr);
        assert_eq!(self.stdout.lines().collect::<Vec<_>>(), lines, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn gives(&self, lines: &[&str]) -> &Self {
        self.ends(0, lines)
    }

    #[track_caller]
    pub fn says(&self, phrases: &[&str]) -> &Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in:\n{}", self.stderr);
        }
        self
    }

    /// Of each line of a successful run, the values at these JSON pointers that it has.
    #[track_caller]
    pub fn pick(&self, pointers: &[&str]) -> Vec<String> {
        assert_eq!(self.status, 0, "{}", self.stderr);
        let pick = |line| {
            let record: Value = serde_json::from_str(line).unwrap();
            let values = pointers.iter().filter_map(|pointer| record.pointer(pointer));
            let shown =
                values.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
            shown.collect::<Vec<_>>().join(" ")
        };
        self.stdout.lines().map(pick).collect()
    }

    /// A trace in short: `t5` for a record with timestamp 5, `w4` for a watermark, `end` for the last.
    #[track_caller]
    pub fn times(&self) -> String {
        let short = |(line, time): (&str, String)| match line {
            FINAL => "end".into(),
            _ if line.starts_with("{\"watermark\"") => format!("w{time}"),
            _ => format!("t{time}"),
        };
        self.stdout
            .lines()
            .zip(self.pick(&["/timestamp", "/watermark"]))
            .map(short)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// A sink on standard output. `input` is a TOML value.
pub fn out(input: &str) -> String {
    format!(r#"sinks.out = {{ type = "stdout", input = {input} }}"#)
}

pub fn trace(input: &str) -> String {
    format!(r#"sinks.out = {{ type = "stdout", input = {input}, trace = true }}"#)
}
