//! A sink's open file, which others may delete, move or truncate while the job runs.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt as _};
use std::path::PathBuf;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};

use crate::Root;
use crate::output::parts::{self, FileEnd};
use crate::root::{Access, MetadataExt as _};

pub struct SinkFile {
    file: File,
    /// `None` for standard output, a pipe or a device.
    regular: Option<RegularFile>,
    end: FileEnd,
    /// The header that each new file starts with.
    pub(super) header: Vec<u8>,
}

struct RegularFile {
    root: Root,
    path: PathBuf,
    /// Whether checkpoints say how far the file goes.
    is_checkpointed: bool,
}

/// In append mode, a write after a truncation leaves no hole.
fn appending(file: File) -> io::Result<File> {
    fcntl_setfl(&file, fcntl_getfl(&file)? | OFlags::APPEND)?;
    Ok(file)
}

impl SinkFile {
    pub fn of_stream(file: File) -> Self {
        Self { file, regular: None, end: FileEnd::default(), header: Vec::new() }
    }

    /// Takes back what was written after `end`, and opens the file there.
    pub fn open(
        root: &Root,
        path: PathBuf,
        end: FileEnd,
        is_checkpointed: bool,
    ) -> io::Result<Self> {
        let file = end.reopen(root, &path)?;
        if !file.metadata()?.is_file() {
            return Ok(Self::of_stream(file));
        }
        let regular = RegularFile { root: root.clone(), path, is_checkpointed };
        Ok(Self { file: appending(file)?, regular: Some(regular), end, header: Vec::new() })
    }

    /// Whether it is a regular file, and so can be taken back.
    pub fn is_regular(&self) -> bool {
        self.regular.is_some()
    }

    pub(super) fn length(&self) -> u64 {
        self.end.length
    }

    /// Whether a crash could find it other than a checkpoint says.
    pub(super) fn needs_watching(&self) -> bool {
        self.end.length > 0 && self.regular.as_ref().is_some_and(|regular| regular.is_checkpointed)
    }

    pub(super) fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        self.end.length += lines.len() as u64;
        self.file.write_all(lines)
    }

    /// Goes on in whatever is at its path now, if that is not the file as it was left. Returns what had happened.
    pub(super) fn follow_path(&mut self) -> io::Result<Option<&'static str>> {
        let Some(RegularFile { root, path, is_checkpointed }) = &self.regular else {
            return Ok(None);
        };
        let own = self.file.metadata()?;
        let what = match root.metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => "was deleted or moved",
            Ok(there) if (there.dev(), there.ino()) != (own.dev(), own.ino()) => "was replaced",
            _ if own.len() < self.end.length => "was truncated",
            _ => {
                self.end.length = own.len();
                return Ok(None);
            }
        };
        // Without this, a header that is still on its way would come twice.
        let had_lines = self.end.length > 0;
        self.file = appending(match root.open(path, Access::Update) {
            Err(error) if error.kind() == ErrorKind::NotFound => parts::create(root, path),
            opened => opened,
        }?)?;
        let (mut length, mut last) = (self.file.metadata()?.len(), [b'\n']);
        if length > 0 {
            self.file.read_exact_at(&mut last, length - 1)?;
        }
        if last != [b'\n'] {
            self.file.write_all(b"\n")?;
            length += 1;
        }
        let checksum = parts::checksum(&self.file, length)?;
        self.end = FileEnd { length, checksum, restarts: self.end.restarts + 1, ..self.end };
        if *is_checkpointed {
            self.file.sync_data().and_then(|()| self.end.note_restart(root, path))?;
        }
        if length == 0 && had_lines {
            self.write(&self.header.clone())?;
        }
        Ok(Some(what))
    }

    /// A handle to sync, and for a regular file how far it goes.
    pub(super) fn mark(&self) -> io::Result<(File, Option<FileEnd>)> {
        let checksum = self.regular.as_ref().map(|_| parts::checksum(&self.file, self.end.length));
        let end = checksum.transpose()?.map(|checksum| FileEnd { checksum, ..self.end });
        Ok((self.file.try_clone()?, end))
    }

    /// Hides the file as a closed part, and starts the next. Returns the closed one, to sync.
    pub(super) fn roll(&mut self) -> io::Result<(File, Option<FileEnd>)> {
        let Some(RegularFile { root, path, .. }) = &self.regular else { return self.mark() };
        let next = appending(parts::close(root, path, self.end.part)?)?;
        self.end = FileEnd { length: 0, checksum: 0, part: self.end.part + 1, ..self.end };
        Ok((std::mem::replace(&mut self.file, next), Some(self.end)))
    }
}
