//! `SELECT *` on records with no declared columns. Each result has other members, so they are written as JSON.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use plimsoll_batch::{Column, Failure, Records};
use plimsoll_expr::{Evaluation, Exhausted};
use plimsoll_json::{write_on_one_line, write_string};
use plimsoll_time::TimeFormat;

use crate::select::definition::Item;

/// An item's values, and by row why it has none.
type Values = (Arc<Column>, BTreeMap<u32, Failure>);

struct Object<'a> {
    items: &'a [Item],
    values: &'a [Values],
    times: TimeFormat,
    /// The row, and its index among those selected.
    row: (u32, usize),
    is_written: Vec<bool>,
    json: &'a mut Vec<u8>,
}

pub(super) fn select(
    evaluation: &mut Evaluation,
    items: &[Item],
    times: TimeFormat,
    rows: &[u32],
) -> Result<Records, Exhausted> {
    let values = items.iter().map(|item| {
        evaluation.apart(|evaluation| match item.name {
            Some(_) => evaluation.spelt(&item.expr, rows),
            None => evaluation.column(&item.expr, rows),
        })
    });
    let values: Vec<_> = values.collect::<Result<_, _>>()?;
    let named = items
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(index, item)| Some((item.name.as_deref()?, index)));
    let (named, mut records, mut json) = (named.collect(), Records::default(), Vec::new());
    for (index, &row) in rows.iter().enumerate() {
        json.clear();
        let is_written = vec![false; items.len()];
        let object = Object {
            items,
            values: &values,
            times,
            row: (row, index),
            is_written,
            json: &mut json,
        };
        if let Err(failure) = object.write(&named, evaluation) {
            evaluation.fail(row, failure);
        }
        records.push(&json, None, &[]);
    }
    Ok(records)
}

impl<'a> Object<'a> {
    fn write(
        mut self,
        named: &HashMap<&str, usize>,
        evaluation: &Evaluation,
    ) -> Result<(), Failure> {
        let mut names = HashSet::new();
        for item in 0..self.items.len() {
            if self.items[item].name.is_some() {
                self.write_item(item)?;
                continue;
            }
            let object = self.column(item)?.datum(self.row.1);
            for (spelt, value) in object.nested().members() {
                let name = spelt.text();
                if let Some(&own) = name.as_deref().and_then(|name| named.get(name)) {
                    self.write_item(own)?;
                    continue;
                }
                // As in Flink, a name that both sides of a join have gets a number.
                let mut name = name.unwrap_or_default().into_owned();
                while names.contains(&name) {
                    evaluation.spend(name.len())?;
                    name.push('0');
                }
                self.begin_member(&name);
                write_on_one_line(self.json, value);
                names.insert(name);
            }
        }
        self.json.extend_from_slice(if self.json.is_empty() { b"{}" } else { b"}" });
        Ok(())
    }

    fn column(&self, item: usize) -> Result<&'a Column, Failure> {
        let (column, failures) = &self.values[item];
        failures.get(&self.row.0).map_or(Ok(column), |failure| Err(failure.clone()))
    }

    fn begin_member(&mut self, name: &str) {
        self.json.push(if self.json.is_empty() { b'{' } else { b',' });
        write_string(self.json, name);
        self.json.push(b':');
    }

    fn write_item(&mut self, item: usize) -> Result<(), Failure> {
        if std::mem::replace(&mut self.is_written[item], true) {
            return Ok(());
        }
        let Item { name, expr } = &self.items[item];
        self.begin_member(name.as_deref().unwrap_or_default());
        self.column(item)?.cell(self.row.1).try_write(&expr.ty, self.times, self.json)
    }
}
