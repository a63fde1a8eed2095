//! Works out the fields of the records that reach each sink.

use plimsoll_batch::{Port, Type};
use plimsoll_operators::Select;
use plimsoll_operators::window::{Aggregate, BOUND_NAMES, Function, ResultShape};
use plimsoll_time::Zone;

use crate::{Computes, Input, Kind, Plan, Sink, SinkSchema, Step, Window};

/// Gives a schema to each sink whose format has one. A SQL table's sink has its declared columns already.
pub(super) fn fill(steps: &[Step], sinks: &mut [Sink]) {
    let mut by_step: Option<Vec<SinkSchema>> = None;
    for sink in sinks {
        let omitted = omitted(sink).to_vec();
        if let Some(schema) = sink.format.schema_mut().filter(|schema| !schema.is_complete) {
            let by_step = by_step.get_or_insert_with(|| of_steps(steps, SinkSchema::union));
            *schema = of_inputs(by_step, &sink.inputs, SinkSchema::union);
            schema.fields.retain(|(name, _)| !omitted.contains(name));
        }
    }
}

impl Plan {
    /// The fields that each record of the sink is known to have.
    pub fn sure_fields(&self, sink: &Sink) -> Vec<String> {
        let by_step = of_steps(&self.steps, SinkSchema::intersection);
        let known = of_inputs(&by_step, &sink.inputs, SinkSchema::intersection);
        let names = known.fields.into_iter().map(|(name, _)| name);
        names.filter(|name| !omitted(sink).contains(name)).collect()
    }
}

/// The fields that are only in the names of the sink's folders.
fn omitted(sink: &Sink) -> &[String] {
    sink.layout.partitioning.as_ref().map_or(&[], |parts| &parts.omitted)
}

/// What is known of the records of two inputs together.
type Merge = fn(&SinkSchema, &SinkSchema) -> SinkSchema;

/// For each step's main output.
fn of_steps(steps: &[Step], merge: Merge) -> Vec<SinkSchema> {
    let mut known = Vec::new();
    for step in steps {
        known.push(match &step.kind {
            Kind::Select(select) if select.items.is_some() => of_select(select),
            Kind::Select(_) | Kind::Timestamps(_) | Kind::Dedupe(_) => {
                of_inputs(&known, &step.inputs, merge)
            }
            Kind::Window(Window {
                result,
                computes: Computes::BuiltIn(aggregates),
                reads: None,
                ..
            }) => of_window(result, aggregates),
            _ => SinkSchema::default(),
        });
    }
    known
}

fn of_inputs(by_step: &[SinkSchema], inputs: &[Input], merge: Merge) -> SinkSchema {
    let each = inputs.iter().map(|input| {
        by_step.get(input.step).filter(|_| input.port == Port::MAIN).cloned().unwrap_or_default()
    });
    each.reduce(|all, next| merge(&all, &next)).unwrap_or_default()
}

fn of_select(select: &Select) -> SinkSchema {
    let items = || select.items.iter().flatten();
    let named = items().filter_map(|item| Some((item.name.clone()?, item.expr.ty.clone())));
    let unnested = select.unnest.iter().flat_map(|unnest| unnest.columns.iter().cloned());
    SinkSchema {
        fields: named.chain(unnested).collect(),
        is_complete: items().all(|item| item.name.is_some()),
        inherited: Vec::new(),
    }
}

fn of_window(shape: &ResultShape, aggregates: &[Aggregate]) -> SinkSchema {
    let keys = shape.key_names.iter().map(|name| (name.clone(), Type::Any));
    let bounds = BOUND_NAMES
        .into_iter()
        .filter(|name| shape.bounds.is_some() && shape.key_names.iter().all(|key| key != name))
        .map(|name| (name.to_owned(), Type::TimestampLtz(3, Zone::UTC)));
    let results = aggregates.iter().map(|Aggregate { name, function, .. }| {
        let ty = match function {
            Function::Count | Function::CountDistinct | Function::ApproxCountDistinct => {
                Type::BIGINT
            }
            Function::Avg | Function::Stddev => Type::Double,
            Function::Timing => Type::Text,
            _ => Type::Any,
        };
        (name.clone(), ty)
    });
    SinkSchema {
        fields: keys.chain(bounds).chain(results).collect(),
        is_complete: true,
        inherited: Vec::new(),
    }
}
