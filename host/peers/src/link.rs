//! Two streams of bytes each way, over one pair of connections that is known to be alive.
//!
//! A frame is its kind, its length, and that many bytes.

use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use plimsoll_shares::lock;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::handshake::{SILENCE, Wire};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// Frames are small, so that neither track holds the other up for long.
const MAX_FRAME_BYTES: usize = 256 << 10;
/// The kinds of frame after the tracks' own. An empty frame ends its track.
const BEAT: u8 = 2;
const ABORT: u8 = 3;

#[derive(Clone, Copy)]
pub enum Track {
    Records,
    Notes,
}

type OnLoss = Arc<dyn Fn(&str) + Send + Sync>;

/// The sending side of a link. Heartbeats start at once, as the peer may have finished connecting already.
pub(crate) struct Outgoing {
    wire: Mutex<Box<dyn Wire>>,
    bytes: AtomicU64,
}

pub struct Link {
    name: String,
    outgoing: Arc<Outgoing>,
    tracks: [Mutex<Inbox>; 2],
    /// Held while a note is written, as that may take many frames.
    noting: Mutex<()>,
    /// Once the peer has ended both tracks, it is free to go.
    has_left: AtomicBool,
    has_given_up: AtomicBool,
    on_loss: OnLoss,
}

struct Inbox {
    frames: Receiver<Vec<u8>>,
    frame: Cursor<Vec<u8>>,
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
        on_loss: OnLoss,
    ) -> Arc<Self> {
        let ((to_records, records), (to_notes, notes)) = (channel(), channel());
        let tracks =
            [records, notes].map(|frames| Mutex::new(Inbox { frames, frame: Cursor::default() }));
        let this = Arc::new(Self {
            name,
            outgoing,
            tracks,
            noting: Mutex::default(),
            has_left: false.into(),
            has_given_up: false.into(),
            on_loss,
        });
        let link = this.clone();
        let receive = move || {
            let mut tracks = [Some(to_records), Some(to_notes)];
            match receive(&mut incoming, &mut tracks) {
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
        if !self.has_given_up() {
            (self.on_loss)(&format!("lost {}: {why}", self.name));
        }
        loop {
            std::thread::park();
        }
    }

    fn send(&self, track: Track, bytes: &[u8]) {
        if let Err(error) = self.outgoing.send(track as u8, bytes) {
            // What it sent before it went may still be on its way, and say that it was done.
            std::thread::sleep(HEARTBEAT);
            if !self.has_left.load(Ordering::Relaxed) {
                self.lose(&error);
            }
        }
    }

    pub fn write(&self, track: Track, bytes: &[u8]) {
        bytes.chunks(MAX_FRAME_BYTES).for_each(|frame| self.send(track, frame));
    }

    pub fn end(&self, track: Track) {
        let _noting = lock(&self.noting);
        self.send(track, &[]);
    }

    /// Makes the peers lose this process, for that reason. That they then go is no loss, so this process can still say why too.
    pub fn give_up(links: &[&Self], why: &str) {
        links.iter().for_each(|link| link.has_given_up.store(true, Ordering::SeqCst));
        let words = &why.as_bytes()[..why.len().min(MAX_FRAME_BYTES)];
        links.iter().for_each(|link| _ = link.outgoing.send(ABORT, words));
    }

    pub fn has_given_up(&self) -> bool {
        self.has_given_up.load(Ordering::SeqCst)
    }

    /// Waits for some bytes. There are none only when the peer has ended the track.
    pub fn read(&self, track: Track, buffer: &mut [u8]) -> usize {
        lock(&self.tracks[track as usize]).read(buffer).unwrap_or(0)
    }

    pub fn send_note(&self, note: &impl Serialize) {
        let (bytes, _noting) = (postcard::to_stdvec(note).unwrap_or_default(), lock(&self.noting));
        self.write(Track::Notes, &(bytes.len() as u64).to_le_bytes());
        self.write(Track::Notes, &bytes);
    }

    /// `None` when the peer has ended the track.
    pub fn next_note<N: DeserializeOwned>(&self) -> Option<N> {
        let (mut track, mut length, mut bytes) =
            (lock(&self.tracks[Track::Notes as usize]), [0; 8], Vec::new());
        track.read_exact(&mut length).ok()?;
        track.by_ref().take(u64::from_le_bytes(length)).read_to_end(&mut bytes).ok()?;
        Some(
            postcard::from_bytes(&bytes)
                .unwrap_or_else(|error| self.lose(&io::Error::other(error))),
        )
    }

    pub fn bytes_sent(&self) -> u64 {
        self.outgoing.bytes.load(Ordering::Relaxed)
    }
}

/// Until both tracks have ended.
fn receive(wire: &mut dyn Wire, tracks: &mut [Option<Sender<Vec<u8>>>; 2]) -> io::Result<()> {
    let mut wire = io::BufReader::new(wire);
    while tracks.iter().any(Option::is_some) {
        let mut head = [0; 5];
        wire.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let mut frame = match u32::from_le_bytes(length) as usize {
            length @ ..=MAX_FRAME_BYTES => vec![0; length],
            _ => return Err(io::Error::other("it has sent what is no frame")),
        };
        wire.read_exact(&mut frame)?;
        match tracks.get_mut(usize::from(kind)) {
            Some(track) if frame.is_empty() => *track = None,
            Some(Some(track)) => _ = track.send(frame),
            None if kind == ABORT => {
                return Err(io::Error::other(String::from_utf8_lossy(&frame)));
            }
            _ => {}
        }
    }
    Ok(())
}

impl Read for Inbox {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.frame.position() == self.frame.get_ref().len() as u64 {
            self.frame = Cursor::new(self.frames.recv().unwrap_or_default());
        }
        self.frame.read(buffer)
    }
}
