//! A checkpoint as it is stored. Whatever changes these types, or those that they name, changes the
//! format: raise [`VERSION`], keep reading the old one, and add a fixture.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::ops::Range;

use anyhow::Result;
use plimsoll_batch::LocalMoment;
use plimsoll_connectors::input::{FollowedFile, Position, SourceTypes};
use plimsoll_connectors::output::parts::FileEnd;
use plimsoll_connectors::queue::QueuePosition;
use plimsoll_plan::Shape;
use plimsoll_time::watermark::Status;
use plimsoll_time::{Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::Figures;
use crate::shadow::ShadowMark;
use crate::state::FileName;

pub(crate) const VERSION: u32 = 3;
const MAGIC: &[u8; 8] = b"PLIMSOLL";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub number: u64,
    pub job: String,
    /// Tells this job from all others at a broker.
    pub identity: String,
    pub taken_at: Timestamp,
    pub is_finished: bool,
    /// For a replay, its clock.
    pub replay_clock: Option<Timestamp>,
    pub steps: Vec<StepState>,
    pub partitions: Vec<PartitionState>,
    pub sinks: Vec<SinkState>,
    /// By spool, how far the bad and late records have been kept.
    #[serde(default)]
    pub set_aside: BTreeMap<String, u64>,
    pub hosted: Option<Hosted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub went_back: Option<WentBack>,
}

/// Marks a checkpoint that is a savepoint's copy.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WentBack {
    /// The SHA-256 of the savepoint's checkpoint.
    pub savepoint: String,
    /// The number that the savepoint had among the job's checkpoints, or 0 if it is another job's.
    pub to: u64,
}

impl Manifest {
    /// Where each `http` source stands.
    pub fn places(&self) -> impl Iterator<Item = (&str, QueuePosition)> {
        self.partitions.iter().filter_map(|partition| match partition.position {
            Some(Position::Posted(place)) => Some((&*partition.source, place)),
            _ => None,
        })
    }

    /// Whether the step has only had history, and all of that has been read and handled.
    pub fn is_done_with(&self, step: &StepState) -> bool {
        let mut own = self.partitions.iter().filter(|each| step.histories.contains(&each.source));
        !step.histories.is_empty() && own.all(|each| each.has_ended && each.unmerged_from.is_none())
    }

    pub fn shadow_mark(&self) -> Option<&ShadowMark> {
        self.hosted.as_ref()?.shadow.as_ref()
    }

    /// The state files that it needs, each once.
    pub fn files(&self) -> BTreeMap<&str, &FileName> {
        let outboxes =
            self.sinks.iter().flat_map(|sink| &sink.other_outboxes).map(|outbox| &outbox.file);
        let staged = self.sinks.iter().flat_map(|sink| &sink.staged).flat_map(Staged::files);
        let files =
            self.steps.iter().flat_map(StepState::files_of_keys).chain(outboxes).chain(staged);
        files.map(|file| (&*file.name, file)).collect()
    }

    /// Where it names the files of keys and of open parts.
    pub fn files_to_restore(&mut self) -> impl Iterator<Item = &mut FileName> {
        let sections = self.steps.iter_mut().flat_map(|step| &mut step.sections);
        let staged = self.sinks.iter_mut().flat_map(|sink| &mut sink.staged);
        sections.flat_map(|section| &mut section.files).chain(staged.flat_map(|own| &mut own.open))
    }

    pub fn file_bytes(&self) -> u64 {
        self.files().values().map(|file| file.bytes).sum()
    }

    /// The watermarks of all steps and sinks.
    pub fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        let of_sinks = self.sinks.iter_mut().filter_map(|sink| sink.time.as_mut());
        self.steps.iter_mut().filter_map(|step| step.time.as_mut()).chain(of_sinks)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hosted {
    /// Of the job, as its host counts them.
    pub version: u64,
    /// Whether a drain had ended a partition, so that watermarks may be final though the input goes on.
    pub is_drained: bool,
    pub figures: Figures,
    /// In a checkpoint of a job that has a shadow, and in one of that shadow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ShadowMark>,
    /// In a shadow's: how its results compare so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Block>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepState {
    pub name: String,
    pub shape: Shape,
    pub component: Option<Component>,
    /// The state versions of all that its guests have stored.
    pub versions: BTreeSet<u32>,
    /// For a step that works on merged partitions.
    pub time: Option<Time>,
    pub keys: u64,
    /// Its keys.
    pub block: Block,
    /// The parts of `block`, by key group. Format 1 has none, and its block has keys of any group.
    #[serde(default)]
    pub sections: Vec<Section>,
    /// For a source that follows files.
    pub files: Option<Vec<FollowedFile>>,
    /// For a source of cells. They outlast the files that settled them.
    #[serde(default)]
    pub types: Option<SourceTypes>,
    /// Its sources, if others come after all of those. Once they have been read, the step may be removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub histories: Vec<String>,
    /// For a source that reads files or objects once, those that it no longer has. Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_files: Vec<ReadFile>,
    /// For windows whose records decide where they end, a digest of all those ends so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window_ends: Option<NonZeroU64>,
}

/// A file or an object that a source reads once.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadFile {
    pub name: String,
    pub position: Position,
    /// The last that had it as a partition.
    pub last_checkpoint: u64,
}

