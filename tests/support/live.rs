//! A job that runs beside its test, which can feed it, watch it and stop it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Job, Run};

/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    let mut asked = started;
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        // A check that starts a program would otherwise keep a core busy.
        std::thread::sleep(
            asked.elapsed().clamp(Duration::from_millis(10), Duration::from_millis(100)),
        );
        asked = Instant::now();
    }
}

pub struct Live {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Option<Receiver<String>>,
    stderr: Arc<Mutex<String>>,
    listener: Option<JoinHandle<()>>,
}

impl Live {
    pub fn start(job: &Job, workers: usize) -> Self {
        Self::with_arguments(job, &["--parallelism", &workers.to_string()])
    }

    /// With a checkpoint in `state` every 20ms.
    pub fn resume(job: &Job, workers: usize) -> Self {
        let workers = workers.to_string();
        Self::with_arguments(
            job,
            &["--parallelism", &workers, "--checkpoint-dir", "state", "--checkpoint-every", "20ms"],
        )
    }

    pub fn with_arguments(job: &Job, arguments: &[&str]) -> Self {
        Self::of(job.command(&[&["run", job.main], arguments].concat()))
    }

    pub fn of(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = sync_channel(0);
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let (said, stderr) =
            (BufReader::new(child.stderr.take().unwrap()), Arc::<Mutex<String>>::default());
        let heard = stderr.clone();
        let listener = std::thread::spawn(move || {
            said.lines()
                .map_while(Result::ok)
                .for_each(|line| *heard.lock().unwrap() += &format!("{line}\n"))
        });
        Self {
            stdin: child.stdin.take(),
            child,
            lines: Some(lines),
            stderr,
            listener: Some(listener),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, line: &str) {
        self.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn next_line(&mut self) -> String {
        let line = self.lines.as_ref().unwrap().recv_timeout(PATIENCE);
        line.unwrap_or_else(|_| panic!("no line of output came:\n{}", self.said()))
    }

    #[track_caller]
    pub fn gives(&mut self, lines: &[&str]) -> &mut Self {
        let given: Vec<_> = lines.iter().map(|_| self.next_line()).collect();
        assert_eq!(given, lines, "{}", self.said());
        self
    }

    pub fn said(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_until_it_says(&mut self, phrase: &str) {
        self.wait_for(phrase, |live| live.said().contains(phrase));
    }

    /// The job must not end before then.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        eventually(what, || {
            let is_hopeless =
                self.has_ended() || started.elapsed() > PATIENCE - Duration::from_secs(5);
            let holds = holds(self);
            assert!(holds || !is_hopeless, "{what} never came:\n{}", self.said());
            holds
        });
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// The output's pipe closes when the job next writes to it.
    pub fn stop_reading(&mut self) {
        self.lines = None;
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// With SIGTERM.
    pub fn stop(self) -> Run {
        self.signal(Signal::TERM);
        self.finish()
    }

    /// With SIGKILL. It must not have failed by itself.
    #[track_caller]
    pub fn kill(mut self) {
        self.child.kill().unwrap();
        let run = self.finish();
        assert!(run.status <= 0, "{}", run.stderr);
    }

    pub fn kill_even_if_failed(mut self) {
        self.child.kill().unwrap();
    }

    /// Waits for the job to end, and returns the output that has not been read. A signal is status -1.
    pub fn finish(mut self) -> Run {
        let mut stdout = String::new();
        while let Some(Ok(line)) = self.lines.as_ref().map(|lines| lines.recv_timeout(PATIENCE)) {
            stdout += &format!("{line}\n");
        }
        eventually("the job's end", || self.has_ended());
        self.listener.take().unwrap().join().unwrap();
        Run { status: self.child.wait().unwrap().code().unwrap_or(-1), stdout, stderr: self.said() }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
