//! All sinks, on the first worker. They are merged as one, as several may share standard output.
//!
//! The first worker of each other process has only its part of the topics that are [spread].

mod bucket;
mod kept;
mod lines;
mod refused;
mod remote;
mod rolling;
mod serializers;
mod spread;
mod staged;
mod tap;
mod topic;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use plimsoll_batch::{Inbox, Label, Merged, Moment, Record, RowKind};
use plimsoll_connectors::Waker;
use plimsoll_connectors::output::Encoder;
use plimsoll_connectors::spool::Spool;
use plimsoll_plan::{Partition, SinkFormat, Target};
use serde::{Deserialize, Serialize};

use self::bucket::{BucketCut, BucketSink};
use self::kept::Kept;
use self::lines::{Lines, LinesCut};
pub(crate) use self::refused::set_aside_result;
use self::refused::{failed, refuse};
use self::remote::{RemoteCut, RemoteSink};
pub(crate) use self::spread::{settle_other_processes, spread_topics};
use self::tap::Tap;
use self::topic::{TopicCut, TopicSink};
use crate::checkpoint::{Committable, PendingCheckpoint, Resume, SinkState};
use crate::context::{Context, OpenContext};
use crate::fault::Subject;
use crate::shadow::ResultObserver;
use crate::stream::Channels;
use crate::{Ending, Notice};

const ROWS_AT_ONCE: usize = 1024;

pub(crate) struct Sinks {
    pub inbox: Inbox,
    context: Context,
    sinks: Vec<Sink>,
    /// The inbox has their inputs after the sinks'.
    kept: Vec<Kept>,
    files: Vec<Lines>,
    merged: Merged,
    /// By sink.
    pub written: Vec<u64>,
}

struct Sink {
    encoder: Encoder,
    /// Only a trace has a use for time.
    channels: Option<Channels>,
    first_input: usize,
    outlet: Outlet,
    tap: Option<Tap>,
}

enum Outlet {
    /// An index among the files.
    Lines(usize),
    Bucket(Box<BucketSink>),
    Topic(Box<TopicSink>),
    Remote(Box<RemoteSink>),
    /// A host has no standard output for its jobs, and a process gets nothing for a sink that another writes.
    Nowhere,
}

/// Why a cut is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CutReason {
    Checkpoint,
    /// The run ends, and the job may go on in another.
    Stop,
    /// Nothing will be stored, so nothing may be published.
    Handover,
    End,
}

/// How the run has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CloseReason {
    Finished,
    /// A job with no end was stopped.
    Stopped,
    /// The job has failed, or was stopped before its end.
    CutShort,
}

impl CloseReason {
    /// For a job with no checkpoints. A single file must not replace a whole one with a part of the results.
    fn closes_part(self, is_single: bool, has_records: bool, is_owed: bool) -> bool {
        match self {
            Self::Finished => has_records || is_owed,
            Self::Stopped => has_records,
            Self::CutShort => has_records && !is_single,
        }
    }
}

/// How soon the sinks need a checkpoint, even if nothing has happened.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum CheckpointUrgency {
    BeforeAnythingElse,
    Soon,
    Within(Duration),
    None,
}

/// What a sink had been given at a cut.
struct SinkCut {
    state: SinkState,
    pending: Pending,
    spool: Option<Arc<Spool>>,
}

enum Pending {
    Lines(LinesCut),
    Bucket(BucketCut),
    Topic(TopicCut),
    Remote(RemoteCut),
    Nothing,
}

/// Lets a job go on that would repeat what `sink` has published, if it was told to.
fn allow_repeats(sink: &str, why: &str, context: &Context, resume: &Resume) -> Result<(), Ending> {
    let cause = format!("sink `{sink}` {why} checkpoint {}", resume.manifest().number);
    if !resume.options.allow_repeats {
        return Err(Ending::Failed(format!(
            "{cause}, so resuming from that could repeat results\n  to accept that, add --allow-repeats"
        )));
    }
    context.warn(&format!("{cause}; some results may be repeated"));
    Ok(())
}

/// For a job that may have crashed between its last checkpoint and the publishing of that.
pub(crate) fn publish_what_is_owed(context: &Context, resume: &Resume) -> Result<(), Ending> {
    if resume.published >= resume.manifest().number {
        return Ok(());
    }
    let opening = OpenContext { context, resume: Some(resume) };
    settle_other_processes(opening)?;
    for sink in &context.plan().sinks {
        match (&sink.target, resume.sink(sink)) {
            (Target::File { path, roll: Some(_) }, Some(SinkState { file: Some(end), .. })) => {
                lines::publish_last(context, sink, path, end)?
            }
            (Target::Bucket { path, .. }, Some(_)) => bucket::publish_last(opening, sink, path)?,
            (Target::Kafka(kafka), Some(SinkState { outbox: Some(_), .. })) => {
                topic::settle(opening, (sink, kafka), 0).map(drop)?
            }
            (_, Some(SinkState { outbox: Some(_), .. })) => drop(RemoteSink::open(opening, sink)?),
            _ => {}
        }
    }
    Ok(())
}

