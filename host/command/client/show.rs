//! Lists as tables for a terminal.

use plimsoll_diagnosis::aligned_rows;
use plimsoll_runtime::harmless;

/// Columns of numbers are aligned to the right.
pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<_>> = [header.iter().map(|title| title.to_uppercase()).collect()]
        .into_iter()
        .chain(rows)
        .collect();
    let is_numeric = |column: usize| rows[1..].iter().all(|row| row[column].parse::<f64>().is_ok());
    aligned_rows(&rows, is_numeric).iter().map(|line| harmless(line) + "\n").collect()
}
