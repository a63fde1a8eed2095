//! Turns one partition into records.

mod bytes;
mod datagen;
mod file;
mod follow;
mod followed_objects;
mod inherited_types;
mod local_file;
mod objects_position;
mod parquet;
mod parquet_position;
mod pipe;
mod stream;
mod types;
pub(crate) mod unwrapping;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use plimsoll_formats::OpenRecord;
pub use plimsoll_formats::{Chunk, Columns, Entry, Envelope, recognise_log, without_colours};
use plimsoll_plan::Size;
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::datagen::generate;
pub use self::file::FilePosition;
pub use self::follow::{FollowedFile, Follower, missing_file};
pub use self::followed_objects::{count_gone_objects, follow_objects};
pub use self::inherited_types::inherited_types;
pub use self::objects_position::ObjectsPosition;
pub use self::parquet_position::ParquetPosition;
pub use self::stream::{Sample, open, open_object, sample, survey_objects};
pub use self::types::SourceTypes;
pub use self::unwrapping::unwrapped;
use crate::kafka::Offsets;
use crate::postgres::TablePosition;
use crate::{Root, Waker, queue};

pub enum Read {
    Records(Chunk),
    /// It has nothing just now.
    Silent,
    End,
}

/// What a read would find.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    Ready,
    /// Nothing yet, though there may be records on their way.
    Awaited,
    /// Nothing, as all that there is has been read.
    Exhausted,
}

/// Where a partition goes on from. Its serialized form is part of the checkpoint format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Position {
    File(Box<FilePosition>),
    /// A pipe cannot be read again, so this keeps the lines' numbers going. Generated rows are counted so too.
    Pipe {
        lines: u64,
        /// A record of several lines that has been read, and is not known to be whole.
        #[serde(default)]
        open_record: Option<OpenRecord>,
    },
    Kafka(Offsets),
    Table(TablePosition),
    Posted(queue::QueuePosition),
    Parquet(ParquetPosition),
    Objects(Box<ObjectsPosition>),
}

pub trait Reader {
    /// Whether [`read`](Self::read) can find it silent. The waker is called when that ends.
    fn can_be_silent(&self) -> bool {
        true
    }

    fn supply(&mut self) -> Supply;

    /// When it will have more, if the clock decides that and no waker will be called.
    fn silent_until(&self) -> Option<Timestamp> {
        None
    }

    /// Reads about `wanted` bytes. An error means that the rest of the partition cannot be read.
    fn read(&mut self, wanted: usize) -> Result<Read>;

    /// Just after the last record that it returned. `None` if its source keeps that.
    fn position(&self) -> Option<Position>;

    /// For a reader whose records have only the fields that the job uses. A job that resumes may use others, so it
    /// has the records that a checkpoint holds read again. The chunk has an entry for each of these lines, in order.
    fn read_again(&mut self, _lines: RangeInclusive<u64>) -> Result<Option<Chunk>> {
        Ok(None)
    }
}

#[derive(Clone)]
pub struct ReadOptions {
    pub root: Root,
    pub max_record: Size,
    /// Without this a file is closed between reads, so that thousands can be read side by side.
    pub keep_open: bool,
    /// Whether positions will be stored, and so need a checksum of what was read.
    pub is_resumable: bool,
    pub waker: Waker,
    /// Counts the bytes taken from files, before they are unpacked.
    pub bytes_read: Arc<AtomicU64>,
}
