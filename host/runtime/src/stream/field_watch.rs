//! Notices a field that no record has. As a key it would be null, and to an aggregate nothing, both in silence.

use std::collections::BTreeSet;

use plimsoll_expr::Expr;
use plimsoll_json::{FieldId, Kind, Scanner, Value};
use plimsoll_plan::suggest;

use crate::context::Context;

/// A job that may never end warns after this many records have passed its filter. Any other waits for its end.
const FIRST_RECORDS: usize = 100;
/// It warns after this many if too few pass.
const MOST_RECORDS: usize = 10_000;
const MOST_NAMES: usize = 50;

pub(crate) struct FieldWatch {
    context: Context,
    /// The step that names the fields.
    step: usize,
    unseen: Vec<(FieldId, String)>,
    records: usize,
    passed: usize,
    /// The fields of the first expression. If that is a filter, it may pass nothing for want of one.
    leading: Vec<String>,
    present: Vec<String>,
}

/// A record's fields, with those of the objects in it.
pub(crate) fn field_names(record: &[u8]) -> Vec<String> {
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

/// Words for a field that is not among `present`.
pub(crate) fn advice(field: &str, present: &[String]) -> String {
    let present: Vec<_> = present.iter().map(String::as_str).collect();
    crate::log::printable(&suggest(field, &present, "there is"))
}

fn absence_of(field: &str) -> String {
    format!("no record that was read has the field `{field}`")
}

impl FieldWatch {
    pub fn new(context: &Context, step: usize, fields: Vec<(FieldId, String)>) -> Box<Self> {
        Box::new(Self {
            context: context.clone(),
            step,
            unseen: fields,
            records: 0,
            passed: 0,
            leading: Vec::new(),
            present: Vec::new(),
        })
    }

    /// For the fields of a record that a user's expressions name.
    pub fn of_expressions<'e>(
        context: &Context,
        step: usize,
        exprs: impl Iterator<Item = &'e Expr>,
        scanner: &mut Scanner,
    ) -> Box<Self> {
        let mut exprs = exprs.peekable();
        let leading = exprs.peek().into_iter().flat_map(|first| first.fields());
        let leading = leading.filter_map(|field| field.name.clone()).collect();
        let named = exprs
            .flat_map(Expr::fields)
            .filter(|field| field.is_foreign && field.within.is_empty());
        let names: BTreeSet<_> =
            named.filter_map(|field| Some((field.name.clone()?, field.is_exact))).collect();
        let mut watch = Self::new(
            context,
            step,
            names
                .into_iter()
                .map(|(name, is_exact)| (scanner.want_in_case(&name, is_exact), name))
                .collect(),
        );
        watch.leading = leading;
        watch
    }

    /// Returns whether it has seen enough. It says what it has found when it is dropped.
    #[cold]
    pub fn look(&mut self, record: &[u8], scanner: &Scanner, has_passed: bool) -> bool {
        // Other workers start at other records, which may all lack it.
        self.unseen
            .extract_if(.., |(field, _)| scanner.get(record, *field).is_some())
            .for_each(|(_, name)| self.context.log(self.step).dismiss(&absence_of(&name)));
        if !self.unseen.is_empty() && self.records < FIRST_RECORDS {
            self.present.extend(
                field_names(record)
                    .into_iter()
                    .filter(|name| !self.present.contains(name))
                    .collect::<Vec<_>>(),
            );
            self.present.truncate(MOST_NAMES);
        }
        self.records += 1;
        self.passed += usize::from(has_passed);
        let may_never_end = self.context.plan().is_live || self.context.shared.reads_pipes;
        let is_due = self.passed == FIRST_RECORDS
            || self.records == MOST_RECORDS
            || (self.records == FIRST_RECORDS
                && self.unseen.iter().any(|(_, name)| self.leading.contains(name)));
        self.unseen.is_empty() || (may_never_end && is_due)
    }
}

impl Drop for FieldWatch {
    fn drop(&mut self) {
        for (_, field) in self.unseen.iter().filter(|_| !self.present.is_empty()) {
            let start = absence_of(field);
            self.context
                .log(self.step)
                .warn_of(&start, &format!("{start}; {}", advice(field, &self.present)));
        }
    }
}
