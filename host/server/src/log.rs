//! The `tracing` subscriber. It writes each event to standard error, as text or as one line of JSON.
//!
//! An event inside a [hosted job's span](job_span) goes to that job's own log. It reaches standard error
//! too only if its target is [`OPERATOR`].
//!
//! `tracing-subscriber`'s registry is not used because it panics beyond 4,096 threads, which a busy host can have.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock, Weak};

use plimsoll_runtime::LogLine;
use plimsoll_shares::lock;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Span, Subscriber};
use tracing_core::span::Current;

use crate::now;

/// The target of a hosted job's events that the host's operator should see too.
pub(crate) const OPERATOR: &str = "plimsoll::operator";

/// The target of a line that a guest printed. Its event has the field `step`.
const GUEST: &str = "plimsoll::guest";

static IS_JSON: AtomicBool = AtomicBool::new(false);
static ONLY_JOB: OnceLock<String> = OnceLock::new();
static SPANS: LazyLock<Mutex<HashMap<Id, OpenSpan>>> = LazyLock::new(Mutex::default);

thread_local! {
    /// The spans that this thread is in, innermost last.
    static ENTERED: RefCell<Vec<Id>> = const { RefCell::new(Vec::new()) };
}

/// The log of one hosted job.
pub(crate) trait JobLog: Send + Sync {
    fn append(&self, line: &str);

    /// Replaces each of the job's secrets in `text` with its placeholder.
    fn hide(&self, text: &str) -> String;
}

/// Makes this the process's subscriber. Call it once, before anything is logged.
pub fn install(is_json: bool) {
    IS_JSON.store(is_json, Relaxed);
    let _ = tracing::subscriber::set_global_default(Logger { last_id: 0.into() });
}

pub fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}

/// For a process that runs one job: every later JSON entry names it, whichever thread logs it.
pub fn set_job(name: &str) {
    ONLY_JOB.get_or_init(|| name.into());
}

pub(crate) fn job_span(tenant: &str, job: &str, log: Weak<dyn JobLog>) -> Span {
    let span = tracing::info_span!(parent: None, "job", tenant, job);
    if let Some(id) = span.id() {
        lock(&SPANS).entry(id).and_modify(|open| open.job_log = Some(log));
    }
    span
}

/// Logs a job file's rendered faults. Each has its own `error:` heading, which may be coloured.
pub fn faults(rendered: &str) {
    tracing::error!(rendered, "{}", rendered.strip_prefix("error: ").unwrap_or(rendered));
}

/// Logs an entry of the one job that the process runs.
pub fn runtime_line(line: LogLine) {
    match line {
        LogLine::Info(text) => tracing::info!("{text}"),
        LogLine::Warning(text) => tracing::warn!("{text}"),
        LogLine::Guest { step, text } => tracing::info!(target: GUEST, step, "{text}"),
    }
}

struct Logger {
    last_id: AtomicU64,
}

#[derive(Clone)]
struct OpenSpan {
    metadata: &'static Metadata<'static>,
    handles: usize,
    /// This and `job_log` include what the span inherits from its parent.
    fields: Fields,
    job_log: Option<Weak<dyn JobLog>>,
}

#[derive(Clone, Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }
}

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field.name(), format!("{value:?}"));
    }
}

/// What a new span or event inherits: from `parent`, or else from the span that the thread is in.
fn inherited(parent: Option<&Id>, is_contextual: bool) -> (Fields, Option<Weak<dyn JobLog>>) {
    let current = ENTERED.with_borrow(|ids| ids.last().filter(|_| is_contextual).cloned());
    let span = parent.or(current.as_ref()).and_then(|id| lock(&SPANS).get(id).cloned());
    span.map(|span| (span.fields, span.job_log)).unwrap_or_default()
}

fn level_name(event: &Metadata) -> &'static str {
    match *event.level() {
        Level::ERROR => "error",
        Level::WARN => "warning",
        _ => "info",
    }
}

fn as_text(event: &Metadata, fields: &Fields, message: &str) -> String {
    match (fields.text("rendered"), fields.text("step"), level_name(event)) {
        (Some(rendered), ..) => rendered.into(),
        (_, Some(step), _) if event.target() == GUEST => format!("[{step}] {message}"),
        (.., "info") => message.into(),
        (.., level) => format!("{level}: {message}"),
    }
}

fn as_json(event: &Metadata, Fields(mut fields): Fields, message: &str) -> String {
    fields.retain(|name, _| name != "rendered" && name != "message");
    let mut entry =
        Fields(ONLY_JOB.get().map(|job| ("job".into(), job[..].into())).into_iter().collect());
    entry.0.extend(fields);
    entry.set("time", now());
    entry.set("level", level_name(event));
    entry.set("message", message.trim_end());
    Value::from(entry.0).to_string()
}

impl Subscriber for Logger {
    /// Libraries' own events are left out.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("plimsoll") && *metadata.level() <= Level::INFO
    }

    fn event(&self, event: &Event) {
        let metadata = event.metadata();
        let (mut fields, job_log) = inherited(event.parent(), event.is_contextual());
        // A field whose value is `None` is not recorded, and JSON shows it as null.
        event.fields().for_each(|field| fields.set(field.name(), Value::Null));
        event.record(&mut fields);
        let mut message = fields.text("message").unwrap_or_default().to_owned();
        if let Some(job_log) = job_log {
            let Some(job_log) = job_log.upgrade() else { return };
            job_log.append(&as_text(metadata, &fields, &message));
            if metadata.target() != OPERATOR {
                return;
            }
            // The lines below the first quote the tenant's records.
            message = job_log.hide(message.lines().next().unwrap_or_default());
        }
        let line = match (fields.text("tenant"), fields.text("job")) {
            _ if is_json() => as_json(metadata, fields, &message),
            (Some(tenant), Some(job)) => {
                format!("{tenant}/{job}: {}", as_text(metadata, &fields, &message))
            }
            _ => as_text(metadata, &fields, &message),
        };
        // Unlike `eprintln!`, this does not panic if standard error is closed.
        let _ = std::io::stderr().write_all((line + "\n").as_bytes());
    }

    fn new_span(&self, span: &Attributes) -> Id {
        let (mut fields, job_log) = inherited(span.parent(), span.is_contextual());
        span.record(&mut fields);
        let id = Id::from_u64(self.last_id.fetch_add(1, Relaxed) + 1);
        let open = OpenSpan { metadata: span.metadata(), handles: 1, fields, job_log };
        lock(&SPANS).insert(id.clone(), open);
        id
    }

    fn record(&self, id: &Id, values: &Record) {
        lock(&SPANS).entry(id.clone()).and_modify(|open| values.record(&mut open.fields));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, id: &Id) {
        ENTERED.with_borrow_mut(|ids| ids.push(id.clone()));
    }

    fn exit(&self, id: &Id) {
        ENTERED
            .with_borrow_mut(|ids| ids.iter().rposition(|own| own == id).map(|at| ids.remove(at)));
    }

    fn current_span(&self) -> Current {
        let id = ENTERED.with_borrow(|ids| ids.last().cloned());
        let current =
            id.and_then(|id| Some(Current::new(id.clone(), lock(&SPANS).get(&id)?.metadata)));
        current.unwrap_or_else(Current::none)
    }

    fn clone_span(&self, id: &Id) -> Id {
        lock(&SPANS).entry(id.clone()).and_modify(|open| open.handles += 1);
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let mut spans = lock(&SPANS);
        let Some(open) = spans.get_mut(&id) else { return false };
        open.handles -= 1;
        open.handles == 0 && spans.remove(&id).is_some()
    }
}
