//! End-to-end tests, through the binary and with components that `make test` has built.
//!
//! Expected results are worked out from the rules in `docs/`, apart from the code.

#![allow(clippy::unwrap_used)]

mod aggregates;
mod authoring;
mod bad_records;
mod calls;
mod checkpoints;
mod cluster;
mod command;
mod dedupe;
mod docs;
mod drafts;
mod editors;
mod examples;
mod follow;
mod formats;
mod guest_sources;
mod guest_windows;
mod guests;
mod history;
mod host;
mod input;
mod job_file;
mod joins;
mod kafka;
mod languages;
mod leaps;
mod live;
mod live_time;
mod local_time;
mod logs;
mod long_input;
mod ordered;
mod overwriting;
mod parquet;
mod parts;
mod postgres;
mod process;
mod properties;
mod released;
mod reruns;
mod sandbox;
mod secrets;
mod serialization;
mod set_aside;
mod signals;
mod sink_rotation;
mod sinks;
mod sql;
mod state;
mod support;
mod timestamps;
mod tune;
mod watching;
mod window_kinds;
mod windows;
