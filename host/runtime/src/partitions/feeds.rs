//! What one worker keeps for a source as a whole: its followed files, or its client of a topic.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use plimsoll_connectors::Waker;
use plimsoll_connectors::input::{
    self, FollowedFile, Follower, Position, ReadOptions, Reader, SourceTypes,
};
use plimsoll_connectors::kafka::Consumer;
use plimsoll_connectors::postgres;
use plimsoll_plan::{ColumnTypes, Decoding, Feed, Kind, Partition, Sink, Source, Step};
use serde::{Deserialize, Serialize};

use crate::checkpoint::Resume;
use crate::context::{Context, OpenContext};
use crate::partitions::visits::NoReader;
use crate::stream::uses_of_source;

/// With more partitions than this, files are closed between reads.
const MAX_OPEN_FILES: usize = 64;

/// A partition that has come while the job runs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Found {
    pub source: usize,
    /// In a topic.
    pub index: Option<i32>,
    pub name: String,
}

impl Found {
    pub fn partition(&self) -> Partition {
        let feed = self.index.map_or(Feed::Followed, |index| Feed::Kafka { index });
        Partition { source: self.source, name: self.name.clone(), feed }
    }
}

/// The maps are by the source's step.
pub(super) struct Feeds {
    context: Context,
    options: ReadOptions,
    /// The plan's, with the types that columns have had so far.
    decodings: BTreeMap<usize, Arc<Decoding>>,
    followers: BTreeMap<usize, Follower>,
    consumers: BTreeMap<usize, Consumer>,
    /// On the first worker, how many partitions of each live topic have been found.
    topic_sizes: BTreeMap<usize, i32>,
    /// What the other workers have not been told of.
    pub found: Vec<Found>,
    has_looked: bool,
}

impl Feeds {
    pub fn new(OpenContext { context, resume }: OpenContext, waker: Waker) -> Self {
        let plan = context.plan();
        let options = ReadOptions {
            root: context.root().clone(),
            max_record: plan.limits.record,
            keep_open: plan.partitions.len() <= MAX_OPEN_FILES,
            is_resumable: context.stores_checkpoints(),
            waker,
            bytes_read: context.options().progress.bytes.clone(),
        };
        let decodings = plan.steps.iter().enumerate().filter_map(|(index, step)| {
            let decoding = step.kind.decoding()?;
            let types = resume.map(|resume| saved_types(context, resume, step, decoding));
            let decoding = Decoding { uses: uses_of_source(plan, index), ..decoding.clone() };
            Some((index, types.unwrap_or_default().bind(&decoding)))
        });
        let decodings: BTreeMap<_, _> = decodings.collect();
        let is_own = |(index, _): &(usize, &Step)| context.worker_for(*index) == context.worker;
        let own = plan.steps.iter().enumerate().filter(is_own);
        let followers = own.filter(|_| context.replay().is_none()).filter_map(|(index, step)| {
            let Kind::Source(Source::Followed(patterns, _)) = &step.kind else {
                return None;
            };
            let decoding = decodings.get(&index)?;
            let saved = resume.and_then(|resume| resume.step(step)?.files.as_deref());
            let outputs = plan.sinks.iter().filter_map(Sink::path).map(Path::to_owned).collect();
            let warn = context.shared.patience.warn.clone();
            Some((
                index,
                Follower::new((patterns, decoding), options.clone(), outputs, warn, saved),
            ))
        });
        let is_watched = |step: usize| {
            context.worker == 0
                && matches!(&plan.steps[step].kind, Kind::Source(source) if source.is_live())
        };
        let topics = context.watches().filter(|(step, _)| is_watched(*step));
        Self {
            context: context.clone(),
            followers: followers.collect(),
            decodings,
            options,
            has_looked: false,
            consumers: BTreeMap::new(),
            topic_sizes: topics.map(|(step, watch)| (step, watch.starts.len() as i32)).collect(),
            found: Vec::new(),
        }
    }

