//! Tokens. They are random and long, so a plain hash is all that need be stored.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::anyhow;
use openssl::error::ErrorStack;
use plimsoll_json::hex;
use plimsoll_runtime::sha256;
use serde::{Deserialize, Serialize};

use crate::wire::{NewToken, Scope, TokenInfo};
use crate::{ADMIN_TOKEN, data, now};

const SHORTEST_ADMIN_TOKEN: usize = 32;

/// Its serialized form is part of the data folder's format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredToken {
    #[serde(flatten)]
    pub info: TokenInfo,
    pub sha256: String,
}

/// The id, which is no secret, and the whole token.
pub(crate) fn draw() -> Result<(String, String), ErrorStack> {
    let mut bytes = [0; 6 + 24];
    openssl::rand::rand_bytes(&mut bytes)?;
    let id = format!("pls_{}", hex(&bytes[..6]));
    Ok((id.clone(), format!("{id}_{}", hex(&bytes[6..]))))
}

impl StoredToken {
    pub fn draw(scope: Scope) -> Result<(NewToken, Self), ErrorStack> {
        let (id, token) = draw()?;
        let stored = Self {
            info: TokenInfo { id, scope, created_at: now() },
            sha256: sha256(token.as_bytes()),
        };
        Ok((NewToken { token, info: stored.info.clone() }, stored))
    }
}

/// Reads the administrator's token, or writes a new one if there is none.
pub(crate) fn admin_token(data: &Path) -> anyhow::Result<String> {
    let path = data.join(ADMIN_TOKEN);
    let unusable = |why: &dyn std::fmt::Display| {
        anyhow!("cannot use {}: {why}\n  delete it, and the host writes a new one", path.display())
    };
    match std::fs::read_to_string(&path) {
        Ok(token) if token.trim().len() < SHORTEST_ADMIN_TOKEN => {
            Err(unusable(&"it is too short to be a token"))
        }
        Ok(token) => {
            // A copy or a restore may have opened it to others.
            let _ = std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600));
            Ok(token.trim().into())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let (_, token) = draw().map_err(|error| unusable(&error))?;
            data::write(&path, format!("{token}\n").as_bytes())
                .map_err(|error| unusable(&error))?;
            Ok(token)
        }
        Err(error) => Err(unusable(&error)),
    }
}
