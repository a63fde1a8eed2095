//! The bytes of standard input or a named pipe. A thread waits for them, so that no worker has to.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use plimsoll_formats::MULTILINE_WAIT;
use rustix::fs::FileType;

use crate::Waker;
use crate::input::Supply;
use crate::input::bytes::{FileChanged, Filled, decompressed, explain};

const BLOCK_BYTES: usize = 64 << 10;
const QUEUED_BLOCKS: usize = 16;

/// How long after its first bytes a pipe's silence is taken to mean that no more are coming just now. Until
/// then it waits for as many rows as would settle a file's layout, so that it gives what the file would.
const SNIFF_TIME: Duration = Duration::from_millis(500);

/// An empty block is the end.
type Block = io::Result<Vec<u8>>;

pub(super) struct PipeBytes {
    /// Nothing is taken from the pipe until it is asked for. A source that waits for its `after` would lose that at a stop.
    unopened: Option<(Option<PathBuf>, SyncSender<Block>)>,
    blocks: Receiver<Block>,
    next: Option<Block>,
    waker: Waker,
    sniff_wait: SniffWait,
    /// When the decoder's open record is taken to be whole, and when the waker is next called for that.
    record_due: Option<Instant>,
    record_alarm: Option<Instant>,
}

enum SniffWait {
    NotStarted,
    Until(Instant),
    Over,
}

impl PipeBytes {
    /// Without a path, it reads standard input.
    pub fn new(path: Option<PathBuf>, waker: Waker) -> Self {
        let (sender, blocks) = sync_channel(QUEUED_BLOCKS);
        Self {
            unopened: Some((path, sender)),
            blocks,
            next: None,
            waker,
            sniff_wait: SniffWait::NotStarted,
            record_due: None,
            record_alarm: None,
        }
    }
}

/// `None` unless standard input is a regular file.
fn stdin_length() -> Option<i64> {
    let stat = rustix::fs::fstat(io::stdin()).ok()?;
    FileType::from_raw_mode(stat.st_mode).is_file().then_some(stat.st_size)
}

fn pump(path: Option<PathBuf>, sender: &SyncSender<Block>, waker: &Waker) -> io::Result<()> {
    let (is_stdin, first_length) = (path.is_none(), stdin_length());
    let mut stream = match path {
        Some(path) => decompressed(File::open(path)?)?,
        None => decompressed(io::stdin())?,
    };
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match stream.read(&mut block) {
            Ok(0) if is_stdin && stdin_length() < first_length => {
                return Err(io::Error::other(FileChanged("its file was truncated")));
            }
            Ok(0) => return Ok(()),
            Ok(count) if sender.send(Ok(block[..count].to_vec())).is_ok() => waker(),
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl PipeBytes {
    pub fn supply(&mut self) -> Supply {
        let is_due = matches!(self.sniff_wait, SniffWait::Until(end) if end <= Instant::now());
        let has_rung = self.record_alarm.is_some_and(|alarm| alarm <= Instant::now());
        if self.is_ready() || is_due || has_rung {
            return Supply::Ready;
        }
        if self.record_due.is_some() { Supply::Awaited } else { Supply::Exhausted }
    }

    /// Whether a decoder that `wants_more` to settle its layout should wait for it. The waker is called when that ends.
    pub fn waits_for_sample(&mut self, wants_more: bool) -> bool {
        self.sniff_wait = match self.sniff_wait {
            SniffWait::NotStarted if !wants_more => return false,
            SniffWait::NotStarted => {
                self.wake_at(Instant::now() + SNIFF_TIME).map_or(SniffWait::Over, SniffWait::Until)
            }
            SniffWait::Until(end) if wants_more && Instant::now() < end => return true,
            _ => SniffWait::Over,
        };
        matches!(self.sniff_wait, SniffWait::Until(_))
    }

    /// Whether the pipe has been silent for so long that the record that `is_held` must be whole. The
    /// waker is called when that may be so.
    pub fn has_waited_for_lines(&mut self, is_held: bool, is_silent: bool) -> bool {
        let now = Instant::now();
        let due = self.record_due.filter(|_| is_silent).unwrap_or(now + MULTILINE_WAIT);
        self.record_due = Some(due).filter(|due| is_held && now < *due);
        // One alarm at a time, however often more lines put the record off.
        let alarm = self.record_alarm.filter(|alarm| now < *alarm);
        self.record_alarm = alarm.or_else(|| self.wake_at(self.record_due?));
        is_held && due <= now
    }

    /// Returns `time`, unless no thread can be had to wait for it.
    fn wake_at(&self, time: Instant) -> Option<Instant> {
        let waker = self.waker.clone();
        let alarm = std::thread::Builder::new().name("pipe".into()).spawn(move || {
            std::thread::sleep(time.saturating_duration_since(Instant::now()));
            waker();
        });
        alarm.ok().map(|_| time)
    }

    /// Appends about `wanted` bytes. What was read before an error stays appended.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, wanted: usize) -> Result<Filled> {
        let start = buffer.len();
        while buffer.len() - start < wanted && self.is_ready() {
            match self.next.take().transpose().map_err(|error| anyhow!(explain(&error)))? {
                Some(block) if !block.is_empty() => buffer.extend_from_slice(&block),
                _ => return Ok(Filled::End),
            }
        }
        Ok(if buffer.len() > start { Filled::More } else { Filled::Silent })
    }

    fn open(&mut self) {
        let Some((path, sender)) = self.unopened.take() else { return };
        let waker = self.waker.clone();
        let spawned = std::thread::Builder::new().name("pipe".into()).spawn(move || {
            let _ = sender.send(pump(path, &sender, &waker).map(|()| Vec::new()));
            waker();
        });
        self.next = spawned.err().map(Err);
    }

    fn is_ready(&mut self) -> bool {
        self.open();
        self.next = self.next.take().or_else(|| self.blocks.try_recv().ok());
        self.next.is_some()
    }
}
