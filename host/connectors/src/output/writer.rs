//! A file or standard output, written by a thread of its own while the workers go on.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use plimsoll_shares::Stopwatch;

use crate::output::parts::FileEnd;
use crate::store::Fence;
use crate::{Waker, Warn};

mod sink_file;

pub use self::sink_file::SinkFile;

const BLOCK_BYTES: usize = 128 << 10;

/// When this many blocks are waiting, the caller waits too. That is how a slow sink slows the source.
const QUEUED_BLOCKS: usize = 4;

/// How often a file that gets no lines is looked at, in case it has been rotated.
const WATCH_PERIOD: Duration = Duration::from_millis(250);

type Marked = (File, Option<FileEnd>);

enum Request {
    Write(Vec<u8>),
    Header(Vec<u8>),
    Mark(Sender<Marked>),
    Roll(Sender<Marked>),
    Watch,
}

pub struct Writer {
    /// Append whole lines here, then call [`flush_if_full`](Self::flush_if_full).
    pub buffer: Vec<u8>,
    /// Runs while the caller waits for the file.
    pub waited: Arc<Stopwatch>,
    shared: Arc<Shared>,
    requests: SyncSender<Request>,
    errors: Receiver<io::Error>,
    thread: JoinHandle<()>,
}

struct Shared {
    /// Of the present file, once all that has left the buffer is written.
    length: AtomicU64,
    /// Whether the file has been started again since the last mark.
    has_restarted: AtomicBool,
}

/// What the writer's thread reports to.
pub struct Listeners {
    /// Called if a write fails, or the file is started again.
    pub waker: Waker,
    /// Takes a warning, which is to follow the file's name.
    pub warn: Warn,
    pub fence: Fence,
}

/// A flush point: everything that a writer had been given at one moment.
pub enum Mark {
    Pending(Receiver<Marked>),
    Written(Marked),
}

fn stopped<E>(_: E) -> io::Error {
    io::Error::other("an earlier write failed")
}

impl Mark {
    /// Waits until that has been written, and with `syncs` until a file has it on the disk. Returns how far a regular file goes.
    pub fn wait(self, syncs: bool) -> io::Result<Option<FileEnd>> {
        let (file, end) = match self {
            Self::Pending(mark) => mark.recv().map_err(stopped)?,
            Self::Written(marked) => marked,
        };
        if syncs && file.metadata()?.is_file() {
            file.sync_data()?;
        }
        Ok(end)
    }
}

struct Thread {
    file: SinkFile,
    shared: Arc<Shared>,
    listeners: Listeners,
}

impl Thread {
    fn run(&mut self, requests: &Receiver<Request>) -> io::Result<()> {
        loop {
            let timeout = if self.file.needs_watching() { WATCH_PERIOD } else { Duration::MAX };
            match requests.recv_timeout(timeout) {
                Ok(request) => self.handle(request)?,
                Err(RecvTimeoutError::Timeout) => self.handle(Request::Watch)?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn handle(&mut self, request: Request) -> io::Result<()> {
        self.listeners.fence.wait_for_lease().map_err(io::Error::other)?;
        self.follow_path()?;
        match request {
            Request::Write(block) => self.file.write(&block)?,
            Request::Header(header) => self.file.header = header,
            Request::Mark(marked) => loop {
                self.shared.has_restarted.store(false, Ordering::Relaxed);
                match self.file.mark() {
                    // It has been truncated just now.
                    Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.follow_path()?,
                    mark => break drop(marked.send(mark?)),
                }
            },
            Request::Roll(marked) => drop(marked.send(self.resizing(SinkFile::roll)?)),
            Request::Watch => {}
        }
        Ok(())
    }

    fn follow_path(&mut self) -> io::Result<()> {
        if let Some(what) = self.resizing(SinkFile::follow_path)? {
            (self.listeners.warn)(&format!("{what}; results go on in the file that is there now"));
            self.shared.has_restarted.store(true, Ordering::Relaxed);
            (self.listeners.waker)();
        }
        Ok(())
    }

    /// For a change of length that the caller does not know of.
    fn resizing<T>(&mut self, change: impl FnOnce(&mut SinkFile) -> T) -> T {
        let before = self.file.length();
        let result = change(&mut self.file);
        self.shared.length.fetch_add(self.file.length().wrapping_sub(before), Ordering::Relaxed);
        result
    }
}

impl Writer {
    pub fn new(file: SinkFile, listeners: Listeners) -> io::Result<Self> {
        let (requests, queue) = sync_channel(QUEUED_BLOCKS);
        let (report, errors) = sync_channel(1);
        let shared = Arc::new(Shared { length: file.length().into(), has_restarted: false.into() });
        let mut own = Thread { file, shared: shared.clone(), listeners };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(move || {
            if let Err(error) = own.run(&queue) {
                let _ = report.send(error);
                (own.listeners.waker)();
            }
        })?;
        Ok(Self { buffer: Vec::new(), waited: Arc::default(), shared, requests, errors, thread })
    }

    pub fn length(&self) -> u64 {
        self.shared.length.load(Ordering::Relaxed) + self.buffer.len() as u64
    }

    /// Whether no mark knows of the file that it writes now.
    pub fn has_restarted(&self) -> bool {
        self.shared.has_restarted.load(Ordering::Relaxed)
    }

    /// If the thread has gone, [`take_error`](Self::take_error) says why.
    fn request(&self, request: Request) {
        let _ = plimsoll_shares::aside(|| self.waited.time(|| self.requests.send(request)));
    }

    /// What a file starts with that takes the place of one that was rotated away.
    pub fn set_header(&self, header: Vec<u8>) {
        self.request(Request::Header(header));
    }

    #[inline]
    pub fn flush_if_full(&mut self) {
        if self.buffer.len() >= BLOCK_BYTES {
            self.flush();
            self.buffer.reserve(BLOCK_BYTES + BLOCK_BYTES / 16);
        }
    }

    pub fn flush(&mut self) {
        if !self.buffer.is_empty() {
            let block = std::mem::take(&mut self.buffer);
            self.shared.length.fetch_add(block.len() as u64, Ordering::Relaxed);
            self.request(Request::Write(block));
        }
    }

    pub fn mark(&mut self) -> Mark {
        self.flush();
        let (marked, mark) = channel();
        self.request(Request::Mark(marked));
        Mark::Pending(mark)
    }

    /// Closes the file as a part. What follows goes to an empty one.
    pub fn roll(&mut self) -> io::Result<Mark> {
        self.flush();
        let (rolled, roll) = channel();
        self.request(Request::Roll(rolled));
        let rolled = plimsoll_shares::aside(|| self.waited.time(|| roll.recv()));
        rolled.map(Mark::Written).map_err(|gone| self.take_error().unwrap_or(stopped(gone)))
    }

    /// Why writing has stopped, if it has.
    pub fn take_error(&self) -> Option<io::Error> {
        self.errors.try_recv().ok()
    }

    /// Waits until everything is written.
    pub fn close(mut self) -> io::Result<()> {
        self.flush();
        drop(self.requests);
        self.waited
            .time(|| self.thread.join())
            .map_err(|_| io::Error::other("the writing thread stopped"))?;
        self.errors.try_recv().map_or(Ok(()), Err)
    }
}
