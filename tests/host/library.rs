//! `publish`, `library`, and `library:NAME@VERSION`.

use std::fs;

use serde_json::json;

use crate::host::{HTTP, counted, counting, events};
use crate::support::{Host, Job, SOURCE, checkout};

fn built(name: &str) -> Vec<u8> {
    fs::read(checkout().join(format!("target/guests/{name}.wasm"))).unwrap()
}

fn using(full_name: &str, label: &str) -> String {
    counting(label).replace("GUESTS/probe-unruly.wasm", &format!("library:{full_name}"))
}

#[test]
fn a_version_never_changes_and_a_job_keeps_the_bytes_that_it_was_deployed_with() {
    let job = Job::new(&[&using("count@1.0", "first")])
        .file("a.wasm", built("probe-unruly"))
        .file("b.wasm", built("probe-process"));
    let mut host = Host::running();
    let (admin, acme, other) =
        (host.admin(), host.tenant("acme", json!({})), host.tenant("other", json!({})));
    acme.sh(&job, "plimsoll deploy job.toml")
        .ends(2, &[])
        .says(&["the library has no `count@1.0`"]);
    admin.sh(&job, "plimsoll publish a.wasm count@1.0").gives(&[]).says(&["count@1.0: published;"]);
    admin.sh(&job, "plimsoll publish a.wasm count@1.0").gives(&[]).says(&["published already"]);
    admin.sh(&job, "plimsoll publish b.wasm count@1.0").ends(1, &[]).says(&["never changes"]);
    acme.try_deploy("job", &using("count@2", "")).refuses(422, "it has `count@1.0`");
    acme.sh(&job, "plimsoll deploy job.toml").gives(&[]);
    acme.deploy("job", &using("count@1.0", "second"));

    acme.sh(&job, "plimsoll publish b.wasm count@1.0; plimsoll publish b.wasm own@1")
        .says(&["the administrator has another `count@1.0`"]);
    host.kill();
    host.start();
    acme.post("job", events("a", [1]));
    acme.results("job", 1);
    acme.sh(&job, "plimsoll rollback job").gives(&[]);
    acme.post("job", events("a", [2]));
    assert_eq!(acme.results("job", 2), [counted("a", 1, "second"), counted("a", 2, "first")]);
    let [first, second] =
        ["probe-unruly", "probe-process"].map(|name| plimsoll_runtime::sha256(&built(name)));
    assert_eq!(acme.get("jobs/job")["components"], json!({"library:count@1.0": first}));
    assert_eq!(
        acme.deploy("new", &using("count@1.0", ""))["components"]["library:count@1.0"],
        second
    );
    acme.sh(&job, "plimsoll library | awk '{ print $1, $2, $3 }'").gives(&[
        "COMPONENT OWNER KINDS",
        "count@1.0 admin process",
        "count@1.0 acme process",
        "own@1 acme process",
    ]);

    // Another tenant gets nothing of acme's, by its name or by its hash.
    assert_eq!(
        other
            .sh(&job, "plimsoll library --json")
            .pick(&["/components/0/sha256", "/components/1/name"]),
        [first]
    );
    let borrowed = json!({"job": using("own@1", ""), "components": {"library:own@1": second}});
    other.ask("PUT", "jobs/j", borrowed.to_string()).refuses(422, "the library has no `own@1`");
    let audit = fs::read_to_string(host.data().join("audit.jsonl")).unwrap();
    assert_eq!(audit.matches(r#""action":"publish""#).count(), 3);
}

#[test]
fn only_components_are_published_and_they_count_towards_the_disk() {
    let (mut host, wasm) = (Host::running(), built("band"));
    let acme = host.tenant("acme", json!({"max_disk_bytes": wasm.len() + 100_000}));
    let disk = |host: &Host| {
        host.admin().get("tenants")["tenants"][0]["usage"]["disk_bytes"].as_u64().unwrap()
    };
    let refusals: [(&[u8], _); 4] = [
        (b"text", "`x@1` is not WebAssembly"),
        (b"\0asm\x01\0\0\0", "a core WebAssembly module"),
        (b"\0asm\x0d\0\x01\0", "exports no kind of guest"),
        (&wasm[..wasm.len() / 2], "`x@1` is not a valid component"),
    ];
    for (bytes, why) in refusals {
        acme.ask("PUT", "library/x/1", bytes).refuses(422, why);
    }
    assert_eq!((disk(&host), acme.get("library")), (0, json!({"components": []})));
    acme.ask("PUT", "library/band/1", &wasm).is(200);
    acme.ask("PUT", "library/band/2", &wasm).is(200);
    acme.ask("PUT", "library/toolbox/1", built("toolbox")).refuses(507, "`disk` ceiling");
    let used = disk(&host);
    assert!((wasm.len()..wasm.len() + 2000).contains(&(used as usize)));

    // A crash can leave a file that the index does not name.
    host.kill();
    let orphan = host.data().join(format!("tenants/acme/library/{}.wasm", "0".repeat(64)));
    fs::write(&orphan, "x").unwrap();
    host.start();
    assert_eq!((disk(&host), orphan.exists()), (used, false));
    let files =
        Job::new(&[&using("band@1", "").replace(HTTP, SOURCE)]).input(&[]).file("a.wasm", &wasm);
    acme.sh(&files, "plimsoll publish a.wasm band").ends(2, &[]).says(&["write NAME@VERSION"]);
    acme.sh(&files, "plimsoll publish a.wasm band@../1").ends(2, &[]).says(&["cannot be a name"]);
    files.sh("plimsoll check job.toml").ends(2, &[]).says(&["is in a host's library"]);
}

#[test]
fn sql_takes_its_functions_from_the_library() {
    let job = Job::sql(&[
        "CREATE FUNCTION band AS 'library:band@${V}' LANGUAGE WASM;",
        "CREATE TABLE `in` (v INT) WITH ('connector' = 'http');",
        "CREATE TABLE `out` (b STRING) WITH ('connector' = 'print');",
        "INSERT INTO `out` SELECT band(v) FROM `in`",
    ]);
    let host = Host::running();
    host.admin().ask("PUT", "library/band/1", built("band")).is(200);
    let acme = host.tenant("acme", json!({}));
    acme.sh(&job, "V=1 plimsoll deploy job.sql").gives(&[]);
    acme.post("job", r#"{"v":5}"#);
    assert_eq!(acme.results("job", 1), [json!({"b": "low"})]);
}
