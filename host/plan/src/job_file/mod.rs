//! Reads a job file into a [`Plan`], or into all of its faults.

mod after;
mod aggregate;
mod assigner;
mod bucket;
mod decoding;
mod draft;
mod functions;
mod graph;
mod guest;
mod http;
mod kafka;
mod keyed;
mod keys;
mod lookup;
mod map;
mod parts;
mod postgres;
mod read_order;
mod references;
mod script;
mod section;
mod serialization;
mod settings;
mod sink;
mod sink_schema;
mod source;
mod sql_step;
mod timestamps;
mod window;
mod window_guest;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use toml::de::DeTable;
use url::Url;

use self::draft::Draft;
pub(crate) use self::http::MAX_BATCH;
pub(crate) use self::lookup::MAX_CONCURRENCY;
pub use self::references::References;
use self::section::{Reader, Section};
pub use self::settings::MAX_PARALLELISM;
use self::settings::Settings;
pub(crate) use self::source::MAX_GUEST_PARTITIONS;
pub use self::source::MAX_PARTITIONS;
use crate::names;
use crate::{
    BucketPath, Database, Fault, GivenTable, Guest, Kind, Language, Limits, Object, Patterns, Plan,
    Problem, SchemaUse, Serialization, Topic,
};

pub const MAX_JOB_FILE_BYTES: usize = 1 << 20;
const MAX_SECTIONS: usize = 1000;

/// What a job file refers to. `check` and `run` use the same one, so they cannot drift apart.
pub trait Surroundings {
    fn variable(&self, name: &str) -> Option<String>;

    /// Where a path in the job file leads.
    fn resolve(&self, path: &str) -> PathBuf;

    fn is_folder(&self, _path: &str) -> bool {
        false
    }

    /// Where the component is that the job file calls `name`.
    fn component(&self, name: &str) -> PathBuf {
        self.resolve(name)
    }

    /// The text of the schema's file that the job calls `name`.
    fn read_schema(&self, name: &str) -> Result<String, Problem>;

    /// Whether the schema compiles, and has the type and the columns that are asked for.
    fn check_serialization(&self, _own: &Serialization, _usage: SchemaUse) -> Result<(), Problem> {
        Ok(())
    }

    /// The most that `[limits]` may ask for.
    fn ceilings(&self) -> Option<Limits> {
        None
    }

    /// Whether the job may use the topic and its brokers.
    fn check_topic(&self, _topic: &Topic) -> Result<(), Problem> {
        Ok(())
    }

    /// Whether the job may call that server.
    fn check_url(&self, _url: &Url) -> Result<(), Problem> {
        Ok(())
    }

    fn check_database(&self, _database: &Database) -> Result<(), Problem> {
        Ok(())
    }

    /// Whether the job may use that path, with the keys that it gives.
    fn check_bucket(&self, _path: &BucketPath) -> Result<(), Problem> {
        Ok(())
    }

    /// The objects that the paths name, which are all in one bucket.
    fn find_objects(&self, _paths: &[BucketPath]) -> Result<Vec<Object>, Problem> {
        Ok(Vec::new())
    }

    /// Whether a source that follows `path` would read an object with this key. It fails if that is no valid glob.
    fn would_follow_object(&self, _path: &BucketPath, _key: &str) -> Result<bool, Problem> {
        Ok(false)
    }

    /// The readable files that a path or glob names, each with what messages should call it. If they
    /// are to be followed, there may be none yet.
    fn find_inputs(&self, pattern: &str, follows: bool) -> Result<Vec<(String, PathBuf)>, Problem>;

    /// Whether a source that follows `patterns` would read a file at `path`.
    fn would_follow(&self, patterns: &Patterns, path: &Path) -> bool;

    fn check_kafka_property(&self, name: &str, value: &str) -> Result<(), Problem>;

    /// Whether a sink can write there, or with no path to standard output, without spoiling any of
    /// `taken`.
    fn check_output(&self, path: Option<&Path>, taken: &[&Path]) -> Result<(), Problem>;

    /// The interfaces of `plimsoll:guest` that the component implements.
    fn guest_interfaces(
        &self,
        guest: &Guest,
        limits: &Limits,
    ) -> Result<Vec<&'static str>, Problem>;

    /// Whether the component fits its role and accepts its config.
    fn check_guest(&self, guest: &Guest, limits: &Limits) -> Result<(), Problem>;
}

/// `default_name` names a job that has no `name`.
pub fn load(
    text: &str,
    language: Language,
    default_name: &str,
    surroundings: &dyn Surroundings,
) -> Result<Plan, Vec<Fault>> {
    if language == Language::Sql {
        return load_query(text, &[], default_name, surroundings);
    }
    let (document, errors) = DeTable::parse_recoverable(text);
    if !errors.is_empty() {
        return Err(syntax_faults(text, &errors));
    }
    reading(text, surroundings, |reader| {
        read_job(
            Section::new(reader, "the job file".into(), 0..0, document.get_ref()),
            default_name,
        )
    })
}

