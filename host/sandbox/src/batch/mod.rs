//! The batch interface. `wit/batch/batch.wit` defines the encoding.
//!
//! A batch is speculative: it only predicts what plain calls would do. Whatever goes wrong in one, from a trap to a
//! malformed log, the answer is the same: those events take the plain path.

mod fields;
mod log;
mod request;
mod text;
mod timestamps;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use plimsoll_operators::process::{Outcome, Speculation};
use plimsoll_time::Duration;
use wasmtime::Store;

use crate::exports::BatchExport;
use crate::imports::Host;
use crate::instance::{Instance, Opened};

pub(crate) use self::fields::RecordType;
pub(crate) use self::log::Returned;
pub(crate) use self::request::{Call, Request, Row, Scope};
pub use self::timestamps::Admitted;
pub(crate) use self::timestamps::SpeculatedTimestamps;

const FIRST_SIZE: usize = 32;

/// An extractor's record costs so little, and an interpreter's batch so much to start, that theirs are this much longer.
const LONGER: usize = 4;

/// A window or a poll with fewer records than this is cheaper as a plain call.
pub(crate) const FEW_RECORDS: usize = 8;

/// A batch that spins is cut off at this share of `call_time`, as its events then get their own.
const TIME_SHARE: i64 = 8;

/// After even a single event has trapped in a batch, this many batches are not tried.
const PAUSE: u32 = 64;

/// A guest that has used the records beside their fields gets them in this many batches more.
const BATCHES_WITH_RECORDS: u32 = 16;

fn allowed_time(host: &Host) -> Duration {
    Duration(host.setup.limits.call_time.0 / TIME_SHARE)
}

/// Sends batches, and sizes them: larger while they are quick and useful, smaller when they are not.
pub(crate) struct Batcher {
    /// 0 if batches are not to be used.
    size: usize,
    most: usize,
    paused: u32,
    with_records: u32,
    /// With the generation of the instance that it is for.
    request: Option<(u64, Box<Request>)>,
    /// One for each outcome, unless the kind has only effects.
    pub returned: VecDeque<Returned>,
    /// An extractor's, from the first record on.
    pub timestamps: Vec<i64>,
    /// Whether the last log was read to its end.
    pub is_log_whole: bool,
}

#[derive(Default)]
struct Answer {
    numbers: Vec<i64>,
    log: Vec<u8>,
    /// An interpreter's integers, and where its other lines start.
    words: Vec<i64>,
    start: usize,
}

impl Batcher {
    pub fn new(instance: &Instance) -> Self {
        let most = instance.setup.calling.max_batch;
        Self {
            size: FIRST_SIZE.min(most),
            most,
            paused: 0,
            with_records: BATCHES_WITH_RECORDS,
            request: None,
            returned: VecDeque::new(),
            timestamps: Vec::new(),
            is_log_whole: false,
        }
    }

    /// How many events the next batch should have.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Has `fill` add the events, and reads what is usable of the answer into `speculation`. `wasted` counts the
    /// outcomes of the last batch that could not be used.
    #[inline(always)]
    pub fn run(
        &mut self,
        instance: &mut Instance,
        (call, wasted): (Call, usize),
        speculation: &mut Speculation,
        fill: impl FnOnce(&mut Request),
    ) {
        speculation.clear();
        if let Some(request) = self.begin(instance, call, wasted) {
            fill(request);
            if request.rows() >= FEW_RECORDS || !matches!(call, Call::GetResult | Call::Apply) {
                self.send(instance, matches!(call, Call::Extract { .. }), speculation);
            }
        }
    }

    /// Takes the next outcome, for a kind that returns something. `None` if the event needs a plain call.
    pub fn take(&mut self, speculation: &mut Speculation) -> Option<(Range<usize>, Returned)> {
        match speculation.outcomes.pop_front().zip(self.returned.pop_front())? {
            (Outcome::Effects(effects), returned) => Some((effects, returned)),
            (Outcome::Unknown, _) => None,
        }
    }

