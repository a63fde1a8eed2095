//! Addresses, TLS and slow clients.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

use crate::host::ECHO;
use crate::support::{Host, Job, Live, PATIENCE, lacks_program};

#[test]
fn it_serves_tls_when_given_a_certificate() {
    if lacks_program("openssl version") {
        return;
    }
    let (mut host, job) = (Host::new(), Job::new(&[ECHO]));
    let make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=host -addext subjectAltName=IP:127.0.0.1";
    job.sh(&format!(
        "{make} -keyout key.pem -out cert.pem; {make} -keyout other.pem -out other-cert.pem"
    ))
    .gives(&[]);
    job.sh("plimsoll serve --data d --tls-cert cert.pem --tls-key other.pem")
        .ends(1, &[])
        .says(&["cannot use other.pem as the key"]);
    job.sh("plimsoll serve --data d --tls-cert no.pem --tls-key key.pem")
        .ends(1, &[])
        .says(&["cannot use no.pem as the certificate: No such file"]);
    host.flags = vec![
        format!("--tls-cert={}", job.path("cert.pem").display()),
        format!("--tls-key={}", job.path("key.pem").display()),
    ];
    host.start();
    assert!(host.url.starts_with("https://"));
    let sh = |trusted: &str| {
        host.admin().sh(&job, &format!("export SSL_CERT_FILE={trusted}; plimsoll deploy job.toml; echo 1 | plimsoll send job in; plimsoll stop job --drain; plimsoll tail job out"))
    };
    sh("other-cert.pem").ends(1, &[]).says(&["certificate"]);
    sh("cert.pem").gives(&["1"]);
}

#[test]
fn it_listens_beyond_loopback_without_tls_only_when_told_to() {
    let job = Job::new(&[]);
    job.sh("plimsoll serve --data d --listen 0.0.0.0:0").ends(2, &[]).says(&["--allow-plain-http"]);
    let mut serving = Live::of(
        job.shell("XDG_DATA_HOME=$PWD exec plimsoll serve --listen 0.0.0.0:0 --allow-plain-http"),
    );
    serving.wait_until_it_says("listening on");
    let address = job.read("plimsoll/url").trim().replace("http://", "");
    job.sh("plimsoll serve --data plimsoll --listen 127.0.0.1:0")
        .ends(1, &[])
        .says(&["another host is using plimsoll"]);
    job.sh(&format!("plimsoll serve --data d --listen {address}"))
        .ends(1, &[])
        .says(&["cannot listen on"]);
    serving.stop().gives(&[]);
}

fn allow_many_connections() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
}

pub fn limit_descriptors(host: &Host, count: u64) {
    let limit = Rlimit { current: Some(count), ..getrlimit(Resource::Nofile) };
    prlimit(Pid::from_raw(host.id() as i32), Resource::Nofile, limit).unwrap();
}

fn connect(host: &Host) -> TcpStream {
    TcpStream::connect(&host.url["http://".len()..]).unwrap()
}

#[test]
fn silent_connections_leave_jobs_their_descriptors() {
    allow_many_connections();
    let host = Host::running();
    limit_descriptors(&host, 1024);
    let job = format!("checkpoint.every = '1ms'\n{ECHO}");
    host.admin().deploy("j", &job);
    let _silent: Vec<_> = (0..1100).map(|_| connect(&host)).collect();
    let admin = host.admin();
    for count in 1..=20 {
        admin.post("j", count.to_string());
        admin.results("j", count);
    }
    admin.deploy("later", &job);
    assert!(admin.results("j", 20).into_iter().eq(1..=20));
    assert_eq!(admin.get("jobs/j")["restarts"], 0);
    assert!(!host.said().contains("Too many open files"), "{}", host.said());
}

#[test]
fn a_head_may_have_64_kib_and_no_more() {
    let host = Host::running();
    let status = |length: usize| {
        let (start, end) = ("GET /v1/health HTTP/1.1\r\nconnection: close\r\npad: ", "\r\n\r\n");
        let head = [start, &"x".repeat(length - start.len() - end.len()), end].concat();
        let (mut stream, mut answer) = (connect(&host), [0; "HTTP/1.1 200".len()]);
        stream.write_all(head.as_bytes()).and_then(|()| stream.read_exact(&mut answer)).unwrap();
        String::from_utf8_lossy(&answer[9..]).into_owned()
    };
    assert_eq!([65_536, 65_537, 100_000].map(status), ["200", "431", "431"]);
}

#[test]
fn silent_and_slow_clients_keep_nobody_out_and_are_dropped() {
    allow_many_connections();
    let host = Host::running();
    host.admin().deploy("j", ECHO);
    let open = |start: &str| {
        let mut stream = connect(&host);
        stream
            .set_read_timeout(Some(PATIENCE))
            .and_then(|()| stream.write_all(start.as_bytes()))
            .unwrap();
        stream
    };
    let head = format!(
        "POST /v1/jobs/j/sources/in HTTP/1.1\r\nauthorization: Bearer {}\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n",
        host.admin().token
    );
    let mut slow = open(&head);
    slow.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .and_then(|()| slow.write_all(b"1\n"))
        .unwrap();
    let mut silent: Vec<_> = (0..4200).map(|_| open("GET /v1/jo")).collect();
    host.admin().post("j", "2");
    assert!(
        silent[0].read(&mut [0]).is_ok_and(|count| count == 0) || silent[0].peer_addr().is_err()
    );
    let mut answer = String::new();
    slow.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("\"cause\""), "{answer}");
    assert_eq!(host.admin().results("j", 1), [2]);
}
