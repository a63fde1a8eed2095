//! Builds a project's component, and puts it in place.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::tools::Tools;
use crate::{Language, Project, bundled, languages};

/// An interpreter's last snapshot, and the author's code as it is now.
pub struct Draft {
    pub snapshot: Vec<u8>,
    pub script: String,
}

impl Project {
    /// Runs the language's toolchain, whose messages go to standard error, and returns the component. Tools that
    /// have to be fetched are kept under `cache`.
    pub fn build(&self, cache: Option<&Path>) -> Result<Vec<u8>> {
        self.refresh()?;
        let component = languages::build(self, &self.tools(cache))?;
        if let Some(path) = self.snapshot() {
            let _ = fs::remove_dir_all(self.own("snapshot"));
            place(&path, &component)?;
        }
        Ok(component)
    }

    /// `None` if it takes a whole build.
    pub fn draft(&self, cache: Option<&Path>) -> Result<Option<Draft>> {
        self.refresh()?;
        let Some(snapshot) = self.snapshot().and_then(|path| fs::read(path).ok()) else {
            return Ok(None);
        };
        Ok(languages::script(self, &self.tools(cache))?.map(|script| Draft { snapshot, script }))
    }

    pub fn is_interpreted(&self) -> bool {
        matches!(self.language, Language::Python | Language::Js | Language::Ts)
    }

    /// Where a draft can be tried before it replaces the component.
    pub fn trial(&self) -> PathBuf {
        self.own("snapshot/draft.wasm")
    }

    fn tools(&self, cache: Option<&Path>) -> Tools {
        Tools::new(cache.map_or_else(|| self.own("tools"), |cache| cache.join("tools")))
    }

    /// A snapshot serves for as long as the SDK and the packages in it are the same.
    fn snapshot(&self) -> Option<PathBuf> {
        let mut contents = DefaultHasher::new();
        bundled::under(&format!("guest-sdk/{}", self.sdk_name()))
            .chain(bundled::under("wit"))
            .for_each(|file| file.hash(&mut contents));
        fs::read(self.folder.join("pyproject.toml")).ok().hash(&mut contents);
        self.is_interpreted().then(|| self.own(&format!("snapshot/{:x}.wasm", contents.finish())))
    }
}

pub fn place(path: &Path, component: &[u8]) -> Result<()> {
    replace(path, component).with_context(|| format!("cannot write {}", path.display()))
}

/// A job that starts meanwhile finds the old component or the new, never a part of one.
fn replace(path: &Path, component: &[u8]) -> Result<()> {
    if path.exists() && !(path.is_file() && fs::read(path)?.starts_with(b"\0asm")) {
        bail!("it is there already, and is not WebAssembly; remove it, or choose another path");
    }
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("it is not a file")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(component)?;
    Ok(file.persist(&path).map(drop)?)
}
