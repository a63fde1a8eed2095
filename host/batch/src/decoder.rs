//! Decodes JSON records into columns. It depends on no state, so any worker may do it for any records.

use std::sync::Arc;

use plimsoll_json::{FieldId, Scanner};

use crate::buffers::Binary;
use crate::column::{Column, Values};
use crate::frame::{Frame, Wanted, WantedFields};
use crate::types::Type;

pub struct Decoder {
    fields: Arc<WantedFields>,
    scanner: Scanner,
    /// For each field. `None` is the whole record.
    ids: Vec<Option<FieldId>>,
    member_ids: Vec<FieldId>,
}

impl Decoder {
    pub fn new(fields: Arc<WantedFields>) -> Self {
        let mut scanner = Scanner::default();
        let ids = fields.list().iter().map(|Wanted { within, name, is_exact, .. }| match name {
            Some(name) => Some(scanner.want_within(within, name, *is_exact)),
            None => within.split_last().map(|(last, outer)| scanner.want_within(outer, last, true)),
        });
        let ids = ids.collect();
        let members = fields.members().iter();
        let member_ids =
            members.map(|each| scanner.want_unique(&each.name, each.is_exact)).collect();
        Self { ids, member_ids, fields, scanner }
    }

    /// Decodes the records at these spans of `buffer`.
    pub fn decode(&mut self, buffer: &[u8], records: &[[u32; 2]]) -> Frame {
        let ids = self.ids.iter().flatten().chain(&self.member_ids).copied();
        let (found, malformed) = self.scanner.scan_all(buffer, records, ids);
        let mut frame = Frame { fields: self.fields.clone(), malformed, ..Frame::default() };
        let mut found = found.into_iter();
        for (wanted, id) in self.fields.list().iter().zip(&self.ids) {
            let spans = &mut id.and_then(|_| found.next()).unwrap_or_else(|| {
                let mut whole: Vec<_> =
                    records.iter().map(|&[start, end]| trimmed(buffer, start, end)).collect();
                frame.malformed.iter().for_each(|&(row, _)| whole[row as usize] = [0; 2]);
                whole
            });
            if wanted.name.is_none() {
                let others = spans
                    .iter_mut()
                    .filter(|[start, _]| buffer.get(*start as usize) != Some(&b'{'));
                others.for_each(|span| *span = [0; 2]);
            }
            frame.is_present.push(spans.iter().any(|[start, end]| start < end));
            frame.columns.push(Arc::new(column(buffer, spans, wanted.ty.as_ref())));
        }
        let if_any = |spans: Vec<[u32; 2]>| {
            if spans.iter().any(|[start, end]| start < end) { spans } else { Vec::new() }
        };
        frame.members = found.map(if_any).collect();
        if !frame.members.is_empty() {
            frame.irregular = self.irregular(buffer, records, &frame);
        }
        frame
    }

    fn irregular(&self, buffer: &[u8], records: &[[u32; 2]], frame: &Frame) -> Vec<u32> {
        let mut rows = self.scanner.ambiguous().to_vec();
        rows.extend(frame.malformed.iter().map(|&(row, _)| row));
        if !buffer.is_ascii() {
            let is_text = |[start, end]: [u32; 2]| {
                str::from_utf8(&buffer[start as usize..end as usize]).is_ok()
            };
            rows.extend(
                (0..).zip(records).filter(|(_, span)| !is_text(**span)).map(|(row, _)| row),
            );
        }
        rows.sort_unstable();
        rows
    }
}

fn trimmed(buffer: &[u8], start: u32, end: u32) -> [u32; 2] {
    let record = &buffer[start as usize..end as usize];
    let length = |part: &[u8]| part.len() as u32;
    [end - length(record.trim_ascii_start()), start + length(record.trim_ascii_end())]
}

fn column(buffer: &[u8], spans: &[[u32; 2]], ty: Option<&Type>) -> Column {
    let is_number_or_null = |&[start, end]: &[u32; 2]| {
        start == end || matches!(buffer[start as usize], b'-' | b'0'..=b'9' | b'n')
    };
    // An undeclared field is typed only if it has numbers. Any other may be needed as it is spelt, for a message.
    let ty = ty.filter(|&ty| *ty != Type::Any || spans.iter().all(is_number_or_null));
    let typed = ty.and_then(|ty| Column::read(buffer, spans, ty, |_, _| None));
    typed.unwrap_or_else(|| Values::Json(Binary::of_spans(buffer, spans.iter().copied())).into())
}
