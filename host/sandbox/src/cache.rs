//! Compiled components on disk, filed by content and engine settings.
//!
//! An entry is native code, so it is trusted only in a folder that no other user can write to, and
//! only if its checksum holds. The cache never fails a job: on any trouble, it compiles.

use std::fs::{self, DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use plimsoll_json::hex;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Beyond this, the entries that were used longest ago are deleted.
const MAX_BYTES: u64 = 1 << 30;
const CHECKSUM_BYTES: u64 = 4;
const EXTENSION: &str = "cwasm";

pub(crate) struct Cache {
    dir: PathBuf,
}

/// Feeds a `Hash` into SHA-256.
struct Fingerprint(Sha256);

impl Hasher for Fingerprint {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.clone().finalize().iter().take(8).fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
}

impl Cache {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn get_or_compile<E>(
        &self,
        engine: &Engine,
        digest: &str,
        compile: impl FnOnce() -> Result<Component, E>,
    ) -> Result<Component, E> {
        if !self.is_private().unwrap_or(false) {
            return compile();
        }
        let path = self.path(engine, digest);
        if let Some(component) = map(engine, &path) {
            return Ok(component);
        }
        let component = compile()?;
        if let Ok(code) = component.serialize() {
            let _ = self.write(&path, &code).and_then(|()| self.prune());
        }
        Ok(component)
    }

    pub fn has(&self, engine: &Engine, digest: &str) -> bool {
        self.path(engine, digest).exists()
    }

    fn path(&self, engine: &Engine, digest: &str) -> PathBuf {
        let mut fingerprint = Fingerprint(Sha256::new_with_prefix(digest));
        engine.precompile_compatibility_hash().hash(&mut fingerprint);
        self.dir.join(hex(&fingerprint.0.finalize())).with_extension(EXTENSION)
    }

    fn is_private(&self) -> io::Result<bool> {
        const OTHERS_CAN_WRITE: u32 = 0o022;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let metadata = self.dir.metadata()?;
        Ok(metadata.uid() == rustix::process::geteuid().as_raw()
            && metadata.mode() & OTHERS_CAN_WRITE == 0)
    }

    fn write(&self, path: &Path, code: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(code)?;
        file.write_all(&crc32fast::hash(code).to_le_bytes())?;
        file.persist(path)?;
        Ok(())
    }

    fn prune(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == EXTENSION) {
                let metadata = path.metadata()?;
                entries.push((metadata.modified()?, metadata.len(), path));
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > MAX_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

/// Reads the entry in pieces, as an interpreter's is tens of megabytes and most of it is never run.
fn is_whole(file: &File) -> io::Result<bool> {
    let length = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES);
    let mut code = BufReader::with_capacity(64 << 10, file).take(length);
    let mut checksum = crc32fast::Hasher::new();
    while let piece @ [_, ..] = code.fill_buf()? {
        checksum.update(piece);
        let count = piece.len();
        code.consume(count);
    }
    let mut stored = [0; CHECKSUM_BYTES as usize];
    code.into_inner().read_exact(&mut stored)?;
    Ok(stored == checksum.finalize().to_le_bytes())
}

fn map(engine: &Engine, path: &Path) -> Option<Component> {
    let file = File::open(path).ok().filter(|file| is_whole(file).unwrap_or(false))?;
    let _ = file.set_modified(SystemTime::now());
    #[allow(unsafe_code)]
    // SAFETY: the file starts with the unchanged output of `Component::serialize`: only this user can
    // write to the folder, and the checksum shows that the entry is whole. Entries are replaced by
    // renaming and never written to, so the mapping does not change.
    unsafe {
        // Some file systems forbid mapping code.
        let mapped = Component::deserialize_file(engine, path);
        mapped.or_else(|_| Component::deserialize(engine, fs::read(path)?)).ok()
    }
}
