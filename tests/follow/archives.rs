//! Rotations that are packed in a way that the job cannot read.

use crate::follow::following;
use crate::follow::rotation::resumes_with;
use crate::support::{Job, Live, out};

/// The job never looks inside, so only the name and the time are as a packer leaves them. `seal` keeps the
/// time as `xz` does, `seal_coarsely` its second as `bzip2` does, and `seal_anew` nothing, as `zip` does.
const TOOLS: &str = r#"
seal_anew() { base64 "$1" >"$1.$2"; rm "$1"; }
seal() { base64 "$1" >"$1.$2"; touch -r "$1" "$1.$2"; rm "$1"; }
seal_coarsely() { base64 "$1" >"$1.$2"; touch -d "@$(stat -c %Y "$1")" "$1.$2"; rm "$1"; }
unseal() { base64 -d "$1" >"${1%.*}"; touch -r "$1" "${1%.*}"; rm "$1"; }
add() { sleep 0.02; echo "$1" >>app.log; }
"#;

#[track_caller]
fn sh(job: &Job, script: &str) {
    job.sh(&format!("{TOOLS}{script}")).gives(&[]);
}

/// A job that has read `1` and was stopped.
fn stopped(before: &str) -> Job {
    let job = Job::new(&[&following("app.log"), &out("'in'")]);
    sh(&job, &format!("{before}\nadd 1"));
    resumes_with(&job, "app.log", &["1"]);
    job
}

#[track_caller]
fn held_by(job: &Job, archive: &str) -> Live {
    let mut live = Live::resume(job, 1);
    live.wait_until_it_says(&format!(
        "cannot read {archive}, and will keep trying; the watermark waits"
    ));
    assert!(live.said().contains("unpack it"), "{}", live.said());
    live
}

#[test]
fn an_archive_with_unread_lines_holds_its_partition_until_it_is_unpacked() {
    for (names, packed, extension) in [
        (["app.log.3", "app.log.2", "app.log.1"], 1, "bz2"),
        (["app.log.3", "app.log.2", "app.log.1"], 0, "xz"),
        (["app-1.log", "app-2.log", "app-3.log"], 1, "lz4"),
        (["2025/05/app-1.log", "2025/06/app-1.log", "2025/07/app-1.log"], 0, "zip"),
        (["2025/05/app-1.log", "2025/06/app-1.log", "2025/07/app-1.log"], 2, "xz"),
    ] {
        let job = stopped("add 0; mv app.log app.log.9; seal app.log.9 xz");
        for (line, name) in (2..).zip(names) {
            sh(&job, &format!("add {line}; mkdir -p $(dirname {name}); mv app.log {name}"));
        }
        sh(&job, &format!("seal {} {extension}; add 5", names[packed]));
        let archive = format!("{}.{extension}", names[packed]);
        let mut live = held_by(&job, &archive);
        if packed > 0 {
            live.gives(&["2"]);
        }
        live.stop().gives(&[]);
        let mut live = held_by(&job, &archive);
        sh(&job, &format!("unseal app.log.9.xz; unseal {archive}"));
        live.gives(&["2", "3", "4", "5"][packed.min(1)..]);
        let said = live.stop().gives(&[]).stderr.clone();
        assert!(!said.contains("lost") && !said.contains("app.log.9"), "{said}");
    }
}

#[test]
fn a_held_partition_goes_on_once_the_archive_is_removed() {
    let job = stopped("");
    sh(&job, "add 2; mv app.log app.log.1; seal_coarsely app.log.1 bz2; add 3");
    let mut live = held_by(&job, "app.log.1.bz2");
    sh(&job, "rm app.log.1.bz2");
    live.gives(&["3"]).wait_until_it_says("any lines that it had after line 2 are lost");
}

#[test]
fn archives_of_files_that_are_read_or_from_before_the_first_run_hold_nothing() {
    for seal in ["seal", "seal_coarsely", "seal_anew"] {
        let rotate = format!(
            "for n in 5 4 3 2; do [ ! -e app.log.$n.xz ] || mv app.log.$n.xz app.log.$((n + 1)).xz; done
            mv app.log.1 app.log.2; {seal} app.log.2 xz; mv app.log app.log.1"
        );
        let job = stopped(&format!("add 0; mv app.log app.log.1; add 0; {rotate}"));
        for line in ["2", "3"] {
            sh(&job, &format!("{rotate}; add {line}"));
            let said = resumes_with(&job, "app.log", &[line]);
            assert!(!said.contains("warning"), "{seal}: {said}");
        }
        let mut live = Live::resume(&job, 1);
        for line in ["4", "5"] {
            sh(&job, &format!("add {line}"));
            live.gives(&[line]);
            sh(&job, &format!("mv app.log app.log-2025060{line}; {seal} app.log-2025060{line} xz"));
        }
        sh(&job, "add 6");
        live.gives(&["6"]);
        let said = live.stop().gives(&[]).stderr.clone() + &resumes_with(&job, "app.log", &[]);
        assert!(!said.contains("warning"), "{seal}: {said}");
    }
}

#[test]
fn a_file_that_gained_nothing_before_it_was_packed_holds_nothing_and_the_next_does() {
    let job = stopped("");
    sh(
        &job,
        "mv app.log app.log.2; seal app.log.2 xz; add 2; mv app.log app.log.1; seal app.log.1 xz; add 3",
    );
    let mut live = held_by(&job, "app.log.1.xz");
    sh(&job, "unseal app.log.1.xz");
    live.gives(&["2", "3"]);
    let said = live.stop().gives(&[]).stderr.clone();
    assert!(!said.contains("app.log.2") && !said.contains("lost"), "{said}");
}

#[test]
fn an_archive_that_is_passed_over_shows_in_which_folders_the_later_ones_are() {
    let job = stopped("");
    sh(&job, "mkdir 2025-05 2025-06; mv app.log 2025-05; seal 2025-05/app.log xz");
    sh(&job, "add 2; mv app.log 2025-06; seal 2025-06/app.log xz; add 3");
    let mut live = held_by(&job, "2025-06/app.log.xz");
    sh(&job, "unseal 2025-06/app.log.xz");
    live.gives(&["2", "3"]);
    live.stop().gives(&[]);
}
