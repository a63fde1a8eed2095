//! The checkpoints in one store: which is the newest whole one, and which can go.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use plimsoll_connectors::store::{self, Fence, Store};
use plimsoll_connectors::{Patience, Root, Warn};
use plimsoll_plan::Location;

use crate::checkpoint::outline::Outline;
use crate::checkpoint::thinning::Retention;
use crate::checkpoint::{Checkpoint, Manifest, Unusable, VERSION};
use crate::state::{CheckpointFiles, FileName, verify};

/// How many whole checkpoints are kept.
pub(super) const KEPT: usize = 3;

/// State files of up to this size in all are verified before a run starts, so that it can start from an earlier
/// checkpoint. Larger ones are verified while it runs.
const VERIFIED_FIRST_BYTES: u64 = 128 << 20;

const PREFIX: &str = "checkpoint-";

/// Holds the number of the last checkpoint whose results the sinks have published.
const PUBLISHED: &str = "published";

/// Holds the fingerprint of the savepoint that `run --from` has last gone back to.
const STARTED_FROM: &str = "started-from";

pub(crate) struct CheckpointStorage {
    pub location: Location,
    store: Box<dyn Store>,
    pub files: Arc<CheckpointFiles>,
    /// Oldest first.
    numbers: Vec<u64>,
    damaged: Vec<u64>,
    /// By checkpoint, the state files that it names, as far as that has been read.
    named: HashMap<u64, BTreeSet<String>>,
    /// Of those of them that are whole.
    outlines: BTreeMap<u64, Outline>,
    /// The state files that were there at the start, or that a checkpoint has named since. Others may be on their way.
    known_files: BTreeSet<String>,
    /// Whether the state files of the checkpoint that it found have been read whole.
    is_verified: bool,
    pub published: u64,
    /// Those before this are deleted at the next pruning.
    pub obsolete_before: u64,
}

pub(super) fn name(number: u64) -> String {
    format!("{PREFIX}{number:010}")
}

/// `None` unless it is a checkpoint's name.
pub(super) fn number(listed: &str) -> Option<u64> {
    let number: u64 = listed.strip_prefix(PREFIX)?.parse().ok()?;
    (name(number) == listed && number < i64::MAX as u64).then_some(number)
}

fn file_names(manifest: &Manifest) -> BTreeSet<String> {
    manifest.files().into_keys().map(String::from).collect()
}

/// The step whose keys are in that state file.
fn owner<'m>(manifest: &'m Manifest, file: &str) -> Option<&'m String> {
    let mut steps = manifest.steps.iter();
    steps.find(|step| step.files_of_keys().any(|own| own.name == file)).map(|step| &step.name)
}

impl CheckpointStorage {
    pub fn hold(location: &Location) -> Result<Self> {
        Self::new(location, store::hold(location)?)
    }

    pub fn look_into(location: &Location) -> Result<Self> {
        Self::new(location, store::look_into(location)?)
    }

    fn new(location: &Location, store: Box<dyn Store>) -> Result<Self> {
        let listed = store.list()?;
        let mut numbers: Vec<_> = listed.iter().filter_map(|name| number(name)).collect();
        numbers.sort_unstable();
        let published = store.read(PUBLISHED)?.unwrap_or_default();
        let published = String::from_utf8_lossy(&published).trim().parse::<i64>();
        let published = published.map_or(0, |number| number.max(0) as u64);
        Ok(Self {
            location: location.clone(),
            files: CheckpointFiles::new(store.objects(), &location.to_string()),
            store,
            numbers,
            named: HashMap::new(),
            outlines: BTreeMap::new(),
            known_files: listed.into_iter().filter(|name| FileName::is_valid(name)).collect(),
            damaged: Vec::new(),
            is_verified: true,
            published,
            obsolete_before: 0,
        })
    }

    pub fn fence(&self) -> Fence {
        self.store.fence()
    }

    pub fn wait_with(&mut self, patience: &Patience) {
        self.store.wait_with(patience);
    }

    pub fn numbers(&self) -> &[u64] {
        &self.numbers
    }

    pub fn read(&self, number: u64) -> Result<Option<Vec<u8>>> {
        Ok(self.store.read(&name(number))?)
    }

    /// Of the checkpoints that the last pruning has left.
    pub fn outlines(&self) -> impl Iterator<Item = &Outline> {
        self.outlines.values()
    }

