//! One pass over a record that checks its syntax and finds the wanted fields, at any depth.

mod names;
mod shapes;
mod walk;

use std::ops::Range;

use self::names::{Found, Names, Path};
use self::shapes::Shapes;
use crate::simd::{self, Simd, Task};
use crate::{SyntaxError, Value};

/// Records are scanned in blocks whose slots stay in the fastest cache.
const SLOTS_IN_BLOCK: usize = 1024;

/// Where one field starts and ends in each record.
type Spans = Vec<[u32; 2]>;

/// A field that a [`Scanner`] has been asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId {
    index: usize,
    /// The slot of the member that has exactly its name, which is where most fields are.
    slot: usize,
    /// For `a.b`, the slot of `b` inside `a`, which is looked at next. Otherwise the same.
    inner_slot: usize,
}

/// Finds a fixed set of fields in one record after another.
///
/// Ask for fields with [`want`](Self::want), then for each record call [`scan`](Self::scan) and
/// [`get`](Self::get) with the same bytes.
#[derive(Default)]
pub struct Scanner {
    names: Names,
    paths: Vec<Path>,
    /// For each record of the last block, and then by slot, where each wanted member's value is.
    found: Vec<Found>,
    shapes: Shapes,
    /// A copy of a lone record, with the room behind it that reading in blocks needs.
    padded: Vec<u8>,
    ambiguous: Vec<u32>,
}

impl Scanner {
    /// A record is scanned much faster if this many bytes follow it in its buffer.
    pub const PADDING: usize = shapes::PADDING;

    /// `a.b` is the field called `a.b` if there is one, and otherwise `b` inside `a`. A name that
    /// matches nothing exactly matches the one that differs only in letter case, if there is just one.
    pub fn want(&mut self, path: &str) -> FieldId {
        self.want_within(&[], path, false)
    }

    /// As [`want`](Self::want), in the object that the members `within` lead to. With `is_exact`, the
    /// letter case must be the same.
    pub fn want_within(&mut self, within: &[String], path: &str, is_exact: bool) -> FieldId {
        let object =
            within.iter().fold(Names::ROOT, |object, name| self.names.inside(object, name));
        let path = self.names.path(object, path, is_exact);
        self.add(path)
    }

    /// The member of the record with this very name, for a reader that must agree with other parsers. A record in
    /// which it repeats, or has an escape in its name, is [ambiguous](Self::ambiguous).
    pub fn want_unique(&mut self, name: &str, is_exact: bool) -> FieldId {
        let path = self.names.unique(name, is_exact);
        self.add(path)
    }

    /// The indices of the ambiguous records of the last scan, in order.
    pub fn ambiguous(&self) -> &[u32] {
        &self.ambiguous
    }

    fn add(&mut self, path: Path) -> FieldId {
        let id =
            FieldId { index: self.paths.len(), slot: path.slot(), inner_slot: path.inner_slot() };
        self.paths.push(path);
        self.shapes = Shapes::default();
        id
    }

    /// Checks that `record` is a JSON object, and notes where the wanted fields are. It must be shorter than 4 GiB.
    pub fn scan(&mut self, record: &[u8]) -> Result<(), SyntaxError> {
        const LONGEST_COPIED: usize = 4096;
        if record.len() > LONGEST_COPIED {
            return self.scan_within(record, 0..record.len());
        }
        let mut padded = std::mem::take(&mut self.padded);
        padded.clear();
        padded.extend_from_slice(record);
        padded.extend_from_slice(&[0; shapes::PADDING]);
        let scanned = self.scan_within(&padded, 0..record.len());
        self.padded = padded;
        scanned
    }

