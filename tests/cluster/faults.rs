//! Peers that die or freeze, and links that are cut.

use std::time::Duration;

use rustix::process::Signal;

use crate::checkpoints::crashes::unruly_input;
use crate::checkpoints::sum;
use crate::cluster::sums;
use crate::follow::following;
use crate::host::events;
use crate::support::{Live, SECRET, eventually, lacks_program, long_or_short};

#[test]
fn a_job_whose_processes_are_killed_at_random_writes_the_bytes_of_an_undisturbed_run() {
    let (mut kills, mut resumed) = (0, 0);
    let flags = ["--parallelism", "1", "--checkpoint-dir", "state", "--checkpoint-every", "10ms"];
    for seed in 0.. {
        let (job, mut random) = (unruly_input(seed), fastrand::Rng::with_seed(seed));
        job.run_on(1).gives(&[]);
        let expected = ["out.jsonl", "out.csv"].map(|name| job.read(name));
        for attempt in 0.. {
            let before = job.checkpoints();
            let mut all = job
                .start_processes(if attempt == 0 { 3 } else { [2, 4][random.usize(..2)] }, &flags);
            // One that dies before all have met is waited for, as it may only be slow.
            eventually("a checkpoint", || job.checkpoints() != before || all[0].has_ended());
            std::thread::sleep(Duration::from_millis(random.u64(..40 + 5 * attempt)));
            all.remove(random.usize(..all.len())).kill_even_if_failed();
            let others: Vec<_> = all.into_iter().map(Live::finish).collect();
            if others.iter().any(|run| run.status == 0) {
                break;
            }
            others.iter().for_each(|run| _ = run.ends(1, &[]).says(&["lost process"]));
            (kills, resumed) = (kills + 1, resumed + usize::from(attempt > 0));
        }
        assert!(["out.jsonl", "out.csv"].map(|name| job.read(name)) == expected, "seed {seed}");
        if kills >= long_or_short(200, 30) && resumed >= 10 {
            break;
        }
    }
}

#[test]
fn a_peer_that_freezes_is_named_by_the_others() {
    let job = sums(&following("*.log")).file("a.log", events("a", [1, 11]));
    let mut all = job.start_processes(2, &[]);
    all[0].gives(&[&sum("a", 0, 1)]);
    all[1].signal(Signal::STOP);
    all.remove(0).finish().ends(1, &[]).says(&["lost process 1 at", "silent for 5s"]);
}

/// Two machines with a cable between them. It runs in a network namespace of its own, which is the first.
const TWO_MACHINES: &str = r#"
    mkfifo second; unshare --net sh -c 'echo $$ >second; exec sleep 300' >/dev/null 2>&1 &
    there=$(cat second); trap 'kill $there' EXIT
    ip link add near type veth peer name far netns "$there"
    ip address add 10.47.0.1/24 dev near; ip link set near up
    nsenter --net --target "$there" sh -c 'ip address add 10.47.0.2/24 dev far; ip link set far up'
    start() {
        run="plimsoll run job.toml --hosts 10.47.0.1:7471,10.47.0.2:7471 --checkpoint-dir state --checkpoint-every 50ms"
        $run --process 0 & first=$!
        nsenter --net --target "$there" $run --process 1 & second=$!
        until [ "$(cat out.jsonl | wc -l)" -ge "$1" ] 2>/dev/null; do kill -0 $first; sleep 0.05; done
    }
    statuses() {
        for process in "$@"; do wait "$process" && echo 0 || echo $?; done
    }

    start 1
    ip link set near down
    statuses $first $second
    ip link set near up
    cat more >>a.log; start 3
    kill -KILL $second
    statuses $first
    cat last >>a.log; start 4
    kill $first
    statuses $first $second
"#;

#[test]
fn across_namespaces_a_cut_link_and_a_killed_peer_end_the_others_and_lose_nothing() {
    if lacks_program(
        "unshare --map-root-user --net ip link add near type veth peer name far && nsenter --version",
    ) {
        return;
    }
    let job = sums(&following("*.log"))
        .file("a.log", events("a", [1, 11]) + &events("b", [12]))
        .file("more", events("a", [13, 21]))
        .file("last", events("a", [31]))
        .file("machines.sh", TWO_MACHINES);
    job.edit("\"stdout\"", "'file', path = 'out.jsonl'");
    let run = job.sh(&format!(
        "PLIMSOLL_CLUSTER_SECRET='{SECRET}' unshare --map-root-user --net sh -e machines.sh"
    ));
    run.gives(&["1", "1", "1", "0", "0"]).says(&[
        "lost process 1 at 10.47.0.2:7471: it has been silent",
        "lost process 0 at 10.47.0.1:7471: it has been silent",
        "lost process 1 at 10.47.0.2:7471: it has closed the connection",
    ]);
    let expected = [sum("a", 0, 1), sum("a", 10, 2), sum("b", 10, 1), sum("a", 20, 1)];
    assert_eq!(job.read("out.jsonl").lines().collect::<Vec<_>>(), expected);
}
