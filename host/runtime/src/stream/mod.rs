//! How batches get from the step that made them to those that read them.

mod channels;
mod needs;
mod pace;
mod router;
mod seams;
mod step_output;
mod uses;
mod wiring;

pub(crate) use channels::Channels;
pub(crate) use needs::{Needs, stamp_field, wanted_of_source};
pub(crate) use pace::pace;
pub(crate) use router::{RoutedBatch, Router};
pub(crate) use step_output::StepOutput;
pub(crate) use uses::uses_of_source;
pub(crate) use wiring::Wiring;
