//! Going back with topics on both sides.

use serde_json::json;

use crate::kafka::{all_values, broker, sink, source};
use crate::support::Host;

#[test]
fn a_topic_gets_the_results_again_from_a_rewind_and_from_a_twin_unless_its_input_is_gone() {
    let Some(broker) = broker() else { return };
    let (host, from, to) = (Host::running(), broker.topic(1, &[]), broker.topic(1, &[]));
    let reading = source(
        broker,
        &from,
        ", start = 'earliest', properties = { 'auto.offset.reset' = 'earliest' }",
    );
    let text = ["checkpoint.every = '50ms'", &reading, &sink(broker, &to, "'in'", "")].join("\n");
    let admin = host.admin();
    broker.send(&from, 0, &["1", "2"]);
    admin.deploy("j", &text);
    all_values(broker, &to, 2);
    admin.savepoint("j", "s");
    broker.send(&from, 0, &["3", "4"]);
    all_values(broker, &to, 4);
    assert_eq!(
        admin.ask("POST", "jobs/j/rewind?to=s", "").is(200)["sinks"][0]["effect"],
        "repeats"
    );
    assert_eq!(all_values(broker, &to, 6), ["1", "2", "3", "4", "3", "4"]);

    // With the first job's transactional id, each of the two would fence the other.
    admin.try_deploy_with("twin", &text, json!({"from": "s"})).is(200);
    assert_eq!(all_values(broker, &to, 8)[6..], ["3", "4"]);
    broker.send(&from, 0, &["5"]);
    assert_eq!(all_values(broker, &to, 10)[8..], ["5", "5"]);
    assert!(["j", "twin"].iter().all(|job| admin.get(&format!("jobs/{job}"))["error"].is_null()));

    broker.remove_before(&from, 3);
    admin.ask("POST", "jobs/j/rewind?to=s", "").refuses(422, "offsets 2 to 2 of partition 0");
    assert_eq!(admin.get("jobs/j")["version"], 2);
}
