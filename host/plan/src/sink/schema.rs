//! What the plan knows of the records that reach a sink, for formats that declare their types.

use plimsoll_batch::Type;

/// By default nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SinkSchema {
    /// In the records' order. A field whose values may be anything has the type [`Type::Any`].
    pub fields: Vec<(String, Type)>,
    /// Whether no record has any other field.
    pub is_complete: bool,
    /// The types that the fields have in their sources. A file has each if all of its values fit. A run fills this in.
    pub inherited: Vec<(String, Type)>,
}

impl SinkSchema {
    /// Only the fields that the records of both have.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let has = |schema: &Self, name: &str| schema.fields.iter().any(|(own, _)| own == name);
        let mut fields = self.union(other).fields;
        fields.retain(|(name, _)| has(self, name) && has(other, name));
        Self { fields, ..Self::default() }
    }

    /// For the records of both.
    pub(crate) fn union(&self, other: &Self) -> Self {
        let type_in = |schema: &Self, name: &str| {
            let found = schema.fields.iter().find(|(own, _)| own == name);
            let otherwise = if schema.is_complete { Type::Null } else { Type::Any };
            found.map_or(otherwise, |(_, ty)| ty.clone())
        };
        let added =
            other.fields.iter().filter(|(name, _)| self.fields.iter().all(|own| own.0 != *name));
        let fields = self.fields.iter().chain(added).map(|(name, _)| {
            let ty = match (type_in(self, name), type_in(other, name)) {
                (Type::Null, known) | (known, Type::Null) => known,
                (one, other) if one == other => one,
                _ => Type::Any,
            };
            (name.clone(), ty)
        });
        Self {
            fields: fields.collect(),
            is_complete: self.is_complete && other.is_complete,
            inherited: Vec::new(),
        }
    }
}
