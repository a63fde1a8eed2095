//! The part of the file system that a job can reach. Every file that a job names is opened here.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
pub(crate) use cap_std::fs::{Metadata, MetadataExt};
use plimsoll_plan::Problem;
use rustix::fs::OFlags;

#[derive(Clone, Default)]
pub enum Root {
    /// Whatever the process can.
    #[default]
    Anywhere,
    /// The kernel holds each path to this folder as it is opened, so no change of a link gets out.
    Beneath(Arc<Dir>),
    Nowhere,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Update,
    /// Creates or empties it.
    Replace,
}

/// The empty path stands for the current folder, but cannot be opened.
fn or_here(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

impl Root {
    pub fn beneath(folder: &Path) -> io::Result<Self> {
        Ok(Self::Beneath(Arc::new(Dir::open_ambient_dir(folder, cap_std::ambient_authority())?)))
    }

    /// `None` if it is not confined.
    fn dir(&self) -> io::Result<Option<&Dir>> {
        match self {
            Self::Anywhere => Ok(None),
            Self::Beneath(dir) => Ok(Some(dir)),
            Self::Nowhere => Err(ErrorKind::PermissionDenied.into()),
        }
    }

    /// Says early, and in words, that `path` would be refused. It need not exist.
    pub fn check(&self, path: &Path) -> Result<(), Problem> {
        let dir = self.dir().map_err(|_| {
            Problem::new(
                "the tenant has no root, so its jobs can use no files",
                "use an `http` source or a `stdout` sink, or ask the administrator for a root",
            )
        })?;
        let Some(dir) = dir else { return Ok(()) };
        let depth = path.components().try_fold(0_usize, |depth, part| match part {
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            Component::ParentDir => depth.checked_sub(1),
            Component::RootDir | Component::Prefix(_) => None,
        });
        // The system's own refusals have a number, and cap-std's does not.
        let is_escape = |error: io::Error| {
            error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none()
        };
        if depth.is_none() || dir.metadata(or_here(path)).is_err_and(is_escape) {
            return Err(Problem::new(
                format!("`{}` leads outside the tenant's root", path.display()),
                "write a path from the root, through no link that leaves it or is absolute",
            ));
        }
        Ok(())
    }

    pub(crate) fn open(&self, path: &Path, access: Access) -> io::Result<File> {
        let (writes, replaces) = (access != Access::Read, access == Access::Replace);
        let Some(dir) = self.dir()? else {
            // Opening a pipe for reading too would hide that its reader has gone.
            let reads = !replaces || self.is_file(path) || !self.exists(path);
            return File::options()
                .read(reads)
                .write(writes)
                .create(replaces)
                .truncate(replaces)
                .open(path);
        };
        let mut options = OpenOptions::new();
        options.read(true).write(writes).create(replaces).truncate(replaces);
        // A pipe would hold the thread for ever.
        let file = dir.open_with(path, options.custom_flags(OFlags::NONBLOCK.bits() as i32))?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(file.into_std())
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<File> {
        self.open(path, Access::Read)
    }

    pub(crate) fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        match self.dir()? {
            Some(dir) => dir.metadata(or_here(path)),
            None => or_here(path).metadata().map(Metadata::from_just_metadata),
        }
    }

    /// Where `path` leads in the end, if it is a link that leads somewhere.
    pub(crate) fn link_target(&self, path: &Path) -> Option<PathBuf> {
        match self.dir().ok()? {
            Some(dir) => dir.read_link(path).and_then(|_| dir.canonicalize(path)).ok(),
            None => path.read_link().and_then(|_| path.canonicalize()).ok(),
        }
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.metadata(path).is_ok()
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.metadata(path).is_ok_and(|metadata| metadata.is_file())
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.metadata(path).is_ok_and(|metadata| metadata.is_dir())
    }

    pub fn length(&self, path: &Path) -> Option<u64> {
        self.metadata(path).ok().map(|metadata| metadata.len())
    }

    /// A regular file's first and last bytes, up to `each` of either.
    pub fn ends(&self, path: &Path, each: u64) -> io::Result<Vec<u8>> {
        let file = self.read(path)?;
        let length = file.metadata()?.len();
        let mut bytes = vec![0; 2 * each.min(length) as usize];
        let (first, last) = bytes.split_at_mut(each.min(length) as usize);
        file.read_exact_at(first, 0)?;
        file.read_exact_at(last, length.saturating_sub(each))?;
        Ok(bytes)
    }

    /// Each name, and whether it is that of a folder and not of a link to one.
    pub(crate) fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, bool)>> {
        let folder = or_here(folder);
        let Some(dir) = self.dir()? else {
            let entry = |entry: fs::DirEntry| {
                (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()))
            };
            return folder.read_dir()?.map(|each| each.map(entry)).collect();
        };
        let entry = |entry: cap_std::fs::DirEntry| {
            (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()))
        };
        dir.read_dir(folder)?.map(|each| each.map(entry)).collect()
    }

    pub(crate) fn create_folder_of(&self, path: &Path) -> io::Result<()> {
        let Some(folder) = path.parent().filter(|folder| !self.is_folder(folder)) else {
            return Ok(());
        };
        self.dir()?.map_or_else(|| fs::create_dir_all(folder), |dir| dir.create_dir_all(folder))
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.dir()?.map_or_else(|| fs::rename(from, to), |dir| dir.rename(from, dir, to))
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        self.dir()?.map_or_else(|| fs::remove_file(path), |dir| dir.remove_file(path))
    }

    /// Makes a new name or a rename survive a crash.
    pub fn sync_folder_of(&self, path: &Path) -> io::Result<()> {
        self.sync_folder(or_here(path.parent().unwrap_or(path)))
    }

    pub fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(OFlags::DIRECTORY.bits() as i32);
        match self.dir()? {
            Some(dir) => dir.open_with(folder, &options)?.sync_all(),
            None => File::open(folder)?.sync_all(),
        }
    }

    /// One spelling for where a path will lead once its missing folders have been made.
    pub fn resolved(&self, path: &Path) -> PathBuf {
        let dir = self.dir().ok().flatten();
        let mut resolved =
            std::env::current_dir().ok().filter(|_| dir.is_none()).unwrap_or_default();
        for part in path.components() {
            if part == Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(part);
                let real =
                    dir.map_or_else(|| resolved.canonicalize(), |dir| dir.canonicalize(&resolved));
                resolved = plain(&real.unwrap_or(resolved));
            }
        }
        resolved
    }
}

/// The path without its `.` components.
pub(crate) fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
