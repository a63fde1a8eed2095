//! A file or standard output.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use plimsoll_batch::{Record, RowKind};
use plimsoll_connectors::output::folders::{self, LocalParts};
use plimsoll_connectors::output::parts::{self, FileEnd};
use plimsoll_connectors::output::{Encoder, Listeners, Mark, SinkFile, Writer};
use plimsoll_connectors::store::Fence;
use plimsoll_connectors::{Root, Waker};
use plimsoll_plan::{Roll, Sink, Target};
use plimsoll_shares::Claim;
use plimsoll_time::{Timestamp, Watermark};

use crate::Ending;
use crate::checkpoint::{SinkState, changed_file};
use crate::clock::WallClock;
use crate::context::{Context, OpenContext};
use crate::sinks::refused::part_encoding;
use crate::sinks::rolling::time_to_roll;
use crate::sinks::{CheckpointUrgency, CloseReason, CutReason, allow_repeats};

pub(super) struct Lines {
    /// `None` for standard output.
    path: Option<PathBuf>,
    writer: Writer,
    roll: Option<Roll>,
    /// `Some` if the file only stages the records of whole parts.
    parts: Option<Arc<LocalParts>>,
    /// Whether a stop closes the open part. A job that will end has the same parts however often it is stopped.
    closes_at_stop: bool,
    is_checkpointed: bool,
    /// The open file's number. `None` for what is no regular file, and so cannot be taken back.
    part: Option<u64>,
    /// When the open file got its first line after any header.
    begun_at: Option<Timestamp>,
    is_new: bool,
    /// Whether the writer has been told the header, which the first record may decide.
    has_header: bool,
    root: Root,
    fence: Fence,
    /// In a host, for the open file and the closed parts that are still there.
    claim: Option<Claim>,
    closed_bytes: u64,
}

/// Where a file goes on from.
#[derive(Default)]
pub(super) struct Start {
    end: FileEnd,
    begun_at: Option<Timestamp>,
    is_resumed: bool,
    parts: Option<Arc<LocalParts>>,
}

pub(super) struct LinesCut {
    root: Root,
    fence: Fence,
    path: Option<PathBuf>,
    parts: Option<Arc<LocalParts>>,
    mark: Option<Mark>,
    /// The part that the cut has closed.
    closed: Option<u64>,
    /// Whether a job that rolls its file has finished, and so leaves none open.
    is_last: bool,
}

fn name(path: Option<&Path>) -> String {
    path.map_or("standard output".into(), |path| path.display().to_string())
}

fn failure(path: Option<&Path>, error: &io::Error) -> anyhow::Error {
    anyhow!("cannot write to {}: {error}", name(path))
}

fn ending(path: Option<&Path>, error: &io::Error) -> Ending {
    match error.kind() {
        ErrorKind::BrokenPipe => Ending::OutputClosed,
        _ => failure(path, error).into(),
    }
}

/// A copy of the job that writes elsewhere, as `--verify` makes, does not roll and has no parts.
fn local_parts(context: &Context, sink: &Sink) -> Result<Option<Arc<LocalParts>>> {
    let own = sink.roll_of_parts().and(sink.path()).zip(sink.layout.partitioning.as_ref());
    let Some((staged, partitioning)) = own else { return Ok(None) };
    LocalParts::open(context.root(), staged, partitioning, part_encoding(context, sink))
        .map(|parts| Some(parts.into()))
        .map_err(|error| failure(Some(&folders::shown(staged, &partitioning.names)), &error))
}

impl Start {
    pub fn check(
        OpenContext { context, resume }: OpenContext,
        sink: &Sink,
    ) -> Result<Self, Ending> {
        let Target::File { path, roll } = &sink.target else { return Ok(Self::default()) };
        // Its lock comes first, as another job could change what is looked at here.
        let (root, parts) = (context.root(), local_parts(context, sink)?);
        let part = match (roll, &sink.layout.partitioning) {
            (None, _) => 1,
            (Some(_), Some(parts)) => folders::first_part(root, path, &parts.names),
            (Some(_), None) => parts::next_part(root, path),
        };
        let anew = Self { end: FileEnd { part, ..FileEnd::default() }, parts, ..Self::default() };
        let Some((resume, &SinkState { file: Some(end), begun_at, .. })) =
            resume.and_then(|resume| Some((resume, resume.sink(sink)?)))
        else {
            return Ok(anew);
        };
        let end = end.or_restart(root, path);
        let (checked, number) = (end.check(root, path), resume.manifest().number);
        // Those who read closed parts may well have taken them away.
        let may_have_rolled = roll.is_some() && resume.published > number;
        if (part > end.part && end.has_rolled_since(root, path))
            || (may_have_rolled && (checked.is_err() || end.length == 0))
        {
            allow_repeats(&sink.name, "has closed files since", context, resume)?;
            return Ok(Self { end: FileEnd { part: part.max(end.part + 1), ..anew.end }, ..anew });
        }
        checked.map_err(|what| Ending::Failed(changed_file(number, sink, &what).to_string()))?;
        Ok(Self {
            end: FileEnd { part: part.max(end.part), ..end },
            begun_at,
            is_resumed: true,
            ..anew
        })
    }
}

