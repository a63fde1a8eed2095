//! How records and watermarks travel between steps, and keep their order on the way.

mod batch;
mod channels;
mod digest;
mod edge;
mod field_watch;
mod inbox;
mod label;
mod outlets;
mod pace;
mod projection;
mod sieve;
mod wiring;

pub(crate) use batch::{Batch, Content, Parcel, Row};
pub(crate) use channels::Channels;
pub(crate) use digest::Digest;
pub(crate) use edge::{Packed, owner};
pub(crate) use field_watch::{FieldWatch, advice, field_names};
pub(crate) use inbox::{Inbox, Pick};
pub(crate) use label::{Label, Moment, Phase};
pub(crate) use outlets::Outlets;
pub(crate) use pace::pace;
pub(crate) use projection::{key_fields, write_key};
pub(crate) use wiring::{Inlet, Wiring};
