//! A shadow of a job that reads one topic and writes another.

use crate::checkpoints::{event, sum};
use crate::host::summing;
use crate::kafka::{all_values, broker, sink, source};
use crate::support::{Host, out};

#[test]
fn a_shadow_gets_new_partitions_and_produces_nothing_until_it_is_promoted() {
    let Some(broker) = broker() else { return };
    let (from, to, mut host) = (broker.topic(1, &[]), broker.topic(1, &[]), Host::running());
    let waiting = |delay: &str| {
        summing(&source(broker, &from, ""))
            .replace(&out("['sums', 'sums.late']"), &sink(broker, &to, "'sums'", ""))
            .replace("'ascending'", &format!("'bounded', max_delay = '{delay}'"))
    };
    let admin = host.admin();
    admin.deploy("j", &waiting("30ms"));
    broker.send(&from, 0, &[event("a", 1)]);
    admin.wait_until("j", "read", 1);
    admin.shadow("j", &waiting("5ms"));
    broker.grow(&from, 2);
    broker.send(&from, 1, &[event("a", 2), event("a", 11), event("a", 41)]);
    admin.wait_until("j", "read", 4);
    broker.send(&from, 0, &[event("a", 42)]);
    assert_eq!(admin.await_diff([1, 0, 0, 0])["sinks"]["out"]["waiting"], 1);
    assert_eq!(all_values(broker, &to, 1), [sum("a", 0, 2)]);

    admin.ask("POST", "jobs/j/promote", "").is(200);
    host.kill();
    host.start();
    (0..2).for_each(|partition| broker.send(&from, partition, &[event("a", 60)]));
    assert_eq!(all_values(broker, &to, 3), [sum("a", 0, 2), sum("a", 10, 1), sum("a", 40, 2)]);
}
