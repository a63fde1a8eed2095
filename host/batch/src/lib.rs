//! How records travel between steps: in batches, as typed columns, each with its place in the job's one order.
//!
//! A [`Batch`] is a list of stream elements that point into shared [`Records`]. A step reads fields of those
//! with a [`FieldReader`], and makes new ones through an [`Output`]. An [`Inbox`] merges batches by [`Label`].

mod batch;
mod bitmap;
mod buffers;
pub mod calendar;
mod column;
mod column_json;
mod datum;
mod datum_json;
mod decimal;
mod decoder;
mod encoder;
mod failure;
mod field_reader;
mod frame;
pub mod headers;
mod inbox;
mod key_group;
mod label;
mod members;
mod merged;
mod nested;
mod output;
mod record;
mod records;
mod row_kind;
mod rows;
mod schema;
mod short;
mod sortable;
mod stored_row;
mod time_unit;
mod types;

pub use batch::{Batch, Element, KeyedColumns, Row};
pub use bitmap::Bitmap;
pub use buffers::{Binary, Utf8};
pub use column::{Cell, Column, Values};
pub use datum::{Datum, Outcome};
pub use datum_json::misread;
pub use decimal::{Decimal, MAX_PRECISION, Rounding, Wide};
pub use decoder::Decoder;
pub use encoder::encode;
pub use failure::{Failure, bad};
pub use field_reader::FieldReader;
pub use frame::{Frame, Member, Wanted, WantedFields};
pub use inbox::Inbox;
pub use key_group::{BROADCAST_KEY, KEY_GROUPS, groups_of_worker, key_group, worker_of_key};
pub use label::{Label, LocalMoment, Moment, Phase};
pub use members::MemberReader;
pub use merged::{Inlet, Merged, Pick, Segment};
pub use nested::NULL_KEY;
pub use output::{Output, Port, PortUse, RowWriter};
pub use record::{Origin, Record, Side};
pub use records::Records;
pub use row_kind::RowKind;
pub use rows::{Rows, Run};
pub use schema::{Schema, SchemaBuilder};
pub use short::{append, as_bytes, same_bytes};
pub use stored_row::{RowPacker, StoredRow};
pub use time_unit::Unit;
pub use types::Type;
