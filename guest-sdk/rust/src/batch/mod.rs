//! Runs a guest over a batch. `wit/batch/batch.wit` defines the encoding.

pub mod log;
mod request;

use std::rc::Rc;

use self::log::{Entry, Log, USUAL_EVENTS};
use self::request::{Event, Header, Request};
use crate::host::BroadcastHost;
use crate::link::Link;
use crate::opened::{Calls, Input, Opened, Packed, Stamps};
use crate::{Domain, Result, Timer, Timestamp};

/// The rest of a batch is left to the host once the log is this long.
const FULL_LOG_BYTES: usize = 2 << 20;

/// What a request's events are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Events {
    /// An extractor's records or ticks.
    ToExtract,
    Records,
    Timers {
        domain: Domain,
        input_ended: bool,
    },
}

/// `None` if the request is malformed.
pub fn forecast(
    guest: &dyn Opened,
    events: Events,
    state_version: u32,
    broadcast: &'static dyn BroadcastHost,
    request: Vec<u8>,
) -> Option<Vec<u8>> {
    let request = Rc::new(request);
    let mut log = Log::new(request.clone(), state_version, broadcast);
    let (mut request, mut header) = Request::open(&request)?;
    let mut keys = Vec::with_capacity(USUAL_EVENTS);
    while !request.is_finished() && log.len() < FULL_LOG_BYTES {
        let event = request.event()?;
        if event.has_new_scope {
            keys.push(request.key()?);
            log.add_scope(&mut request)?;
        }
        let key = *keys.get(event.scope)?;
        log.begin(&event);
        let result = match events {
            Events::ToExtract => extract_event(guest, &mut header, &event, &mut log),
            Events::Records => guest.on_record(
                Input { bytes: event.record, key, is_right: event.is_right },
                Link::Batch(&mut log),
            ),
            Events::Timers { domain, input_ended } => {
                let timer = Timer { time: event.timestamp?, domain, input_ended };
                log.begin(&Event {
                    timestamp: event.timestamp.filter(|_| domain == Domain::Event),
                    ..event
                });
                guest.on_timer(timer, key?, Link::Batch(&mut log))
            }
        };
        // An extractor's records share one scope, so nothing after an open one would be used.
        if !log.finish(result.is_ok()) && events == Events::ToExtract {
            break;
        }
    }
    Some(log.into_bytes())
}

/// As [`forecast`], for a packed batch.
pub fn stamp(
    guest: &impl Opened,
    Packed { state_version, broadcast, request, records, places }: Packed,
) -> Option<Stamps> {
    let request = Rc::new(request);
    let mut log = Log::new(request.clone(), state_version, broadcast);
    let (mut request, mut header) = Request::open(&request)?;
    let event = request.event()?;
    request.key()?;
    log.add_scope(&mut request)?;
    log.begin(&event);
    let mut timestamps = Vec::with_capacity(places.len() / 2);
    for &[start, end] in places.as_chunks().0 {
        let (record, logged) = (records.get(start as usize..end as usize)?, log.len());
        match extract(guest, &mut header, record, None, &mut log) {
            Ok(timestamp) if !log.needs_host() && logged < FULL_LOG_BYTES => {
                if log.len() > logged {
                    log.time(Entry::Timestamp, Timestamp::from_millis(timestamps.len() as i64));
                    log.finish(true);
                }
                timestamps.push(timestamp.as_millis());
            }
            _ => break,
        }
    }
    log.time(Entry::Timestamp, Timestamp::from_millis(timestamps.len() as i64));
    log.finish(false);
    Some((timestamps, log.into_bytes()))
}

fn extract_event(guest: &dyn Opened, header: &mut Header, event: &Event, log: &mut Log) -> Result {
    if header.ticks {
        return ask_periodic(guest, header, log);
    }
    extract(guest, header, event.record, event.timestamp, log)
        .map(|timestamp| log.time(Entry::Timestamp, timestamp))
}

#[inline(always)]
fn extract(
    guest: &(impl Opened + ?Sized),
    header: &mut Header,
    record: &[u8],
    previous: Option<Timestamp>,
    log: &mut Log,
) -> Result<Timestamp> {
    let Header { observe, punctuated, .. } = *header;
    let (timestamp, watermark) = guest.extract(
        record,
        Calls { timestamp: None, previous, observe, punctuated },
        Link::Batch(log),
    )?;
    log.report_watermark(watermark);
    if header.periodic {
        header.highest = header.highest.max(Some(timestamp));
        ask_periodic(guest, header, log)?;
    }
    Ok(timestamp)
}

fn ask_periodic(guest: &(impl Opened + ?Sized), header: &Header, log: &mut Log) -> Result {
    guest
        .periodic(header.highest, Link::Batch(log))
        .map(|watermark| log.report_watermark(watermark))
}
