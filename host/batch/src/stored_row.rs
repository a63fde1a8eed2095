//! A record that a step keeps in its state, and later emits inside a record of its own.

use std::borrow::Cow;
use std::sync::Arc;

use plimsoll_json::{Value, write_embedded};
use plimsoll_time::TimeFormat;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::batch::Row;
use crate::column::Cell;
use crate::datum::Datum;
use crate::output::RowWriter;
use crate::records::Form;
use crate::schema::{Schema, SchemaBuilder};
use crate::types::Type;

/// A checkpoint has it as the record's bytes.
#[derive(Clone)]
pub struct StoredRow {
    form: RowForm,
    bytes: SmallVec<[u8; 48]>,
}

#[derive(Clone)]
enum RowForm {
    /// JSON on one line, which can stand in another record as it is.
    Json,
    /// Any other bytes.
    Opaque,
    /// A [`Cell`] for each column, end to end.
    Cells(Arc<Schema>),
}

/// Makes the rows of one step on one worker.
#[derive(Default)]
pub struct RowPacker {
    /// Its own copy of each schema, so that workers do not contend for one count of references.
    schemas: Vec<Arc<Schema>>,
    /// The last few schemas that came in, each with its copy.
    recent: Vec<(Arc<Schema>, Arc<Schema>)>,
    scratch: Vec<u8>,
}

impl RowPacker {
    #[inline]
    pub fn pack(&mut self, row: Row) -> StoredRow {
        let (records, index) = (&row.batch.records, row.index());
        let Form::Columns { schema, columns, .. } = &records.form else {
            return StoredRow::of_bytes(records.bytes(index));
        };
        self.scratch.clear();
        for column in columns {
            // Writing to a `Vec` cannot fail.
            let _ = postcard::to_io(&column.cell(index), &mut self.scratch);
        }
        StoredRow {
            bytes: SmallVec::from_slice(&self.scratch),
            form: RowForm::Cells(self.own_copy(schema)),
        }
    }

    #[inline]
    fn own_copy(&mut self, schema: &Arc<Schema>) -> Arc<Schema> {
        const MOST_RECENT: usize = 16;
        if let Some((_, own)) = self.recent.iter().find(|(known, _)| Arc::ptr_eq(known, schema)) {
            return own.clone();
        }
        let own = self.schemas.iter().find(|own| *own == schema).cloned().unwrap_or_else(|| {
            let own = Arc::new(Schema::clone(schema));
            self.schemas.push(own.clone());
            own
        });
        self.recent.truncate(MOST_RECENT - 1);
        self.recent.insert(0, (schema.clone(), own.clone()));
        own
    }
}

impl StoredRow {
    fn of_bytes(bytes: &[u8]) -> Self {
        let is_json = Value::parse(bytes).is_ok_and(|value| value.bytes().len() == bytes.len())
            && memchr::memchr2(b'\n', b'\r', bytes).is_none();
        let form = if is_json { RowForm::Json } else { RowForm::Opaque };
        Self { form, bytes: SmallVec::from_slice(bytes) }
    }

    /// The memory that it points to.
    #[inline]
    pub fn size(&self) -> usize {
        if self.bytes.spilled() { self.bytes.len() } else { 0 }
    }

    /// `None` if it is bytes.
    #[inline]
    pub fn schema(&self) -> Option<&Arc<Schema>> {
        match &self.form {
            RowForm::Cells(schema) => Some(schema),
            RowForm::Json | RowForm::Opaque => None,
        }
    }

    #[inline]
    fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let cell;
            (cell, rest) = Some(rest)
                .filter(|rest| !rest.is_empty())
                .and_then(|rest| postcard::take_from_bytes(rest).ok())?;
            Some(cell)
        })
    }

    /// The record's bytes.
    pub fn encode(&self) -> Cow<'_, [u8]> {
        let Some(schema) = self.schema() else { return self.bytes[..].into() };
        let mut json = Vec::new();
        schema.write(self.cells(), &mut json);
        json.into()
    }

    /// Adds the member `name` that holds rows like `row`. With no row it is null.
    pub fn add_member(row: Option<&Self>, name: &str, builder: SchemaBuilder) -> SchemaBuilder {
        match row.map(Self::schema) {
            Some(Some(schema)) => builder.object(name, schema),
            Some(None) => builder.column(name, Type::Any, TimeFormat::Millis),
            None => builder.column(name, Type::Null, TimeFormat::Millis),
        }
    }

    /// Writes the cells of a member that [`add_member`](Self::add_member) has added.
    #[inline]
    pub fn write_member(row: Option<&Self>, writer: &mut RowWriter) {
        let Some(row) = row else { return writer.push(&Cell::Typed(Datum::Null)) };
        match row.form {
            RowForm::Cells(_) => row.cells().for_each(|cell| writer.push(&cell)),
            RowForm::Json => writer.push(&Cell::Json(&row.bytes)),
            RowForm::Opaque => writer.push(&Cell::Json(&row.embedded().unwrap_or_default())),
        }
    }

    /// The record as it stands in another, where that is not its bytes.
    pub fn embedded(&self) -> Option<Vec<u8>> {
        matches!(self.form, RowForm::Opaque).then(|| {
            let mut json = Vec::new();
            write_embedded(&mut json, &self.bytes);
            json
        })
    }
}

impl Serialize for StoredRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.encode())
    }
}

impl<'a> Deserialize<'a> for StoredRow {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::of_bytes)
    }
}
