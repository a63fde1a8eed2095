//! The key by which records are grouped.

/// The parts that a key is made of. With none, all records share one key.
pub type Key = Vec<KeyPart>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyPart {
    Field(String),
    /// `@key`: the record's own key.
    Own,
}
