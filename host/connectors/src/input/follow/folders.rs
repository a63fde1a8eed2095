//! The folders that rotation may have put files into, such as `old`, `2025-06` or `archive/2025/06`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::input::follow::SourceFiles;
use crate::input::follow::listing::{Modified, folder_of};
use crate::root::MetadataExt;
use crate::rotation::{fixed_folder, masked};

/// As in `archive/2025/06/01/09`.
const MAX_DEPTH: usize = 5;

impl SourceFiles {
    pub(super) fn archive_folders(&self) -> BTreeSet<PathBuf> {
        let (mut searched, mut series) = (BTreeSet::new(), BTreeMap::<_, Modified>::new());
        for chain in self.chains.values() {
            for track in &chain.tracks {
                // One that is still open is looked for too, lest its archive be taken for new later.
                let has_just_gone = track.is_current && track.misses <= 2;
                if track.missed_at.is_some() && (track.is_sought() || has_just_gone) {
                    searched.insert(folder_of(&track.path));
                }
                if track.path.parent() == chain.own_path.parent() {
                    continue;
                }
                let base = fixed_folder(&chain.own_path, &track.path);
                let below = track.path.parent().and_then(|folder| folder.strip_prefix(base).ok());
                let levels =
                    below.into_iter().flatten().map(|name| masked(&name.to_string_lossy()));
                let since = track.first_modified.unwrap_or(track.modified);
                let earliest = series.entry((base, levels.collect::<Vec<_>>())).or_insert(since);
                *earliest = since.min(*earliest);
            }
        }
        let mut folders = BTreeSet::new();
        for folder in searched {
            let mut level = self.subfolders(&[folder], |_| true);
            for _ in 1..MAX_DEPTH {
                let next = self.subfolders(&level, |name| name.contains('#'));
                folders.extend(std::mem::replace(&mut level, next));
            }
            folders.extend(level);
        }
        for ((base, levels), since) in series {
            let alike = levels.iter().fold(vec![base.into()], |above, level| {
                self.subfolders(&above, |name| name == level)
            });
            folders.extend(alike.into_iter().filter(|folder| self.has_changed(folder, since)));
        }
        folders
    }

    /// `is_wanted` gets each name with `#` for its numbers.
    fn subfolders(&self, folders: &[PathBuf], is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for folder in folders {
            for (name, is_folder) in self.root.list(folder).unwrap_or_default() {
                if is_folder && is_wanted(&masked(&Path::new(&name).to_string_lossy())) {
                    found.push(folder.join(name));
                }
            }
        }
        found
    }

    fn has_changed(&self, folder: &Path, since: Modified) -> bool {
        self.root.metadata(folder).is_ok_and(|metadata| metadata.mtime() >= since.0)
    }
}
