//! A retract sink holds the old version's rows, and a promoted shadow would retract rows that the sink never got.
//! So a promotion first sends the changes that turn the old version's table into the shadow's.

use std::collections::BTreeMap;

use plimsoll_batch::RowKind;
use plimsoll_plan::{Sink, Target};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::shadow::output::Output;

/// What a row takes in memory beside its bytes.
const ENTRY_BYTES: usize = 64;

/// By row, how many more of it the shadow's table has than the live version's.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Corrections {
    surplus: BTreeMap<ByteBuf, i64>,
    pub bytes: usize,
}

impl Corrections {
    /// A sink with a key replaces a row whatever its other values were.
    pub fn are_needed_by(sink: &Sink) -> bool {
        let has_key = match &sink.target {
            Target::Kafka(kafka) => kafka.layout.is_upsert,
            Target::Postgres(table) => !table.key.is_empty(),
            _ => false,
        };
        sink.is_updating && !has_key
    }

    /// Takes a pair of results that have one cause, or a result that has no partner.
    pub fn add(&mut self, old: Option<&Output>, new: Option<&Output>) {
        // Most pairs are equal, and cancel out.
        if old.zip(new).is_some_and(|(old, new)| old.kind == new.kind && old.bytes == new.bytes) {
            return;
        }
        let takes_back_an_earlier_row = |own: Option<&Output>| {
            own.is_some_and(|own| {
                own.kind.is_retraction() && !self.surplus.contains_key(&own.bytes)
            })
        };
        // That is one row from before the shadow, as each version spells it.
        if takes_back_an_earlier_row(old) && takes_back_an_earlier_row(new) {
            return;
        }
        for (output, sign) in [(old, -1), (new, 1)] {
            let Some(Output { bytes, kind, .. }) = output else { continue };
            let before = self.surplus.remove(bytes).unwrap_or(0);
            let after = before + if kind.is_retraction() { -sign } else { sign };
            let size = |count: i64| if count == 0 { 0 } else { ENTRY_BYTES + bytes.len() };
            self.bytes = self.bytes + size(after) - size(before);
            self.surplus.extend((after != 0).then(|| (bytes.clone(), after)));
        }
    }

    /// Deletions come first.
    pub fn into_changes(self) -> Vec<(RowKind, ByteBuf)> {
        let changes = self.surplus.into_iter().flat_map(|(row, count)| {
            let kind = if count < 0 { RowKind::Delete } else { RowKind::Insert };
            std::iter::repeat_n((kind, row), count.unsigned_abs() as usize)
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|(kind, _)| *kind == RowKind::Insert);
        changes
    }
}
