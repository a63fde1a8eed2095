//! What idempotency keys cost a tenant.

use std::fs;

use serde_json::json;

use super::post_with_key;
use crate::host::ECHO;
use crate::support::{Client, Host, eventually};

/// A job whose source has had the post `first`, and after it 99,999 others that have all been deleted.
fn with_many_keys(max_memory: u64) -> (Host, Client) {
    let mut host = Host::running();
    let client = host.tenant("acme", json!({"max_memory_bytes": max_memory}));
    client.deploy("j", ECHO);
    post_with_key(&client, "first", "1").is(200);
    client.results("j", 1);
    let path = host.data().join("tenants/acme/jobs/j/sources/in/keys");
    eventually("the post's deletion", || client.deploy("j", ECHO).is_object() && path.exists());
    host.stop();
    let others = (1..100_000_u128).flat_map(|key| [&key.to_le_bytes()[..], &[0; 4]].concat());
    fs::write(&path, [fs::read(&path).unwrap(), others.collect()].concat()).unwrap();
    host.start();
    let client = host.client(&client.token);
    (host, client)
}

fn usage(host: &Host, what: &str) -> u64 {
    host.admin().get("tenants")["tenants"][0]["usage"][what].as_u64().unwrap()
}

#[test]
fn the_table_of_keys_is_charged_while_posts_come_and_is_freed_when_they_stop() {
    let (host, client) = with_many_keys(64 << 20);
    // Each has 20 bytes.
    assert!(usage(&host, "disk_bytes") >= 2_000_000);
    assert_eq!(usage(&host, "memory_bytes"), 0);
    eventually("the table", || {
        assert_eq!(post_with_key(&client, "first", "1").is(200)["repeated"], true);
        usage(&host, "memory_bytes") >= 2_000_000
    });
    eventually("the table's end", || usage(&host, "memory_bytes") == 0);
    assert_eq!(post_with_key(&client, "first", "1").is(200)["repeated"], true);
}

#[test]
fn keys_count_once_for_a_tenant_that_has_no_room_for_their_table() {
    let (host, client) = with_many_keys(1 << 20);
    let repeats = ["first", "second", "second"]
        .map(|key| post_with_key(&client, key, "1").is(200)["repeated"] == true);
    assert_eq!(repeats, [true, false, true]);
    assert!(usage(&host, "memory_bytes") < 1 << 20);
    assert_eq!(client.results("j", 2), [1, 1]);
}
