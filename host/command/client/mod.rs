//! The commands that talk to a host.

mod connection;
mod deploy;
mod follow;
mod get;
mod jobs;
mod library;
mod prompt;
mod rewind;
mod savepoints;
mod secrets;
mod send;
mod shadows;
mod show;
mod tenants;
mod usage;

use clap::{Args, Subcommand};
use plimsoll_server::Name;

use self::connection::Connection;
use self::deploy::Deploy;
use self::follow::Range;
use self::rewind::RewindCommand;
use self::savepoints::SavepointCommand;
use self::shadows::Promote;
use self::tenants::TenantCommand;
use crate::Status;

#[derive(Subcommand)]
pub enum ClientCommand {
    /// Upload a job and its components to a host; start it, or upgrade the job of that name
    Deploy(Deploy),
    /// List a host's jobs
    Jobs(ClientFlags),
    /// Show a job's state, version, counters and watermarks
    Status(JobFlags),
    /// Say which window or timer a job is waiting to fire, and what holds that back
    Why(JobFlags),
    /// Show what a step holds for one key, as JSON: its state, open windows and timers
    Get(get::Get),
    /// Show what a job's guests printed, and its errors
    Logs {
        #[command(flatten)]
        job: JobFlags,
        /// Only the newest N entries
        #[arg(long, value_name = "N")]
        last: Option<u64>,
        /// Go on, as entries come
        #[arg(long, short)]
        follow: bool,
    },
    /// Post standard input, as JSON Lines, to an `http` source
    Send {
        #[command(flatten)]
        job: JobFlags,
        source: String,
    },
    /// Follow a sink's results, from its ten newest on
    Tail {
        #[command(flatten)]
        job: JobFlags,
        /// A sink, or STEP.errors or STEP.late for a step's bad or late records
        sink: String,
        /// Print the newest N results, and return
        #[arg(long, value_name = "N")]
        last: Option<u64>,
        /// Follow from the result that has this cursor, which --json shows; `start` is before the oldest
        #[arg(long, value_name = "CURSOR", conflicts_with = "last")]
        after: Option<String>,
        /// Show results before a checkpoint has passed them: sooner, but after a crash maybe twice
        #[arg(long)]
        uncommitted: bool,
    },
    /// Take a checkpoint and stop a job
    Stop {
        #[command(flatten)]
        job: JobFlags,
        /// First handle all that was accepted, send the final watermark and let the sinks finish
        #[arg(long)]
        drain: bool,
    },
    /// Start a job that has stopped or failed
    Start {
        #[command(flatten)]
        job: JobFlags,
        /// Set aside the record that failed the job
        #[arg(long)]
        skip_record: bool,
    },
    /// Upgrade a job to the version before
    Rollback {
        #[command(flatten)]
        job: JobFlags,
        /// Refuse unless the version before is this one
        #[arg(long, value_name = "VERSION")]
        to: Option<u64>,
        /// Go on without the state of this step; may be repeated
        #[arg(long, value_name = "STEP")]
        drop_state: Vec<String>,
    },
    /// Keep a job's state under a name, export it, or delete it
    Savepoint(SavepointCommand),
    /// List a job's savepoints, or those of all jobs
    Savepoints {
        name: Option<Name>,
        #[command(flatten)]
        client: ClientFlags,
    },
    /// Go back to an earlier time, and handle the input since again
    Rewind(RewindCommand),
    /// Compare the results of a job's shadow with those of the live version
    Diff(JobFlags),
    /// Make a job's shadow the live version, with its state
    Promote(Promote),
    /// Delete a job and its state
    Remove {
        #[command(flatten)]
        job: JobFlags,
        /// Delete only its shadow
        #[arg(long)]
        shadow: bool,
    },
    /// Show what the tenant uses against its ceilings, and what it and its jobs have used by day
    Usage(usage::Usage),
    /// Store the secrets that jobs use as ${secret:NAME}
    #[command(subcommand)]
    Secret(secrets::SecretCommand),
    /// Put a component in the host's library, for jobs to name as library:NAME@VERSION
    Publish(library::Publish),
    /// List the components in the host's library
    Library(ClientFlags),
    /// Add and manage tenants, as the administrator
    #[command(subcommand)]
    Tenant(Box<TenantCommand>),
}

#[derive(Args)]
pub struct ClientFlags {
    /// As the administrator, mean this tenant's jobs
    #[arg(long, value_name = "TENANT")]
    tenant: Option<Name>,
    /// Report in JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct JobFlags {
    name: Name,
    #[command(flatten)]
    client: ClientFlags,
}

impl ClientFlags {
    fn connect(&self) -> Result<Connection, Status> {
        Connection::open(self.tenant.clone())
    }
}

pub fn run(command: ClientCommand) -> Result<(), Status> {
    const USUAL_TAIL: u64 = 10;
    let flag = |name, is_set: bool| Vec::from_iter(is_set.then(|| (name, "true".to_owned())));
    match command {
        ClientCommand::Deploy(deploy) => deploy.run(),
        ClientCommand::Jobs(client) => jobs::list(&client),
        ClientCommand::Status(job) => jobs::status(&job),
        ClientCommand::Why(job) => jobs::why(&job),
        ClientCommand::Get(get) => get.run(),
        ClientCommand::Logs { job, last, follow } => {
            follow::log(&job, last.map_or(Range::All, Range::Last), follow)
        }
        ClientCommand::Send { job, source } => send::send(&job, &source),
        ClientCommand::Tail { job, sink, last, after, uncommitted } => {
            let range = match after {
                Some(after) if after == "start" => Range::All,
                Some(after) => Range::After(after),
                None => Range::Last(last.unwrap_or(USUAL_TAIL)),
            };
            follow::results(&job, &sink, range, last.is_none(), uncommitted)
        }
        ClientCommand::Stop { job, drain } => jobs::command(&job, "stop", flag("drain", drain)),
        ClientCommand::Start { job, skip_record } => {
            jobs::command(&job, "start", flag("skip_record", skip_record))
        }
        ClientCommand::Rollback { job, to, drop_state } => {
            let mut query = vec![("drop_state", drop_state.join(","))];
            query.extend(to.map(|to| ("to", to.to_string())));
            jobs::command(&job, "rollback", query)
        }
        ClientCommand::Savepoint(command) => command.run(),
        ClientCommand::Savepoints { name, client } => savepoints::list(name.as_ref(), &client),
        ClientCommand::Rewind(command) => command.run(),
        ClientCommand::Usage(usage) => usage.run(),
        ClientCommand::Secret(command) => secrets::run(command),
        ClientCommand::Publish(publish) => publish.run(),
        ClientCommand::Library(client) => library::list(&client),
        ClientCommand::Diff(job) => shadows::diff(&job),
        ClientCommand::Promote(promote) => promote.run(),
        ClientCommand::Remove { job, shadow: true } => shadows::remove(&job),
        ClientCommand::Remove { job, shadow: false } => jobs::remove(&job),
        ClientCommand::Tenant(command) => tenants::run(*command),
    }
}
