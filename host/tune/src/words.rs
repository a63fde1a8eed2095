//! What the terminal and the page both say.

use plimsoll_time::Duration;

use crate::delays::ladder;
use crate::report::{Advice, Candidate, Report};
pub(crate) use plimsoll_diagnosis::count;

pub(crate) fn span(millis: i64) -> String {
    plimsoll_diagnosis::span(Duration(millis))
}

/// The header first.
pub(crate) type Table = Vec<Vec<String>>;

fn header(titles: &[&str]) -> Table {
    vec![titles.iter().map(ToString::to_string).collect()]
}

impl Report {
    /// `part` as a percentage of all records. It rounds down, so 100% is exact.
    fn share(&self, part: u64) -> String {
        let hundredths = u128::from(part) * 10_000 / u128::from(self.records.max(1));
        format!("{}.{:02}%", hundredths / 100, hundredths % 100)
    }

    pub(crate) fn headline(&self) -> String {
        let (records, delay) = (count(self.records), &self.delay_ms);
        let or_ahead = if self.max_ahead_ms.is_some() { " or beyond `max_ahead`" } else { "" };
        let bad = match self.bad {
            0 => String::new(),
            1 => format!(" 1 record was left out, as bad{or_ahead}."),
            many => format!(" {} records were left out, as bad{or_ahead}.", count(many)),
        };
        if self.behind == 0 {
            return format!("All {records} records are in order.{bad}");
        }
        format!(
            "{} of {records} records ({}) come behind a later one. The median delay is {}, 99% are within {}, and the worst is {}.{bad}",
            count(self.behind),
            self.share(self.behind),
            span(delay.p50),
            span(delay.p99),
            span(delay.max)
        )
    }

    /// The figures that hold once the advice is followed. Plots and tables show these.
    pub(crate) fn as_advised(&self) -> &Self {
        self.with_max_ahead.as_deref().unwrap_or(self)
    }

    /// What the advised `max_ahead` changes.
    pub(crate) fn guarded_headline(&self) -> Option<String> {
        let guarded = self.with_max_ahead.as_ref()?;
        let most = Duration(guarded.max_ahead_ms?);
        Some(format!("The figures below are with `max_ahead = \"{most}\"`. {}", guarded.headline()))
    }

    /// For the delays above 0: the top of each range, and how many are in it.
    pub(crate) fn bins(&self) -> Vec<(Duration, u64)> {
        let bins = ladder().zip(ladder().skip(1)).take_while(|(low, _)| low.0 < self.delays.max);
        let bins = bins.map(|(low, high)| (high, self.delays.above(low) - self.delays.above(high)));
        bins.skip_while(|(_, count)| *count == 0).collect()
    }

    pub(crate) fn tradeoff_table(&self) -> Table {
        let has_windows = self.tradeoff.iter().any(|each| each.lost.is_some());
        let mut table = header(
            &["max_delay", "behind", "complete", "lost by windows", "results wait"]
                [..if has_windows { 5 } else { 3 }],
        );
        for &Candidate { max_delay_ms, behind, lost, median_wait_ms } in &self.tradeoff {
            let of_windows =
                lost.map(|lost| [count(lost), median_wait_ms.map_or("to the end".into(), span)]);
            let row = [
                Duration(max_delay_ms).to_string(),
                count(behind),
                self.share(self.records - behind),
            ];
            table.push(row.into_iter().chain(of_windows.into_iter().flatten()).collect());
        }
        table
    }

    pub(crate) fn partition_table(&self) -> Option<Table> {
        let mut table = header(&["partition", "records", "behind", "worst delay"]);
        table.extend(self.partitions.iter().map(|each| {
            vec![
                each.name.clone(),
                count(each.records),
                count(each.behind),
                span(each.max_delay_ms),
            ]
        }));
        (self.partitions.len() > 1).then_some(table)
    }

    pub(crate) fn outlier_table(&self) -> Option<Table> {
        let mut table = header(&["record", "delay"]);
        table
            .extend(self.outliers.iter().map(|each| vec![each.place.clone(), span(each.delay_ms)]));
        (!self.outliers.is_empty()).then_some(table)
    }
}

impl Advice {
    /// The advice as lines of a `timestamps` step in a job file.
    pub(crate) fn lines(&self) -> String {
        let mut lines = match (self.max_delay_ms, self.max_delay_once_sorted_ms) {
            (0, _) => "watermarks = \"ascending\"\n".into(),
            (delay, None) => {
                format!("watermarks = \"bounded\"\nmax_delay = \"{}\"\n", Duration(delay))
            }
            (delay, Some(sorted)) => format!(
                "watermarks = \"bounded\"\nmax_delay = \"{}\"  # only as the data lies now; with its parts in order, \"{}\" is enough\n",
                Duration(delay),
                Duration(sorted)
            ),
        };
        for (key, millis) in [("idle_after", self.idle_after_ms), ("max_ahead", self.max_ahead_ms)]
        {
            lines.extend(millis.map(|millis| format!("{key} = \"{}\"\n", Duration(millis))));
        }
        lines
    }
}
