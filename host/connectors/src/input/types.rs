//! The types of a source's columns, on their way through a checkpoint. Its state has keys of those types, so
//! files that are begun later must keep to them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use plimsoll_plan::{ColumnType, ColumnTypes, Decoding};
use serde::{Deserialize, Serialize};

use crate::input::{FollowedFile, Position};

/// Its serialized form is part of the checkpoint format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceTypes {
    columns: BTreeMap<String, ColumnType>,
    /// Whether all cells are taken one by one, whatever their column.
    is_mixed: bool,
}

impl SourceTypes {
    /// What the decoders that share `decoding` have settled.
    pub fn of(decoding: &Decoding) -> Self {
        let columns = decoding.settled.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Self { columns, is_mixed: matches!(decoding.types, ColumnTypes::Mixed) }
    }

    /// What a source's files had settled, whether or not they have ended.
    pub fn of_files(
        decoding: &Decoding,
        positions: &[&Position],
        followed: &[FollowedFile],
    ) -> Self {
        let read = positions.iter().filter_map(|position| match position {
            Position::File(file) => Some(&file.bookmark),
            _ => None,
        });
        let mut columns = BTreeMap::new();
        for bookmark in read.chain(followed.iter().map(|file| &file.bookmark)) {
            for (name, ty) in bookmark.column_types(decoding) {
                columns.entry(name).or_insert(ty);
            }
        }
        Self { columns, is_mixed: false }
    }

    /// For a source that has taken each cell by itself, and has left no names of its columns.
    pub fn mixed() -> Self {
        Self { is_mixed: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty() && !self.is_mixed
    }

    /// Adds the columns that it lacks.
    pub fn with(self, mut other: Self) -> Self {
        other.columns.extend(self.columns);
        Self { columns: other.columns, is_mixed: self.is_mixed || other.is_mixed }
    }

    /// A copy of `decoding` that keeps to these types.
    pub fn bind(self, decoding: &Decoding) -> Arc<Decoding> {
        let types = if self.is_mixed { ColumnTypes::Mixed } else { decoding.types.clone() };
        let settled = Arc::new(Mutex::new(self.columns));
        Arc::new(Decoding { types, settled, ..decoding.clone() })
    }
}
