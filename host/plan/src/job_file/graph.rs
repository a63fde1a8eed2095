//! Connects steps by name, checks the graph as a whole, and puts it in running order.

use std::collections::HashMap;

use plimsoll_batch::{Port, Side};

use crate::fault::suggest;
use crate::job_file::draft::{Draft, Placement, Reference};
use crate::job_file::functions;
use crate::job_file::read_order::read_order;
use crate::job_file::section::{Reader, Span};
use crate::job_file::settings::{Settings, Time};
use crate::job_file::{after, sink_schema, timestamps};
use crate::{FolderValue, Input, Kind, OnError, Partition, Plan, Problem, Process, Sink, Step};

/// Unions of unions can multiply records. This many routes from the sources to one step is refused.
const MAX_ROUTES: u64 = 10_000;

/// A resolved [`Reference`]. `draft` is an index among the drafts.
#[derive(Clone)]
struct Link {
    draft: usize,
    port: Port,
    side: Side,
    span: Span,
}

/// What is known of a step's output.
#[derive(Clone, Copy, Default)]
struct Flow {
    /// Whether its records are still those of single partitions, with no time of their own.
    from_sources_only: bool,
    has_watermarks: bool,
    /// Of records that have not passed a `timestamps` step.
    has_timestamps: bool,
    routes: u64,
}

pub(super) fn connect(
    reader: &Reader,
    settings: Settings,
    drafts: Vec<Draft>,
    sinks: Vec<(Sink, Vec<Reference>)>,
) -> Option<Plan> {
    let by_name = index_names(reader, &drafts);
    let resolve_all = |references: &[Reference]| -> Vec<Link> {
        references
            .iter()
            .filter_map(|reference| resolve(reader, &drafts, &by_name, reference))
            .flat_map(|link| with_parts(&drafts, link))
            .collect()
    };
    let links: Vec<_> = drafts.iter().map(|draft| resolve_all(&draft.inputs)).collect();
    let sinks: Vec<_> =
        sinks.into_iter().map(|(sink, references)| (sink, resolve_all(&references))).collect();
    let predecessors = after::resolve(reader, &settings, &drafts);
    let order = running_order(reader, &drafts, &links)?;

    let mut flows = vec![Flow::default(); drafts.len()];
    for &index in &order {
        flows[index] = check_flow(reader, &settings, &drafts, &flows, index, &links[index]);
    }
    for (sink, links) in &sinks {
        if let Some(first) = links.first() {
            count_routes(reader, &flows, links, &sink.name, &first.span);
        }
        let mut levels = sink.layout.partitioning.iter().flat_map(|parts| &parts.levels);
        let is_by_time = levels.any(|level| matches!(level.value, FolderValue::Time { .. }));
        let lacks_time =
            |link: &&Link| !flows[link.draft].has_watermarks && !flows[link.draft].has_timestamps;
        if let Some(link) = links.iter().find(lacks_time).filter(|_| is_by_time) {
            let cause = format!(
                "sink `{}` names folders by the event time, and these records have no timestamps",
                sink.name
            );
            reader.fault(
                link.span.clone(),
                cause,
                "put a step with `type = \"timestamps\"` after the source",
            );
        }
    }
    let all_links = || links.iter().chain(sinks.iter().map(|(_, links)| links)).flatten();
    let on_error = |index: usize| {
        let errors_are_read =
            all_links().any(|link| link.draft == index && link.port == Port::ERRORS);
        let usual = if settings.is_live { OnError::Skip } else { OnError::Fail };
        if errors_are_read { OnError::Skip } else { drafts[index].on_error.unwrap_or(usual) }
    };
    let on_errors: Vec<_> = (0..drafts.len()).map(on_error).collect();

    let is_source: Vec<_> =
        drafts.iter().map(|draft| draft.placement == Placement::Source).collect();
    let has_watermarks = |link: &Link| {
        flows[link.draft].has_watermarks && (link.port == Port::MAIN || !is_source[link.draft])
    };
    let mut assembly = Assembly { steps: Vec::new(), placed: vec![(0, 0); drafts.len()] };
    let mut partitions = Vec::new();
    let usual_intervals: Vec<_> = drafts.iter().map(|draft| draft.has_usual_interval).collect();
    let mut drafts: Vec<_> = drafts.into_iter().map(Some).collect();
    for index in order {
        let Draft { name, kind, placement, partitions: own, .. } = drafts[index].take()?;
        let source = assembly.steps.len();
        partitions.extend(own.into_iter().map(|(name, feed)| Partition { source, name, feed }));
        let per_partition = flows[index].from_sources_only || placement == Placement::Timestamps;
        let mut inputs = assembly.inputs(&links[index]);
        if matches!(kind, Some(Kind::Process(Process { is_ordered: true, .. }))) {
            for (input, link) in inputs.iter_mut().zip(&links[index]) {
                input.holds_watermark |= has_watermarks(link);
            }
        }
        assembly.add(
            index,
            Step { name, kind: kind?, inputs, on_error: on_errors[index], per_partition },
        );
        if placement == Placement::Source && settings.time == Time::Ingestion {
            assembly.stamp_on_ingestion(index, &settings);
        }
    }
    functions::fit_steps(reader, &mut assembly.steps, &settings)?;
    let (mut after, mut is_usual) =
        (vec![None; assembly.steps.len()], vec![false; assembly.steps.len()]);
    for (draft, &(_, step)) in assembly.placed.iter().enumerate() {
        after[step] = predecessors[draft].map(|earlier| assembly.placed[earlier].1);
        is_usual[step] = usual_intervals[draft];
    }
    after::fit_intervals(&mut assembly.steps, &after, &is_usual);
    partitions.sort_by(|a, b| assembly.steps[a.source].name.cmp(&assembly.steps[b.source].name));
    let read_order = read_order(&assembly.steps, &mut partitions, settings.clock);
    let mut sinks: Vec<_> = sinks
        .into_iter()
        .map(|(sink, links)| Sink { inputs: assembly.inputs(&links), ..sink })
        .collect();
    sink_schema::fill(&assembly.steps, &mut sinks);
    let Settings {
        name,
        parallelism,
        clock,
        is_live,
        checkpoint,
        state,
        limits,
        language,
        functions,
        ..
    } = settings;
    Some(Plan {
        name,
        language,
        functions: functions.into_iter().map(|function| function.guest).collect::<Option<_>>()?,
        parallelism,
        clock,
        is_live,
        checkpoint,
        state,
        limits,
        steps: assembly.steps,
        sinks,
        partitions,
        read_order,
        after,
    })
}

