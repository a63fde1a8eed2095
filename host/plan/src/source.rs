//! Where a plan's records come from.

mod datagen;
mod unwrapping;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use plimsoll_batch::RowKind;
use plimsoll_time::Duration;

pub use self::datagen::{Datagen, Generated, GeneratedValues};
pub(crate) use self::unwrapping::MetadataColumn;
pub use self::unwrapping::{Changes, KeyColumns, Metadata, Unwrapping};
use crate::{BucketPath, Decoding, Guest, KafkaSource, Object, PostgresSource};

#[derive(Clone, Debug)]
pub enum Source {
    /// Files or objects that are read once.
    Bytes(Arc<Decoding>),
    Stdin(Arc<Decoding>),
    Followed(Patterns, Arc<Decoding>),
    FollowedObjects(Arc<FollowedObjects>, Arc<Decoding>),
    Guest(Guest),
    Kafka(KafkaSource),
    /// For a SQL table, with how its rows are taken out of the changes.
    Postgres(Arc<PostgresSource>, Option<Arc<Unwrapping>>),
    /// Records that are posted to a host.
    Posted,
    Datagen(Arc<Datagen>),
}

/// When a source's files are read. Those that are not merged come first, whole and one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadOrder {
    /// Files without timestamps that are only broadcast or looked up.
    LookedUp,
    /// Several files of one changelog. A later one takes back rows of an earlier one.
    Changelog,
    Merged,
}

/// The files that a source follows.
#[derive(Clone, Debug)]
pub struct Patterns {
    /// The folder that the globs are relative to.
    pub folder: PathBuf,
    pub globs: Vec<String>,
}

/// The objects that a source follows, which are all in one bucket.
#[derive(Debug)]
pub struct FollowedObjects {
    pub paths: Vec<BucketPath>,
    /// How often they are listed.
    pub every: Duration,
}

impl FollowedObjects {
    fn described(&self) -> String {
        self.paths.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Debug)]
pub struct Partition {
    /// An index in the plan's steps.
    pub source: usize,
    /// What messages call it.
    pub name: String,
    pub feed: Feed,
}

/// Where a partition's records come from.
#[derive(Clone, Debug)]
pub enum Feed {
    File(PathBuf),
    Object(Arc<Object>),
    Stdin,
    /// Partition `index` of a source function's `count`.
    Guest {
        index: u32,
        count: u32,
    },
    /// Whichever file has the partition's name.
    Followed,
    /// Each new object in turn.
    FollowedObjects,
    Kafka {
        index: i32,
    },
    Table,
    Posted,
    Generated,
}

impl KafkaSource {
    /// The topic's partition `index`. `source` is the source's index among the steps.
    pub fn partition(&self, source: usize, index: i32) -> Partition {
        Partition {
            source,
            name: format!("{}/{index}", self.topic.name),
            feed: Feed::Kafka { index },
        }
    }
}

impl Feed {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            _ => None,
        }
    }

    /// What users call a position. Positions count from 1, and Kafka's offsets from 0.
    pub fn number(&self, position: u64) -> u64 {
        position.saturating_sub(matches!(self, Self::Kafka { .. }).into())
    }

    /// Such as "line 5".
    pub fn place(&self, position: u64) -> String {
        let unit = match self {
            Self::Guest { .. } | Self::Table | Self::Posted | Self::Generated => "record",
            Self::Kafka { .. } => "offset",
            Self::File(_)
            | Self::Object(_)
            | Self::Stdin
            | Self::Followed
            | Self::FollowedObjects => "line",
        };
        format!("{unit} {}", self.number(position))
    }
}

impl Source {
    /// As `type` in a job file.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Bytes(_) | Self::Followed(..) | Self::FollowedObjects(..) => "file",
            Self::Stdin(_) => "stdin",
            Self::Kafka(_) => "kafka",
            Self::Postgres(..) => "postgres",
            Self::Guest(_) => "component",
            Self::Posted => "http",
            Self::Datagen(_) => "datagen",
        }
    }

    /// How its partitions are read, as a checkpoint compares that.
    pub(crate) fn reads(&self) -> Option<String> {
        match self {
            Self::Followed(..) => Some("followed files".into()),
            Self::FollowedObjects(objects, _) => {
                Some(format!("new objects of `{}`", objects.described()))
            }
            Self::Kafka(kafka) => Some(format!("topic `{}`", kafka.topic.name)),
            Self::Postgres(source, _) => Some(source.reads()),
            _ => None,
        }
    }

    /// For `explain`.
    pub(crate) fn described<'p>(&self, partitions: impl Iterator<Item = &'p Partition>) -> String {
        const MOST_NAMED: usize = 3;
        let names: Vec<_> = partitions.map(|each| &*each.name).collect();
        match self {
            Self::Kafka(kafka) => format!("{:?}", kafka.topic),
            Self::Postgres(source, _) if source.replication.is_some() => {
                format!("{}, as it changes", source.table)
            }
            Self::Postgres(source, _) => source.table.to_string(),
            Self::Followed(patterns, _) => format!("{}, as they grow", patterns.globs.join(", ")),
            Self::FollowedObjects(objects, _) => {
                format!("{}, as objects come", objects.described())
            }
            Self::Posted => "what is posted".into(),
            Self::Datagen(datagen) => match datagen.rows {
                Some(1) => "one generated row".into(),
                Some(rows) => format!("{rows} generated rows"),
                None => "generated rows".into(),
            },
            _ if names.len() > MOST_NAMED => {
                format!("{} and {} more", names[..MOST_NAMED].join(", "), names.len() - MOST_NAMED)
            }
            _ => names.join(", "),
        }
    }

    /// Whether it has no end.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Followed(..) | Self::FollowedObjects(..) | Self::Posted => true,
            Self::Kafka(kafka) => kafka.end.is_none(),
            Self::Postgres(source, _) => source.replication.is_some(),
            Self::Datagen(datagen) => datagen.rows.is_none(),
            Self::Bytes(_) | Self::Stdin(_) | Self::Guest(_) => false,
        }
    }
}