impl Lines {
    pub fn open(
        context: &Context,
        sink: &Sink,
        Start { end, begun_at, is_resumed, parts }: Start,
        waker: &Waker,
    ) -> Result<Self, Ending> {
        let (path, root, fence) = (sink.path(), context.root(), context.fence());
        fence.wait_for_lease()?;
        if let Some((path, hosting)) = path.zip(context.hosting()) {
            let tidied = match is_resumed {
                // A crash may have come between the first checkpoint and the deleting.
                true => parts::delete_aside(root, &root.resolved(path)).or(Ok(())),
                false => hosting.findings.discards.add_file(root, path),
            };
            tidied.map_err(|error| ending(Some(path), &error))?;
        }
        let is_emptied = |path: &&Path| {
            !is_resumed && context.hosting().is_none() && root.length(path) > Some(0)
        };
        if let Some(path) = path
            .filter(|_| sink.layout.warns_if_emptied && sink.layout.partitioning.is_none())
            .filter(is_emptied)
        {
            let remedy = "to keep old rows, end the `path` in `/`; to say that they may go, write `INSERT OVERWRITE`";
            (context.shared.patience.warn)(&format!(
                "`{}` replaces what {} had; {remedy}",
                sink.name,
                path.display()
            ));
        }
        let file = match path {
            Some(path) => SinkFile::open(root, path.into(), end, context.stores_checkpoints()),
            None => {
                io::stdout().as_fd().try_clone_to_owned().map(|out| SinkFile::of_stream(out.into()))
            }
        };
        let part = file.as_ref().is_ok_and(SinkFile::is_regular).then_some(end.part);
        let (warn, name) = (context.shared.patience.warn.clone(), name(path));
        let warn = Arc::new(move |what: &str| warn(&format!("{name} {what}")));
        let listeners = Listeners { waker: waker.clone(), warn, fence: fence.clone() };
        let writer = file.and_then(|file| Writer::new(file, listeners));
        let mut this = Self {
            path: path.map(Path::to_owned),
            writer: writer.map_err(|error| ending(path, &error))?,
            roll: if let Target::File { roll, .. } = sink.target {
                roll.filter(|_| part.is_some())
            } else {
                None
            },
            parts: parts.filter(|_| part.is_some()),
            closes_at_stop: context.may_never_end(),
            is_checkpointed: context.stores_checkpoints(),
            part,
            begun_at,
            is_new: end.length == 0,
            has_header: false,
            root: root.clone(),
            fence: fence.clone(),
            claim: context.hosting().map(|hosting| hosting.resources.disk.claim()),
            closed_bytes: 0,
        };
        this.writer.waited = context.sink_wait(sink);
        if let Some(parts) = &this.parts {
            // A crash may have come between a checkpoint and the dealing of its part.
            parts.deal().map_err(|error| ending(Some(&parts.shown()), &error))?;
        }
        this.measure_closed_parts();
        Ok(this)
    }