impl Sink {
    /// Returns 1, or 0 if the sink has refused the record. `index` is the sink's own.
    #[inline(always)]
    fn write(
        &mut self,
        (context, index): (&Context, usize),
        files: &mut [Lines],
        record: &Record,
        kind: RowKind,
    ) -> Result<u64, Ending> {
        let Self { encoder, outlet, tap, .. } = self;
        let written = match outlet {
            Outlet::Lines(file) => files[*file].record(encoder, record, kind),
            Outlet::Bucket(bucket) => bucket.record(encoder, record, kind),
            Outlet::Topic(topic) => topic.record(encoder, record, kind),
            Outlet::Remote(remote) => {
                remote.record(record, kind);
                Ok(())
            }
            Outlet::Nowhere => Ok(()),
        };
        match written {
            Ok(()) => tap.as_mut().map_or(Ok(()), |tap| tap.record(record, kind)).map(|()| 1),
            Err(cause) => {
                refuse(context, index, Subject::Record(record), &cause.to_string()).map(|()| 0)
            }
        }
    }
}

impl Sinks {
    pub fn open(
        opening @ OpenContext { context, resume }: OpenContext,
        waker: &Waker,
    ) -> Result<Self, Ending> {
        let plan = context.plan();
        // No file is touched until every sink is known to be able to start.
        let own = || {
            plan.sinks.iter().enumerate().map(|(index, sink)| {
                let writes = context.process() < context.writers_of(index);
                Some(sink).filter(|_| writes && context.replay().is_none())
            })
        };
        let starts =
            own().map(|sink| sink.map(|sink| lines::Start::check(opening, sink)).transpose());
        let starts: Vec<_> = starts.collect::<Result<_, _>>()?;
        let servers = own().map(|sink| match sink.map(|sink| (sink, &sink.target)) {
            Some((sink, Target::Kafka(kafka))) => {
                Ok(Some(Outlet::Topic(TopicSink::open(opening, sink, kafka, waker)?.into())))
            }
            Some((sink, Target::Bucket { path, .. })) => {
                Ok(Some(Outlet::Bucket(BucketSink::open(opening, sink, path)?.into())))
            }
            Some((sink, _)) => {
                Ok(RemoteSink::open(opening, sink)?.map(Box::new).map(Outlet::Remote))
            }
            None => Ok(None),
        });
        let servers: Vec<_> = servers.collect::<Result<_, Ending>>()?;
        let (mut sinks, mut files, mut first_input) = (Vec::new(), Vec::<Lines>::new(), 0);
        for ((sink, start), server) in plan.sinks.iter().zip(starts).zip(servers) {
            let saved = resume.and_then(|resume| resume.sink(sink));
            let encoder = Encoder::new(
                &sink.format,
                &sink.layout,
                saved.and_then(|saved| saved.columns.as_deref()),
            );
            let tap = Tap::open(opening, sink);
            let outlet = match (server, start) {
                (Some(server), _) => server,
                (None, None) => Outlet::Nowhere,
                _ if tap.is_some() && sink.path().is_none() => Outlet::Nowhere,
                (None, Some(start)) => {
                    let index = files.iter().position(|lines| lines.path() == sink.path());
                    if index.is_none() {
                        files.push(Lines::open(context, sink, start, waker)?);
                    }
                    let index = index.unwrap_or(files.len() - 1);
                    files[index].begin(&encoder);
                    Outlet::Lines(index)
                }
            };
            let time = saved.and_then(|saved| saved.time.as_ref());
            let channels = (sink.format == SinkFormat::Trace)
                .then(|| Channels::new(context, &sink.inputs, true, time));
            sinks.push(Sink { encoder, channels, first_input, outlet, tap });
            first_input += sink.inputs.len();
        }
        context.fence().wake_on_loss(waker.clone());
        let rewound = context.shared.set_aside.rewind(
            resume.map(|resume| &resume.manifest().set_aside),
            context.hosting().map(|hosting| &hosting.findings.discards),
        );
        rewound.map_err(|error| {
            Ending::Failed(format!("cannot delete the records that were set aside: {error}"))
        })?;
        let kept = context.wiring().kept().iter().map(|&(step, port)| Kept::new(step, port));
        let inbox = context.wiring().inbox(plan.steps.len());
        let mut this = Self {
            inbox,
            context: context.clone(),
            sinks,
            kept: kept.collect(),
            files,
            merged: Merged::default(),
            written: vec![0; plan.sinks.len()],
        };
        if let Some(resume) = resume {
            this.write_corrections(resume)?;
        }
        Ok(this)
    }

