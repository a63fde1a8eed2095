//! A plan in words, for people. Nothing should parse it.

use plimsoll_batch::Side;
use plimsoll_expr::Expr;
use plimsoll_operators::Select;
use plimsoll_operators::join::JoinKind;
use plimsoll_operators::window::GridWindows;
use plimsoll_time::watermark::{Interval, Strategy};
use plimsoll_time::{Domain, Duration, Trigger};

use crate::{
    Assigner, Computes, FunctionName, Guest, Input, Join, Kind, OnError, Plan, Reach, Shape, Stamp,
    Step, Timestamps, Windows,
};

/// Labels and what they say. One that says nothing is left out.
type Facts = Vec<(&'static str, String)>;

pub fn explain(plan: &Plan) -> String {
    let steps = plan.steps.iter().enumerate().map(|(index, step)| {
        let shape = Shape::of(&step.kind);
        let place = if step.per_partition { ", in each partition" } else { "" };
        let mut facts = inputs(plan, &step.inputs, step.kind.is_join());
        facts.extend(of_step(plan, index, step, &shape));
        facts.push(("component", list(step.kind.guest().map(of_guest), "")));
        facts.push(("trigger", list(step.kind.trigger_function().map(of_guest), "")));
        facts.extend(
            (step.on_error == OnError::Skip).then(|| ("bad records", "are skipped".into())),
        );
        (format!("{} ({}{place})", step.filed_name(), shape.type_name), facts)
    });
    let sinks = plan.sinks.iter().map(|sink| {
        (
            format!("sinks.{}", sink.name),
            [inputs(plan, &sink.inputs, false), vec![("writes", sink.described())]].concat(),
        )
    });
    let section = |(title, facts): (String, Facts)| {
        let facts = facts.into_iter().filter(|(_, fact)| !fact.is_empty());
        title
            + "\n"
            + &facts.map(|(label, fact)| format!("  {label:<11} {fact}\n")).collect::<String>()
    };
    steps.chain(sinks).map(section).collect::<Vec<_>>().join("\n")
}

fn list<T: ToString>(all: impl IntoIterator<Item = T>, between: &str) -> String {
    all.into_iter().map(|each| each.to_string()).collect::<Vec<_>>().join(between)
}

fn of_guest(guest: &Guest) -> String {
    match &guest.function {
        FunctionName::Given(function) => format!("{function} in {}", guest.name),
        FunctionName::Only | FunctionName::Declared(_) => guest.name.clone(),
    }
}

fn conditions(all: &[Expr]) -> String {
    let enclosed = |each: &Expr| match each.node {
        plimsoll_expr::Node::Call(plimsoll_expr::Op::Or, _) if all.len() > 1 => format!("({each})"),
        _ => each.to_string(),
    };
    list(all.iter().map(enclosed), " AND ")
}

fn inputs(plan: &Plan, inputs: &[Input], is_join: bool) -> Facts {
    let name = |input: &Input| {
        let step = &plan.steps[input.step];
        match plan.output_name(input) {
            Some(tag) => format!("{}.{tag}", step.name),
            None => step.filed_name(),
        }
    };
    let [left, right, broadcast] = [Side::Left, Side::Right, Side::Broadcast]
        .map(|side| list(inputs.iter().filter(|input| input.side == side).map(name), ", "));
    vec![
        (if is_join || !right.is_empty() { "left" } else { "input" }, left),
        ("right", right),
        ("broadcast", broadcast),
    ]
}

fn of_step(plan: &Plan, index: usize, step: &Step, shape: &Shape) -> Facts {
    let reads = step.kind.reads(Side::Left).map(|reads| &reads.inputs);
    let mut keys: Vec<_> = shape.keys.iter().map(|key| key.join(", ")).collect();
    keys.dedup();
    let mut facts = vec![
        ("where", reads.map_or_else(String::new, |reads| conditions(&reads.filter))),
        ("key", keys.join(" = ")),
    ];
    let windows = |trigger: &Trigger| {
        let time = match (&step.kind, trigger.domain) {
            (Kind::Window(window), _) if !window.assigner.has_bounds() => "",
            (_, Domain::Event) => ", in event time",
            (_, Domain::Processing) => ", in processing time",
        };
        let windows = match &shape.windows {
            Some(windows)
                if step.kind.reads(Side::Left).is_some() && *windows == crate::sql::INSTANTS =>
            {
                "those that its rows are in".into()
            }
            windows => list(windows.iter().map(|windows| windows.described()), ""),
        };
        vec![
            ("windows", format!("{windows}{time}")),
            (
                "lateness",
                list(
                    Some(trigger.allowed_lateness).filter(|lateness| *lateness > Duration::ZERO),
                    "",
                ),
            ),
            ("early", list(trigger.early.map(|early| format!("every {early}")), "")),
        ]
    };
    let order = || {
        let keys = reads.into_iter().flat_map(|reads| &reads.order);
        (
            "order",
            list(
                keys.map(|key| {
                    format!("{}{}", key.expr, if key.is_descending { " DESC" } else { "" })
                }),
                ", ",
            ),
        )
    };
    match &step.kind {
        Kind::Source(source) => facts.extend([
            ("reads", source.described(plan.partitions.iter().filter(|each| each.source == index))),
            ("after", list(plan.after[index].map(|earlier| &plan.steps[earlier].name), "")),
        ]),
        Kind::Timestamps(rules) => facts.extend(of_timestamps(rules)),
        Kind::Map(_) => {}
        Kind::Lookup(lookup) => facts.extend([
            ("key", lookup.key.join(", ")),
            ("looks in", lookup.table.described()),
            ("as", lookup.field.clone()),
            ("cache", list(lookup.cache, "")),
        ]),
        Kind::Select(select) => facts.extend(of_select(select)),
        Kind::Process(process) => {
            facts.extend(process.is_ordered.then(|| ("order", "of timestamps".into())));
            facts.push(("state lasts", list(process.state_ttl, "")));
        }
        Kind::Dedupe(dedupe) => facts.push(("within", dedupe.within.to_string())),
        Kind::Window(window) => {
            facts.extend(windows(&window.trigger));
            facts.push((
                "computes",
                match &window.computes {
                    Computes::BuiltIn(aggregates) if reads.is_some() => {
                        list(aggregates.iter().map(|each| &each.name), ", ")
                    }
                    _ => list(shape.computes.iter().map(|computes| computes.described()), ""),
                },
            ));
            facts.push(order());
        }
        Kind::Relational(step) => {
            facts.push((
                "right where",
                list(step.inputs(1).map(|right| conditions(&right.filter)), ""),
            ));
            facts.extend(step.facts());
            facts.extend([order(), ("on", conditions(step.operation.condition()))]);
            let ttl = step
                .expires_after()
                .map(|ttl| ttl.map_or("for ever".into(), |ttl| ttl.to_string()));
            let mut ttl = ttl[..step.sides.len()].to_vec();
            ttl.dedup();
            let lasts = ("state lasts", ttl.join(" on the left, and on the right "));
            facts.extend(step.operation.can_expire().then_some(lasts));
        }
        Kind::Join(Join { reach, condition, kind, .. }) => {
            facts.extend(match reach {
                Reach::Window(_, trigger) => windows(trigger),
                Reach::Between(lower, upper, domain) => {
                    let time = if *domain == Domain::Event { "" } else { ", in processing time" };
                    vec![(
                        "between",
                        format!("the right is from {lower} to {upper} after the left{time}"),
                    )]
                }
            });
            facts.push(("on", conditions(condition)));
            facts.extend(
                (!matches!(kind, JoinKind::Pairs(_))).then(|| ("kind", kind.name().into())),
            );
            let padded =
                ["left", "right"].into_iter().zip(kind.keeps_unmatched()).filter(|(_, pads)| *pads);
            facts.push((
                "keeps",
                list(padded.map(|(side, _)| format!("unmatched {side} rows")), " and "),
            ));
        }
    }
    facts
}

fn of_timestamps(rules: &Timestamps) -> Facts {
    let time = match &rules.stamp {
        Stamp::Field(name, _) => name.clone(),
        Stamp::Expression(_, expr) => expr.to_string(),
        Stamp::Guest(_) => "from the component".into(),
        Stamp::Previous => "the one that a record came with".into(),
        Stamp::Clock => "the clock".into(),
    };
    let watermark = match rules.strategy {
        Strategy::Bounded { max_delay } => {
            let whole = max_delay.0.saturating_add(1);
            if whole % 10 == 1 {
                format!("the highest timestamp - {max_delay} - 1ms")
            } else {
                format!("the highest timestamp - {}", Duration(whole))
            }
        }
        Strategy::Clock => "the clock - 1ms".into(),
        Strategy::Periodic | Strategy::Punctuated | Strategy::Hybrid => "from the component".into(),
    };
    let interval = match rules.interval {
        Interval::Every(period) if rules.strategy != Strategy::Punctuated => {
            format!("every {period}")
        }
        _ => "after each record".into(),
    };
    vec![
        ("timestamp", time),
        ("watermark", format!("{watermark}, {interval}")),
        ("idle after", list(rules.silences.idle_after, "")),
        (
            "advances",
            list(rules.silences.advance_after.map(|quiet| format!("after {quiet} of quiet")), ""),
        ),
        ("max drift", list(rules.max_drift, "")),
        ("max ahead", list(rules.max_ahead, "")),
    ]
}

fn of_select(Select { filter, items, windows, stamp, unnest, .. }: &Select) -> Facts {
    let items = items.iter().flatten().map(|item| match (&item.name, item.expr.to_string()) {
        (Some(name), expr) if *name != expr => format!("{expr} AS {name}"),
        (_, expr) => expr,
    });
    let windows = windows.iter().map(|(windows, _)| {
        let assigner = match windows.clone() {
            GridWindows::Sliding(windows) => Assigner::Sliding(windows),
            GridWindows::Cumulating(windows) => Assigner::Cumulating(windows.into()),
        };
        format!("{}; a row for each", Windows::of(&assigner).described())
    });
    vec![
        ("windows", list(windows, "")),
        ("where", conditions(filter)),
        ("select", list(items, ", ")),
        ("unnest", list(unnest.iter().map(|unnest| &unnest.value), "")),
        (
            "timestamp",
            list(
                stamp
                    .iter()
                    .map(|(time, lag)| format!("{time}, with the watermark held back by {lag}")),
                "",
            ),
        ),
    ]
}
