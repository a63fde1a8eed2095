//! A real S3-compatible server, which tests fill and read with curl.

use std::fs;
use std::process::Command;

use crate::support::{Job, Live, Run, free_ports, lacks_program};

pub const KEY_ID: &str = "plimsoll";
pub const SECRET_KEY: &str = "not-a-secret";

/// It has the buckets `data` and `jobs`.
pub struct Minio {
    pub port: u16,
    folder: Job,
    server: Option<Live>,
}

/// A `store` table for the server, or a proxy, at this port.
pub fn store(port: u16) -> String {
    format!(
        "store = {{ endpoint = 'http://127.0.0.1:{port}', access_key_id = '{KEY_ID}', secret_access_key = '{SECRET_KEY}' }}"
    )
}

impl Minio {
    pub fn running() -> Option<Self> {
        if lacks_program("minio --version") || lacks_program("curl --version") {
            return None;
        }
        let ([port], folder) = (free_ports(), Job::new(&[]));
        for bucket in ["server/data", "server/jobs"] {
            fs::create_dir_all(folder.path(bucket)).unwrap();
        }
        let mut this = Self { port, folder, server: None };
        this.start();
        Some(this)
    }

    pub fn start(&mut self) {
        let [console] = free_ports();
        let mut server = Command::new("minio");
        server.args([
            "server",
            "server",
            "--quiet",
            "--address",
            &format!("127.0.0.1:{}", self.port),
        ]);
        server.args(["--console-address", &format!("127.0.0.1:{console}")]);
        server.envs([("MINIO_ROOT_USER", KEY_ID), ("MINIO_ROOT_PASSWORD", SECRET_KEY)]);
        server.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
        server.current_dir(self.folder.path("")).env("HOME", self.folder.path(""));
        let mut server = Live::of(server);
        server.wait_for("the server", |_| {
            self.curl("data?list-type=2", &[]).status().unwrap().success()
        });
        self.server = Some(server);
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    /// The answer's body is left in the file `answer`.
    fn curl(&self, route: &str, arguments: &[&str]) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["-fs", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-o", "answer"]);
        curl.args([
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "-u",
            &format!("{KEY_ID}:{SECRET_KEY}"),
        ]);
        curl.args(arguments).arg(format!("http://127.0.0.1:{}/{route}", self.port));
        curl.current_dir(self.folder.path(""));
        curl
    }

    #[track_caller]
    fn ask(&self, route: &str, arguments: &[&str]) -> Vec<u8> {
        fs::write(self.folder.path("answer"), "").unwrap();
        Run::of(&mut self.curl(route, arguments)).gives(&[]);
        fs::read(self.folder.path("answer")).unwrap()
    }

    fn route(key: &str) -> String {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte);
        let escaped = key.bytes().map(|byte| match is_plain(byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        });
        format!("data/{}", escaped.collect::<String>())
    }

    #[track_caller]
    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.folder.path("upload"), bytes).unwrap();
        self.ask(&Self::route(key), &["-T", "upload"]);
    }

    #[track_caller]
    pub fn get(&self, key: &str) -> Vec<u8> {
        self.ask(&Self::route(key), &[])
    }

    pub fn delete(&self, key: &str) {
        self.ask(&Self::route(key), &["-X", "DELETE"]);
    }

    /// Lets anyone list and read `data`.
    pub fn make_public(&self) {
        let policy = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*",
            "Action":["s3:GetObject","s3:ListBucket"],"Resource":["arn:aws:s3:::data","arn:aws:s3:::data/*"]}]}"#;
        self.ask("data?policy=", &["-X", "PUT", "--data-binary", policy]);
    }

    /// The first thousand in a folder at the top of `data`.
    #[track_caller]
    pub fn keys(&self, folder: &str) -> Vec<String> {
        let listing =
            String::from_utf8(self.ask(&format!("data?list-type=2&prefix={folder}%2F"), &[]))
                .unwrap();
        listing.split("<Key>").skip(1).map(|rest| rest.split('<').next().unwrap().into()).collect()
    }

    /// Each object's key, with its text.
    pub fn texts(&self, folder: &str) -> Vec<(String, String)> {
        let text = |key: String| (key.clone(), String::from_utf8(self.get(&key)).unwrap());
        self.keys(folder).into_iter().map(text).collect()
    }

    /// With the server and its keys in the environment, so that nothing looks for others.
    pub fn command(&self, job: &Job, arguments: &[&str]) -> Command {
        let mut command = job.command(arguments);
        command
            .env("AWS_ENDPOINT", format!("http://127.0.0.1:{}", self.port))
            .env("AWS_ALLOW_HTTP", "true");
        command.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
        command
            .env_remove("AWS_ENDPOINT_URL")
            .env_remove("AWS_ENDPOINT_URL_S3")
            .env("no_proxy", "127.0.0.1");
        command
    }

    pub fn run(&self, job: &Job, flags: &[&str]) -> Run {
        Run::of(&mut self.command(job, &[&["run", job.main], flags].concat()))
    }
}