/// SQL, which may read tables that it does not declare.
pub fn load_query(
    text: &str,
    given: &[GivenTable],
    default_name: &str,
    surroundings: &dyn Surroundings,
) -> Result<Plan, Vec<Fault>> {
    let script = crate::sql::script(text, given).map_err(|fault| vec![fault])?;
    reading(text, surroundings, |reader| script::read(reader, script, given, default_name))
}

fn reading(
    text: &str,
    surroundings: &dyn Surroundings,
    read: impl FnOnce(&Reader) -> Option<Plan>,
) -> Result<Plan, Vec<Fault>> {
    let reader = Reader { text, surroundings, faults: RefCell::default() };
    let plan = read(&reader);
    let mut faults = reader.faults.take();
    faults.sort_by_key(|fault| fault.span.start);
    faults.dedup();
    plan.filter(|_| faults.is_empty()).ok_or(faults)
}

/// One slip can confuse the parser several times over, so each line gets one fault.
fn syntax_faults(text: &str, errors: &[toml::de::Error]) -> Vec<Fault> {
    const MOST_SHOWN: usize = 20;
    let fault = |error: &toml::de::Error| Fault {
        span: error.span().unwrap_or_default(),
        problem: Problem::new(
            error.message(),
            "a job file is TOML: text goes in quotes, and each key appears once",
        ),
    };
    let mut faults: Vec<_> = errors.iter().take(MOST_SHOWN).map(fault).collect();
    faults.sort_by_key(|fault| fault.span.start);
    faults.dedup_by_key(|fault| {
        text.bytes().take(fault.span.start).filter(|&byte| byte == b'\n').count()
    });
    faults
}

fn read_job(mut top: Section, default_name: &str) -> Option<Plan> {
    let reader = top.reader;
    let sources =
        named_sections(&mut top, "sources", Some("type = \"file\" and path = \"events.jsonl\""));
    let operators = named_sections(&mut top, "operators", None);
    let functions = named_sections(&mut top, "functions", None);
    let sinks = named_sections(&mut top, "sinks", Some("type = \"stdout\" and input = \"STEP\""));
    let mut settings = Settings::read(&mut top, default_name);
    top.finish();
    // Without a group that is too large, each mention of its names would be a false fault.
    let (sources, operators, functions, sinks) = (sources?, operators?, functions?, sinks?);
    functions.into_iter().for_each(|(name, section)| functions::read(&mut settings, name, section));

    let mut drafts = source::read_all(sources, &mut settings);
    drafts.extend(
        operators.into_iter().flat_map(|(name, section)| read_operator(name, section, &settings)),
    );
    let sinks = sink::read_all(reader, sinks, &drafts, &settings);
    graph::connect(reader, settings, drafts, sinks)
}

/// The tables under `[group.NAME]`. With `example`, there must be at least one. `None` if there are too many.
fn named_sections<'a>(
    top: &mut Section<'a>,
    group: &'static str,
    example: Option<&str>,
) -> Option<Vec<(String, Section<'a>)>> {
    let reader = top.reader;
    let is_empty = top
        .value(group)
        .is_none_or(|value| value.get_ref().as_table().is_some_and(DeTable::is_empty));
    if let Some(example) = example.filter(|_| is_empty) {
        top.fault(
            group,
            format!("the job has no {group}"),
            format!("add [{group}.NAME] with {example}"),
        );
    }
    let tables: Vec<_> = top.get(group, Reader::table).into_iter().flatten().collect();
    if tables.len() > MAX_SECTIONS {
        top.fault(
            group,
            format!("the job has more than {MAX_SECTIONS} {group}"),
            "split it into several jobs",
        );
        return None;
    }
    let sections = tables.into_iter().filter_map(|(key, value)| {
        let name = key.get_ref().to_string();
        let Some(table) = value.get_ref().as_table() else {
            let problem = Problem::new(
                format!("`{name}` stands directly under [{group}]"),
                format!("each needs a name: write [{group}.NAME]"),
            );
            return reader.report(key.span(), problem);
        };
        if !names::is_name(&name) {
            reader.fault(key.span(), format!("{name:?} cannot be a name"), names::NAME_FORM);
        }
        let section = Section::new(reader, format!("[{group}.{name}]"), key.span(), table);
        Some((name, section))
    });
    Some(sections.collect())
}

/// A `sql` step may become several.
fn read_operator(name: String, mut section: Section, settings: &Settings) -> Vec<Draft> {
    type Read = fn(&mut Section, &Settings, &mut Draft) -> Option<Kind>;
    let types: [(&str, Option<Read>); 8] = [
        ("timestamps", Some(timestamps::read)),
        ("window", Some(window::read)),
        ("process", Some(keyed::read_process)),
        ("join", Some(keyed::read_join)),
        ("dedupe", Some(keyed::read_dedupe)),
        ("map", Some(map::read)),
        ("lookup", Some(lookup::read)),
        ("sql", None),
    ];
    let mut draft = Draft::new(name, &mut section);
    let Some(read) = section.required_choice("type", &types) else {
        section.abandon();
        return vec![draft];
    };
    draft.know_outputs(&[]);
    let drafts = match read {
        Some(read) => {
            draft.kind = read(&mut section, settings, &mut draft);
            vec![draft]
        }
        None => sql_step::read(&mut section, settings, draft),
    };
    section.finish();
    drafts
}
