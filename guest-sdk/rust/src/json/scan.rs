//! Finds the ends of JSON tokens, eight bytes at a time.
//!
//! Each function takes an offset and returns the next one. Compiled WebAssembly has few registers,
//! so small functions over plain integers beat one large function over a reader in memory.

use super::{Attempt, GiveUp, block};

const ONES: u64 = u64::MAX / 255;
const HIGH_BITS: u64 = ONES * 0x80;

pub(super) const MAX_DEPTH: u32 = 32;

/// 0 past the end.
#[inline(always)]
pub(super) fn byte_at(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

/// The eight bytes at `at`, the first of them lowest, with zeros past the end.
#[inline(always)]
pub(crate) fn word_at(bytes: &[u8], at: usize) -> u64 {
    match bytes.get(at..).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => last_word(bytes.get(at..).unwrap_or_default()),
    }
}

/// Reads fewer than eight bytes, with no loop.
#[inline(always)]
fn last_word(rest: &[u8]) -> u64 {
    let placed = |value: u32, at: usize| u64::from(value) << (8 * at);
    match (rest.first_chunk(), rest.last_chunk(), rest.len()) {
        (Some(first), Some(last), length) => {
            placed(u32::from_le_bytes(*first), 0) | placed(u32::from_le_bytes(*last), length - 4)
        }
        (.., 0) => 0,
        (.., length) => {
            let byte = |at: usize| placed(rest[at].into(), at);
            byte(0) | byte(length / 2) | byte(length - 1)
        }
    }
}

/// How many bytes come before the first quote, backslash, control character or byte beyond ASCII.
#[inline(always)]
pub(super) fn plain_bytes(word: u64) -> usize {
    let equal = |byte: u64| (word ^ (ONES * byte)).wrapping_sub(ONES);
    // A borrow can mark bytes after the first that is special, but none before it.
    let special = (equal(0x22) | equal(0x5c) | word.wrapping_sub(ONES * 0x20) | word) & HIGH_BITS;
    special.trailing_zeros() as usize / 8
}

/// Where the [plain bytes](plain_bytes) from `at` on end.
#[inline(always)]
pub(super) fn plain_text_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let count = plain_bytes(word_at(bytes, at));
        at += count;
        if count < 8 {
            return at;
        }
    }
}

/// Names repeat, so the processor foresees these branches and reads on. It would have to wait for a count of zeros.
#[inline(always)]
fn lowest_bit_by_branches(bits: u32) -> Option<usize> {
    (0..13).find(|bit| bits & (1 << bit) != 0)
}

/// Reads `,"name":` if it has no spaces and the name is short. Returns where the value starts too.
#[inline(always)]
pub(super) fn short_name(bytes: &[u8], at: usize, is_first: bool) -> Option<(&str, usize)> {
    // The first name follows the brace, which has been read.
    let at = at - usize::from(is_first);
    let block @ [separator, b'"', rest @ ..]: &[u8; 16] = bytes.get(at..)?.first_chunk()? else {
        return None;
    };
    let length = lowest_bit_by_branches(block::special_in_text(block) >> 2)?;
    let (ascii, after) = rest.split_at_checked(length)?;
    let is_name = (is_first || *separator == b',') && after.starts_with(b"\":");
    // SAFETY: the name ends at the first byte that is not ASCII.
    is_name.then(|| (unsafe { std::str::from_utf8_unchecked(ascii) }, at + ascii.len() + 4))
}

#[inline(always)]
pub(super) fn skip_space(bytes: &[u8], at: usize) -> usize {
    #[inline(never)]
    fn skip_some(bytes: &[u8], at: usize) -> usize {
        at + bytes[at..]
            .iter()
            .take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'))
            .count()
    }
    if bytes.get(at).is_some_and(|&byte| byte <= b' ') { skip_some(bytes, at) } else { at }
}

