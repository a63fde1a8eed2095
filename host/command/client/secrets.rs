//! `secret`.

use std::io::{self, IsTerminal, Read};

use clap::Subcommand;
use plimsoll_runtime::harmless;
use plimsoll_server::wire::{SecretChange, SecretInfo, SecretList, SecretUptake, Uptake};
use plimsoll_server::{MAX_SECRET, Name};
use tracing::{error, info, warn};
use ureq::http::Method;

use crate::client::connection::Call;
use crate::client::show::table;
use crate::client::{ClientFlags, prompt};
use crate::{FAILED, Status, WRONG_INPUT, fail, print, print_json};

#[derive(Subcommand)]
pub enum SecretCommand {
    /// Store a secret from standard input or a hidden prompt, and bring it to the jobs that use it
    Set {
        name: Name,
        /// It is only there to be refused without being printed.
        #[arg(hide = true)]
        value: Vec<String>,
        #[command(flatten)]
        client: ClientFlags,
    },
    /// List the secrets' names, and the jobs that use each
    List(ClientFlags),
    /// Delete a secret that no job uses
    Remove {
        name: Name,
        #[command(flatten)]
        client: ClientFlags,
    },
}

pub fn run(command: SecretCommand) -> Result<(), Status> {
    match command {
        SecretCommand::Set { name, value, client } if value.is_empty() => set(&name, &client),
        SecretCommand::Set { name, .. } => Err(fail(
            WRONG_INPUT,
            format!(
                "a secret's value is never an argument, as others can see those\n  run `plimsoll secret set {name}`, and type the value or pipe it in"
            ),
        )),
        SecretCommand::List(client) => list(&client),
        SecretCommand::Remove { name, client } => {
            client
                .connect()?
                .call::<()>(&Call::new(Method::DELETE, &["secrets", name.as_str()]))?;
            if client.json {
                return print_json(&serde_json::json!({"name": name, "state": "removed"}));
            }
            info!("{name}: removed");
            Ok(())
        }
    }
}

/// Without the line end and the byte order mark that `echo` and editors add.
fn read_value(name: &Name) -> io::Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        return prompt::hidden_line(&format!("The value of {name} (not shown): "));
    }
    let mut value = Vec::new();
    io::stdin().take(2 * MAX_SECRET.0 as u64).read_to_end(&mut value)?;
    if value.pop_if(|last| *last == b'\n').is_some() {
        value.pop_if(|last| *last == b'\r');
    }
    Ok(value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&value).into())
}

fn set(name: &Name, client: &ClientFlags) -> Result<(), Status> {
    let host = client.connect()?;
    let body = read_value(name).map_err(|error| {
        fail(
            WRONG_INPUT,
            format!(
                "cannot read the value: {error}\n  nothing was stored; a value can also be piped in"
            ),
        )
    })?;
    if body.trim_ascii() != body {
        warn!("the value starts or ends with white space, which is stored as part of it");
    }
    let change: SecretChange =
        host.call(&Call { body, ..Call::new(Method::PUT, &["secrets", name.as_str()]) })?;
    if client.json {
        print_json(&change)?;
    } else {
        info!("{name}: stored");
        for SecretUptake { job, outcome, error } in &change.jobs {
            match outcome {
                Uptake::Swapped => info!("  job `{job}` runs with the new value"),
                Uptake::AtNextStart => info!("  job `{job}` gets the new value when it starts"),
                Uptake::Refused => error!(
                    "job `{job}` cannot take the new value, and runs on with the old one: {}",
                    harmless(error.as_deref().unwrap_or_default())
                ),
            }
        }
    }
    if change.jobs.iter().any(|job| job.outcome == Uptake::Refused) { Err(FAILED) } else { Ok(()) }
}

fn list(client: &ClientFlags) -> Result<(), Status> {
    let list: SecretList = client.connect()?.call(&Call::new(Method::GET, &["secrets"]))?;
    if client.json {
        return print_json(&list);
    }
    if list.secrets.is_empty() {
        info!("There are no secrets. `plimsoll secret set NAME` stores one.");
        return Ok(());
    }
    let row = |SecretInfo { name, set_at, set_by, used_by }| {
        let jobs: Vec<_> = used_by.iter().map(Name::as_str).collect();
        vec![name, set_at, set_by, jobs.join(", ")]
    };
    print(table(&["secret", "set", "by", "used by"], list.secrets.into_iter().map(row)).as_bytes())
}
