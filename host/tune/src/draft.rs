//! Writes job files.

use plimsoll_time::Duration;

use crate::report::Report;

/// A table's keys and their values. A key that comes again makes a list.
#[derive(Clone, Default)]
pub struct Keys(pub Vec<(&'static str, String)>);

/// What `init` counts.
pub struct Windows {
    pub key: Option<String>,
    pub size: Duration,
}

fn quoted(text: &str) -> String {
    let text = text.replace("${", "$${");
    if text.contains(['\\', '"']) && !text.contains(|each: char| each == '\'' || each.is_control())
    {
        return format!("'{text}'");
    }
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

impl Keys {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| *own == key).map(|(_, value)| &**value)
    }

    /// Sets `key`, unless it is set already.
    pub fn fill(&mut self, key: &'static str, value: Option<impl Into<String>>) {
        if self.get(key).is_none() {
            self.0.extend(value.map(|value| (key, value.into())));
        }
    }

    fn lines(&self) -> String {
        let line = |same: &[(&str, String)]| match same {
            [("footer", lines)] => format!("footer = {lines}\n"),
            [(key, value)] => format!("{key} = {}\n", quoted(value)),
            _ => format!(
                "{} = [{}]\n",
                same[0].0,
                same.iter().map(|(_, value)| quoted(value)).collect::<Vec<_>>().join(", ")
            ),
        };
        self.0.chunk_by(|one, other| one.0 == other.0).map(line).collect()
    }
}

impl Windows {
    /// A size that cuts the data into some dozens or hundreds of windows.
    pub fn over(span: Duration, key: Option<String>) -> Self {
        let sizes =
            [1000, 10_000, 60_000, 600_000, 3_600_000, Duration::DAY.0, 7 * Duration::DAY.0];
        let size = sizes
            .into_iter()
            .rfind(|size| span.0 / size >= 7 && (*size <= Duration::DAY.0 || span.0 / size > 100));
        Self { key, size: Duration(size.unwrap_or(1000)) }
    }
}

/// A job that only reads, and with `times` gives timestamps in its step `timed`.
pub fn reading(source: &Keys, times: Option<&Keys>) -> String {
    let timed = times.map(|times| format!("[operators.timed]\ntype = \"timestamps\"\ninput = \"events\"\nwatermarks = \"ascending\"\n{}", times.lines()));
    let last = if times.is_some() { "timed" } else { "events" };
    format!(
        "[sources.events]\n{}{}[sinks.out]\ntype = \"file\"\npath = \"/dev/null\"\ninput = \"{last}\"\n",
        source.lines(),
        timed.unwrap_or_default()
    )
}

/// A job for a person to go on from.
pub fn draft(
    source: &Keys,
    times: &Keys,
    report: &Report,
    Windows { key, size }: &Windows,
) -> String {
    let about = [report.headline()].into_iter().chain(report.findings.iter().cloned());
    let about: String = about
        .flat_map(|text| {
            text.split_inclusive(". ")
                .map(|sentence| format!("# {}\n", sentence.trim().replace(char::is_control, " ")))
                .collect::<Vec<_>>()
        })
        .collect();
    let counted = if key.as_deref() == Some("records") { "n" } else { "records" };
    let key =
        key.as_ref().map_or("# key = \"FIELD\"\n".into(), |key| format!("key = {}\n", quoted(key)));
    format!(
        r#"# Run this with `plimsoll run job.toml`. After an edit, `plimsoll tune job.toml` weighs other delays.

[sources.events]
{}
# When each record happened, and how long to wait for those that come out of order.
{about}[operators.timed]
type = "timestamps"
input = "events"
{}{}
# One result for each window and key. Add to it with sum(FIELD), avg(FIELD), min, max or count_distinct.
[operators.counts]
type = "window"
input = "timed"
{key}window = "tumbling"
size = "{size}"
aggregate = {{ {counted} = "count" }}

# Records that come too late for their window are counted. To see them, read "counts.late".
[sinks.out]
type = "stdout"
input = "counts"
"#,
        source.lines(),
        times.lines(),
        report.advice.lines(),
    )
}
