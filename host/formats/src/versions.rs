//! Tells versions, where `3.1` and `3.10` differ, from quantities, where they are one value.

use std::collections::{BTreeSet, HashSet};

use plimsoll_json::excerpt;

/// A column whose name ends in one of these words holds versions.
const OF_VERSIONS: [&str; 3] = ["version", "ver", "release"];

/// A column whose name has any of these words holds quantities.
const OF_QUANTITIES: [&str; 24] = [
    "amount",
    "avg",
    "balance",
    "cost",
    "discount",
    "distance",
    "duration",
    "fare",
    "fee",
    "height",
    "latency",
    "mean",
    "pct",
    "percent",
    "price",
    "rate",
    "ratio",
    "revenue",
    "score",
    "tax",
    "temp",
    "temperature",
    "total",
    "weight",
];

/// Minor versions count up from 0, so those in use lie close together. Cents do not.
const WIDEST_GAP: u8 = 30;

/// What the numbers of one column look like.
#[derive(Default)]
pub(crate) struct Fractions {
    has_any: bool,
    /// A minus, an exponent or a decimal comma, which no version has.
    has_quantity: bool,
    /// Such as `9.05` and `1.125`, which few versions are.
    has_decimals: bool,
    /// The major and minor versions that they would be, until either of those is found.
    versions: HashSet<(u64, u8)>,
}

impl Fractions {
    pub fn note(&mut self, number: &str) {
        self.has_quantity |= !number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let Some((whole, fraction)) = number.split_once('.') else { return };
        self.has_any = true;
        self.has_decimals |= !matches!(fraction.as_bytes(), [_] | [b'1'..=b'9', _]);
        if !self.has_quantity && !self.has_decimals {
            self.versions.extend(whole.parse().ok().zip(fraction.parse().ok()));
        }
    }

    pub fn add(&mut self, other: Self) {
        self.has_any |= other.has_any;
        self.has_quantity |= other.has_quantity;
        self.has_decimals |= other.has_decimals;
        self.versions.extend(other.versions);
    }

    /// Why they are versions, if they are. `words` are those of the column's name.
    pub fn sign_of_versions(&self, words: &[String]) -> Option<String> {
        if !self.has_any || self.has_quantity {
            return None;
        }
        if let Some(last) = words.last().filter(|last| OF_VERSIONS.contains(&last.as_str())) {
            return Some(format!("its name ends in `{}`", excerpt(last.as_bytes())));
        }
        if self.has_decimals || words.iter().any(|word| OF_QUANTITIES.contains(&word.as_str())) {
            return None;
        }
        let minors: BTreeSet<_> = self.versions.iter().map(|&(_, minor)| minor).collect();
        let before = [0].into_iter().chain(minors.iter().copied());
        if minors.iter().zip(before).any(|(minor, before)| minor - before > WIDEST_GAP) {
            return None;
        }
        // A program that writes quantities drops all last zeros, or none.
        let has = |major, minor| self.versions.contains(&(major, minor));
        let pairs = self.versions.iter().filter(|(_, minor)| (1..10).contains(minor));
        let pairs = pairs.filter_map(|&(major, short)| {
            Some((major, short, [short * 10, 10].into_iter().find(|&long| has(major, long))?))
        });
        let (major, short, long) = pairs.min()?;
        Some(format!("it has both `{major}.{short}` and `{major}.{long}`"))
    }
}
