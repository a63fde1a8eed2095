//! A file or standard output, written by a thread of its own while the workers go on.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;

use plimsoll_shares::Stopwatch;

use crate::Waker;

const BLOCK_BYTES: usize = 128 << 10;

/// When this many blocks are waiting, the caller waits too. That is how a slow sink slows the source.
const QUEUED_BLOCKS: usize = 4;

enum Order {
    Write(Vec<u8>),
    /// Hand back the file, with all before this written to it, and go on in the other if there is one.
    Mark(Sender<File>, Option<File>),
}

pub struct Writer {
    /// Append whole lines here, then call [`flush_if_full`](Self::flush_if_full).
    pub buffer: Vec<u8>,
    /// What has left the buffer for the present file.
    flushed: u64,
    /// Runs while the caller waits for the file.
    pub waited: Arc<Stopwatch>,
    orders: SyncSender<Order>,
    errors: Receiver<io::Error>,
    thread: JoinHandle<()>,
}

/// All that a writer had been given at one moment.
pub struct Mark(Receiver<File>);

impl Mark {
    /// Waits until that has been written, and with `syncs` until a file has it on the disk.
    pub fn wait(self, syncs: bool) -> io::Result<File> {
        let file = self.0.recv().map_err(|_| io::Error::other("an earlier write failed"))?;
        if syncs && file.metadata()?.is_file() {
            file.sync_data()?;
        }
        Ok(file)
    }
}

impl Writer {
    /// `file` holds `length` bytes already. The waker is called if a write fails.
    pub fn new(mut file: File, length: u64, waker: Waker) -> io::Result<Self> {
        let (orders, queue) = sync_channel(QUEUED_BLOCKS);
        let (report, errors) = sync_channel(1);
        let mut obey = move |order| match order {
            Order::Write(block) => file.write_all(&block),
            Order::Mark(marked, next) => {
                let next = next.map_or_else(|| file.try_clone(), Ok)?;
                let _ = marked.send(std::mem::replace(&mut file, next));
                Ok(())
            }
        };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(move || {
            if let Err(error) = queue.iter().try_for_each(&mut obey) {
                let _ = report.send(error);
                waker();
            }
        })?;
        Ok(Self {
            buffer: Vec::new(),
            flushed: length,
            waited: Arc::default(),
            orders,
            errors,
            thread,
        })
    }

    pub fn length(&self) -> u64 {
        self.flushed + self.buffer.len() as u64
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
            self.flushed = self.length();
            // If the thread has gone, `take_error` says why.
            let order = Order::Write(std::mem::take(&mut self.buffer));
            let _ = plimsoll_shares::aside(|| self.waited.time(|| self.orders.send(order)));
        }
    }

    /// With `next`, what follows goes to that empty file.
    pub fn mark(&mut self, next: Option<File>) -> Mark {
        self.flush();
        if next.is_some() {
            self.flushed = 0;
        }
        let (marked, mark) = channel();
        let _ = self.waited.time(|| self.orders.send(Order::Mark(marked, next)));
        Mark(mark)
    }

    /// Why writing has stopped, if it has.
    pub fn take_error(&self) -> Option<io::Error> {
        self.errors.try_recv().ok()
    }

    /// Waits until everything is written.
    pub fn close(mut self) -> io::Result<()> {
        self.flush();
        drop(self.orders);
        self.waited
            .time(|| self.thread.join())
            .map_err(|_| io::Error::other("the writing thread stopped"))?;
        self.errors.try_recv().map_or(Ok(()), Err)
    }
}