struct Assembly {
    steps: Vec<Step>,
    /// For each draft, the step that has its main output and the one that has its side outputs.
    placed: Vec<(usize, usize)>,
}

impl Assembly {
    fn add(&mut self, draft: usize, step: Step) {
        self.placed[draft] = (self.steps.len(), self.steps.len());
        self.steps.push(step);
    }

    fn inputs(&self, links: &[Link]) -> Vec<Input> {
        let input = |&Link { draft, port, side, ref span }: &Link| {
            let (main, others) = self.placed[draft];
            Input {
                step: if port == Port::MAIN { main } else { others },
                port,
                side,
                turn: span.start,
                holds_watermark: side != Side::Broadcast,
            }
        };
        links.iter().map(input).collect()
    }

    fn stamp_on_ingestion(&mut self, draft: usize, settings: &Settings) {
        let (source, _) = self.placed[draft];
        self.placed[draft].0 = self.steps.len();
        self.steps.push(Step {
            name: self.steps[source].name.clone(),
            kind: timestamps::ingestion(settings),
            inputs: vec![Input {
                step: source,
                port: Port::MAIN,
                side: Side::Left,
                turn: 0,
                holds_watermark: true,
            }],
            on_error: OnError::Fail,
            per_partition: true,
        });
    }
}

fn index_names(reader: &Reader, drafts: &[Draft]) -> HashMap<String, usize> {
    let mut by_name = HashMap::new();
    for (index, Draft { name, span, .. }) in drafts.iter().enumerate() {
        if *by_name.entry(name.clone()).or_insert(index) != index {
            reader.fault(
                span.clone(),
                format!("a source and an operator are both called `{name}`"),
                "rename one of them",
            );
        }
    }
    by_name
}

fn resolve(
    reader: &Reader,
    drafts: &[Draft],
    by_name: &HashMap<String, usize>,
    reference: &Reference,
) -> Option<Link> {
    let Reference { name: full_name, span, side } = reference.clone();
    let (name, tag) =
        full_name.split_once('.').map_or((&*full_name, None), |(name, tag)| (name, Some(tag)));
    let Some(&draft) = by_name.get(name) else {
        let mut names: Vec<_> = drafts.iter().map(Draft::owner).collect();
        names.dedup();
        let cause = format!("no source or operator is called `{name}`");
        return reader.report(span, Problem::new(cause, suggest(name, &names, "the job has")));
    };
    let (Some(tag), Some(outputs)) = (tag, &drafts[draft].outputs) else {
        return Some(Link { draft, port: Port::MAIN, side, span });
    };
    let Some(&(_, port)) = outputs.iter().find(|(known, _)| known == tag) else {
        let tags: Vec<_> = outputs.iter().map(|(known, _)| known.as_str()).collect();
        let cause = format!("`{name}` has no side output `{tag}`");
        return reader.report(span, Problem::new(cause, suggest(tag, &tags, "it has")));
    };
    Some(Link { draft, port, side, span })
}

