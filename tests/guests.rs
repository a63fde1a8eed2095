//! Maps, configs, and a guest that has only the WIT and WASI.

use std::collections::BTreeSet;
use std::net::TcpListener;

use crate::follow::following;
use crate::support::{Host, Job, Live, RECORDING, Run, SOURCE, TIMED, checkout, lacks, out};

fn map(name: &str, input: &str, keys: &str) -> String {
    format!(
        "operators.{name} = {{ type = 'map', input = '{input}', component = 'GUESTS/toolbox.wasm'{keys} }}"
    )
}

#[test]
fn a_map_gives_none_one_or_many() {
    let job = Job::new(&[SOURCE, &map("m", "in", ""), &out("'m'")]).input(&[
        r#"{"copies":0}"#,
        r#"{ "a": 1.50 }"#,
        r#"{"copies":2}"#,
    ]);
    job.run().gives(&[r#"{ "a": 1.50 }"#, r#"{"copies":2}"#, r#"{"copies":2}"#]);
}

#[test]
fn a_maps_key_passes_through_timestamps_to_a_window() {
    let window = "operators.w = { type = 'window', input = 'timed', key = '@key', window = 'tumbling', size = '1s', aggregate = { n = 'count' } }";
    let job = Job::new(&[
        SOURCE,
        &map("m", "in", ""),
        &TIMED.replace("\"in\"", "'m'"),
        window,
        &out("'w'"),
    ]);
    let job =
        job.input(&[r#"{"ts":1,"own_key":[1.0]}"#, r#"{"ts":2,"own_key":[1]}"#, r#"{"ts":3}"#]);
    assert_eq!(job.run().pick(&["/@key", "/n"]), ["[1] 2", "null 1"]);
}

#[test]
fn a_guest_can_ask_where_a_record_came_from() {
    // The first map gives the record a key, and turns it into `{"describe":true}`.
    let record = format!(r#"{{"ts":5,"own_key":"x","bytes":{:?}}}"#, br#"{"describe":true}"#);
    let job = Job::new(&[SOURCE, TIMED, &map("m", "timed", ""), &map("n", "m", ""), &out("'n'")])
        .input(&["", &record]);
    job.run().gives(&[r#"["x",5,["in","in.jsonl",2]]"#]);
}

#[test]
fn a_config_reaches_the_guest_as_json() {
    let config = ", config.echo = { text = '${WORD} $${WORD}', list = [0x10, 1_0.5, true], day = 2024-03-01 }";
    let job = Job::new(&[SOURCE, &map("m", "in", config), &out("'m'")]).input(&["{}"]);
    Run::of(job.command(&["run", "job.toml"]).env("WORD", "a\"b"))
        .gives(&[r#"{"day":"2024-03-01","list":[16,10.5,true],"text":"a\"b ${WORD}"}"#]);
}

#[test]
fn what_a_guest_logs_is_shown_once_even_if_its_record_then_fails() {
    let job = Job::new(&[SOURCE, &map("m", "in", ", on_error = 'skip'"), &out("'m'")]);
    let run = job
        .input(&[r#"{"log":"one"}"#, r#"{"log":"two","fail":"map"}"#, r#"{"log":"three"}"#])
        .run();
    assert_eq!(
        run.stderr.lines().filter(|line| line.starts_with("[m]")).collect::<Vec<_>>(),
        ["[m] one", "[m] two", "[m] three"]
    );
}

#[test]
fn a_streams_readers_are_served_depth_first_in_the_job_files_order() {
    let sink = |name: &str, input: &str| {
        format!("sinks.{name} = {{ type = 'stdout', input = '{input}' }}")
    };
    let echo = |name: &str, input: &str| {
        map(name, input, &format!(", config.echo = {{ from = '{name}', copies = 2 }}"))
    };
    let job = Job::new(&[
        SOURCE,
        &sink("late", "b"),
        &echo("a", "in"),
        &sink("direct", "in"),
        &echo("b", "a"),
        &sink("last", "a"),
    ]);
    assert_eq!(
        job.input(&[r#"{"from":"in"}"#; 2]).run().pick(&["/from"]).join(" "),
        "b b a in b b a in"
    );
}

/// Runs commands through the guest that has no SDK. `None` if it could not be built here.
fn plain(source: &str, commands: &[&str]) -> Option<Run> {
    if lacks("wasm32-wasip2 target", checkout().join("target/guests/wasi-plain.wasm").exists()) {
        return None;
    }
    let step = "operators.p = { type = 'process', input = 'in', key = '@key', component = 'GUESTS/wasi-plain.wasm', on_error = 'skip' }";
    Some(Job::new(&[source, step, &out("'p'")]).input(commands).run())
}

#[test]
fn state_is_an_ordered_map_that_a_failed_record_leaves_alone() {
    let commands = [
        "put b 2",
        "put c 3",
        "put a 1",
        "put b 4",
        "spoil a",
        "scan a - 9",
        "delete c",
        "scan b - 9",
        "scan a b 9",
        "scan a - 1",
    ];
    let Some(run) = plain(SOURCE, &commands) else { return };
    run.gives(&["[a=1 b=4 c=3]", "[b=4]", "[a=1]", "[a=1]"]);

    let mut commands: Vec<_> = (100..200).rev().map(|number| format!("put {number} x")).collect();
    commands.extend(["delete 151", "spoil 150", "scan 150 153 9"].map(String::from));
    plain(SOURCE, &commands.iter().map(String::as_str).collect::<Vec<_>>())
        .unwrap()
        .gives(&["[150=x 152=x]"]);
}

#[test]
fn wasi_has_no_files_network_environment_or_waiting() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("connect {}", listener.local_addr().unwrap());
    let Some(run) = plain(SOURCE, &["read job.toml", &connect, "environment", "sleep", "headers"])
    else {
        return;
    };
    run.gives(&["readable: false", "connected: false", "0 variables", "0 headers"])
        .says(&["0 bad"]);
}

#[test]
fn wasis_clock_is_the_jobs_and_its_randomness_is_seeded() {
    let script = format!(r#"{{"at":1234,"bytes":{:?}}}"#, b"clock");
    let source =
        format!("{}\n{}", RECORDING.replace("sources.in", "sources.raw"), map("in", "raw", ""));
    let Some(run) = plain(&source, &[&script]) else { return };
    run.gives(&["Ok(1234)"]);

    // Each trap brings a new instance, and so does each step.
    let step = |name| {
        format!(
            "operators.{name} = {{ type = 'process', input = 'in', key = '@key', component = 'GUESTS/wasi-plain.wasm', on_error = 'skip' }}"
        )
    };
    let job = Job::new(&[SOURCE, &step("p"), &step("q"), &out("['p', 'q']")])
        .input(&["random", "exit", "random"]);
    let numbers = job.run_on(2).stdout;
    assert_eq!(numbers.lines().collect::<BTreeSet<_>>().len(), 4);
    assert_eq!(numbers, job.run_on(2).stdout);
}

const DRAWING: &str = "operators.p = { type = 'process', input = 'in', key = '@key', component = 'GUESTS/wasi-plain.wasm' }";

#[test]
fn random_numbers_do_not_start_over_when_a_job_resumes() {
    if plain(SOURCE, &[]).is_none() {
        return;
    }
    let source = following("in").replace("true", "true, format = 'raw'");
    let job = Job::new(&[&source, DRAWING, &out("'p'")]).file("in", "random\n");
    let mut live = Live::resume(&job, 1);
    let mut numbers = vec![live.next_line()];
    live.stop().gives(&[]);
    job.append("in", "random\n");
    // Both go on from the same checkpoint.
    for _ in 0..2 {
        job.sh("rm -rf copy; cp -r state copy").gives(&[]);
        let mut live =
            Live::with_arguments(&job, &["--parallelism", "1", "--checkpoint-dir", "copy"]);
        numbers.push(live.next_line());
    }
    assert_eq!(numbers.iter().collect::<BTreeSet<_>>().len(), 3, "{numbers:?}");
    Live::start(&job, 1).gives(&[&numbers[0]]);
}

#[test]
fn random_numbers_do_not_start_over_in_a_host() {
    if plain(SOURCE, &[]).is_none() {
        return;
    }
    let command = "operators.c = { type = 'map', input = 'in', component = 'GUESTS/toolbox.wasm' }";
    let script = format!(r#"{{"bytes":{:?}}}"#, b"random");
    let job = ["sources.in.type = 'http'", command, &DRAWING.replace("'in'", "'c'"), &out("'p'")];
    let (mut host, job) = (Host::running(), job.join("\n"));
    let draw = |host: &Host, name, count: usize| {
        host.admin().post(name, &script);
        host.admin().results(name, count)[count - 1].to_string()
    };
    host.admin().deploy("j", &job);
    let first = draw(&host, "j", 1);
    host.admin().deploy("j", &job);
    let upgraded = draw(&host, "j", 2);
    host.stop();
    host.start();
    let restarted = draw(&host, "j", 3);
    host.admin().deploy("twin", &job);
    let numbers = BTreeSet::from([first, upgraded, restarted, draw(&host, "twin", 1)]);
    assert_eq!(numbers.len(), 4, "{numbers:?}");
}

#[test]
fn what_a_guest_prints_goes_to_the_log_as_text_at_a_bounded_rate() {
    let Some(run) = plain(SOURCE, &["print 50000"]) else { return };
    run.gives(&[]).says(&["[p] line 0\\u{1b}[2J\n", "more lines came too fast to show"]);
    assert!(run.stderr.lines().count() < 10_000);
}

#[test]
fn an_import_that_a_function_may_not_use_is_named() {
    let Some(run) = plain(SOURCE, &["timer", "keyed", "exit", "headers"]) else { return };
    run.gives(&["0 headers"]).says(&[
        "does not export `timer-handler`",
        "used `emit-keyed`",
        "the guest exited",
        "3 bad",
    ]);

    let timed = "operators.timed = { type = 'timestamps', input = 'in', component = 'GUESTS/wasi-plain.wasm', watermarks = 'ascending' }";
    Job::new(&[SOURCE, timed, &out("'timed'")])
        .input(&["pure", "impure"])
        .run()
        .ends(1, &["pure"])
        .says(&["used `state`"]);
}
