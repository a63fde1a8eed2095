//! A swap keeps the state of dedupe steps, ordered steps, and count and cumulating windows.

use serde_json::{Value, json};

use crate::checkpoints::ASCENDING;
use crate::host::{HTTP, events};
use crate::support::{Host, eventually, out};

const WINDOW: &str = "type = 'window', aggregate = { n = 'count' }, window =";

/// Posts a record at time 5, swaps to three workers, and posts records at the `later` times.
/// `needs` is the watermark that `why` must name before the swap.
#[track_caller]
fn across_a_swap(step: &str, needs: Option<i64>, later: &[i64], field: &str, expected: &[i64]) {
    let timed = ASCENDING.replace(" }", ", interval = 'record' }");
    let step = format!("operators.s = {{ input = 'timed', key = 'k', {step} }}");
    let job = [HTTP, &timed, &step, &out("'s'")].join("\n");
    let host = Host::running();
    let admin = host.admin();
    admin.deploy("job", &format!("parallelism = 1\n{job}"));
    admin.post("job", events("a", [5]));
    admin.wait_until("job", "read", 1);
    if let Some(needs) = needs {
        eventually("`why` to name the watermark", || {
            admin.get("jobs/job/why")["waiting"][0]["needs"] == needs
        });
    }
    admin.deploy("job", &format!("parallelism = 3\n{job}"));
    admin.wait_until("job", "version", 2);
    admin.post("job", events("a", later.iter().copied()));
    let results = admin.results("job", expected.len());
    let values: Value = results.iter().map(|result| result[field].clone()).collect();
    assert_eq!(values, json!(expected));
}

#[test]
fn a_duplicate_is_still_known() {
    across_a_swap("type = 'dedupe', within = '10ms'", None, &[9, 30], "ts", &[5, 30]);
}

#[test]
fn a_held_record_is_still_handed_over() {
    let step = "type = 'process', ordered = true, component = 'GUESTS/probe-unruly.wasm'";
    across_a_swap(step, Some(5), &[9], "count", &[1]);
}

#[test]
fn a_count_window_goes_on_filling() {
    across_a_swap(&format!("{WINDOW} 'count', size = 3"), None, &[6, 7], "n", &[3]);
}

#[test]
fn a_cumulating_window_keeps_its_earlier_steps() {
    let step = format!("{WINDOW} 'cumulate', size = '20ms', step = '10ms'");
    across_a_swap(&step, Some(9), &[12, 25], "n", &[1, 2]);
}
