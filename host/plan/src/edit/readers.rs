//! Follows some fields of a step's results to the steps that use them.

use std::collections::BTreeSet;

use plimsoll_batch::Port;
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
                let mut names =
                    expr.fields().map(|field| field.within.first().or(field.name.as_ref()));
                names.any(|name| name.is_none_or(|name| fields.contains(name)))
            };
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
                Kind::Window(Window { key, computes: Computes::BuiltIn(aggregates), .. }) => {
                    let is_key = |part: &KeyPart| matches!(part, KeyPart::Field(name) if fields.contains(name));
                    key.iter().any(is_key)
                        || aggregates
                            .iter()
                            .flat_map(|each| &each.field)
                            .any(|name| fields.contains(name))
                }
                _ => false,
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
