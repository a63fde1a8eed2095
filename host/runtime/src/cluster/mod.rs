//! One job on several processes.
//!
//! Workers exchange records as they do within a process, and each writes and reads its own state files. The first
//! process has the sinks and the coordinator, tells the others what to start from, and gathers what they have done.

mod files;
mod messages;
mod relay;
mod terms;

pub(crate) use self::files::RelayedObjects;
pub(crate) use self::messages::{FollowerMessage, LeaderMessage, RunSettings};
pub(crate) use self::relay::{listen_to_followers, report_to_first};
