//! `SET 'key' = 'value'`.

use toml::de::DeValue;

use crate::job_file::script::keys::Keys;
use crate::job_file::section::Reader;
use crate::sql::Setting;
use crate::{OnError, suggest};

const KEYS: [&str; 16] = [
    "pipeline.name",
    "parallelism.default",
    "execution.checkpointing.dir",
    "execution.checkpointing.interval",
    "execution.runtime-mode",
    "pipeline.auto-watermark-interval",
    "table.exec.source.idle-timeout",
    "table.local-time-zone",
    "state.memory",
    "state.dir",
    "on_error",
    "limits.memory",
    "limits.call_time",
    "limits.state",
    "limits.record",
    "limits.output",
];

pub(super) struct Set<'s> {
    /// What stands at the top of a job file.
    pub top: Keys<'s>,
    /// These two are for tables that do not say otherwise.
    pub on_error: Option<OnError>,
    pub idle_after: Option<&'s Setting>,
}

pub(super) fn is_zero(setting: &Setting) -> bool {
    setting.value.trim().trim_end_matches(char::is_alphabetic).trim_end() == "0"
}

pub(super) fn read<'s>(reader: &Reader, settings: &'s [Setting]) -> Set<'s> {
    let mut set = Set { top: Keys::at(0..0), on_error: None, idle_after: None };
    for setting @ Setting { key, key_span, value, span } in settings {
        let refuse = |cause: &str, remedy: &str| reader.fault(span.clone(), cause, remedy);
        let (top, text) = (&mut set.top, DeValue::String(value.as_str().into()));
        match (&**key, &*value.to_lowercase()) {
            _ if !KEYS.contains(&&**key) => {
                reader.fault(
                    key_span.clone(),
                    format!("there is no setting '{key}'"),
                    suggest(key, &KEYS, "remove it; there are"),
                );
            }
            ("pipeline.name", _) => top.text("name", setting),
            ("parallelism.default", _) => top.typed(&["parallelism"], setting),
            ("execution.checkpointing.dir", _) => top.put(&["checkpoint", "dir"], text, span),
            ("execution.checkpointing.interval", _) => {
                top.duration(&["checkpoint", "every"], setting)
            }
            ("state.memory", _) => top.put(&["state", "memory"], text, span),
            ("state.dir", _) => top.put(&["state", "dir"], text, span),
            ("execution.runtime-mode", "streaming")
            | ("table.local-time-zone", "utc" | "gmt" | "etc/utc") => {}
            ("execution.runtime-mode", _) => {
                refuse("every job runs as a stream", "remove this setting")
            }
            ("table.local-time-zone", _) => refuse(
                "SQL's times are in UTC",
                "remove this setting; a job file's `timestamps` and `window` steps take a `timezone`",
            ),
            ("pipeline.auto-watermark-interval", _) if is_zero(setting) => {
                top.word("watermark_interval", "record")
            }
            ("pipeline.auto-watermark-interval", _) => {
                top.duration(&["watermark_interval"], setting)
            }
            ("table.exec.source.idle-timeout", _) => set.idle_after = Some(setting),
            ("on_error", "fail") => set.on_error = Some(OnError::Fail),
            ("on_error", "skip") => set.on_error = Some(OnError::Skip),
            ("on_error", _) => {
                refuse(&format!("'on_error' cannot be '{value}'"), "write 'fail' or 'skip'")
            }
            (limit, _) => top.put(&["limits", limit.trim_start_matches("limits.")], text, span),
        }
    }
    set
}
