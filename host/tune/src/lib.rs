//! `tune` and `init`. Both run real jobs and watch their `timestamps` steps, so what they count is what
//! `run` would.

mod advice;
mod analysis;
mod delays;
mod disorder;
mod draft;
mod error;
mod guess;
mod html;
mod measure;
mod report;
mod text;
mod timeline;
mod trial;
mod words;

pub use analysis::tune;
pub use draft::{Keys, Windows, draft, reading};
pub use error::Error;
pub use guess::{Columns, LOG_PATTERNS};
pub use html::page;
pub use report::Report;
pub use text::in_words;
pub use trial::finite;
