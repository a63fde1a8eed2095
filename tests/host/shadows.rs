//! Shadows: `deploy --shadow`, `diff` and `promote`.

mod crashes;
mod divergence;
mod dry_runs;
mod idleness;
mod isolation;
mod promotions;
mod secrets;
mod unchanged;

use serde_json::{Value, json};

use crate::checkpoints::sum;
use crate::host::{HTTP, counted, counting, events, parsed, summing};
use crate::support::{Answer, Client, Host, Job, Run, checkout, eventually};

impl Client {
    pub fn try_shadow(&self, name: &str, job: &str) -> Answer {
        self.ask("PUT", &format!("jobs/{name}/shadow"), self.deployment(job).to_string())
    }

    #[track_caller]
    pub fn shadow(&self, name: &str, job: &str) -> Value {
        self.try_shadow(name, job).is(200)
    }

    /// Once the sink `out` of job `j` has that many results that are the same, changed, only old and only new.
    #[track_caller]
    pub fn await_diff(&self, expected: [usize; 4]) -> Value {
        let mut diff = Value::Null;
        eventually(&format!("the diff to be {expected:?}"), || {
            diff = self.get("jobs/j/diff");
            let counts = ["same", "changed", "only_old", "only_new"]
                .map(|kind| diff["sinks"]["out"][kind].as_u64().unwrap_or(0) as usize);
            let is_within = counts.iter().zip(expected).all(|(&count, most)| count <= most);
            assert!(is_within && diff["shadow"]["error"].is_null(), "not {expected:?}: {diff}");
            counts == expected
        });
        diff
    }

    /// Deploys the job `j`, and waits until it has read those records.
    fn deploy_and_feed(&self, job: &str, lines: &str) {
        self.deploy("j", job);
        self.post("j", lines);
        self.wait_until("j", "read", lines.lines().count());
    }
}

/// Counts by `k` in windows of 10ms, of the records for which `condition` holds.
fn filtering(condition: &str) -> String {
    let filter =
        format!("operators.kept = {{ type = 'map', input = 'timed', where = \"{condition}\" }}");
    format!(
        "{}\n{filter}",
        summing(HTTP).replace("'window', input = 'timed'", "'window', input = 'kept'")
    )
}

#[test]
fn window_results_pair_by_key_and_window_and_the_shadow_writes_nothing() {
    let host = Host::running();
    let to_file =
        |job: String| job.replace("type = \"stdout\"", "type = 'file', path = 'out.jsonl'");
    let (admin, job) = (host.admin(), Job::new(&["name = 'j'", &to_file(filtering("k <> 'd'"))]));
    let sh = |script: &str| admin.sh(&job, script);
    sh("plimsoll deploy job.toml --shadow").ends(2, &[]).says(&["there is no job `j`"]);
    sh("plimsoll deploy job.toml").gives(&[]);
    sh("plimsoll diff j").ends(2, &[]).says(&["has no shadow", "--shadow"]);
    admin.post("j", events("b", [1]));
    admin.wait_until("j", "read", 1);

    job.edit("k <> 'd'", "k <> 'a' AND ts <> 6");
    sh("plimsoll deploy job.toml --shadow")
        .gives(&[])
        .says(&["version 1", "a shadow has run since"]);
    sh("plimsoll diff j | tail -1").gives(&["There are no results to compare yet."]);
    let records = [("a", 2), ("b", 3), ("c", 4), ("d", 5), ("b", 6), ("c", 12)];
    admin.post("j", records.map(|(key, time)| events(key, [time])).concat());
    let diff = admin.await_diff([1, 1, 1, 1]);
    let field = json!({"field": "n", "old": "3", "new": "2"});
    let [a, b, shadows_b, d] =
        [("a", 1), ("b", 3), ("b", 2), ("d", 1)].map(|(key, n)| sum(key, 0, n));
    let [old_a, old_b, new_b, new_d] =
        [&a, &b, &shadows_b, &d].map(|line| line.parse::<Value>().unwrap());
    let examples = json!([
        {"old": old_a, "new": null, "fields": []},
        {"old": old_b, "new": new_b, "fields": [field]},
        {"old": null, "new": new_d, "fields": []},
    ]);
    assert_eq!(diff["sinks"]["out"]["examples"], examples);
    assert_eq!(
        sh("plimsoll diff j --json").pick(&["/sinks/out/changed", "/sinks/out/fields/n"]),
        ["1 1"]
    );
    sh("plimsoll diff j | tail -n +3 | grep .").gives(&[
        "SINK  SAME  CHANGED  ONLY OLD  ONLY NEW  WAITING",
        "out      1        1         1         1        0",
        "The changed results of `out` differ in `n` in 1.",
        "out: only old",
        &format!("  old  {a}"),
        "out: changed",
        &format!("  old  {b}"),
        &format!("  new  {shadows_b}"),
        "  n: 3 → 2",
        "out: only new",
        &format!("  new  {d}"),
    ]);

    sh("plimsoll remove j --shadow").gives(&[]).says(&["its shadow is removed"]);
    sh("plimsoll promote j").ends(2, &[]).says(&["has no shadow"]);
    assert!(!host.data().join("tenants/admin/jobs/j/shadow").exists());
    sh("plimsoll stop j --drain && cat out.jsonl").gives(&[
        &a,
        &b,
        &sum("c", 0, 1),
        &sum("c", 10, 1),
    ]);
    let audit = std::fs::read_to_string(host.data().join("audit.jsonl")).unwrap();
    let actions = audit.lines().map(|line| line.parse::<Value>().unwrap()["action"].clone());
    assert_eq!(
        Value::from_iter(actions),
        json!(["deploy", "shadow", "diff", "remove_shadow", "stop"])
    );
}

