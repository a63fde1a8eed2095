//! `tenant`.

use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use clap::{Args, Subcommand, ValueHint};
use plimsoll_server::Name;
use plimsoll_server::wire::{Ceiling, NewToken, TenantList, TenantStatus};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::info;
use ureq::http::Method;

use crate::client::connection::{Call, Connection};
use crate::client::show::table;
use crate::flag_values::{bytes, millis};
use crate::{Status, WRONG_INPUT, fail, print, print_json};

const RESOURCES: [&str; 5] = ["jobs", "workers", "memory", "state", "disk"];

#[derive(Subcommand)]
pub enum TenantCommand {
    /// Add a tenant, and print its first token
    Add {
        name: Name,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// Change what a tenant is given
    Set {
        name: Name,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// List the tenants, what they use, and their tokens' ids
    List {
        /// Report in JSON, with all settings
        #[arg(long)]
        json: bool,
    },
    /// Print a new token
    Token {
        name: Name,
        /// `send` only posts records, `read` only looks, and `deploy` does everything
        #[arg(long, default_value = "deploy", value_parser = PossibleValuesParser::new(["send", "read", "deploy"]))]
        scope: String,
    },
    /// Revoke one of a tenant's tokens, or all of them
    Revoke {
        name: Name,
        /// The token, or its id [default: all]
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        token: Option<String>,
    },
    /// Delete a tenant, its tokens and its jobs
    Remove { name: Name },
}

/// The fields have the API's names.
#[derive(Args, Serialize)]
pub struct SettingFlags {
    /// The one folder, on the host's machine, that its jobs can use; '' for none [default: none]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = absolute)]
    root: Option<PathBuf>,
    /// [default: 100]
    #[arg(long, value_name = "N")]
    max_jobs: Option<u32>,
    /// Of all its jobs together [default: 256]
    #[arg(long, value_name = "N")]
    max_workers: Option<u32>,
    /// For all its guests, and records on their way [default: 4GiB]
    #[arg(long = "max-memory", value_name = "SIZE", value_parser = bytes)]
    max_memory_bytes: Option<u64>,
    /// For all its keyed state, windows and timers, in memory or on disk [default: 3GiB]
    #[arg(long = "max-state", value_name = "SIZE", value_parser = bytes)]
    max_state_bytes: Option<u64>,
    /// For the part of that state which stays in memory [default: 1GiB]
    #[arg(long = "max-state-memory", value_name = "SIZE", value_parser = bytes)]
    max_state_memory_bytes: Option<u64>,
    /// For its components, checkpoints, state files, posts, results and sinks' files [default: 10GiB]
    #[arg(long = "max-disk", value_name = "SIZE", value_parser = bytes)]
    max_disk_bytes: Option<u64>,
    /// For one component [default: 64MiB]
    #[arg(long = "max-upload", value_name = "SIZE", value_parser = bytes)]
    max_upload_bytes: Option<u64>,
    /// For one component [default: 2m]
    #[arg(long = "max-compile-time", value_name = "DURATION", value_parser = millis)]
    max_compile_time_ms: Option<u64>,
    /// For one component [default: 2GiB]
    #[arg(long = "max-compile-memory", value_name = "SIZE", value_parser = bytes)]
    max_compile_memory_bytes: Option<u64>,
    /// The ceiling of `memory` under [limits] [default: 256MiB]
    #[arg(long = "max-guest-memory", value_name = "SIZE", value_parser = bytes)]
    max_guest_memory_bytes: Option<u64>,
    /// The ceiling of `call_time` [default: 5s]
    #[arg(long = "max-call-time", value_name = "DURATION", value_parser = millis)]
    max_call_time_ms: Option<u64>,
    /// The ceiling of `record` [default: 16MiB]
    #[arg(long = "max-record", value_name = "SIZE", value_parser = bytes)]
    max_record_bytes: Option<u64>,
    /// The ceiling of `output` [default: 64MiB]
    #[arg(long = "max-output", value_name = "SIZE", value_parser = bytes)]
    max_output_bytes: Option<u64>,
    /// Its weight against other busy tenants, from 1 to 100 [default: 10]
    #[arg(long, value_name = "N")]
    cpu_share: Option<u32>,
    /// Requests a second [default: 10000]
    #[arg(long = "max-requests", value_name = "N")]
    max_requests_per_second: Option<u32>,
    /// A broker that it may use. This flag and those below may be repeated; each replaces its list, and '' empties it
    #[arg(long = "kafka-broker", value_name = "HOST:PORT")]
    kafka_brokers: Option<Vec<String>>,
    /// A topic that it may use, or a prefix that ends in *
    #[arg(long = "kafka-topic", value_name = "TOPIC")]
    kafka_topics: Option<Vec<String>>,
    /// A property that it may set, to any value or only to this one
    #[arg(long = "kafka-property", value_name = "NAME[=VALUE]")]
    kafka_properties: Option<Vec<String>>,
    /// A server that its webhooks and lookups may call, or *.DOMAIN
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    hosts: Option<Vec<String>>,
    /// A PostgreSQL database that it may use
    #[arg(long = "allow-database", value_name = "HOST:PORT/DATABASE")]
    databases: Option<Vec<String>>,
    /// A bucket, or a folder in one, that it may use with keys of its own
    #[arg(long = "allow-bucket", value_name = "s3://BUCKET[/FOLDER]")]
    buckets: Option<Vec<String>>,
    /// A private range that those hosts' names may resolve to
    #[arg(long = "allow-network", value_name = "RANGE")]
    networks: Option<Vec<String>>,
}

fn absolute(text: &str) -> std::io::Result<PathBuf> {
    if text.is_empty() { Ok(PathBuf::new()) } else { std::path::absolute(text) }
}

impl SettingFlags {
    /// The settings that were given as flags, as a JSON object.
    fn changes(&self) -> Value {
        let Ok(Value::Object(mut changes)) = serde_json::to_value(self) else { return Value::Null };
        changes.retain(|_, value| !value.is_null());
        for value in changes.values_mut() {
            match value {
                Value::Array(list) => list.retain(|entry| entry != ""),
                _ if value == "" => *value = Value::Null,
                _ => {}
            }
        }
        changes.into()
    }
}

pub fn run(command: TenantCommand) -> Result<(), Status> {
    let host = Connection::open(None)?;
    let print_token = |NewToken { token, .. }| print((token + "\n").as_bytes());
    match command {
        TenantCommand::Add { name, settings } => print_token(
            host.call(
                &Call::new(Method::POST, &["tenants"])
                    .with_json(&json!({"name": name, "settings": settings.changes()})),
            )?,
        ),
        TenantCommand::Set { settings, .. } if settings.changes() == json!({}) => {
            Err(fail(WRONG_INPUT, "no setting is named\n  `plimsoll tenant set --help` lists them"))
        }
        TenantCommand::Set { name, settings } => {
            let call = Call::new(Method::PATCH, &["tenants", name.as_str()])
                .with_json(&settings.changes());
            host.call(&call).map(|_: TenantStatus| info!("{name}: changed"))
        }
        TenantCommand::List { json } => {
            let list: TenantList = host.call(&Call::new(Method::GET, &["tenants"]))?;
            if json { print_json(&list) } else { print(in_table(list).as_bytes()) }
        }
        TenantCommand::Token { name, scope } => print_token(host.call(&Call {
            query: vec![("scope", scope)],
            ..Call::new(Method::POST, &["tenants", name.as_str(), "tokens"])
        })?),
        TenantCommand::Revoke { name, token } => {
            // A token starts with its id, and the rest of it is not sent.
            let id = token.map(|token| token.split('_').take(2).collect::<Vec<_>>().join("_"));
            let path: Vec<_> =
                ["tenants", name.as_str(), "tokens"].into_iter().chain(id.as_deref()).collect();
            host.call(&Call::new(Method::DELETE, &path))
                .map(|()| info!("{name}: revoked {}", id.as_deref().unwrap_or("all tokens")))
        }
        TenantCommand::Remove { name } => host
            .call(&Call::new(Method::DELETE, &["tenants", name.as_str()]))
            .map(|()| info!("{name}: removed")),
    }
}

fn in_table(TenantList { tenants }: TenantList) -> String {
    let troubles = tenants.iter().flat_map(|tenant| {
        tenant.ceilings.iter().filter_map(|each| {
            Some(format!("{}, {}: {}\n", tenant.name, each.resource, each.trouble.as_ref()?))
        })
    });
    let troubles: String = troubles.collect();
    let row = |TenantStatus { name, settings, usage, ceilings, tokens }| {
        let tokens: Vec<_> =
            tokens.iter().map(|token| format!("{} ({})", token.id, token.scope)).collect();
        let used = RESOURCES.map(|resource| {
            let ceiling = ceilings.iter().find(|each| each.resource == resource);
            ceiling.map(Ceiling::in_words).unwrap_or_default()
        });
        let rest = [
            format!("{:.1}", usage.cpu_seconds),
            settings.root.unwrap_or_default(),
            tokens.join(", "),
        ];
        [name.to_string()].into_iter().chain(used).chain(rest).collect()
    };
    let header = [&["tenant"][..], &RESOURCES, &["cpu s", "root", "tokens"]].concat();
    let gap = if troubles.is_empty() { "" } else { "\n" };
    table(&header, tenants.into_iter().map(row)) + gap + &troubles
}
