//! JSON numbers, with integers kept exact.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::syntax;

#[inline]
pub fn write_integer(out: &mut Vec<u8>, integer: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
}

/// What may stand between groups of three digits, besides the one of `.` and `,` that is not the decimal mark.
const GROUPING: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Integer(i128),
    /// Always finite when parsed.
    Float(f64),
}

impl Number {
    /// Reads a decimal number. `None` for anything else, and for one too large for a float.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::parse_short_natural(text).or_else(|| Self::parse_any(text))
    }

    #[inline(always)]
    pub fn parse_short_natural(text: &[u8]) -> Option<Self> {
        Self::natural_in(text, 0, text.len()).map(|natural| Self::Integer(natural.into()))
    }

    /// `buffer[start..end]`, if that is up to 16 digits. They are read eight at a time, so it helps if more follows.
    #[inline(always)]
    pub fn natural_in(buffer: &[u8], start: usize, end: usize) -> Option<i64> {
        // Each byte of the result is a digit's value, the last digit highest.
        let digits = |at: usize, count: usize| {
            (syntax::word_at(buffer, at) ^ syntax::ZEROS) << (64 - 8 * count)
        };
        match end.wrapping_sub(start) {
            length @ 1..=8 => {
                let low = digits(start, length);
                (syntax::above_nine(low) == 0).then(|| eight_digits(low) as i64)
            }
            length @ 9..=16 => {
                let (high, low) = (digits(start, length - 8), digits(end - 8, 8));
                (syntax::above_nine(high) | syntax::above_nine(low) == 0)
                    .then(|| (eight_digits(high) * 100_000_000 + eight_digits(low)) as i64)
            }
            _ => None,
        }
    }

    /// `buffer[start..end]`, if that is a fraction such as `-12.5` with up to 7 digits on each side of the point.
    #[inline(always)]
    pub fn short_fraction_in(buffer: &[u8], start: usize, end: usize) -> Option<f64> {
        const POWERS: [i64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];
        let is_negative = *buffer.get(start)? == b'-';
        let first = start + usize::from(is_negative);
        let whole_digits = syntax::non_digits(syntax::word_at(buffer, first)).trailing_zeros() / 8;
        let point = Some(first + whole_digits as usize).filter(|_| whole_digits < 8)?;
        let power = *POWERS.get(end.checked_sub(point + 1)?).filter(|_| buffer[point] == b'.')?;
        let digits = Self::natural_in(buffer, first, point)? * power
            + Self::natural_in(buffer, point + 1, end)?;
        // Both are exact as floats, so the quotient is rounded only once.
        let magnitude = digits as f64 / power as f64;
        Some(if is_negative { -magnitude } else { magnitude })
    }

    fn parse_any(text: &[u8]) -> Option<Self> {
        if let Some(fraction) = Self::short_fraction_in(text, 0, text.len()) {
            return Some(Self::Float(fraction));
        }
        let text = std::str::from_utf8(text).ok()?;
        match text.parse() {
            Ok(integer) => Some(Self::Integer(integer)),
            Err(_) => text.parse().ok().filter(|float: &f64| float.is_finite()).map(Self::Float),
        }
    }

    /// Whether `text` is spelled as JSON spells a number, which `007` and `1.` are not.
    pub fn is_json(text: &[u8]) -> bool {
        syntax::skip_number(text, 0) == Ok(text.len())
    }

    /// Whether `text` is spelled as a JSON number, and not as an identifier that happens to be one: the hash
    /// `73e1204`, or more digits than 64 bits hold.
    #[inline]
    pub fn is_quantity(text: &[u8]) -> bool {
        const SURELY_FITTING: usize = 18;
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        Self::is_json(text)
            && match &text[digits..] {
                [] => {
                    digits <= SURELY_FITTING
                        || str::from_utf8(text).is_ok_and(|text| text.parse::<u64>().is_ok())
                }
                [b'e' | b'E', exponent @ ..] if exponent.iter().all(u8::is_ascii_digit) => {
                    matches!(text, [b'1'..=b'9', b'e' | b'E', _] | [b'1'..=b'9', b'e' | b'E', _, _])
                }
                _ => true,
            }
    }

    /// Whether `text` is a number with a decimal comma or grouped digits, as `12,5` and `1,204.75` are.
    pub fn is_localized(text: &str) -> bool {
        const LONGEST: usize = 60;
        text.len() <= LONGEST
            && text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
            && text.contains([',', '\'', '\u{2019}', '\u{a0}', '\u{202f}'])
            && [(',', '.'), ('.', ',')]
                .into_iter()
                .any(|(mark, other)| Self::respelt(text, mark, Some(other)).is_some())
    }

    /// As JSON spells it, if it is a number with this decimal mark. With `separator`, its digits may be grouped.
    pub fn respelt(text: &str, mark: char, separator: Option<char>) -> Option<String> {
        let (whole, rest) = text.split_at(text.find(mark).unwrap_or(text.len()));
        let mut groups = whole
            .split(|each| separator.is_some_and(|own| each == own || GROUPING.contains(&each)));
        let mut number = groups.next()?.to_owned();
        let can_be_grouped = (1..=3).contains(&number.trim_start_matches('-').len());
        for group in groups {
            (can_be_grouped && group.len() == 3).then(|| number += group)?;
        }
        number += &rest.replacen(mark, ".", 1);
        Self::is_quantity(number.as_bytes()).then_some(number)
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(&b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Equal),
            (Self::Integer(a), Self::Float(b)) => compare_mixed(a, b),
            (Self::Float(a), Self::Integer(b)) => compare_mixed(b, a).reverse(),
        }
    }

    /// JSON has no infinity, so a float that has overflowed is written as `null`.
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Integer(integer) => write_integer(out, integer),
            Self::Float(float) if float.is_finite() => {
                out.extend_from_slice(zmij::Buffer::new().format_finite(float).as_bytes());
            }
            Self::Float(_) => out.extend_from_slice(b"null"),
        }
    }
}

/// Many large integers round to one float, so a tie is settled among integers.
fn compare_mixed(integer: i128, float: f64) -> Ordering {
    let rounded = (integer as f64).partial_cmp(&float).unwrap_or(Ordering::Equal);
    rounded.then_with(|| integer.cmp(&(float as i128)))
}

/// The number whose decimal digits are the word's bytes.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    quads.wrapping_mul(10_000 << 32 | 1) >> 32
}
