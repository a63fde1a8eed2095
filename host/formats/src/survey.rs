//! Settles a column's type, from the cells of a file's first rows.

use plimsoll_json::{Number, excerpt};
use plimsoll_plan::ColumnType;

use crate::versions::Fractions;

/// What people write where a number is missing.
const PLACEHOLDERS: [&str; 13] =
    ["n/a", "na", "n.a.", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "--", "–", "?"];

/// Words in a column's name that say that `NA` is a place.
const OF_PLACES: [&str; 5] = ["country", "continent", "region", "zone", "iso2"];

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

/// As JSON spells a number that has a plus, leading zeros, or no digit on one side of its point.
pub(crate) fn tidied(text: &str) -> Option<String> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let bare = digits.strip_suffix('.').unwrap_or(digits).trim_start_matches('0');
    let zero = if bare.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
    let number = format!("{sign}{zero}{bare}");
    let has_digits = digits
        .strip_prefix('.')
        .unwrap_or(digits)
        .starts_with(|first: char| first.is_ascii_digit());
    (has_digits && Number::is_json(number.as_bytes())).then_some(number)
}

/// What one column's cells have shown.
#[derive(Default)]
pub struct Survey {
    name: String,
    /// The words of the column's name, in lower case.
    words: Vec<String>,
    found: ColumnType,
    fractions: Fractions,
    has_numbers: bool,
    has_na: bool,
    /// The first text that a key would make a number or null, and that key.
    near_number: Option<(String, &'static str)>,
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
        let words = spaced.split(|each: char| !each.is_alphanumeric());
        let words = words.filter(|word| !word.is_empty()).map(String::from).collect();
        Self { name: name.into(), words, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn note(&mut self, text: &str, cell: Cell) {
        let own = match cell {
            Cell::Null | Cell::UsualNull => {
                self.has_na |= cell == Cell::UsualNull && text == "NA";
                return;
            }
            Cell::Number => {
                self.has_numbers = true;
                self.fractions.note(text);
                ColumnType::Numbers
            }
            Cell::Boolean => ColumnType::Booleans,
            Cell::Text if let Some(key) = mending_key(text) => {
                self.near_number.get_or_insert_with(|| (text.into(), key));
                ColumnType::Codes
            }
            Cell::Text => {
                self.has_other_text = true;
                // `EU1` is of a kind with `NA`.
                let is_abbreviation =
                    text.len() <= 5 && matches!(text.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', ..]);
                if !is_abbreviation && text.bytes().any(|byte| byte.is_ascii_digit()) {
                    ColumnType::Codes
                } else {
                    ColumnType::Words
                }
            }
        };
        self.found = self.found.with(own);
    }

    /// Takes in the same column of another file.
    pub fn add(&mut self, other: Self) {
        self.found = self.found.with(other.found);
        self.fractions.add(other.fractions);
        self.has_numbers |= other.has_numbers;
        self.has_na |= other.has_na;
        self.near_number = self.near_number.take().or(other.near_number);
        self.has_other_text |= other.has_other_text;
    }

    /// The type, and a warning if it is text and may have been meant as numbers.
    pub fn finding(&self) -> (ColumnType, Option<String>) {
        let name = excerpt(self.name.as_bytes());
        let is_of_places = self.words.iter().any(|word| OF_PLACES.contains(&&**word));
        match self.found {
            ColumnType::Open if self.has_na && is_of_places => (ColumnType::Words, None),
            ColumnType::Codes if self.has_na && is_of_places && !self.has_numbers => {
                (ColumnType::Words, None)
            }
            ColumnType::Numbers
                if let Some(sign) = self.fractions.sign_of_versions(&self.words) =>
            {
                let warning = format!(
                    "the column `{name}` is taken for versions, which are text, as {sign}; list it under `numbers` or `text` to settle that"
                );
                (ColumnType::Codes, Some(warning))
            }
            found => {
                // Without a number beside them, these may be dashes or phone numbers.
                let is_doubtful = |(text, key): &&(String, &str)| {
                    let is_fraction = *key == "numbers" && text.contains('.');
                    !self.has_other_text && (self.has_numbers || *key == "decimal" || is_fraction)
                };
                let warning = self.near_number.as_ref().filter(is_doubtful).map(|(text, key)| {
                    let text = excerpt(text.as_bytes());
                    format!(
                        "the column `{name}` is text, as it has `{text}`; `{key}` makes it numbers"
                    )
                });
                (found, warning)
            }
        }
    }
}

/// The source's key that would make this text a number or null.
fn mending_key(text: &str) -> Option<&'static str> {
    if is_placeholder(text) {
        Some("nulls")
    } else if Number::is_localized(text) {
        Some("decimal")
    } else {
        let is_near = text.starts_with(|first| matches!(first, '+' | '-' | '.' | '0'..='9'))
            && (text.starts_with('+') || text.contains('.'));
        (is_near && tidied(text).is_some()).then_some("numbers")
    }
}
