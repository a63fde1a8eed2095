//! The elements of a JSON array, read as a stream. With no array, each value at the top is a record.

use plimsoll_json::{SyntaxError, Value};
use plimsoll_plan::Size;
use serde::{Deserialize, Serialize};

use crate::{Chunk, DecodeError, KEPT_OF_TOO_LONG, not_utf8, too_long};

/// A longer name is not among those that lead to the records.
const LONGEST_NAME: usize = 1024;

/// Where in the document it is, between two records. Its serialized form is part of the checkpoint format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DocumentPosition {
    /// The field that has the records.
    pub path: Option<String>,
    depth: usize,
    /// For each object on the way there that is open, how much of the path leads to it.
    entered: Vec<usize>,
    is_in_records: bool,
    has_found: bool,
}

pub(crate) struct Elements {
    place: DocumentPosition,
    /// As of the end of the last record: the place and the line ends; and the bytes taken in since.
    pub settled: (DocumentPosition, u64),
    pub unfinished: u64,
    lines: u64,
    is_in_text: bool,
    is_escaped: bool,
    /// The last text outside records, which is a name if a value follows.
    name: Vec<u8>,
    record: Option<Open>,
    max_record: Size,
}

struct Open {
    line: u64,
    depth: usize,
    text: Vec<u8>,
    is_too_long: bool,
}

impl DocumentPosition {
    pub fn before(path: Option<String>) -> Self {
        Self { path, ..Self::default() }
    }
}

impl Elements {
    pub fn new(place: DocumentPosition, max_record: Size, lines: u64) -> Self {
        let settled = (place.clone(), lines);
        Self {
            place,
            settled,
            unfinished: 0,
            lines,
            is_in_text: false,
            is_escaped: false,
            name: Vec::new(),
            record: None,
            max_record,
        }
    }

    pub fn is_mid_record(&self) -> bool {
        self.record.is_some()
    }

