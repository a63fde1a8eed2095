//! Notices a field that no record has. As a key it would be null, and to an aggregate nothing, both in silence.

use std::collections::BTreeSet;

use plimsoll_expr::Expr;
use plimsoll_json::{FieldId, Kind, Scanner, Value};
use plimsoll_plan::suggest;

use crate::context::Context;

pub(super) const FIRST_RECORDS: usize = 100;
const MOST_NAMES: usize = 50;

pub(crate) struct FieldWatch {
    context: Context,
    /// The step that names the fields.
    step: usize,
    unseen: Vec<(FieldId, String)>,
    records: usize,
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
    format!("none of the first records has the field `{field}`")
}

impl FieldWatch {
    pub fn new(context: &Context, step: usize, fields: Vec<(FieldId, String)>) -> Box<Self> {
        Box::new(Self {
            context: context.clone(),
            step,
            unseen: fields,
            records: 0,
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
        let named = exprs
            .flat_map(Expr::fields)
            .filter(|field| field.is_foreign && field.within.is_empty());
        let names: BTreeSet<_> = named.filter_map(|field| field.name.clone()).collect();
        Self::new(
            context,
            step,
            names.into_iter().map(|name| (scanner.want(&name), name)).collect(),
        )
    }

    /// Returns whether it has seen enough. It says what it has found when it is dropped.
    #[cold]
    pub fn look(&mut self, record: &[u8], scanner: &Scanner) -> bool {
        // Other workers start at other records, which may all lack it.
        self.unseen
            .extract_if(.., |(field, _)| scanner.get(record, *field).is_some())
            .for_each(|(_, name)| self.context.log(self.step).dismiss(&absence_of(&name)));
        if !self.unseen.is_empty() {
            self.present.extend(
                field_names(record)
                    .into_iter()
                    .filter(|name| !self.present.contains(name))
                    .collect::<Vec<_>>(),
            );
            self.present.truncate(MOST_NAMES);
        }
        self.records += 1;
        self.unseen.is_empty() || self.records == FIRST_RECORDS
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
