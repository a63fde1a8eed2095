//! Savepoints that are not what they should be.

use std::fs;

use serde_json::{Value, json};

use crate::host::going_back::{pairing, pairs, records};
use crate::host::{HTTP, parsed};
use crate::support::{Host, Job, long_or_short};

const CHECKPOINT: &str = "checkpoint-0000000001";

/// A checkpoint's blocks and its manifest, by the documented format.
fn split(bytes: &[u8]) -> (Vec<u8>, Value) {
    let (rest, length) = bytes[..bytes.len() - 4].split_last_chunk().unwrap();
    let (blocks, manifest) = rest.split_at(rest.len() - u64::from_le_bytes(*length) as usize);
    (blocks.into(), serde_json::from_slice(manifest).unwrap())
}

fn join(blocks: &[u8], manifest: &Value) -> Vec<u8> {
    let manifest = manifest.to_string();
    let mut bytes = [blocks, manifest.as_bytes(), &(manifest.len() as u64).to_le_bytes()].concat();
    let mut checksum = flate2::Crc::new();
    checksum.update(&bytes);
    bytes.extend(checksum.sum().to_le_bytes());
    bytes
}

fn numbers_in(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Number(_) => found.push(pointer),
        Value::Array(all) => all
            .iter()
            .enumerate()
            .for_each(|(at, each)| numbers_in(each, format!("{pointer}/{at}"), found)),
        Value::Object(all) => {
            all.iter().for_each(|(name, each)| numbers_in(each, format!("{pointer}/{name}"), found))
        }
        _ => {}
    }
}

#[test]
fn a_damaged_savepoint_is_refused_or_runs_and_harms_no_other_job() {
    let text = pairing(HTTP, 1, "type = 'stdout'");
    let (host, job) = (Host::running(), Job::new(&[&text]));
    let (owner, acme) = (host.tenant("owner", json!({})), host.tenant("acme", json!({})));
    owner.deploy("job", &text);
    owner.post("job", records(0..8));
    owner.sh(&job, "plimsoll savepoint job s --out s").gives(&[]);
    acme.try_deploy_with("j", &text, json!({"from": "job:s"})).refuses(404, "has no savepoint");
    assert_eq!(acme.get("savepoints")["savepoints"], json!([]));
    owner
        .ask("GET", "jobs/job/savepoints/s/..%2F..%2F..%2Ftenant.json", "")
        .refuses(404, "no such file");
    acme.ask("PUT", "uploads/u/..%2Fformat", "2").refuses(400, "no file of that name");
    acme.ask("PUT", &format!("uploads/u/{CHECKPOINT}?offset=5"), "x").refuses(409, "has 0 bytes");
    acme.try_deploy_with("j", &text, json!({"from_upload": "u"})).refuses(404, "no upload");

    let (blocks, mut manifest) =
        split(&fs::read(job.path("s").join(&job.names_in("s")[0])).unwrap());
    manifest["number"] = 1.into();
    let start = |bytes: Vec<u8>| {
        acme.ask("PUT", &format!("uploads/u/{CHECKPOINT}"), bytes).is(204);
        acme.try_deploy_with("j", &text, json!({"from_upload": "u"}))
    };
    start(b"no checkpoint".into()).refuses(422, "is damaged");
    let step = manifest["steps"]
        .as_array()
        .unwrap()
        .iter()
        .position(|step| step["name"] == "pairs")
        .unwrap();
    for (name, why) in [
        ("../../format", "names what is no state file"),
        ("state-0000000000000000-0000000000", "is missing"),
    ] {
        let mut manifest = manifest.clone();
        manifest["steps"][step]["sections"][0]["files"] =
            json!([{"name": name, "bytes": 2, "checksum": 0}]);
        let refusal = start(join(&blocks, &manifest)).is(422).to_string();
        assert!(refusal.contains(why) && !refusal.contains(".scratch"), "{refusal}");
    }
    assert_eq!((acme.get("jobs"), acme.disk_bytes()), (json!({"jobs": []}), 0));

    let (mut numbers, mut random) = (Vec::new(), fastrand::Rng::with_seed(19));
    numbers_in(&manifest, String::new(), &mut numbers);
    for round in 0..long_or_short(1500, 40) {
        let (mut blocks, mut manifest) = (blocks.clone(), manifest.clone());
        if round % 2 == 0 {
            let at = random.usize(12..blocks.len());
            blocks[at] = random.choice([0, 1, 0x7f, 0xff, blocks[at] ^ 1]).unwrap();
        } else {
            let number = random.choice([0, 1, 4097, i64::MAX as u64, u64::MAX]).unwrap();
            *manifest.pointer_mut(random.choice(&numbers).unwrap()).unwrap() = number.into();
        }
        let answer = start(join(&blocks, &manifest));
        if answer.status == 200 {
            acme.post("j", records(8..12));
            acme.ask("POST", "jobs/j/stop?drain=true", "");
            acme.ask("DELETE", "jobs/j", "").is(204);
        } else {
            answer.is(422);
        }
        assert!(!host.said().contains("panicked"), "round {round}: {}", host.said());
    }

    start(join(&blocks, &manifest)).is(200);
    acme.sh(&job, "plimsoll savepoint j own --out own").gives(&[]);
    let own = split(&fs::read(job.path("own").join(&job.names_in("own")[0])).unwrap()).1;
    assert!(own["identity"].is_string() && own["identity"] != manifest["identity"]);
    owner.post("job", records(8..12));
    assert_eq!(owner.results("job", 6), parsed(&pairs(&[(0..12, 1)])));
}
