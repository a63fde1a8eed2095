//! A folder of parts in a bucket, or one object there.
//!
//! A part is uploaded once the checkpoint that has closed it is durable. That checkpoint has its records and
//! decides its name, so a restart can only upload the same object again.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use plimsoll_batch::{Record, RowKind};
use plimsoll_connectors::bucket::BucketClient;
use plimsoll_connectors::output::Encoder;
use plimsoll_connectors::output::staging::{PartEncoding, charge};
use plimsoll_plan::{BucketPath, PartNames, Partitioning, Roll, Sink};
use plimsoll_shares::{Quota, Stopwatch};
use plimsoll_time::Timestamp;

use crate::Ending;
use crate::checkpoint::{SinkState, Staged};
use crate::clock::WallClock;
use crate::context::{Context, OpenContext};
use crate::sinks::refused::part_encoding;
use crate::sinks::rolling::time_to_roll;
use crate::sinks::staged::{StagedFile, length_of};
use crate::sinks::{CheckpointUrgency, CloseReason, CutReason, allow_repeats};

const BUFFER_BYTES: usize = 256 << 10;

/// With this much staged since the last cut, the job waits until it can take another.
const MOST_UNCUT_BYTES: u64 = 256 << 20;

pub(super) struct BucketSink {
    uploader: Arc<Uploader>,
    roll: Option<Roll>,
    part: u64,
    file: Arc<StagedFile>,
    buffer: Vec<u8>,
    /// Of the file, now and at the last cut.
    length: u64,
    cut_length: u64,
    begun_at: Option<Timestamp>,
    /// Set once records have been lost on their way to the file. No cut may follow.
    failure: Option<String>,
}

/// What the sink's worker and the coordinator share.
struct Uploader {
    context: Context,
    name: String,
    client: BucketClient,
    path: BucketPath,
    partitioning: Partitioning,
    encoding: PartEncoding,
    series: String,
    waited: Arc<Stopwatch>,
}

pub(super) struct BucketCut {
    uploader: Arc<Uploader>,
    /// The number of the part that is open after the cut.
    part: u64,
    /// Each with its length.
    open: (Arc<StagedFile>, u64),
    closed: Option<(Arc<StagedFile>, u64)>,
    is_last: bool,
}

/// It starts with the time, so that a later run's parts sort later.
fn new_series() -> String {
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3f");
    format!("{time}-{:08x}", RandomState::new().hash_one(0) as u32)
}

/// What a checkpoint has of the sink.
type Saved<'a> = (&'a Staged, &'a SinkState);

