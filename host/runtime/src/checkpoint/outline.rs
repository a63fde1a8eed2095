//! The few facts of a checkpoint that decide how long it, and the input since, are kept.

use std::collections::BTreeMap;

use plimsoll_connectors::input::Position;
use plimsoll_connectors::queue::QueuePosition;
use plimsoll_time::Timestamp;

use crate::checkpoint::format::Manifest;

#[derive(Clone)]
pub struct Outline {
    pub number: u64,
    pub taken_at: Timestamp,
    pub identity: String,
    /// Of the job, if a host has run it.
    pub version: Option<u64>,
    /// With its state files.
    pub bytes: u64,
    /// Set for a savepoint's copy that no run has gone on from. The checkpoints after this number are then outdated.
    pub went_back_to: Option<u64>,
    /// Where each `http` source stands, and each source of a table's changes.
    pub(super) places: BTreeMap<String, QueuePosition>,
    pub(super) lsns: BTreeMap<String, u64>,
}

/// What a host may go back to, besides the checkpoints in the job's store.
#[derive(Default)]
pub struct Holds {
    /// The state before a version that is on trial. All input since is kept.
    pub trial: Option<Outline>,
    /// The posts since are kept while they are few.
    pub savepoints: Vec<Outline>,
}

impl Outline {
    /// `own_bytes` is the size of the checkpoint's own file.
    pub(super) fn of(manifest: &Manifest, own_bytes: u64) -> Self {
        let lsns = manifest.partitions.iter().filter_map(|partition| match &partition.position {
            Some(Position::Table(position)) => Some((partition.source.clone(), position.lsn)),
            _ => None,
        });
        Self {
            number: manifest.number,
            taken_at: manifest.taken_at,
            identity: manifest.identity.clone(),
            version: manifest.hosted.as_ref().map(|hosted| hosted.version),
            bytes: manifest
                .files()
                .values()
                .fold(own_bytes, |sum, file| sum.saturating_add(file.bytes)),
            went_back_to: manifest.went_back.as_ref().map(|went_back| went_back.to),
            places: manifest.places().map(|(source, place)| (source.into(), place)).collect(),
            lsns: lsns.collect(),
        }
    }
}
