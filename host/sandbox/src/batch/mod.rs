//! The batch interface. `wit/batch/batch.wit` defines the encoding.
//!
//! A batch is speculative: it only predicts what plain calls would do. Whatever goes wrong in one, from a trap to a
//! malformed log, the answer is the same: those records take the plain path.

mod log;
mod request;
mod timestamps;

use std::collections::VecDeque;
use std::time::Instant;

use plimsoll_operators::process::Speculation;
use plimsoll_time::{Domain, Duration, Now};

use crate::exports::BatchExport;
use crate::imports::Host;
use crate::instance::{Instance, Opened};

pub(crate) use self::log::Times;
pub(crate) use self::request::{FULL_BYTES, Header, Request};
pub use self::timestamps::Admitted;
pub(crate) use self::timestamps::SpeculatedTimestamps;

const FIRST_SIZE: usize = 32;

/// A packed record costs so little that the call itself would show, so those batches are this much longer.
const PACKED_FACTOR: usize = 4;

/// A batch that spins is cut off at this share of `call_time`, as its records then get their own.
const TIME_SHARE: i64 = 8;

fn allowed_time(host: &Host) -> Duration {
    Duration(host.setup.limits.call_time.0 / TIME_SHARE)
}

/// Sends batches, and sizes them: larger while they are quick and useful, smaller when they are not.
pub(crate) struct Batcher {
    /// 0 if batches are not to be used.
    size: usize,
    pub request: Request,
    /// An extractor's results, one for each outcome.
    pub times: VecDeque<Times>,
}

impl Batcher {
    pub fn new(instance: &Instance) -> Self {
        let size = FIRST_SIZE.min(instance.setup.calling.max_batch);
        Self { size, request: Request::default(), times: VecDeque::new() }
    }

    /// How many records the next batch should have.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Starts a request. `wasted` counts the outcomes of the last one that could not be used.
    pub fn begin(
        &mut self,
        instance: &mut Instance,
        header: Header,
        wasted: usize,
    ) -> Option<&mut Request> {
        let opened = instance.opened().ok()?;
        if opened.exports.speculate.is_none() {
            self.size = 0;
        } else if wasted * 2 > self.size {
            self.shrink();
        }
        let is_text = matches!(opened.exports.speculate, Some(BatchExport::Text(_)));
        self.request.begin(header, opened.caller.store.data().state_version, is_text);
        (self.size > 0).then_some(&mut self.request)
    }

    /// Sends the request, and reads what is usable of the answer into `speculation`.
    pub fn finish(&mut self, instance: &mut Instance, speculation: &mut Speculation) {
        self.send(instance, None, speculation);
    }

    /// As [`finish`](Self::finish), for a request whose events are timers.
    pub fn finish_timers(
        &mut self,
        instance: &mut Instance,
        when: (Domain, Now),
        speculation: &mut Speculation,
    ) {
        self.send(instance, Some(when), speculation);
    }

    fn send(
        &mut self,
        instance: &mut Instance,
        timers: Option<(Domain, Now)>,
        speculation: &mut Speculation,
    ) {
        speculation.clear();
        self.times.clear();
        let Ok(Opened { exports, caller }) = instance.opened() else { return };
        let Some(function) = exports.speculate.filter(|_| self.request.has_events()) else {
            return;
        };
        let (clock_readings, started) =
            (caller.store.data().wasi.clock_readings(), self.start(caller.store.data_mut()));
        let request = self.request.bytes();
        let Ok(log) = caller.guard(|store| match (timers, function) {
            (Some((domain, now)), _) => {
                let arguments = (request, domain == Domain::Processing, now.input_ended);
                let answer =
                    exports.speculate_timers.map(|function| function.call(store, arguments));
                Ok(answer.transpose()?.unwrap_or_default().0)
            }
            (None, BatchExport::Binary(function)) => Ok(function.call(store, (request,))?.0),
            (None, BatchExport::Text(function)) => {
                Ok(function.call(store, (str::from_utf8(request)?,))?.0.into_bytes())
            }
        }) else {
            return self.shrink();
        };
        let host = caller.store.data_mut();
        // WASI's clock cannot follow the records of a batch, so it was right only for the first few.
        let read_clock = host.wasi.clock_readings() != clock_readings;
        let all = self.request.included();
        let usable = if read_clock { self.request.included_at_first_clock() } else { all };
        speculation.effects.bytes = host.hold_log(log);
        match function {
            BatchExport::Binary(_) => {
                log::read::<false>(host, usable.iter().copied(), speculation, &mut self.times)
            }
            BatchExport::Text(_) => {
                log::read::<true>(host, usable.iter().copied(), speculation, &mut self.times)
            }
        }
        if read_clock {
            self.times.iter_mut().for_each(|times| times.read_clock = true);
        }
        if usable.len() < all.len() {
            self.shrink();
        } else {
            self.grow_if_quick(host, started, 1);
        }
    }

    /// As [`finish`](Self::finish), for an extractor's records that lie in one buffer. Returns their timestamps.
    pub fn finish_packed(
        &mut self,
        instance: &mut Instance,
        records: &[u8],
        places: &[u32],
        speculation: &mut Speculation,
    ) -> Vec<i64> {
        speculation.clear();
        self.times.clear();
        let Ok(Opened { exports, caller }) = instance.opened() else { return Vec::new() };
        let Some(function) = exports.stamp.filter(|_| self.request.has_events()) else {
            return Vec::new();
        };
        let (started, request) = (self.start(caller.store.data_mut()), self.request.bytes());
        let Ok(((timestamps, log),)) =
            caller.guard(|store| function.call(store, (request, records, places)))
        else {
            self.shrink();
            return Vec::new();
        };
        let host = caller.store.data_mut();
        speculation.effects.bytes = host.hold_log(log);
        log::read::<false>(
            host,
            std::iter::repeat_n(true, places.len() / 2 + 1),
            speculation,
            &mut self.times,
        );
        self.grow_if_quick(host, started, PACKED_FACTOR);
        timestamps
    }

    fn start(&self, host: &mut Host) -> Instant {
        host.cpu.start(allowed_time(host));
        host.wasi.set_clock(self.request.first_clock());
        Instant::now()
    }

    fn grow_if_quick(&mut self, host: &Host, started: Instant, factor: usize) {
        if started.elapsed().as_millis() * 4 <= u128::from(allowed_time(host).0.unsigned_abs()) {
            self.size = (self.size * 2).min(host.setup.calling.max_batch * factor);
        }
    }

    fn shrink(&mut self) {
        self.size = self.size.div_ceil(4);
    }
}