impl Uploader {
    /// Uploads what the checkpoint has closed, unless that is known to be done. Returns where the sink goes on from.
    fn open<'a>(
        OpenContext { context, resume }: OpenContext<'a>,
        sink: &Sink,
        path: &BucketPath,
    ) -> Result<(Self, Option<Saved<'a>>), Ending> {
        let saved = resume.and_then(|resume| resume.sink(sink));
        let saved = saved.and_then(|saved| Some((saved.staged.as_ref()?, saved)));
        let mut series = saved.map(|(staged, _)| staged.series.clone());
        let (published, number) =
            resume.map_or((0, 0), |own| (own.published, own.manifest().number));
        if let Some(resume) = resume.filter(|_| saved.is_some() && published > number) {
            allow_repeats(&sink.name, "may have uploaded parts since", context, resume)?;
            series = None;
        }
        let access = context.shared.connections.of_sink(context.plan(), sink);
        let client = BucketClient::open(path, access.clone());
        let this = Self {
            context: context.clone(),
            name: sink.name.clone(),
            client: client.map_err(|problem| anyhow!("sink `{}`: {problem}", sink.name))?,
            path: path.clone(),
            partitioning: sink
                .layout
                .partitioning
                .clone()
                .ok_or_else(|| anyhow!("a sink in a bucket has no parts, which is a bug"))?,
            encoding: part_encoding(context, sink),
            series: series.unwrap_or_else(new_series),
            waited: context.sink_wait(sink),
        };
        if let Some((Staged { part, closed: Some(pieces), .. }, _)) = saved
            && published < number
        {
            this.upload(&StagedFile::restore(context, pieces)?, part.saturating_sub(1), true)?;
        }
        Ok((this, saved))
    }

    /// Whether it must write its object even if there is no record for it.
    fn is_owed(&self, part: u64) -> bool {
        matches!(self.partitioning.names, PartNames::Single(_)) && part == 1
    }

    fn scratch(&self) -> io::Result<std::fs::File> {
        self.context.state().folder().create_unnamed().map_err(io::Error::other)
    }

    fn failed(&self, error: &io::Error) -> anyhow::Error {
        let kept = if self.context.stores_checkpoints() {
            "; the checkpoint keeps the results that it owes"
        } else {
            ""
        };
        anyhow!("sink `{}`: {error}{kept}", self.name)
    }

    /// After a crash, some of the part's objects `may_be_there`, and their readers are spared a second version.
    fn upload(&self, staged: &StagedFile, part: u64, may_be_there: bool) -> Result<()> {
        self.context.fence().wait_for_lease()?;
        let (names, extension) = (&self.partitioning.names, self.encoding.format.extension());
        let name = match names {
            PartNames::Folder => format!("part-{}-{part:06}.{extension}", self.series),
            _ => names.name(part, extension).display().to_string(),
        };
        let upload = || {
            let dealt = self.encoding.deal(&staged.file, || self.scratch())?;
            for folder in dealt.folders(self.is_owed(part)) {
                let key = format!("{}{folder}{name}", self.path.folder());
                if may_be_there && matches!(names, PartNames::Folder) && self.client.has(&key) {
                    continue;
                }
                let (mut file, mut claim) =
                    (self.scratch()?, self.encoding.quota.as_ref().map(Quota::claim));
                dealt.write_part(folder, |bytes| {
                    charge(&mut claim, bytes.len() as u64).and_then(|()| file.write_all(bytes))
                })?;
                self.client.put(&key, &file)?;
            }
            Ok(())
        };
        upload().map_err(|error| self.failed(&error))
    }

    /// For a job that has finished.
    fn mark_success(&self) -> Result<()> {
        let Some(name) = &self.partitioning.success_file else { return Ok(()) };
        let mark = || {
            let parts = plimsoll_connectors::bucket::list(&self.client, &self.path)
                .map_err(io::Error::other)?;
            let own = self.partitioning.levels.is_empty().then_some(&self.path);
            let beside =
                parts.iter().filter(|part| part.length > 0).map(|part| &part.path).chain(own);
            let (folders, empty): (BTreeSet<_>, _) =
                (beside.map(BucketPath::folder).collect(), self.scratch()?);
            folders
                .iter()
                .try_for_each(|folder| self.client.put(&format!("{folder}{name}"), &empty))
        };
        mark().map_err(|error| self.failed(&error))
    }
}

/// For a job that has finished.
pub(super) fn publish_last(
    opening: OpenContext,
    sink: &Sink,
    path: &BucketPath,
) -> Result<(), Ending> {
    Ok(Uploader::open(opening, sink, path)?.0.mark_success()?)
}

impl BucketSink {
    pub fn open(opening: OpenContext, sink: &Sink, path: &BucketPath) -> Result<Self, Ending> {
        let (uploader, saved) = Uploader::open(opening, sink, path)?;
        let pieces = saved.map_or(&[][..], |(staged, _)| &staged.open);
        let mut header = Vec::new();
        let columns = saved.and_then(|(_, saved)| saved.columns.as_deref());
        Encoder::new(&sink.format, &sink.layout, columns).begin_file(&mut header);
        let file = StagedFile::restore(opening.context, pieces)?;
        if !pieces.is_empty() && !file.starts_with(&header) {
            return Err(Ending::Refused(format!(
                "sink `{0}` would go on in its part with another delimiter or columns\n  set them as they were, or give the part up with --drop-state sinks.{0}",
                sink.name
            )));
        }
        Ok(Self {
            uploader: uploader.into(),
            roll: sink.roll_of_parts(),
            part: saved.map_or(1, |(staged, _)| staged.part),
            file: file.into(),
            buffer: Vec::new(),
            length: length_of(pieces),
            cut_length: length_of(pieces),
            begun_at: saved.and_then(|(_, saved)| saved.begun_at),
            failure: None,
        })
    }

    pub fn record(&mut self, encoder: &mut Encoder, record: &Record, kind: RowKind) -> Result<()> {
        self.begin(encoder);
        encoder.record(
            record.timestamp.map(|time| time.0),
            kind,
            record.bytes,
            &mut self.buffer,
        )?;
        self.begun_at.get_or_insert_with(|| WallClock::default().now());
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
        Ok(())
    }

