//! Runs a plan on workers, in one order at any parallelism. `ARCHITECTURE.md` explains how.

mod checkpoint;
mod clock;
mod cluster;
mod context;
mod control;
mod fault;
mod figures;
mod hosting;
mod job;
mod log;
mod mesh;
mod monitor;
mod observer;
mod partitions;
mod run;
mod secrets;
mod set_aside;
mod sinks;
mod stage;
mod start;
mod stream;
mod summary;
mod survey;
mod worker;

pub use checkpoint::{Checkpoints, Handover, Outline, show as show_checkpoint};
pub use cluster::Peers;
pub use control::Control;
pub use figures::{Figures, StepFigures};
pub use hosting::{Findings, Hosting, Resources};
pub use job::{Job, LoadError, read_job_file};
pub use log::harmless;
pub use monitor::{
    Arrival, Dot, Heard, Leap, Monitor, Notice, Notices, PartitionVitals, Signs, SinkVitals,
    Snapshot, Standing, StepVitals, Trace,
};
pub use observer::Observer;
pub use plimsoll_core::{Duration, Origin, Timestamp, Watermark};
pub use plimsoll_sandbox::{Calling, Inspection, KindSummary, Sandbox, read_component, sha256};
pub use run::{Ending, Options, Progress};
pub use secrets::Secrets;
pub use set_aside::{SET_ASIDE_FOLDER, is_of_sink};
pub use summary::{StepCounts, Summary};
pub use survey::Survey;
