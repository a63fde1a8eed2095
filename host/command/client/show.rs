//! Lists as tables for a terminal.

use plimsoll_runtime::harmless;

/// Columns of numbers are aligned to the right.
pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<_>> = [header.iter().map(|title| title.to_uppercase()).collect()]
        .into_iter()
        .chain(rows)
        .collect();
    let columns = (0..header.len()).map(|column| {
        let cells = || rows.iter().map(|row| &row[column]);
        let is_numeric = cells().skip(1).all(|cell| cell.parse::<f64>().is_ok());
        (cells().map(|cell| cell.chars().count()).max().unwrap_or(0), is_numeric)
    });
    let columns: Vec<_> = columns.collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&columns).map(|(cell, &(width, is_numeric))| {
            if is_numeric { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        harmless(cells.collect::<Vec<_>>().join("  ").trim_end()) + "\n"
    };
    rows.iter().map(line).collect()
}
