//! Runs a guest over a batch. `wit/batch/batch.wit` defines the encoding.

mod broadcast;
pub mod log;
mod request;
pub mod row;

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use self::log::{Entry, Log};
use self::request::{
    Call, GOES_BY_CLOCK, HAS_RECORDS, IN_PROCESSING_TIME, INPUT_ENDED, IS_RIGHT, OBSERVE, PERIODIC,
    PUNCTUATED, Request,
};
use self::row::Row;
use crate::host::BroadcastHost;
use crate::link::Link;
use crate::opened::{Calls, Input, Opened};
use crate::record::Data;
use crate::{Domain, Result, SourceContext, Timer, Timestamp, Timing, Window};

/// The rest of a batch is left to the host once the log is this long.
const FULL_LOG_BYTES: usize = 2 << 20;

pub struct Batch<'a> {
    pub words: &'a [i64],
    pub text: Vec<u8>,
    /// As [`Opened::fields`] has given them.
    pub fields: &'a [Vec<&'static str>; 2],
    pub state_version: u32,
    pub broadcast: &'static dyn BroadcastHost,
}

/// An opened guest that can take a whole batch, so that the author's functions are inlined into its loop.
pub trait Batched: Opened {
    /// The numbers and the log. `None` if the request is malformed.
    fn run(&self, batch: Batch) -> Option<(Vec<i64>, Vec<u8>)>;
}

impl<G: Opened> Batched for G {
    fn run(
        &self,
        Batch { words, text, fields, state_version, broadcast }: Batch,
    ) -> Option<(Vec<i64>, Vec<u8>)> {
        let text = Rc::new(text);
        let request = &Request::read(words, &text, fields)?;
        let rows = if request.call == Call::Extract { 1 } else { request.rows };
        let (mut log, mut numbers) =
            (Log::new(text.clone(), rows, state_version, broadcast), vec![0]);
        let run = Run {
            guest: self,
            request,
            wants_record: Cell::new(false),
            has_wanted: Cell::new(false),
        };
        match request.call {
            Call::Extract => run.extract(&mut log, &mut numbers),
            Call::Tick => run.each(&mut log, |_, _, log| run.ask_periodic(request.highest, log)),
            Call::Record => run.each(
                &mut log,
                #[inline(always)]
                |row, scope, log| run.record(row, scope, log),
            ),
            Call::Timer => run.each(&mut log, |row, scope, log| run.timer(row, scope, log)),
            Call::Add => run.add(&mut log),
            Call::GetResult => {
                run.each_window(&mut log, |rows, window, log| run.result(rows, window, log))
            }
            Call::Apply => run.each_window(&mut log, |rows, window, log| {
                let records: Vec<_> =
                    rows.map(|row| (request.timestamps.time(row), run.data(row))).collect();
                self.apply(&records, window, Link::Batch(log))
            }),
            Call::Evaluate => run.each(&mut log, |row, _, log| {
                self.evaluate(run.data(row).bytes).map(|result| log.result(&result))
            }),
            Call::Poll => run.each(&mut log, |_, _, log| run.poll(log)),
        }
        numbers[0] = run.has_wanted.get().into();
        Some((numbers, log.into_bytes()))
    }
}

struct Run<'a, G> {
    guest: &'a G,
    request: &'a Request<'a>,
    /// Whether this event, and whether any, has asked for a record's bytes beside its fields.
    wants_record: Cell<bool>,
    has_wanted: Cell<bool>,
}

