//! Cuts delimited text into rows and cells.
//!
//! `csv-core` reads each row that has a quote or spans two reads. Other rows are cut here, without a copy: on
//! rows of five short cells that was 1.4 times as fast as its `read_record`.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use plimsoll_plan::Size;

use crate::csv::Dialect;
use crate::{KEPT_OF_TOO_LONG, not_utf8, too_long};

pub(crate) struct Rows {
    /// For rows with quotes, and those that span reads. It is slow to make, and many files need none.
    reader: Option<Box<Reader>>,
    pub dialect: Dialect,
    max_record: Size,
    open: OpenRow,
    /// The bytes taken in since the last whole row, and the lines before those.
    pub unfinished: u64,
    pub lines: u64,
}

#[derive(Default)]
struct OpenRow {
    /// As it stands in the file.
    text: Vec<u8>,
    /// The cells without their quotes, end to end.
    contents: Vec<u8>,
    cells: Vec<Cell>,
    /// Where the unfinished cell starts, in `text` and in `contents`.
    cell_start: (usize, usize),
    line_ends: u64,
    fault: Option<String>,
    is_too_long: bool,
    is_comment: bool,
}

pub(super) struct Cell {
    place: Range<usize>,
    is_quoted: bool,
}

pub(super) struct Row<'a> {
    pub line: u64,
    pub text: &'a [u8],
    /// How much of this input has been used, and how many line ends there have been, with this row.
    pub end: (usize, u64),
    /// Such a row has no cells.
    pub is_comment: bool,
    contents: &'a [u8],
    cells: &'a [Cell],
    fault: Option<&'a String>,
}

