//! The samplers' scalar function, as SQL calls it.

use super::Language;
use crate::support::{Job, SOURCE, out};

const CALL: &str = "probe(act, flag, whole, part, word, ts, items, thing)";

fn calling(component: &str, call: &str) -> Job {
    Job::new(&[
        SOURCE,
        &format!("functions.probe = {{ {component}, config.prefix = '¡' }}"),
        &format!(
            "operators.m = {{ type = 'map', input = 'in', on_error = 'skip', select.r = '{call}' }}"
        ),
        &out("'m'"),
    ])
}

pub(super) fn a_scalar_takes_and_gives_every_type(language: &Language) {
    let job = calling(&language.sampler(), CALL).input(&[
        r#"{"act":"","flag":true,"whole":9223372036854775806,"part":0.2,"word":"é\"\ud83d\ude00","ts":"1970-01-01T01:00:01.5+01:00","items":[1, 2],"thing":{"x":["]"],"name":"ü"}}"#,
        r#"{"act":"","flag":false,"whole":-9007199254740994,"part":5,"word":"","items":[]}"#,
        r#"{"act":"","flag":null}"#,
        r#"{"act":"nothing"}"#,
    ]);
    job.verified().gives(&[
        r#"{"r":{"not":false,"next":9223372036854775807,"half":0.1,"word":"¡é\"😀","millis":1500,"total":3,"name":"ü"}}"#,
        r#"{"r":{"not":true,"next":-9007199254740993,"half":2.5,"word":"¡","millis":null,"total":0,"name":null}}"#,
        r#"{"r":{"not":null,"next":null,"half":null,"word":null,"millis":null,"total":null,"name":null}}"#,
        r#"{"r":null}"#,
    ]);
}

pub(super) fn a_scalars_failure_is_a_bad_record(language: &Language) {
    let job = calling(&language.sampler(), CALL).input(&[
        r#"{"act":"fail"}"#,
        r#"{"act":"throw"}"#,
        r#"{"act":"nan"}"#,
        r#"{"act":"","whole":"1"}"#,
        r#"{"act":"","word":"on"}"#,
    ]);
    let run = job.run_on(1);
    assert_eq!(run.pick(&["/r/word"]), ["¡on"]);
    run.says(&["asked to fail", "asked to throw", "argument 3: ", "4 bad"]);

    let job = calling(&language.sampler(), &CALL.replace(')', ", act)"));
    let run = job.input(&[r#"{"act":""}"#]).run_on(1);
    run.gives(&[]).says(&["it takes 8 arguments, but was given 9"]);
}

#[test]
fn a_function_must_be_a_scalar_and_a_step_must_not() {
    let job = calling("component = 'GUESTS/probe-extractor.wasm'", CALL).input(&[]);
    job.refused().says(&["is an extractor, not a scalar function"]);
    let map = "operators.m = { type = 'map', input = 'in', component = 'GUESTS/band.wasm' }";
    let job = Job::new(&[SOURCE, map, &out("'m'")]).input(&[]);
    job.refused().says(&["is a scalar function, not a map", "`[functions]`"]);
}
