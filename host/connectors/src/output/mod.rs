//! Turns records into lines, and writes them.

mod csv;
pub mod parts;
mod writer;

use anyhow::Result;
use plimsoll_json::{write_embedded, write_integer};
use plimsoll_plan::SinkFormat;

use self::csv::{CsvEncoder, Style};
pub use self::writer::{Listeners, Mark, SinkFile, Writer};

/// One sink's format.
pub struct Encoder(Format);

enum Format {
    Jsonl,
    Trace,
    Csv(Box<CsvEncoder>),
}

impl Encoder {
    /// `inferred` is what [`columns`](Self::columns) gave at a checkpoint.
    pub fn new(format: &SinkFormat, inferred: Option<&[String]>) -> Self {
        Self(match format {
            SinkFormat::Jsonl => Format::Jsonl,
            SinkFormat::Trace => Format::Trace,
            SinkFormat::Csv { columns, delimiter, escapes_formulas } => {
                let style = Style { delimiter: *delimiter, escapes_formulas: *escapes_formulas };
                Format::Csv(Box::new(CsvEncoder::new(columns.as_deref(), inferred, style)))
            }
        })
    }

    /// Writes a header, if the format has one and its columns are known.
    pub fn begin_file(&self, out: &mut Vec<u8>) {
        if let Format::Csv(csv) = &self.0 {
            csv.header(out);
        }
    }

    /// The CSV columns, if they are known.
    pub fn columns(&self) -> Option<Vec<String>> {
        match &self.0 {
            Format::Csv(csv) => csv.names.clone(),
            Format::Jsonl | Format::Trace => None,
        }
    }

    /// Appends one line, or nothing if it fails.
    #[inline]
    pub fn record(
        &mut self,
        timestamp: Option<i64>,
        record: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match &mut self.0 {
            Format::Jsonl if memchr::memchr(b'\n', record).is_none() => {
                out.extend_from_slice(record)
            }
            Format::Jsonl => write_embedded(out, record),
            Format::Csv(csv) => csv.record(record, out)?,
            Format::Trace => {
                out.extend_from_slice(b"{\"timestamp\":");
                match timestamp {
                    Some(timestamp) => write_integer(out, timestamp),
                    None => out.extend_from_slice(b"null"),
                }
                out.extend_from_slice(b",\"value\":");
                write_embedded(out, record);
                out.push(b'}');
            }
        }
        out.push(b'\n');
        Ok(())
    }

    /// Only a trace shows watermarks.
    pub fn watermark(&mut self, watermark: i64, out: &mut Vec<u8>) {
        if let Format::Trace = self.0 {
            out.extend_from_slice(b"{\"watermark\":");
            write_integer(out, watermark);
            out.extend_from_slice(b"}\n");
        }
    }
}
