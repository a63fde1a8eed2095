//! `[sources.NAME]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_time::Duration;

use crate::job_file::draft::Draft;
use crate::job_file::section::{Reader, Section};
use crate::job_file::settings::Settings;
use crate::job_file::{bucket, decoding, guest, kafka, postgres, serialization};
use crate::{
    BucketPath, Clock, ColumnTypes, DEFAULT_PARTITION, Decoding, Feed, FollowedObjects, Format,
    Kind, Metadata, Patterns, Role, Source, Unwrapping,
};

pub const MAX_PARTITIONS: usize = 100_000;
pub(crate) const MAX_GUEST_PARTITIONS: usize = 1024;

/// How often a followed bucket is listed. Stores charge for each listing.
const USUAL_LISTING: Duration = Duration(1000);

/// Also decides the job's clock, and whether it is live.
pub(super) fn read_all(sections: Vec<(String, Section)>, settings: &mut Settings) -> Vec<Draft> {
    type Read = fn(&mut Section, &mut Settings, &mut Draft) -> Option<Source>;
    let types: [(&str, Read); 6] = [
        ("file", read_files),
        ("stdin", read_stdin),
        ("component", read_guest),
        ("kafka", read_kafka),
        ("postgres", read_table),
        ("http", read_posts),
    ];
    if sections.iter().any(|(_, section)| section.mentions("arrival")) {
        settings.clock = Clock::Replay;
    }
    let read = |(name, mut section): (String, Section)| {
        let mut draft = Draft::of_source(name, &mut section);
        match section.required_choice("type", &types) {
            Some(read) => {
                draft.know_outputs(&[]);
                draft.kind = read(&mut section, settings, &mut draft).map(Kind::Source);
                section.finish();
            }
            None => section.abandon(),
        }
        draft
    };
    sections.into_iter().map(read).collect()
}

fn read_stdin(section: &mut Section, settings: &mut Settings, draft: &mut Draft) -> Option<Source> {
    if std::mem::replace(&mut settings.reads_stdin, true) {
        section.fault(
            "type",
            "two sources read standard input",
            "keep one; any number of steps can read it",
        );
    }
    draft.partitions = vec![("stdin".into(), Feed::Stdin)];
    let decoding = read_decoding(section, settings.clock, ColumnTypes::OfFirstRows);
    decoding::refuse_parquet(
        section,
        decoding.format,
        "standard input",
        "save it, and name the file",
    );
    Some(Source::Stdin(decoding))
}

fn refuse_replay(section: &mut Section, settings: &Settings, what: &str) {
    if settings.clock == Clock::Replay {
        let key = if section.has("arrival") { "arrival" } else { "type" };
        section.fault(
            key,
            format!("{what} runs on the wall clock, and `arrival` makes this job a replay"),
            "remove `arrival`, or write the source's records to a file and replay that",
        );
    }
}

fn read_guest(section: &mut Section, settings: &mut Settings, draft: &mut Draft) -> Option<Source> {
    let count = section.count("partitions", MAX_GUEST_PARTITIONS, "a source", "partitions");
    let count = count.unwrap_or(1) as u32;
    let partition = |index| (format!("{}/{index}", draft.name), Feed::Guest { index, count });
    draft.partitions = (0..count).map(partition).collect();
    (draft.sends_watermarks, draft.gives_timestamps) = (true, true);
    refuse_replay(section, settings, "a source function");
    section.require("component", "\"source.wasm\"");
    guest::read(section, Role::Source, settings).map(Source::Guest)
}

fn read_kafka(section: &mut Section, settings: &mut Settings, draft: &mut Draft) -> Option<Source> {
    refuse_replay(section, settings, "a Kafka source");
    settings.is_live |= !section.has("end");
    draft.gives_timestamps = true;
    kafka::read_source(section, settings).map(Source::Kafka)
}

fn read_table(section: &mut Section, settings: &mut Settings, draft: &mut Draft) -> Option<Source> {
    refuse_replay(section, settings, "a PostgreSQL source");
    draft.partitions = vec![(draft.name.clone(), Feed::Table)];
    let source = Source::Postgres(postgres::read_source(section)?.into(), None);
    settings.is_live |= source.is_live();
    Some(source)
}

fn read_posts(section: &mut Section, settings: &mut Settings, draft: &mut Draft) -> Option<Source> {
    refuse_replay(section, settings, "an `http` source");
    settings.is_live = true;
    draft.partitions = vec![(draft.name.clone(), Feed::Posted)];
    Some(Source::Posted)
}

