//! The commands and their flags.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum, ValueHint};
use plimsoll_authoring::{Kind, Language};
use plimsoll_plan::{Location, MAX_PARALLELISM};

use crate::checkpoint_flags::CheckpointFlags;
use crate::client::ClientCommand;
use crate::cluster::ClusterFlags;
use crate::flag_values::location;
use crate::init::Init;
use crate::monitoring::MonitoringFlags;
use crate::serve::Serve;
use crate::sql::Sql;
use crate::tune::Tune;

/// An event-time stream processor that runs your functions as WebAssembly.
#[derive(Parser)]
#[command(
    version,
    after_help = "Commands that talk to a host read PLIMSOLL_URL and PLIMSOLL_TOKEN; beside a host with the usual data folder they need neither.\n\nExit status: 0 done, 1 the job or the build failed, 2 the job file or the arguments are wrong."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job, written in TOML or SQL. Results go to its sinks, and everything else to standard error
    Run {
        #[arg(value_name = "JOB", value_hint = ValueHint::FilePath)]
        job: PathBuf,
        /// How many workers in this process; the results are the same with any number [default: the job's
        /// `parallelism`, or one per core up to 4]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_PARALLELISM as i64))]
        parallelism: Option<u16>,
        /// First run the job in several ways that must agree, and report the first result that differs
        #[arg(long)]
        verify: bool,
        /// Rebuild and run again whenever the job, its input or a guest's source changes
        #[arg(long)]
        watch: bool,
        /// Of what goes to standard error
        #[arg(long, value_name = "FORMAT", default_value = "text", conflicts_with = "watch")]
        log_format: LogFormat,
        #[command(flatten)]
        checkpoints: CheckpointFlags,
        #[command(flatten)]
        monitoring: MonitoringFlags,
        #[command(flatten)]
        cluster: Box<ClusterFlags>,
    },
    /// Show what the newest checkpoint holds: positions, watermarks and sizes, or one key's state
    State {
        /// A folder, or an object store's URL
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = location)]
        dir: Location,
        /// Show this key's state, windows and timers. It is text, or JSON such as 7 or '["a",7]'
        #[arg(long, allow_hyphen_values = true)]
        key: Option<String>,
    },
    /// Find every fault in a job file and its components, without running the job
    Check {
        #[arg(value_name = "JOB", value_hint = ValueHint::FilePath)]
        job: PathBuf,
    },
    /// Show the steps that a job becomes, in the order in which they run
    Explain {
        #[arg(value_name = "JOB", value_hint = ValueHint::FilePath)]
        job: PathBuf,
    },
    /// Ask a question of some files in SQL. The answer is a table on a terminal, and JSON Lines in a pipe
    Sql(Box<Sql>),
    /// Look at a data file, and write a job.toml that counts its records in windows
    Init(Box<Init>),
    /// Measure how far out of order data is, and advise a `max_delay`
    Tune(Box<Tune>),
    /// Run a host: many jobs in one process, deployed and fed through an API
    Serve {
        #[command(flatten)]
        flags: Serve,
        /// Of what goes to standard error
        #[arg(long, value_name = "FORMAT", default_value = "text")]
        log_format: LogFormat,
    },
    #[command(flatten)]
    Client(ClientCommand),
    /// Start a project: a function, a test, sample data and a job
    New {
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
        /// The language to write in
        #[arg(long, ignore_case = true)]
        lang: Language,
        /// The kind of function
        #[arg(long, ignore_case = true, default_value = "extractor")]
        kind: Kind,
    },
    /// Build a project's component
    Build {
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath, default_value = ".")]
        folder: PathBuf,
        /// Where to leave it [default: where the project's job.toml expects it]
        #[arg(long, value_name = "X.wasm", value_hint = ValueHint::FilePath)]
        out: Option<PathBuf>,
        /// In Python and JavaScript, reuse the last build's interpreter, and run the top of the module whenever an instance starts
        #[arg(long)]
        draft: bool,
    },
    /// Show a component's kinds, interfaces, imports, state version and size
    Inspect {
        #[arg(value_name = "X.wasm", value_hint = ValueHint::FilePath)]
        component: PathBuf,
    },
    /// Write out the WIT package, for a language that has no SDK
    Wit {
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Print the JSON Schema of job files, for an editor
    Schema,
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}
