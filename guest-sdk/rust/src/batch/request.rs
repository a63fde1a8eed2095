//! Reads a batch's request.

use std::ops::Range;

use crate::Timestamp;

/// A word for each row, or one for all.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    words: &'a [i64],
    mask: usize,
}

impl Column<'_> {
    #[inline(always)]
    pub fn get(self, row: usize) -> i64 {
        self.words[row & self.mask]
    }

    #[inline(always)]
    pub fn time(self, row: usize) -> Timestamp {
        Timestamp::from_millis(self.get(row))
    }

    /// For a column in which the lowest time stands for none.
    #[inline(always)]
    pub fn optional_time(self, row: usize) -> Option<Timestamp> {
        Some(self.time(row)).filter(|time| time.as_millis() != i64::MIN)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Extract,
    Tick,
    Record,
    Timer,
    Add,
    GetResult,
    Apply,
    Evaluate,
    Poll,
}

pub const OBSERVE: i64 = 1;
pub const PUNCTUATED: i64 = 2;
pub const PERIODIC: i64 = 4;
const HAS_HIGHEST: i64 = 8;
pub const IN_PROCESSING_TIME: i64 = 16;
pub const INPUT_ENDED: i64 = 32;
pub const HAS_RECORDS: i64 = 64;

const HAS_TIMESTAMP: i64 = 1;
pub const IS_RIGHT: i64 = 2;
pub const GOES_BY_CLOCK: i64 = 4;

/// A field that some row has.
pub struct Field<'a> {
    pub name: &'static str,
    pub tags: Column<'a>,
    pub values: Column<'a>,
}

pub struct Request<'a> {
    pub call: Call,
    pub options: i64,
    pub rows: usize,
    pub highest: Option<Timestamp>,
    /// The partition, and how many there are.
    pub partition: [u32; 2],
    pub flags: Column<'a>,
    pub scopes: Column<'a>,
    pub timestamps: Column<'a>,
    pub watermarks: Column<'a>,
    pub clocks: Column<'a>,
    records: Column<'a>,
    keys: Column<'a>,
    saved: Column<'a>,
    /// The start, the end, the timing and the time.
    pub windows: [Column<'a>; 4],
    state_ends: Column<'a>,
    entries: &'a [[i64; 2]],
    /// For each side that has a record type.
    pub fields: [Option<Vec<Field<'a>>>; 2],
    pub text: &'a [u8],
}

/// The place in the text that a word refers to.
#[inline(always)]
pub fn place(word: i64) -> Range<usize> {
    let start = (word >> 32) as usize;
    start..start + word as u32 as usize
}

impl<'a> Request<'a> {
    /// `None` if it is malformed.
    pub fn read(
        mut words: &'a [i64],
        text: &'a [u8],
        names: &[Vec<&'static str>; 2],
    ) -> Option<Self> {
        use Call::*;
        let mut column = || {
            let (&count, rest) = words.split_first()?;
            let own;
            (own, words) = rest.split_at_checked(count as usize)?;
            Some(Column { words: own, mask: if count == 1 { 0 } else { usize::MAX } })
        };
        let &[call, options, rows, highest, partition, partitions] = column()?.words else {
            return None;
        };
        let mut request = Self {
            call: *[Extract, Tick, Record, Timer, Add, GetResult, Apply, Evaluate, Poll]
                .get(call as usize)?,
            options,
            rows: rows as usize,
            highest: (options & HAS_HIGHEST != 0).then_some(Timestamp::from_millis(highest)),
            partition: [partition as u32, partitions as u32],
            flags: column()?,
            scopes: column()?,
            timestamps: column()?,
            watermarks: column()?,
            clocks: column()?,
            records: column()?,
            keys: column()?,
            saved: column()?,
            windows: [column()?, column()?, column()?, column()?],
            state_ends: column()?,
            entries: column()?.words.as_chunks().0,
            fields: [None, None],
            text,
        };
        for (side, names) in
            request.fields.iter_mut().zip(names).filter(|(_, names)| !names.is_empty())
        {
            let fields =
                names.iter().map(|&name| Some(Field { name, tags: column()?, values: column()? }));
            *side = fields.collect();
            side.iter_mut().for_each(|fields| fields.retain(|field| field.tags.words != [0]));
        }
        Some(request)
    }

    #[inline(always)]
    pub fn timestamp(&self, row: usize) -> Option<Timestamp> {
        (self.flags.get(row) & HAS_TIMESTAMP != 0).then(|| self.timestamps.time(row))
    }

    #[inline(always)]
    pub fn record(&self, row: usize) -> Option<&'a [u8]> {
        (self.options & HAS_RECORDS != 0).then(|| &self.text[place(self.records.get(row))])
    }

    #[inline(always)]
    pub fn key(&self, scope: usize) -> &'a [u8] {
        &self.text[place(self.keys.get(scope))]
    }

    pub fn saved(&self, scope: usize) -> Option<&'a [u8]> {
        Some(self.saved.get(scope)).filter(|&word| word >= 0).map(|word| &self.text[place(word)])
    }

    /// The words of each entry's name and value, given how many entries the earlier scopes have.
    #[inline(always)]
    pub fn state(&self, scope: usize, earlier: usize) -> &'a [[i64; 2]] {
        &self.entries[earlier..self.state_ends.get(scope) as usize]
    }
}
