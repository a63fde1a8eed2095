//! A report for a terminal.

use plimsoll_diagnosis::aligned_rows;

use crate::report::Report;
use crate::words::{Table, count};

const BAR_WIDTH: u64 = 40;

pub fn in_words(whole: &Report) -> String {
    let report = whole.as_advised();
    let bins = report.bins();
    let most = bins.iter().map(|(_, count)| *count).max().unwrap_or(0).max(1);
    let bar = |&(top, records): &(plimsoll_time::Duration, u64)| {
        let bar = "█".repeat((records * BAR_WIDTH).div_ceil(most) as usize);
        format!("  up to {:>7} {:>11} {bar}", top.to_string(), count(records)).trim_end().to_owned()
            + "\n"
    };
    let mut parts = vec![whole.headline() + "\n"];
    parts.extend(whole.guarded_headline().map(|headline| headline + "\n"));
    if report.behind > 0 {
        parts.push("How far behind:\n".to_owned() + &bins.iter().map(bar).collect::<String>());
        parts.push(aligned(&report.tradeoff_table()));
        parts.extend(
            [report.partition_table(), report.outlier_table()].iter().flatten().map(aligned),
        );
    }
    parts.extend(whole.findings.iter().map(|finding| format!("{finding}\n")));
    let advice = &report.advice;
    parts.push(format!(
        "For {}% of records to be on time, give the `timestamps` step:\n\n{}",
        advice.complete_percent,
        advice.lines()
    ));
    parts.join("\n")
}

/// The first column goes to the left, and the others to the right.
fn aligned(table: &Table) -> String {
    aligned_rows(table, |column| column > 0).iter().map(|line| format!("  {line}\n")).collect()
}
