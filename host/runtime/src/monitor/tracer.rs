//! Watches one step on one worker. Most records cost it one subtraction.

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
    /// How many more late records are described before the next flush.
    notices_left: usize,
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
    /// `None` if nobody is watching the step.
    pub fn new(context: &Context, step: usize) -> Option<Box<Self>> {
        context.monitor().filter(|monitor| monitor.traced().contains(&step))?;
        Some(Box::new(Self {
            context: context.clone(),
            step,
            samples: KEPT.map(Sample::new),
            late: 0,
            last_fired: Timestamp::MIN,
            notices_left: Notice::KEPT,
        }))
    }

    /// `late` is the step's count, now that it has handled the record.
    #[inline(always)]
    pub fn record(&mut self, record: &Record, order: Moment, now: Now, late: u64) {
        let Some(time) = record.timestamp else { return };
        let is_late = std::mem::replace(&mut self.late, late) < late;
        self.samples[usize::from(is_late)].offer(|| dot(order, time, now));
        if is_late && self.notices_left > 0 {
            self.describe(record, time, now);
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
    fn describe(&mut self, record: &Record, time: Timestamp, now: Now) {
        let Some(monitor) = self.context.monitor() else { return };
        self.notices_left -= 1;
        let mut note = format!("at {time}, when the watermark was {}", Timestamp(now.watermark.0));
        if !record.group.is_empty() && record.group != b"null" {
            note = format!("key {} {note}", excerpt(record.group));
        }
        if let Some(Origin { partition, position }) = record.origin {
            let partition = self.context.roster().get(partition);
            note += &format!("; {}, {}", partition.name, partition.feed.place(position));
        }
        let step = &monitor.plan.steps[self.step].name;
        lock(&monitor.memory.notices).add(|all| &mut all.late, step, record.bytes, note);
    }

    pub fn flush(&mut self) {
        self.notices_left = Notice::KEPT;
        let has_news = !self.samples.iter().all(Sample::is_empty);
        if let Some(monitor) = self.context.monitor().filter(|_| has_news) {
            let (name, mut traces) =
                (monitor.plan.steps[self.step].filed_name(), lock(&monitor.memory.traces));
            let news = self.samples.each_mut().map(Sample::take);
            traces.entry(name).or_default().add(news, Arrival::of(&monitor.plan));
        }
    }
}
