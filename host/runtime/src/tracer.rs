//! Watches one step on one worker. Most records cost it one subtraction.

use std::collections::VecDeque;

use plimsoll_batch::{Moment, Origin, Record, Row};
use plimsoll_json::excerpt;
use plimsoll_time::{Domain, Now, Timestamp};

use crate::context::Context;
use crate::monitor::{Dot, KEPT, Monitor, Notice, Sample};

pub(crate) struct Tracer {
    context: Context,
    step: usize,
    /// As a [`Trace`](crate::Trace) has them.
    samples: [Sample; 4],
    /// The step's count of late records, as of the last record.
    late: u64,
    last_fired: Timestamp,
    /// The newest late records since the last flush, which puts them into words.
    late_records: VecDeque<LateRecord>,
}

struct LateRecord {
    /// As much of the record and its key as a notice shows.
    bytes: Vec<u8>,
    key: Vec<u8>,
    origin: Option<Origin>,
    time: Timestamp,
    watermark: Timestamp,
}

impl LateRecord {
    fn report(self, step: usize, context: &Context, monitor: &Monitor) {
        let Self { bytes, key, origin, time, watermark } = self;
        let place =
            origin.map_or(format!("a record at {time}"), |Origin { partition, position }| {
                let partition = context.registry().get(partition);
                format!("{}, {}", partition.name, partition.feed.place(position))
            });
        let key = match &key[..] {
            b"" | b"null" => String::new(),
            key => format!(", with key {}", excerpt(key)),
        };
        let note =
            format!("{place}{key}: its timestamp {time} was behind the watermark {watermark}");
        monitor.note_late(step, &bytes, &place, &context.shared.secrets.hide_beside(&note, &bytes));
    }
}

fn dot(order: Moment, time: Timestamp, now: Now) -> Dot {
    Dot { order, at: now.clock.0, time, watermark: now.watermark, weight: 1 }
}

impl Tracer {
    /// `None` if nobody is watching, or the step has no part in event time.
    pub fn new(context: &Context, step: usize) -> Option<Box<Self>> {
        let is_traced = context.monitor()?.traced().contains(&step);
        if !is_traced && context.plan().steps[step].kind.domain() != Some(Domain::Event) {
            return None;
        }
        Some(Box::new(Self {
            context: context.clone(),
            step,
            samples: KEPT.map(|most| if is_traced { Sample::new(most) } else { Sample::closed() }),
            late: 0,
            last_fired: Timestamp::MIN,
            late_records: VecDeque::new(),
        }))
    }

    /// `late` is the step's count, now that it has handled the record.
    #[inline(always)]
    pub fn row(&mut self, row: Row, now: Now, late: u64) {
        match row.timestamp() {
            Some(time) if late == self.late => self.on_time(time, row.element.moment, now),
            _ => self.record(
                &Record { bytes: &row.encode(), ..row.record() },
                row.element.moment,
                now,
                late,
            ),
        }
    }

    /// As [`row`](Self::row), for a record at `order` in the trace.
    #[inline(never)]
    pub fn record(&mut self, record: &Record, order: Moment, now: Now, late: u64) {
        let Some(time) = record.timestamp else { return };
        let is_late = std::mem::replace(&mut self.late, late) < late;
        self.samples[usize::from(is_late)].offer(|| dot(order, time, now));
        if is_late {
            self.remember(record, time, now);
        }
    }

    #[inline(always)]
    pub fn on_time(&mut self, time: Timestamp, order: Moment, now: Now) {
        self.samples[0].offer(|| dot(order, time, now));
    }

    #[inline]
    pub fn fired(&mut self, time: Timestamp, order: Moment, now: Now) {
        // Many keys share a window, and one dot stands for them all.
        if std::mem::replace(&mut self.last_fired, time) != time {
            self.samples[2].offer(|| dot(order, time, now));
        }
    }

    #[inline]
    pub fn risen(&mut self, order: Moment, now: Now) {
        self.samples[3].offer(|| dot(order, Timestamp(now.watermark.0), now));
    }

    #[cold]
    fn remember(&mut self, record: &Record, time: Timestamp, now: Now) {
        if self.late_records.len() == Notice::KEPT {
            self.late_records.pop_front();
        }
        let start = |bytes: &[u8]| bytes[..bytes.len().min(Notice::LONGEST + 1)].to_vec();
        self.late_records.push_back(LateRecord {
            bytes: start(record.bytes),
            key: start(record.group),
            origin: record.origin,
            time,
            watermark: Timestamp(now.watermark.0),
        });
    }

    pub fn flush(&mut self) {
        let Some(monitor) = self.context.monitor() else { return };
        self.late_records.drain(..).for_each(|late| late.report(self.step, &self.context, monitor));
        if !self.samples.iter().all(Sample::is_empty) {
            monitor.add_to_trace(self.step, self.samples.each_mut().map(Sample::take));
        }
    }
}
