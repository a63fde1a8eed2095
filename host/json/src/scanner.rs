//! One pass over a record that checks its syntax and finds the wanted fields.

use std::ops::Range;

use crate::Value;
use crate::lead_in::LeadIn;
use crate::number::last_digits;
use crate::padded::{self, Padded};
use crate::syntax::{self, SyntaxError};
use crate::value::same_but_for_case;

/// Members past this many are not predicted.
const MAX_PREDICTED: usize = 256;
/// Nor is one with more than this before its value, so that predictions take little memory.
const MAX_LEAD_IN_BYTES: usize = 1024;

/// A field that a [`Scanner`] has been asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId {
    index: usize,
    /// The place in `found` of a member with exactly its name.
    exact: usize,
}

/// Finds a fixed set of fields in one record after another.
///
/// Ask for fields with [`want`](Self::want), then for each record call [`scan`](Self::scan) and
/// [`get`](Self::get) with the same bytes.
#[derive(Default)]
pub struct Scanner {
    /// The top-level names that a wanted field can be found under.
    names: Vec<String>,
    /// Each name that differs from another only in case, with that one. A member is noted under one of them.
    twins: Vec<(usize, usize)>,
    /// For each name, its value's place in the last record; empty if absent. Then the same for a member
    /// that differs from it in letter case.
    found: Vec<Found>,
    /// For each field, each way to split that into a name and an inner path.
    fields: Vec<Vec<(usize, String)>>,
    /// For each field, whether a name in another letter case is not it.
    is_exact: Vec<bool>,
    /// Records mostly repeat the members of the one before, so each lead-in is tried there first.
    predicted: Vec<LeadIn>,
}

#[derive(Clone, Copy, Default)]
struct Found {
    start: u32,
    end: u32,
    form: Form,
}

/// Its size leaves `Found` with no padding, which makes that quick to clear.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u32)]
enum Form {
    #[default]
    Other,
    /// ASCII text with no escapes, or an integer with no sign.
    Plain,
}

impl Found {
    #[inline(always)]
    fn new(start: usize, end: usize, form: Form) -> Self {
        Self { start: start as u32, end: end as u32, form }
    }

    #[inline(always)]
    fn place(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Scanner {
    /// `a.b` is the field called `a.b` if there is one, and otherwise `b` inside `a`. A name that
    /// matches nothing exactly matches the one that differs only in letter case, if there is just one.
    pub fn want(&mut self, path: &str) -> FieldId {
        self.want_in_case(path, false)
    }

    /// As [`want`](Self::want), but with `is_exact` the letter case must be the same.
    pub fn want_in_case(&mut self, path: &str, is_exact: bool) -> FieldId {
        self.is_exact.push(is_exact);
        let own = self.name_index(path);
        let splits = path.match_indices('.');
        let nested = splits.map(|(dot, _)| (self.name_index(&path[..dot]), path[dot + 1..].into()));
        let nested = nested.collect();
        self.fields.push(nested);
        self.predicted.clear();
        FieldId { index: self.fields.len() - 1, exact: 2 * own }
    }

    fn name_index(&mut self, name: &str) -> usize {
        self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            let new = self.names.len();
            let twins = (0..new).filter(|&known| same_but_for_case(&self.names[known], name));
            self.twins.extend(twins.flat_map(|twin| [(new, twin), (twin, new)]));
            self.names.push(name.into());
            self.found.extend([Found::default(); 2]);
            new
        })
    }

    /// Checks that `record` is a JSON object, and notes where the wanted fields are. It must be shorter than 4 GiB.
    pub fn scan(&mut self, record: &[u8]) -> Result<(), SyntaxError> {
        self.found.fill(Found::default());
        let (mut at, mut members) = (0, 0);
        for lead_in in &self.predicted {
            if !lead_in.is_at(record, at) {
                break;
            }
            let Some(value) = read_value(record, at + lead_in.len()) else { break };
            note(&mut self.found, lead_in.name, value);
            (at, members) = (value.place().end, members + 1);
        }
        match record.get(at..) {
            Some(b"}") if members > 0 => Ok(()),
            _ => self.scan_on(record, at, members),
        }
    }

    /// As [`scan`](Self::scan) of `buffer[place]`, and faster if much follows that.
    #[inline(never)]
    pub fn scan_within(&mut self, buffer: &[u8], place: Range<usize>) -> Result<(), SyntaxError> {
        let (rest, length) = (&buffer[place.start..], place.len());
        let Some(padded) = rest.first_chunk().filter(|_| length <= padded::LONGEST).map(Padded)
        else {
            return self.scan(&rest[..length]);
        };
        let found = &mut self.found[..];
        found.fill(Found::default());
        let (mut at, mut members) = (0, 0);
        for lead_in in &self.predicted {
            if !lead_in.is_in(padded, at) {
                break;
            }
            let start = at + lead_in.len();
            let (end, form) = match padded.skip_plain_value(start) {
                Some(end) => (end, Form::Plain),
                None => (skip_other_within(padded, length, start), Form::Other),
            };
            if end >= length {
                break;
            }
            note(found, lead_in.name, Found::new(start, end, form));
            (at, members) = (end, members + 1);
        }
        match at + 1 == length && padded.byte(at) == b'}' && members > 0 {
            true => Ok(()),
            false => self.scan_on(&padded.0[..length], at, members),
        }
    }

    /// For the members that were not as predicted.
    #[inline(never)]
    fn scan_on(&mut self, record: &[u8], mut at: usize, first: usize) -> Result<(), SyntaxError> {
        for member in first.. {
            let (start, name) = match self.predicted.get(member) {
                Some(lead_in) if lead_in.is_at(record, at) => (at + lead_in.len(), lead_in.name),
                _ if member > 0 && record[at..] == *b"}" => break,
                _ => match self.read_lead_in(record, at, member)? {
                    Some(next) => next,
                    None => break,
                },
            };
            let start = syntax::skip_space(record, start);
            let value = match read_value(record, start) {
                Some(value) => value,
                None => return syntax::skip_value(record, start, 1).map(drop),
            };
            note(&mut self.found, name, value);
            at = value.place().end;
        }
        Ok(())
    }

