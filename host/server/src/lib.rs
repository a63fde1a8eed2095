//! The host: many tenants' jobs in one process, behind a JSON API. `docs/host.md` describes it.

mod api;
mod audit;
mod console;
mod data;
mod error;
mod host;
mod jobs;
mod listen;
pub mod log;
mod metrics;
mod name;
mod serve;
mod sight;
mod tenants;
pub mod wire;

pub use console::{report, serve_console};
pub use data::{ADMIN_TOKEN, URL_FILE, is_held};
use log::say;
pub use name::Name;
pub use plimsoll_connectors::queue::MAX_POST;
pub use serve::{Serving, serve};
pub use tenants::compile_if_child;

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
