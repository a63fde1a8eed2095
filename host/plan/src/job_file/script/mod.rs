//! Reads a `.sql` job. Its tables and settings are rewritten as a job file's sections, each value with
//! its place in the SQL, so that one set of checks serves both.

mod fixed;
mod keys;
mod options;
mod settings;

use plimsoll_batch::Side;
use plimsoll_time::Duration;
use plimsoll_time::watermark::Strategy;

use self::keys::Keys;
use self::options::{SinkKeys, TableKeys};
use crate::GivenTable;
use crate::job_file::draft::{Draft, Reference};
use crate::job_file::functions;
use crate::job_file::section::Reader;
use crate::job_file::settings::Settings;
use crate::job_file::{graph, sink, source, sql_step, timestamps};
use crate::sql::{Node, RESULT, Rowtime, Script, Stream, Table};
use crate::{Clock, Feed, Kind, Language, Plan, ShownOrder, Sink, Source, Stamp};

/// A query's last step.
struct End {
    step: Reference,
    /// The table that it is inserted into.
    table: Option<usize>,
    is_updating: bool,
    order: Vec<ShownOrder>,
}

pub(super) fn read(
    reader: &Reader,
    script: Script,
    given: &[GivenTable],
    default_name: &str,
) -> Option<Plan> {
    let Script { settings: set, tables, functions, mut nodes, results } = script;
    let set = settings::read(reader, &set);
    let mut top = set.top.section(reader, "the job");
    let mut settings = Settings::read(&mut top, default_name);
    settings.language = Language::Sql;
    top.finish();
    for function in &functions {
        let mut keys = Keys::at(function.component.span.clone());
        keys.text("component", &function.component);
        function.config.iter().for_each(|setting| keys.typed(&["config", &setting.key], setting));
        functions::add(
            &mut settings,
            function.signature.clone(),
            keys.section(reader, &format!("function `{}`", function.signature.name)),
        );
    }
    let read: Vec<_> =
        (0..tables.len()).filter(|&table| sql_step::is_read(&nodes, table)).collect();
    let inputs = read.iter().map(|&index| match given.get(index) {
        Some(given) => Some(TableKeys::given(given)),
        None => options::source(reader, &tables[index], &set),
    });
    let inputs: Vec<_> = inputs.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
    let sources: Vec<_> = read.iter().map(|&index| &tables[index]).zip(&inputs).collect();
    let mut drafts = read_sources(reader, &sources, &mut settings);
    let mut streams: Vec<_> = tables
        .iter()
        .map(|table| Reference {
            name: table.name.clone(),
            span: table.span.clone(),
            side: Side::Left,
        })
        .collect();
    let mut on_errors = vec![None; tables.len()];
    for (place, (&index, keys)) in read.iter().zip(&inputs).enumerate() {
        on_errors[index] = drafts[place].on_error;
        if let Some(times) = &keys.times {
            let timed = Draft {
                on_error: on_errors[index],
                ..read_times(reader, &tables[index], times, &settings)
            };
            streams[index].name.clone_from(&timed.name);
            drafts.push(timed);
        }
    }
    for node in nodes.iter_mut().flatten() {
        if let Some(sought) = &node.sought {
            node.kind =
                Kind::Lookup(options::lookup(reader, &tables[sought.table], sought)?.into());
        }
    }
    let ends = results.iter().filter_map(|result| {
        let Stream::Node(node) = result.stream else { return None };
        let Node { name, span, .. } = nodes[node].as_ref()?;
        let step = Reference { name: name.clone(), span: span.clone(), side: Side::Left };
        Some(End {
            step,
            table: result.table,
            is_updating: result.is_updating,
            order: result.order.clone(),
        })
    });
    let ends: Vec<_> = ends.collect();
    drafts.extend(sql_step::drafts(nodes, &streams, |draft, read| {
        draft.on_error = read.iter().find_map(|&table| on_errors[table])
    }));
    let usual = set.on_error.or(given.first().and(on_errors.iter().copied().flatten().next()));
    drafts.iter_mut().for_each(|draft| draft.on_error = draft.on_error.or(usual));
    let sinks = read_sinks(reader, &tables, &ends, &drafts, &settings)?;
    graph::connect(reader, settings, drafts, sinks)
}

fn title(table: &Table) -> String {
    format!("table `{}`", table.name)
}