    /// As [`scan`](Self::scan) of `buffer[place]`. Fields are then found in `buffer`.
    pub fn scan_within(&mut self, buffer: &[u8], place: Range<usize>) -> Result<(), SyntaxError> {
        let mut malformed = Vec::new();
        self.ambiguous.clear();
        self.scan_block(buffer, &[[place.start as u32, place.end as u32]], 0, &mut malformed);
        malformed.pop().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Scans the records at these spans of `buffer`. Returns where each of `fields` is in each of them, and the
    /// records that are no JSON objects. A span is empty where its field is missing.
    pub fn scan_all(
        &mut self,
        buffer: &[u8],
        records: &[[u32; 2]],
        fields: impl Iterator<Item = FieldId> + Clone,
    ) -> (Vec<Spans>, Vec<(u32, SyntaxError)>) {
        let mut columns: Vec<_> =
            fields.clone().map(|_| Vec::with_capacity(records.len())).collect();
        let (slots, mut malformed) = (self.names.slots(), Vec::new());
        let length = (SLOTS_IN_BLOCK / slots).max(1);
        self.ambiguous.clear();
        for (index, block) in records.chunks(length).enumerate() {
            self.scan_block(buffer, block, index * length, &mut malformed);
            for (field, column) in fields.clone().zip(&mut columns) {
                let each = self.found.chunks_exact(slots);
                match self.paths[field.index].second_slot() {
                    Some(second) => column.extend(each.map(|found| {
                        let own = found[field.slot];
                        let found = if own.is_present() { own } else { found[second] };
                        if found.is_present() { [found.start, found.end] } else { [0; 2] }
                    })),
                    None => column.extend(each.map(|found| self.span_in(found, buffer, field))),
                }
            }
        }
        (columns, malformed)
    }

    /// `first` is the number of the first of the records.
    #[inline(never)]
    fn scan_block(
        &mut self,
        buffer: &[u8],
        records: &[[u32; 2]],
        first: usize,
        malformed: &mut Vec<(u32, SyntaxError)>,
    ) {
        let Self { names, found, shapes, ambiguous, .. } = self;
        let (slots, mut next) = (names.slots(), 0);
        found.clear();
        found.resize(records.len() * slots, Found::ABSENT);
        while next < records.len() {
            let (records_left, found_left) = (&records[next..], &mut found[next * slots..]);
            next += simd::run(Follow {
                shapes,
                names,
                buffer,
                records: records_left,
                found: found_left,
            });
            if let Some(&[start, end]) = records.get(next) {
                let (place, found) =
                    (start as usize..end as usize, &mut found[next * slots..][..slots]);
                let learner = shapes.learner(names, place.start);
                found.fill(Found::ABSENT);
                let walked = walk::record(&buffer[..place.end], place.start, names, found, learner);
                ambiguous.extend((walked == Some(true)).then_some((first + next) as u32));
                if walked.is_none() {
                    let error =
                        Value::parse(&buffer[place]).err().unwrap_or(SyntaxError::NotAnObject);
                    malformed.push(((first + next) as u32, error));
                    found.fill(Found::ABSENT);
                }
                next += 1;
            }
        }
    }

    /// A field of the one record that was scanned last. `None` if it is missing.
    #[inline]
    pub fn get<'a>(&self, buffer: &'a [u8], field: FieldId) -> Option<Value<'a>> {
        let [start, end] = self.span_in(&self.found, buffer, field);
        buffer.get(start as usize..end as usize).filter(|text| !text.is_empty()).map(Value)
    }

    #[inline(always)]
    fn span_in(&self, slots: &[Found], buffer: &[u8], field: FieldId) -> [u32; 2] {
        let mut found = slots[field.slot];
        if !found.is_present() {
            found = slots[field.inner_slot];
            if !found.is_present() {
                found = self.paths[field.index].find(buffer, slots).unwrap_or(Found::ABSENT);
            }
        }
        [found.start, found.end]
    }
}

/// Scans records up to the first whose shape has not been learnt, and says how many that were.
struct Follow<'a> {
    shapes: &'a Shapes,
    names: &'a Names,
    buffer: &'a [u8],
    records: &'a [[u32; 2]],
    found: &'a mut [Found],
}

impl Task for Follow<'_> {
    type Output = usize;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> usize {
        let Self { shapes, names, buffer, records, mut found } = self;
        let mut count = 0;
        while count < records.len() && shapes.follow(simd, buffer, records[count], names, found) {
            (count, found) = (count + 1, &mut found[names.slots()..]);
        }
        count
    }
}
