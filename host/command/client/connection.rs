//! Finds the host, and asks it things.

use std::time::{Duration, Instant};

use plimsoll_runtime::harmless;
use plimsoll_server::wire::Failure;
use plimsoll_server::{ADMIN_TOKEN, Name, URL_FILE, is_held};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::error;
use ureq::Agent;
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use url::{Host, Url};

use crate::serve::{USUAL_ADDRESS, usual_data_folder};
use crate::{FAILED, Status, WRONG_INPUT, fail};

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// How long a command keeps trying a host that says it is busy.
const BUSY_TIME: Duration = Duration::from_secs(5);

/// A larger body is offered first, so that a refusal is heard.
const SMALL_BODY_BYTES: usize = 2 << 20;

pub struct Connection {
    agent: Agent,
    url: Url,
    token: String,
    tenant: Option<Name>,
}

/// One request.
#[derive(Default)]
pub struct Call<'a> {
    pub method: Method,
    /// The parts after `/v1`.
    pub path: Vec<&'a str>,
    pub query: Vec<(&'a str, String)>,
    pub idempotency_key: Option<String>,
    pub body: Vec<u8>,
    pub is_json: bool,
    /// `None` waits for the answer without limit.
    pub timeout: Option<Duration>,
}

pub enum RequestError {
    Unreachable(String),
    Refused(StatusCode, Box<Failure>),
}

