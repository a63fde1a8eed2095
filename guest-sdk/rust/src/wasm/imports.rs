//! The host itself, for one event at a time.

use std::borrow::Cow;
use std::rc::Rc;

use super::plimsoll::guest::types::TimeDomain;
use super::plimsoll::guest::{
    broadcast_state, collector, diagnostics, event, metrics, origin, output, state, timers,
};
use crate::host::{BroadcastHost, Destination, Encode, Host, MetricKind, encoded};
use crate::{Domain, Origin, Result, Timestamp};

const SCAN_PAGE: u32 = 1024;

pub struct Imports;

fn time_domain(domain: Domain) -> TimeDomain {
    match domain {
        Domain::Event => TimeDomain::Event,
        Domain::Processing => TimeDomain::Processing,
    }
}

type Entries = Vec<(Vec<u8>, Vec<u8>)>;

fn scan_all(prefix: &[u8], scan: fn(&[u8], Option<&[u8]>, u32) -> Entries) -> Entries {
    let (mut start, end) = (prefix.to_vec(), [&prefix[..prefix.len() - 1], &[1]].concat());
    let mut entries = Vec::new();
    loop {
        let page = scan(&start, Some(&end), SCAN_PAGE);
        let Some((last, _)) = page.last() else { return entries };
        start = [last, &[0][..]].concat();
        entries.extend(page);
    }
}

pub struct BroadcastImports;

impl BroadcastHost for BroadcastImports {
    fn get(&self, name: &[u8]) -> Option<Rc<[u8]>> {
        broadcast_state::get(name).map(Rc::from)
    }

    fn set(&self, name: &[u8], value: Option<&[u8]>) {
        match value {
            Some(value) => broadcast_state::put(name, value),
            None => broadcast_state::delete(name),
        }
    }

    fn scan(&self, prefix: &[u8]) -> Entries {
        scan_all(prefix, broadcast_state::scan)
    }
}

impl Host for Imports {
    fn timestamp(&self) -> Option<Timestamp> {
        event::time().map(Timestamp::from_millis)
    }

    fn watermark(&self) -> Option<Timestamp> {
        event::watermark().map(Timestamp::from_millis)
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_millis(event::now())
    }

    fn origin(&self) -> Option<Origin> {
        Some(Origin {
            source: origin::source()?,
            partition: origin::partition()?,
            offset: origin::offset()?,
            headers: origin::headers(),
        })
    }

    fn get(&self, name: &[u8]) -> Option<Cow<'_, [u8]>> {
        state::get(name).map(Cow::Owned)
    }

    fn put(&mut self, name: &[u8], value: Encode) -> Result {
        state::put(name, &encoded(value)?);
        Ok(())
    }

    fn delete(&mut self, name: &[u8]) {
        state::delete(name);
    }

    fn clear(&mut self) {
        state::clear();
    }

    fn scan(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        scan_all(prefix, state::scan)
    }

    fn state_version(&self) -> u32 {
        state::version()
    }

    fn register_timer(&mut self, domain: Domain, time: Timestamp) {
        timers::register(time_domain(domain), time.as_millis());
    }

    fn delete_timer(&mut self, domain: Domain, time: Timestamp) {
        timers::delete(time_domain(domain), time.as_millis());
    }

    fn emit(&mut self, destination: Destination, record: Encode) -> Result {
        let record = encoded(record)?;
        match destination {
            Destination::Main => output::emit(&record),
            Destination::Keyed(key) => output::emit_keyed(key, &record),
            Destination::Tagged(tag) => output::emit_to(tag, &record),
            Destination::Collected(time) => {
                collector::collect(&record, time.map(Timestamp::as_millis))
            }
        }
        Ok(())
    }

    fn emit_watermark(&mut self, watermark: Timestamp) {
        collector::emit_watermark(watermark.as_millis());
    }

    fn log(&mut self, message: &str) {
        diagnostics::log(message);
    }

    fn metric(&mut self, kind: MetricKind, name: &str, value: f64) {
        match kind {
            MetricKind::Counter => metrics::count(name, value),
            MetricKind::Gauge => metrics::set(name, value),
            MetricKind::Histogram => metrics::observe(name, value),
        }
    }

    fn broadcast(&self) -> &dyn BroadcastHost {
        &BroadcastImports
    }
}
