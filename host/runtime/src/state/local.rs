//! State files on the local disk. They are only a cache: a run never opens those of another.
//!
//! A file is locked and stays open while it is used. So a job goes on if the folder is emptied, and a file that
//! can be locked was left by a crash.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plimsoll_shares::{Claim, Quota};
use plimsoll_state::{File, FileWriter, StateError};
use rustix::fs::Access;
use rustix::io::Errno;
use tempfile::NamedTempFile;

const PREFIX: &str = "plimsoll-";
const SUFFIX: &str = ".state";
const RANDOM_LETTERS: usize = 12;

const FEWER_FILES: &str =
    "give state more memory, use fewer workers, or raise the limit on open files";

pub(crate) struct LocalFolder {
    /// A file goes in the first that takes it.
    choices: Vec<PathBuf>,
    /// For bytes, and for open files.
    quota: Quota,
    files: Quota,
    /// What to do when the disk fails.
    remedy: &'static str,
}

struct LocalFile {
    file: NamedTempFile,
    /// It holds the file's length.
    claim: Claim,
    _descriptor: Claim,
    remedy: &'static str,
}

/// Plimsoll's folder under the one that an XDG `variable` names, or else under `fallback` in the home folder.
pub fn xdg_folder(variable: &str, fallback: &str) -> Option<PathBuf> {
    let configured =
        std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(configured.or_else(|| Some(std::env::home_dir()?.join(fallback)))?.join("plimsoll"))
}

fn create_in(folder: &Path) -> io::Result<NamedTempFile> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // The library's own way to open it would hide the system's error.
    let open = |path: &Path| {
        fs::File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
    };
    let file = tempfile::Builder::new()
        .prefix(PREFIX)
        .suffix(SUFFIX)
        .rand_bytes(RANDOM_LETTERS)
        .make_in(folder, open)?;
    // Without the lock it may lose its name, which it does not need.
    let _ = file.as_file().try_lock();
    Ok(file)
}

fn is_state_file(name: &str) -> bool {
    let letters = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX));
    letters.is_some_and(|letters| {
        letters.len() == RANDOM_LETTERS && letters.chars().all(|each| each.is_ascii_alphanumeric())
    })
}

fn cannot_write(folder: &Path, error: &io::Error, remedy: &str) -> StateError {
    let remedy =
        if Errno::from_io_error(error) == Some(Errno::MFILE) { FEWER_FILES } else { remedy };
    StateError::Disk(format!("cannot write to {}: {error}\n  {remedy}", folder.display()))
}

/// Deletes the state files in `folder` that no process uses.
pub fn delete_state_files(folder: PathBuf) {
    LocalFolder::new(vec![folder], Default::default(), "").delete_leftovers();
}

impl LocalFolder {
    pub fn new(choices: Vec<PathBuf>, [quota, files]: [Quota; 2], remedy: &'static str) -> Self {
        Self { choices, quota, files, remedy }
    }

    /// Deletes the files of processes that have died.
    pub fn delete_leftovers(&self) {
        for entry in self.choices.iter().flat_map(|folder| folder.read_dir()).flatten().flatten() {
            if entry.file_name().to_str().is_some_and(is_state_file)
                && entry.file_type().is_ok_and(|kind| kind.is_file())
                && fs::File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Hold this for as long as a file is open.
    pub fn claim_descriptor(&self) -> Result<Claim, StateError> {
        let mut claim = self.files.claim();
        let refusal = |_| {
            let most = self.files.limit();
            StateError::Disk(format!(
                "the tenant has {most} state files open, which is its part of the host's limit\n  {FEWER_FILES}"
            ))
        };
        claim.try_set(1).map_err(refusal).map(|()| claim)
    }

    /// Finds out now what would otherwise come out at the first spill.
    pub fn check(&self) -> Result<(), StateError> {
        let Some(folder) = self.choices.first() else { return Ok(()) };
        let nearest = folder.ancestors().find(|above| above.exists()).unwrap_or(".".as_ref());
        let cause = match rustix::fs::access(nearest, Access::WRITE_OK | Access::EXEC_OK) {
            _ if !nearest.is_dir() => format!("{} is not a folder", nearest.display()),
            Err(error) => io::Error::from(error).to_string(),
            Ok(()) => return Ok(()),
        };
        Err(StateError::Disk(format!(
            "cannot keep state in {}: {cause}\n  name a folder that the job can write to",
            folder.display()
        )))
    }

    fn create_named(&self) -> Result<NamedTempFile, StateError> {
        let mut first_failure = None;
        for folder in &self.choices {
            match create_in(folder) {
                Ok(file) => return Ok(file),
                Err(error) => {
                    _ = first_failure
                        .get_or_insert_with(|| cannot_write(folder, &error, self.remedy))
                }
            }
        }
        Err(first_failure.unwrap_or_else(|| StateError::Disk(self.remedy.into())))
    }

    pub fn create(&self) -> Result<Box<dyn FileWriter>, StateError> {
        Ok(Box::new(LocalFile {
            _descriptor: self.claim_descriptor()?,
            file: self.create_named()?,
            claim: self.quota.claim(),
            remedy: self.remedy,
        }))
    }

    /// A file with no name, which goes when it is closed.
    pub fn create_unnamed(&self) -> Result<fs::File, StateError> {
        Ok(self.create_named()?.into_file())
    }

    pub fn cannot_write(&self, error: &io::Error) -> StateError {
        cannot_write(self.choices.first().map_or("".as_ref(), PathBuf::as_path), error, self.remedy)
    }
}

impl FileWriter for LocalFile {
    fn write(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.claim
            .try_add(bytes.len() as u64)
            .map_err(|exceeded| StateError::Disk(exceeded.advice()))?;
        let folder = self.file.path().parent().unwrap_or(self.file.path());
        self.file
            .as_file()
            .write_all(bytes)
            .map_err(|error| cannot_write(folder, &error, self.remedy))
    }

    fn finish(self: Box<Self>) -> Arc<dyn File> {
        Arc::new(*self)
    }
}

/// Asks the system to fetch these parts into its cache, all at once.
pub(super) fn read_ahead(file: &fs::File, parts: &[Range<u64>]) {
    for part in parts {
        let _ = rustix::fs::fadvise(
            file,
            part.start,
            NonZero::new(part.end - part.start),
            rustix::fs::Advice::WillNeed,
        );
    }
}

impl File for LocalFile {
    fn length(&self) -> u64 {
        self.claim.held()
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<(), StateError> {
        self.file.as_file().read_exact_at(bytes, offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged(),
            _ => StateError::Disk(format!(
                "cannot read {}: {error}\n  check that disk",
                self.file.path().display()
            )),
        })
    }

    fn read_ahead(&self, parts: &[Range<u64>]) {
        read_ahead(self.file.as_file(), parts);
    }

    fn damaged(&self) -> StateError {
        StateError::Damaged {
            file: self.file.path().display().to_string(),
            remedy: "check that disk; the job's next run does not need this file",
        }
    }
}
