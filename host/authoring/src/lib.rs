//! Starts and builds guests' projects. The SDKs, the WIT and the templates are inside the binary.

mod bundled;
mod compile;
mod componentize;
mod languages;
mod project;
mod scaffold;
mod tools;

pub use bundled::write_wit;
pub use compile::{Draft, place};
pub use project::{Language, Project};
pub use scaffold::{Kind, scaffold};
