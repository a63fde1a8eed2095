//! Swapping a running job's code.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::checkpoints::{SUMS, event, sum};
use crate::host::{HTTP, counted, counting, events, parsed, summing};
use crate::support::{Host, Job, Live, checkout, out};

/// Two components that keep the same count, with windows and timers beside it.
pub fn probing(version: usize) -> String {
    let component = ["probe-process", "probe-unruly"][version % 2];
    format!(
        "{}
         operators.swapped = {{ type = 'process', input = 'timed', key = 'k', component = 'GUESTS/{component}.wasm' }}
         operators.timers = {{ type = 'process', input = 'timed', key = 'g', component = 'GUESTS/probe-process.wasm' }}",
        summing(HTTP).replace("'sums.late'", "'sums.late', 'swapped', 'timers'")
    )
}

const KEYS: usize = 7;

/// Record `number` has that time, and sets a timer 25ms on.
pub fn numbered(numbers: std::ops::Range<usize>) -> String {
    numbers
        .map(|number| {
            format!(
                "{{\"k\":\"k{0}\",\"g\":\"g{0}\",\"ts\":{number},\"set\":[{1}]}}\n",
                number % KEYS,
                number + 25
            )
        })
        .collect()
}

/// Checks a drained [`probing`] job's results, and returns how often its component changed.
#[track_caller]
pub fn assert_unbroken(results: &[Value], records: usize) -> usize {
    let (mut windows, mut counts, mut timers, mut components) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut results = results.iter().peekable();
    while let Some(result) = results.next() {
        match result["on"].as_str() {
            _ if result["n"].is_number() => windows.push(result.clone()),
            // Those of `swapped` are heard only while it has the component that set them.
            Some("timer") if result["key"].as_str().unwrap().starts_with('k') => {}
            Some("timer") => timers.push(result["ts"].as_u64().unwrap() as usize),
            // `swapped` comes first, and `timers` gives the same record's count next.
            _ => {
                let second = results.next().unwrap();
                components.push(result["on"].is_null());
                counts.push([result, second].map(|each| {
                    (
                        each["key"].as_str().unwrap().to_owned(),
                        each["count"].as_u64().unwrap() as usize,
                    )
                }));
            }
        }
    }
    let expected = (0..records)
        .map(|number| ["k", "g"].map(|key| (format!("{key}{}", number % KEYS), number / KEYS + 1)));
    assert!(counts.iter().cloned().eq(expected), "{} counts of {records}", counts.len());
    let mut sums = BTreeMap::new();
    (0..records)
        .for_each(|number| *sums.entry((number / 10 * 10, number % KEYS)).or_insert(0) += 1);
    assert!(
        windows
            == parsed(
                &sums
                    .iter()
                    .map(|((start, key), n)| sum(&format!("k{key}"), *start as i64, *n))
                    .collect::<Vec<_>>()
            )
    );
    assert!(timers.iter().copied().eq(25..records + 25), "{} timers of {records}", timers.len());
    components.dedup();
    components.len() - 1
}

#[test]
fn a_hundred_swaps_under_load_lose_and_repeat_nothing() {
    let host = Host::running();
    let (admin, is_done) = (host.admin(), AtomicBool::new(false));
    let versions = [0, 1].map(|version| admin.deployment(&probing(version)).to_string());
    admin.ask("PUT", "jobs/j", &versions[0]).is(200);
    let records = std::thread::scope(|scope| {
        let posting = scope.spawn(|| {
            let posts = (0..).take_while(|_| !is_done.load(Ordering::Relaxed));
            3 * posts.map(|post| admin.post("j", numbered(3 * post..3 * post + 3))).count()
        });
        let swapped = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for swap in 1..=100 {
                let before = admin.get("jobs/j")["read"].clone();
                crate::support::eventually("a record", || admin.get("jobs/j")["read"] != before);
                assert_eq!(
                    admin.ask("PUT", "jobs/j", &versions[swap % 2]).is(200)["version"],
                    swap + 1
                );
            }
        }));
        is_done.store(true, Ordering::Relaxed);
        swapped.map(|()| posting.join().unwrap()).unwrap()
    });
    admin.post("j", numbered(records..records + 1));
    assert_eq!(admin.ask("POST", "jobs/j/stop?drain=true", "").is(200)["read"], records + 1);
    assert_eq!(assert_unbroken(&admin.results("j", 0), records + 1), 100);
    assert!(
        !admin.get("jobs/j/logs").to_string().contains("resuming from"),
        "state was not handed over in memory"
    );
}

