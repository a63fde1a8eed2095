//! Builds a project's component, and puts it in place.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::tools::Tools;
use crate::{Project, languages};

impl Project {
    /// Runs the language's toolchain, whose messages go to standard error, and returns the component's
    /// size. Tools that have to be fetched are kept under `cache`.
    pub fn build(&self, out: &Path, cache: Option<&Path>) -> Result<usize> {
        self.refresh()?;
        let tools =
            Tools::new(cache.map_or_else(|| self.own("tools"), |cache| cache.join("tools")));
        let component = languages::build(self, &tools)?;
        replace(out, &component).with_context(|| format!("cannot write {}", out.display()))?;
        Ok(component.len())
    }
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
