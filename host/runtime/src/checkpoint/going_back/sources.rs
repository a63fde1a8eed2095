//! Whether each source can still give the input since a savepoint.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, anyhow};
use plimsoll_connectors::input::{FollowedFile, Position, count_gone_objects, missing_file};
use plimsoll_connectors::kafka::Watch;
use plimsoll_connectors::postgres::{self, Slot};
use plimsoll_connectors::queue::QueuePosition;
use plimsoll_plan::{FollowedObjects, KafkaSource, Kind, PostgresSource, Sink, Source, Step};

use crate::checkpoint::compatibility::{self, check_file};
use crate::checkpoint::format::{Manifest, ReadFile};
use crate::checkpoint::former_files::{deletion_test, files_of};
use crate::checkpoint::going_back::GoingBack;
use crate::log::printable;

/// Gives the `http` sources that are not to go back the place where they stand now. Returns notes.
pub(super) fn fit(
    GoingBack { job, options, .. }: &GoingBack,
    manifest: &mut Manifest,
    present: Option<&Manifest>,
    is_rewind: bool,
) -> Vec<String> {
    let mut notes = Vec::new();
    for partition in &mut manifest.partitions {
        let source = &partition.source;
        match partition.position {
            Some(Position::Posted(_)) if !is_rewind || options.drop_state.contains(source) => {
                let mut places = present.into_iter().flat_map(Manifest::places);
                partition.position =
                    places.find(|(name, _)| name == source).map(|(_, now)| Position::Posted(now));
                if is_rewind {
                    notes.push(format!(
                        "source `{}` does not read its posts since then again",
                        printable(source)
                    ));
                }
            }
            _ => {}
        }
    }
    for (name, source) in job.plan.sources() {
        if manifest.steps.iter().all(|step| step.name != name) {
            notes.push(format!(
                "source `{name}` is newer than that point, and starts as in a deploy that adds it"
            ));
        } else if matches!(source, Source::Stdin(_)) {
            notes.push(format!(
                "source `{name}` cannot read standard input again, and takes what comes next"
            ));
        }
    }
    notes
}

/// `manifest` is without the state that is dropped.
pub(super) fn check(
    going: &GoingBack,
    manifest: &Manifest,
    present: Option<&Manifest>,
    is_rewind: bool,
) -> Result<()> {
    compatibility::check_inputs(manifest, going.job)?;
    for step @ Step { name, kind, .. } in &going.job.plan.steps {
        let partitions = manifest.partitions.iter().filter(|partition| partition.source == *name);
        let position = partitions.clone().find_map(|partition| partition.position.as_ref());
        let gone = match (kind, position) {
            (Kind::Source(_), Some(&Position::Posted(place))) if is_rewind => {
                posts_gone(going, name, place)
            }
            (Kind::Source(Source::Kafka(source)), Some(_)) => {
                let offsets = partitions.filter_map(|saved| match saved.position {
                    Some(Position::Kafka(offsets)) => Some((saved.index?, offsets)),
                    _ => None,
                });
                // A source that may skip lost messages in an outage must not skip them here.
                let strict = KafkaSource { skips_to: None, ..KafkaSource::clone(source) };
                let watch =
                    Watch::open(&strict, Some(&offsets.collect::<Vec<_>>()), false, going.patience);
                watch.err().map(|cause| {
                    let cause = cause.to_string();
                    let remedy = format!("go back to a later point, or read the topic from `start` with --drop-state {name}");
                    format!("{}\n  {remedy}", cause.lines().next().unwrap_or_default())
                })
            }
            (Kind::Source(Source::Postgres(source, _)), position) => changes_gone(
                going,
                (name, source),
                &manifest.identity,
                position,
                present,
                is_rewind,
            )?,
            (Kind::Source(Source::Followed(..)), _) => {
                followed_files_gone(going, step, manifest, present.filter(|_| is_rewind))
            }
            (Kind::Source(Source::FollowedObjects(source, _)), _) => match present {
                Some(present) if is_rewind && partitions.count() > 0 => {
                    objects_gone(going, (name, source), [manifest, present])?
                }
                _ => None,
            },
            (Kind::Source(Source::Bytes(_)), _) => present
                .filter(|_| is_rewind && partitions.count() > 0)
                .and_then(|present| files_gone(going, name, manifest, present)),
            _ => None,
        };
        gone.map_or(Ok(()), |gone| {
            Err(anyhow!("source `{name}` cannot go on from that point: {gone}"))
        })?;
    }
    Ok(())
}

fn posts_gone(going: &GoingBack, name: &str, place: QueuePosition) -> Option<String> {
    let queue = going.queues?.get(name);
    (!queue.is_some_and(|queue| queue.has_posts_from(place))).then(|| format!(
        "the posts since have been deleted\n  go back to a later point, or take the state without those posts with --drop-state {name}; `retain` under [checkpoint] keeps posts"
    ))
}