#[test]
fn every_kind_of_state_carries_over_at_any_parallelism() {
    let fixture = checkout().join("tests/fixtures/checkpoint-1/files/job.toml");
    let steps = fs::read_to_string(fixture)
        .unwrap()
        .replace("guests/", "GUESTS/")
        .replace("max_ahead = \"1s\"", "interval = 'record'");
    let steps =
        steps[steps.find("[operators.timed]").unwrap()..].replace(r#"["in", "mapped"]"#, "'in'");
    let mut random = fastrand::Rng::with_seed(5);
    let mut line = |time: i64| {
        format!(
            "{{\"k\":\"k{}\",\"ts\":{},\"v\":{},\"f\":0.5,\"set\":[{}]}}\n",
            random.u8(..4),
            time - random.i64(0..30),
            random.i64(0..900),
            time + 300
        )
    };
    let posts: Vec<String> =
        (0..12).map(|post| (0..10).map(|index| line(100 * post + 10 * index)).collect()).collect();
    let whole = Job::new(&["sources.in = { type = 'file', path = 'in.jsonl' }", &steps])
        .file("in.jsonl", posts.concat());
    whole.run_on(1).gives(&[]);

    let (host, job) = (Host::running(), Job::new(&["parallelism = 1", HTTP, &steps]));
    for (number, (post, workers)) in
        posts.iter().zip([1, 1, 1, 3, 3, 3, 2, 2, 1, 1, 2, 2]).enumerate()
    {
        host.admin()
            .sh(&job, &format!("sed -i '1s/[0-9]/{workers}/' job.toml; plimsoll deploy job.toml"))
            .says(&["running"]);
        host.admin().post("job", post);
        assert_eq!(host.admin().wait_until("job", "read", 10 * (number + 1))["workers"], workers);
    }
    let tail = host
        .admin()
        .sh(&job, "plimsoll stop job --drain; plimsoll tail job out --after start")
        .stdout;
    assert!(whole.read("out.jsonl").lines().count() > 300);
    assert_eq!((job.read("out.jsonl"), tail), (whole.read("out.jsonl"), whole.read("out.jsonl")));
}

#[test]
fn each_kind_of_refusal_leaves_the_old_version_running() {
    let stateful = "operators.t = { type = 'timestamps', input = 'in', component = 'GUESTS/toolbox.wasm', watermarks = 'periodic' }";
    let process = "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm', config = {} }";
    let job = Job::new(&[&summing(HTTP).replace("'sums.late'", "'p'"), stateful, process])
        .file("junk.wasm", b"\0asm\x0d\0\x01\0junk");
    // The smallest component with an import: a function called `send-mail`.
    let job = job.file(
        "mail.wasm",
        b"\0asm\x0d\0\x01\0\x07\x05\x01\x40\0\x01\0\x0a\x0e\x01\0\x09send-mail\x01\0",
    );
    let (host, text) = (Host::running(), job.read("job.toml"));
    let (admin, unruly) =
        (host.admin(), checkout().join("target/guests/probe-unruly.wasm").display().to_string());
    admin.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    let changes = [
        ("probe-unruly", "probe-extractor", "is an extractor, not a process function"),
        (&unruly, "junk.wasm", "is not a valid component"),
        (&unruly, "mail.wasm", "imports `send-mail`, which guests are not given"),
        ("toolbox.wasm'", "toolbox.wasm', config.nothing = 1", "refused its config"),
        ("sums", "totals", "step `sums` is gone"),
        (
            SUMS,
            &process.replace("operators.p", "operators.sums"),
            "its type from `window` to `process`",
        ),
        ("key = 'k', comp", "key = 'ts', comp", "step `p` has changed its key"),
        ("size =", "time = 'processing', size =", "its time from `event` to `processing`"),
        ("'10ms'", "'20ms'", "its windows from 10ms long to 20ms long"),
        (
            "aggregate = { n = 'count' }",
            "component = 'GUESTS/sampler.wasm', kind = 'window'",
            "its aggregates",
        ),
        ("toolbox.wasm'", "sampler.wasm'", "has state of version 7"),
        (".type = 'http'", " = { type = 'file', path = 'nowhere' }", "no file matches"),
        (
            "type = \"stdout\"",
            "type = 'file', path = '/proc/nowhere/out'",
            "cannot write to /proc/nowhere/out",
        ),
    ];
    for (number, (from, to, reason)) in changes.into_iter().enumerate() {
        admin.post("job", event("a", 1));
        assert_eq!(admin.results("job", number + 1)[number]["count"], number + 1);
        assert!(text.contains(from));
        fs::write(job.path("job.toml"), Job::new(&[&text.replace(from, to)]).read("job.toml"))
            .unwrap();
        admin.sh(&job, "plimsoll deploy job.toml").ends(2, &[]).says(&[reason]);
        assert_eq!(admin.wait_until("job", "state", "running")["version"], 1);
    }
    admin.post("job", event("b", 20));
    let results = admin.results("job", 15);
    assert_eq!(
        (results.len(), results[13..].iter().find_map(|result| result["n"].as_u64())),
        (15, Some(13))
    );
}

#[test]
fn a_guest_need_not_read_a_version_that_nothing_is_stored_under() {
    let (host, step) = (
        Host::running(),
        "operators.t = { type = 'timestamps', input = 'in', component = 'GUESTS/toolbox.wasm', watermarks = 'periodic' }",
    );
    let job = [HTTP, step, &out("'t'")].join("\n");
    host.admin().deploy("j", &job);
    assert_eq!(host.admin().deploy("j", &job.replace("toolbox", "sampler"))["version"], 2);
}

#[test]
fn state_is_dropped_time_is_reset_and_all_starts_afresh_when_asked() {
    let (host, job) = (Host::running(), Job::new(&[&summing(HTTP)]));
    let admin = host.admin();
    let feed = |flags: &str, times: &[i64], read: u64| {
        admin.sh(&job, &format!("plimsoll deploy job.toml {flags}")).gives(&[]);
        admin.post("job", events("a", times.iter().copied()));
        admin.wait_until("job", "read", read);
    };
    feed("", &[21, 22], 2);
    job.edit("'count'", "'max(ts)'");
    feed("--drop-state sums --drop-state in", &[3, 27, 9000], 5);
    feed("--reset-watermarks --allow-repeats", &[31, 40], 7);
    assert_eq!(
        admin.results("job", 3),
        parsed(&[event("a", 3), sum("a", 20, 27), sum("a", 30, 31)])
    );
    admin.sh(&job, "plimsoll stop job").gives(&[]);
    admin.post("job", events("a", [1]));
    feed("--fresh", &[10], 2);
    assert_eq!(admin.results("job", 1), parsed(&[sum("a", 0, 1)]));
}

#[test]
fn a_rollback_keeps_the_state_that_the_earlier_version_can_read() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    let count = |count: usize, label| {
        admin.post("j", event("a", 1));
        assert_eq!(admin.results("j", count)[count - 1], counted("a", count, label));
    };
    admin.deploy("j", &counting("one"));
    admin.sh(&job, "plimsoll rollback j").ends(1, &[]).says(&["has had only one version"]);
    count(1, "one");
    admin.deploy("j", &(counting("two") + "\noperators.q = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm' }"));
    count(2, "two");
    admin
        .sh(&job, "plimsoll rollback j")
        .says(&["running, version 3", "the state of step `q` is gone"]);
    count(3, "one");

    let mut rekeyed = admin.deployment(&counting("four").replace("key = 'k'", "key = 'ts'"));
    rekeyed["drop_state"] = json!(["p"]);
    admin.ask("PUT", "jobs/j", rekeyed.to_string()).is(200);
    admin.sh(&job, "plimsoll rollback j").ends(2, &[]).says(&["--drop-state p"]);
    admin.sh(&job, "plimsoll rollback j --drop-state p").says(&["version 5"]);
    admin.post("j", event("a", 1));
    assert_eq!(admin.results("j", 4)[3], counted("a", 1, "one"));
}