fn read_files(section: &mut Section, settings: &mut Settings, draft: &mut Draft) -> Option<Source> {
    let reader = section.reader;
    let follows = section.get("follow", Reader::boolean).unwrap_or(false);
    let patterns = section.require("path", "\"events/*.jsonl\"").get("path", Reader::texts);
    let patterns = patterns.unwrap_or_default();
    if let Some(paths) = bucket::read_paths(section, &patterns) {
        return read_objects(section, settings, draft, paths, follows);
    }
    section.refuse(&["list_every"], "unless a bucket is followed");
    let whole = |(path, span): (String, _)| {
        let folder = path.trim_end_matches('/');
        let is_folder = path.ends_with('/') || reader.surroundings.is_folder(&path);
        (if is_folder && !folder.is_empty() { format!("{folder}/**") } else { path }, span)
    };
    let (patterns, mut files) = (Vec::from_iter(patterns.into_iter().map(whole)), BTreeMap::new());
    for (pattern, span) in &patterns {
        let found = reader.accept(span.clone(), reader.surroundings.find_inputs(pattern, follows));
        files.extend(found.into_iter().flatten().map(|(name, path)| (path, name)));
    }
    refuse_too_many(section, files.len());
    if follows {
        settings.is_live = true;
        refuse_replay(section, settings, "a followed file");
        let globs = patterns.into_iter().map(|(pattern, _)| pattern).collect();
        let patterns = Patterns { folder: reader.surroundings.resolve(""), globs };
        let decoding = read_file_decoding(section, Clock::Wall, ColumnTypes::OfFirstRows);
        let mut named = patterns.globs.iter().filter_map(|glob| Format::of_file_name(glob));
        let format = decoding.format.or_else(|| named.find(|format| *format == Format::Parquet));
        let remedy = "read the files that are there now, and run the job again for later ones";
        decoding::refuse_parquet(section, format, "a file that is followed", remedy);
        return Some(Source::Followed(patterns, decoding));
    }
    draft.partitions = files.into_iter().map(|(path, name)| (name, Feed::File(path))).collect();
    draft.partitions.sort_by(|a, b| a.0.cmp(&b.0));
    let paths = draft.partitions.iter().filter_map(|(_, feed)| Some(feed.path()?.into()));
    let types = match draft.partitions.len() {
        1 => ColumnTypes::OfFirstRows,
        _ => ColumnTypes::OfFiles(paths.collect(), Arc::default()),
    };
    Some(Source::Bytes(read_file_decoding(section, settings.clock, types)))
}

fn refuse_too_many(section: &Section, files: usize) {
    if files > MAX_PARTITIONS {
        let cause = format!("more than {MAX_PARTITIONS} files match");
        section.fault("path", cause, "join small files into larger ones");
    }
}

fn read_objects(
    section: &mut Section,
    settings: &mut Settings,
    draft: &mut Draft,
    paths: Vec<BucketPath>,
    follows: bool,
) -> Option<Source> {
    let (reader, span) = (section.reader, section.span_of("path"));
    if follows {
        settings.is_live = true;
        refuse_replay(section, settings, "a followed bucket");
        let are_globs = paths
            .iter()
            .try_for_each(|path| reader.surroundings.would_follow_object(path, "").map(drop));
        reader.accept(span, are_globs);
        let every = section.get("list_every", Reader::positive_duration).unwrap_or(USUAL_LISTING);
        draft.partitions = vec![(draft.name.clone(), Feed::FollowedObjects)];
        let decoding = read_file_decoding(section, Clock::Wall, ColumnTypes::OfFirstRows);
        return Some(Source::FollowedObjects(FollowedObjects { paths, every }.into(), decoding));
    }
    section.refuse(&["list_every"], "unless a bucket is followed");
    let found = reader.accept(span, reader.surroundings.find_objects(&paths)).unwrap_or_default();
    let objects: BTreeMap<_, _> =
        found.into_iter().map(|object| (object.path.to_string(), object)).collect();
    refuse_too_many(section, objects.len());
    draft.partitions =
        objects.into_iter().map(|(name, object)| (name, Feed::Object(object.into()))).collect();
    let types = match draft.partitions.len() {
        1 => ColumnTypes::OfFirstRows,
        _ => ColumnTypes::OfFiles(Arc::default(), Arc::default()),
    };
    Some(Source::Bytes(read_file_decoding(section, settings.clock, types)))
}

/// With the fields that the names of a file's folders have.
fn read_file_decoding(section: &mut Section, clock: Clock, types: ColumnTypes) -> Arc<Decoding> {
    let mut decoding = read_decoding(section, clock, types);
    if let Some(names) = section.get("partition_by", Reader::texts) {
        let folder = Metadata::Folder { is_text: true, default_name: DEFAULT_PARTITION.into() };
        // A sink's list may be given as it is.
        let name = |text: &str| text.split('=').next().unwrap_or(text).trim().to_owned();
        let mut metadata = Vec::new();
        for (text, span) in names {
            let field = (name(&text), folder.clone());
            if metadata.contains(&field) {
                section.reader.fault(span, format!("`{}` comes twice", field.0), "remove one");
            }
            metadata.push(field);
        }
        Arc::make_mut(&mut decoding).unwrapping =
            Some(Unwrapping { metadata, keeps_own_fields: true, ..Unwrapping::default() }.into());
    }
    decoding
}

fn read_decoding(section: &mut Section, clock: Clock, types: ColumnTypes) -> Arc<Decoding> {
    let mut decoding = decoding::read(section);
    decoding.serialization = serialization::read_for_source(section, &mut decoding, None);
    if clock == Clock::Replay && !section.has("arrival") {
        section.fault(
            "arrival",
            format!("{} has no `arrival`, but another source has", section.title),
            "a job has one clock: give `arrival` to every source, or to none",
        );
    }
    Arc::new(Decoding { arrival: section.get("arrival", Reader::text), types, ..decoding })
}
