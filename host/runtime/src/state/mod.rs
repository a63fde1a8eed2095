//! What keyed state has of the machine: a share of its memory, a folder on its disk, and the checkpoints' files.

mod checksum;
mod disk;
mod files;
mod local;
mod memory;
mod resources;
mod stored_file;

pub(crate) use self::checksum::verify;
pub(crate) use self::files::{CheckpointFiles, FileName};
pub(crate) use self::local::LocalFolder;
pub use self::local::{delete_state_files, xdg_folder};
pub(crate) use self::resources::StateResources;
