//! Checkpoints in a real S3-compatible server.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rustix::process::Signal;

use crate::checkpoints::{ASCENDING, MILLIS, STDIN, SUMS, event, sum};
use crate::follow::following;
use crate::state::{COUNTS, SPILLING, TO_FILE, all_counted};
use crate::support::{
    Fate, HttpProxy, Job, Live, Run, SOURCE, eventually, free_ports, lacks_program, out,
};

/// A server with the bucket `jobs`, in the job's folder, and its port.
fn serve(job: &Job) -> (Live, u16) {
    fs::create_dir_all(job.path("server/jobs")).unwrap();
    let [port, console] = free_ports();
    let mut server = job.shell(&format!("exec minio server server --quiet --address 127.0.0.1:{port} --console-address 127.0.0.1:{console}"));
    server.envs([
        ("MINIO_ROOT_USER", "plimsoll"),
        ("MINIO_ROOT_PASSWORD", "not-a-secret"),
        ("MINIO_UPDATE", "off"),
        ("MINIO_BROWSER", "off"),
    ]);
    server.env("HOME", job.path(""));
    let mut server = Live::of(server);
    server.wait_for("the server", |_| TcpStream::connect(("127.0.0.1", port)).is_ok());
    (server, port)
}

fn command(job: &Job, port: u16, arguments: &[&str]) -> Command {
    let mut command = job.command(arguments);
    command.env("AWS_ENDPOINT", format!("http://127.0.0.1:{port}")).env("AWS_ALLOW_HTTP", "true");
    command.env("AWS_ACCESS_KEY_ID", "plimsoll").env("AWS_SECRET_ACCESS_KEY", "not-a-secret");
    command.env("no_proxy", "127.0.0.1");
    command
}

/// A job that copies the lines of `in.log` to `out.log`, a server, and a proxy in front of that.
struct Copying {
    job: Job,
    port: u16,
    proxy: HttpProxy,
    _server: Live,
}

impl Copying {
    fn new() -> Option<Self> {
        if lacks_program("minio --version") {
            return None;
        }
        let sink = "sinks.out = { type = 'file', input = 'in', path = 'out.log' }";
        let job = Job::new(&[&following("in.log"), sink]).file("in.log", "");
        let (_server, port) = serve(&job);
        Some(Self { job, port, proxy: HttpProxy::to(port), _server })
    }

    fn start(&self, port: u16) -> Live {
        let flags = ["--checkpoint-dir", "s3://jobs/copy", "--checkpoint-every", "50ms"];
        Live::of(command(&self.job, port, &[&["run", "job.toml"][..], &flags].concat()))
    }

    fn state(&self) -> String {
        Run::of(&mut command(&self.job, self.port, &["state", "s3://jobs/copy"])).stdout
    }

    /// Adds the line with this number, and waits until a checkpoint has it.
    #[track_caller]
    fn pass(&self, live: &mut Live, line: usize) {
        self.job.append("in.log", &format!("{line}\n"));
        self.wait_for(live, line);
    }

    #[track_caller]
    fn wait_for(&self, live: &mut Live, line: usize) {
        live.wait_for("a checkpoint", |_| self.state().contains(&format!("read to line {line}")));
    }
}

