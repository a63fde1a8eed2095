//! Reads a few fields of a JSON record without building a tree, and writes JSON into byte buffers.
//!
//! A tree-building parser costs more than the rest of a built-in step together, which is why this
//! crate exists. Its grammar is tested against `serde_json`.

mod block;
mod canonical;
mod number;
mod scanner;
mod simd;
mod syntax;
mod value;
mod write;

pub use block::for_each_line_end;
pub use canonical::write_canonical;
pub use number::{Number, write_integer};
pub use scanner::{FieldId, Scanner};
pub use syntax::{MAX_DEPTH, SyntaxError};
pub use value::{Kind, Value};
pub use write::{
    compact, excerpt, hex, is_plain_text, write_embedded, write_on_one_line, write_string,
    write_text_or_base64, write_uuid,
};
