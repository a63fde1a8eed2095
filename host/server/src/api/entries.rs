//! A sink's results and a job's log, a page at a time. A request can wait for the next entry, so
//! following them needs no stream that a slow client could hold up.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use plimsoll_connectors::spool::{Page, ReadError};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};
use utoipa::IntoParams;

use crate::Name;
use crate::api::caller::Caller;
use crate::api::{PathParams, QueryParams, on_cpu_share};
use crate::error::{Error, Result};
use crate::jobs::{Committed, HostedJob};
use crate::wire::{Entries, Entry, Scope};

const LONGEST_WAIT_SECONDS: u64 = 60;

/// How long any request waits for a checkpoint to pass the results that there were when it came.
const COMMIT_WAIT: Duration = Duration::from_secs(2);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PageQuery {
    /// Starts after this cursor. With neither this nor `last`, it starts at the oldest entry.
    after: Option<String>,
    /// Starts this many entries before the end.
    last: Option<u64>,
    /// How many seconds to wait if there is no entry yet.
    #[serde(default)]
    #[param(maximum = 60)]
    wait: u64,
    /// Also gives results that no checkpoint has passed yet. They come sooner, and after a crash they may come again.
    #[serde(default)]
    uncommitted: bool,
    /// For the administrator: whose job is meant.
    tenant: Option<Name>,
}

/// A sink's results, whatever its type, or with `STEP.errors` or `STEP.late` a step's bad or late records. Scope: `read`.
///
/// It has only what a checkpoint has passed, so a reader sees each entry once, whatever crashes.
/// A cursor whose results have since been deleted gives 410.
#[utoipa::path(get, path = "/v1/jobs/{job}/sinks/{sink}", tag = "records", params(("job" = Name, Path), ("sink" = String, Path), PageQuery),
    responses((status = 200, description = "Oldest first.", body = Entries)))]
pub(super) async fn results(
    caller: Caller,
    PathParams((name, sink)): PathParams<(Name, String)>,
    QueryParams(paging): QueryParams<PageQuery>,
) -> Result<Json<Entries>> {
    read(&caller, &name, paging, move |job| job.results(&sink)).await.map(Json)
}

/// What a job's guests printed, and its warnings and errors. Scope: `read`.
#[utoipa::path(get, path = "/v1/jobs/{job}/logs", tag = "records", params(("job" = Name, Path), PageQuery),
    responses((status = 200, description = "Oldest first.", body = Entries)))]
pub(super) async fn log(
    caller: Caller,
    PathParams(name): PathParams<Name>,
    QueryParams(paging): QueryParams<PageQuery>,
) -> Result<Json<Entries>> {
    read(&caller, &name, paging, |job| job.log_spool().map(Committed::whole)).await.map(Json)
}

async fn read(
    caller: &Caller,
    name: &Name,
    paging: PageQuery,
    find: impl Fn(&HostedJob) -> Result<Committed>,
) -> Result<Entries> {
    let PageQuery { after, mut last, wait, uncommitted, tenant } = paging;
    let tenant = caller.tenant(Scope::Read, tenant)?;
    let job = tenant.job(name)?;
    if wait > LONGEST_WAIT_SECONDS || (after.is_some() && last.is_some()) {
        return Err(Error::malformed(format!(
            "`wait` is at most {LONGEST_WAIT_SECONDS}, and `after` does not go with `last`"
        )));
    }
    let mut cursor = after.map_or(Ok(0), |after| parse_cursor(&after))?;
    let (mut updates, deadline) =
        (job.changed.subscribe(), Instant::now() + Duration::from_secs(wait));
    let (made, commit_deadline) = (find(&job)?.spool.position(), Instant::now() + COMMIT_WAIT);
    loop {
        let has_finished = job.has_finished();
        let Committed { spool, end } = find(&job)?;
        let end = if uncommitted { u64::MAX } else { end };
        let has_uncommitted = spool.position() > end;
        let is_coming = has_uncommitted && job.checkpoint_soon();
        if is_coming
            && end < made
            && (last.is_some() || cursor >= end || cursor == 0)
            && matches!(timeout_at(commit_deadline, updates.changed()).await, Ok(Ok(())))
        {
            continue;
        }
        let last = last.take();
        let page = on_cpu_share(&tenant, move || {
            let (from, end) = last
                .map_or(Ok((cursor, spool.end().min(end))), |count| spool.last_lines(count, end))
                .map_err(Error::disk)?;
            let page = spool.read_between(from, end).map_err(read_error)?;
            Ok((entries(&page), page.next(), end))
        });
        let (entries, next, end) = page.await?;
        cursor = next;
        if !entries.is_empty()
            || has_finished
            || !matches!(timeout_at(deadline, updates.changed()).await, Ok(Ok(())))
        {
            return Ok(Entries {
                entries,
                next: show_cursor(next),
                end: show_cursor(end),
                finished: has_finished && next >= end,
                withheld: has_uncommitted && !is_coming,
            });
        }
        caller.check_again()?;
    }
}

fn entries(page: &Page) -> Vec<Entry> {
    let entry = |(cursor, line)| {
        let mut json = Vec::new();
        plimsoll_json::write_embedded(&mut json, line);
        let record =
            RawValue::from_string(String::from_utf8_lossy(&json).into()).unwrap_or_default();
        Entry { cursor: show_cursor(cursor), record }
    };
    page.lines().map(entry).collect()
}

fn show_cursor(cursor: u64) -> String {
    format!("{cursor:016x}")
}

fn parse_cursor(text: &str) -> Result<u64> {
    let cursor = u64::from_str_radix(text, 16).ok().filter(|&cursor| show_cursor(cursor) == text);
    cursor.ok_or_else(|| read_error(ReadError::NoCursor))
}

fn read_error(why: ReadError) -> Error {
    match why {
        ReadError::Expired => Error::new(
            StatusCode::GONE,
            "entries after that cursor have been deleted, for their age",
            "start again without a cursor",
        ),
        ReadError::NoCursor => Error::new(
            StatusCode::BAD_REQUEST,
            "that is none of these entries' cursors",
            "use one that came with an entry, as `tail --json` shows",
        ),
        ReadError::Unreadable(error) => Error::disk(error),
    }
}
