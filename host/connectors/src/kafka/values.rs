//! A message, as records.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use plimsoll_batch::headers;
use plimsoll_formats::{Chunk, Decoder, Entry, Envelope, Flow, KEPT_OF_TOO_LONG, too_long};
use plimsoll_plan::{Decoding, Format, Size};
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};

#[inline]
pub(super) fn append_value(
    chunk: &mut Chunk,
    message: &BorrowedMessage,
    decoding: Option<&Arc<Decoding>>,
    max_record: Size,
) {
    let Some(value) = message.payload() else { return chunk.tombstones += 1 };
    let Some(decoding) = decoding else { return append(chunk, message, value, None, max_record) };
    if decoding.format == Some(Format::Raw) {
        return append_raw(chunk, message, value, decoding, max_record);
    }
    let mut decoder = Decoder::new("", decoding, max_record);
    decoder.feed(|buffer| buffer.extend_from_slice(value));
    let decoded = decoder.decode(Flow::Ended).unwrap_or_default();
    // A message is read whole or not at all, and one that gives nothing must not vanish.
    let fault = decoder.error().map(ToString::to_string).or_else(|| {
        decoded
            .entries
            .is_empty()
            .then(|| "the message has no record; CSV with no header needs `columns`".into())
    });
    if fault.is_some() {
        return append(chunk, message, value, fault, max_record);
    }
    for entry in decoded.entries {
        append(chunk, message, &decoded.bytes[entry.place], entry.fault, max_record);
    }
}

/// The whole value is one record, or for a SQL table the text of its one column.
fn append_raw(
    chunk: &mut Chunk,
    message: &BorrowedMessage,
    value: &[u8],
    decoding: &Decoding,
    max_record: Size,
) {
    let decoded = decoding.encoding.map(|encoding| encoding.decode_without_bom_handling(value).0);
    let value = decoded.as_deref().map_or(value, str::as_bytes);
    let Some([column]) = decoding.columns.as_deref() else {
        return append(chunk, message, value, None, max_record);
    };
    let mut row = b"{".to_vec();
    plimsoll_json::write_string(&mut row, column);
    row.push(b':');
    plimsoll_json::write_string(&mut row, &String::from_utf8_lossy(value));
    row.push(b'}');
    append(chunk, message, &row, None, max_record);
}

fn append(
    chunk: &mut Chunk,
    message: &BorrowedMessage,
    mut value: &[u8],
    mut fault: Option<String>,
    max_record: Size,
) {
    let bytes = &mut chunk.bytes;
    let headers_start = bytes.len();
    if let Some(all) = message.headers() {
        // rdkafka panics on a name that is not UTF-8.
        let appended = catch_unwind(AssertUnwindSafe(|| {
            all.iter()
                .for_each(|each| headers::append(bytes, each.key, each.value.unwrap_or_default()))
        }));
        fault = fault.or(appended.err().map(|_| "a header's name is not UTF-8".into()));
    }
    let key_start = bytes.len();
    if let Some(key) = message.key() {
        plimsoll_json::write_text_or_base64(bytes, key);
    }
    if value.len() > max_record.0 {
        (value, fault) = (&value[..value.len().min(KEPT_OF_TOO_LONG)], Some(too_long(max_record)));
    }
    let place = bytes.len()..bytes.len() + value.len();
    bytes.extend_from_slice(value);
    chunk.entries.push(Entry { line: message.offset() as u64 + 1, place, fault });
    let timestamp = message.timestamp().to_millis();
    chunk.envelopes.push(Envelope { timestamp, headers_start, key_start });
}