    pub fn started_from(&self) -> Result<Option<String>> {
        Ok(self.store.read(STARTED_FROM)?.map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }

    pub fn note_started_from(&self, fingerprint: Option<&str>) -> Result<()> {
        Ok(match fingerprint {
            Some(fingerprint) => self.store.write(STARTED_FROM, vec![fingerprint.into()]),
            None if self.started_from()?.is_some() => self.store.delete(STARTED_FROM),
            None => Ok(()),
        }?)
    }

    pub fn next_number(&self) -> u64 {
        self.published.max(self.numbers.last().copied().unwrap_or(0)) + 1
    }

    /// Says what is wrong with one of its state files, if anything is. Those of `dropped` steps do not matter.
    fn damaged_file(&mut self, manifest: &Manifest, dropped: &[String]) -> Result<Option<String>> {
        let mut files = manifest.files();
        files.retain(|name, _| {
            dropped.is_empty() || owner(manifest, name).is_none_or(|step| !dropped.contains(step))
        });
        self.is_verified =
            files.values().map(|file| file.bytes).sum::<u64>() <= VERIFIED_FIRST_BYTES;
        self.first_damage(manifest, files.into_values(), self.is_verified)
    }

    /// The same, after reading all of them whole.
    pub fn damage_of_files(&self, manifest: &Manifest) -> Result<Option<String>> {
        self.first_damage(manifest, manifest.files().into_values(), true)
    }

    fn first_damage<'m>(
        &self,
        manifest: &Manifest,
        files: impl Iterator<Item = &'m FileName>,
        reads_whole: bool,
    ) -> Result<Option<String>> {
        let objects = &self.files.objects;
        for FileName { name, bytes, checksum } in files {
            let read = |part| anyhow::Ok(objects.read_parts(name, &[part])?.pop());
            let what = match objects.length(name)? {
                None => "is missing",
                Some(length) if length != *bytes => "has another length than it had",
                Some(_) if reads_whole && !verify(*bytes, *checksum, read)? => {
                    "does not match its checksum"
                }
                Some(_) => continue,
            };
            let step = owner(manifest, name).map(|step| format!(", of step `{step}`,"));
            return Ok(Some(format!("its file {name}{} {what}", step.unwrap_or_default())));
        }
        Ok(None)
    }

    /// `None` only if there has never been one. If `dropped` is given, the state files of all other steps are checked too.
    pub fn newest_whole(
        &mut self,
        warn: &Warn,
        dropped: Option<&[String]>,
    ) -> Result<Option<Checkpoint>> {
        for number in self.numbers.clone().into_iter().rev() {
            let place = self.files.place_of(&name(number));
            let Some(bytes) = self.store.read(&name(number))? else { continue };
            let why = match Checkpoint::parse(bytes) {
                Ok(checkpoint) if checkpoint.manifest.number == number => {
                    match dropped
                        .map(|dropped| self.damaged_file(&checkpoint.manifest, dropped))
                        .transpose()?
                        .flatten()
                    {
                        Some(why) => why,
                        None => return Ok(Some(checkpoint)),
                    }
                }
                Ok(other) => format!("it holds checkpoint {}", other.manifest.number),
                Err(Unusable::Damaged(why)) => why,
                Err(Unusable::Newer(version)) => {
                    bail!(
                        "{place} has format version {version}, and this Plimsoll reads up to {VERSION}\n  use the newer Plimsoll that wrote it"
                    );
                }
            };
            warn(&format!("{place} is damaged: {why}"));
            self.damaged.push(number);
        }
        if self.damaged.is_empty() && self.published == 0 {
            return Ok(None);
        }
        Err(anyhow!(
            "no checkpoint in {} is whole\n  put back a copy of what is damaged, give up its step's state with --drop-state, or start over with --fresh",
            self.location
        ))
    }

    /// The newest goes last, so that a crash in between never leaves an older one to resume from.
    pub fn clear(&mut self) -> Result<()> {
        if std::mem::take(&mut self.published) > 0 {
            self.store.delete(PUBLISHED)?;
        }
        self.note_started_from(None)?;
        self.delete(|_| true)?;
        self.delete_unnamed_files()
    }

    /// Returns the size of the state files that no earlier checkpoint has named.
    pub fn add(&mut self, manifest: &Manifest, pieces: Vec<Vec<u8>>) -> Result<u64> {
        let bytes = pieces.iter().map(Vec::len).sum();
        self.store.write(&name(manifest.number), pieces)?;
        self.numbers.push(manifest.number);
        self.note(manifest.number, manifest, bytes);
        let new = manifest
            .files()
            .into_values()
            .filter(|file| self.known_files.insert(file.name.clone()));
        Ok(new.map(|file| file.bytes).sum())
    }

