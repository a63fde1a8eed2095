//! Which format a file has, if its source does not say.

use plimsoll_json::{Kind, SyntaxError, Value};
use plimsoll_plan::{Format, Size};

use crate::csv::looks_delimited;

/// The layout is settled on this many line ends, unless the types of columns are too.
pub(crate) const SNIFFED_LINES: usize = 64;

/// The start of a file, as UTF-8.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub text: &'a [u8],
    pub has_ended: bool,
    /// No more will be looked at.
    pub is_all: bool,
    /// There are enough lines to go by, or no more are coming just now.
    pub is_ripe: bool,
    /// Whether as much has been waited for as settles the types of columns.
    pub is_for_survey: bool,
    pub max_record: Size,
}

/// What is no text at all.
pub(crate) fn refuse_binary(start: &[u8]) -> Result<(), String> {
    let export = "export it as CSV or JSON Lines";
    let (what, remedy) = match start {
        [b'P', b'K', 3, 4, ..] => ("a zip archive or a spreadsheet", export),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a spreadsheet in Excel's old format", export),
        [b'P', b'A', b'R', b'1', 0..0x20, ..] => ("a Parquet file", export),
        [b'O', b'b', b'j', 1, ..] => ("an Avro file", export),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => ("an Arrow file", export),
        [b'%', b'P', b'D', b'F', b'-', ..] => ("a PDF", export),
        _ if start.starts_with(b"SQLite format 3\0") => ("an SQLite database", export),
        [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..]
        | [4, 0x22, 0x4d, 0x18, ..] => {
            ("packed with xz, bzip2 or LZ4", "unpack it, or pack it with gzip or zstd")
        }
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            ("packed twice, or inside a message", "unpack it")
        }
        [0, 0, 0, ..] | [_, 0, 0, 0, ..] => {
            ("UTF-32, or no text", "save it as UTF-8, or set `format = \"raw\"`")
        }
        [1..=255, 0, 1..=255, 0, ..] => ("UTF-16 with no mark", "set `encoding = \"utf-16le\"`"),
        [0, 1..=255, 0, 1..=255, ..] => ("UTF-16 with no mark", "set `encoding = \"utf-16be\"`"),
        _ => return Ok(()),
    };
    Err(format!("it is {what}; {remedy}"))
}

impl<'a> Sample<'a> {
    fn whole_lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let has_ended = self.has_ended;
        let lines = self.text.split_inclusive(|&byte| byte == b'\n');
        lines.filter_map(move |line| {
            let line = line.strip_suffix(b"\n").or(has_ended.then_some(line))?;
            Some(line.strip_suffix(b"\r").unwrap_or(line))
        })
    }

    /// No more than it has however the bytes have come.
    pub fn surveyed_lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.whole_lines().take(if self.is_for_survey { usize::MAX } else { SNIFFED_LINES / 2 })
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let whole = self
            .text
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| self.is_all || line.ends_with(b"\n"));
        whole.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
    }

    /// `None` if more must come first.
    pub fn format(&self, extension: &str) -> Option<Format> {
        let Some(first) = self.lines().next() else { return self.is_all.then_some(Format::Jsonl) };
        let is_json = |line: &[u8]| Value::parse(line).is_ok();
        let is_indented = matches!(first, b"{" | b"[" | b"[{");
        let opens_records =
            first.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"));
        Some(match extension {
            "csv" | "tsv" | "tab" | "psv" => Format::Csv,
            _ if is_indented => Format::Json,
            "jsonl" | "ndjson" => Format::Jsonl,
            _ if first.starts_with(b"{") && is_geojson(self.text) => Format::Json,
            // Many tools call JSON Lines so.
            "json" | "geojson" => match self.lines().nth(1) {
                Some(second) if first.starts_with(b"{") && (is_json(first) || is_json(second)) => {
                    Format::Jsonl
                }
                None if !self.is_ripe => return None,
                None if !self.is_all && first.starts_with(b"{") && is_json(first) => Format::Jsonl,
                _ => Format::Json,
            },
            _ if opens_records => Format::Json,
            _ if first.starts_with(b"{") || is_json(first) => Format::Jsonl,
            _ if !self.is_ripe => return None,
            _ if 2 * self
                .lines()
                .take(20)
                .filter(|line| line.starts_with(b"{") && is_json(line))
                .count()
                >= self.lines().take(20).count() =>
            {
                Format::Jsonl
            }
            _ if looks_delimited(self) => Format::Csv,
            _ => Format::Lines,
        })
    }

    /// For JSON whose source names no `records`. The inner `None` is for records at the top.
    pub fn records(&self) -> Result<Option<Option<String>>, String> {
        let text = self.text.trim_ascii_start();
        if is_geojson(text) {
            return Ok(Some(Some("features".into())));
        }
        let is_one_object = text.starts_with(b"{")
            && matches!(Value::parse(text), Ok(_) | Err(SyntaxError::Truncated));
        match array_to_read(text).filter(|_| is_one_object) {
            Some(path) if self.is_all => Err(format!(
                "it is one object, with a list of objects in `{path}`; to read those, set `records = {path:?}`, or for one record `format = \"jsonl\"`"
            )),
            _ if is_one_object && !self.is_ripe => Ok(None),
            _ => Ok(Some(None)),
        }
    }
}

fn is_geojson(text: &[u8]) -> bool {
    let has = |word: &[u8]| memchr::memmem::find(&text[..text.len().min(4096)], word).is_some();
    text.starts_with(b"{") && has(b"\"FeatureCollection\"") && has(b"\"features\"")
}

/// The path of the longest list of objects in an object, which may be cut short.
fn array_to_read(text: &[u8]) -> Option<String> {
    fn search(value: Value, depth: usize) -> Option<(usize, String)> {
        let each = value.members().filter_map(|(name, value)| match value.elements().next() {
            Some(first) if first.kind() == Kind::Object => {
                Some((value.bytes().len(), name.text()?.into()))
            }
            _ if depth < 3 => search(value, depth + 1)
                .and_then(|(bytes, path)| Some((bytes, format!("{}.{path}", name.text()?)))),
            _ => None,
        });
        each.max()
    }
    let whole = closed(text)?;
    search(Value::parse(&whole).ok()?, 0).map(|(_, path)| path)
}

/// Up to the last `}`, with all that is open there closed.
fn closed(text: &[u8]) -> Option<Vec<u8>> {
    let (mut open, mut last, mut is_in_text, mut is_escaped) = (Vec::new(), None, false, false);
    for (at, &byte) in text.iter().enumerate() {
        is_in_text ^= byte == b'"' && !is_escaped;
        is_escaped = is_in_text && byte == b'\\' && !is_escaped;
        match byte {
            _ if is_in_text => {}
            b'{' | b'[' if open.len() > plimsoll_json::MAX_DEPTH => return None,
            b'{' => open.push(b'}'),
            b'[' => open.push(b']'),
            b'}' | b']' => last = open.pop().map(|_| (at, open.clone())),
            _ => {}
        }
    }
    let (at, open) = last?;
    Some(text[..=at].iter().chain(open.iter().rev()).copied().collect())
}
