//! Notices a field that no record has. As a key it would be null, and to an aggregate nothing, both in silence.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_batch::Rows;
use plimsoll_expr::Expr;
use plimsoll_json::{Kind, Value};

use crate::collector::Log;

/// A job that may never end warns after this many records have passed its filter. Any other waits for its end.
const FIRST_RECORDS: usize = 100;

/// It warns after this many if too few pass.
const MOST_RECORDS: usize = 10_000;

const MOST_NAMES: usize = 50;

pub(crate) struct FieldWatch {
    log: Arc<dyn Log>,
    may_never_end: bool,
    /// Each with its column in the step's frames.
    unseen: Vec<(String, usize)>,
    records: usize,
    passed: usize,
    /// The fields of the first expression. If that is a filter, it may pass nothing for want of one.
    leading: Vec<String>,
    present: Vec<String>,
}

/// A record's fields, with those of the objects in it.
pub fn field_names(record: &[u8]) -> Vec<String> {
    let members =
        |value| Value::members(value).filter_map(|(name, value)| Some((name.text()?, value)));
    let names = Value::parse(record).into_iter().flat_map(members).flat_map(|(name, value)| {
        match value.kind() {
            Kind::Object => members(value).map(|(inner, _)| format!("{name}.{inner}")).collect(),
            _ => vec![name.into_owned()],
        }
    });
    names.take(MOST_NAMES).collect()
}

impl FieldWatch {
    pub fn new(log: Arc<dyn Log>, may_never_end: bool, unseen: Vec<(String, usize)>) -> Box<Self> {
        let (leading, present) = (Vec::new(), Vec::new());
        Box::new(Self { log, may_never_end, unseen, records: 0, passed: 0, leading, present })
    }

    /// For the fields of a record that a user's expressions name. They must be bound.
    pub fn of_expressions<'e>(
        log: Arc<dyn Log>,
        may_never_end: bool,
        exprs: impl Iterator<Item = &'e Expr>,
    ) -> Box<Self> {
        let mut exprs = exprs.peekable();
        let leading = exprs.peek().into_iter().flat_map(|first| first.fields());
        let leading = leading.filter_map(|field| field.name.clone()).collect();
        let named = exprs
            .flat_map(Expr::fields)
            .filter(|field| field.is_foreign && field.within.is_empty());
        let columns: BTreeMap<_, _> =
            named.filter_map(|field| Some((field.name.clone()?, field.column()))).collect();
        let mut watch = Self::new(log, may_never_end, columns.into_iter().collect());
        watch.leading = leading;
        watch
    }

    /// Returns whether it has seen enough. It says what it has found when it is dropped.
    #[cold]
    pub fn look(&mut self, records: &Rows, is_present: &[bool], passed: usize) -> bool {
        // Other workers start at other records, which may all lack it.
        let seen = self.unseen.extract_if(.., |(_, column)| is_present[*column]);
        seen.for_each(|(name, _)| self.log.note_presence(&name));
        if self.unseen.is_empty() {
            return true;
        }
        for record in records.iter().take(FIRST_RECORDS.saturating_sub(self.records)) {
            let mut names = field_names(&record.encode());
            names.retain(|name| !self.present.contains(name));
            self.present.extend(names);
            self.present.truncate(MOST_NAMES);
        }
        (self.records, self.passed) = (self.records + records.len(), self.passed + passed);
        let lacks_leading = || self.unseen.iter().any(|(name, _)| self.leading.contains(name));
        let is_due = self.passed >= FIRST_RECORDS
            || self.records >= MOST_RECORDS
            || (self.records >= FIRST_RECORDS && lacks_leading());
        self.may_never_end && is_due
    }
}

impl Drop for FieldWatch {
    fn drop(&mut self) {
        for (field, _) in self.unseen.iter().filter(|_| !self.present.is_empty()) {
            self.log.warn_of_absence(field, &self.present);
        }
    }
}
