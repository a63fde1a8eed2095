//! The contents of many records. Batches share them, so passing a record on copies nothing.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::buffers::Binary;
use crate::column::Column;
use crate::encoder::encode;
use crate::frame::Frame;
use crate::schema::Schema;
use crate::short::append;

#[derive(Default, Serialize, Deserialize)]
pub struct Records {
    pub(crate) form: Form,
    /// Each record's own key, as canonical JSON. Records past its end have none, nor has an empty value.
    pub keys: Binary,
    /// The same for the headers of each record's message.
    pub headers: Binary,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Form {
    /// As a source has read them or a guest has written them.
    Encoded {
        #[serde(with = "serde_bytes")]
        buffer: Vec<u8>,
        spans: Vec<[u32; 2]>,
        /// The fields that later steps want, if the source has decoded them.
        #[serde(skip)]
        decoded: Option<Box<Frame>>,
    },
    /// As a built-in step has made them.
    Columns { schema: Arc<Schema>, columns: Vec<Arc<Column>>, len: usize },
}

impl Default for Form {
    fn default() -> Self {
        Self::Encoded { buffer: Vec::new(), spans: Vec::new(), decoded: None }
    }
}

#[inline(always)]
fn optional(values: &Binary, index: usize) -> &[u8] {
    if index < values.len() { values.get(index) } else { &[] }
}

/// Sets the value of the last record so far.
#[inline(always)]
pub(crate) fn set_optional(values: &mut Binary, index: usize, value: &[u8]) {
    if !value.is_empty() {
        (values.len()..index).for_each(|_| values.push(b""));
        values.push(value);
    }
}

impl Records {
    /// The records at these spans of `buffer`.
    pub fn encoded(buffer: Vec<u8>, spans: Vec<[u32; 2]>, decoded: Option<Frame>) -> Self {
        Self {
            form: Form::Encoded { buffer, spans, decoded: decoded.map(Box::new) },
            ..Self::default()
        }
    }

    pub fn of_columns(schema: Arc<Schema>, columns: Vec<Arc<Column>>, len: usize) -> Self {
        Self { form: Form::Columns { schema, columns, len }, ..Self::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.form {
            Form::Encoded { spans, .. } => spans.len(),
            Form::Columns { len, .. } => *len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that they take.
    pub fn size(&self) -> usize {
        let contents = match &self.form {
            Form::Encoded { buffer, spans, decoded } => {
                buffer.len() + size_of_val(&spans[..]) + decoded.as_deref().map_or(0, Frame::size)
            }
            Form::Columns { columns, .. } => columns.iter().map(|column| column.size()).sum(),
        };
        contents + self.keys.size() + self.headers.size()
    }

    /// The buffer and each record's span in it. `None` if they are in columns.
    #[inline(always)]
    pub fn as_encoded(&self) -> Option<(&[u8], &[[u32; 2]])> {
        match &self.form {
            Form::Encoded { buffer, spans, .. } => Some((buffer, spans)),
            Form::Columns { .. } => None,
        }
    }

    /// Empty if the records are in columns, or have been left behind.
    #[inline(always)]
    pub fn bytes(&self, index: usize) -> &[u8] {
        let bytes = self.as_encoded().and_then(|(buffer, spans)| {
            let [start, end] = *spans.get(index)?;
            buffer.get(start as usize..end as usize)
        });
        bytes.unwrap_or_default()
    }

    /// The record's bytes, in whichever form it is.
    pub fn encode(&self, index: usize) -> Cow<'_, [u8]> {
        if self.as_encoded().is_some() {
            return self.bytes(index).into();
        }
        let mut json = Vec::new();
        self.write(index, &mut json);
        json.into()
    }

    #[inline]
    pub(crate) fn write(&self, index: usize, out: &mut Vec<u8>) {
        match &self.form {
            Form::Encoded { .. } => out.extend_from_slice(self.bytes(index)),
            Form::Columns { schema, columns, .. } => {
                schema.write(columns.iter().map(|column| column.cell(index)), out)
            }
        }
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> Option<&[u8]> {
        Some(optional(&self.keys, index)).filter(|key| !key.is_empty())
    }

    #[inline(always)]
    pub fn headers(&self, index: usize) -> &[u8] {
        optional(&self.headers, index)
    }

    /// Adds a record to encoded ones, and returns its index.
    #[inline]
    pub fn push(&mut self, bytes: &[u8], key: Option<&[u8]>, headers: &[u8]) -> u32 {
        let index = self.len();
        if let Form::Encoded { buffer, spans, .. } = &mut self.form {
            spans.push([buffer.len() as u32, append(buffer, bytes)]);
        }
        self.set_envelope(index, key, headers);
        index as u32
    }

    /// Call it for the records in order.
    #[inline(always)]
    pub fn set_envelope(&mut self, index: usize, key: Option<&[u8]>, headers: &[u8]) {
        set_optional(&mut self.keys, index, key.unwrap_or_default());
        set_optional(&mut self.headers, index, headers);
    }

    /// A copy of these records, in this order. With `encodes`, columns become JSON.
    pub(crate) fn take(&self, rows: &[u32], encodes: bool) -> Self {
        let mut taken = match &self.form {
            Form::Columns { schema, columns, .. } if encodes => {
                let (buffer, spans) = encode(schema, columns, rows);
                Self::encoded(buffer, spans, None)
            }
            Form::Columns { schema, columns, .. } => {
                let columns = columns.iter().map(|column| Arc::new(column.take(rows)));
                Self::of_columns(schema.clone(), columns.collect(), rows.len())
            }
            Form::Encoded { .. } => {
                let mut taken = Self::default();
                rows.iter().for_each(|&row| _ = taken.push(self.bytes(row as usize), None, &[]));
                taken
            }
        };
        if !self.keys.is_empty() || !self.headers.is_empty() {
            for (index, &row) in rows.iter().enumerate() {
                taken.set_envelope(index, self.key(row as usize), self.headers(row as usize));
            }
        }
        taken
    }
}
