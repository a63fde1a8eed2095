//! A summary of JSON Lines that ignores the order of rows and columns, and how values are spelled.
//!
//! A row becomes `name=value;` for each column, by name. A number is written as its nearest `f64`,
//! and a time in UTC without `Z` or zeros at the end of its fraction. The digest is the wrapping sum
//! of the rows' 64-bit FNV-1a hashes.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead};

use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub rows: u64,
    sum: u64,
}

impl Digest {
    /// Takes in more rows, as a result may lie in several files.
    pub fn add(&mut self, lines: impl BufRead) -> io::Result<()> {
        for line in lines.lines() {
            let row: BTreeMap<String, Value> = serde_json::from_str(&line?)?;
            let text: String =
                row.iter().map(|(name, value)| format!("{name}={};", spell(value))).collect();
            self.rows += 1;
            self.sum = self.sum.wrapping_add(fnv(&text));
        }
        Ok(())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {:016x}", self.rows, self.sum)
    }
}

fn spell(value: &Value) -> String {
    match (value.as_f64(), value.as_str()) {
        (Some(number), _) => number.to_string(),
        (_, Some(text)) => plain_time(text).map_or_else(|| value.to_string(), str::to_owned),
        _ => value.to_string(),
    }
}

fn plain_time(text: &str) -> Option<&str> {
    const SHAPE: &[u8] = b"0000-00-00T00:00:00";
    let fits = |(byte, shape): (u8, &u8)| byte == *shape || *shape == b'0' && byte.is_ascii_digit();
    if text.len() < SHAPE.len() || !text.bytes().zip(SHAPE).all(fits) {
        return None;
    }
    let time = text.trim_end_matches('Z');
    Some(if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time })
}

fn fnv(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

#[cfg(test)]
mod tests {
    use super::Digest;

    fn of(rows: &[&str]) -> Digest {
        let mut digest = Digest::default();
        digest.add(rows.join("\n").as_bytes()).unwrap();
        digest
    }

    #[test]
    fn only_the_values_count() {
        let (first, second) = (r#"{"n":1.50,"t":"2025-01-01T00:00:10.000Z"}"#, r#"{"n":2}"#);
        let digest = of(&[first, second]);
        assert_eq!(digest, of(&[r#"{"n":2.0}"#, r#"{"t":"2025-01-01T00:00:10","n":1.5}"#]));
        assert_ne!(digest, of(&[&first.replace("10.000", "10.001"), second]));
        assert_ne!(digest, of(&[first, r#"{"n":"2"}"#]));
    }
}
