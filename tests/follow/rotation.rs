//! The names that rotation gives files, links to them, and rotation that is faster than the job looks.

use std::time::Duration;

use crate::follow::{following, rotate};
use crate::support::{Job, Live, long_or_short, out};

/// Runs until it has given `lines`, and checks that it has no more by giving `app` one.
#[track_caller]
pub fn resumes_with(job: &Job, app: &str, lines: &[&str]) -> String {
    let mut live = Live::resume(job, 1);
    live.gives(lines);
    job.append(app, "\"more\"\n");
    live.gives(&["\"more\""]);
    live.stop().gives(&[]).stderr.clone()
}

/// `before` makes what was there before the first run, and `rotations` what happens while the job is down.
#[track_caller]
fn loses_nothing(glob: &str, app: &str, before: &str, rotations: [&str; 3]) {
    let job = Job::new(&[&following(glob), &out("'in'")]);
    job.sh(&format!("{before}\necho 1 >>{app}")).gives(&[]);
    resumes_with(&job, app, &["1"]);
    for (number, rotation) in (2..).zip(rotations) {
        // The file system's clock moves in steps of some milliseconds.
        job.sh(&format!("sleep 0.02; echo {number} >>{app}; {rotation}")).gives(&[]);
    }
    job.append(app, "5\n");
    let said = resumes_with(&job, app, &["2", "3", "4", "5"]);
    assert!(!said.contains("warning"), "{said}");
    resumes_with(&job, app, &[]);
}

const OLD: &str = "echo '\"old\"' >";

#[test]
fn files_with_dates_in_their_names_are_read_in_order_after_a_stop() {
    for (app, name) in [
        ("app.log", "app.2026-12-2#.log"),
        ("app.log", "app-2026-12-27T10-00-0#.000.log"),
        ("app.log", "app-12-2#-2026-1.log"),
        ("app.log", "2026122#-app.log"),
        ("messages", "messages-2026122#"),
    ] {
        let [old, a, b, c] = ["1", "2", "3", "4"].map(|day| name.replace('#', day));
        let rotations = [
            format!("mv {app} {a}; gzip {a}"),
            format!("cp {app} {b}; : >{app}"),
            format!("mv {app} {c}"),
        ];
        loses_nothing(app, app, &format!("{OLD}{old}"), rotations.each_ref().map(|each| &**each));
    }
}

#[test]
fn a_glob_takes_dated_and_numbered_files_for_the_past_of_the_file_that_they_came_from() {
    for name in ["app.2026-12-2#.log", "app-#.log"] {
        let copy = |day| format!("cp app.log {}; : >app.log", name.replace('#', day));
        loses_nothing(
            "*.log",
            "app.log",
            "",
            ["1", "2", "3"].map(copy).each_ref().map(|each| &**each),
        );
    }
}

#[test]
fn numbers_inside_names_and_subfolders_are_learnt_from_where_the_known_file_went() {
    let shift = "for n in 3 2 1; do [ ! -e app.$n.log ] || mv app.$n.log app.$((n + 1)).log; done; mv app.log app.1.log";
    loses_nothing("app.log", "app.log", &format!("{OLD}app.1.log; sleep 0.02"), [shift; 3]);
    let rotations =
        ["mv app.log old/app.log.2", "mv app.log old/app.log.3", "mv app.log old/app.log.4"];
    loses_nothing(
        "app.log",
        "app.log",
        &format!("mkdir old; {OLD}old/app.log.1; sleep 0.02"),
        rotations,
    );
}

#[test]
fn a_neighbours_files_are_not_taken_for_rotations() {
    let rotation = |number| {
        format!("mv app-1.log app-1.{number}.log; {OLD}app-2.{number}.log; {OLD}app-2.log")
    };
    loses_nothing(
        "app-1.log",
        "app-1.log",
        "",
        [1, 2, 3].map(rotation).each_ref().map(|each| &**each),
    );
}

#[test]
fn a_links_target_is_rotated_while_the_job_is_down() {
    let before =
        format!("mkdir files links; {OLD}files/0.log.1; ln -s ../files/0.log links/pod.log");
    let rotations = [
        "cd files; mv 0.log 0.log.20261227-1; gzip 0.log.20261227-1",
        "cd files; cp 0.log 0.log.20261227-2; : >0.log",
        "cd files; mv 0.log 0.log.20261227-3",
    ];
    for glob in ["links/*.log", "links/pod.log"] {
        loses_nothing(glob, "files/0.log", &before, rotations);
    }
}

#[test]
fn a_link_is_pointed_at_each_days_file_while_the_job_is_down() {
    let point =
        |day| format!("touch logs/2026-12-{day}.log; ln -sfn logs/2026-12-{day}.log current");
    let before = format!("mkdir logs; {OLD}logs/2026-12-20.log; sleep 0.02; {}", point(21));
    loses_nothing(
        "current",
        "current",
        &before,
        [22, 23, 24].map(point).each_ref().map(|each| &**each),
    );
}

