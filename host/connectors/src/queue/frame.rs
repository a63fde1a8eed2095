//! One post, as it is checked and as it is stored. `docs/reference/stored-formats.md` has the format.

use plimsoll_formats::too_long;
use plimsoll_json::Value;
use plimsoll_plan::Size;
use sha2::{Digest, Sha256};

/// The checksum, the length of the lines, their number, and the key.
pub(super) const HEADER_BYTES: usize = 4 + 4 + 4 + 16;

/// The most that one post may have.
pub const MAX_POST: Size = Size(32 << 20);

/// The start of the SHA-256 of an idempotency key. All zeros is none.
pub(super) type Key = [u8; 16];

pub struct Post {
    pub(super) frame: Vec<u8>,
}

pub struct BadLine {
    /// Counted from 1.
    pub number: u64,
    pub cause: String,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The CRC-32 of the rest of the frame.
    pub checksum: u32,
    length: u32,
    pub records: u32,
    pub key: Key,
}

impl Post {
    /// `body` is JSON Lines, of at most [`MAX_POST`]. Blank lines are left out.
    pub fn parse(body: &[u8], key: Option<&[u8]>, max_record: Size) -> Result<Self, BadLine> {
        let mut rest = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let (mut frame, mut records) = (Vec::with_capacity(HEADER_BYTES + body.len() + 1), 0_u32);
        frame.resize(HEADER_BYTES, 0);
        for number in 1.. {
            if rest.is_empty() {
                break;
            }
            let end = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            let line = rest[..end].strip_suffix(b"\r").unwrap_or(&rest[..end]);
            rest = rest.get(end + 1..).unwrap_or_default();
            if line.trim_ascii().is_empty() {
                continue;
            }
            if line.len() > max_record.0 {
                return Err(BadLine { number, cause: too_long(max_record) });
            }
            Value::parse(line)
                .map_err(|error| BadLine { number, cause: format!("the record is {error}") })?;
            frame.extend_from_slice(line);
            frame.push(b'\n');
            records += 1;
        }
        let length = (frame.len() - HEADER_BYTES) as u32;
        frame[4..8].copy_from_slice(&length.to_le_bytes());
        frame[8..12].copy_from_slice(&records.to_le_bytes());
        if let Some(key) = key {
            frame[12..HEADER_BYTES].copy_from_slice(&Sha256::digest(key)[..size_of::<Key>()]);
        }
        let checksum = crc32fast::hash(&frame[4..]);
        frame[..4].copy_from_slice(&checksum.to_le_bytes());
        Ok(Self { frame })
    }
}

impl Header {
    /// `None` if there are too few bytes.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let (checksum, rest) = bytes.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (records, rest) = rest.split_first_chunk()?;
        let [checksum, length, records] =
            [checksum, length, records].map(|word| u32::from_le_bytes(*word));
        Some(Self { checksum, length, records, key: *rest.first_chunk()? })
    }

    pub fn frame_bytes(&self) -> usize {
        HEADER_BYTES + self.length as usize
    }

    pub fn has_key(&self) -> bool {
        self.key != Key::default()
    }

    /// Whether `bytes` start with the whole frame that this is the header of.
    pub fn fits(&self, bytes: &[u8]) -> bool {
        bytes.get(4..self.frame_bytes()).is_some_and(|rest| crc32fast::hash(rest) == self.checksum)
    }
}

/// The headers of the whole frames that `bytes` start with, each with where its frame ends.
pub(super) fn whole_frames(bytes: &[u8]) -> impl Iterator<Item = (Header, usize)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let header = Header::of(&bytes[end..]).filter(|header| header.fits(&bytes[end..]))?;
        end += header.frame_bytes();
        Some((header, end))
    })
}

/// Whether `rest`, which is no whole frame, is what a write leaves that was cut short.
pub(super) fn is_unfinished(rest: &[u8]) -> bool {
    // A damaged length can make a frame seem cut short, but then whole ones follow it.
    let follows = |end: usize| whole_frames(&rest[end + 1..]).next().is_some();
    let is_short = Header::of(rest).is_none_or(|header| header.frame_bytes() > rest.len());
    (is_short || rest.ends_with(&[0])) && !memchr::memchr_iter(b'\n', rest).any(follows)
}
