//! How a source's bytes become records.

use encoding_rs::Encoding;
use regex::Regex;

/// What is `None` is left to each partition's extension and first bytes.
#[derive(Clone, Debug, Default)]
pub struct Decoding {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    /// For JSON: the field that has the array of records.
    pub records: Option<String>,
    /// For lines. It has named groups.
    pub pattern: Option<Regex>,
    /// These two are for CSV.
    pub delimiter: Option<u8>,
    pub columns: Option<Vec<String>>,
    /// Whether `columns` are a SQL table's. A first row that names most of them is then a header.
    pub is_declared: bool,
    /// These three are for cells and groups.
    pub nulls: Option<Vec<String>>,
    pub text: Vec<String>,
    pub decimal: Option<Decimal>,
    pub arrival: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Jsonl,
    Json,
    Csv,
    Lines,
    Raw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

impl Format {
    /// As job files spell them.
    pub const ALL: [(&str, Self); 5] = [
        ("jsonl", Self::Jsonl),
        ("json", Self::Json),
        ("csv", Self::Csv),
        ("lines", Self::Lines),
        ("raw", Self::Raw),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}