    /// What came before an error is in the chunk.
    pub fn decode(
        &mut self,
        input: &[u8],
        has_ended: bool,
        chunk: &mut Chunk,
    ) -> Result<(), DecodeError> {
        let mut at = 0;
        while let Some(&byte) = input.get(at) {
            self.take(byte, chunk)
                .map_err(|what| DecodeError::MalformedJson { line: self.lines + 1, what })?;
            at += 1 + self.take_ordinary(&input[at + 1..]);
        }
        if !has_ended {
            return Ok(());
        }
        if self.place.depth > 0
            || self.is_in_text
            || self.record.as_ref().is_some_and(|open| open.depth > 0)
        {
            return Err(DecodeError::TruncatedJson { line: self.lines + 1 });
        }
        self.finish_record(chunk);
        match &self.place.path {
            Some(path) if !self.place.has_found && self.unfinished > 0 => {
                Err(DecodeError::NoSuchArray(path.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Inside a record, takes all up to the next byte that could matter, and says how much that was.
    #[inline]
    fn take_ordinary(&mut self, input: &[u8]) -> usize {
        let Some(open) = self.record.as_mut().filter(|open| open.depth > 0 && !self.is_escaped)
        else {
            return 0;
        };
        let room = if open.is_too_long {
            input.len()
        } else {
            self.max_record.0.saturating_sub(open.text.len())
        };
        let mut length = 0;
        for &byte in &input[..room.min(input.len())] {
            match byte {
                b'\\' | b'\n' => break,
                b'{' | b'}' | b'[' | b']' if !self.is_in_text => break,
                _ => self.is_in_text ^= byte == b'"',
            }
            length += 1;
        }
        if !open.is_too_long {
            open.text.extend_from_slice(&input[..length]);
        }
        self.unfinished += length as u64;
        length
    }

    #[inline]
    fn take(&mut self, byte: u8, chunk: &mut Chunk) -> Result<(), &'static str> {
        let was_in_text = self.is_in_text;
        let is_between =
            !was_in_text && (byte.is_ascii_whitespace() || matches!(byte, b',' | b']' | b'}'));
        if is_between && self.record.as_ref().is_some_and(|open| open.depth == 0) {
            self.finish_record(chunk);
        }
        match byte {
            b'\n' if was_in_text => return Err("has a quote that is never closed"),
            b'\n' => self.lines += 1,
            b'"' if !self.is_escaped => self.is_in_text = !was_in_text,
            _ => {}
        }
        self.is_escaped = was_in_text && byte == b'\\' && !self.is_escaped;
        self.unfinished += 1;
        let at_top = self.place.depth == 0 && self.place.path.is_none() && byte != b'[';
        if self.record.is_none() && !is_between && (self.place.is_in_records || at_top) {
            self.record = Some(Open {
                line: self.lines + 1,
                depth: 0,
                text: Vec::with_capacity(256),
                is_too_long: false,
            });
        }
        let Some(open) = &mut self.record else { return self.take_outside(byte, was_in_text) };
        if !open.is_too_long {
            open.text.push(byte);
            if open.text.len() > self.max_record.0.max(KEPT_OF_TOO_LONG) {
                open.text.truncate(KEPT_OF_TOO_LONG);
                open.is_too_long = true;
            }
        }
        match byte {
            b'{' | b'[' if !was_in_text => open.depth += 1,
            b'}' | b']' if !was_in_text => {
                open.depth -= 1;
                if open.depth == 0 {
                    self.finish_record(chunk);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn take_outside(&mut self, byte: u8, was_in_text: bool) -> Result<(), &'static str> {
        let DocumentPosition { path, depth, entered, is_in_records, has_found } = &mut self.place;
        match byte {
            b'"' if !was_in_text => self.name = vec![byte],
            _ if was_in_text => {
                self.name.extend(Some(byte).filter(|_| self.name.len() < LONGEST_NAME))
            }
            b'{' | b'[' => {
                let (path, from) =
                    (path.as_deref().unwrap_or_default(), entered.last().copied().unwrap_or(0));
                let name = std::mem::take(&mut self.name);
                let name = Value::parse(&name)
                    .ok()
                    .and_then(Value::text)
                    .filter(|_| *depth == entered.len());
                let rest = name.and_then(|name| path.get(from..)?.strip_prefix(&*name));
                match (byte, rest) {
                    (b'{', _) if *depth == 0 => (*entered, *has_found) = (vec![0], false),
                    (b'{', Some(rest)) if rest.starts_with('.') => {
                        entered.push(path.len() - rest.len() + 1)
                    }
                    (b'[', Some("")) => (*is_in_records, *has_found) = (true, true),
                    (b'[', _) => *is_in_records = *depth == 0 && path.is_empty(),
                    _ => {}
                }
                *depth += 1;
            }
            b'}' if *is_in_records => return Err("has a `}` where a record or `]` should be"),
            b'}' | b']' => {
                *depth = depth.checked_sub(1).ok_or("closes more than it has opened")?;
                *is_in_records = false;
                entered.truncate(*depth);
                if *depth == 0 && path.is_some() && !*has_found {
                    return Err(
                        "ends with no array where `records` says; correct that, or the file",
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_record(&mut self, chunk: &mut Chunk) {
        let Some(Open { line, text, is_too_long, .. }) = self.record.take() else { return };
        chunk.add(line, &text, self.max_record, |out| match Value::parse(&text) {
            _ if is_too_long => Err(too_long(self.max_record)),
            Err(SyntaxError::NotUtf8(_)) => Err(not_utf8(&text)),
            Err(error) => Err(format!("the record is {error}")),
            Ok(_) => {
                write_without_spaces(out, &text);
                Ok(())
            }
        });
        self.settled.0.clone_from(&self.place);
        (self.settled.1, self.unfinished) = (self.lines, 0);
    }
}

/// Strips the space between tokens, so that a record is the same however its file was indented.
fn write_without_spaces(out: &mut Vec<u8>, json: &[u8]) {
    if !json.iter().fold(false, |any, byte| any | (*byte <= b' ')) {
        return out.extend_from_slice(json);
    }
    let (mut is_in_text, mut is_escaped) = (false, false);
    out.extend(json.iter().filter(|&&byte| {
        is_in_text ^= byte == b'"' && !is_escaped;
        is_escaped = is_in_text && byte == b'\\' && !is_escaped;
        is_in_text || !byte.is_ascii_whitespace()
    }));
}