fn changes_gone(
    GoingBack { job, patience, .. }: &GoingBack,
    (name, source): (&str, &PostgresSource),
    identity: &str,
    position: Option<&Position>,
    present: Option<&Manifest>,
    is_rewind: bool,
) -> Result<Option<String>> {
    let Some(replication) = &source.replication else { return Ok(None) };
    let access = job.access(patience, Default::default());
    let slot = Slot::new(replication, identity, name, false);
    let start = || {
        postgres::slot_start(source, &slot, &access)
            .map_err(|problem| anyhow!("source `{name}`: {problem}"))
    };
    let is_own = || {
        let mut reads =
            present.iter().flat_map(|own| &own.steps).filter_map(|own| own.shape.reads.as_ref());
        reads.any(|reads| reads.ends_with(&format!(" in slot `{}`", slot.name)))
    };
    let anew = format!("read the table anew with --drop-state {name}");
    Ok(match position {
        Some(Position::Table(position)) if position.has_begun() && is_rewind => {
            start()?.is_none_or(|start| start > position.lsn).then(|| {
                format!("its slot `{}` has confirmed the changes since, and the server has dropped them\n  {anew}", slot.name)
            })
        }
        Some(Position::Table(position)) if position.has_begun() => {
            Some(format!("the changes since are in the slot of the job whose savepoint it is\n  {anew}"))
        }
        // A source that starts anew would drop or consume the slot that it finds.
        _ if replication.slot.is_some() && !is_own() => start()?.map(|_| {
            format!("the slot `{}` exists, and may be that of the job whose savepoint it is\n  name another slot, or none", slot.name)
        }),
        _ => None,
    })
}

/// The savepoint knows only the bytes that had been read by then. The newest checkpoint knows those that came after.
fn files_gone(
    GoingBack { job, .. }: &GoingBack,
    source: &str,
    manifest: &Manifest,
    present: &Manifest,
) -> Option<String> {
    let done = manifest.partitions.iter().filter(|own| own.source == source && own.has_ended);
    let mut done: HashSet<_> = done.map(|own| &own.name).collect();
    let feeds: HashMap<_, _> = files_of(job, source).map(|each| (&each.name, &each.feed)).collect();
    let is_deleted = deletion_test(job, source);
    let former = present.files_left_since(source, manifest.number);
    // Only the first file of a name is the one that had been read by then.
    let mut read = former.chain(present.read_files(source)).filter(|own| !done.remove(&own.name));
    read.find_map(|ReadFile { name, position, .. }| {
        let what = match feeds.get(&name) {
            Some(feed) => check_file(&job.root, feed, &position).err()?.to_string(),
            None => is_deleted(&name).then(|| "has been deleted".into())?,
        };
        Some(format!(
            "{} {what}\n  put the file back, or read the files that are there from their start with --drop-state {source}",
            printable(&name)
        ))
    })
}

fn objects_gone(
    GoingBack { job, patience, .. }: &GoingBack,
    (name, source): (&str, &FollowedObjects),
    manifests: [&Manifest; 2],
) -> Result<Option<String>> {
    let positions = manifests.map(|manifest| {
        let partition = manifest.partitions.iter().find(|own| own.source == name);
        match partition.and_then(|own| own.position.clone()) {
            Some(Position::Objects(position)) => *position,
            _ => Default::default(),
        }
    });
    let missing = count_gone_objects(source, &job.access(patience, Default::default()), positions)
        .map_err(|problem| anyhow!("source `{name}`: {problem}"))?;
    Ok((missing > 0).then(|| format!(
        "the bucket no longer has {missing} of the objects that were read since\n  put them back as they were, or read the objects that are there from their start with --drop-state {name}"
    )))
}

fn followed_files_gone(
    GoingBack { job, .. }: &GoingBack,
    Step { name, kind, .. }: &Step,
    manifest: &Manifest,
    present: Option<&Manifest>,
) -> Option<String> {
    let Kind::Source(Source::Followed(patterns, decoding)) = kind else { return None };
    fn followed_in<'m>(manifest: &'m Manifest, source: &str) -> Option<&'m [FollowedFile]> {
        manifest.steps.iter().find(|step| step.name == source)?.files.as_deref()
    }
    let saved = followed_in(manifest, name)?;
    let outputs: Vec<_> =
        job.plan.sinks.iter().filter_map(Sink::path).map(Path::to_owned).collect();
    let present = present.and_then(|present| followed_in(present, name)).unwrap_or_default();
    let place = (&job.root, job.plan.limits.record);
    let path = missing_file((patterns, decoding), place, &outputs, saved, present)?;
    Some(format!(
        "{} has been rotated away or deleted, with any lines since\n  put the file back under a name that the source follows, or read the files that are left from their start with --drop-state {name}",
        printable(&path)
    ))
}
