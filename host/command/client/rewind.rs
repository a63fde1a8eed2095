//! `rewind`.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use plimsoll_runtime::harmless;
use plimsoll_server::wire::Rewind;
use tracing::info;
use ureq::http::Method;

use crate::client::JobFlags;
use crate::client::connection::Call;
use crate::{FAILED, Status, fail, print, print_json};

#[derive(Args)]
pub struct RewindCommand {
    #[command(flatten)]
    job: JobFlags,
    /// An instant such as 2025-06-01T09:00:00Z, a duration ago such as 1h, a savepoint's name, or checkpoint:N
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: String,
    /// Go on without the state of this step, or of this sink as sinks.NAME; may be repeated
    #[arg(long, value_name = "STEP")]
    drop_state: Vec<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Only say what each sink would get again
    #[arg(long)]
    dry_run: bool,
}

impl RewindCommand {
    pub fn run(&self) -> Result<(), Status> {
        let JobFlags { name, client } = &self.job;
        let host = client.connect()?;
        let ask = |to: &str, dry_run: bool| {
            let query = vec![
                ("to", to.into()),
                ("dry_run", dry_run.to_string()),
                ("drop_state", self.drop_state.join(",")),
            ];
            host.call::<Rewind>(&Call {
                query,
                ..Call::new(Method::POST, &["jobs", name.as_str(), "rewind"])
            })
        };
        let plan = ask(&self.to, true)?;
        let asks =
            !self.yes && !self.dry_run && io::stdin().is_terminal() && io::stderr().is_terminal();
        let words = harmless(&in_words(name.as_str(), &plan));
        match (client.json, asks) {
            (_, true) => confirm(&words)?,
            (false, false) => print(words.as_bytes())?,
            (true, false) => {}
        }
        let done = if self.dry_run { plan } else { ask(&plan.to, false)? };
        if client.json {
            return print_json(&done);
        }
        done.new_version
            .inspect(|version| info!("{name}: rewound, and running as version {version}"));
        Ok(())
    }
}

fn in_words(job: &str, Rewind { checkpoint, sinks, notes, .. }: &Rewind) -> String {
    let head = format!(
        "{job} goes back to checkpoint {}, taken at {}, and handles the input since then again\n",
        checkpoint.checkpoint, checkpoint.taken_at
    );
    let sinks = sinks.iter().map(|each| format!("  sink `{}`: {}\n", each.sink, each.words));
    [head].into_iter().chain(sinks).chain(notes.iter().map(|note| format!("  {note}\n"))).collect()
}

fn confirm(words: &str) -> Result<(), Status> {
    let mut answer = String::new();
    let _ = write!(io::stderr(), "{words}Go on? [y/N] ")
        .and_then(|()| io::stdin().read_line(&mut answer));
    match &*answer.trim().to_lowercase() {
        "y" | "yes" => Ok(()),
        _ => Err(fail(FAILED, "the job was not rewound")),
    }
}
