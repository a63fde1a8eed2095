//! Whether a version can run on what the live version reads.

use std::mem::discriminant;

use plimsoll_plan::{Decoding, Input, Kind, Plan, Problem, Shape, Sink, Source, Step, Uses};

use crate::Job;
use crate::stream::uses_of_source;

/// The index in `plan` of the source that has index `source` in `live`.
pub(crate) fn source_of(plan: &Plan, live: &Plan, source: usize) -> Option<usize> {
    let name = &live.steps.get(source)?.name;
    plan.steps.iter().position(|step| step.name == *name && matches!(step.kind, Kind::Source(_)))
}

/// By step of `plan`, the live step that looks the same keys up in the same place.
pub(crate) fn same_lookups(plan: &Plan, live: &Plan) -> Vec<Option<usize>> {
    let place = |kind: &Kind| match kind {
        Kind::Lookup(lookup) => Some(format!("{:?}", lookup.table)),
        _ => None,
    };
    let same = |kind| {
        let own = Some(place(kind)?);
        live.steps.iter().position(|step| place(&step.kind) == own)
    };
    let named = |name: &str, kind| {
        let index = live.steps.iter().position(|step| step.name == name)?;
        (place(&live.steps[index].kind) == Some(place(kind)?)).then_some(index)
    };
    plan.steps
        .iter()
        .map(|step| named(&step.name, &step.kind).or_else(|| same(&step.kind)))
        .collect()
}

/// For a source of columns, which reads only those that its version uses: whether the live version reads all that `plan` does.
pub(crate) fn has_all_columns(plan: &Plan, live: &Plan, source: usize) -> bool {
    let in_live = source_of(live, plan, source).map(|source| uses_of_source(live, source));
    let (Some(read), wanted) = (in_live, uses_of_source(plan, source)) else { return false };
    let is_read = |field: &String| read.fields.iter().flatten().any(|own| own == field);
    read.fields.is_none() || wanted.fields.is_some_and(|wanted| wanted.iter().all(is_read))
}

/// Whether each step of `plan` is in `live` too, with the same inputs.
pub(crate) fn has_same_wiring(plan: &Plan, live: &Plan) -> bool {
    let wiring = |plan: &Plan, step: &Step| {
        let name = |input: &Input| (plan.steps[input.step].filed_name(), input.port, input.side);
        (step.filed_name(), Vec::from_iter(step.inputs.iter().map(name)))
    };
    let known: Vec<_> = live.steps.iter().map(|step| wiring(live, step)).collect();
    plan.steps.iter().all(|step| known.contains(&wiring(plan, step)))
}

/// All that decides which records a source gives.
fn settings(source: &Source) -> String {
    let plain = |decoding: &Decoding| {
        let (settled, types, uses) = (Default::default(), Default::default(), Uses::default());
        Decoding { declared: Vec::new(), settled, types, uses, ..decoding.clone() }.into()
    };
    let mut source = source.clone();
    match &mut source {
        Source::Bytes(own) | Source::Followed(_, own) | Source::FollowedObjects(_, own) => {
            *own = plain(own)
        }
        Source::Kafka(kafka) => kafka.decoding = kafka.decoding.as_deref().map(plain),
        _ => {}
    }
    format!("{source:?}")
}

impl Job {
    /// Returns notes on what the shadow does not try.
    pub fn check_as_shadow(&self, live: &Plan) -> Result<Vec<String>, Problem> {
        if !live.is_live || !self.plan.is_live {
            return Err(Problem::new(
                "only a live job can have a shadow: one that takes posts, follows files, or reads a topic or a table without end",
                "any other job gives the same bytes on each run, so run both versions with `plimsoll run` and compare their files",
            ));
        }
        let type_of = |plan: &Plan, name: &str| {
            let index = plan.steps.iter().position(|step| step.name == name)?;
            let (kind, after) = (&plan.steps[index].kind, plan.after[index]);
            let after = after.map(|earlier| plan.steps[earlier].name.clone());
            matches!(kind, Kind::Source(_)).then(|| (Shape::of(kind).type_name, after))
        };
        for (name, _) in self.plan.sources().chain(live.sources()) {
            let change = match (type_of(live, name), type_of(&self.plan, name)) {
                (old, new) if old == new => continue,
                (None, _) => "is new",
                (_, None) => "is gone",
                _ => "has another `type` or `after`",
            };
            return Err(Problem::new(
                format!(
                    "source `{name}` {change}, and a shadow gets only what the live version reads"
                ),
                "change the sources in a deploy of their own",
            ));
        }
        let is_changed = |(name, source): &(&str, &Source)| {
            live.sources().any(|(own, old)| own == *name && settings(old) != settings(source))
        };
        let note = |(name, _)| {
            format!(
                "the changes to source `{name}` are not tried, as the shadow gets the records that the live version reads"
            )
        };
        let settings =
            |sink: &Sink| format!("{:?}", (&sink.target, &sink.layout, discriminant(&sink.format)));
        let is_edited = |sink: &&Sink| {
            live.sinks.iter().any(|old| old.name == sink.name && settings(old) != settings(sink))
        };
        let of_sinks = self.plan.sinks.iter().filter(is_edited).map(|sink| {
            format!("the changes to sink `{}` are not tried, as results are compared before a sink gets them", sink.name)
        });
        Ok(self.plan.sources().filter(is_changed).map(note).chain(of_sinks).collect())
    }
}