#[inline(always)]
pub(super) fn expect(bytes: &[u8], at: usize, byte: u8) -> Attempt<usize> {
    if byte_at(bytes, at) == byte {
        return Ok(at + 1);
    }
    let at = skip_space(bytes, at);
    if byte_at(bytes, at) == byte { Ok(at + 1) } else { Err(GiveUp) }
}

#[inline(always)]
pub(super) fn word<const N: usize>(bytes: &[u8], at: usize, word: &[u8; N]) -> Attempt<usize> {
    let found = bytes.get(at..).and_then(<[u8]>::first_chunk);
    if found == Some(word) { Ok(at + N) } else { Err(GiveUp) }
}

/// Reads text with no escapes, from just after its opening quote.
#[inline(always)]
pub(super) fn text(bytes: &[u8], start: usize) -> Attempt<&str> {
    let end = plain_text_end(bytes, start);
    if byte_at(bytes, end) != b'"' {
        return wider_text(bytes, start);
    }
    let ascii = bytes.get(start..end).ok_or(GiveUp)?;
    // SAFETY: `plain_text_end` stops at the first byte that is not ASCII. Checking again would cost
    // a tenth of a small function's time.
    Ok(unsafe { std::str::from_utf8_unchecked(ascii) })
}

#[inline(never)]
fn wider_text(bytes: &[u8], start: usize) -> Attempt<&str> {
    let rest = bytes.get(start..).ok_or(GiveUp)?;
    let length =
        rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20)).ok_or(GiveUp)?;
    std::str::from_utf8(&rest[..length]).ok().filter(|_| rest[length] == b'"').ok_or(GiveUp)
}

/// Skips text from just after its opening quote. Like `serde_json`, it does not check the encoding.
#[inline(always)]
fn skip_text(bytes: &[u8], mut at: usize) -> Attempt<usize> {
    loop {
        at = plain_text_end(bytes, at);
        match byte_at(bytes, at) {
            b'"' => return Ok(at + 1),
            0x80.. => at += 1,
            b'\\' if b"\"\\/bfnrt".contains(&byte_at(bytes, at + 1)) => at += 2,
            _ => return Err(GiveUp),
        }
    }
}

/// How many digits a word starts with.
#[inline(always)]
fn digit_count(word: u64) -> usize {
    let values = word ^ (ONES * u64::from(b'0'));
    ((values.wrapping_add(ONES * 0x76) | values) & HIGH_BITS).trailing_zeros() as usize / 8
}

#[inline(always)]
fn skip_digits(bytes: &[u8], start: usize) -> Attempt<usize> {
    let mut at = start;
    loop {
        let count = digit_count(word_at(bytes, at));
        at += count;
        if count < 8 {
            return if at > start { Ok(at) } else { Err(GiveUp) };
        }
    }
}