    /// Gives a state file of `other` a name here, without copying it. `false` unless both are folders with hard links.
    pub fn link(&self, name: &str, other: &Self, their_name: &str) -> bool {
        let (Location::Folder(from), Location::Folder(to)) = (&other.location, &self.location)
        else {
            return false;
        };
        std::fs::hard_link(from.join(their_name), to.join(name)).is_ok()
    }

    /// Links the files that a run of `other` is using into this store, for the next checkpoint.
    pub fn adopt_files(&self, other: &Self) -> Result<()> {
        let Location::Folder(folder) = &self.location else { return Ok(()) };
        self.files.adopt(&other.files, |their_name, name| self.link(name, other, their_name));
        Ok(Root::Anywhere.sync_folder(folder)?)
    }

    /// Stores an empty object that the next pruning deletes, and returns its name.
    pub fn leave_mark(&mut self) -> Result<String> {
        let name = self.files.new_name();
        self.store.write(&name, Vec::new())?;
        self.known_files.insert(name.clone());
        Ok(name)
    }

    pub fn mark_published(&mut self, number: u64) -> Result<()> {
        self.published = number;
        Ok(self.store.write(PUBLISHED, vec![format!("{number}\n").into()])?)
    }

    pub fn remove(&mut self, number: u64) -> Result<()> {
        self.delete(|own| own == number)?;
        self.delete_unnamed_files()
    }

    /// Whether the older checkpoints may be the only ones that do not name a damaged file.
    fn is_in_doubt(&self) -> bool {
        !self.is_verified && self.files.is_in_doubt()
    }

    /// The number of the oldest checkpoint that stays without `retain`.
    fn oldest_kept(&self) -> u64 {
        let mut whole = self.numbers.iter().rev().filter(|number| !self.damaged.contains(number));
        whole.nth(KEPT - 1).copied().unwrap_or(0)
    }

    /// Deletes the oldest checkpoint that only `retain` keeps. Returns whether there was one.
    pub(super) fn give_up_oldest(&mut self) -> Result<bool> {
        match self.numbers.first() {
            Some(&oldest) if oldest < self.oldest_kept() && !self.is_in_doubt() => {
                self.remove(oldest).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    pub(super) fn prune(&mut self, retention: Option<Retention>) -> Result<()> {
        self.read_the_rest()?;
        if self.is_in_doubt() {
            return Ok(());
        }
        // Their state is of a past that the job has taken back. The copy that says so goes last.
        let copies = self.outlines().filter_map(|own| Some((own.went_back_to?, own.number)));
        for (to, copy) in copies.collect::<Vec<_>>() {
            self.delete(|number| (to < number && number < copy) || number == copy)?;
        }
        let oldest_kept = self.oldest_kept();
        let (numbers, times): (Vec<_>, Vec<_>) =
            self.outlines().map(|own| (own.number, (own.taken_at, own.version))).unzip();
        let retained = retention.iter().flat_map(|retention| retention.keeps(&times));
        let retained: BTreeSet<_> = retained.map(|index| numbers[index]).collect();
        let obsolete_before = self.obsolete_before;
        self.delete(|number| {
            number < obsolete_before || (number < oldest_kept && !retained.contains(&number))
        })?;
        self.delete_unnamed_files()
    }

    /// Oldest first.
    fn delete(&mut self, goes: impl Fn(u64) -> bool) -> Result<()> {
        for number in self.numbers.extract_if(.., |number| goes(*number)).collect::<Vec<_>>() {
            self.named.remove(&number);
            self.outlines.remove(&number);
            self.store.delete(&name(number))?;
        }
        Ok(())
    }

    /// Reads the checkpoints that earlier runs have left.
    fn read_the_rest(&mut self) -> Result<()> {
        for number in self.numbers.clone() {
            if !self.named.contains_key(&number) {
                match self.read(number)?.and_then(|bytes| Checkpoint::parse(bytes).ok()) {
                    Some(whole) => self.note(number, &whole.manifest, whole.stored().len()),
                    None => _ = self.named.insert(number, BTreeSet::new()),
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, number: u64, manifest: &Manifest, bytes: usize) {
        self.named.insert(number, file_names(manifest));
        self.outlines.insert(number, Outline { number, ..Outline::of(manifest, bytes as u64) });
    }

    /// Checkpoints go first, so a crash in between leaves only files that nothing names.
    fn delete_unnamed_files(&mut self) -> Result<()> {
        self.read_the_rest()?;
        let is_unnamed = |file: &String| self.named.values().all(|files| !files.contains(file));
        Ok(self
            .known_files
            .extract_if(.., is_unnamed)
            .try_for_each(|file| self.store.delete(&file))?)
    }
}
