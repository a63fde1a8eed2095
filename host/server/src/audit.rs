//! Who changed what.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::warn;

use crate::{Name, now};

/// Its serialized form is part of the data folder's format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Actor {
    /// `admin`, or the id of a token.
    pub by: String,
    /// The address that the request came from.
    pub from: String,
}

pub(crate) struct Audit(pub PathBuf);

impl Audit {
    /// `facts` is an object. The file is opened each time, so it can be rotated.
    pub fn note(&self, Actor { by, from }: &Actor, action: &str, tenant: &Name, facts: Value) {
        let mut entry =
            json!({"time": now(), "by": by, "from": from, "action": action, "tenant": tenant});
        if let (Value::Object(entry), Value::Object(facts)) = (&mut entry, facts) {
            entry.extend(facts);
        }
        let file = File::options().append(true).create(true).mode(0o600).open(&self.0);
        let written = file.and_then(|mut file| {
            file.write_all(format!("{entry}\n").as_bytes())?;
            file.sync_data()
        });
        if let Err(error) = written {
            warn!("cannot write to {}: {error}\n  it lacks {entry}", self.0.display());
        }
    }
}
