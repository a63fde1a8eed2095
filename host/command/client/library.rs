//! `publish` and `library`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use indicatif::HumanBytes;
use plimsoll_plan::LIBRARY_PREFIX;
use plimsoll_runtime::{harmless, read_component};
use plimsoll_server::Name;
use plimsoll_server::wire::{LibraryEntry, LibraryList, Published};
use tracing::info;
use ureq::http::Method;

use crate::client::ClientFlags;
use crate::client::connection::Call;
use crate::client::show::table;
use crate::{Status, WRONG_INPUT, fail, print, print_json};

#[derive(Args)]
pub struct Publish {
    #[arg(value_name = "X.wasm", value_hint = ValueHint::FilePath)]
    component: PathBuf,
    /// Such as scoring@1.2.0. A version never changes
    #[arg(value_name = "NAME@VERSION", value_parser = name_and_version)]
    name: (Name, Name),
    #[command(flatten)]
    client: ClientFlags,
}

fn name_and_version(text: &str) -> anyhow::Result<(Name, Name)> {
    let parts = text.strip_prefix(LIBRARY_PREFIX).unwrap_or(text).split_once('@');
    let (name, version) =
        parts.ok_or_else(|| anyhow::anyhow!("write NAME@VERSION, as in scoring@1.2.0"))?;
    Ok((name.parse()?, version.parse()?))
}

impl Publish {
    pub fn run(self) -> Result<(), Status> {
        let Self { component, name: (name, version), client } = self;
        let body = read_component(&component.to_string_lossy(), &component)
            .map_err(|problem| fail(WRONG_INPUT, problem))?;
        let route = ["library", name.as_str(), version.as_str()];
        let published: Published =
            client.connect()?.call(&Call { body, ..Call::new(Method::PUT, &route) })?;
        if client.json {
            return print_json(&published);
        }
        let already = if published.repeated { " already" } else { "" };
        info!(
            "{name}@{version}: published{already}; jobs name it as \"{LIBRARY_PREFIX}{name}@{version}\""
        );
        published.notes.iter().for_each(|note| info!("  {}", harmless(note)));
        Ok(())
    }
}

pub fn list(client: &ClientFlags) -> Result<(), Status> {
    const DIGEST_SHOWN: usize = 12;
    let list: LibraryList = client.connect()?.call(&Call::new(Method::GET, &["library"]))?;
    if client.json {
        return print_json(&list);
    }
    if list.components.is_empty() {
        info!("The library is empty. `plimsoll publish X.wasm NAME@VERSION` adds to it.");
        return Ok(());
    }
    let row = |LibraryEntry { name, version, owner, sha256, bytes, kinds, published_at }| {
        vec![
            format!("{name}@{version}"),
            owner.to_string(),
            kinds.join(", "),
            HumanBytes(bytes).to_string(),
            sha256.chars().take(DIGEST_SHOWN).collect(),
            published_at,
        ]
    };
    let header = ["component", "owner", "kinds", "size", "sha256", "published"];
    print(table(&header, list.components.into_iter().map(row)).as_bytes())
}
