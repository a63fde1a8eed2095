//! Follows some fields of a step's results to the steps that use them.

use std::collections::BTreeSet;

use plimsoll_batch::{Port, Side};
use plimsoll_expr::Expr;

use crate::{Computes, KeyPart, Kind, Plan, Window};

type Fields = BTreeSet<String>;

#[derive(Default)]
pub(super) struct Uses {
    /// The columns that the last selects work out from the fields.
    pub columns: Fields,
    /// The steps that keep state, and compute with the fields or keep them.
    pub stateful: Vec<usize>,
}

/// Whether a name, which may have dots and any letter case, stands for one of the fields, a part of one, or an object around one.
fn names_any(name: &str, fields: &Fields) -> bool {
    let path = |name: &str| format!("{}.", name.to_lowercase());
    let name = path(name);
    fields
        .iter()
        .map(|field| path(field))
        .any(|field| field.starts_with(&name) || name.starts_with(&field))
}

pub(super) fn uses(plan: &Plan, step: usize, fields: Fields) -> Uses {
    let (mut by_step, mut uses) = (vec![Fields::new(); plan.steps.len()], Uses::default());
    by_step[step] = fields;
    for (index, reader) in plan.steps.iter().enumerate().skip(step + 1) {
        let from = |side| {
            let inputs = reader.inputs.iter().filter(|input| input.port == Port::MAIN);
            let inputs = inputs.filter(|input| input.side == side);
            inputs.flat_map(|input| by_step[input.step].iter().cloned()).collect::<Fields>()
        };
        let mut passed_on = Fields::new();
        for side in reader.inputs.iter().map(|input| input.side) {
            let fields = from(side);
            let reads = |expr: &Expr| {
                expr.fields().any(|field| {
                    let path: Vec<_> = field.within.iter().chain(&field.name).cloned().collect();
                    path.is_empty() || names_any(&path.join("."), &fields)
                })
            };
            let is_in_key = reader
                .kind
                .key(side)
                .into_iter()
                .flatten()
                .any(|part| matches!(part, KeyPart::Field(name) if names_any(name, &fields)));
            let is_used = match &reader.kind {
                _ if fields.is_empty() => false,
                Kind::Select(select) => {
                    let is_filtered = select.filter.iter().any(reads);
                    let items = select.items.iter().flatten();
                    for item in items.filter(|item| is_filtered || reads(&item.expr)) {
                        match &item.name {
                            Some(name) => _ = passed_on.insert(name.clone()),
                            None => passed_on.extend(fields.iter().cloned()),
                        }
                    }
                    passed_on.extend(fields.iter().filter(|_| select.items.is_none()).cloned());
                    false
                }
                kind if let Some(own) = kind.reads(side) => own.inputs.expressions().any(reads),
                Kind::Window(Window { computes: Computes::BuiltIn(aggregates), .. }) => {
                    let mut read = aggregates.iter().flat_map(|each| &each.field);
                    is_in_key || read.any(|name| names_any(name, &fields))
                }
                Kind::Dedupe(_) | Kind::Lookup(_) => {
                    passed_on.extend(fields.iter().cloned());
                    is_in_key
                }
                Kind::Join(_) => {
                    let around = if side == Side::Left { "left" } else { "right" };
                    passed_on.extend(fields.iter().map(|field| format!("{around}.{field}")));
                    is_in_key
                }
                _ => is_in_key,
            };
            uses.stateful.extend(is_used.then_some(index));
        }
        if plan.sinks.iter().flat_map(|sink| &sink.inputs).any(|input| input.step == index) {
            uses.columns.extend(passed_on.iter().cloned());
        }
        by_step[index] = passed_on;
    }
    uses
}
