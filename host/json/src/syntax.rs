//! The JSON grammar. Each function starts at an offset and returns the offset after what it read.

use crate::block::{self, Block};
use crate::simd::{Simd, WIDTH};

/// How deeply arrays and objects may nest.
pub const MAX_DEPTH: usize = 128;

/// Why some bytes are not the JSON that was wanted. Bytes are counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("not valid JSON at byte {0}")]
    Unexpected(usize),
    #[error("not valid JSON: it ends too soon")]
    Truncated,
    #[error("not valid UTF-8 at byte {0} (a file in another encoding needs `encoding`)")]
    NotUtf8(usize),
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("JSON, but not an object with named fields")]
    NotAnObject,
}

type Read = Result<usize, SyntaxError>;

#[cold]
pub(crate) fn unexpected(text: &[u8], at: usize) -> SyntaxError {
    if at < text.len() { SyntaxError::Unexpected(at + 1) } else { SyntaxError::Truncated }
}

#[inline(always)]
pub(crate) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
        at += 1;
    }
    at
}

#[inline(always)]
pub(crate) fn expect(text: &[u8], at: usize, byte: u8) -> Read {
    if text.get(at) == Some(&byte) { Ok(at + 1) } else { Err(unexpected(text, at)) }
}

#[inline(always)]
pub(crate) fn expect_end(text: &[u8], at: usize) -> Result<(), SyntaxError> {
    let at = skip_space(text, at);
    if at == text.len() { Ok(()) } else { Err(unexpected(text, at)) }
}

#[inline(always)]
pub(crate) fn skip_value(text: &[u8], at: usize, depth: usize) -> Read {
    match text.get(at) {
        Some(b'"') => skip_string(text, at),
        Some(b'-' | b'0'..=b'9') => skip_number(text, at),
        _ => skip_compound_or_word(text, at, depth),
    }
}

/// A shortcut for the commonest values: ASCII text with no escapes, and an integer with no sign.
#[inline(always)]
fn skip_plain_value(text: &[u8], start: usize) -> Option<usize> {
    match *text.get(start)? {
        b'"' => block::find(text, start + 1, Block::special_in_text)
            .filter(|(_, next)| *next == b'"')
            .map(|(end, _)| end + 1),
        first @ b'0'..=b'9' => {
            let (end, next) = block::find(text, start + 1, Block::non_digits)?;
            let is_whole = next == b',' || next | 0x20 == b'}';
            (is_whole && (first != b'0' || end == start + 1)).then_some(end)
        }
        _ => None,
    }
}

/// The length of the string or number that `bytes` start with, if it is spelt plainly and is short. Text must be
/// ASCII with no escapes, and a number must have no sign and no exponent.
#[inline(always)]
pub(crate) fn plain_scalar_length(simd: impl Simd, bytes: &[u8; WIDTH + 1]) -> Option<usize> {
    let ([first, after_first @ ..], [from_first @ .., _]) = (bytes, bytes);
    if *first == b'"' {
        let length = simd.special_in_text(after_first).trailing_zeros() as usize;
        return if length < WIDTH && after_first[length] == b'"' { Some(length + 2) } else { None };
    }
    let others = simd.non_digits(from_first);
    let mut length = others.trailing_zeros() as usize;
    if !(b'1'..=b'9').contains(first) && (*first != b'0' || length > 1) {
        return None;
    }
    if bytes[length] == b'.' {
        let after_fraction = (others & others.wrapping_sub(1)).trailing_zeros() as usize;
        if after_fraction <= length + 1 {
            return None;
        }
        length = after_fraction;
    }
    if length < WIDTH && bytes[length] | 0x20 != b'e' { Some(length) } else { None }
}

/// Where the string, number or word at `start` ends, if that is within `text`.
#[cold]
#[inline(never)]
pub(crate) fn skip_scalar(text: &[u8], start: usize) -> Option<usize> {
    text.get(start).filter(|first| !matches!(first, b'{' | b'['))?;
    skip_plain_value(text, start).or_else(|| skip_value(text, start, 0).ok())
}

#[inline]
fn skip_compound_or_word(text: &[u8], at: usize, depth: usize) -> Read {
    let close = match text.get(at) {
        Some(b'[') => b']',
        Some(b'{') => b'}',
        Some(b't') => return skip_word(text, at, b"true"),
        Some(b'f') => return skip_word(text, at, b"false"),
        Some(b'n') => return skip_word(text, at, b"null"),
        _ => return Err(unexpected(text, at)),
    };
    if depth >= MAX_DEPTH {
        return Err(SyntaxError::TooDeep);
    }
    let mut at = skip_space(text, at + 1);
    if text.get(at) == Some(&close) {
        return Ok(at + 1);
    }
    loop {
        if close == b'}' {
            at = skip_colon(text, skip_string(text, at)?)?;
        }
        at = skip_plain_value(text, at).map_or_else(|| skip_value(text, at, depth + 1), Ok)?;
        at = skip_space(text, at);
        if text.get(at) == Some(&close) {
            return Ok(at + 1);
        }
        at = skip_space(text, expect(text, at, b',')?);
    }
}

