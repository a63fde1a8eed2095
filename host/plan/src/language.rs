//! Which of the two languages a job is written in.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Toml,
    Sql,
}

impl Language {
    /// By the file's extension, or failing that by how its text starts.
    pub fn of(file: &Path, text: &str) -> Self {
        let text = text.trim_start();
        let after_word = text.trim_start_matches(char::is_alphabetic);
        let is_keyword = after_word.len() < text.len()
            && after_word.starts_with(char::is_whitespace)
            && !after_word.trim_start().starts_with(['=', '.']);
        match file.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("sql") => Self::Sql,
            Some(extension) if extension.eq_ignore_ascii_case("toml") => Self::Toml,
            _ if is_keyword || text.starts_with("--") || text.starts_with("/*") => Self::Sql,
            _ => Self::Toml,
        }
    }
}

/// What a table in SQL calls one of a `timestamps` step's keys.
pub fn table_option_for(key: &str) -> &str {
    match key {
        "idle_after" => "scan.watermark.idle-timeout",
        "max_drift" => "scan.watermark.alignment.max-drift",
        same => same,
    }
}
