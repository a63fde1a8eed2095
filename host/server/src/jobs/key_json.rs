//! Turns what a key holds into the API's JSON.

use std::collections::BTreeMap;

use plimsoll_operators::Holding;
use plimsoll_runtime::{FoundKey, Secrets, Side};
use plimsoll_time::{Domain, Timestamp, Watermark, Window};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::Name;
use crate::wire::{KeptRecord, KeyState, KeyTimer, OpenWindow};

/// Of the names, values and records in one answer.
const MOST_BYTES: usize = 4 << 20;

/// The SDKs end the name of a list's item with its index, in this many hexadecimal digits.
const INDEX_DIGITS: usize = 16;

type Json = Box<RawValue>;

/// A guest's entries by name: the value itself, and for a list or a map its members by index or key.
type Entries = BTreeMap<String, (Option<Json>, Vec<(String, Json)>)>;

struct Writer<'a> {
    secrets: &'a Secrets,
    room: usize,
    is_truncated: bool,
}

fn to_json(value: &impl Serialize) -> Json {
    to_raw_value(value).unwrap_or_default()
}

/// A guest can store any bytes. Those that are not JSON become a string.
fn as_json(text: &str) -> Json {
    serde_json::from_str(text).unwrap_or_else(|_| to_json(&text))
}

impl Writer<'_> {
    /// Bytes that are not UTF-8 are escaped. `None` if there is no room for it.
    fn text(&mut self, bytes: &[u8]) -> Option<String> {
        self.is_truncated |= bytes.len() > self.room;
        self.room = self.room.checked_sub(bytes.len())?;
        let text =
            str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), Into::into);
        Some(self.secrets.hide_beside(&text, &[]))
    }

    fn json(&mut self, bytes: &[u8]) -> Option<Json> {
        self.text(bytes).map(|text| as_json(&text))
    }

    fn add_entry(&mut self, entries: &mut Entries, name: &[u8], value: &[u8]) -> Option<()> {
        let (name, value) = (self.text(name)?, self.json(value)?);
        match name.split_once('\0') {
            Some((name, member)) => {
                entries.entry(name.into()).or_default().1.push((member.into(), value))
            }
            None => entries.entry(name).or_default().0 = Some(value),
        }
        Some(())
    }
}

/// Puts the SDKs' lists and maps together again, as `docs/reference/wit.md` lays them out.
fn by_name(entries: Entries) -> BTreeMap<String, Json> {
    let mut state = BTreeMap::new();
    for (name, (own, members)) in entries {
        let is_index = |(member, _): &(String, Json)| {
            member.len() == INDEX_DIGITS && u64::from_str_radix(member, 16).is_ok()
        };
        let is_length = |own: &Json| own.get().parse::<u64>().is_ok();
        match own {
            Some(own) if !members.is_empty() && is_length(&own) && members.iter().all(is_index) => {
                let items: Vec<_> = members.into_iter().map(|(_, item)| item).collect();
                state.insert(name, to_json(&items));
            }
            Some(own) => {
                let each =
                    members.into_iter().map(|(key, value)| (format!("{name}\0{key}"), value));
                state.extend(each.chain([(name.clone(), own)]));
            }
            None => {
                // With keys of several types, `1` and `"1"` must stay apart.
                let texts: Result<Vec<String>, _> =
                    members.iter().map(|(key, _)| serde_json::from_str(key)).collect();
                let (keys, values): (Vec<_>, Vec<_>) = members.into_iter().unzip();
                let map: BTreeMap<_, _> = texts.unwrap_or(keys).into_iter().zip(values).collect();
                state.insert(name, to_json(&map));
            }
        }
    }
    state
}

/// A guest may have stored one of its `secrets`, which is then shown by its name.
pub(super) fn key_state(job: &Name, step: &str, found: FoundKey, secrets: &Secrets) -> KeyState {
    let FoundKey { shape, key, holdings, watermark, checkpoint_at } = found;
    let mut writer = Writer { secrets, room: MOST_BYTES, is_truncated: false };
    // The key is the caller's own text. To hide it would confirm a guess at a secret.
    let (key, is_found) = (as_json(&String::from_utf8_lossy(&key)), !holdings.is_empty());
    // The first stands for the key itself.
    let mut parts = vec![(OpenWindow::default(), Entries::new())];
    let (mut passed, mut fires_after, mut expires_at) = (Vec::new(), None, None);
    for holding in holdings {
        let Some((part, entries)) = parts.last_mut() else { break };
        match holding {
            Holding::Window(window) => {
                let bound = |time: Timestamp| (window != Window::GLOBAL).then(|| time.to_string());
                let (start, end) = (bound(window.start), bound(window.end));
                parts.push((OpenWindow { start, end, ..OpenWindow::default() }, Entries::new()));
            }
            Holding::State { name, value, .. } => _ = writer.add_entry(entries, &name, &value),
            Holding::Timer(domain, time) => {
                let domain = if domain == Domain::Event { "event" } else { "processing" };
                part.timers.push(KeyTimer { domain: domain.into(), time: time.to_string() });
            }
            Holding::Record { side, timestamp, bytes } => {
                part.records.extend(writer.json(&bytes).map(|record| KeptRecord {
                    side: side.map(|side| if side == Side::Left { "left" } else { "right" }.into()),
                    timestamp: timestamp.map(|time| time.to_string()),
                    record,
                }));
            }
            Holding::Result(result) => part.result = writer.json(&result),
            Holding::NotShown(name) => part.not_shown.extend(writer.text(name.as_bytes())),
            Holding::Rows(rows) => *part.rows.get_or_insert(0) += rows,
            Holding::Accumulator { data, .. } => part.accumulators.extend(writer.json(&data)),
            Holding::Passed(time) => passed.push(time.to_string()),
            Holding::Countdown(records) => fires_after = Some(records),
            Holding::Expiry(time) => expires_at = Some(time.to_string()),
            Holding::More => writer.is_truncated = true,
        }
    }
    let mut parts =
        parts.into_iter().map(|(part, entries)| OpenWindow { state: by_name(entries), ..part });
    let OpenWindow { result, not_shown, rows, records, state, timers, .. } =
        parts.next().unwrap_or_default();
    KeyState {
        job: job.clone(),
        step: step.into(),
        type_name: shape.type_name,
        key,
        found: is_found,
        live: checkpoint_at.is_none(),
        checkpoint_at: checkpoint_at.map(|time| time.to_string()),
        watermark: match watermark {
            Watermark::NONE => None,
            Watermark::FINAL => Some("final".into()),
            Watermark(time) => Some(Timestamp(time).to_string()),
        },
        state,
        windows: parts.collect(),
        timers,
        records,
        result,
        not_shown,
        rows,
        passed,
        fires_after,
        expires_at,
        truncated: writer.is_truncated,
    }
}
