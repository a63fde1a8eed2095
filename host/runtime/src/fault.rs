//! What happens to a record or timer that a step cannot handle.

use plimsoll_batch::{BROADCAST_KEY, Failure, Label, Origin, Port, Record};
use plimsoll_formats::{Advice, advice};
use plimsoll_json::{excerpt, write_embedded, write_integer, write_string};
use plimsoll_plan::{Language, OnError};
use plimsoll_time::{Domain, Timestamp, Window};
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::log::printable;
use crate::secrets::RECORD_LINE;
use crate::stream::StepOutput;

/// A failure of the job, at its place in the stream. The first in stream order is the one reported.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub label: Label,
    pub message: String,
    /// What could be set aside to get past it.
    pub culprit: Option<String>,
    /// Whether a record, timer or window has caused it, so that another run would fail alike.
    pub recurs: bool,
}

impl Fault {
    pub fn new(label: Label, message: String) -> Self {
        Self { label, message, culprit: None, recurs: false }
    }
}

/// What was being handled.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Record(&'a Record<'a>),
    /// A record that has waited for the watermark, and no longer knows where it was read.
    Held {
        time: Timestamp,
        key: &'a [u8],
        bytes: &'a [u8],
    },
    Timer {
        domain: Domain,
        time: Timestamp,
        key: &'a [u8],
    },
    Tick {
        partition: u32,
    },
    Window {
        window: Window,
        key: &'a [u8],
    },
}

impl Subject<'_> {
    /// Words that follow "failed on" or "skipped".
    pub fn describe(self, context: &Context, cause: &str) -> String {
        let name = |partition: u32| printable(&context.registry().get(partition).name);
        let what = match self {
            Self::Record(Record { origin: Some(Origin { partition, position }), .. }) => {
                let place = context.registry().get(*partition).feed.place(*position);
                format!("{}, {place}", name(*partition))
            }
            Self::Record(_) => "a record that a window or timer made".into(),
            Self::Held { time, key, .. } if key == BROADCAST_KEY => {
                format!("the broadcast record at {time}")
            }
            Self::Held { time, key, .. } => format!("the record of key {} at {time}", excerpt(key)),
            Self::Timer { domain, time, key } => {
                let domain = if domain == Domain::Event { "event" } else { "processing" };
                format!("the {domain}-time timer of key {} at {time}", excerpt(key))
            }
            Self::Tick { partition } => format!("a periodic watermark of {}", name(partition)),
            Self::Window { window: Window::GLOBAL, key } => {
                format!("the window of key {}", excerpt(key))
            }
            Self::Window { window: Window { start, end }, key } => {
                format!("the window of key {} from {start} to {end}", excerpt(key))
            }
        };
        match self.bytes() {
            [] => format!("{what}: {}", printable(cause)),
            bytes => format!("{what}: {}\n{RECORD_LINE}{}", printable(cause), excerpt(bytes)),
        }
    }

    /// Empty unless it is a record.
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Record(Record { bytes, .. }) | Self::Held { bytes, .. } => bytes,
            Self::Timer { .. } | Self::Tick { .. } | Self::Window { .. } => &[],
        }
    }

    /// A key of the record's source that would mend it.
    fn advice(self, context: &Context, cause: &str) -> Option<Advice> {
        let Self::Record(Record { origin: Some(origin), bytes, .. }) = self else { return None };
        let partition = context.registry().get(origin.partition);
        advice(
            context.plan().steps[partition.source].kind.decoding()?,
            &partition.name,
            cause,
            bytes,
        )
    }

    /// The same in every run that fails on it. `failing` is a step or a sink.
    pub fn as_culprit(self, context: &Context, failing: &str) -> String {
        self.describe(context, failing)
    }

    fn error_record(self, context: &Context, step: &str, cause: &str) -> Vec<u8> {
        let (partition, position, record) = match self {
            Self::Record(Record { origin, bytes, .. }) => (
                origin.map(|origin| origin.partition),
                origin.map(|origin| origin.position),
                *bytes,
            ),
            Self::Held { bytes, .. } => (None, None, bytes),
            Self::Timer { .. } | Self::Window { .. } => (None, None, &b"null"[..]),
            Self::Tick { partition } => (Some(partition), None, &b"null"[..]),
        };
        let mut out = b"{\"step\":".to_vec();
        write_string(&mut out, step);
        out.extend_from_slice(b",\"partition\":");
        let partition = partition.map(|number| context.registry().get(number));
        match &partition {
            Some(partition) => write_string(&mut out, &partition.name),
            None => out.extend_from_slice(b"null"),
        }
        out.extend_from_slice(b",\"position\":");
        match partition.zip(position) {
            Some((partition, position)) => write_integer(&mut out, partition.feed.number(position)),
            None => out.extend_from_slice(b"null"),
        }
        out.extend_from_slice(b",\"cause\":");
        match self {
            Self::Record(_) | Self::Held { .. } => write_string(&mut out, cause),
            _ => write_string(&mut out, &self.describe(context, cause)),
        }
        out.extend_from_slice(b",\"record\":");
        write_embedded(&mut out, record);
        out.push(b'}');
        out
    }
}

