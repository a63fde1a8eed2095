//! Reads a `.sql` job. Its tables and settings are rewritten as a job file's sections, each value with
//! its place in the SQL, so that one set of checks serves both.

mod keys;
mod options;
mod settings;

use std::sync::Arc;

use plimsoll_batch::Side;
use plimsoll_time::Duration;
use plimsoll_time::watermark::Strategy;

use self::keys::Keys;
use self::options::TableKeys;
use crate::GivenTable;
use crate::job_file::draft::{Draft, Reference};
use crate::job_file::guest;
use crate::job_file::section::Reader;
use crate::job_file::settings::Settings;
use crate::job_file::{graph, sink, source, sql_step, timestamps};
use crate::sql::{RESULT, Rowtime, Script, Stream, Table};
use crate::{ColumnTypes, Format, KafkaSource, Kind, Language, Plan, Sink, Source, Stamp};

pub(super) fn read(
    reader: &Reader,
    script: Script,
    given: &[GivenTable],
    default_name: &str,
) -> Option<Plan> {
    let Script { settings: set, tables, functions, nodes, results } = script;
    let set = settings::read(reader, &set);
    let mut top = set.top.section(reader, "the job");
    let mut settings = Settings::read(&mut top, default_name);
    settings.language = Language::Sql;
    top.finish();
    for function in &functions {
        let mut keys = Keys::at(function.component.span.clone());
        keys.text("component", &function.component);
        function.config.iter().for_each(|setting| keys.typed(&["config", &setting.key], setting));
        guest::add_function(
            &mut settings,
            function.name.clone(),
            keys.section(reader, &format!("function `{}`", function.name)),
        );
    }
    let read: Vec<_> =
        (0..tables.len()).filter(|&table| sql_step::is_read(&nodes, table)).collect();
    let inputs = read.iter().map(|&index| match given.get(index) {
        Some(given) => Some(TableKeys::given(given)),
        None => options::source(reader, &tables[index], &set),
    });
    let inputs: Vec<_> = inputs.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
    let sections = read.iter().zip(&inputs).map(|(&index, keys)| {
        (tables[index].name.clone(), keys.source.section(reader, &title(&tables[index])))
    });
    let mut drafts = source::read_all(sections.collect(), &mut settings);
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
        if index >= given.len() {
            declare_columns(&mut drafts[place], &tables[index]);
        }
        if let Some(times) = &keys.times {
            let timed = Draft {
                on_error: on_errors[index],
                ..read_times(reader, &tables[index], times, &settings)
            };
            streams[index].name.clone_from(&timed.name);
            drafts.push(timed);
        }
    }
    let ends: Vec<_> = results
        .iter()
        .filter_map(|&(result, table)| match result {
            Stream::Node(node) => Some((
                table,
                nodes[node].as_ref().map(|node| Reference {
                    name: node.name.clone(),
                    span: node.span.clone(),
                    side: Side::Left,
                })?,
            )),
            Stream::Table(_) => None,
        })
        .collect();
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

fn declare_columns(source: &mut Draft, table: &Table) {
    if let Some(Kind::Source(
        Source::Bytes(decoding)
        | Source::Stdin(decoding)
        | Source::Followed(_, decoding)
        | Source::Kafka(KafkaSource { decoding: Some(decoding), .. }),
    )) = &mut source.kind
    {
        let decoding = Arc::make_mut(decoding);
        (decoding.is_declared, decoding.types) = (true, ColumnTypes::Mixed);
        decoding.is_json = table.format().is_some_and(|format| format == "json");
        if decoding.format == Some(Format::Raw) {
            decoding.columns = Some(table.stored.iter().map(|(name, ..)| name.clone()).collect());
        }
    }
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

/// `ends` are the queries' last steps, each with the table that it is inserted into.
fn read_sinks(
    reader: &Reader,
    tables: &[Table],
    ends: &[(Option<usize>, Reference)],
    drafts: &[Draft],
    settings: &Settings,
) -> Option<Vec<(Sink, Vec<Reference>)>> {
    let mut targets: Vec<_> = ends.iter().map(|(table, _)| *table).collect();
    targets.sort();
    targets.dedup();
    let is_free =
        |name: &String| targets.iter().flatten().all(|&table| tables[table].name != *name);
    let usual_name = (0..).map(|count| RESULT.to_owned() + &"_".repeat(count)).find(is_free)?;
    let each = targets.iter().map(|target| match *target {
        Some(table) => Some((tables[table].name.clone(), options::sink(reader, &tables[table])?)),
        None => Some((
            usual_name.clone(),
            options::printing(ends.iter().find(|(table, _)| table.is_none())?.1.span.clone()),
        )),
    });
    let each: Vec<_> = each.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
    let sections = each
        .iter()
        .map(|(name, keys)| (name.clone(), keys.section(reader, &format!("table `{name}`"))));
    let sinks =
        sink::read_all(reader, sections.collect(), drafts, settings).into_iter().zip(&targets);
    let inputs = |target: Option<usize>| {
        ends.iter().filter(|(table, _)| *table == target).map(|(_, end)| end.clone()).collect()
    };
    Some(sinks.map(|((sink, _), target)| (sink, inputs(*target))).collect())
}