#[test]
fn results_of_records_pair_by_their_record() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy_and_feed(&counting("old"), &events("a", [1, 2]));
    admin.shadow("j", &counting("new"));
    admin.post("j", events("a", [3]));
    let example = &admin.await_diff([0, 1, 0, 0])["sinks"]["out"]["examples"][0];
    assert_eq!(
        [&example["old"], &example["new"]],
        [&counted("a", 3, "old"), &counted("a", 3, "new")]
    );
}

#[test]
fn a_step_can_be_tried_without_its_state_and_a_sink_that_one_version_lacks_is_compared_too() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy_and_feed(&counting("x"), &events("a", [1, 2]));
    let mut shadow =
        admin.deployment(&(counting("x") + "\nsinks.all = { type = 'stdout', input = 'in' }"));
    shadow["drop_state"] = json!(["p"]);
    admin.ask("PUT", "jobs/j/shadow", shadow.to_string()).is(200);
    admin.post("j", events("a", [3]));
    assert_eq!(admin.await_diff([0, 1, 0, 0])["sinks"]["all"]["only_new"], 1);
    admin.ask("POST", "jobs/j/promote", "").is(200);
    admin.post("j", events("a", [4]));
    assert_eq!(admin.results("j", 4)[2..], [counted("a", 3, "x"), counted("a", 2, "x")]);
}

#[test]
fn a_shadow_is_refused_where_it_could_not_get_the_same_records() {
    let host = Host::running();
    let (admin, folder) = (host.admin(), Job::new(&[]).file("in.jsonl", "1"));
    admin.deploy("j", &summing(HTTP));
    let more = summing(HTTP)
        + "\nsources.more.type = 'http'\nsinks.more = { type = 'stdout', input = 'more' }";
    admin.try_shadow("j", &more).refuses(422, "source `more` is new");
    admin.try_shadow("j", &summing(HTTP).replace("10ms", "20ms")).refuses(422, "--drop-state sums");
    let mut fresh = admin.deployment(&summing(HTTP));
    fresh["fresh"] = true.into();
    admin.ask("PUT", "jobs/j/shadow", fresh.to_string()).refuses(422, "cannot read a source again");
    admin.ask("POST", "jobs/j/stop", "").is(200);
    admin.try_shadow("j", &summing(HTTP)).refuses(409, "is not running");

    let follows = |more: &str| {
        let path = folder.path("in.jsonl");
        summing(&format!("sources.in = {{ type = 'file', path = {path:?}, follow = true {more} }}"))
    };
    std::fs::write(folder.path("in.jsonl"), events("a", [1])).unwrap();
    admin.deploy("file", &follows(""));
    assert_eq!(admin.shadow("file", &follows(""))["notes"], Value::Null);
    let notes = admin.shadow("file", &follows(", encoding = 'latin1'"))["notes"].to_string();
    assert!(
        notes.contains("source `in` are not tried") && notes.contains("replaces the shadow"),
        "{notes}"
    );
}

#[test]
fn a_deploy_removes_the_shadow_and_a_drain_is_compared_to_its_end() {
    let host = Host::running();
    let admin = host.admin();
    admin.deploy_and_feed(&summing(HTTP), &events("a", [1]));
    admin.shadow("j", &summing(HTTP));
    let deployed = admin.deploy("j", &summing(HTTP));
    assert!(
        deployed["shadow"].is_null() && deployed["notes"].to_string().contains("shadow is removed")
    );

    admin.shadow("j", &filtering("ts <> 2"));
    admin.post("j", events("a", [2, 11]));
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    admin.await_diff([1, 1, 0, 0]);
    admin.ask("POST", "jobs/j/start", "").is(200);
    admin.post("j", events("a", [3, 15]));
    admin.await_diff([2, 1, 0, 0]);
    assert_eq!(admin.results("j", 3), parsed(&[sum("a", 0, 2), sum("a", 10, 1), sum("a", 0, 1)]));
}

#[test]
fn the_demo_catches_a_wrong_version_and_promotes_a_right_one() {
    let run = Run::of(&mut std::process::Command::new(checkout().join("tools/demo-host")));
    // Of a minute's 60 orders, 6 are cancelled, 24 are paid, and 30 have no status yet.
    run.says(&["revenue: 540 → 240", "There are no differences.", "running, version 2"]);
    assert_eq!(run.pick(&["/orders", "/revenue"]), vec!["54 540"; 40]);
}