impl<G: Opened> Run<'_, G> {
    #[inline(always)]
    fn data(&self, index: usize) -> Data<'_> {
        let Request { fields, flags, text, .. } = self.request;
        let fields = fields
            [usize::from(self.guest.has_sides() && flags.get(index) & IS_RIGHT != 0)]
        .as_deref();
        let decoded = fields.map(|fields| (Row { fields, text, index }, &self.wants_record));
        Data { bytes: self.request.record(index).unwrap_or_default(), decoded }
    }

    /// Whether the event has asked for bytes that the request lacks.
    #[inline(always)]
    fn has_missed_record(&self) -> bool {
        self.wants_record.take() && {
            self.has_wanted.set(true);
            self.request.options & HAS_RECORDS == 0
        }
    }

    /// `handle` is given each row and its scope.
    #[inline(always)]
    fn each(&self, log: &mut Log, mut handle: impl FnMut(usize, usize, &mut Log) -> Result) {
        for row in 0..self.request.rows {
            if log.len() >= FULL_LOG_BYTES {
                return;
            }
            let scope = log.enter(self.request, row);
            log.begin(self.request, row, self.request.timestamp(row));
            let succeeded = handle(row, scope, log).is_ok();
            log.finish(!self.has_missed_record() && succeeded);
        }
    }

    fn each_window(
        &self,
        log: &mut Log,
        handle: impl Fn(Range<usize>, Window, &mut Log) -> Result,
    ) {
        let (request @ Request { windows: [starts, ends, timings, times], .. }, mut first) =
            (self.request, 0);
        while first < request.rows && log.len() < FULL_LOG_BYTES {
            let scope = log.enter(request, first);
            let after = (first..request.rows).find(|&row| request.scopes.get(row) != scope as i64);
            let rows = first..after.unwrap_or(request.rows);
            let timing = [Timing::Early, Timing::OnTime, Timing::Late][timings.get(scope) as usize];
            let window = Window {
                start: starts.time(scope),
                end: ends.time(scope),
                timing,
                key: request.key(scope),
            };
            log.begin(request, first, times.optional_time(scope));
            first = rows.end;
            let succeeded = handle(rows, window, log).is_ok();
            log.finish(!self.has_missed_record() && succeeded);
        }
    }

    #[inline(always)]
    fn record(&self, row: usize, scope: usize, log: &mut Log) -> Result {
        let key = Some(self.request.key(scope)).filter(|key| !key.is_empty());
        let is_right = self.request.flags.get(row) & IS_RIGHT != 0;
        self.guest.on_record(Input { data: self.data(row), key, is_right }, Link::Batch(log))
    }

    fn timer(&self, row: usize, scope: usize, log: &mut Log) -> Result {
        let (time, options) = (self.request.timestamps.time(row), self.request.options);
        let domain =
            if options & IN_PROCESSING_TIME == 0 { Domain::Event } else { Domain::Processing };
        log.begin(self.request, row, (domain == Domain::Event).then_some(time));
        let timer = Timer { time, domain, input_ended: options & INPUT_ENDED != 0 };
        self.guest.on_timer(timer, self.request.key(scope), Link::Batch(log))
    }

    fn add(&self, log: &mut Log) {
        let request = self.request;
        let mut added: Vec<Option<Vec<u8>>> = vec![None; request.rows];
        self.each(log, |row, scope, log| {
            let times = if request.flags.get(row) & GOES_BY_CLOCK == 0 {
                request.timestamps
            } else {
                request.clocks
            };
            let before = added[scope].as_deref().or_else(|| request.saved(scope));
            let after = self.guest.add(before, self.data(row), times.time(row))?;
            log.result(&after);
            added[scope] = Some(after);
            Ok(())
        });
    }

    fn result(&self, rows: Range<usize>, window: Window, log: &mut Log) -> Result {
        let mut accumulators = rows.map(|row| self.data(row).bytes);
        let first = accumulators.next().unwrap_or_default().to_vec();
        let total =
            accumulators.try_fold(first, |earlier, later| self.guest.merge(&earlier, later))?;
        self.guest.result(&total, &window).map(|result| log.result(&result))
    }

    fn poll(&self, log: &mut Log) -> Result {
        let [partition, partitions] = self.request.partition;
        let mut context = SourceContext::new(partition, partitions, Link::Batch(log));
        let (position, wait) =
            (self.guest.poll(self.request.saved(0), &mut context)?, context.wait_millis);
        log.result(&position);
        wait.into_iter().for_each(|millis| log.number(Entry::Number, millis.into()));
        Ok(())
    }

    /// An extractor's records share one scope, so nothing after an open one would be used.
    #[inline(always)]
    fn extract(&self, log: &mut Log, timestamps: &mut Vec<i64>) {
        let (request @ &Request { options, .. }, mut highest) =
            (self.request, self.request.highest);
        let calls = Calls {
            observe: options & OBSERVE != 0,
            punctuated: options & PUNCTUATED != 0,
            ..Calls::default()
        };
        log.enter(request, 0);
        timestamps.reserve(request.rows);
        for row in 0..request.rows {
            let (logged, calls) = (log.len(), Calls { previous: request.timestamp(row), ..calls });
            log.set_clock(request.clocks.time(row));
            let extracted = self.guest.extract(self.data(row), calls, Link::Batch(log)).and_then(
                |(time, watermark)| {
                    log.report_watermark(watermark);
                    if options & PERIODIC != 0 {
                        highest = highest.max(Some(time));
                        self.ask_periodic(highest, log)?;
                    }
                    Ok(time)
                },
            );
            let needs_host =
                self.has_missed_record() || log.needs_host() || logged >= FULL_LOG_BYTES;
            let (Ok(time), false) = (extracted, needs_host) else { return log.truncate(logged) };
            if log.len() > logged {
                log.number(Entry::Number, row as i64);
                log.finish(true);
            }
            timestamps.push(time.as_millis());
        }
    }

    fn ask_periodic(&self, highest: Option<Timestamp>, log: &mut Log) -> Result {
        self.guest
            .periodic(highest, Link::Batch(log))
            .map(|watermark| log.report_watermark(watermark))
    }
}