    fn begin(
        &mut self,
        instance: &mut Instance,
        call: Call,
        wasted: usize,
    ) -> Option<&mut Request> {
        self.returned.clear();
        self.timestamps.clear();
        self.is_log_whole = false;
        self.paused = self.paused.saturating_sub(1);
        if self.size == 0 || self.paused > 0 {
            return None;
        }
        if wasted * 2 > self.size {
            self.shrink();
        }
        let usual = instance.setup.calling.max_batch;
        let Opened { exports, caller, record_type, generation } = instance.opened().ok()?;
        let Some(export) = exports.batch else {
            self.size = 0;
            return None;
        };
        let is_text = matches!(export, BatchExport::Text { .. });
        self.most =
            if is_text || matches!(call, Call::Extract { .. }) { usual * LONGER } else { usual };
        self.request.take_if(|(own, _)| own != generation);
        let (_, request) = self.request.get_or_insert_with(|| {
            (
                *generation,
                Request::new(record_type, caller.store.data().state_version, is_text).into(),
            )
        });
        request.begin(call, self.with_records > 0);
        Some(request)
    }

    fn send(
        &mut self,
        instance: &mut Instance,
        has_timestamps: bool,
        speculation: &mut Speculation,
    ) {
        let Some(((_, request), Opened { exports, caller, .. })) =
            self.request.as_mut().zip(instance.current())
        else {
            return;
        };
        let Some(export) = exports.batch.filter(|_| request.rows() > 0) else { return };
        let host = caller.store.data_mut();
        host.cpu.start(allowed_time(host));
        host.wasi.set_clock(request.first_clock());
        let (clock_readings, started) = (host.wasi.clock_readings(), Instant::now());
        let Ok(Answer { numbers, log, words, start }) =
            caller.guard(|store| call(export, store, request.finish()))
        else {
            // It may have trapped on a record that it lacked.
            self.with_records = BATCHES_WITH_RECORDS;
            self.paused = if request.included().len() == 1 { PAUSE } else { 0 };
            return self.shrink();
        };
        let host = caller.store.data_mut();
        let uses_records = numbers.first() == Some(&1);
        self.with_records =
            if uses_records { BATCHES_WITH_RECORDS } else { self.with_records.saturating_sub(1) };
        // WASI's clock cannot follow the events of a batch, so it was right only for the first few.
        let read_clock = host.wasi.clock_readings() != clock_readings;
        let all = request.included();
        let usable = if read_clock { &all[..request.at_first_clock()] } else { all };
        let Some(log) = host.hold_log(log) else { return };
        speculation.effects.bytes = log;
        if has_timestamps {
            self.timestamps.extend(numbers.iter().skip(1).take(usable.len().min(request.rows())));
        }
        // An extractor's log skips most records, so it is read whole.
        let included = if has_timestamps { all } else { usable }.iter().copied();
        let read = if matches!(export, BatchExport::Text { .. }) {
            log::read::<true>
        } else {
            log::read::<false>
        };
        self.is_log_whole = read(host, (&words, start), included, speculation, &mut self.returned);
        self.returned.iter_mut().for_each(|returned| returned.read_clock |= read_clock);
        if usable.len() < all.len() {
            self.shrink();
        } else if started.elapsed().as_millis() * 4
            <= u128::from(allowed_time(host).0.unsigned_abs())
        {
            self.size = (self.size * 2).min(self.most);
        }
    }

    fn shrink(&mut self) {
        self.size = self.size.div_ceil(4);
    }
}

fn call(
    export: BatchExport,
    store: &mut Store<Host>,
    (words, text): (&[i64], &[u8]),
) -> wasmtime::Result<Answer> {
    let (run, uses_floats) = match export {
        BatchExport::Binary(run) => {
            let ((numbers, log),) = run.call(store, (words, text))?;
            return Ok(Answer { numbers, log, ..Answer::default() });
        }
        BatchExport::Text { run, uses_floats } => (run, uses_floats),
    };
    let bytes =
        |&word: &i64| if uses_floats { (word as f64).to_le_bytes() } else { word.to_le_bytes() };
    let words: Vec<_> = words.iter().map(bytes).collect();
    let (log,) = run.call(store, (words.as_flattened(), str::from_utf8(text)?))?;
    let word = |digits: &[u8]| {
        let bits = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?.swap_bytes();
        Some(if uses_floats { f64::from_bits(bits) as i64 } else { bits as i64 })
    };
    let read = |line: &str| line.as_bytes().chunks_exact(16).map(word).collect::<Option<Vec<_>>>();
    let mut lines = log.splitn(3, '\n');
    let answer = lines.next().zip(lines.next()).and_then(|(numbers, words)| {
        Some((read(numbers)?, read(words)?, numbers.len() + words.len() + 2))
    });
    let (numbers, words, start) = answer.unwrap_or_default();
    Ok(Answer { numbers, log: log.into_bytes(), words, start })
}
