//! Going back with a sink in a bucket.

use crate::host::HTTP;
use crate::parts::{numbered, numbers_in, sink};
use crate::support::{Host, Minio, store};

#[test]
fn a_part_that_was_open_at_the_savepoint_stays_and_later_results_come_again_in_another() {
    let Some(minio) = Minio::running() else { return };
    let host = Host::running();
    let admin = host.admin();
    let keys =
        format!("path = 's3://data/out/', partition_by = 'k', roll = '1h', {}", store(minio.port));
    admin.deploy("j", &[HTTP, &sink(&keys)].join("\n"));
    admin.post("j", numbered(0..2));
    admin.savepoint("j", "s");
    admin.post("j", numbered(2..4));
    admin.wait_until("j", "read", 4);
    assert_eq!(
        admin.ask("POST", "jobs/j/rewind?to=s", "").is(200)["sinks"][0]["effect"],
        "repeats"
    );
    admin.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    assert_eq!(numbers_in(&minio.texts("out")), [0, 1, 2, 2, 3, 3]);
}
