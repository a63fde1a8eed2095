//! A folder with a guest's source in it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::bundled;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "golang")]
    Go,
    C,
}

/// The file that gives a project's language away, in the order in which they are looked for.
const MARKERS: [(&str, Language); 6] = [
    ("Cargo.toml", Language::Rust),
    ("go.mod", Language::Go),
    ("guest.py", Language::Python),
    ("guest.ts", Language::Ts),
    ("guest.js", Language::Js),
    ("guest.c", Language::C),
];

impl Language {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
            Self::Ts => "ts",
            Self::Go => "go",
            Self::C => "c",
        }
    }
}

pub struct Project {
    /// Absolute.
    pub(crate) folder: PathBuf,
    pub(crate) language: Language,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        let folder = folder.canonicalize().with_context(|| format!("cannot open `{shown}`"))?;
        let Some((_, language)) = MARKERS.into_iter().find(|(file, _)| folder.join(file).is_file())
        else {
            let files = MARKERS.map(|(file, _)| file).join(", ");
            bail!(
                "`{shown}` is not a folder with one of {files}; name a project's folder, or start one with `plimsoll new`"
            );
        };
        Ok(Self { folder, language })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A place in the folder that Plimsoll keeps for itself.
    pub(crate) fn own(&self, path: &str) -> PathBuf {
        self.folder.join(".plimsoll").join(path)
    }

    pub(crate) fn sdk(&self) -> PathBuf {
        self.own(&format!("sdk/{}", self.sdk_name()))
    }

    pub(crate) fn sdk_name(&self) -> &'static str {
        if self.language == Language::Ts { Language::Js } else { self.language }.name()
    }

    /// Brings `.plimsoll/` up to this binary's SDK, WIT and schema.
    pub(crate) fn refresh(&self) -> Result<()> {
        // Rust's macro takes the two packages side by side, and the other tools one inside the other.
        let wit = match self.language {
            Language::Rust => [("wit/guest", "wit/guest"), ("wit/batch", "wit/batch")],
            _ => [("wit/guest", "wit/deps/guest"), ("wit/batch", "wit")],
        };
        let sdk = bundled::under(&format!("guest-sdk/{}", self.sdk_name()));
        let mut files: Vec<_> = sdk.map(|(name, text)| (self.sdk().join(name), text)).collect();
        for (from, to) in wit {
            files.extend(bundled::under(from).map(|(name, text)| (self.own(to).join(name), text)));
        }
        // An earlier version may have had files that this one has not.
        let mut names = DefaultHasher::new();
        files.iter().for_each(|(path, _)| path.hash(&mut names));
        let stamp = format!("{:x}\n", names.finish());
        if fs::read_to_string(self.own("stamp")).ok().as_ref() != Some(&stamp) {
            let _ = ["sdk", "wit"].map(|folder| fs::remove_dir_all(self.own(folder)));
        }
        let schema = plimsoll_plan::schema();
        let others = [(".gitignore", "*\n"), ("job.schema.json", &schema), ("stamp", &stamp)];
        files.extend(others.map(|(name, text)| (self.own(name), text)));
        files.iter().try_for_each(|(path, text)| bundled::write(path, text))
    }
}
