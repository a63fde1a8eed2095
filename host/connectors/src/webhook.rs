//! Posts results to a server, one request at a time and in their order.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use plimsoll_json::{excerpt, hex, write_embedded};
use plimsoll_plan::{Endpoint, Problem, Webhook};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;

use crate::client::{Access, runtime, stopped};
use crate::http::{Failed, HttpClient, is_outage, retry_after};
use crate::outbox::{Recipient, SetAside, messages};
use crate::retry::Setback;

/// A server says 409 while it handles an earlier try. Some say it for ever.
const MOST_CONFLICTS: usize = 8;

pub struct WebhookClient {
    client: HttpClient,
    batch: Option<usize>,
    /// Tells this sink from all others.
    name: String,
    access: Access,
    set_aside: SetAside,
    runtime: Runtime,
}

impl WebhookClient {
    pub fn new(
        webhook: &Webhook,
        name: String,
        access: Access,
        set_aside: SetAside,
    ) -> Result<Self, Problem> {
        let client = HttpClient::new(&webhook.endpoint, &access.network)?;
        Ok(Self { client, batch: webhook.batch, name, access, set_aside, runtime: runtime()? })
    }

    /// A checkpoint keeps its results until they are sent, so their places in it are the same after a restart.
    fn idempotency_key(&self, checkpoint: u64, places: &Range<usize>) -> String {
        let hash = Sha256::digest(format!("{} {checkpoint} {places:?}", self.name));
        hex(&hash[..16])
    }

    fn body(&self, records: &[&[u8]]) -> Bytes {
        let mut body = Vec::from_iter(self.batch.map(|_| b'['));
        for (index, record) in records.iter().enumerate() {
            body.extend((index > 0).then_some(b','));
            write_embedded(&mut body, record);
        }
        body.extend(self.batch.map(|_| b']'));
        body.into()
    }

    /// A server may repeat what it was sent.
    fn without_secrets(&self, answer: &[u8]) -> String {
        const SHORTEST_SECRET: usize = 8;
        let Endpoint { url, headers, .. } = &self.client.endpoint;
        let texts = headers.iter().map(|(_, value)| &**value).chain([url.as_str()]);
        let words = texts.flat_map(|text| text.split([' ', '/', '?', '&', '=', ':', '@']));
        let secrets = words.filter(|word| word.len() >= SHORTEST_SECRET);
        secrets.fold(String::from_utf8_lossy(answer).into(), |text, word| text.replace(word, "***"))
    }

    /// Tries until the server takes the body or refuses it.
    async fn post(&self, key: &str, body: &Bytes) -> Result<(), Setback> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Ok(key) = HeaderValue::from_str(key) {
            headers.insert("idempotency-key", key);
        }
        let (endpoint, mut backoff, mut conflicts) =
            (&self.client.endpoint, self.access.backoff(), 0);
        loop {
            let (cause, pause) =
                match self.client.send(endpoint.url.clone(), &headers, Some(body)).await {
                    Ok(mut response) => {
                        let (status, pause) = (response.status(), retry_after(&response));
                        // Reading a short answer lets the connection be used again.
                        let said = response.chunk().await.ok().flatten().unwrap_or_default();
                        conflicts += usize::from(status == 409);
                        let cause = format!("it answers {status}");
                        match status.as_u16() {
                            200..300 => return Ok(()),
                            409 if conflicts < MOST_CONFLICTS => (cause, pause),
                            400 | 409 | 413 | 422 => {
                                let said = excerpt(self.without_secrets(&said).trim().as_bytes());
                                return Err(Setback::Refusal(
                                    format!("the server answers {status} {said}").trim().into(),
                                ));
                            }
                            _ if is_outage(status) || status.is_server_error() => (cause, pause),
                            _ => return Err(Setback::lasting(cause, "check `url` and `headers`")),
                        }
                    }
                    Err(Failed::TimedOut) => {
                        (format!("no answer in {}", endpoint.timeout), Duration::ZERO)
                    }
                    Err(Failed::Otherwise(Setback::Outage(cause))) => (cause, Duration::ZERO),
                    Err(Failed::Otherwise(setback)) => return Err(setback),
                };
            if !backoff.wait(&format!("cannot use {endpoint:?}: {cause}"), pause).await {
                return Err(Setback::Lasting(stopped(&cause)));
            }
        }
    }

    async fn post_all(&self, checkpoint: u64, records: &[&[u8]]) -> Result<(), Problem> {
        let size = self.batch.unwrap_or(1);
        let starts = (0..records.len()).step_by(size).rev();
        let mut owed: Vec<_> = starts.map(|start| start..records.len().min(start + size)).collect();
        while let Some(places) = owed.pop() {
            let (key, batch) =
                (self.idempotency_key(checkpoint, &places), &records[places.clone()]);
            match (self.post(&key, &self.body(batch)).await, batch) {
                (Ok(()), _) => {}
                (Err(Setback::Refusal(cause)), [only]) => (self.set_aside)(only, &cause),
                // Halving finds the records that are refused, so that the others still arrive.
                (Err(Setback::Refusal(_)), _) => {
                    let middle = places.start + places.len() / 2;
                    owed.extend([middle..places.end, places.start..middle]);
                }
                (Err(setback), _) => {
                    let Problem { cause, remedy } = setback.into_problem();
                    let cause = format!("cannot use {:?}: {cause}", self.client.endpoint);
                    return Err(Problem { cause, remedy });
                }
            }
        }
        Ok(())
    }
}

impl Recipient for WebhookClient {
    fn deliver(&mut self, checkpoint: u64, outbox: &[u8]) -> Result<(), Problem> {
        let records: Vec<_> = messages(outbox, 0).map(|(_, message)| message.value).collect();
        self.runtime.block_on(self.access.until_stopped(self.post_all(checkpoint, &records)))
    }
}