fn read_sources(
    reader: &Reader,
    sources: &[(&Table, &TableKeys)],
    settings: &mut Settings,
) -> Vec<Draft> {
    let sections = sources.iter().filter(|(_, keys)| keys.datagen.is_none());
    let sections = sections
        .map(|(table, keys)| (table.name.clone(), keys.source.section(reader, &title(table))));
    let mut drafts = source::read_all(sections.collect(), settings);
    for (place, (table, keys)) in sources.iter().enumerate() {
        if let Some(datagen) = &keys.datagen {
            let mut draft = Draft::of_source(
                table.name.clone(),
                &mut keys.source.section(reader, &title(table)),
            );
            if settings.clock == Clock::Replay {
                let cause = "generated rows have no arrival, and 'arrival' makes this job a replay";
                reader.fault(
                    table.span.clone(),
                    cause,
                    "write the rows to a file, and replay that",
                );
            }
            settings.is_live |= datagen.rows.is_none();
            draft.know_outputs(&[]);
            draft.partitions = vec![(table.name.clone(), Feed::Generated)];
            draft.kind = Some(Kind::Source(Source::Datagen(datagen.clone())));
            drafts.insert(place, draft);
        }
        if let Some(Kind::Source(source)) = &mut drafts[place].kind {
            keys.complete(source, table);
        }
    }
    drafts
}

fn read_times(reader: &Reader, table: &Table, keys: &Keys, settings: &Settings) -> Draft {
    let mut section = keys.section(reader, &title(table));
    let mut draft = Draft::new(format!("{}:time", table.name), &mut section);
    draft.kind = timestamps::read(&mut section, settings, &mut draft);
    section.finish();
    if let (Some(Kind::Timestamps(rules)), Some(Rowtime { column, expr, delay, .. })) =
        (&mut draft.kind, &table.rowtime)
    {
        if let Some(delay) = delay {
            // A declared watermark lacks the further millisecond that `bounded` takes off.
            rules.strategy = Strategy::Bounded { max_delay: Duration(delay.0 - 1) };
        }
        if let (Stamp::Previous, Some(expr)) = (&rules.stamp, expr) {
            (rules.stamp, draft.keeps_timestamps) =
                (Stamp::Expression(column.clone(), expr.clone()), false);
        }
    }
    draft
}

fn read_sinks(
    reader: &Reader,
    tables: &[Table],
    ends: &[End],
    drafts: &[Draft],
    settings: &Settings,
) -> Option<Vec<(Sink, Vec<Reference>)>> {
    let mut targets: Vec<_> = ends.iter().map(|end| end.table).collect();
    targets.sort();
    targets.dedup();
    let is_free =
        |name: &String| targets.iter().flatten().all(|&table| tables[table].name != *name);
    let usual_name = (0..).map(|count| RESULT.to_owned() + &"_".repeat(count)).find(is_free)?;
    let each = targets.iter().map(|target| match *target {
        Some(table) => Some((tables[table].name.clone(), options::sink(reader, &tables[table])?)),
        None => Some((
            usual_name.clone(),
            SinkKeys::printing(ends.iter().find(|end| end.table.is_none())?.step.span.clone()),
        )),
    });
    let each: Vec<_> = each.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
    let sections = each
        .iter()
        .map(|(name, own)| (name.clone(), own.keys.section(reader, &format!("table `{name}`"))));
    let sinks = sink::read_all(reader, sections.collect(), drafts, settings).into_iter();
    let sinks = sinks.zip(&each).zip(targets).map(|(((mut sink, _), (_, keys)), target)| {
        let own = || ends.iter().filter(|end| end.table == target);
        sink.is_updating = own().any(|end| end.is_updating);
        keys.complete(&mut sink);
        if let [only] = own().collect::<Vec<_>>()[..] {
            sink.layout.order.clone_from(&only.order);
        }
        let policy = target.and_then(|table| tables[table].option("sink.partition-commit.policy.kind"));
        if let Some(policy) = policy.filter(|_| settings.is_live && sink.layout.partitioning.is_some()) {
            let cause = "partitions are marked as complete when the job has finished, and this job has no end";
            reader.fault(policy.key_span.clone(), cause, "remove this option; each `part-` file is complete once it has its name");
        }
        (sink, own().map(|end| end.step.clone()).collect())
    });
    Some(sinks.collect())
}
