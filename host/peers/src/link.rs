//! Two streams of bytes each way, over one pair of connections that is known to be alive.
//!
//! A frame is its kind, its length, and that many bytes.

use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::greeting::{SILENCE, Wire};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// So that neither lane holds the other up for long.
const MAX_FRAME_BYTES: usize = 256 << 10;
/// The kinds of frame after the lanes' own. An empty frame ends its lane.
const BEAT: u8 = 2;

#[derive(Clone, Copy)]
pub enum Lane {
    Records,
    Notes,
}

type Loss = Arc<dyn Fn(&str) + Send + Sync>;

/// It beats from when it is made, as its peer may not be waiting for the others any more.
pub(crate) struct Outgoing {
    wire: Mutex<Box<dyn Wire>>,
    bytes: AtomicU64,
}

pub struct Link {
    name: String,
    outgoing: Arc<Outgoing>,
    lanes: [Mutex<Inflow>; 2],
    /// Held while a note is written, as that may take many frames.
    noting: Mutex<()>,
    /// Once the peer has ended both lanes, it is free to go.
    has_left: AtomicBool,
    on_loss: Loss,
}

struct Inflow {
    frames: Receiver<Vec<u8>>,
    frame: Cursor<Vec<u8>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Outgoing {
    pub fn new(wire: Box<dyn Wire>) -> Arc<Self> {
        let this = Arc::new(Self { wire: Mutex::new(wire), bytes: 0.into() });
        let weak = Arc::downgrade(&this);
        let beat = move || {
            while weak.upgrade().is_some_and(|this| this.send(BEAT, &[]).is_ok()) {
                std::thread::sleep(HEARTBEAT);
            }
        };
        let _ = std::thread::Builder::new().name("heartbeat".into()).spawn(beat);
        this
    }

    fn send(&self, kind: u8, bytes: &[u8]) -> io::Result<()> {
        let frame = [&[kind], &(bytes.len() as u32).to_le_bytes()[..], bytes].concat();
        self.bytes.fetch_add(frame.len() as u64, Ordering::Relaxed);
        lock(&self.wire).write_all(&frame)
    }
}

impl Link {
    pub(crate) fn open(
        name: String,
        outgoing: Arc<Outgoing>,
        mut incoming: Box<dyn Wire>,
        on_loss: Loss,
    ) -> Arc<Self> {
        let ((to_records, records), (to_notes, notes)) = (channel(), channel());
        let lanes =
            [records, notes].map(|frames| Mutex::new(Inflow { frames, frame: Cursor::default() }));
        let this = Arc::new(Self {
            name,
            outgoing,
            lanes,
            noting: Mutex::default(),
            has_left: false.into(),
            on_loss,
        });
        let link = this.clone();
        let receive = move || {
            let mut lanes = [Some(to_records), Some(to_notes)];
            match receive(&mut incoming, &mut lanes) {
                Ok(()) => link.has_left.store(true, Ordering::Relaxed),
                Err(error) => link.lose(&error),
            }
            // A connection that is closed with bytes unread would be reset, and the peer's last writes fail.
            let _ = io::copy(&mut incoming, &mut io::sink());
        };
        if let Err(error) = std::thread::Builder::new().name("link".into()).spawn(receive) {
            this.lose(&error);
        }
        this
    }

    fn lose(&self, error: &io::Error) -> ! {
        let why = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("it has been silent for {SILENCE:?}")
            }
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                "it has closed the connection".into()
            }
            _ => error.to_string(),
        };
        (self.on_loss)(&format!("lost {}: {why}", self.name));
        loop {
            std::thread::park();
        }
    }

    fn send(&self, lane: Lane, bytes: &[u8]) {
        if let Err(error) = self.outgoing.send(lane as u8, bytes) {
            // What it sent before it went may still be on its way, and say that it was done.
            std::thread::sleep(HEARTBEAT);
            if !self.has_left.load(Ordering::Relaxed) {
                self.lose(&error);
            }
        }
    }

    pub fn write(&self, lane: Lane, bytes: &[u8]) {
        bytes.chunks(MAX_FRAME_BYTES).for_each(|frame| self.send(lane, frame));
    }

    pub fn end(&self, lane: Lane) {
        let _noting = lock(&self.noting);
        self.send(lane, &[]);
    }

    /// Waits for some bytes. There are none only when the peer has ended the lane.
    pub fn read(&self, lane: Lane, buffer: &mut [u8]) -> usize {
        lock(&self.lanes[lane as usize]).read(buffer).unwrap_or(0)
    }

    pub fn send_note(&self, note: &impl Serialize) {
        let (bytes, _noting) = (postcard::to_stdvec(note).unwrap_or_default(), lock(&self.noting));
        self.write(Lane::Notes, &(bytes.len() as u64).to_le_bytes());
        self.write(Lane::Notes, &bytes);
    }

    /// `None` when the peer has ended the lane.
    pub fn next_note<N: DeserializeOwned>(&self) -> Option<N> {
        let (mut lane, mut length, mut bytes) =
            (lock(&self.lanes[Lane::Notes as usize]), [0; 8], Vec::new());
        lane.read_exact(&mut length).ok()?;
        lane.by_ref().take(u64::from_le_bytes(length)).read_to_end(&mut bytes).ok()?;
        Some(
            postcard::from_bytes(&bytes)
                .unwrap_or_else(|error| self.lose(&io::Error::other(error))),
        )
    }

    pub fn bytes_sent(&self) -> u64 {
        self.outgoing.bytes.load(Ordering::Relaxed)
    }
}

/// Until both lanes have ended.
fn receive(wire: &mut dyn Wire, lanes: &mut [Option<Sender<Vec<u8>>>; 2]) -> io::Result<()> {
    let mut wire = io::BufReader::new(wire);
    while lanes.iter().any(Option::is_some) {
        let mut head = [0; 5];
        wire.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let mut frame = match u32::from_le_bytes(length) as usize {
            length @ ..=MAX_FRAME_BYTES => vec![0; length],
            _ => return Err(io::Error::other("it has sent what is no frame")),
        };
        wire.read_exact(&mut frame)?;
        match lanes.get_mut(usize::from(kind)) {
            Some(lane) if frame.is_empty() => *lane = None,
            Some(Some(lane)) => _ = lane.send(frame),
            _ => {}
        }
    }
    Ok(())
}

impl Read for Inflow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.frame.position() == self.frame.get_ref().len() as u64 {
            self.frame = Cursor::new(self.frames.recv().unwrap_or_default());
        }
        self.frame.read(buffer)
    }
}
