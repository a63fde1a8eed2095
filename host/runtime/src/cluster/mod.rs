//! One job on several processes.
//!
//! Workers exchange records as they do within a process. Each process stores its own state files, and writes its own
//! partitions of Kafka topics. The first has the other sinks and the coordinator, tells the others what to start
//! from, and gathers what they have done.

mod files;
mod follower;
mod leader;
mod messages;
mod requests;
mod terms;

pub(crate) use self::files::RelayedObjects;
pub(crate) use self::follower::follow_first;
pub(crate) use self::leader::listen_to_followers;
pub(crate) use self::messages::{FollowerMessage, LeaderMessage, Request, RunSettings};
pub(crate) use self::requests::Requests;