/// Reads up to 16 digits, and moves `at` past them.
#[inline(never)]
pub(super) fn natural(bytes: &[u8], at: &mut usize) -> u64 {
    const POWERS: [u64; 9] =
        [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let read = |word: u64| {
        let count = digit_count(word);
        let digits = (word & (ONES * 0x0f)).unbounded_shl(64 - 8 * count as u32);
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        ((quads & 0xffff) * 10_000 + (quads >> 32), count)
    };
    let start = *at;
    let first = word_at(bytes, start);
    let (high, count) = if first as u8 == b'0' { (0, 1) } else { read(first) };
    if count < 8 {
        *at = start + count;
        return high;
    }
    let (low, more) = read(word_at(bytes, start + 8));
    *at = start + 8 + more;
    high * POWERS[more] + low
}

#[inline(always)]
pub(super) fn continues_as_float(bytes: &[u8], at: usize) -> bool {
    let byte = byte_at(bytes, at);
    byte == b'.' || byte | 0x20 == b'e'
}

#[inline(never)]
pub(super) fn skip_fraction_and_exponent(bytes: &[u8], mut at: usize) -> Attempt<usize> {
    if byte_at(bytes, at) == b'.' {
        at = skip_digits(bytes, at + 1)?;
    }
    if byte_at(bytes, at) | 0x20 == b'e' {
        at = skip_digits(
            bytes,
            at + 1 + usize::from(matches!(byte_at(bytes, at + 1), b'+' | b'-')),
        )?;
    }
    Ok(at)
}

/// Returns 0 to give up, which unlike a `Result` stays in a register.
#[inline(always)]
pub(super) fn skip_value(bytes: &[u8], at: usize, depth: u32) -> usize {
    let first = byte_at(bytes, at);
    if first == b'"' {
        skip_plain_text(bytes, at + 1)
    } else if matches!(first, b'1'..=b'9') {
        skip_positive(bytes, at + 1)
    } else {
        skip_other(bytes, at, depth).unwrap_or(0)
    }
}

/// Where the run from `at` on ends, and the byte there, if that is within 16 bytes.
#[inline(always)]
fn short_run(bytes: &[u8], at: usize, others: fn(&[u8; 16]) -> u32) -> Option<(usize, u8)> {
    // Near the end, the block reaches back instead.
    let start = at.min(bytes.len().checked_sub(16)?);
    let block = bytes[start..].first_chunk()?;
    let before = (at - start) as u32;
    let length = (others(block).wrapping_shr(before).trailing_zeros() + before) as usize;
    Some((start + length, *block.get(length)?))
}

#[inline(always)]
fn skip_plain_text(bytes: &[u8], at: usize) -> usize {
    #[inline(never)]
    fn skip_any(bytes: &[u8], at: usize) -> usize {
        skip_text(bytes, at).unwrap_or(0)
    }
    match short_run(bytes, at, block::special_in_text) {
        Some((end, b'"')) => end + 1,
        _ => skip_any(bytes, at),
    }
}

/// Skips a number from just after its first digit.
#[inline(always)]
fn skip_positive(bytes: &[u8], at: usize) -> usize {
    #[inline(never)]
    fn skip_any(bytes: &[u8], at: usize) -> usize {
        skip_digits(bytes, at - 1)
            .and_then(|end| skip_fraction_and_exponent(bytes, end))
            .unwrap_or(0)
    }
    match short_run(bytes, at, block::non_digits) {
        Some((end, next)) if next == b',' || next | 0x20 == b'}' => end,
        _ => skip_any(bytes, at),
    }
}

#[inline(always)]
pub(super) fn skipped(end: usize) -> Attempt<usize> {
    if end == 0 { Err(GiveUp) } else { Ok(end) }
}

#[inline(never)]
fn skip_other(bytes: &[u8], at: usize, depth: u32) -> Attempt<usize> {
    let close = match byte_at(bytes, at) {
        b'[' if depth < MAX_DEPTH => b']',
        b'{' if depth < MAX_DEPTH => b'}',
        b't' => return word(bytes, at, b"true"),
        b'f' => return word(bytes, at, b"false"),
        b'0' => return skip_fraction_and_exponent(bytes, at + 1),
        b'-' if byte_at(bytes, at + 1).is_ascii_digit() => {
            return skipped(skip_value(bytes, at + 1, depth));
        }
        b' ' | b'\t' | b'\n' | b'\r' => {
            return skipped(skip_value(bytes, skip_space(bytes, at), depth));
        }
        _ => return word(bytes, at, b"null"),
    };
    let mut at = skip_space(bytes, at + 1);
    if byte_at(bytes, at) == close {
        return Ok(at + 1);
    }
    loop {
        if close == b'}' {
            at = expect(bytes, skip_text(bytes, expect(bytes, at, b'"')?)?, b':')?;
        }
        at = skip_space(bytes, skipped(skip_value(bytes, at, depth + 1))?);
        if byte_at(bytes, at) == close {
            return Ok(at + 1);
        }
        at = expect(bytes, at, b',')?;
    }
}