#[test]
fn a_bucket_keeps_checkpoints_for_one_process_at_a_time() {
    if lacks_program("minio --version") {
        return;
    }
    let big = "operators.kept = { type = 'join', left = 'timed', right = 'timed', key = 'none', between = ['-1h', '1h'] }";
    let job = Job::new(&[MILLIS, STDIN, ASCENDING, SUMS, big, &out("'sums'")]);
    let (_server, port) = serve(&job);
    let (proxy, has_failed) = (HttpProxy::to(port), AtomicBool::new(false));
    proxy.set_rule(move |line| {
        let ends_upload = line.starts_with("POST") && line.contains("uploadId");
        let fails = ends_upload && !has_failed.swap(true, Ordering::Relaxed);
        if fails { Fate::AnswerLost(Some(500)) } else { Fate::Served }
    });
    let command = |arguments: &[&str]| command(&job, proxy.port, arguments);
    let run = || {
        command(&[
            "run",
            "job.toml",
            "--checkpoint-dir",
            "s3://jobs/sums",
            "--checkpoint-every",
            "50ms",
        ])
    };
    let state = || Run::of(&mut command(&["state", "s3://jobs/sums"])).stdout;

    let mut live = Live::of(run());
    // The join keeps this twice, which makes a checkpoint that is uploaded in parts.
    live.send(&format!(r#"{{"k":"a","ts":1,"padding":"{}"}}"#, "x".repeat(9 << 20)));
    live.send(&event("a", 2));
    live.wait_for("a checkpoint", |_| state().contains("read to line 2"));
    assert!(state().contains("1 key in 18.0 MiB"));
    Run::of(&mut run())
        .ends(1, &[])
        .says(&["another process holds the checkpoints in s3://jobs/sums"]);
    live.kill();

    let mut live = Live::of(run());
    live.send(&event("a", 3));
    live.close_input();
    live.finish().gives(&[&sum("a", 0, 3)]);
    assert!(state().contains("which has finished"));
    assert!(
        job.names_in("server/jobs/sums")
            .iter()
            .filter(|name| name.starts_with("checkpoint-"))
            .count()
            <= 3
    );

    let mut wrong = run();
    Run::of(wrong.env("AWS_SECRET_ACCESS_KEY", "wrong"))
        .ends(1, &[])
        .says(&["cannot keep checkpoints in s3://jobs/sums", "403"]);
    Run::of(&mut command(&["run", "job.toml", "--checkpoint-dir", "s3://absent"]))
        .ends(1, &[])
        .says(&["NoSuchBucket"]);
    Run::of(&mut command(&["run", "job.toml", "--checkpoint-dir", "ftp://x"]))
        .ends(1, &[])
        .says(&["an s3://"]);
}

#[test]
fn a_job_that_was_paused_past_its_lease_changes_nothing_more() {
    let Some(copying) = Copying::new() else { return };
    let Copying { job, proxy, .. } = &copying;
    let mut paused = copying.start(proxy.port);
    copying.pass(&mut paused, 1);
    paused.signal(Signal::STOP);
    let mut successor = copying.start(copying.port);
    (2..=5).for_each(|line| copying.pass(&mut successor, line));
    successor.stop().gives(&[]);

    // Were it to write, this is where it would.
    job.append("in.log", "6\n");
    let (state, before) = (copying.state(), proxy.served().len());
    paused.signal(Signal::CONT);
    paused.finish().ends(1, &[]).says(&["it took the lease while this one was paused"]);
    assert_eq!((job.read("out.log"), copying.state()), ("1\n2\n3\n4\n5\n".into(), state));
    let is_harmless = |line: &String| {
        line.starts_with("GET")
            || line.starts_with("HEAD")
            || line.starts_with("PUT /jobs/copy/lock")
    };
    assert!(proxy.served()[before..].iter().all(is_harmless), "{:?}", proxy.served());
}

#[test]
fn a_checkpoint_that_arrives_after_its_job_has_lost_the_lease_replaces_nothing() {
    let Some(copying) = Copying::new() else { return };
    let Copying { job, proxy, .. } = &copying;
    let mut cut_off = copying.start(proxy.port);
    copying.pass(&mut cut_off, 1);
    let [is_cut, is_back] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let (cut, back) = (is_cut.clone(), is_back.clone());
    proxy.set_rule(move |line| {
        if cut.fetch_or(line.starts_with("PUT /jobs/copy/checkpoint-"), Ordering::Relaxed)
            || cut.load(Ordering::Relaxed)
        {
            eventually("the network", || back.load(Ordering::Relaxed));
        }
        Fate::Served
    });
    job.append("in.log", "2\n");
    cut_off.wait_for("its checkpoint", |_| is_cut.load(Ordering::Relaxed));
    // Its first checkpoint has the same number as the one that is on its way.
    let mut successor = copying.start(copying.port);
    copying.wait_for(&mut successor, 2);
    successor.stop().gives(&[]);
    let stored = || job.sh("cat server/jobs/copy/checkpoint-*/xl.meta | cksum").stdout;
    let before = stored();
    is_back.store(true, Ordering::Relaxed);
    cut_off.finish().ends(1, &[]).says(&["another process holds the checkpoints"]);
    assert_eq!((stored(), job.read("out.log")), (before, "1\n2\n".into()));
}

#[test]
fn errors_and_lost_answers_of_the_store_are_waited_out() {
    let Some(copying) = Copying::new() else { return };
    let Copying { job, proxy, .. } = &copying;
    let faults = [
        Fate::Refused(500),
        Fate::AnswerLost(Some(500)),
        Fate::AnswerLost(None),
        Fate::Refused(429),
    ];
    let mut lines = 1..;
    for fault in faults {
        // Every other request of each kind, from the taking of the lease to its return.
        let seen = std::sync::Mutex::new(std::collections::HashSet::new());
        proxy.set_rule(move |line| {
            let mut seen = seen.lock().unwrap();
            if seen.remove(line) {
                Fate::Served
            } else {
                seen.insert(line.to_owned());
                fault
            }
        });
        let mut live = copying.start(proxy.port);
        lines.by_ref().take(2).for_each(|line| copying.pass(&mut live, line));
        live.stop().gives(&[]);
    }

    proxy.set_rule(|_| Fate::Served);
    let mut live = copying.start(proxy.port);
    copying.pass(&mut live, 9);
    let renewals = Arc::new(AtomicUsize::new(0));
    let counted = renewals.clone();
    proxy.set_rule(move |line| {
        let is_first =
            line.starts_with("PUT /jobs/copy/lock") && counted.fetch_add(1, Ordering::Relaxed) == 0;
        if is_first { Fate::Unanswered } else { Fate::Served }
    });
    live.wait_for("more renewals", |_| renewals.load(Ordering::Relaxed) > 3);

    proxy.set_rule(|_| Fate::Refused(503));
    job.append("in.log", "10\n");
    live.wait_until_it_says("the job waits");
    proxy.set_rule(|_| Fate::Served);
    copying.wait_for(&mut live, 10);
    assert_eq!(job.read("out.log"), (1..=10).map(|line| format!("{line}\n")).collect::<String>());

    proxy.set_rule(|_| Fate::Refused(503));
    live.stop().ends(1, &[]).says(&["503"]);
}

#[test]
fn only_their_owner_can_read_checkpoints_in_a_folder() {
    let modes = |job: &Job, folder: &str| {
        let mode = |name: &str| fs::metadata(job.path(name)).unwrap().permissions().mode() & 0o777;
        let names = job.names_in(folder).into_iter();
        let own = names.filter(|name| name == "lock" || name.starts_with("checkpoint-"));
        let mut files: Vec<_> = own.map(|name| mode(&format!("{folder}/{name}"))).collect();
        files.dedup();
        (mode(folder), files)
    };
    let job = Job::new(&[SOURCE, &out("'in'")]).input(&["1"]);
    job.sh("umask 0; plimsoll run job.toml --checkpoint-dir all/state").gives(&["1"]);
    assert_eq!(modes(&job, "all/state"), (0o700, vec![0o600]));

    // As the first release left them.
    job.sh("chmod 755 all/state; chmod 644 all/state/*; plimsoll run job.toml --checkpoint-dir all/state").gives(&[]);
    assert_eq!(modes(&job, "all/state"), (0o700, vec![0o600]));

    job.sh("chmod 755 .; plimsoll run job.toml --checkpoint-dir .").gives(&["1"]);
    assert_eq!(modes(&job, "."), (0o755, vec![0o600]));
}

#[test]
fn state_files_in_a_bucket_are_read_in_parts_and_deleted_when_nothing_names_them() {
    const KEYS: usize = 60_000;
    if lacks_program("minio --version") {
        return;
    }
    let job = Job::new(&[SPILLING, STDIN, COUNTS, TO_FILE]);
    let (_server, port) = serve(&job);
    let count = |workers, more: &[&str], keys| {
        let flags =
            ["run", "job.toml", "--checkpoint-dir", "s3://jobs/many", "--parallelism", workers];
        let mut live = Live::of(command(&job, port, &[&flags, more].concat()));
        live.count(&job, 0..keys);
        live.stop().gives(&[]);
    };
    let files = || {
        job.names_in("server/jobs/many")
            .into_iter()
            .filter(|name| name.starts_with("state-"))
            .count()
    };
    count("2", &[], KEYS);
    count("3", &[], KEYS);
    assert!(job.read("out.jsonl") == all_counted(0..KEYS, 1) + &all_counted(0..KEYS, 2));
    assert!(files() >= 3 && job.names_in("local").is_empty());
    let shown = Run::of(&mut command(&job, port, &["state", "s3://jobs/many", "--key", "key-777"]));
    assert!(shown.stdout.contains("state count = 2"), "{}", shown.stderr);
    count("1", &["--drop-state", "p"], 1);
    count("1", &[], 1);
    assert_eq!(files(), 0);
}
