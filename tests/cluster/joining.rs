//! Who is let in.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};

use crate::checkpoints::sum;
use crate::cluster::sums;
use crate::host::events;
use crate::support::{Job, Live, Run, SOURCE, eventually, hosts, lacks_program};

fn job() -> Job {
    sums(SOURCE).file("in.jsonl", events("a", [1, 2]))
}

/// Both must be refused, in these words.
#[track_caller]
fn assert_refused(commands: [Command; 2], phrases: [&str; 2]) {
    for (live, phrase) in commands.map(Live::of).into_iter().zip(phrases) {
        live.finish().ends(2, &[]).says(&[phrase]);
    }
}

#[test]
fn a_peer_that_differs_is_refused_with_the_reason() {
    let map = "operators.m = { type = 'map', input = 'in', component = 'm.wasm', config.echo = '${ECHO}' }";
    let wasm =
        std::fs::read(crate::support::checkout().join("target/guests/toolbox.wasm")).unwrap();
    let job = || {
        sums(&format!("{SOURCE}\n{map}")).file("in.jsonl", events("a", [1])).file("m.wasm", &wasm)
    };
    let edited = job();
    edited.edit("'10ms'", "'20ms'");
    let usual = ("ECHO", "one");
    let cases = [
        (
            job(),
            ("PLIMSOLL_CLUSTER_SECRET", "another secret, and as long"),
            "1",
            "has another secret",
        ),
        (edited, usual, "1", "differs in its plan"),
        (job(), ("ECHO", "two"), "1", "differs in its plan"),
        (
            job().file("m.wasm", [&wasm[..], &[0, 2, 1, b'n']].concat()),
            usual,
            "1",
            "differs in the component `m.wasm`",
        ),
        (job().file("in.jsonl", ""), usual, "1", "differs in the input `in.jsonl`"),
        (job().file("in.jsonl", events("b", [1])), usual, "1", "differs in the input `in.jsonl`"),
        (job(), usual, "2", "differs in --parallelism"),
    ];
    std::thread::scope(|scope| {
        for (other, variable, workers, phrase) in &cases {
            scope.spawn(|| {
                let (hosts, own) = (hosts(2), job());
                let mut commands = [
                    own.process(&hosts, 0, &["--parallelism", "1"]),
                    other.process(&hosts, 1, &["--parallelism", workers]),
                ];
                commands.iter_mut().for_each(|command| _ = command.envs([usual]));
                commands[1].envs([*variable]);
                assert_refused(commands, [phrase; 2]);
            });
        }
    });
}

#[test]
fn both_name_the_file_that_one_lacks() {
    let job = || sums("sources.in = { type = 'file', path = '*.jsonl' }").file("a.jsonl", "");
    for lacking in ["0.jsonl", "b.jsonl"] {
        let (hosts, own, other) = (hosts(2), job().file(lacking, ""), job());
        let named = |it_has: &str| format!("differs in the input `{lacking}`: it has {it_has}");
        assert_refused(
            [own.process(&hosts, 0, &[]), other.process(&hosts, 1, &[])],
            [&named("no such thing"), &named("0 bytes")],
        );
    }
}

#[test]
fn a_peer_that_cannot_resume_tells_the_others_why() {
    let input = events("a", 0..3000);
    let own = sums(SOURCE).file("in.jsonl", &input);
    own.stop_after(2000);
    let other = sums(SOURCE).file("in.jsonl", input.replace(":1000", ":1001"));
    let (hosts, flags) = (hosts(2), ["--checkpoint-dir", "state"]);
    let [first, second] =
        [own.process(&hosts, 0, &flags), other.process(&hosts, 1, &flags)].map(Live::of);
    second.finish().says(&["in.jsonl was replaced or edited"]);
    first.finish().ends(1, &[]).says(&["lost process 1 at", "in.jsonl was replaced or edited"]);
}

#[test]
fn a_peer_of_another_version_is_refused() {
    let (job, hosts) = (job(), hosts(2));
    let own = Live::of(job.process(&hosts, 0, &[]));
    let newer = plimsoll_peers::connect(plimsoll_peers::Cluster {
        hosts: hosts.split(',').map(String::from).collect(),
        process: 1,
        secret: crate::support::SECRET.into(),
        tls: None,
        terms: vec![("its version".into(), "9.0.0".into())],
        timeout: crate::support::PATIENCE,
        on_loss: std::sync::Arc::new(|_| {}),
    });
    assert!(newer.is_err());
    own.finish()
        .ends(2, &[])
        .says(&["process 1 at", "differs in its version: it has 9.0.0, and this process 0."]);
}

