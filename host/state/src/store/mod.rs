//! One table's keys and timers outside memory: a log-structured merge tree, whose files are those of checkpoints too.

mod block;
mod bloom;
mod buffer;
mod compaction;
mod entry;
mod fences;
mod file;
mod reader;
mod run;
mod runs;
mod scan;
mod tree;
mod writer;

pub(crate) use self::buffer::WriteBuffer;
pub(crate) use self::entry::{DOMAINS, Header, PENDING, TOMBSTONE, page_key};
pub(crate) use self::fences::eight_bytes;
pub use self::file::StateFile;
pub use self::run::{Fired, Run};
pub(crate) use self::runs::SharedRuns;
pub(crate) use self::scan::scan_keys;
pub(crate) use self::tree::{Footprint, Store};
pub(crate) use self::writer::FileOptions;
