//! Settles a column's type, from the cells of a file's first rows.

use std::collections::HashMap;

use plimsoll_json::{Number, excerpt};
use plimsoll_plan::ColumnType;

/// What people write where a number is missing.
const PLACEHOLDERS: [&str; 13] =
    ["n/a", "na", "n.a.", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "--", "–", "?"];

/// Words in a column's name that say what its cells cannot: that `3.10` is no number, and `NA` is a place.
const OF_VERSIONS: [&str; 3] = ["version", "ver", "release"];
const OF_PLACES: [&str; 4] = ["country", "continent", "region", "iso2"];

/// What one cell is, taken by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cell {
    /// Empty, or among the source's `nulls`.
    Null,
    /// `NA` and the like, which is null except among words.
    UsualNull,
    Number,
    Boolean,
    Text,
}

pub(crate) fn is_placeholder(text: &str) -> bool {
    let is_spreadsheets_error =
        text.starts_with('#') && text.ends_with(['!', '?']) && text.len() < 10;
    is_spreadsheets_error || PLACEHOLDERS.iter().any(|known| known.eq_ignore_ascii_case(text))
}

#[derive(Default)]
pub(crate) struct Survey {
    is_of_versions: bool,
    is_of_places: bool,
    found: ColumnType,
    /// Each number with a fraction, without its last zeros, and how many of those it had.
    zeros: HashMap<String, usize>,
    has_numbers: bool,
    has_na: bool,
    /// The first text that a key would make a number or null, and whether there is any other text.
    near_number: Option<String>,
    has_other_text: bool,
}

impl Survey {
    pub fn of(name: &str) -> Self {
        // In `appVersion`, a capital starts a word.
        let mut spaced = String::new();
        for (before, each) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
            spaced.extend((before.is_lowercase() && each.is_uppercase()).then_some(' '));
            spaced.extend(each.to_lowercase());
        }
        let has = |words: &[&str]| {
            spaced.split(|each: char| !each.is_alphanumeric()).any(|word| words.contains(&word))
        };
        Self { is_of_versions: has(&OF_VERSIONS), is_of_places: has(&OF_PLACES), ..Self::default() }
    }

    pub fn note(&mut self, text: &str, cell: Cell) {
        let own = match cell {
            Cell::Null | Cell::UsualNull => {
                self.has_na |= cell == Cell::UsualNull && text == "NA";
                return;
            }
            Cell::Number
                if text.contains('.')
                    && !text.contains(',')
                    && (self.is_of_versions || self.is_respelt(text)) =>
            {
                ColumnType::Codes
            }
            Cell::Number => ColumnType::Numbers,
            Cell::Boolean => ColumnType::Booleans,
            Cell::Text if is_placeholder(text) || Number::is_localized(text) => {
                self.near_number.get_or_insert_with(|| text.into());
                ColumnType::Codes
            }
            Cell::Text => {
                self.has_other_text = true;
                if text.bytes().any(|byte| byte.is_ascii_digit()) {
                    ColumnType::Codes
                } else {
                    ColumnType::Words
                }
            }
        };
        self.has_numbers |= cell == Cell::Number;
        self.found = self.found.with(own);
    }

    /// As numbers, `3.1` and `3.10` would be one value.
    fn is_respelt(&mut self, text: &str) -> bool {
        let bare = text.trim_end_matches('0');
        let zeros = text.len() - bare.len();
        !text.contains(['e', 'E'])
            && !bare.ends_with('.')
            && *self.zeros.entry(bare.into()).or_insert(zeros) != zeros
    }

    pub fn found(&self) -> ColumnType {
        let is_namibia = self.found == ColumnType::Open && self.has_na && self.is_of_places;
        if is_namibia { ColumnType::Words } else { self.found }
    }

    /// For a column that is text, and was more likely meant as numbers.
    pub fn warning(&self, name: &str) -> Option<String> {
        let text = self.near_number.as_ref().filter(|_| !self.has_other_text)?;
        let key = match is_placeholder(text) {
            true => self.has_numbers.then_some("nulls")?,
            false => "decimal",
        };
        let name = excerpt(name.as_bytes());
        Some(format!("the column `{name}` is text, as it has `{text}`; `{key}` makes it numbers"))
    }
}
