//! A guest that misbehaves gets its own message, within its limit, and leaves no trace.

pub mod footprint;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Job, Run, SOURCE, out};

const BEFORE: &str = r#"{"key":"a","count":1,"label":"x"}"#;
const AFTER: &str = r#"{"key":"a","count":2,"label":"x"}"#;

fn unruly(limits: &str, on_error: &str, mischief: &str) -> Job {
    let step = format!(
        "operators.p = {{ type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm', config = {{ label = 'x' }}, on_error = '{on_error}' }}"
    );
    let bad = format!(r#"{{"k":"a","do":"{mischief}"}}"#);
    Job::new(&[&format!("limits = {{ {limits} }}"), SOURCE, &step, &out("'p'")]).input(&[
        r#"{"k":"a"}"#,
        &bad,
        r#"{"k":"a"}"#,
    ])
}

#[test]
fn errors_traps_and_too_much_output_are_bad_records() {
    for (limits, mischief, message) in [
        ("", "error", "the guest returned an error: asked to fail"),
        (
            "",
            "panic",
            "the guest panicked: asked to panic (at tests/guests/rust/probe-unruly/src/lib.rs:",
        ),
        ("", "recurse", "the guest trapped: stack overflow"),
        ("", "flood", "the `output` limit of 64MiB by emitting"),
        ("", "hoard", "the `output` limit of 64MiB by writing state"),
        ("output = '1KiB'", "flood", "the `output` limit of 1KiB by emitting"),
    ] {
        let record = format!(r#"record: {{"k":"a","do":"{mischief}"}}"#);
        unruly(limits, "fail", mischief).run().ends(1, &[BEFORE]).says(&[
            "step `p` failed on in.jsonl, line 2",
            message,
            &record,
        ]);
        unruly(limits, "skip", mischief).run().gives(&[BEFORE, AFTER]).says(&[message, "1 bad"]);
    }
}

#[test]
fn too_much_memory_time_or_state_fails_the_job_even_when_skipping() {
    for (limits, mischief, message) in [
        ("call_time = '200ms'", "spin", "the `call_time` limit of 200ms"),
        ("memory = '8MiB'", "grow", "the `memory` limit of 8MiB"),
        ("", "grow", "the `memory` limit of 256MiB"),
        ("state = '1MiB'", "hoard", "the `state` limit of 1MiB"),
    ] {
        let record = format!(r#"record: {{"k":"a","do":"{mischief}"}}"#);
        unruly(limits, "skip", mischief).run().ends(1, &[BEFORE]).says(&[
            "step `p` failed on in.jsonl, line 2",
            message,
            &record,
        ]);
    }
}

#[test]
fn a_record_that_a_guest_emits_is_held_to_the_record_limit() {
    let run = unruly("record = '32B'", "fail", "error").run();
    run.ends(1, &[]).says(&["line 1", "a record of 33 bytes, past the `record` limit of 32B"]);
}

#[test]
fn a_guest_that_cannot_start_within_its_memory_is_refused() {
    unruly("memory = '64KiB'", "fail", "error")
        .refused()
        .says(&["cannot start", "the `memory` limit of 64KiB"]);
}

#[test]
fn the_state_limit_counts_all_keys_and_windows_and_what_is_freed() {
    let input: String = (0..5000)
        .map(|index| format!("{{\"k\":\"{index}\",\"ts\":{index},\"clear\":true}}\n"))
        .collect();
    let run = |keys: &str| {
        let timed = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }";
        let step = format!("operators.s = {{ key = 'k', {keys} }}");
        Job::new(&["limits.state = '128KiB'", SOURCE, timed, &step, &out("'s'")])
            .file("in.jsonl", &input)
            .run_on(2)
    };
    let process = |name: &str| {
        format!("type = 'process', input = 'timed', component = 'GUESTS/probe-{name}.wasm'")
    };
    let window = |size: &str| {
        format!(
            "type = 'window', input = 'timed', window = 'tumbling', size = '{size}', aggregate = {{ n = 'count' }}"
        )
    };
    let join = |reach: &str| {
        format!("type = 'join', left = 'timed', right = 'timed', between = ['0s', '{reach}']")
    };
    for (growing, steady) in [
        (process("unruly"), process("process")),
        (window("1h"), window("10ms")),
        (join("1h"), join("10ms")),
    ] {
        assert_eq!(
            run(&growing)
                .says(&["step `s` failed on in.jsonl, line", "the `state` limit of 128KiB"])
                .status,
            1
        );
        assert_eq!(run(&steady).says(&["5000 written"]).status, 0);
    }
}

#[test]
fn compiled_code_is_cached_and_a_damaged_or_shared_cache_is_not_trusted() {
    let job = unruly("", "skip", "error");
    let run = || {
        Run::of(job.command(&["run", "job.toml"]).env("XDG_CACHE_HOME", job.path("cache")))
            .gives(&[BEFORE, AFTER])
            .status
    };
    let entries = || {
        fs::read_dir(job.path("cache/plimsoll"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect::<Vec<_>>()
    };
    let inode = |path| std::os::unix::fs::MetadataExt::ino(&fs::metadata(path).unwrap());
    run();
    let [entry] = &entries()[..] else { panic!("expected one entry") };
    let (sound, first_inode) = (fs::read(entry).unwrap(), inode(entry));
    run();
    assert_eq!(inode(entry), first_inode, "a sound entry is used, not written again");

    let mut damaged = sound.clone();
    damaged[sound.len() / 3..][..4096].fill(0xcc);
    fs::write(entry, damaged).unwrap();
    run();
    assert!(fs::read(entry).unwrap() == sound);

    fs::remove_file(entry).unwrap();
    fs::set_permissions(job.path("cache/plimsoll"), fs::Permissions::from_mode(0o777)).unwrap();
    run();
    assert!(entries().is_empty());
}
