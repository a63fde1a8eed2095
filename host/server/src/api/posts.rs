//! Records for an `http` source.

use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use plimsoll_connectors::queue::{BadLine, MAX_BACKLOG, MAX_POST, Post, Queue, Receipt, Refusal};
use tokio::sync::oneshot;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, TenantQuery, body, on_cpu_share};
use crate::error::{Error, Result};
use crate::jobs::HostedJob;
use crate::tenants::Tenant;
use crate::wire::{Accepted, Scope};

const LONGEST_KEY: usize = 255;

/// A source frees its table of keys once no post has had one for this long.
const KEYS_IDLE_TIME: Duration = Duration::from_secs(5);

/// A larger body is checked on the tenant's time, and not by a thread that serves everyone.
const SMALL_BODY_BYTES: usize = 16 << 10;

/// Feeds an `http` source. Scope: `send`.
///
/// A post is taken whole or not at all. A line that is not JSON, or is too long, gives 400 and `line`.
/// A full queue gives 429, and a job that is draining or has finished gives 409.
#[utoipa::path(post, path = "/v1/jobs/{job}/sources/{source}", tag = "records", operation_id = "post_records",
    params(
        ("job" = Name, Path),
        ("source" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, description = "A post with the key of an earlier one counts once. With other records, it gives 422."),
        TenantQuery,
    ),
    request_body(content = String, content_type = "text/plain", description = "JSON Lines, under any content type."),
    responses((status = 200, description = "The records are on disk, and survive a crash.", body = Accepted)))]
pub(super) async fn post(
    caller: Caller,
    PathParams((name, source)): PathParams<(Name, String)>,
    QueryParams(query): QueryParams<TenantQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Accepted>> {
    let tenant = caller.tenant(Scope::Send, query.tenant)?;
    let job = tenant.job(&name)?;
    let ((queue, max_record), key) = (job.queue(&source)?, idempotency_key(&headers)?);
    if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Error::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the body is compressed",
            "send it as it is",
        ));
    }
    let body::Received { bytes, claim: _claim } =
        body::read(&tenant, body, MAX_POST, "split it into several posts").await?;
    let is_small = bytes.len() <= SMALL_BODY_BYTES;
    let has_key = key.is_some();
    let parse = move || Post::parse(&bytes, key.as_deref(), max_record).map_err(bad_line);
    let post = if is_small { parse()? } else { on_cpu_share(&tenant, parse).await? };
    if has_key && queue.expect_key() {
        tokio::spawn(shrink_keys_once_idle(Arc::downgrade(&queue)));
    }
    let (answer, answered) = oneshot::channel();
    if queue
        .submit(post, Box::new(move |result| drop(answer.send(result))))
        .map_err(|refusal| refused(refusal, &tenant, &job))?
    {
        tokio::task::spawn_blocking(move || queue.flush());
    }
    let Receipt { records, is_repeat } = answered
        .await
        .map_err(|_| Error::bug())?
        .map_err(|refusal| refused(refusal, &tenant, &job))?;
    Ok(Json(Accepted { accepted: records, repeated: is_repeat }))
}

async fn shrink_keys_once_idle(queue: Weak<Queue>) {
    loop {
        tokio::time::sleep(KEYS_IDLE_TIME).await;
        let Some(queue) = queue.upgrade() else { return };
        if tokio::task::spawn_blocking(move || queue.shrink_keys()).await.unwrap_or(true) {
            return;
        }
    }
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<Vec<u8>>> {
    match headers.get("idempotency-key").map(|key| key.as_bytes()) {
        Some(key) if !(1..=LONGEST_KEY).contains(&key.len()) => {
            Err(Error::malformed(format!("an `Idempotency-Key` has 1 to {LONGEST_KEY} bytes")))
        }
        key => Ok(key.map(Vec::from)),
    }
}

fn bad_line(BadLine { number, cause }: BadLine) -> Error {
    let remedy = "nothing of this post was taken; mend or remove that line, and send it again";
    let mut error = Error::new(StatusCode::BAD_REQUEST, format!("line {number}: {cause}"), remedy);
    error.failure.line = Some(number);
    error
}

fn refused(refusal: Refusal, tenant: &Tenant, job: &HostedJob) -> Error {
    let name = &job.name;
    match refusal {
        Refusal::Full(waiting, posted) => Error::busy(format!(
            "job `{name}` has {waiting} bytes of posts that it has not read, and {posted} more do not fit: a source holds at most {MAX_BACKLOG} of posts"
        )),
        Refusal::Closed if !job.exists() => HostedJob::missing(name),
        Refusal::Closed => Error::conflict(
            format!("job `{name}` is draining or has finished, and takes no posts"),
            "start it again",
        ),
        Refusal::KeyReused => Error::refused(
            "an earlier post had this `Idempotency-Key`, and other records",
            "give each post a key of its own",
        ),
        Refusal::NoRoom(exceeded) => {
            tenant.resources.note_refused_post();
            tenant.jobs().iter().for_each(|job| job.release_posts());
            let mut error = Error::from(exceeded);
            error.failure.cause += ", as far as posts go: they leave a quarter of it free";
            error
        }
        Refusal::NoMemory(exceeded) => {
            tenant.jobs().iter().for_each(|job| job.release_posts());
            let mut error = Error::from(exceeded);
            error.failure.cause += ", and the keys of the posts that wait need more";
            error
        }
        Refusal::Unwritable(cause) => Error::disk(cause),
    }
}
