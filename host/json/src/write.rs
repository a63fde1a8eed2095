//! Writing JSON into byte buffers.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::Value;

const EXCERPT_BYTES: usize = 300;

/// Whether a JSON string has it with no escapes.
#[inline]
pub fn is_plain_text(text: &str) -> bool {
    // With no early exit, the compiler checks many bytes at once.
    !text.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

#[inline]
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    if is_plain_text(text) {
        out.reserve(text.len() + 2);
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        return out.push(b'"');
    }
    // Writing text to a `Vec` cannot fail.
    let _ = serde_json::to_writer(out, text);
}

/// Writes any bytes as one JSON value: themselves if they are JSON, else `{"text": ...}`, else
/// `{"base64": ...}`.
pub fn write_embedded(out: &mut Vec<u8>, bytes: &[u8]) {
    if let Ok(value) = Value::parse(bytes) {
        return write_on_one_line(out, value);
    }
    if let Ok(text) = std::str::from_utf8(bytes) {
        out.extend_from_slice(b"{\"text\":");
        write_string(out, text);
    } else {
        out.extend_from_slice(b"{\"base64\":");
        write_string(out, &BASE64.encode(bytes));
    }
    out.push(b'}');
}

/// Writes any bytes as a JSON string.
pub fn write_text_or_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    match std::str::from_utf8(bytes) {
        Ok(text) => write_string(out, text),
        Err(_) => write_string(out, &BASE64.encode(bytes)),
    }
}

/// In valid JSON a line break is only ever space between tokens.
pub fn write_on_one_line(out: &mut Vec<u8>, value: Value) {
    let flatten = |&byte: &u8| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte };
    out.extend(value.bytes().iter().map(flatten));
}

/// The JSON with no space between tokens, and only the escapes that JSON needs. Numbers and the order of members stay.
pub fn compact(value: Value) -> String {
    let (mut out, mut rest) = (Vec::new(), value.bytes());
    while let Some(&first) = rest.first() {
        let mut length = 1;
        if first == b'"' {
            while let Some(&byte) = rest.get(length).filter(|byte| **byte != b'"') {
                length += 1 + usize::from(byte == b'\\');
            }
            length = rest.len().min(length + 1);
        }
        let token;
        (token, rest) = rest.split_at(length);
        match Value::unchecked(token).text() {
            Some(text) => write_string(&mut out, &text),
            None if first.is_ascii_whitespace() => {}
            None => out.extend_from_slice(token),
        }
    }
    String::from_utf8_lossy(&out).into_owned()
}

/// The start of some bytes, safe to show on a terminal.
pub fn excerpt(bytes: &[u8]) -> String {
    let mut shown = String::new();
    for chunk in bytes[..bytes.len().min(EXCERPT_BYTES)].utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        shown.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    if bytes.len() > EXCERPT_BYTES {
        shown += &format!("... ({} bytes)", bytes.len());
    }
    shown
}

/// Two digits in lower case for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().flat_map(|&byte| hex_digits(byte)).map(char::from).collect()
}

/// Writes a UUID's 16 bytes as a JSON string.
pub fn write_uuid(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for (index, &byte) in bytes.iter().enumerate() {
        out.extend(matches!(index, 4 | 6 | 8 | 10).then_some(b'-'));
        out.extend(hex_digits(byte));
    }
    out.push(b'"');
}

fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}
