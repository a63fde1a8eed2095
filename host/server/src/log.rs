//! What the process says on standard error: text for people, or a JSON object on each line.

use std::io::Write;
use std::sync::{Mutex, OnceLock};

use plimsoll_shares::lock;
use serde_json::{Map, Value, json};

use crate::now;

/// What every entry has, once they are JSON.
static COMMON: OnceLock<Mutex<Map<String, Value>>> = OnceLock::new();

/// From now on, each message is one line of JSON.
pub fn use_json() {
    COMMON.get_or_init(Mutex::default);
}

pub fn is_json() -> bool {
    COMMON.get().is_some()
}

/// Names the one job that all later entries are about.
pub fn set_job(name: &str) {
    COMMON.get().inspect(|common| _ = lock(common).insert("job".into(), name.into()));
}

/// Unlike `eprintln!`, this does not panic if standard error is closed.
pub fn say(text: &str) {
    say_with("", text, Value::Null);
}

/// People get `heading` before the text, and programs get the fields of `facts`.
pub fn say_with(heading: &str, text: &str, facts: Value) {
    let line = match COMMON.get() {
        Some(common) => format!("{}\n", entry(lock(common).clone(), text, facts)),
        None => format!("{heading}{text}\n"),
    };
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// A message starts with its level, or with the step whose guest printed it.
fn entry(mut fields: Map<String, Value>, text: &str, facts: Value) -> Value {
    let level = ["error", "warning"]
        .into_iter()
        .find_map(|level| Some((level, text.strip_prefix(level)?.strip_prefix(": ")?)));
    let (level, mut message) = level.unwrap_or(("info", text));
    let printed = text.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    if let Some((step, printed)) = printed {
        fields.insert("step".into(), step.into());
        message = printed;
    }
    for more in [facts, json!({"time": now(), "level": level, "message": message.trim_end()})] {
        if let Value::Object(more) = more {
            fields.extend(more);
        }
    }
    fields.into()
}
