//! Keeps every record's `text` under its `name`, and in a list. It emits what the name had before.

use plimsoll_sdk::{Config, Context, Guest, ListState, MapState, Process, Result};
use serde::Deserialize;
use serde_json::json;

const TEXTS: MapState<u64, String> = MapState::new("texts");
const HISTORY: ListState<String> = ListState::new("history");

#[derive(Deserialize)]
struct Entry {
    name: u64,
    /// Without one, the name is removed.
    text: Option<String>,
}

struct Ledger;

impl Guest for Ledger {
    fn open(_: Config) -> Result<Self> {
        Ok(Self)
    }
}

impl Process for Ledger {
    type Record = Entry;

    fn on_record(&self, Entry { name, text }: Entry, context: &mut Context) -> Result {
        let (before, kept) = (TEXTS.get(context, &name)?, HISTORY.len(context)?);
        match text {
            Some(text) => {
                TEXTS.insert(context, &name, &text)?;
                HISTORY.push(context, &text)?;
            }
            None => TEXTS.remove(context, &name)?,
        }
        context.emit(&json!([before.as_deref().map(str::trim_end), kept]))
    }
}

plimsoll_sdk::export!(Ledger: Process);