    /// A sink that starts anew has no rows to correct.
    fn write_corrections(&mut self, resume: &Resume) -> Result<(), Ending> {
        for (index, planned) in self.context.plan().sinks.iter().enumerate() {
            let changes = resume.sink(planned).and(resume.corrections.get(&planned.name));
            for (kind, bytes) in changes.into_iter().flatten() {
                let (own, record) = ((&self.context, index), Record { bytes, ..Record::default() });
                self.written[index] +=
                    self.sinks[index].write(own, &mut self.files, &record, *kind)?;
            }
        }
        Ok(())
    }

    pub fn add_partition(&mut self, number: u32, partition: &Partition) {
        for channels in self.sinks.iter_mut().filter_map(|sink| sink.channels.as_mut()) {
            channels.add_partition(&self.context, number, partition);
        }
    }

    /// Writes all that comes before `until`. An error is why the job must stop.
    pub fn write(
        &mut self,
        until: &Label,
        mut observer: Option<&mut ResultObserver>,
    ) -> Result<(), Ending> {
        let mut label = Label::at(Moment::FIRST);
        loop {
            let taken = self.inbox.take(until, ROWS_AT_ONCE, &mut self.merged);
            if taken == 0 {
                self.files.iter_mut().try_for_each(Lines::flush)?;
                self.sinks.iter_mut().flat_map(|sink| &mut sink.tap).try_for_each(Tap::flush)?;
                self.kept.iter_mut().for_each(|kept| kept.flush(&self.context));
                return self.check();
            }
            plimsoll_shares::give_way();
            self.show_newest(taken);
            for pick in self.merged.picks() {
                let (input, row) = (self.merged.inlet(pick).index, self.merged.row(pick));
                let index = self.context.wiring().sink_of(input);
                if let Some(observer) = observer.as_mut().filter(|_| !row.element.is_signal()) {
                    self.merged.copy_label(pick, &mut label);
                    observer.add(index, &label, &row.record(), row.kind())?;
                }
                let Some(sink) = self.sinks.get_mut(index) else {
                    if !row.element.is_signal() && self.context.replay().is_none() {
                        self.kept[index - self.sinks.len()].record(&self.context, &row.record());
                    }
                    continue;
                };
                match row.element.signal() {
                    None => {
                        let (own, files) = ((&self.context, index), &mut self.files);
                        self.written[index] += sink.write(own, files, &row.record(), row.kind())?;
                    }
                    Some(signal) => {
                        let Sink { encoder, channels, first_input, outlet, tap } = sink;
                        let (input, moment) = (input - *first_input, row.element.moment);
                        let change = channels
                            .as_mut()
                            .map(|channels| channels.handle(input, moment, signal));
                        let watermark = change.and_then(|change| change.watermark);
                        tap.iter_mut()
                            .zip(watermark)
                            .for_each(|(tap, watermark)| tap.watermark(watermark));
                        match (watermark, outlet) {
                            (None, _)
                            | (_, Outlet::Bucket(_) | Outlet::Remote(_) | Outlet::Nowhere) => {}
                            (Some(watermark), Outlet::Lines(index)) => {
                                self.files[*index].watermark(encoder, watermark)
                            }
                            (Some(watermark), Outlet::Topic(topic)) => {
                                topic.watermark(encoder, watermark).map_err(|cause| {
                                    failed(&self.context, index, &format!("a watermark: {cause}"))
                                })?
                            }
                        }
                    }
                }
            }
        }
    }

    /// The last few of a round's results, unless a host keeps them all.
    fn show_newest(&self, taken: usize) {
        let Self { merged, context, .. } = self;
        let is_wanted = taken < ROWS_AT_ONCE && context.hosting().is_none();
        let Some(monitor) = context.monitor().filter(|_| is_wanted) else { return };
        let newest = merged.picks().skip(taken.saturating_sub(Notice::KEPT));
        monitor.note_results(newest.filter_map(|pick| {
            let (sink, row) =
                (context.wiring().sink_of(merged.inlet(pick).index), merged.row(pick));
            (sink < self.sinks.len() && !row.element.is_signal())
                .then(|| (sink, row.kind(), row.record().bytes))
        }));
    }

    fn topics(&self) -> impl Iterator<Item = &TopicSink> {
        self.sinks.iter().filter_map(|sink| match &sink.outlet {
            Outlet::Topic(topic) => Some(&**topic),
            _ => None,
        })
    }