impl<'a> Row<'a> {
    /// Each cell's text, and whether it was quoted. Spaces around a cell are dropped.
    #[inline]
    pub fn cells(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = (&'a str, bool)> + Clone + use<'a>, String> {
        if let Some(fault) = self.fault {
            return Err(fault.clone());
        }
        let (bytes, cells) = (self.contents, self.cells);
        let is_whole =
            |contents: &&str| cells.iter().all(|cell| contents.is_char_boundary(cell.place.end));
        let Some(contents) = str::from_utf8(bytes).ok().filter(is_whole) else {
            let mut each = cells.iter().map(|cell| &bytes[cell.place.clone()]);
            return Err(not_utf8(each.find(|cell| str::from_utf8(cell).is_err()).unwrap_or(bytes)));
        };
        Ok(cells.iter().map(move |&Cell { ref place, is_quoted }| {
            let text = contents.get(place.clone()).unwrap_or_default();
            let is_bare = matches!(text.as_bytes(), [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~']);
            (if is_quoted || is_bare { text } else { text.trim() }, is_quoted)
        }))
    }

    /// Where each cell is in `text`, if that is ASCII with no quote and nothing else to escape.
    #[inline]
    pub fn plain_cells(
        &self,
        delimiter: u8,
    ) -> Option<impl ExactSizeIterator<Item = Range<usize>> + use<'a>> {
        let is_odd = |byte: u8| {
            (byte != delimiter)
                & ((byte.wrapping_sub(b' ') > b'~' - b' ') | (byte == b'"') | (byte == b'\\'))
        };
        let is_plain = std::ptr::eq(self.text, self.contents)
            && !self.text.iter().fold(false, |any, &byte| any | is_odd(byte));
        is_plain.then(|| self.cells.iter().map(|cell| cell.place.clone()))
    }

    /// It may have delimiters, as a spreadsheet's empty row has.
    pub fn is_empty(&self) -> bool {
        let is_blank = |cell: &Cell| self.contents[cell.place.clone()].trim_ascii().is_empty();
        // One pair of quotes is how a single column's empty cell is written.
        self.fault.is_none() && self.cells.iter().all(is_blank) && self.text != b"\"\""
    }
}

impl Rows {
    pub fn new(dialect: Dialect, max_record: Size, lines: u64) -> Self {
        Self { reader: None, dialect, max_record, open: OpenRow::default(), unfinished: 0, lines }
    }

    #[inline]
    pub(super) fn split(&mut self, input: &[u8], has_ended: bool, mut take: impl FnMut(Row)) {
        let mut at = 0;
        while at < input.len() || (has_ended && self.unfinished > 0) {
            if self.unfinished == 0 {
                at += self.skip_blanks(&input[at..]);
                self.open.is_comment =
                    self.dialect.comment.is_some_and(|own| input.get(at) == Some(&own));
                if !self.open.is_comment
                    && let Some(length) = self.split_plain(&input[at..])
                {
                    let (text, line) = (&input[at..at + length], self.lines + 1);
                    at += length;
                    take(Row {
                        line,
                        text,
                        end: (at, self.lines),
                        is_comment: false,
                        contents: text,
                        cells: &self.open.cells,
                        fault: None,
                    });
                    self.open.cells.clear();
                    continue;
                }
                if at == input.len() {
                    return;
                }
            }
            let (used, is_whole) = match self.open.is_comment {
                true => self.read_comment(&input[at..], has_ended),
                false => self.read_on(&input[at..], has_ended),
            };
            at += used;
            if is_whole {
                let OpenRow { text, contents, cells, fault, line_ends, is_comment, .. } =
                    &self.open;
                let (line, lines) = (self.lines + 1, self.lines + line_ends);
                take(Row {
                    line,
                    text: text.strip_suffix(b"\n").or(text.strip_suffix(b"\r")).unwrap_or(text),
                    is_comment: *is_comment,
                    end: (at, lines),
                    contents,
                    cells,
                    fault: fault.as_ref(),
                });
                (self.lines, self.unfinished) = (lines, 0);
                self.open.clear();
            }
        }
    }

    #[inline]
    fn skip_blanks(&mut self, input: &[u8]) -> usize {
        let blanks = input.iter().take_while(|&&byte| {
            matches!(byte, b'\n' | b'\r' | b' ') && byte != self.dialect.delimiter
        });
        blanks.inspect(|&&byte| self.lines += u64::from(byte == b'\n')).count()
    }

    /// The length of the next row, if it is all there and has no quotes.
    #[inline]
    fn split_plain(&mut self, input: &[u8]) -> Option<usize> {
        let length = memchr::memchr3(b'\n', b'\r', self.dialect.quote.unwrap_or(b'\n'), input)
            .filter(|&end| matches!(input[end], b'\n' | b'\r') && end <= self.max_record.0)?;
        let mut start = 0;
        let mut end_cell = |end| {
            self.open
                .cells
                .push(Cell { place: std::mem::replace(&mut start, end + 1)..end, is_quoted: false })
        };
        // Cells are too short for a search to pay, so eight bytes are compared at once.
        let (words, rest) = input[..length].as_chunks::<8>();
        for (index, word) in words.iter().enumerate() {
            const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
            let differences =
                u64::from_le_bytes(*word) ^ u64::from_ne_bytes([self.dialect.delimiter; 8]);
            let mut found = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
            while found != 0 {
                end_cell(8 * index + found.trailing_zeros() as usize / 8);
                found &= found - 1;
            }
        }
        (length - rest.len()..length)
            .filter(|&at| input[at] == self.dialect.delimiter)
            .chain([length])
            .for_each(end_cell);
        Some(length)
    }

    fn read_comment(&mut self, input: &[u8], has_ended: bool) -> (usize, bool) {
        let end = memchr::memchr2(b'\n', b'\r', input);
        let used = end.unwrap_or(input.len());
        self.open.take(&input[..used], &[], self.max_record);
        self.unfinished += used as u64;
        (used, end.is_some() || has_ended)
    }

    /// Returns how much it has used, and whether the row is whole.
    fn read_on(&mut self, input: &[u8], has_ended: bool) -> (usize, bool) {
        let reader = self.reader.get_or_insert_with(|| {
            let Dialect { delimiter, quote, escape, .. } = self.dialect;
            let mut reader = ReaderBuilder::new()
                .delimiter(delimiter)
                .quoting(quote.is_some())
                .quote(quote.unwrap_or(b'"'))
                .escape(escape)
                .build();
            // Otherwise it would drop a byte-order mark from whichever row it sees first.
            reader.read_field(b"\n", &mut [0]);
            Box::new(reader)
        });
        let (open, mut at, mut contents) = (&mut self.open, 0, [0; 256]);
        let is_whole = loop {
            if open.text.len() == open.cell_start.0
                && !open.is_too_long
                && self.dialect.delimiter != b' '
            {
                // A quote opens a cell only as its first character.
                at += input[at..].iter().take_while(|&&byte| byte == b' ').count();
            }
            // To the reader, empty input means the end of the file.
            if at == input.len() && !has_ended {
                break false;
            }
            let (result, read, written) = reader.read_field(&input[at..], &mut contents);
            open.take(&input[at..at + read], &contents[..written], self.max_record);
            at += read;
            match result {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::End => break true,
                ReadFieldResult::Field { record_end } => {
                    open.end_cell(read > 0, self.dialect);
                    if record_end {
                        break true;
                    }
                }
            }
        };
        if has_ended && is_whole && at == input.len() {
            self.reader = None;
        }
        self.unfinished += at as u64;
        (at, is_whole)
    }
}

impl OpenRow {
    fn take(&mut self, text: &[u8], contents: &[u8], limit: Size) {
        self.line_ends += text.iter().filter(|&&byte| byte == b'\n').count() as u64;
        if self.is_too_long {
            return;
        }
        self.text.extend_from_slice(text);
        self.contents.extend_from_slice(contents);
        if self.text.len() > limit.0.max(KEPT_OF_TOO_LONG) + 1 {
            self.text.truncate(KEPT_OF_TOO_LONG);
            (self.is_too_long, self.fault) = (true, Some(too_long(limit)));
        }
    }

    fn end_cell(&mut self, has_terminator: bool, dialect: Dialect) {
        if self.is_too_long {
            return;
        }
        let (text_start, start) = self.cell_start;
        let text = &self.text[text_start..self.text.len() - usize::from(has_terminator)];
        let quote = dialect.quote.filter(|quote| text.first() == Some(quote));
        let (is_quoted, mut end) = (quote.is_some(), self.contents.len());
        if is_quoted && dialect.is_well_quoted(text.trim_ascii_end()) {
            end = end.saturating_sub(text.len() - text.trim_ascii_end().len()).max(start);
        } else if !has_terminator
            && quote.is_some_and(|quote| memchr::memchr_iter(quote, text).count() % 2 == 1)
        {
            self.fault = Some("a quote is never closed".into());
        } else if is_quoted {
            // That is also what a stray quote leaves, when it has swallowed rows.
            self.fault.get_or_insert_with(|| {
                "a cell goes on after its closing quote; is a quote missing?".into()
            });
        }
        self.cells.push(Cell { place: start..end, is_quoted });
        self.cell_start = (self.text.len(), self.contents.len());
    }

    fn clear(&mut self) {
        self.text.clear();
        self.contents.clear();
        self.cells.clear();
        (self.cell_start, self.line_ends, self.fault, self.is_too_long) = Default::default();
    }
}