/// A side output of a `sql` step is that of all its parts, which stand just before it.
fn with_parts(drafts: &[Draft], link: Link) -> Vec<Link> {
    let is_part = |&earlier: &usize| {
        link.port != Port::MAIN && drafts[earlier].owner() == drafts[link.draft].name
    };
    let parts = (0..link.draft).rev().take_while(is_part).count();
    (link.draft - parts..=link.draft).map(|draft| Link { draft, ..link.clone() }).collect()
}

/// The job file's order, except that each step follows its inputs. `None` if they form a cycle.
fn running_order(reader: &Reader, drafts: &[Draft], links: &[Vec<Link>]) -> Option<Vec<usize>> {
    let mut order = Vec::new();
    let mut placed = vec![false; drafts.len()];
    let mut is_acyclic = true;
    for start in 0..drafts.len() {
        let mut path = vec![(start, links[start].iter())];
        while let Some((index, inputs)) = path.last_mut() {
            let Some(link) = inputs.find(|link| !placed[link.draft]) else {
                if !std::mem::replace(&mut placed[*index], true) {
                    order.push(*index);
                }
                path.pop();
                continue;
            };
            let Some(from) = path.iter().position(|(on_path, _)| *on_path == link.draft) else {
                path.push((link.draft, links[link.draft].iter()));
                continue;
            };
            let cycle = path[from..].iter().map(|(index, _)| *index).chain([link.draft]);
            let names: Vec<_> = cycle.map(|index| format!("`{}`", drafts[index].name)).collect();
            reader.fault(
                link.span.clone(),
                format!("the inputs form a cycle: {}", names.join(" reads ")),
                "records must flow one way, from sources to sinks",
            );
            is_acyclic = false;
        }
    }
    is_acyclic.then_some(order)
}

fn check_flow(
    reader: &Reader,
    settings: &Settings,
    drafts: &[Draft],
    flows: &[Flow],
    index: usize,
    links: &[Link],
) -> Flow {
    let draft = &drafts[index];
    let routes = count_routes(reader, flows, links, &draft.name, &draft.span);
    // A broadcast stream needs no time.
    let links: Vec<_> = links.iter().filter(|link| link.side != Side::Broadcast).cloned().collect();
    let is_unknown = |link: &Link| drafts[link.draft].outputs.is_none();
    let is_raw = |link: &Link| {
        is_unknown(link) || (link.port == Port::MAIN && flows[link.draft].from_sources_only)
    };
    let has_watermarks = |link: &Link| {
        let is_source_errors =
            link.port != Port::MAIN && drafts[link.draft].placement == Placement::Source;
        is_unknown(link) || (flows[link.draft].has_watermarks && !is_source_errors)
    };
    let has_timestamps = |link: &Link| has_watermarks(link) || flows[link.draft].has_timestamps;
    for link in &links {
        let input = &drafts[link.draft].name;
        if draft.placement == Placement::Timestamps && !is_raw(link) {
            reader.fault(link.span.clone(), format!("a timestamps step runs once per partition, so it cannot follow this output of `{input}`"), "let it read a source, or a map that only sources feed");
        }
        if draft.keeps_timestamps && !has_timestamps(link) {
            reader.fault(draft.span.clone(), format!("[operators.{}] needs `field`, as the records of `{input}` have no timestamps to keep", draft.name), "add a line such as `field = \"ts\"`");
        }
        if draft.needs_watermarks && !has_watermarks(link) {
            reader.fault(link.span.clone(), format!("`{}` works in event time, but `{input}` has no watermarks", draft.owner()), "put a step with `type = \"timestamps\"` after the source, or choose `time = \"ingestion\"` or `\"processing\"`");
        }
    }
    let has_timestamps =
        draft.gives_timestamps || (!links.is_empty() && links.iter().all(has_timestamps));
    let (from_sources_only, has_watermarks) = match draft.placement {
        Placement::Source => (true, draft.sends_watermarks || settings.time == Time::Ingestion),
        Placement::Timestamps => (false, true),
        Placement::Anywhere => (links.iter().all(is_raw), links.iter().all(has_watermarks)),
        // A step that needs watermarks and has none is reported once, not again at its readers.
        Placement::AfterMerge => {
            (false, draft.needs_watermarks || links.iter().all(has_watermarks))
        }
    };
    Flow { from_sources_only, has_watermarks, has_timestamps, routes }
}

/// Too many are reported once, and not again at each step that follows.
fn count_routes(reader: &Reader, flows: &[Flow], links: &[Link], name: &str, span: &Span) -> u64 {
    let routes = links.iter().map(|link| flows[link.draft].routes).sum::<u64>().max(1);
    if routes <= MAX_ROUTES {
        return routes;
    }
    reader.fault(
        span.clone(),
        format!("records can reach `{name}` by more than {MAX_ROUTES} routes"),
        "each union of a stream with itself multiplies its records: remove some",
    );
    1
}
