//! The host: many tenants' jobs in one process, behind a JSON API. `docs/reference/host.md` describes it.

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
mod overview;
mod resources;
mod savepoints;
mod serve;
mod standalone;
mod tenants;
pub mod wire;

pub use console::report;
pub use data::{ADMIN_TOKEN, URL_FILE, is_held};
pub use name::{InvalidName, Name};
pub use plimsoll_connectors::queue::MAX_POST;
pub use resources::{MAX_SECRET, compile_if_child};
pub use savepoints::SAVEPOINT_PIECE;
pub use serve::{ServerConfig, serve};
pub use standalone::serve_console;

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