impl<'a> Call<'a> {
    pub fn new(method: Method, path: &[&'a str]) -> Self {
        Self { method, path: path.into(), ..Self::default() }
    }

    pub fn with_json(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_vec(body).unwrap_or_default(), is_json: true, ..self }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl Connection {
    pub fn open(tenant: Option<Name>) -> Result<Self, Status> {
        // A host that was killed has left its address, where anyone may listen now.
        let folder = usual_data_folder().filter(|folder| is_held(folder));
        let local = |file| {
            Some(std::fs::read_to_string(folder.as_ref()?.join(file)).ok()?.trim().to_owned())
        };
        let text = variable("PLIMSOLL_URL")
            .or_else(|| local(URL_FILE))
            .unwrap_or_else(|| format!("http://{USUAL_ADDRESS}"));
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| fail(WRONG_INPUT, format!("PLIMSOLL_URL is {text:?}, which is no URL\n  write it as http://{USUAL_ADDRESS}")))?;
        // The local host's token goes to no other.
        let is_local =
            local(URL_FILE).is_some_and(|own| Url::parse(&own).is_ok_and(|own| own == url));
        let token = variable("PLIMSOLL_TOKEN").or_else(|| local(ADMIN_TOKEN).filter(|_| is_local)).ok_or_else(|| {
            let remedy = "set PLIMSOLL_TOKEN; the administrator's is in admin.token, in the host's data folder";
            match variable("PLIMSOLL_URL") {
                Some(_) => fail(FAILED, format!("there is no token for {url}\n  {remedy}")),
                None => fail(FAILED, "no host is running with the usual data folder\n  start one with `plimsoll serve`, or set PLIMSOLL_URL and PLIMSOLL_TOKEN"),
            }
        })?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(fail(
                WRONG_INPUT,
                "PLIMSOLL_TOKEN has characters that no token has\n  set it to the token alone",
            ));
        }
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIME))
            .tls_config(tls.build());
        let config = if is_loopback(&url) { config.proxy(None) } else { config };
        Ok(Self { agent: config.build().into(), url, token, tenant })
    }

    fn unreachable(&self, error: &dyn std::fmt::Display) -> RequestError {
        RequestError::Unreachable(format!("cannot reach a host at {}: {error}", self.url))
    }

    fn parse<T: DeserializeOwned>(
        &self,
        status: StatusCode,
        body: &[u8],
    ) -> Result<T, RequestError> {
        let body = if status == StatusCode::NO_CONTENT { b"null" } else { body };
        serde_json::from_slice(body)
            .map_err(|_| self.unreachable(&format!("what answers there with {status} is not one")))
    }

    pub fn attempt<T: DeserializeOwned>(&self, call: &Call) -> Result<T, RequestError> {
        self.exchange(call).and_then(|(status, body)| self.parse(status, &body))
    }

    /// The status and the body of an answer that is no refusal.
    fn exchange(&self, call: &Call) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .iter_mut()
            .for_each(|path| _ = path.pop_if_empty().push("v1").extend(&call.path));
        let tenant = self.tenant.iter().map(|tenant| ("tenant", tenant.to_string()));
        call.query
            .iter()
            .cloned()
            .chain(tenant)
            .for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, &value));
        let headers = [
            Some(("authorization", format!("Bearer {}", self.token))),
            call.idempotency_key.clone().map(|key| ("idempotency-key", key)),
            call.is_json.then(|| ("content-type", "application/json".into())),
            (call.body.len() > SMALL_BODY_BYTES).then(|| ("expect", "100-continue".into())),
        ];
        let request = Request::builder().method(call.method.clone()).uri(url.as_str());
        let request = headers
            .into_iter()
            .flatten()
            .fold(request, |request, (name, value)| request.header(name, value));
        let unreachable = |error: &dyn std::fmt::Display| self.unreachable(error);
        let answer = match call.method {
            Method::GET | Method::DELETE => request.body(()).map(|request| {
                self.agent
                    .run(self.agent.configure_request(request).timeout_global(call.timeout).build())
            }),
            _ => request.body(&call.body[..]).map(|request| {
                self.agent
                    .run(self.agent.configure_request(request).timeout_global(call.timeout).build())
            }),
        };
        let mut answer =
            answer.map_err(|error| unreachable(&error))?.map_err(|error| unreachable(&error))?;
        let body =
            answer.body_mut().with_config().read_to_vec().map_err(|error| unreachable(&error))?;
        match answer.status() {
            status if status.is_success() => Ok((status, body)),
            status => Err(RequestError::Refused(status, self.parse(status, &body)?)),
        }
    }

    /// Waits a little if the host is busy.
    pub fn try_call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, RequestError> {
        self.patiently(call).and_then(|(status, body)| self.parse(status, &body))
    }

    /// For an answer that is not JSON.
    pub fn fetch(&self, call: &Call) -> Result<Vec<u8>, Status> {
        self.patiently(call).map(|(_, body)| body).map_err(RequestError::report)
    }

    fn patiently(&self, call: &Call) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let started = Instant::now();
        loop {
            match self.exchange(call) {
                Err(RequestError::Refused(StatusCode::TOO_MANY_REQUESTS, _))
                    if started.elapsed() < BUSY_TIME =>
                {
                    std::thread::sleep(BUSY_TIME / 20)
                }
                result => return result,
            }
        }
    }

    pub fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Status> {
        self.try_call(call).map_err(RequestError::report)
    }
}

impl RequestError {
    /// Whether the host is restarting, or may be.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Refused(StatusCode::SERVICE_UNAVAILABLE, _))
    }

    pub fn cause(&self) -> String {
        match self {
            Self::Unreachable(cause) => cause.clone(),
            Self::Refused(_, failure) => harmless(&failure.cause),
        }
    }

    pub fn report(self) -> Status {
        let cause = self.cause();
        let Self::Refused(status, failure) = self else {
            let remedy = "check PLIMSOLL_URL, and that `plimsoll serve` is running; SSL_CERT_FILE names a certificate to trust";
            return fail(FAILED, format!("{cause}\n  {remedy}"));
        };
        match &failure.detail {
            Some(detail) => plimsoll_server::log::faults(&harmless(detail)),
            None => error!("{cause}\n  {}", harmless(&failure.remedy)),
        }
        if matches!(status.as_u16(), 400 | 404 | 413 | 422) { WRONG_INPUT } else { FAILED }
    }
}