/// The keys of a range of key groups, as one worker wrote them. A restore reads only the sections that have
/// some of its own groups.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Section {
    pub groups: Range<usize>,
    /// In format 2 the keys themselves, and since then the list of their runs.
    pub block: Block,
    #[serde(default)]
    pub files: Vec<FileName>,
}

impl StepState {
    pub fn sections_with(&self, groups: &Range<usize>) -> impl Iterator<Item = &Section> {
        let Range { start, end } = *groups;
        self.sections
            .iter()
            .filter(move |section| section.groups.start < end && start < section.groups.end)
    }

    pub fn forget_keys(&mut self) {
        self.block = Block::default();
        self.sections.clear();
    }

    pub fn files_of_keys(&self) -> impl Iterator<Item = &FileName> {
        self.sections.iter().flat_map(|section| &section.files)
    }

    /// What its keys take in the checkpoint and in its files.
    pub fn bytes(&self) -> u64 {
        let files: BTreeMap<_, _> =
            self.files_of_keys().map(|file| (&file.name, file.bytes)).collect();
        self.block.1 as u64 + files.values().sum::<u64>()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Component {
    pub name: String,
    pub sha256: String,
}

/// A step's or a sink's watermark, and those of its inputs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Time {
    pub watermark: Watermark,
    pub inputs: Vec<InputTime>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InputTime {
    /// The step that it reads, that step's output, and its own side.
    pub stream: (String, usize, usize),
    /// Of the input as a whole, unless its partitions count one by one.
    pub whole: Option<Channel>,
    /// With `advance_after`, what the partitions alone would give.
    pub merged: Option<Watermark>,
    /// By source and name.
    pub partitions: Vec<(String, String, Channel)>,
    /// By source, the highest watermark of the followed files that have ended.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ended: BTreeMap<String, Watermark>,
}

/// A watermark, whether it counts, and since when `advance_after` has run out.
pub(crate) type Channel = (Watermark, Status, Option<Timestamp>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PartitionState {
    pub source: String,
    pub name: String,
    pub index: Option<i32>,
    pub has_ended: bool,
    pub position: Option<Position>,
    /// For people to read, and for the source that comes after it.
    pub watermark: Option<Watermark>,
    /// What it did from here on has not reached the steps that merge it.
    pub unmerged_from: Option<LocalMoment>,
    /// Its state in the steps that run per partition, and what it has done since.
    pub block: Block,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SinkState {
    pub name: String,
    /// Such as "file `out.jsonl`". A sink that writes elsewhere now starts anew.
    pub target: String,
    pub time: Option<Time>,
    pub columns: Option<Vec<String>>,
    pub file: Option<FileEnd>,
    /// When the open file got its first record.
    pub begun_at: Option<Timestamp>,
    /// The messages that are sent once the checkpoint is durable.
    pub outbox: Option<Block>,
    /// The same for the processes after the first.
    #[serde(default)]
    pub other_outboxes: Vec<OtherOutbox>,
    /// In a host, how far its results have been kept for `tail`.
    pub spooled: Option<u64>,
    /// For a sink in a bucket.
    #[serde(default)]
    pub staged: Option<Staged>,
}

/// The records that are in no object yet. They are in files of the store, so that they outlast the local disk.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Staged {
    /// Tells the names of this job's parts from those of all others.
    pub series: String,
    /// The number of the open part.
    pub part: u64,
    /// The pieces of its staged file.
    pub open: Vec<FileName>,
    /// Those of the part before it, if this cut has closed that.
    pub closed: Option<Vec<FileName>>,
}

impl Staged {
    fn files(&self) -> impl Iterator<Item = &FileName> {
        self.open.iter().chain(self.closed.iter().flatten())
    }
}

impl SinkState {
    pub fn has_outbox(&self) -> bool {
        self.outbox.is_some() || !self.other_outboxes.is_empty()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OtherOutbox {
    pub process: usize,
    pub file: FileName,
    /// Its place in that file.
    pub block: Block,
}

/// A place among the checkpoint's bytes: the offset and the length.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Block(usize, pub usize);

impl Block {
    pub fn of(self, bytes: &[u8]) -> Option<&[u8]> {
        bytes.get(self.0..)?.get(..self.1)
    }
}

/// A checkpoint that is being put together.
pub(crate) struct PendingCheckpoint {
    pieces: Vec<Vec<u8>>,
    length: usize,
}

impl PendingCheckpoint {
    pub fn new() -> Self {
        let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        Self { length: header.len(), pieces: vec![header] }
    }

    pub fn add(&mut self, pieces: impl IntoIterator<Item = Vec<u8>>) -> Block {
        let start = self.length;
        for piece in pieces {
            self.length += piece.len();
            match self.pieces.last_mut() {
                // Thousands of partitions are not worth a write each.
                Some(last) if last.len() + piece.len() < 64 << 10 => last.extend(piece),
                _ => self.pieces.push(piece),
            }
        }
        Block(start, self.length - start)
    }

    /// All that has been added since `start` was.
    pub fn since(&self, Block(start, _): Block) -> Block {
        Block(start, self.length - start)
    }

    /// Its blocks alone.
    pub fn into_bytes(self) -> Vec<u8> {
        self.pieces.concat()
    }

    /// For one that is not to be stored.
    pub fn into_checkpoint(self, manifest: Manifest) -> Checkpoint {
        Checkpoint { version: VERSION, manifest, bytes: self.into_bytes() }
    }

    pub fn finish(mut self, manifest: &Manifest) -> Result<Vec<Vec<u8>>> {
        let json = serde_json::to_vec(manifest)?;
        let length = (json.len() as u64).to_le_bytes().to_vec();
        self.add([json, length]);
        let mut checksum = crc32fast::Hasher::new();
        self.pieces.iter().for_each(|piece| checksum.update(piece));
        self.add([checksum.finalize().to_le_bytes().to_vec()]);
        Ok(self.pieces)
    }
}

pub(crate) struct Checkpoint {
    /// Of the format.
    pub version: u32,
    pub manifest: Manifest,
    bytes: Vec<u8>,
}

pub(crate) enum Unusable {
    Damaged(String),
    /// It is whole, and has this format version.
    Newer(u32),
}

impl Checkpoint {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Unusable> {
        let damaged = |why: &str| Unusable::Damaged(why.into());
        let cut_short = || damaged("it is cut short");
        let (checked, checksum) = bytes.split_last_chunk().ok_or_else(cut_short)?;
        let rest =
            checked.strip_prefix(MAGIC).ok_or_else(|| damaged("it does not start as one"))?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum does not match"));
        }
        let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let version = u32::from_le_bytes(*version);
        if version > VERSION {
            return Err(Unusable::Newer(version));
        }
        let (rest, length) = rest.split_last_chunk().ok_or_else(cut_short)?;
        let start = (rest.len() as u64).checked_sub(u64::from_le_bytes(*length));
        let manifest: Manifest =
            serde_json::from_slice(&rest[start.ok_or_else(cut_short)? as usize..])
                .map_err(|error| damaged(&format!("its manifest cannot be read ({error})")))?;
        let blocks = (manifest.steps.iter().map(|step| step.block))
            .chain(
                manifest.steps.iter().flat_map(|step| &step.sections).map(|section| section.block),
            )
            .chain(manifest.partitions.iter().map(|partition| partition.block))
            .chain(manifest.sinks.iter().filter_map(|sink| sink.outbox));
        if blocks.into_iter().any(|Block(start, length)| start.saturating_add(length) > bytes.len())
        {
            return Err(cut_short());
        }
        if !manifest.files().into_keys().all(FileName::is_valid) {
            return Err(damaged("it names what is no state file"));
        }
        Ok(Self { version, manifest, bytes })
    }

    pub fn block(&self, Block(start, length): Block) -> &[u8] {
        &self.bytes[start..start + length]
    }

    /// The pieces of a checkpoint that has the same blocks.
    pub fn with_manifest(&self, manifest: &Manifest) -> Result<Vec<Vec<u8>>> {
        PendingCheckpoint { pieces: vec![self.bytes.clone()], length: self.bytes.len() }
            .finish(manifest)
    }

    /// For one that is not to be stored.
    pub fn add_block(&mut self, bytes: &[u8]) -> Block {
        self.bytes.extend_from_slice(bytes);
        Block(self.bytes.len() - bytes.len(), bytes.len())
    }

    /// As it was stored, whatever has been done to its manifest since.
    pub fn stored(&self) -> &[u8] {
        &self.bytes
    }

    /// With its state files.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.manifest.file_bytes()
    }
}
