//! Followed files that outnumber the descriptors, or cannot be opened.

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::checkpoints::{ASCENDING, SUMS, event, sum};
use crate::follow::following;
use crate::host::events;
use crate::input::gzip;
use crate::support::{Job, Live, out};

#[test]
fn hundreds_of_files_take_turns_at_a_few_descriptors() {
    let job =
        Job::new(&["time_format = 'millis'", &following("in/*"), ASCENDING, SUMS, &out("'sums'")]);
    let lines = events("a", (0..100).map(|index| index / 10).chain([10]));
    let job = (0..300).fold(job, |job, index| match index % 3 {
        0 => job
            .file(&format!("in/{index}.jsonl.gz"), gzip(&format!("{lines}{}", events("a", [20])))),
        _ => job.file(&format!("in/{index}.jsonl"), &lines),
    });
    let start =
        || Live::of(job.shell("ulimit -n 64; exec plimsoll run job.toml --checkpoint-dir state"));
    let mut live = start();
    live.gives(&[&sum("a", 0, 30_000)]);
    assert!(!live.stop().gives(&[]).stderr.contains("warning"));

    for name in (0..300).filter(|index| index % 3 != 0).map(|index| format!("in/{index}.jsonl")) {
        job.append(&name, &events("a", [11]));
        job.rename(&name, &format!("{name}.1"));
        job.append(&name, &events("a", [12, 20]));
    }
    start().gives(&[&sum("a", 10, 300 + 2 * 200)]);
}

#[test]
fn a_job_that_can_open_nothing_loses_no_file_and_holds_its_watermark() {
    let timed = ASCENDING.replace(" }", ", idle_after = '2s' }");
    let job = Job::new(&[
        "time_format = 'millis'",
        &following("*.log"),
        &timed,
        SUMS,
        &out("['sums', 'in']"),
    ])
    .file("a.log", events("a", [1]));
    let mut live = Live::start(&job, 1);
    live.gives(&[&event("a", 1)]);
    let limit = |live: &Live, count| {
        let limit = Rlimit { current: Some(count), ..getrlimit(Resource::Nofile) };
        prlimit(Pid::from_raw(live.id() as i32), Resource::Nofile, limit).unwrap();
    };
    limit(&live, 3);
    live.wait_until_it_says("the watermark waits for it: cannot list");
    job.append("a.log", &events("a", [10]));
    job.append("b.log", &events("a", [2, 10]));
    limit(&live, 1024);
    let mut lines = [(); 4].map(|()| live.next_line());
    lines[..3].sort();
    assert_eq!(lines, [event("a", 10), event("a", 10), event("a", 2), sum("a", 0, 2)]);
    assert!(!live.said().contains("lost"), "{}", live.said());
}

#[test]
fn a_file_that_may_not_be_read_holds_the_watermark_until_it_may() {
    let timed = ASCENDING.replace(" }", ", idle_after = '10ms', interval = 'record' }");
    let job = Job::new(&[
        "time_format = 'millis'",
        &following("*.log"),
        &timed,
        SUMS,
        &out("['sums', 'in']"),
    ])
    .file("a.log", events("a", [1]));
    // The administrator could read it anyway.
    let as_user = if rustix::process::geteuid().is_root() {
        "setpriv --bounding-set=-dac_override,-dac_read_search"
    } else {
        ""
    };
    let mut live = Live::of(job.shell(&format!("exec {as_user} plimsoll run job.toml")));
    live.gives(&[&event("a", 1)]);
    job.append("b", &events("a", [2, 12]));
    job.sh("chmod 0 b; mv b b.log").gives(&[]);
    live.wait_until_it_says("cannot read b.log, and will keep trying");
    for time in 10..13 {
        job.append("a.log", &events("a", [time]));
        live.gives(&[&event("a", time)]);
    }
    job.sh("chmod 600 b.log").gives(&[]);
    let lines = [(); 3].map(|()| live.next_line());
    assert!(lines.contains(&sum("a", 0, 2)), "{lines:?}");
}
