//! Nexmark's events, and a way to compare the answers of two systems.

mod digest;
mod events;

pub use digest::Digest;
pub use events::{USUAL_RATE, write_events};
