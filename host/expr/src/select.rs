//! The step that filters records and makes new ones of expressions.

use std::sync::Arc;

use plimsoll_core::join::Pairing;
use plimsoll_core::window::{Grid, Window};
use plimsoll_core::{
    Domain, Duration, Failure, Now, Operator, Output, Port, Record, TimeFormat, Timestamp,
};
use plimsoll_json::{Scanner, Value, write_on_one_line, write_string};

use crate::evaluate::Row;
use crate::fields::{Fields, scan};
use crate::meter::Meter;
use crate::{Datum, Expr, Functions, Pace, Type, bad};

#[derive(Clone, Debug)]
pub struct Select {
    /// All must be true.
    pub filter: Vec<Expr>,
    /// Without them, a record keeps its bytes.
    pub items: Option<Vec<Item>>,
    pub time_format: TimeFormat,
    /// Does all this once for each window that the record is in. In event time, a result's timestamp
    /// is its window's last instant.
    pub windows: Option<(Grid, Domain)>,
    /// The results' timestamp, and how far that can be behind the record's. The watermark is held back as far.
    pub stamp: Option<(Expr, Duration)>,
}

#[derive(Clone, Debug)]
pub struct Item {
    /// `None` stands for all members of the object. An item with a member's name takes its place.
    pub name: Option<String>,
    pub expr: Expr,
}

impl Select {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let items = self.items.iter().flatten().map(|item| &item.expr);
        self.filter.iter().chain(items).chain(self.stamp.iter().map(|(stamp, _)| stamp))
    }
}

/// A [`Select`] on one worker.
pub struct Selector<F> {
    select: Select,
    /// `"name":` for each item.
    labels: Vec<Vec<u8>>,
    has_members: bool,
    scanner: Scanner,
    fields: Fields,
    meter: Meter,
    functions: F,
    most_bytes: usize,
    /// What the record has given so far, each with its timestamp and its end in `bytes`.
    results: Vec<(Option<Timestamp>, usize)>,
    bytes: Vec<u8>,
}

impl<F: Functions> Selector<F> {
    /// A record whose results take more than `most_bytes` is bad.
    pub fn new(select: &Select, functions: F, pace: Pace, most_bytes: usize) -> Self {
        let (mut select, mut scanner, mut fields) =
            (select.clone(), Scanner::default(), Fields::default());
        let items = select.items.iter_mut().flatten().map(|item| &mut item.expr);
        let all = select
            .filter
            .iter_mut()
            .chain(items)
            .chain(select.stamp.iter_mut().map(|(stamp, _)| stamp));
        all.for_each(|expr| fields.ready(expr, &mut scanner));
        let label = |item: &Item| {
            let mut label = Vec::new();
            write_string(&mut label, item.name.as_deref().unwrap_or_default());
            [label, b":".into()].concat()
        };
        Self {
            labels: select.items.iter().flatten().map(label).collect(),
            has_members: select.items.iter().flatten().any(|item| item.name.is_none()),
            meter: Meter::new(Some(pace), select.expressions()),
            select,
            scanner,
            fields,
            functions,
            most_bytes,
            results: Vec::new(),
            bytes: Vec::new(),
        }
    }

    /// After a record, it has that record's fields.
    pub fn scanner(&mut self) -> &mut Scanner {
        &mut self.scanner
    }

    /// How many results the last record gave.
    pub fn results(&self) -> usize {
        self.results.len()
    }

    /// Adds to the results, unless the filter says otherwise.
    #[inline]
    fn select(&mut self, record: &Record, now: Now, window: Option<Window>) -> Result<(), Failure> {
        let mut row = Row::new(record, &self.fields, &self.scanner, &self.meter);
        (row.step, row.window) = (Some((now, &self.functions as &dyn Functions)), window);
        let Select { filter, items, time_format, windows, stamp } = &self.select;
        if !row.passes(filter)? {
            return Ok(());
        }
        let timestamp = match (stamp, windows) {
            (Some((stamp, _)), _) => match row.evaluate(stamp)? {
                Datum::Null => {
                    return bad(
                        "its time attribute is null; leave such rows out with `WHERE ... IS NOT NULL`",
                    );
                }
                time => Some(Timestamp(time.integer())),
            },
            (_, Some((_, Domain::Event))) => window.map(Window::max_timestamp),
            _ => record.timestamp,
        };
        if let Some(items) = items {
            let mut object = Object {
                row: &row,
                times: *time_format,
                start: self.bytes.len(),
                out: &mut self.bytes,
            };
            match self.has_members {
                true => object.write_with_members(items, &self.labels)?,
                false => items
                    .iter()
                    .zip(&self.labels)
                    .try_for_each(|(item, label)| object.write(label, &item.expr))?,
            }
            object.close();
            if self.bytes.len() > self.most_bytes {
                return bad("what is made of it is longer than the `record` limit");
            }
        }
        self.results.push((timestamp, self.bytes.len()));
        Ok(())
    }
}

