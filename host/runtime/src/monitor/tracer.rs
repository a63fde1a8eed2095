//! Watches one step on one worker. Most records cost it one subtraction.

use std::collections::VecDeque;

use plimsoll_core::{Domain, Now, Origin, Record, Timestamp};
use plimsoll_json::excerpt;
use plimsoll_plan::{Kind, Plan};
use plimsoll_shares::lock;

use crate::context::Context;
use crate::monitor::sample::{KEPT, Sample};
use crate::monitor::{Arrival, Dot, Notice};
use crate::stream::Moment;

/// Of the steps that wait for the watermark.
const MOST_TRACED: usize = 8;

pub(crate) struct Tracer {
    context: Context,
    step: usize,
    /// As a [`Trace`](super::Trace) has them.
    samples: [Sample; 4],
    /// The step's count of late records, as of the last record.
    late: u64,
    last_fired: Timestamp,
    /// The newest late records since the last flush, which puts them into words.
    stragglers: VecDeque<Straggler>,
}

struct Straggler {
    /// As much of the record and its key as a notice shows.
    bytes: Vec<u8>,
    key: Vec<u8>,
    origin: Option<Origin>,
    time: Timestamp,
    watermark: Timestamp,
}

impl Straggler {
    fn notice(self, step: &str, context: &Context) -> Notice {
        let Self { bytes, key, origin, time, watermark } = self;
        let place =
            origin.map_or(format!("a record at {time}"), |Origin { partition, position }| {
                let partition = context.roster().get(partition);
                format!("{}, {}", partition.name, partition.feed.place(position))
            });
        let key = match &key[..] {
            b"" | b"null" => String::new(),
            key => format!(", with key {}", excerpt(key)),
        };
        let note =
            format!("{place}{key}: its timestamp {time} was behind the watermark {watermark}");
        Notice::new(step, &bytes, &place, &context.shared.secrets.hide_beside(&note, &bytes))
    }
}

/// Steps that wait for the watermark, and then those that make it.
pub(super) fn traced(plan: &Plan) -> Vec<usize> {
    let steps = || plan.steps.iter().enumerate();
    let waiting = steps().filter(|(_, step)| step.kind.domain() == Some(Domain::Event));
    let making = steps().filter(|(_, step)| matches!(step.kind, Kind::Timestamps(_)));
    waiting.take(MOST_TRACED).chain(making).map(|(index, _)| index).collect()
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
            stragglers: VecDeque::new(),
        }))
    }

    /// `late` is the step's count, now that it has handled the record.
    #[inline(always)]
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
        if self.stragglers.len() == Notice::KEPT {
            self.stragglers.pop_front();
        }
        let start = |bytes: &[u8]| bytes[..bytes.len().min(Notice::LONGEST + 1)].to_vec();
        self.stragglers.push_back(Straggler {
            bytes: start(record.bytes),
            key: start(record.group),
            origin: record.origin,
            time,
            watermark: Timestamp(now.watermark.0),
        });
    }

    pub fn flush(&mut self) {
        let Some(monitor) = self.context.monitor() else { return };
        let step = &monitor.plan.steps[self.step];
        for straggler in self.stragglers.drain(..) {
            let notice = straggler.notice(&step.name, &self.context);
            lock(&monitor.notices).add(|all| &mut all.late, notice);
        }
        if !self.samples.iter().all(Sample::is_empty) {
            let news = self.samples.each_mut().map(Sample::take);
            let mut traces = lock(&monitor.traces);
            traces.entry(step.filed_name()).or_default().add(news, Arrival::of(&monitor.plan));
        }
    }
}
