//! Spools by name, each made when it is first needed.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use plimsoll_shares::{Quota, lock};

use crate::Waker;
use crate::spool::Spool;

pub struct SpoolFolder {
    folder: PathBuf,
    disk: Quota,
    on_growth: Waker,
    /// The open spools, by their folders' names.
    open: Mutex<BTreeMap<String, Arc<Spool>>>,
}

impl SpoolFolder {
    /// Opens those that are there. `folder` need not exist.
    pub fn open(folder: &Path, disk: &Quota, on_growth: Waker) -> io::Result<Self> {
        let this =
            Self { folder: folder.into(), disk: disk.clone(), on_growth, open: Mutex::default() };
        let entries = match folder.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(this),
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            if let (true, Some(name)) = (entry.file_type()?.is_dir(), entry.file_name().to_str()) {
                this.get(name)?;
            }
        }
        Ok(this)
    }

    /// What the spool's folder is called. SQL's names can hold any character, and be of any length.
    pub fn folder_name(name: &str) -> String {
        const LONGEST: usize = 200;
        let is_plain = |character: char| character.is_alphanumeric() || "_-.".contains(character);
        if name.len() <= LONGEST && name.chars().all(is_plain) && !name.starts_with('.') {
            return name.into();
        }
        let plain: String = name.chars().filter(char::is_ascii_alphanumeric).take(100).collect();
        format!("{plain}-{:08x}", crc32fast::hash(name.as_bytes()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(Self::folder_name(name))
    }

    pub fn get(&self, name: &str) -> io::Result<Arc<Spool>> {
        let (mut open, name) = (lock(&self.open), Self::folder_name(name));
        if let Some(spool) = open.get(&name) {
            return Ok(spool.clone());
        }
        let spool = Spool::open(
            &self.path(&name),
            Spool::RESULTS_KEPT,
            &self.disk,
            self.on_growth.clone(),
        )?;
        Ok(open.entry(name).or_insert(Arc::new(spool)).clone())
    }

    /// All spools, by their folders' names.
    pub fn all(&self) -> BTreeMap<String, Arc<Spool>> {
        lock(&self.open).clone()
    }
}
