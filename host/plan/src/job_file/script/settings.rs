//! `SET 'key' = 'value'`.

use toml::de::DeValue;

use crate::fault::nearest;
use crate::job_file::script::fixed::{Fixed, fixed};
use crate::job_file::script::keys::Keys;
use crate::job_file::section::Reader;
use crate::sql::Setting;
use crate::{OnError, suggest};

/// The settings that are obeyed.
const KEYS: [&str; 23] = [
    "pipeline.name",
    "parallelism.default",
    "execution.checkpointing.dir",
    "execution.checkpointing.interval",
    "execution.runtime-mode",
    "pipeline.auto-watermark-interval",
    "table.exec.source.idle-timeout",
    "table.local-time-zone",
    "table.exec.state.ttl",
    "table.exec.source.cdc-events-duplicate",
    "table.exec.sink.upsert-materialize",
    "table.exec.sink.not-null-enforcer",
    "table.exec.sink.type-length-enforcer",
    "state.checkpoints.dir",
    "checkpoint.retain",
    "state.memory",
    "state.dir",
    "on_error",
    "limits.memory",
    "limits.call_time",
    "limits.state",
    "limits.record",
    "limits.output",
];

/// Flink's settings that change no answer, one on each line. They are named so that a slip is still caught.
const TUNING: &str = include_str!("settings/tuning.txt");

/// Nothing that starts so can change an answer.
const TUNING_FAMILIES: [&str; 33] = [
    "akka.",
    "blob.",
    "classloader.",
    "client.",
    "cluster.",
    "env.",
    "execution.batch.",
    "heartbeat.",
    "high-availability",
    "io.",
    "jobmanager.",
    "kubernetes.",
    "metrics.",
    "pekko.",
    "python.",
    "resourcemanager.",
    "rest.",
    "security.",
    "slot.",
    "slotmanager.",
    "sql-client.",
    "sql-gateway.",
    "state.backend.changelog.",
    "state.backend.forst.",
    "state.backend.latency-track.",
    "state.backend.rocksdb.",
    "state.changelog.",
    "state.latency-track.",
    "state.size-track.",
    "task.",
    "taskmanager.",
    "web.",
    "yarn.",
];

const RESUMING: &str = "remove it; a job resumes from its own checkpoints, and cannot read Flink's";
const UPDATING: &str =
    "remove it; `CUMULATE` gives early results, and a `GROUP BY` on the rounded time is never late";