#[test]
fn watch_builds_and_swaps_on_each_save_and_outlives_a_refusal() {
    let (host, job) = (Host::running(), Job::new(&[]));
    let admin = host.admin();
    job.sh("plimsoll new p --lang rust --kind process").gives(&[]);
    let source = "use plimsoll_sdk::{Config, Context, Guest, Process, Result, ValueState};
        const COUNT: ValueState<u64> = ValueState::new(\"count\");
        struct Counter;
        impl Guest for Counter { fn open(_: Config) -> Result<Self> { Ok(Self) } }
        impl Process for Counter {
            type Record = u64;
            fn on_record(&self, _: u64, context: &mut Context) -> Result {
                let count = COUNT.get(context)?.unwrap_or(0) + 1;
                COUNT.set(context, &count)?;
                context.emit(&count)
            }
        }
        plimsoll_sdk::export!(Counter: Process);";
    let steps = format!(
        "{HTTP}\noperators.p = {{ type = 'process', input = 'in', key = '@key', component = 'guest.wasm' }}\n{}",
        out("'p'")
    );
    let job = job.file("p/src/lib.rs", source).file("p/job.toml", &steps);
    let mut watching = Live::of(admin.shell(&job, "exec plimsoll deploy p/job.toml --watch"));
    watching.wait_until_it_says("version 1");
    admin.post("job", "0");
    admin.results("job", 1);
    let job = job.file("p/job.toml", steps.replace("@key", "k"));
    watching.wait_until_it_says("has changed its key");
    let job = job.file("p/job.toml", steps);
    watching.wait_until_it_says("version 2");
    let _job = job.file("p/src/lib.rs", source.replace("+ 1", "+ 10"));
    watching.wait_until_it_says("version 3");
    admin.post("job", "0");
    assert_eq!(admin.results("job", 2), [1, 11]);
}

#[test]
fn a_fresh_start_that_fails_leaves_the_files_and_results_of_the_old_version() {
    let (host, job) = (
        Host::running(),
        Job::new(&[HTTP, "sinks.out = { type = 'file', path = 'a.jsonl', input = 'in' }"]),
    );
    let sh = |script: &str| host.admin().sh(&job, script);
    sh("plimsoll deploy job.toml; seq 2 | plimsoll send job in; chmod 600 a.jsonl").gives(&[]);
    host.admin().results("job", 2);
    let more = "ln -s nowhere/b b.jsonl; mkdir good; cp job.toml good; printf '\\nsinks.z = { type = \"file\", path = \"b.jsonl\", input = \"in\" }' >>job.toml";
    sh(&format!("{more}; plimsoll deploy job.toml --fresh"))
        .ends(2, &[])
        .says(&["b.jsonl", "as it was before"]);
    host.admin().post("job", "3");
    assert_eq!(host.admin().results("job", 3), [1, 2, 3]);
    sh("plimsoll stop job; cat a.jsonl").gives(&["1", "2", "3"]);

    sh("cp good/job.toml .; plimsoll deploy job.toml --fresh; echo 4 | plimsoll send job in")
        .gives(&[]);
    assert_eq!(host.admin().results("job", 1), [4]);
    sh("plimsoll stop job; cat a.jsonl; stat -c %a a.jsonl; find . -name '*.replaced'")
        .gives(&["4", "600"]);
}

#[test]
fn posts_that_were_not_read_go_with_their_source_only_if_it_is_named() {
    let (host, job) = (Host::running(), Job::new(&[HTTP, &out("'in'")]));
    let sh = |script: &str| host.admin().sh(&job, script);
    sh("plimsoll deploy job.toml; plimsoll stop job; seq 3 | plimsoll send job in").gives(&[]);
    sh("sed -i \"s/sources.in/sources.web/; s/'in'/'web'/\" job.toml; plimsoll deploy job.toml --fresh")
        .ends(2, &[])
        .says(&["source `in` would go, with", "--drop-state in"]);
    sh("plimsoll deploy job.toml --drop-state in").gives(&[]).says(&["source `in` is gone, with"]);
}