pub(crate) fn skip_colon(text: &[u8], at: usize) -> Read {
    Ok(skip_space(text, expect(text, skip_space(text, at), b':')?))
}

fn skip_word(text: &[u8], at: usize, word: &[u8]) -> Read {
    word.iter().try_fold(at, |at, &byte| expect(text, at, byte))
}

const ONES: u64 = u64::MAX / 255;
pub(crate) const ZEROS: u64 = ONES * b'0' as u64;
const HIGH_BITS: u64 = ONES * 0x80;

/// The eight bytes at `at`, the first of them lowest, with zeros past the end.
#[inline(always)]
pub(crate) fn word_at(text: &[u8], at: usize) -> u64 {
    match text.get(at..at.wrapping_add(8)).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => last_word(text, at),
    }
}

#[cold]
#[inline(never)]
fn last_word(text: &[u8], at: usize) -> u64 {
    let rest = text.get(at..).unwrap_or_default();
    match text.last_chunk() {
        Some(last) => u64::from_le_bytes(*last).unbounded_shr(64 - 8 * rest.len() as u32),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Marks quotes, backslashes, control characters and bytes beyond ASCII. Only the lowest mark is
/// exact, as a borrow can mark those above it.
#[inline(always)]
fn special_in_text(word: u64) -> u64 {
    let equal = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
    (equal(b'"') | equal(b'\\') | word.wrapping_sub(ONES * 0x20) | word) & HIGH_BITS
}

#[inline(always)]
pub(crate) fn skip_string(text: &[u8], at: usize) -> Read {
    let mut at = expect(text, at, b'"')?;
    loop {
        let special = special_in_text(word_at(text, at));
        if special == 0 {
            at += 8;
            continue;
        }
        at += special.trailing_zeros() as usize / 8;
        if text.get(at) == Some(&b'"') {
            return Ok(at + 1);
        }
        at = skip_escape_or_non_ascii(text, at)?;
    }
}

fn skip_escape_or_non_ascii(text: &[u8], at: usize) -> Read {
    match text.get(at..).unwrap_or_default() {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(at + 2),
        [b'\\', b'u', digits @ ..] => {
            match digits.iter().take(4).take_while(|digit| digit.is_ascii_hexdigit()).count() {
                4 => Ok(at + 6),
                good => Err(unexpected(text, at + 2 + good)),
            }
        }
        [b'\\', ..] => Err(unexpected(text, at + 1)),
        rest @ [0x80..=0xff, ..] => {
            let length = rest.iter().take_while(|byte| !byte.is_ascii()).count();
            match std::str::from_utf8(&rest[..length]) {
                Ok(_) => Ok(at + length),
                Err(error) => Err(SyntaxError::NotUtf8(at + error.valid_up_to() + 1)),
            }
        }
        _ => Err(unexpected(text, at)),
    }
}

#[inline(always)]
pub(crate) fn skip_number(text: &[u8], mut at: usize) -> Read {
    if text.get(at) == Some(&b'-') {
        at += 1;
    }
    at = if text.get(at) == Some(&b'0') { at + 1 } else { skip_digits(text, at)? };
    if text.get(at) == Some(&b'.') {
        at = skip_digits(text, at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at += 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-')));
        at = skip_digits(text, at)?;
    }
    Ok(at)
}

/// Marks bytes that are not digits. Only the lowest mark is exact.
#[inline(always)]
pub(crate) fn non_digits(word: u64) -> u64 {
    above_nine(word ^ ZEROS)
}

/// Marks bytes that are above 9. Only the lowest mark is exact.
#[inline(always)]
pub(crate) fn above_nine(word: u64) -> u64 {
    (word.wrapping_add(ONES * 0x76) | word) & HIGH_BITS
}

/// Skips one digit or more.
#[inline(always)]
fn skip_digits(text: &[u8], start: usize) -> Read {
    let mut at = start;
    loop {
        let others = non_digits(word_at(text, at));
        at += others.trailing_zeros() as usize / 8;
        if others != 0 {
            return if at > start { Ok(at) } else { Err(unexpected(text, at)) };
        }
    }
}
