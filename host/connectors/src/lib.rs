//! Reads partitions, writes results and keeps checkpoints.

pub mod bucket;
mod client;
pub mod frames;
mod globs;
mod http;
pub mod input;
pub mod kafka;
pub mod lookup;
mod network;
pub mod outbox;
pub mod output;
pub mod paths;
pub mod postgres;
pub mod queue;
pub mod registry;
mod retry;
mod root;
mod rotation;
pub mod schemas;
mod segments;
pub mod spool;
pub mod store;
mod webhook;

use std::sync::Arc;

pub use self::client::Access;
pub use self::http::probe_endpoint;
pub use self::network::{AllowLists, Network};
pub use self::retry::{Outage, Patience};
pub use self::root::Root;
pub use self::webhook::WebhookClient;

/// Called from another thread when there is something for a parked worker to look at.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// Tells the user of something that does not stop the job.
pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;