    /// Returns where the next value starts and which name it has; `None` at the record's end.
    fn read_lead_in(
        &mut self,
        record: &[u8],
        from: usize,
        member: usize,
    ) -> Result<Option<(usize, Option<usize>)>, SyntaxError> {
        let mut at = syntax::skip_space(record, from);
        if member == 0 {
            if record.get(at) != Some(&b'{') {
                return Err(Value::parse(record).err().unwrap_or(SyntaxError::NotAnObject));
            }
            at = syntax::skip_space(record, at + 1);
        }
        if record.get(at) == Some(&b'}') {
            return syntax::expect_end(record, at + 1).map(|()| None);
        }
        if member > 0 {
            at = syntax::skip_space(record, syntax::expect(record, at, b',')?);
        }
        let name_end = syntax::skip_string(record, at)?;
        let start = syntax::skip_colon(record, name_end)?;
        let name = Value(&record[at..name_end]).text();
        let name = name.and_then(|name| {
            let exact = self.names.iter().position(|known| *known == name).map(|index| 2 * index);
            exact.or_else(|| {
                Some(2 * self.names.iter().position(|known| same_but_for_case(known, &name))? + 1)
            })
        });
        if start - from > MAX_LEAD_IN_BYTES {
            return Ok(Some((start, name)));
        }
        if member == self.predicted.len() && member < MAX_PREDICTED {
            self.predicted.push(LeadIn::default());
        }
        if let Some(lead_in) = self.predicted.get_mut(member) {
            lead_in.set(&record[from..start], name);
        }
        Ok(Some((start, name)))
    }

    /// A field of the record that was scanned last. `None` if it is missing.
    #[inline(always)]
    pub fn get<'a>(&self, record: &'a [u8], field: FieldId) -> Option<Value<'a>> {
        self.top_level(record, field.exact).or_else(|| self.elsewhere(record, field))
    }

    /// A shortcut for a member that is plain text or a natural number, and so is spelt canonically.
    #[inline(always)]
    pub fn plain<'a>(&self, record: &'a [u8], field: FieldId) -> Option<&'a [u8]> {
        record.get(self.found.get(field.exact).filter(|found| found.form == Form::Plain)?.place())
    }

    /// A shortcut for a member that is a natural number of up to 16 digits. It may give none near the record's start.
    #[inline(always)]
    pub fn natural(&self, record: &[u8], field: FieldId) -> Option<u64> {
        let found = self.found.get(field.exact).filter(|found| found.form == Form::Plain)?;
        // These words end with the number. Whatever else they have is masked.
        let (before, last) = record.get(..found.end as usize)?.split_last_chunk()?;
        let (last, length) = (u64::from_le_bytes(*last), found.end.wrapping_sub(found.start));
        match length {
            _ if (last >> 56) as u8 == b'"' => None,
            1..=8 => Some(last_digits(last, length)),
            9..=16 => Some(
                last_digits(u64::from_le_bytes(*before.last_chunk()?), length - 8) * 100_000_000
                    + last_digits(last, 8),
            ),
            _ => None,
        }
    }

    #[inline(never)]
    fn elsewhere<'a>(&self, record: &'a [u8], field: FieldId) -> Option<Value<'a>> {
        let (own, nested) = (field.exact / 2, &self.fields[field.index]);
        if self.is_exact[field.index] {
            return nested
                .iter()
                .find_map(|(outer, inner)| self.top_level(record, 2 * outer)?.exact_field(inner));
        }
        let noted = |name: usize| {
            self.top_level(record, 2 * name).or_else(|| self.top_level(record, 2 * name + 1))
        };
        let named = |name: usize| {
            let mut twins = self.twins.iter().filter(|(own, _)| *own == name);
            noted(name).or_else(|| twins.find_map(|(_, twin)| noted(*twin)))
        };
        nested.iter().find_map(|(outer, inner)| named(*outer)?.field(inner)).or_else(|| named(own))
    }

    #[inline]
    fn top_level<'a>(&self, record: &'a [u8], name: usize) -> Option<Value<'a>> {
        record.get(self.found[name].place()).filter(|text| !text.is_empty()).map(Value)
    }
}

/// `None` if there is no valid value at `start`.
#[inline(always)]
fn read_value(record: &[u8], start: usize) -> Option<Found> {
    match syntax::skip_plain_value(record, start) {
        Some(end) => Some(Found::new(start, end, Form::Plain)),
        None => skip_other_value(record, start).map(|end| Found::new(start, end, Form::Other)),
    }
}

#[inline(never)]
fn skip_other_value(record: &[u8], start: usize) -> Option<usize> {
    syntax::skip_value(record, start, 1).ok()
}

/// Past the record's end if there is no valid value at `start`.
#[inline(never)]
fn skip_other_within(padded: Padded, length: usize, start: usize) -> usize {
    padded
        .skip_plain_array(start)
        .or_else(|| skip_other_value(padded.0.get(..length)?, start))
        .unwrap_or(usize::MAX)
}

#[inline(always)]
fn note(found: &mut [Found], name: Option<usize>, value: Found) {
    if let Some((name, found)) = name.and_then(|name| Some((name, found.get_mut(name)?))) {
        let is_ambiguous = name % 2 == 1 && found.end != 0;
        *found = if is_ambiguous {
            Found { start: value.end, form: Form::Other, ..value }
        } else {
            value
        };
    }
}
