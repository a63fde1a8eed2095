//! A host on loopback, and a client of its API that is not Plimsoll's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Host {
    child: Option<Child>,
    pub folder: TempDir,
    pub url: String,
    /// For `serve`.
    pub flags: Vec<String>,
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    /// Empty for none.
    pub token: String,
    agent: Agent,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub json: Value,
}

impl Host {
    /// Its data folder is the usual one for an `XDG_DATA_HOME` of `folder`.
    pub fn new() -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { child: None, folder, url: "http://127.0.0.1:0".into(), flags: Vec::new() }
    }

    pub fn running() -> Self {
        let mut host = Self::new();
        host.start();
        host
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("plimsoll")
    }

    /// Where it listened before, if it has.
    pub fn start(&mut self) {
        let (url_file, started) = (self.data().join("url"), Instant::now());
        let _ = fs::remove_file(&url_file);
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.path().join("said"))
            .unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
        command
            .args(["serve", "--listen", self.url.rsplit('/').next().unwrap(), "--data"])
            .arg(self.data())
            .args(&self.flags);
        command.env("ONLY_THE_HOSTS", "a secret of the host's");
        let child = self.child.insert(command.stdin(Stdio::null()).stderr(log).spawn().unwrap());
        while !url_file.exists() {
            if child.try_wait().unwrap().is_some() || started.elapsed() > PATIENCE {
                panic!("the host did not start: {}", self.said());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        self.url = fs::read_to_string(url_file).unwrap().trim().into();
    }

    pub fn said(&self) -> String {
        fs::read_to_string(self.folder.path().join("said")).unwrap()
    }

    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    /// With SIGKILL. It must not have ended or panicked by itself.
    pub fn kill(&mut self) {
        let mut child = self.child.take().unwrap();
        assert!(
            child.try_wait().unwrap().is_none() && !self.said().contains("panicked"),
            "{}",
            self.said()
        );
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    /// With SIGTERM.
    pub fn stop(&mut self) {
        let mut child = self.child.take().unwrap();
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert!(child.wait().unwrap().success(), "{}", self.said());
    }

    pub fn client(&self, token: &str) -> Client {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(PATIENCE));
        Client { url: self.url.clone(), token: token.trim().into(), agent: config.build().into() }
    }

    pub fn admin(&self) -> Client {
        self.client(&fs::read_to_string(self.data().join("admin.token")).unwrap())
    }

    /// Adds it.
    pub fn tenant(&self, name: &str, settings: Value) -> Client {
        let added = self.admin().ask(
            "POST",
            "tenants",
            json!({"name": name, "settings": settings}).to_string(),
        );
        self.client(added.is(201)["token"].as_str().unwrap())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        match &mut self.child {
            Some(child) if std::thread::panicking() => {
                drop(child.kill().and_then(|()| child.wait()));
                eprintln!("the host said:\n{}", self.said());
            }
            Some(_) => self.kill(),
            None => {}
        }
    }
}

impl Client {
    /// `route` follows `/v1/`. `None` if no answer came.
    pub fn try_ask(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Option<Answer> {
        let bearer = format!("Bearer {}", self.token);
        let token = [("authorization", &*bearer)].into_iter().filter(|_| !self.token.is_empty());
        let request = Request::builder().method(method).uri(format!("{}/v1/{route}", self.url));
        let request = token
            .chain(headers.iter().copied())
            .fold(request, |request, (name, value)| request.header(name, value));
        let answer = match method {
            "GET" | "DELETE" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        };
        let (parts, mut body) = answer.ok()?.into_parts();
        let (status, body) = (parts.status.as_u16(), body.with_config().read_to_vec().ok()?);
        let json = if status == 204 { Value::Null } else { serde_json::from_slice(&body).unwrap() };
        assert!(
            status < 400 || (json["cause"].is_string() && json["remedy"].is_string()),
            "{json}"
        );
        Some(Answer { status, headers: parts.headers, json })
    }

    /// `route` follows the host's address. Returns the status, and the body as text.
    pub fn fetch(&self, route: &str) -> (u16, String) {
        let request = self.agent.get(format!("{}{route}", self.url));
        let mut answer =
            request.header("authorization", format!("Bearer {}", self.token)).call().unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    }

    pub fn ask(&self, method: &str, route: &str, body: impl AsRef<[u8]>) -> Answer {
        self.try_ask(method, route, &[], body.as_ref()).unwrap()
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        self.ask("GET", route, "").is(200)
    }

    /// Returns its SHA-256.
    pub fn upload(&self, wasm: &[u8]) -> String {
        let digest = plimsoll_runtime::sha256(wasm);
        self.ask("PUT", &format!("components/{digest}"), wasm).is(200);
        digest
    }

    /// Uploads the built components that `job` names as `GUESTS/NAME`, and returns the body that deploys it.
    pub fn deployment(&self, job: &str) -> Value {
        let names = job
            .match_indices("GUESTS/")
            .map(|(at, _)| job[at..].split(['\'', '"']).next().unwrap());
        let built = |name: &str| {
            Path::new(env!("CARGO_MANIFEST_DIR")).join(name.replace("GUESTS", "target/guests"))
        };
        let components = names
            .map(|name| (name.to_owned(), self.upload(&fs::read(built(name)).unwrap()).into()));
        json!({"job": job, "components": components.collect::<serde_json::Map<_, _>>()})
    }

    pub fn try_deploy(&self, name: &str, job: &str) -> Answer {
        self.ask("PUT", &format!("jobs/{name}"), self.deployment(job).to_string())
    }

    #[track_caller]
    pub fn deploy(&self, name: &str, job: &str) -> Value {
        self.try_deploy(name, job).is(200)
    }

    /// To the source `in`.
    #[track_caller]
    pub fn post(&self, job: &str, lines: impl AsRef<[u8]>) {
        self.ask("POST", &format!("jobs/{job}/sources/in"), lines).is(200);
    }

    /// Of the sink `out`: all that it has, once that is at least `count`.
    #[track_caller]
    pub fn results(&self, job: &str, count: usize) -> Vec<Value> {
        let (mut results, mut after, started) = (Vec::new(), String::new(), Instant::now());
        loop {
            let wait = u8::from(results.len() < count);
            let page = self.get(&format!("jobs/{job}/sinks/out?wait={wait}{after}"));
            let entries = page["entries"].as_array().unwrap();
            if entries.is_empty() && wait == 0 {
                return results;
            }
            results.extend(entries.iter().map(|entry| entry["record"].clone()));
            after = format!("&after={}", page["next"].as_str().unwrap());
            let is_hopeless = started.elapsed() > PATIENCE || page["finished"] == true;
            assert!(
                results.len() >= count || !is_hopeless,
                "{} of {count}: {}",
                results.len(),
                self.get(&format!("jobs/{job}"))
            );
        }
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.json);
        self.json
    }

    #[track_caller]
    pub fn refuses(self, status: u16, phrase: &str) {
        let failure = self.is(status).to_string();
        assert!(failure.contains(phrase), "{phrase:?} is not in {failure}");
    }
}