    fn remotes(&self) -> impl Iterator<Item = &RemoteSink> {
        self.sinks.iter().filter_map(|sink| match &sink.outlet {
            Outlet::Remote(remote) => Some(&**remote),
            _ => None,
        })
    }

    fn buckets(&self) -> impl Iterator<Item = &BucketSink> {
        self.sinks.iter().filter_map(|sink| match &sink.outlet {
            Outlet::Bucket(bucket) => Some(&**bucket),
            _ => None,
        })
    }

    /// Whether writing has failed since the last look.
    pub fn check(&self) -> Result<(), Ending> {
        self.context.fence().check()?;
        self.files.iter().try_for_each(Lines::check)?;
        self.buckets().try_for_each(BucketSink::check)?;
        self.remotes().try_for_each(RemoteSink::check)?;
        self.topics().try_for_each(TopicSink::check).map_err(Ending::from)
    }

    pub fn urgency(&self) -> CheckpointUrgency {
        let all =
            self.files.iter().map(Lines::urgency).chain(self.topics().map(TopicSink::urgency));
        let all = all.chain(self.buckets().map(BucketSink::urgency));
        all.chain(self.remotes().map(RemoteSink::urgency)).min().unwrap_or(CheckpointUrgency::None)
    }

    pub fn cut(&mut self, reason: CutReason) -> Result<Vec<Box<dyn Committable>>, Ending> {
        let cuts = self.context.plan().sinks.iter().zip(&mut self.sinks).map(|(planned, sink)| {
            let spool = sink.tap.as_ref().map(|tap| tap.spool.clone());
            if let Some(spool) = spool.as_ref().filter(|_| reason == CutReason::End) {
                spool.finish().map_err(tap::failure)?;
            }
            let mut state = SinkState {
                spooled: spool.as_ref().map(|spool| spool.position()),
                name: planned.name.clone(),
                target: planned.destination(),
                time: sink.channels.as_ref().map(|channels| channels.save(&self.context)),
                columns: sink.encoder.columns(),
                ..SinkState::default()
            };
            let pending = match &mut sink.outlet {
                Outlet::Lines(index) => {
                    Pending::Lines(self.files[*index].cut(&sink.encoder, reason, &mut state)?)
                }
                Outlet::Bucket(bucket) => {
                    Pending::Bucket(bucket.cut(&sink.encoder, reason, &mut state)?)
                }
                Outlet::Topic(topic) => Pending::Topic(topic.cut()),
                Outlet::Remote(remote) => Pending::Remote(remote.cut()),
                Outlet::Nowhere => Pending::Nothing,
            };
            Ok(Box::new(SinkCut { state, pending, spool }) as _)
        });
        cuts.collect()
    }

    /// Waits until everything is written.
    pub fn close(self, ending: &Ending) -> Result<(), Ending> {
        let reason = match ending {
            Ending::Finished => CloseReason::Finished,
            Ending::Failed(_) | Ending::Refused(_) => CloseReason::CutShort,
            _ if self.context.may_never_end() => CloseReason::Stopped,
            _ => CloseReason::CutShort,
        };
        let mut closed: Vec<_> = self.files.into_iter().map(|lines| lines.close(reason)).collect();
        for sink in self.sinks {
            match sink.outlet {
                Outlet::Bucket(bucket) => {
                    closed.push(bucket.close(&sink.encoder, reason).map_err(Ending::from))
                }
                Outlet::Topic(topic) => closed.push(topic.close().map_err(Ending::from)),
                Outlet::Remote(remote) => closed.push(remote.close().map_err(Ending::from)),
                Outlet::Lines(_) | Outlet::Nowhere => {}
            }
        }
        closed.into_iter().collect()
    }
}

impl Committable for SinkCut {
    fn flush(&mut self, pending: &mut PendingCheckpoint, syncs: bool) -> Result<SinkState> {
        match &mut self.pending {
            Pending::Lines(cut) => cut.flush(&mut self.state, syncs)?,
            Pending::Bucket(cut) => self.state.staged = cut.flush()?,
            Pending::Topic(cut) => self.state.outbox = cut.flush(pending)?,
            Pending::Remote(cut) => self.state.outbox = cut.flush(pending)?,
            Pending::Nothing => {}
        }
        self.spool
            .iter()
            .filter(|_| syncs)
            .try_for_each(|spool| spool.sync())
            .map_err(tap::failure)?;
        Ok(std::mem::take(&mut self.state))
    }

    fn publish(self: Box<Self>, number: u64) -> Result<bool> {
        match self.pending {
            Pending::Lines(cut) => cut.publish(),
            Pending::Bucket(cut) => cut.publish(),
            Pending::Topic(cut) => cut.publish(number),
            Pending::Remote(cut) => cut.publish(number),
            Pending::Nothing => Ok(false),
        }
    }
}
