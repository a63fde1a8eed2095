//! One tenant's savepoints. Each is kept until it is deleted, even if its job is removed.

mod uploads;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use plimsoll_connectors::Root;
use plimsoll_plan::{Location, Size, suggest};
use plimsoll_runtime::{Outline, Savepoint};
use plimsoll_shares::{Claim, Quota, lock};
use tempfile::TempDir;
use tracing::warn;

use self::uploads::BLOCK_BYTES;
pub(crate) use self::uploads::{UPLOAD_PATIENCE, Uploads};
use crate::Name;
use crate::data::{self, DataFolder};
use crate::error::{Error, Result};

/// How much of a file one request carries.
pub const SAVEPOINT_PIECE: Size = Size(8 << 20);

const MOST_SAVEPOINTS: usize = 1000;

pub(crate) struct Savepoints {
    folder: PathBuf,
    /// By job and name.
    all: Mutex<BTreeMap<(Name, Name), Outline>>,
    /// Held while a savepoint is added or deleted.
    space: Mutex<Claim>,
    pub uploads: Uploads,
}

/// Links a savepoint into a folder of its own, which is deleted unless it is [kept](keep).
pub(crate) fn linked(savepoint: &Savepoint, data: &DataFolder) -> io::Result<TempDir> {
    let folder = TempDir::new_in(data.scratch())?;
    savepoint.link_into(folder.path()).map(|()| folder)
}

/// After a crash, `path` has all of the folder or is not there.
pub(crate) fn keep(folder: TempDir, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), data::create_folder)?;
    fs::rename(folder.path(), path)?;
    drop(folder.keep());
    Root::Anywhere.sync_folder_of(path)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Savepoints {
    pub fn open(folder: PathBuf, disk: &Quota) -> Self {
        let mut all = BTreeMap::new();
        for job in data::names_in(&folder).unwrap_or_default() {
            for name in data::names_in(&folder.join(job.as_str())).unwrap_or_default() {
                let path = folder.join(job.as_str()).join(name.as_str());
                match Savepoint::open(&Location::Folder(path)) {
                    Ok(savepoint) => _ = all.insert((job.clone(), name), savepoint.outline()),
                    Err(cause) => warn!("savepoint `{name}` of job `{job}` is left out: {cause:#}"),
                }
            }
        }
        let this = Self {
            folder,
            all: Mutex::new(all),
            space: Mutex::new(disk.claim()),
            uploads: Uploads::new(disk),
        };
        lock(&this.space).set(this.bytes(None));
        this
    }

    /// What they take with `more`. A file that several share counts once.
    fn bytes(&self, more: Option<&Path>) -> u64 {
        let folders =
            entries(&self.folder).flat_map(|job| entries(&job)).chain(more.map(Into::into));
        let files =
            folders.flat_map(|folder| entries(&folder)).filter_map(|file| file.metadata().ok());
        let sizes: HashMap<_, _> =
            files.map(|file| (file.ino(), file.len().max(BLOCK_BYTES))).collect();
        sizes.values().sum()
    }

    fn path(&self, job: &Name, name: &Name) -> PathBuf {
        self.folder.join(job.as_str()).join(name.as_str())
    }

    /// Each with its job and its name, oldest first.
    pub fn list(&self, job: Option<&Name>) -> Vec<(Name, Name, Outline)> {
        let all = lock(&self.all);
        let wanted = all.iter().filter(|((own, _), _)| job.is_none_or(|job| own == job));
        let mut list: Vec<_> = wanted
            .map(|((job, name), outline)| (job.clone(), name.clone(), outline.clone()))
            .collect();
        list.sort_by_key(|(.., outline)| (outline.taken_at, outline.number));
        list
    }

    pub fn check_room_for(&self, job: &Name, name: &Name) -> Result<()> {
        if self.path(job, name).exists() {
            let cause = format!("job `{job}` has a savepoint `{name}` already");
            return Err(Error::conflict(cause, "choose another name, or delete it with --delete"));
        }
        if lock(&self.all).len() >= MOST_SAVEPOINTS {
            let cause = format!("the tenant has {MOST_SAVEPOINTS} savepoints, which is the most");
            return Err(Error::refused(cause, "delete one"));
        }
        Ok(())
    }

    /// `folder` is [`linked`], and `outline` is what it holds.
    pub fn add(&self, job: &Name, name: &Name, folder: TempDir, outline: Outline) -> Result<()> {
        let mut space = lock(&self.space);
        self.check_room_for(job, name)?;
        space.try_set(self.bytes(Some(folder.path())))?;
        keep(folder, &self.path(job, name)).map_err(|error| {
            space.set(self.bytes(None));
            Error::disk(error)
        })?;
        lock(&self.all).insert((job.clone(), name.clone()), outline);
        Ok(())
    }

    /// It may be a damaged one.
    pub fn delete(&self, job: &Name, name: &Name, data: &DataFolder) -> Result<()> {
        let (mut space, path) = (lock(&self.space), self.existing_path(job, name)?);
        let discarded = data.discard(&path);
        if !path.exists() {
            lock(&self.all).remove(&(job.clone(), name.clone()));
            let _ = fs::remove_dir(self.folder.join(job.as_str()));
        }
        space.set(self.bytes(None));
        discarded.map_err(Error::disk)
    }

    fn existing_path(&self, job: &Name, name: &Name) -> Result<PathBuf> {
        Some(self.path(job, name)).filter(|path| path.exists()).ok_or_else(|| {
            let own = self.list(Some(job));
            let own: Vec<_> = own.iter().map(|(_, name, _)| name.as_str()).collect();
            let remedy = match own.len() {
                1..=20 => suggest(name.as_str(), &own, "it has"),
                _ => "`plimsoll savepoints` lists them".into(),
            };
            Error::missing(format!("job `{job}` has no savepoint `{name}`"), remedy)
        })
    }

    pub fn get(&self, job: &Name, name: &Name) -> Result<Savepoint> {
        Savepoint::open(&Location::Folder(self.existing_path(job, name)?)).map_err(|cause| {
            Error::refused(format!("savepoint `{name}` cannot be used: {cause}"), "delete it")
        })
    }

    /// The job whose savepoint `name` is meant: `job` itself, or the only other that has one of that name.
    pub fn owner(&self, job: &Name, name: &Name) -> Result<Name> {
        let all = self.list(None).into_iter();
        let owners: Vec<_> = all.filter(|(_, own, _)| own == name).map(|(job, ..)| job).collect();
        match &owners[..] {
            [only] => Ok(only.clone()),
            [first, second, ..] if !owners.contains(job) => Err(Error::refused(
                format!("jobs `{first}` and `{second}` both have a savepoint `{name}`"),
                format!("say which, as in `{first}:{name}`"),
            )),
            _ => Ok(job.clone()),
        }
    }

    /// Up to [`SAVEPOINT_PIECE`] of one of its files.
    pub fn read(&self, job: &Name, name: &Name, file: &str, offset: u64) -> Result<Vec<u8>> {
        let path = self.existing_path(job, name)?.join(file);
        if !Savepoint::is_file_name(file) || !path.is_file() {
            return Err(Error::missing(
                "the savepoint has no such file",
                "ask for its list of files",
            ));
        }
        let mut piece = Vec::new();
        let read = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(offset.min(file.metadata()?.len())))?;
            file.take(SAVEPOINT_PIECE.0 as u64).read_to_end(&mut piece)
        });
        read.map(|_| piece).map_err(Error::disk)
    }
}
