//! What a job needs of checkpoints: whether it can do without, and how often it takes one.

use std::time::Duration;

use plimsoll_connectors::Warn;
use plimsoll_plan::{Delivery, PartNames, Plan, Target};

use crate::{Ending, Options};

pub(super) const USUAL_PERIOD: Duration = Duration::from_secs(10);

/// Readers of a topic, a table or a webhook wait for each checkpoint, and lag monitors for each commit.
const SHORT_PERIOD: Duration = Duration::from_secs(1);

fn wants_transactions(plan: &Plan) -> impl Iterator<Item = &str> {
    plan.sinks.iter().filter_map(|sink| match &sink.target {
        Target::Kafka(kafka) if kafka.delivery != Some(Delivery::AtLeastOnce) => Some(&*sink.name),
        _ => None,
    })
}

pub(super) fn period(plan: &Plan, options: &Options, is_storing: bool) -> Duration {
    match options.checkpoints.every.or(plan.checkpoint.every) {
        Some(every) => Duration::from_millis(every.0.unsigned_abs()),
        None if !is_storing || plan.has_outboxes() || wants_transactions(plan).next().is_some() => {
            SHORT_PERIOD
        }
        None => USUAL_PERIOD,
    }
}

pub(super) fn go_without_checkpoints(
    plan: &Plan,
    options: &Options,
    warn: &Warn,
) -> Result<(), Ending> {
    const REMEDY: &str = "add --checkpoint-dir DIR, or `dir` under [checkpoint]";
    let rolls = plan.sinks.iter().find(|sink| {
        matches!(sink.target, Target::File { roll: Some(_), .. })
            && sink
                .layout
                .partitioning
                .as_ref()
                .is_none_or(|parts| matches!(parts.names, PartNames::Rolled(_)))
    });
    let insists = plan.sinks.iter().find(|sink| {
        matches!(&sink.target, Target::Kafka(kafka) if kafka.delivery == Some(Delivery::ExactlyOnce))
    });
    let flags = &options.checkpoints;
    let needs = [
        rolls.map(|sink| format!("`roll` of sink `{}`", sink.name)),
        insists.map(|sink| format!("delivery exactly once by sink `{}`", sink.name)),
        flags.every.map(|_| "--checkpoint-every".into()),
        (flags.reset_watermarks && flags.from.is_none()).then(|| "--reset-watermarks".into()),
        flags.allow_repeats.then(|| "--allow-repeats".into()),
        flags.drop_state.first().filter(|_| flags.from.is_none()).map(|_| "--drop-state".into()),
    ];
    if let Some(what) = needs.into_iter().flatten().next() {
        return Err(Ending::Refused(format!(
            "{what} needs checkpoints, and the job keeps none\n  {REMEDY}"
        )));
    }
    let to_tables =
        plan.sinks.iter().filter(|sink| plan.is_live && matches!(sink.target, Target::Postgres(_)));
    for sink in wants_transactions(plan).chain(to_tables.map(|sink| &*sink.name)) {
        warn(&format!(
            "sink `{sink}` delivers at least once, as the job keeps no checkpoints; for exactly once, {REMEDY}"
        ));
    }
    Ok(())
}