#[test]
fn a_peer_that_never_comes_is_named_and_so_is_what_is_no_peer() {
    let (job, hosts) = (job(), hosts(3));
    let addresses: Vec<_> = hosts.split(',').collect();
    let [first, last] =
        [0, 2].map(|process| Live::of(job.process(&hosts, process, &["--peer-timeout", "2s"])));
    for run in [first.finish(), last.finish()] {
        run.ends(1, &[]).says(&[
            "no word in 2s from",
            &format!("process 1 at {} (Connection refused", addresses[1]),
        ]);
    }

    let other_service = TcpListener::bind(addresses[1]).unwrap();
    let first = Live::of(job.process(&hosts, 0, &[]));
    let mut call = other_service.accept().unwrap().0;
    call.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
    first.finish().ends(2, &[]).says(&["is no process of a Plimsoll job"]);
    Run::of(&mut job.process(&hosts, 1, &[])).ends(1, &[]).says(&["cannot listen on"]);
}

#[test]
fn a_peer_that_ends_before_all_have_met_is_waited_for_again() {
    let (job, hosts) = (job(), hosts(3));
    let first = Live::of(job.process(&hosts, 0, &[]));
    eventually("a meeting of two", || {
        let run = Run::of(&mut job.process(&hosts, 1, &["--peer-timeout", "300ms"]));
        !run.ends(1, &[]).says(&["process 2 at"]).stderr.contains("process 0 at")
    });
    // The first has now heard from both, and must not take that for a meeting of all.
    Run::of(&mut job.process(&hosts, 2, &["--peer-timeout", "300ms"]))
        .ends(1, &[])
        .says(&["process 1 at"]);
    let others = [1, 2].map(|process| Live::of(job.process(&hosts, process, &[])));
    others.into_iter().for_each(|other| _ = other.finish().gives(&[]));
    first.finish().gives(&[&sum("a", 0, 2)]);
}

#[test]
fn a_caller_that_is_no_peer_keeps_nobody_out() {
    let (job, hosts) = (job(), hosts(2));
    let (first, address) =
        (Live::of(job.process(&hosts, 0, &[])), hosts.split(',').next().unwrap());
    eventually("its port", || TcpStream::connect(address).is_ok());
    let (_silent, mut noisy) =
        (TcpStream::connect(address).unwrap(), TcpStream::connect(address).unwrap());
    noisy.write_all(b"plimsoll peer 1\x01").unwrap();
    noisy.read_exact(&mut [0; 16]).unwrap();
    let mut connector = SslConnector::builder(SslMethod::tls()).unwrap();
    connector.set_verify(SslVerifyMode::NONE);
    let mut noisy = connector.build().connect("peer", noisy).unwrap();
    // A challenge and a proof, and the same in return.
    let mut answer = [1; 64];
    noisy.write_all(&[0; 64]).and_then(|()| noisy.read_exact(&mut answer)).unwrap();
    assert!(answer.ends_with(&[0; 32]), "a caller with no proof gets none");
    Run::of(&mut job.process(&hosts, 1, &[])).gives(&[]);
    first.finish().gives(&[&sum("a", 0, 2)]);
}

#[test]
fn links_use_tls_with_no_flag() {
    let (job, hosts) = (job(), hosts(2));
    let peer = TcpListener::bind(hosts.split(',').nth(1).unwrap()).unwrap();
    let _caller = Live::of(job.process(&hosts, 0, &[]));
    let (mut link, mut heard) = (peer.accept().unwrap().0, [0; 18]);
    link.write_all(b"plimsoll peer 1\x01").unwrap();
    link.read_exact(&mut heard).unwrap();
    // A TLS record of the type "handshake".
    assert_eq!(&heard, b"plimsoll peer 1\x01\x16\x03");
}

#[test]
fn a_process_may_bring_its_own_certificate() {
    if lacks_program("openssl version") {
        return;
    }
    let (job, hosts) = (job(), hosts(2));
    job.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=peer -keyout key.pem -out cert.pem").gives(&[]);
    let tls = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
    job.run_on_processes(3, &tls).gives(&[&sum("a", 0, 2)]);
    let without = Live::of(job.process(&hosts, 1, &[]));
    Run::of(&mut job.process(&hosts, 0, &tls)).gives(&[&sum("a", 0, 2)]);
    without.finish().gives(&[]);
    Run::of(&mut job.process(&hosts, 0, &["--tls-cert", "job.toml", "--tls-key", "key.pem"]))
        .ends(2, &[])
        .says(&["as the certificate"]);
}

#[test]
fn wrong_flags_are_refused_before_anyone_is_called() {
    let job = job();
    for (hosts, process, phrase) in [
        ("127.0.0.1", 0, "write HOST:PORT"),
        ("127.0.0.1:1", 1, "no place 1"),
        ("127.0.0.1:1,127.0.0.1:1", 0, "twice"),
    ] {
        Run::of(&mut job.process(hosts, process, &[])).ends(2, &[]).says(&[phrase]);
    }
    let hosts = hosts(2);
    Run::of(&mut job.process(&hosts, 0, &["--parallelism", "200"]))
        .ends(2, &[])
        .says(&["at most 256 workers"]);
    Run::of(job.process(&hosts, 0, &[]).env_remove("PLIMSOLL_CLUSTER_SECRET"))
        .ends(2, &[])
        .says(&["needs a secret"]);
}