/// A result that is being written.
struct Object<'a, 'r> {
    row: &'a Row<'r>,
    times: TimeFormat,
    start: usize,
    out: &'a mut Vec<u8>,
}

impl<'r> Object<'_, 'r> {
    #[inline]
    fn begin_member(&mut self, label: &[u8]) {
        self.out.push(if self.out.len() == self.start { b'{' } else { b',' });
        self.out.extend_from_slice(label);
    }

    #[inline]
    fn write(&mut self, label: &[u8], expr: &'r Expr) -> Result<(), Failure> {
        self.begin_member(label);
        match (self.row.spelt(expr).map(Value::bytes), &expr.ty) {
            (Some(spelt @ [b'"', ..]), Type::Text | Type::Any)
            | (Some(spelt @ [b'-' | b'0'..=b'9', ..]), Type::Any) => {
                self.out.extend_from_slice(spelt);
                self.row.spend(spelt.len())
            }
            _ => self.row.evaluate(expr)?.write(&expr.ty, self.times, self.out),
        }
    }

    fn write_with_members(&mut self, items: &'r [Item], labels: &[Vec<u8>]) -> Result<(), Failure> {
        let (mut is_written, mut members) =
            (vec![false; items.len()], std::collections::HashSet::new());
        for (index, item) in items.iter().enumerate() {
            if item.name.is_some() {
                if !std::mem::replace(&mut is_written[index], true) {
                    self.write(&labels[index], &item.expr)?;
                }
                continue;
            }
            let object = self.row.evaluate(&item.expr)?;
            for (spelt, value) in object.nested().members() {
                let name = spelt.text();
                if let Some(own) = items
                    .iter()
                    .position(|item| item.name.is_some() && item.name.as_deref() == name.as_deref())
                {
                    if !std::mem::replace(&mut is_written[own], true) {
                        self.write(&labels[own], &items[own].expr)?;
                    }
                    continue;
                }
                // As in Flink, a name that both sides of a join have gets a number.
                let mut name = name.unwrap_or_default().into_owned();
                while members.contains(&name) {
                    self.row.spend(name.len())?;
                    name.push('0');
                }
                self.begin_member(b"");
                write_string(self.out, &name);
                self.out.push(b':');
                write_on_one_line(self.out, value);
                members.insert(name);
            }
        }
        Ok(())
    }

    fn close(self) {
        self.out.extend_from_slice(if self.out.len() == self.start { b"{}" } else { b"}" });
    }
}

impl<F: Functions> Operator for Selector<F> {
    fn handle_record(
        &mut self,
        record: &Record,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        self.results.clear();
        scan(&mut self.scanner, record.bytes)?;
        self.meter.begin_record()?;
        self.fields.look_inside(record.bytes, &self.scanner);
        self.bytes.clear();
        match &mut self.select.windows {
            None => self.select(record, now, None)?,
            Some((grid, domain)) => {
                let time = if *domain == Domain::Event {
                    record.timestamp.ok_or_else(Failure::no_timestamp)?
                } else {
                    now.clock
                };
                for window in grid.windows_over(time) {
                    self.meter.begin_row()?;
                    self.select(record, now, Some(window))?;
                }
            }
        }
        let mut start = 0;
        for &(timestamp, end) in &self.results {
            let bytes =
                if self.select.items.is_some() { &self.bytes[start..end] } else { record.bytes };
            out.emit(Port::MAIN, timestamp, record.key, bytes);
            start = end;
        }
        Ok(())
    }

    fn watermark_lag(&self) -> Duration {
        self.select.stamp.as_ref().map_or(Duration::ZERO, |(_, lag)| *lag)
    }
}

/// A join's conditions besides its key and its time.
pub struct Condition {
    conditions: Vec<Expr>,
    scanner: Scanner,
    fields: Fields,
    meter: Meter,
}

impl Condition {
    /// They must be portable.
    pub fn new(conditions: &Arc<[Expr]>, pace: Pace) -> Self {
        let mut this = Self {
            meter: Meter::new(Some(pace), &conditions[..]),
            conditions: conditions.to_vec(),
            scanner: Scanner::default(),
            fields: Fields::default(),
        };
        this.conditions.iter_mut().for_each(|expr| this.fields.ready(expr, &mut this.scanner));
        this
    }
}

impl Pairing for Condition {
    /// A pair on which they fail goes through. The next step tries them again, and has a bad record.
    fn admits(&mut self, pair: &[u8]) -> bool {
        let record = Record { bytes: pair, ..Record::default() };
        self.scanner.scan(pair).is_err() || {
            self.fields.look_inside(pair, &self.scanner);
            let row = Row::new(&record, &self.fields, &self.scanner, &self.meter);
            self.meter.begin_record().and_then(|()| row.passes(&self.conditions)).unwrap_or(true)
        }
    }
}