/// Applies the step's `on_error`: sets the subject aside, or fails the job.
#[cold]
pub(crate) fn handle(
    failure: Failure,
    subject: Subject,
    out: &mut StepOutput,
) -> Result<(), Box<Fault>> {
    let (context, step) = (&out.context, out.step);
    let step = &context.plan().steps[step];
    let culprit = || subject.as_culprit(context, &format!("step `{}`", step.name));
    let advice =
        if let Failure::Bad(cause) = &failure { subject.advice(context, cause) } else { None };
    let failure = match (failure, &advice) {
        (Failure::Bad(cause), Some(Advice { text, is_certain }))
            if *is_certain || step.on_error == OnError::Fail =>
        {
            Failure::Bad(format!("{cause}\n{text}"))
        }
        (failure, _) => failure,
    };
    let (cause, remedy) = match failure {
        Failure::Bad(cause) if step.on_error == OnError::Skip => {
            set_aside(&cause, subject, out);
            return Ok(());
        }
        Failure::Bad(cause) | Failure::Fatal(cause) if context.skips(&culprit()) => {
            set_aside(&cause, subject, out);
            return Ok(());
        }
        Failure::Bad(cause) if advice.is_some_and(|advice| advice.is_certain) => (cause, ""),
        Failure::Bad(cause) if context.plan().language == Language::Sql => (
            cause,
            "\n  to set bad records aside and go on, start the SQL with `SET 'on_error' = 'skip';`",
        ),
        Failure::Bad(cause) => {
            (cause, "\n  to set bad records aside and go on, add `on_error = \"skip\"` to the step")
        }
        Failure::Fatal(cause) => (cause, ""),
    };
    let mut fault = fail(&cause, subject, out);
    fault.message += remedy;
    fault.culprit = Some(culprit());
    Err(fault)
}

/// For a failure that setting the subject aside would not mend.
#[cold]
pub(crate) fn fail(cause: &str, subject: Subject, out: &StepOutput) -> Box<Fault> {
    let (context, step) = (&out.context, out.step);
    let (name, what) = (&context.plan().steps[step].name, subject.describe(context, cause));
    let fault = Fault::new(out.output.next_label(), format!("step `{name}` failed on {what}"));
    Box::new(Fault { recurs: true, ..fault })
}

/// Counts it, logs it, and sends it to `NAME.errors`.
pub(crate) fn set_aside(cause: &str, subject: Subject, out: &mut StepOutput) {
    let (context, step) = (&out.context, out.step);
    let bytes = subject.bytes();
    let cause = &context.shared.secrets.hide_beside(cause, bytes);
    out.log().bad_record(|| subject.describe(context, cause));
    if let Some(monitor) = context.monitor() {
        let subject = match subject {
            Subject::Record(record) => Subject::Record(&Record { bytes: &[], ..*record }),
            Subject::Held { time, key, .. } => Subject::Held { time, key, bytes: &[] },
            _ => subject,
        };
        monitor.note_bad(step, bytes, subject.describe(context, cause));
    }
    let record = subject.error_record(context, &context.plan().steps[step].name, cause);
    let timestamp = match subject {
        Subject::Record(record) => record.timestamp,
        Subject::Timer { domain, time, .. } => (domain == Domain::Event).then_some(time),
        Subject::Held { time, .. } => Some(time),
        Subject::Tick { .. } | Subject::Window { window: Window::GLOBAL, .. } => None,
        Subject::Window { window, .. } => Some(window.max_timestamp()),
    };
    out.output.emit(Port::ERRORS, &Record { bytes: &record, timestamp, ..Record::default() });
}
