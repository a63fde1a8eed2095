//! The characters that have a meaning in a file of delimited text.

use plimsoll_plan::Decoding;

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
}

impl Dialect {
    /// The last two are what the file shows, which counts only where the source does not say.
    pub fn new(decoding: &Decoding, delimiter: u8, is_unquoted: bool, has_comments: bool) -> Self {
        Self {
            delimiter,
            quote: decoding.quote.unwrap_or((!is_unquoted).then_some(b'"')),
            escape: decoding.escape,
            comment: decoding.comment.unwrap_or(has_comments.then_some(b'#')),
        }
    }

    /// Text seldom has tabs or bars, so many programs that write them quote nothing.
    pub fn is_often_unquoted(self) -> bool {
        matches!(self.delimiter, b'\t' | b'|')
    }

    /// The cells of a line, if quotes meant nothing.
    pub fn cut(self, line: &[u8]) -> impl Iterator<Item = &[u8]> {
        line.split(move |&byte| byte == self.delimiter).map(<[u8]>::trim_ascii)
    }

    /// Whether the cell starts and ends with a quote, and has any other only doubled or escaped.
    pub fn is_well_quoted(self, cell: &[u8]) -> bool {
        let mut rest = cell.get(1..).unwrap_or_default();
        while let Some(at) =
            rest.iter().position(|&byte| [self.quote, self.escape].contains(&Some(byte)))
        {
            rest = match &rest[at..] {
                [last] => return Some(*last) == self.quote,
                [first, second, rest @ ..] if first == second || Some(*first) != self.quote => rest,
                _ => return false,
            };
        }
        false
    }

    /// Whether each line is a whole row as it stands, and some have a quote that cannot be a cell's: a ditto
    /// mark, or a title that starts with a quotation.
    pub fn has_stray_quotes<'a>(self, lines: impl Iterator<Item = &'a [u8]>) -> bool {
        let is_row =
            |line: &&[u8]| !line.trim_ascii().is_empty() && line.first().copied() != self.comment;
        let mut rows =
            lines.filter(is_row).skip_while(|line| !line.contains(&self.delimiter)).peekable();
        let Some(&first) = rows.peek() else { return false };
        let is_stray = |cell: &[u8]| {
            cell.starts_with(b"\"")
                && !self.is_well_quoted(cell)
                && memchr::memmem::find(cell, b"\\\"").is_none()
        };
        let (width, mut has_stray) = (self.cut(first).count(), false);
        !self.cut(first).any(|cell| cell.starts_with(b"\"") && self.is_well_quoted(cell))
            && rows.all(|line| {
                self.cut(line).inspect(|cell| has_stray |= is_stray(cell)).count() == width
            })
            && has_stray
    }
}
