//! `tail` and `logs`.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use plimsoll_runtime::harmless;
use plimsoll_server::wire::{Entries, Entry, LogLine};
use tracing::warn;
use ureq::http::{Method, StatusCode};

use crate::client::JobFlags;
use crate::client::connection::{Call, RequestError};
use crate::client::jobs::warn_if_halted;
use crate::{FAILED, Status, fail};

const WAIT: Duration = Duration::from_secs(25);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// The entries to read first.
pub enum Range {
    All,
    Last(u64),
    After(String),
}

pub fn results(
    job: &JobFlags,
    sink: &str,
    range: Range,
    follows: bool,
    uncommitted: bool,
) -> Result<(), Status> {
    let show = |entry: &Entry| match job.client.json {
        true => serde_json::to_string(entry).unwrap_or_default(),
        false => entry.record.get().into(),
    };
    read(job, &["jobs", job.name.as_str(), "sinks", sink], range, follows, uncommitted, show)
}

pub fn log(job: &JobFlags, range: Range, follows: bool) -> Result<(), Status> {
    let show = |entry: &Entry| match serde_json::from_str(entry.record.get()) {
        Ok(LogLine { time, text }) if !job.client.json => harmless(&format!("{time} {text}")),
        _ => entry.record.get().into(),
    };
    read(job, &["jobs", job.name.as_str(), "logs"], range, follows, false, show)
}

/// With `follows`, it goes on until the job has finished, and rides out the host's restarts.
fn read(
    job: &JobFlags,
    path: &[&str],
    mut range: Range,
    follows: bool,
    uncommitted: bool,
    show: impl Fn(&Entry) -> String,
) -> Result<(), Status> {
    let (host, mut end, mut is_out) = (job.client.connect()?, None, false);
    let (mut has_warned, mut was_withheld) = (false, false);
    loop {
        let place = match &range {
            Range::All => None,
            Range::Last(count) => Some(("last", count.to_string())),
            Range::After(cursor) => Some(("after", cursor.clone())),
        };
        let wait = (follows && end.is_some()).then(|| ("wait", WAIT.as_secs().to_string()));
        let early = uncommitted.then(|| ("uncommitted", "true".into()));
        let call = Call {
            query: place.into_iter().chain(wait).chain(early).collect(),
            timeout: Some(3 * WAIT),
            ..Call::new(Method::GET, path)
        };
        let page: Entries = match host.try_call(&call) {
            Ok(page) => page,
            Err(error) if follows && end.is_some() && error.is_outage() => {
                if !std::mem::replace(&mut is_out, true) {
                    warn!("{}; still trying", error.cause());
                }
                std::thread::sleep(RETRY_PAUSE);
                continue;
            }
            Err(RequestError::Refused(StatusCode::GONE, _)) if follows && end.is_some() => {
                warn!(
                    "some were deleted for their age before they could be shown; going on from the oldest"
                );
                range = Range::All;
                continue;
            }
            Err(error) => return Err(error.report()),
        };
        let is_silent = end.is_none() || page.entries.is_empty();
        let end = end.get_or_insert(page.end);
        let wanted = page.entries.iter().filter(|entry| follows || entry.cursor <= *end);
        match std::io::stdout()
            .write_all(wanted.map(|entry| show(entry) + "\n").collect::<String>().as_bytes())
        {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written.map_err(|error| {
                fail(FAILED, format!("cannot write to standard output: {error}"))
            })?,
        }
        if page.withheld && !std::mem::replace(&mut was_withheld, true) {
            warn!(
                "the job has made more since its last checkpoint, and will make that again; --uncommitted shows it"
            );
        }
        if page.finished || (!follows && (page.next >= *end || page.entries.is_empty())) {
            return Ok(());
        }
        has_warned = follows && is_silent && (has_warned || warn_if_halted(&host, job));
        (range, is_out) = (Range::After(page.next), false);
    }
}
