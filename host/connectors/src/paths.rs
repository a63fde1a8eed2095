//! The files that a job names.

use std::path::{Path, PathBuf};

use plimsoll_plan::{Patterns, Problem, rolled_path};

use crate::Root;
use crate::globs::{expand, would_match};
use crate::root::{Metadata, MetadataExt, plain};
use crate::rotation::rotated_from;

/// The readable files that `pattern` names from `base`, each with its path as the job would write it.
/// If they are to be followed, there may be none yet.
pub fn find_inputs(
    root: &Root,
    base: &Path,
    pattern: &str,
    follows: bool,
) -> Result<Vec<(String, PathBuf)>, Problem> {
    let literal = base.join(pattern);
    root.check(&literal)?;
    if root.is_folder(&literal) {
        let folder = pattern.trim_end_matches('/');
        return Err(Problem::new(
            format!("`{pattern}` is a folder"),
            format!("name the files in it, such as `{folder}/*.jsonl`"),
        ));
    }
    if follows && root.exists(&literal) && !root.is_file(&literal) {
        return Err(Problem::new(
            format!("`{pattern}` is not a regular file, so it cannot be followed"),
            "remove `follow`; a pipe is read as it fills",
        ));
    }
    let paths = matches(root, base, pattern)?;
    if paths.is_empty() && !follows {
        let remedy = match root {
            Root::Anywhere => format!(
                "paths are relative to the job file, which is in {}",
                root.resolved(base).display()
            ),
            _ => "paths are relative to the tenant's root".into(),
        };
        return Err(Problem::new(format!("no file matches `{pattern}`"), remedy));
    }
    let named = paths.into_iter().map(|path| {
        let name = path.strip_prefix(plain(base)).unwrap_or(&path).display().to_string();
        // Opening a pipe would wait for its writer.
        if root.is_file(&path) || !root.exists(&path) {
            root.check(&path)?;
            root.read(&path).map_err(|error| {
                Problem::new(format!("cannot read `{name}`: {error}"), "check its permissions")
            })?;
        }
        Ok((name, path))
    });
    named.collect()
}

/// The files that `pattern` matches under `base`.
pub(crate) fn matches(root: &Root, base: &Path, pattern: &str) -> Result<Vec<PathBuf>, Problem> {
    let literal = base.join(pattern);
    let paths = if root.exists(&literal) { vec![literal] } else { expand(root, base, pattern)? };
    Ok(paths.iter().map(|path| plain(path)).collect())
}

/// The size of the files in one of the host's own folders.
pub fn folder_bytes(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum()
}

/// Which closed part of the sink's file `output` it is.
pub(crate) fn part_number(path: &Path, output: &Path) -> Option<u64> {
    let stem = if output.extension().is_some() { path.file_stem() } else { path.file_name() };
    let number = stem?.to_str()?.rsplit_once('-')?.1.parse().ok()?;
    (rolled_path(output, number) == path).then_some(number)
}

pub(crate) fn is_part_of(path: &Path, output: &Path) -> bool {
    path == output || part_number(path, output).is_some()
}

pub fn would_follow(root: &Root, Patterns { folder, globs }: &Patterns, path: &Path) -> bool {
    let path = root.resolved(path);
    let names = [vec![path.clone()], rotated_from(&path)].concat();
    let resolved = |path: &Path| root.resolved(path);
    globs.iter().any(|glob| names.iter().any(|name| would_match(folder, glob, name, resolved)))
}

/// Whether `path` can be written without destroying any of `taken`, under whatever name.
pub fn check_output(root: &Root, path: &Path, taken: &[&Path]) -> Result<(), Problem> {
    let shown = path.display();
    root.check(path)?;
    if root.is_folder(path) {
        return Err(Problem::new(format!("`{shown}` is a folder"), "name a file in it"));
    }
    if let Some(file) = path.ancestors().skip(1).find(|ancestor| root.is_file(ancestor)) {
        return Err(Problem::new(
            format!("`{}` is a file, not a folder", file.display()),
            "choose another path",
        ));
    }
    let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
    let own = root.resolved(path);
    let clashes = match root.metadata(path).or_else(|_| root.metadata(&own)) {
        Ok(metadata) if !metadata.is_file() => false,
        Ok(metadata) => {
            let own = identity(metadata);
            taken.iter().any(|other| root.metadata(other).is_ok_and(|other| identity(other) == own))
        }
        Err(_) => taken.iter().any(|other| !root.is_file(other) && root.resolved(other) == own),
    };
    if clashes {
        let cause =
            format!("this would overwrite `{shown}`, which the job already reads or writes");
        return Err(Problem::new(
            cause,
            "write to another file, and keep results out of the sources' globs",
        ));
    }
    Ok(())
}
