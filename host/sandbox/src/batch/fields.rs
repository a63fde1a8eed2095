//! Decodes the fields that a guest's record type names into a request's columns.

use plimsoll_batch::{Member, MemberReader, Records, Side};
use plimsoll_json::{Number, Value, write_integer};

use super::text::{Text, write_column, write_whole};

/// Each needs a bit of its own in the scanner.
const MAX_FIELDS: usize = 64;
const MAX_NAME_BYTES: usize = 200;

const ANY_CASE: u8 = 1;
const AS_JSON: u8 = 2;

const MISSING: i64 = 0;
const NULL: i64 = 1;
const FALSE: i64 = 2;
const TRUE: i64 = 3;
const INTEGER: i64 = 4;
const FLOAT: i64 = 5;
const TEXT: i64 = 6;
const JSON: i64 = 7;

/// The names and flags of the records' fields, for each side or else for both.
#[derive(Clone, Default)]
pub(crate) struct RecordType(Vec<Vec<(String, u8)>>);

impl RecordType {
    /// `None` if it is past the limits.
    pub fn new(sides: Vec<Vec<(String, u8)>>) -> Option<Self> {
        let all = || sides.iter().flatten();
        let fits =
            all().count() <= MAX_FIELDS && all().all(|(name, _)| name.len() <= MAX_NAME_BYTES);
        fits.then_some(Self(sides))
    }

    pub fn members(&self, side: Side) -> Vec<Member> {
        let fields = match side {
            Side::Left => self.0.first(),
            Side::Right => self.0.last(),
            Side::Broadcast => None,
        };
        let fields = fields.into_iter().flatten();
        fields
            .map(|(name, flags)| Member { name: name.clone(), is_exact: flags & ANY_CASE == 0 })
            .collect()
    }
}

/// Rows after its last are missing.
#[derive(Default)]
struct Column {
    wants_json: bool,
    tags: Vec<i64>,
    values: Vec<i64>,
}

pub(super) struct Fields {
    /// For each side that has fields, with the index of its first column.
    readers: [Option<(MemberReader, usize)>; 2],
    columns: Vec<Column>,
    /// For an interpreter, the values that wait to be put into arrays.
    spelt: Text,
}

impl Fields {
    pub fn new(record_type: &RecordType) -> Self {
        let reader = |side, first| {
            let members = Some(record_type.members(side)).filter(|members| !members.is_empty())?;
            Some((MemberReader::new(members), first))
        };
        let all = record_type.0.iter().flatten();
        let before_right = if let [left, _] = &record_type.0[..] { left.len() } else { 0 };
        Self {
            readers: [reader(Side::Left, 0), reader(Side::Right, before_right)],
            columns: all
                .map(|(_, flags)| Column { wants_json: flags & AS_JSON != 0, ..Column::default() })
                .collect(),
            spelt: Text::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Whether the rows of one side have no fields, and so need their records.
    pub fn has_untyped_side(&self) -> bool {
        self.readers.iter().any(Option::is_none)
    }

    /// The bytes that it holds apart from the request's text.
    pub fn spelt_bytes(&self) -> usize {
        self.spelt.bytes.len()
    }

    pub fn truncate(&mut self, rows: usize) {
        for Column { tags, values, .. } in &mut self.columns {
            tags.truncate(rows);
            values.truncate(rows);
        }
        self.spelt.bytes.truncate(if rows == 0 { 0 } else { usize::MAX });
    }

    /// `false`, with no row added, if the record needs a plain call.
    #[inline(always)]
    pub fn add(
        &mut self,
        row: usize,
        side: Side,
        (bytes, among): (&[u8], Option<(&Records, usize)>),
        text: &mut Text,
    ) -> bool {
        let Some(Some((reader, first))) = self.readers.get_mut(side as usize) else { return true };
        let (columns, spelt, mut is_writable) =
            (&mut self.columns[*first..], &mut self.spelt, true);
        let is_regular = reader.read(
            bytes,
            among,
            #[inline(always)]
            |index, buffer, [start, end]| {
                let (column, start, end) = (&mut columns[index], start as usize, end as usize);
                let (tag, value) = match integer(buffer, start, end).filter(|_| !column.wants_json)
                {
                    Some(integer) => (INTEGER, integer),
                    None if text.lines.is_none() => {
                        cell(&buffer[start..end], column.wants_json, text)
                    }
                    None => {
                        is_writable &= !buffer[start..end].contains(&b'\n');
                        (JSON, spelt.add(&buffer[start..end]))
                    }
                };
                if column.tags.len() < row {
                    column.pad(row);
                }
                column.tags.push(tag);
                column.values.push(value);
            },
        );
        if !is_writable {
            self.truncate(row);
        }
        is_regular && is_writable
    }

    pub fn write(&mut self, rows: usize, words: &mut Vec<i64>, text: &mut Text) {
        for column in &mut self.columns {
            column.pad(if column.tags.is_empty() { 1 } else { rows });
            if text.lines.is_none()
                || column.tags == [MISSING]
                || column.tags.iter().all(|&tag| tag == INTEGER)
            {
                write_column(words, &column.tags);
                write_column(words, &column.values);
            } else {
                write_whole(words, &[JSON]);
                write_whole(words, &column.as_array(&self.spelt.bytes, text));
            }
        }
    }
}

impl Column {
    #[inline(never)]
    fn pad(&mut self, rows: usize) {
        self.tags.resize(rows, MISSING);
        self.values.resize(rows, 0);
    }

    /// The ref of a JSON array of its values, and their rows unless no row is missing.
    fn as_array(&self, spelt: &[u8], text: &mut Text) -> Vec<i64> {
        let (mut array, mut words) = (Vec::new(), vec![0]);
        for (row, (&tag, &value)) in (0..).zip(self.tags.iter().zip(&self.values)) {
            if tag == MISSING {
                continue;
            }
            array.push(if array.is_empty() { b'[' } else { b',' });
            match tag {
                INTEGER => write_integer(&mut array, value),
                _ => array
                    .extend_from_slice(&spelt[(value >> 32) as usize..][..value as u32 as usize]),
            }
            words.push(row);
        }
        array.extend_from_slice(if array.is_empty() { b"[]" } else { b"]" });
        words[0] = text.add(&array);
        words.truncate(if words.len() > self.tags.len() { 1 } else { usize::MAX });
        words
    }
}

/// Some parsers take `-0` for a float, so that is no integer here.
#[inline(always)]
pub(super) fn integer(buffer: &[u8], start: usize, end: usize) -> Option<i64> {
    match *buffer.get(start)? {
        b'-' => Number::natural_in(buffer, start + 1, end)
            .filter(|&natural| natural > 0)
            .map(|natural| -natural),
        b'0'..=b'9' => Number::natural_in(buffer, start, end),
        _ => None,
    }
}

/// The tag and the value of any JSON but a short integer.
#[inline(never)]
fn cell(json: &[u8], wants_json: bool, text: &mut Text) -> (i64, i64) {
    match json {
        [b'n', ..] => (NULL, 0),
        _ if wants_json => (JSON, text.add(json)),
        [b'f', ..] => (FALSE, 0),
        [b't', ..] => (TRUE, 0),
        [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => (TEXT, text.add(plain)),
        [b'"', ..] if let Some(unescaped) = Value::unchecked(json).text() => {
            (TEXT, text.add(unescaped.as_bytes()))
        }
        [b'-' | b'0'..=b'9', ..]
            if let Some(float) = Number::short_fraction_in(json, 0, json.len()) =>
        {
            (FLOAT, float.to_bits() as i64)
        }
        _ => (JSON, text.add(json)),
    }
}