const FIXED: [Fixed; 16] = [
    fixed("table.exec.emit.early-fire.enabled", &["false"], UPDATING),
    fixed("table.exec.emit.early-fire.delay", &[], UPDATING),
    fixed("table.exec.emit.late-fire.enabled", &["false"], UPDATING),
    fixed("table.exec.emit.late-fire.delay", &[], UPDATING),
    fixed("table.exec.emit.allow-lateness", &[], UPDATING),
    fixed(
        "table.exec.legacy-cast-behaviour",
        &["disabled"],
        "remove it, and use `TRY_CAST` where a cast may fail",
    ),
    fixed(
        "table.exec.sink.nested-constraint-enforcer",
        &["ignore"],
        "remove it, and check those values with `WHERE`",
    ),
    fixed(
        "table.exec.sink.rowtime-inserter",
        &["enabled"],
        "remove it, and give the table a column `METADATA FROM 'timestamp'`",
    ),
    fixed("table.column-expansion-strategy", &[], "list the columns in place of `*`"),
    fixed("table.legacy-nested-row-nullability", &["false"], "remove it"),
    fixed("table.sql-dialect", &["default"], "write the query in Flink's own dialect"),
    fixed(
        "table.builtin-catalog-name",
        &["default_catalog"],
        "declare the name with `CREATE CATALOG`",
    ),
    fixed(
        "table.builtin-database-name",
        &["default_database"],
        "declare the name with `CREATE DATABASE`",
    ),
    fixed(
        "table.catalog-store.kind",
        &["generic_in_memory"],
        "declare the tables with `CREATE TABLE`",
    ),
    fixed("execution.state-recovery.path", &[], RESUMING),
    fixed("execution.savepoint.path", &[], RESUMING),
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
    for setting @ Setting { key, value, span, .. } in settings {
        let refuse = |cause: &str, remedy: &str| reader.fault(span.clone(), cause, remedy);
        let wrong = format!("'{key}' cannot be '{value}'");
        let (top, text) = (&mut set.top, DeValue::String(value.as_str().into()));
        match (&**key, &*value.to_lowercase()) {
            _ if !KEYS.contains(&&**key) => check_other(reader, setting),
            ("pipeline.name", _) => top.text("name", setting),
            ("parallelism.default", _) => top.typed(&["parallelism"], setting),
            ("execution.checkpointing.dir" | "state.checkpoints.dir", _) => {
                top.put(&["checkpoint", "dir"], text, span)
            }
            // In Flink, that turns them off. Here they are off without a folder.
            ("execution.checkpointing.interval", _) if is_zero(setting) => {}
            ("execution.checkpointing.interval", _) => {
                top.duration(&["checkpoint", "every"], setting)
            }
            ("checkpoint.retain", _) => top.duration(&["checkpoint", "retain"], setting),
            ("state.memory", _) => top.put(&["state", "memory"], text, span),
            ("state.dir", _) => top.put(&["state", "dir"], text, span),
            // The binder has read these.
            ("table.exec.state.ttl", _) => {
                reader.faults.borrow_mut().extend(setting.duration().err())
            }
            ("table.exec.source.cdc-events-duplicate", "true" | "false")
            | ("table.exec.sink.upsert-materialize", "auto" | "none" | "force")
            | ("table.exec.sink.not-null-enforcer", "error" | "drop")
            | ("table.exec.sink.type-length-enforcer", "ignore" | "trim_pad" | "error")
            | ("table.local-time-zone", _) => {}
            ("table.exec.sink.not-null-enforcer", _) => refuse(&wrong, "write 'ERROR' or 'DROP'"),
            ("table.exec.sink.type-length-enforcer", _) => {
                refuse(&wrong, "write 'IGNORE', 'TRIM_PAD' or 'ERROR'")
            }
            ("table.exec.source.cdc-events-duplicate", _) => {
                refuse(&wrong, "write 'true' or 'false'")
            }
            ("table.exec.sink.upsert-materialize", _) => {
                refuse(&wrong, "write 'AUTO', 'NONE' or 'FORCE'")
            }
            ("execution.runtime-mode", "streaming") => {}
            ("execution.runtime-mode", _) => {
                refuse("every job runs as a stream", "remove this setting")
            }
            ("pipeline.auto-watermark-interval", _) if is_zero(setting) => {
                top.word("watermark_interval", "record")
            }
            ("pipeline.auto-watermark-interval", _) => {
                top.duration(&["watermark_interval"], setting)
            }
            ("table.exec.source.idle-timeout", _) => set.idle_after = Some(setting),
            ("on_error", "fail") => set.on_error = Some(OnError::Fail),
            ("on_error", "skip") => set.on_error = Some(OnError::Skip),
            ("on_error", _) => refuse(&wrong, "write 'fail' or 'skip'"),
            (limit, _) => top.put(&["limits", limit.trim_start_matches("limits.")], text, span),
        }
    }
    set
}

/// For a setting that is not obeyed.
fn check_other(reader: &Reader, setting @ Setting { key, key_span, .. }: &Setting) {
    if let Some(fixed) = FIXED.iter().find(|fixed| fixed.key == key) {
        return fixed.check(reader, setting);
    }
    if TUNING.lines().any(|known| known == key)
        || TUNING_FAMILIES.iter().any(|family| key.starts_with(family))
    {
        return;
    }
    let all = KEYS.into_iter().chain(FIXED.iter().map(|fixed| fixed.key)).chain(TUNING.lines());
    let remedy = match nearest(key, all) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => suggest(key, &KEYS, "remove it; there are"),
    };
    reader.fault(key_span.clone(), format!("there is no setting '{key}'"), remedy);
}