    fn begin(&mut self, encoder: &Encoder) {
        if self.length == 0 && self.buffer.is_empty() {
            encoder.begin_file(&mut self.buffer);
        }
    }

    /// A failure is no fault of a record's, so `check` reports it.
    fn flush(&mut self) {
        if self.failure.is_none() {
            let written = self.file.write(&self.uploader.context, &self.buffer, self.length);
            self.failure = written.err().map(|error| error.to_string());
        }
        self.length += self.buffer.len() as u64;
        self.buffer.clear();
    }

    pub fn check(&self) -> Result<()> {
        self.failure
            .as_ref()
            .map_or(Ok(()), |cause| Err(anyhow!("sink `{}`: {cause}", self.uploader.name)))
    }

    pub fn urgency(&self) -> CheckpointUrgency {
        match self.uploader.context.stores_checkpoints()
            && self.length - self.cut_length > MOST_UNCUT_BYTES
        {
            true => CheckpointUrgency::BeforeAnythingElse,
            false => self.time_to_roll(),
        }
    }

    fn time_to_roll(&self) -> CheckpointUrgency {
        time_to_roll(self.roll, self.begun_at, self.length + self.buffer.len() as u64)
    }

    pub fn cut(
        &mut self,
        encoder: &Encoder,
        reason: CutReason,
        state: &mut SinkState,
    ) -> Result<BucketCut> {
        let context = &self.uploader.context;
        let is_checkpointed = context.stores_checkpoints();
        // With no checkpoints, the last part is left to `close`.
        let is_last = reason == CutReason::End && is_checkpointed;
        let is_over = is_last || (reason == CutReason::Stop && context.may_never_end());
        let is_due = self.time_to_roll() == CheckpointUrgency::Within(Duration::ZERO)
            || (is_over && (self.begun_at.is_some() || self.uploader.is_owed(self.part)));
        let cut = self.take_cut(encoder, is_due, is_last)?;
        state.begun_at = self.begun_at;
        if !is_checkpointed && is_due {
            plimsoll_shares::aside(|| self.uploader.waited.time(|| cut.publish()))?;
        }
        Ok(cut)
    }

    fn take_cut(&mut self, encoder: &Encoder, closes: bool, is_last: bool) -> Result<BucketCut> {
        if closes {
            self.begin(encoder);
        }
        self.flush();
        self.check()?;
        let mut closed = None;
        if closes {
            let next = StagedFile::restore(&self.uploader.context, &[])?.into();
            closed =
                Some((std::mem::replace(&mut self.file, next), std::mem::take(&mut self.length)));
            (self.part, self.begun_at) = (self.part + 1, None);
        }
        self.cut_length = self.length;
        let open = (self.file.clone(), self.length);
        Ok(BucketCut { uploader: self.uploader.clone(), part: self.part, open, closed, is_last })
    }

    /// With checkpoints, what none has closed waits for the next run.
    pub fn close(mut self, encoder: &Encoder, reason: CloseReason) -> Result<()> {
        if self.uploader.context.stores_checkpoints() {
            return Ok(());
        }
        let is_single = matches!(self.uploader.partitioning.names, PartNames::Single(_));
        let closes = reason.closes_part(
            is_single,
            self.begun_at.is_some(),
            self.uploader.is_owed(self.part),
        );
        self.take_cut(encoder, closes, reason == CloseReason::Finished)?.publish().map(drop)
    }
}

impl BucketCut {
    pub fn flush(&self) -> Result<Option<Staged>> {
        let Uploader { context, series, .. } = &*self.uploader;
        let store = |(file, length): &(Arc<StagedFile>, u64)| file.store(context, *length);
        let (open, closed) = (store(&self.open)?, self.closed.as_ref().map(store).transpose()?);
        Ok(Some(Staged { series: series.clone(), part: self.part, open, closed }))
    }

    pub fn publish(&self) -> Result<bool> {
        if let Some((file, _)) = &self.closed {
            self.uploader.upload(file, self.part - 1, false)?;
        }
        if self.is_last {
            self.uploader.mark_success()?;
        }
        Ok(self.closed.is_some())
    }
}