    /// `None` for a source function's partition.
    pub fn reader(
        &mut self,
        partition: &Partition,
        position: Option<&Position>,
    ) -> Result<Option<Box<dyn Reader>>> {
        let (source, step) = (partition.source, &self.context.plan().steps[partition.source]);
        let watch = self.context.watches().find(|(step, _)| *step == source);
        let reader = match (&step.kind, &partition.feed, watch) {
            _ if self.context.replay().is_some() => {
                return Ok(Some(Box::new(NoReader::new(self.context.plan(), partition))));
            }
            (Kind::Source(Source::Datagen(datagen)), ..) => {
                Some(input::generate(&step.name, datagen, self.options.max_record, position))
            }
            (_, Feed::Object(object), _) => {
                let bucket = self.context.shared.connections.buckets[source].as_ref();
                bucket.zip(self.decodings.get(&source)).map(|(bucket, decoding)| {
                    input::open_object(
                        bucket.file(object),
                        decoding,
                        self.options.clone(),
                        position,
                    )
                })
            }
            // It takes the rows out of each object by itself.
            (Kind::Source(Source::FollowedObjects(objects, _)), ..) => {
                let (access, options) =
                    (self.context.shared.connections.access[source].clone(), self.options.clone());
                let decoding = self.decodings.get(&source);
                return decoding
                    .map(|own| input::follow_objects(objects, own, access, options, position))
                    .transpose();
            }
            (Kind::Source(Source::Bytes(_) | Source::Stdin(_)), ..) => {
                let decoding = self.decodings.get(&source);
                decoding.map(|decoding| {
                    input::open(partition, decoding, self.options.clone(), position)
                })
            }
            (Kind::Source(Source::Postgres(table, _)), ..) => {
                let connections = &self.context.shared.connections;
                let (slot, access) =
                    (connections.slots[source].clone(), connections.access[source].clone());
                Some(postgres::read_table(table, slot, position, access, &self.options)?)
            }
            (_, &Feed::Kafka { index }, Some((_, watch))) => {
                let failed = |cause| anyhow!("source `{}`: {cause}", step.name);
                let ReadOptions { waker, max_record, .. } = &self.options;
                let consumer = match self.consumers.entry(source) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(
                        Consumer::new(
                            watch,
                            &self.context.shared.connections.access[source],
                            waker.clone(),
                            *max_record,
                        )
                        .map_err(failed)?,
                    ),
                };
                Some(
                    consumer
                        .reader(index, watch.starts.get(index as usize).copied())
                        .map_err(failed)?,
                )
            }
            (_, Feed::Posted, _) => {
                let place =
                    if let Some(&Position::Posted(place)) = position { Some(place) } else { None };
                let ReadOptions { waker, max_record, .. } = self.options.clone();
                let queue =
                    self.context.hosting().and_then(|hosting| hosting.queues.get(&step.name));
                queue.map(|queue| {
                    queue.reader(
                        place,
                        max_record,
                        waker,
                        self.context.shared.patience.warn.clone(),
                    )
                })
            }
            _ => self.followers.get(&source).map(|follower| follower.reader(&partition.name)),
        };
        let unwrapping = match &step.kind {
            Kind::Source(Source::Postgres(_, unwrapping)) => unwrapping.as_ref(),
            kind => kind.decoding().and_then(|own| own.unwrapping.as_ref()),
        };
        let Some(unwrapping) = unwrapping else {
            return Ok(reader);
        };
        Ok(reader.map(|reader| input::unwrapped(reader, unwrapping, &partition.name)))
    }

    /// Looks for new partitions. Returns how soon it must be called again.
    pub fn tend(&mut self) -> Result<Option<Duration>> {
        self.consumers.values().try_for_each(Consumer::serve)?;
        let known = self.found.len();
        for (&source, follower) in &self.followers {
            self.found.extend(follower.scan().into_iter().map(|name| Found {
                source,
                index: None,
                name,
            }));
            self.context.monitor().inspect(|monitor| {
                monitor.note_files(source, !follower.has_no_file(), follower.unreadable())
            });
        }
        for (source, watch) in self.context.watches() {
            let Some(size) = self.topic_sizes.get_mut(&source) else { continue };
            let now = watch.partitions();
            for index in std::mem::replace(size, now)..now {
                let name = watch.source.partition(source, index).name;
                self.found.push(Found { source, index: Some(index), name });
            }
        }
        // A drain takes on only those that there are when it begins.
        if std::mem::replace(&mut self.has_looked, true) && self.context.drains() {
            self.found.truncate(known);
        }
        Ok(self.followers.values().map(Follower::time_until_scan).min())
    }

    /// A table that declares its types has none to keep.
    pub fn types(&self) -> Vec<(usize, SourceTypes)> {
        let steps = &self.context.plan().steps;
        let settles = |source: usize| {
            steps[source]
                .kind
                .decoding()
                .is_some_and(|own| !matches!(own.types, ColumnTypes::Mixed))
        };
        let own = self.decodings.iter().filter(|(source, _)| settles(**source));
        let types = own.map(|(&source, decoding)| (source, SourceTypes::of(decoding)));
        types.filter(|(_, types)| !types.is_empty()).collect()
    }

    pub fn save(&self) -> Vec<(usize, Vec<FollowedFile>)> {
        self.followers.iter().map(|(&source, follower)| (source, follower.save())).collect()
    }
}

fn saved_types(
    context: &Context,
    resume: &Resume,
    source: &Step,
    decoding: &Decoding,
) -> SourceTypes {
    if let Some(types) = resume.step(source).and_then(|saved| saved.types.clone()) {
        return types;
    }
    let followed = resume.step(source).and_then(|saved| saved.files.as_deref());
    let positions: Vec<_> =
        resume.partitions_of(source).filter_map(|saved| saved.position.as_ref()).collect();
    let types = SourceTypes::of_files(decoding, &positions, followed.unwrap_or_default());
    if resume.checkpoint.version == 1
        && context.worker == 0
        && !types.is_empty()
        && !decoding.is_declared
    {
        context.warn(&format!(
            "source `{}` goes on taking each cell by itself, in new files too, as the checkpoint's keys were typed that way\n  list identifiers and codes under `text`, or start over with --fresh to give each column one type",
            source.name
        ));
    }
    // Version 1 took each cell by itself, and names no columns of a pipe or of files that have gone.
    let has_piped =
        positions.iter().any(|position| matches!(position, Position::Pipe { lines: 1.., .. }));
    let is_unnamed = has_piped || (followed.is_some() && types.is_empty());
    if resume.checkpoint.version == 1 && is_unnamed { SourceTypes::mixed() } else { types }
}
