//! A report as one page, with no script and nothing from the network.

use plimsoll_time::Timestamp;

use crate::report::Report;
use crate::words::{Table, count};

const WIDTH: f64 = 740.0;
const HEIGHT: f64 = 200.0;

/// Room for labels.
const MARGIN: f64 = 24.0;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Shows what is between backticks as code.
fn prose(text: &str) -> String {
    let part = |(place, part): (usize, &str)| match place % 2 {
        0 => escaped(part),
        _ => format!("<code>{}</code>", escaped(part)),
    };
    text.split('`').enumerate().map(part).collect()
}

/// `subject` is what was measured.
pub fn page(whole: &Report, subject: &str) -> String {
    let (title, advice) = (escaped(&format!("How far out of order is {subject}?")), &whole.advice);
    let mut body = format!("<h1>{title}</h1>\n<p>{}</p>\n", prose(&whole.headline()));
    body.extend(
        whole
            .findings
            .iter()
            .map(|finding| format!("<p class=\"finding\">{}</p>\n", escaped(finding))),
    );
    body.extend(whole.guarded_headline().map(|headline| format!("<p>{}</p>\n", prose(&headline))));
    let report = whole.as_advised();
    let mut section = |heading: &str, about: &str, content: String| {
        body += &format!("<h2>{heading}</h2>\n<p>{about}</p>\n{content}\n")
    };
    let target = format!(
        "For {}% of records to be on time, in the <code>timestamps</code> step.",
        advice.complete_percent
    );
    section("What to set", &target, format!("<pre>{}</pre>", escaped(&advice.lines())));
    if report.behind > 0 {
        let advised =
            report.tradeoff.iter().position(|each| each.max_delay_ms == advice.max_delay_ms);
        section(
            "How far behind",
            "Each bar counts the records with a delay up to its label. Orange ones are beyond the advised delay.",
            histogram(report),
        );
        section(
            "Waiting against completeness",
            "A longer delay leaves fewer records behind, and makes every result wait longer.",
            table(&report.tradeoff_table(), advised),
        );
    }
    section(
        "Timestamps in the order of reading",
        "Data in order is a thin line that rises. Where it is thick or falls, records are out of order.",
        timeline(report),
    );
    if report.behind > 0 {
        let tables = [report.partition_table(), report.outlier_table()];
        section(
            "Where the tail comes from",
            "The largest delays.",
            tables.iter().flatten().map(|each| table(each, None)).collect(),
        );
    }
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<main>\n{body}</main>\n\
         <footer>Measured by <code>plimsoll tune</code>. A record's delay is the highest timestamp before it in its partition minus its own.</footer>\n</html>\n",
        include_str!("page.css")
    )
}

fn table(rows: &Table, advised: Option<usize>) -> String {
    let row = |(number, cells): (usize, &Vec<String>)| {
        let tag = if number == 0 { "th" } else { "td" };
        let class = if advised.is_some_and(|advised| advised + 1 == number) {
            " class=\"advised\""
        } else {
            ""
        };
        format!(
            "<tr{class}>{}</tr>\n",
            cells
                .iter()
                .map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell)))
                .collect::<String>()
        )
    };
    let rows: String = rows.iter().enumerate().map(row).collect();
    format!("<div class=\"table\" tabindex=\"0\"><table>\n{rows}</table></div>\n")
}

fn plot(label: &str, marks: &str) -> String {
    format!(
        "<svg role=\"img\" aria-label=\"{label}\" viewBox=\"0 -{MARGIN} {WIDTH} {}\"><line x1=\"0\" x2=\"{WIDTH}\" y1=\"{HEIGHT}\" y2=\"{HEIGHT}\"/>{marks}</svg>",
        HEIGHT + 2.0 * MARGIN
    )
}

/// `page.css` places it by its classes. A narrow screen has larger letters, and no label that is `wide`.
fn label(x: f64, y: f64, classes: &str, text: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" class=\"{classes}\">{text}</text>")
}

fn histogram(report: &Report) -> String {
    const LABEL_WIDTH: f64 = 44.0;
    let bins = report.bins();
    let (most, width) =
        (bins.iter().map(|(_, count)| *count).max().unwrap_or(1), WIDTH / bins.len().max(6) as f64);
    let labels_every = (LABEL_WIDTH / width).ceil() as usize;
    let mut marks = String::new();
    for (place, (top, records)) in bins.into_iter().enumerate() {
        let height =
            (HEIGHT * records as f64 / most as f64).max(if records > 0 { 1.5 } else { 0.0 });
        let (x, y, shown) = (width * place as f64, HEIGHT - height, count(records));
        let class = if top.0 > report.advice.max_delay_ms { " class=\"beyond\"" } else { "" };
        marks += &format!(
            "<rect{class} x=\"{:.1}\" y=\"{y:.1}\" width=\"{:.1}\" height=\"{height:.1}\"><title>{shown} up to {top}</title></rect>",
            x + 2.0,
            width - 4.0
        );
        if place % labels_every == 0 {
            let is_sparse = place % (2 * labels_every) == 0 || width >= 2.0 * LABEL_WIDTH;
            let classes = if is_sparse { "middle below" } else { "middle below wide" };
            marks += &label(x + width / 2.0, HEIGHT, classes, &top.to_string());
        }
        if records == most || (labels_every == 1 && records > 0) {
            let classes = if records == most { "middle" } else { "middle wide" };
            marks += &label(x + width / 2.0, y - 5.0, classes, &shown);
        }
    }
    plot("Records by delay", &marks)
}

fn timeline(report: &Report) -> String {
    let (blocks, (lowest, highest)) = (&report.timeline.blocks, report.timeline.bounds());
    let y = |time: i64| {
        (HEIGHT - 2.0) * (highest as f64 - time as f64) / (highest as f64 - lowest as f64).max(1.0)
    };
    let width = WIDTH / blocks.len() as f64;
    let block = |(place, &(low, high)): (usize, &(i64, i64))| {
        format!(
            "<rect x=\"{:.1}\" y=\"{:.1}\" width=\"{:.1}\" height=\"{:.1}\"/>",
            width * place as f64,
            y(high),
            width + 0.4,
            y(low) - y(high) + 2.0
        )
    };
    let marks = [
        blocks.iter().enumerate().map(block).collect(),
        label(0.0, -8.0, "", &format!("top: {}", Timestamp(highest))),
        label(0.0, HEIGHT, "below", &format!("bottom: {}", Timestamp(lowest))),
        label(WIDTH, HEIGHT, "end below", &format!("record {}", count(report.records))),
    ];
    plot("Timestamps in the order of reading", &marks.concat())
}
