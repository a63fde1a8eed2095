//! Runs a plan on workers, in one order at any parallelism. `ARCHITECTURE.md` explains how.

mod checkpoint;
mod clock;
mod cluster;
mod connections;
mod context;
mod control;
mod decode_queue;
mod discards;
mod fault;
mod figures;
mod guest_metrics;
mod hosting;
mod inquiries;
mod job;
mod key_lookup;
mod log;
mod mesh;
mod message_key;
mod monitor;
mod observer;
mod options;
mod partitions;
mod peers;
mod run;
mod secrets;
mod set_aside;
mod shadow;
mod sinks;
mod stage;
mod start;
mod state;
mod stream;
mod summary;
mod survey;
mod tenant;
mod tracer;
mod worker;

pub use checkpoint::{CheckpointManifest, CheckpointOptions, Handover, show as show_checkpoint};
pub use checkpoint::{Effect, Forecast, GoingBack, Holds, Outline, Outlook, Savepoint, SinkEffect};
pub use control::Control;
pub use figures::{Figures, StepFigures};
pub use guest_metrics::{MetricValue, MetricValues, bucket_bounds};
pub use hosting::{Findings, Hosting};
pub use job::{Job, LoadError, read_job_file};
pub use key_lookup::{FoundKey, KeyLookup, LookupError};
pub use log::{LogLine, Print, harmless};
pub use monitor::{
    Activity, Arrival, CheckpointStats, Dot, Leap, Monitor, Notice, Notices, PartitionStats,
    PartitionStatus, SinkStats, Snapshot, StepStats, TimestampStats, Trace,
};
pub use observer::Observer;
pub use options::{Options, Progress};
pub use peers::Peers;
pub use plimsoll_batch::{Origin, Side};
pub use plimsoll_connectors::Patience;
pub use plimsoll_connectors::schemas::read_local_schema;
pub use plimsoll_sandbox::{
    Calling, Inspection, KindSummary, Sandbox, read_component, sha256, with_script,
};
pub use plimsoll_shares::raise_descriptor_limit;
pub use plimsoll_state::{MemoryPool, StorageStats};
pub use plimsoll_time::{Duration, Timestamp, Watermark};
pub use secrets::Secrets;
pub use set_aside::{SET_ASIDE_FOLDER, is_of_sink};
pub use shadow::{Diff, Example, FieldDifference, SetAsideDiff, ShadowLog, SinkDiff};
pub use state::{delete_state_files, xdg_folder};
pub use summary::{Ending, StepCounts, Summary};
pub use survey::Survey;
pub use tenant::Resources;