    fn measure_closed_parts(&mut self) {
        let path = self
            .path()
            .filter(|_| self.roll.is_some() && self.parts.is_none() && self.claim.is_some());
        self.closed_bytes = path.map_or(0, |path| parts::closed_bytes(&self.root, path));
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn begin(&mut self, encoder: &Encoder) {
        if self.is_new {
            encoder.begin_file(&mut self.writer.buffer);
        }
        self.tell_header(encoder);
    }

    #[cold]
    fn tell_header(&self, encoder: &Encoder) {
        let mut header = Vec::new();
        encoder.begin_file(&mut header);
        if !header.is_empty() {
            self.writer.set_header(header);
        }
    }

    #[inline]
    pub fn record(&mut self, encoder: &mut Encoder, record: &Record, kind: RowKind) -> Result<()> {
        encoder.record(
            record.timestamp.map(|time| time.0),
            kind,
            record.bytes,
            &mut self.writer.buffer,
        )?;
        if !std::mem::replace(&mut self.has_header, true) {
            self.tell_header(encoder);
        }
        self.note_line();
        Ok(())
    }

    pub fn watermark(&mut self, encoder: &mut Encoder, watermark: Watermark) {
        encoder.watermark(watermark.0, &mut self.writer.buffer);
        self.note_line();
    }

    #[inline]
    fn note_line(&mut self) {
        self.begun_at.get_or_insert_with(|| WallClock::default().now());
        self.writer.flush_if_full();
    }

    pub fn flush(&mut self) -> Result<(), Ending> {
        let bytes = self.closed_bytes + self.writer.length();
        if let Some(Err(exceeded)) = self.claim.as_mut().map(|claim| claim.try_set(bytes)) {
            return Err(ending(self.path(), &io::Error::other(exceeded.advice())));
        }
        self.writer.flush();
        Ok(())
    }

    pub fn check(&self) -> Result<(), Ending> {
        self.writer.take_error().map_or(Ok(()), |error| Err(ending(self.path(), &error)))
    }

    pub fn urgency(&self) -> CheckpointUrgency {
        if self.writer.has_restarted() { CheckpointUrgency::Soon } else { self.time_to_roll() }
    }

    fn time_to_roll(&self) -> CheckpointUrgency {
        time_to_roll(self.roll, self.begun_at, self.writer.length())
    }

    pub fn cut(
        &mut self,
        encoder: &Encoder,
        reason: CutReason,
        state: &mut SinkState,
    ) -> Result<LinesCut, Ending> {
        // With no checkpoints, the last part is left to `close`.
        let is_last = reason == CutReason::End && self.roll.is_some() && self.is_checkpointed;
        let is_stopped = reason == CutReason::Stop && self.closes_at_stop && self.parts.is_some();
        let is_owed =
            self.parts.as_ref().zip(self.part).is_some_and(|(parts, part)| parts.is_owed(part));
        let is_due = self.time_to_roll() == CheckpointUrgency::Within(Duration::ZERO)
            || ((is_last || is_stopped) && (self.begun_at.is_some() || is_owed));
        let closed = self.part.filter(|_| is_due && reason != CutReason::Handover);
        let length = self.writer.length();
        let mark = if closed.is_some() { self.writer.roll() } else { Ok(self.writer.mark()) };
        let mark = mark.map_err(|error| ending(self.path(), &error))?;
        if let Some(part) = closed {
            self.measure_closed_parts();
            self.closed_bytes += if self.parts.is_some() { 0 } else { length };
            (self.part, self.begun_at) = (Some(part + 1), None);
        }
        state.begun_at = self.begun_at;
        if closed.is_some() && !is_last {
            encoder.begin_file(&mut self.writer.buffer);
        }
        let (root, fence, path) = (self.root.clone(), self.fence.clone(), self.path.clone());
        let cut = LinesCut {
            root,
            fence,
            path,
            parts: self.parts.clone(),
            mark: Some(mark),
            closed,
            is_last,
        };
        if !self.is_checkpointed && closed.is_some() {
            plimsoll_shares::aside(|| self.writer.waited.time(|| cut.publish()))?;
        }
        Ok(cut)
    }

    pub fn close(self, reason: CloseReason) -> Result<(), Ending> {
        let has_finished = reason == CloseReason::Finished;
        let Self { writer, path, parts, is_checkpointed, part, root, fence, begun_at, .. } = self;
        writer.close().map_err(|error| ending(path.as_deref(), &error))?;
        // With no checkpoint to close the last part, records reach it only now.
        let Some(((staged, number), own)) =
            path.clone().zip(part).zip(parts.clone()).filter(|_| !is_checkpointed)
        else {
            return Ok(());
        };
        let closed = part.filter(|_| {
            reason.closes_part(own.is_single(), begun_at.is_some(), own.is_owed(number))
        });
        if closed.is_some() {
            parts::close(&root, &staged, number).map_err(|error| ending(Some(&staged), &error))?;
        }
        let _ = root.remove(&staged);
        LinesCut { root, fence, path, parts, mark: None, closed, is_last: has_finished }
            .publish()?;
        Ok(())
    }
}

impl LinesCut {
    pub fn flush(&mut self, state: &mut SinkState, syncs: bool) -> Result<()> {
        let Some(mark) = self.mark.take() else { return Ok(()) };
        let flushed = mark.wait(syncs).and_then(|end| {
            state.file = end;
            let path = self.path.as_ref().filter(|_| syncs && end.is_some());
            path.map_or(Ok(()), |path| self.root.sync_folder_of(path))
        });
        flushed.map_err(|error| failure(self.path.as_deref(), &error))
    }

    pub fn publish(&self) -> Result<bool> {
        let Some(path) = &self.path else { return Ok(false) };
        self.fence.wait_for_lease()?;
        if let Some(part) = self.closed {
            parts::publish(&self.root, path, part).map_err(|error| failure(Some(path), &error))?;
        }
        if let Some(parts) = self.parts.as_ref().filter(|_| self.closed.is_some() || self.is_last) {
            let dealt = parts
                .deal()
                .and_then(|()| if self.is_last { parts.mark_success() } else { Ok(()) });
            dealt.map_err(|error| failure(Some(&parts.shown()), &error))?;
        }
        if self.is_last {
            let _ = self.root.remove(path);
        }
        Ok(self.closed.is_some())
    }
}

/// For a job that has finished.
pub(super) fn publish_last(
    context: &Context,
    sink: &Sink,
    path: &Path,
    end: &FileEnd,
) -> Result<()> {
    let (root, fence) = (context.root().clone(), context.fence().clone());
    let (closed, is_last) = (end.part.checked_sub(1), root.length(path) == Some(0));
    let parts = local_parts(context, sink)?;
    LinesCut { root, fence, path: Some(path.into()), parts, mark: None, closed, is_last }
        .publish()
        .map(drop)
}
