//! Languages whose runtimes seed a generator of their own, some of them while the component is built.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::follow::following;
use crate::support::{Job, Live, checkout, lacks, out};

fn no_value_repeats(language: &str) {
    let sampler = format!("{language}/sampler.wasm");
    let is_built = checkout().join("target/guests").join(&sampler).exists();
    if lacks(&format!("toolchain for {language}"), is_built) {
        return;
    }
    let step = |name| {
        format!(
            "operators.{name} = {{ type = 'map', input = 'in', component = 'GUESTS/{sampler}' }}"
        )
    };
    let source = following("in").replace("true", "true, format = 'raw'");
    let job =
        Job::new(&[&source, &step("a"), &step("b"), &out("['a', 'b']")]).file("in", "random\n");
    let draw = |mut live: Live| {
        let lines = [live.next_line(), live.next_line()];
        live.stop().gives(&[]);
        lines
    };
    let first = draw(Live::resume(&job, 1));
    assert_eq!(draw(Live::start(&job, 1)), first, "a run from the start gives the same bytes");
    job.append("in", "random\n");
    let lines = [first, draw(Live::resume(&job, 1))].concat();
    let lists = lines.iter().map(|line| serde_json::from_str::<Vec<Value>>(line).unwrap());
    let values: Vec<_> = lists.flatten().map(|value| value.to_string()).collect();
    assert!(values.len() >= 4);
    assert_eq!(values.iter().collect::<BTreeSet<_>>().len(), values.len(), "{lines:?}");
}

#[test]
fn python_draws_other_numbers_in_each_step_and_after_a_resume() {
    no_value_repeats("python");
}

#[test]
fn javascript_draws_other_numbers_in_each_step_and_after_a_resume() {
    no_value_repeats("js");
}

#[test]
fn go_draws_other_numbers_in_each_step_and_after_a_resume() {
    no_value_repeats("go");
}