#[test]
fn a_file_that_a_glob_also_reaches_through_a_link_is_read_once() {
    let job = Job::new(&[&following("*.log"), &out("'in'")]).file("a.log", "1\n");
    job.sh("ln -s a.log latest.log").gives(&[]);
    resumes_with(&job, "a.log", &["1"]);
}

#[test]
fn a_copy_that_the_glob_matches_is_not_read_again_and_a_neighbour_that_starts_alike_is_read() {
    let job = Job::new(&[&following("*.log*"), &out("'in'")]).file("app.log", "1\n2\n");
    let mut live = Live::start(&job, 1);
    live.gives(&["1", "2"]);
    job.sh("cp app.log app-1.log; echo 1 >app-2.log; gzip -k app.log; echo 3 >>app.log").gives(&[]);
    live.gives(&["3"]).wait_until_it_says("app-1.log is taken for a copy");
    job.append("app-2.log", "4\n");
    live.gives(&["1", "4"]);
    job.sh("rm app.log.gz; echo 5 >app.log").gives(&[]);
    live.gives(&["5"]);
    live.stop().gives(&[]);
}

#[test]
fn a_small_copy_that_lacks_the_last_lines_is_not_read_again() {
    let job = Job::new(&[&following("a.log"), &out("'in'")]).file("a.log", "1\n");
    let mut live = Live::start(&job, 1);
    live.gives(&["1"]);
    job.sh("cp a.log a.log.1; echo 2 >>a.log").gives(&[]);
    live.gives(&["2"]);
    job.sh("echo 3 >a.log").gives(&[]);
    live.gives(&["3"]);
    live.stop().gives(&[]);
}

#[test]
fn lines_keep_their_order_however_fast_the_file_is_rotated() {
    for seed in 0..long_or_short(20, 2) {
        let job = Job::new(&[&following("app.log"), &out("'in'")]).file("app.log", "0\n");
        let (mut live, mut random) = (Live::start(&job, 1), fastrand::Rng::with_seed(seed as u64));
        live.gives(&["0"]);
        let (job, rotations, each) = (&job, 100, 20);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                for generation in 0..rotations {
                    for line in 1..=each {
                        job.append("app.log", &format!("{}\n", generation * each + line));
                    }
                    std::thread::sleep(Duration::from_millis(random.u64(..30)));
                    rotate(job, generation, seed % 2 == 0 || random.bool());
                }
            });
            for line in 1..=rotations * each {
                live.gives(&[&line.to_string()]);
            }
        });
        live.stop().gives(&[]);
    }
}

#[test]
fn a_folder_is_followed_with_the_subfolders_that_it_gains() {
    let job = Job::new(&[&following("in/**"), &out("'in'")]).file("in/a/1.jsonl", "1\n");
    resumes_with(&job, "in/a/1.jsonl", &["1"]);
    let job = job.file("in/_temporary/2.jsonl", "2\n").file("in/b/c/3.jsonl", "3\n");
    resumes_with(&job, "in/a/1.jsonl", &["3"]);
}

#[test]
fn rotations_into_a_folder_for_each_month_or_day_are_read_in_order_after_a_stop() {
    let days =
        [["2024", "11", "30"], ["2024", "12", "31"], ["2025", "01", "01"], ["2025", "02", "01"]];
    for name in ["Y-M/app-Y-M-D.log", "Y/M/app-Y-M-D.log", "old/Y/M/D/app.log", "old/Y-M/app-1.log"]
    {
        let [old, a, b, c] = days.map(|[year, month, day]| {
            let path = name.replace('Y', year).replace('M', month).replace('D', day);
            format!("mkdir -p $(dirname {path}); mv app.log {path}; gzip {path}")
        });
        loses_nothing(
            "app.log",
            "app.log",
            &format!("{OLD}app.log; {old}; sleep 0.02"),
            [&a, &b, &c],
        );
    }
}

#[test]
fn a_link_is_pointed_into_each_months_folder_while_the_job_is_down() {
    let point = |month| {
        format!(
            "mkdir -p logs/{month}; touch logs/{month}/app.log; ln -sfn logs/{month}/app.log current"
        )
    };
    let rotations = ["2025/12", "2026/01", "2026/02"].map(point);
    loses_nothing(
        "current",
        "current",
        &point("2025/11"),
        rotations.each_ref().map(|each| &**each),
    );
}

#[test]
fn a_neighbours_numbered_folder_is_not_taken_for_rotations() {
    let rotations = [1, 2, 3].map(|month| {
        let to = format!("2025-0{month}");
        format!("mkdir -p n1/{to} n2/{to}; mv n1/app.log n1/{to}; {OLD}n2/{to}/app.log")
    });
    loses_nothing("n1/app.log", "n1/app.log", "mkdir n1", rotations.each_ref().map(|each| &**each));
}
