//! `send`: posts standard input as it comes. Each post has a key, so trying it again is safe.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use plimsoll_server::MAX_POST;
use plimsoll_server::wire::Accepted;
use tracing::{info, warn};
use ureq::http::{Method, StatusCode};

use crate::client::JobFlags;
use crate::client::connection::{Call, Connection, RequestError};
use crate::client::jobs::warn_if_halted;
use crate::report::counted;
use crate::{FAILED, Status, WRONG_INPUT, fail, print_json};

const USUAL_POST_BYTES: usize = 1 << 20;
const QUEUED_BLOCKS: usize = 16;
const POST_TIME: Duration = Duration::from_secs(120);

/// How long it waits for a host that has gone away, and for room on a tenant's disk.
const OUTAGE_TIME: Duration = Duration::from_secs(60);
const NO_ROOM_TIME: Duration = Duration::from_secs(5);

pub fn send(job @ JobFlags { name, client }: &JobFlags, source: &str) -> Result<(), Status> {
    let (host, path) = (client.connect()?, ["jobs", name.as_str(), "sources", source]);
    // An empty post finds a wrong name before anything is read.
    host.call::<Accepted>(&Call::new(Method::POST, &path))?;
    warn_if_halted(&host, job);
    let (blocks, mut pending) = (read_blocks(), Vec::new());
    let sender = [0, 1].map(|part| format!("{:016x}", RandomState::new().hash_one(part))).concat();
    let (mut lines, mut accepted) = (0, 0_u64);
    let stopped = |lines: u64| match lines {
        0 => "nothing was sent".into(),
        _ => format!("lines 1 to {lines} were sent, and no others"),
    };
    loop {
        let next = next_post(&blocks, &mut pending)
            .map_err(|(status, cause)| fail(status, format!("{cause}\n  {}", stopped(lines))))?;
        let Some(body) = next else { break };
        let count = body.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let idempotency_key = Some(format!("{sender}-{lines}"));
        match post(
            &host,
            &Call {
                body,
                idempotency_key,
                timeout: Some(POST_TIME),
                ..Call::new(Method::POST, &path)
            },
        ) {
            Ok(answer) => {
                (lines, accepted) = (lines + count, accepted + u64::from(answer.accepted))
            }
            Err(RequestError::Refused(_, failure)) if failure.line.is_some() => {
                let cause =
                    failure.cause.split_once(": ").map_or(&*failure.cause, |(_, cause)| cause);
                let line = lines + failure.line.unwrap_or(0);
                return Err(fail(
                    WRONG_INPUT,
                    format!(
                        "line {line} of standard input: {cause}\n  {}; mend it, and send again from line {}",
                        stopped(lines),
                        lines + 1
                    ),
                ));
            }
            Err(error) => {
                let doubt = error
                    .is_outage()
                    .then(|| format!(", unless the host took the next {count} as it went"));
                let status = error.report();
                info!("  {}{}", stopped(lines), doubt.unwrap_or_default());
                return Err(status);
            }
        }
    }
    if client.json {
        return print_json(&serde_json::json!({"accepted": accepted}));
    }
    info!("{name}: {} accepted", counted(accepted, "record"));
    Ok(())
}

fn read_blocks() -> Receiver<io::Result<Vec<u8>>> {
    let (sender, blocks) = sync_channel(QUEUED_BLOCKS);
    std::thread::spawn(move || {
        let mut block = vec![0; USUAL_POST_BYTES / 4];
        loop {
            let read = match io::stdin().read(&mut block) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|count| block[..count].to_vec()),
            };
            if sender.send(read).is_err() {
                return;
            }
        }
    });
    blocks
}

/// The whole lines that have come, as soon as there is one. `None` at the end.
fn next_post(
    blocks: &Receiver<io::Result<Vec<u8>>>,
    pending: &mut Vec<u8>,
) -> Result<Option<Vec<u8>>, (Status, String)> {
    let lines_in = |bytes: &[u8]| bytes.iter().rposition(|&byte| byte == b'\n').map(|end| end + 1);
    let mut whole = lines_in(pending).unwrap_or(0);
    while whole < USUAL_POST_BYTES && pending.len() <= MAX_POST.0 {
        let block = if whole == 0 { blocks.recv().ok() } else { blocks.try_recv().ok() };
        let Some(block) = block else { break };
        let block =
            block.map_err(|error| (FAILED, format!("cannot read standard input: {error}")))?;
        whole = lines_in(&block).map_or(whole, |length| pending.len() + length);
        pending.extend(block);
    }
    if pending.len() > MAX_POST.0 {
        let cause = format!("standard input has a line of more than {MAX_POST}; is it JSON Lines?");
        whole = lines_in(&pending[..MAX_POST.0]).ok_or((WRONG_INPUT, cause))?;
    }
    let rest = pending.split_off(if whole == 0 { pending.len() } else { whole });
    Ok(Some(std::mem::replace(pending, rest)).filter(|post| !post.is_empty()))
}

/// Waits for as long as the job is behind.
fn post(host: &Connection, call: &Call) -> Result<Accepted, RequestError> {
    let (mut since, mut pause, mut has_warned) = (Instant::now(), Duration::from_millis(20), false);
    loop {
        let error = match host.attempt(call) {
            Err(error) => error,
            accepted => return accepted,
        };
        match error {
            RequestError::Refused(StatusCode::TOO_MANY_REQUESTS, _) => since = Instant::now(),
            RequestError::Refused(StatusCode::INSUFFICIENT_STORAGE, _)
                if since.elapsed() < NO_ROOM_TIME => {}
            _ if error.is_outage() && since.elapsed() < OUTAGE_TIME => {}
            _ => return Err(error),
        }
        if pause >= Duration::from_secs(1) && !std::mem::replace(&mut has_warned, true) {
            warn!("{}; still trying", error.cause());
        }
        std::thread::sleep(pause);
        pause = (2 * pause).min(Duration::from_secs(1));
    }
}
