//! The flags that say where checkpoints are kept and how a job resumes from one.

use clap::{Args, ValueHint};
use plimsoll_plan::Location;
use plimsoll_runtime::{CheckpointOptions, Duration};

use crate::flag_values::{location, period};

#[derive(Args)]
#[command(next_help_heading = "Checkpoints")]
// Clap leaves the group empty where there are flattened flags.
#[group(args = ["checkpoint_dir", "checkpoint_every", "from", "fresh", "drop_state", "reset_watermarks", "allow_repeats"])]
#[group(conflicts_with_all = ["verify", "watch"])]
pub struct CheckpointFlags {
    /// Keep checkpoints in this folder or object store (s3://...), and resume from the newest
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = location)]
    checkpoint_dir: Option<Location>,
    /// How often [default: 10s, or 1s with a Kafka sink that delivers exactly once]
    #[arg(long, value_name = "DURATION", value_parser = period)]
    checkpoint_every: Option<Duration>,
    /// Start from this savepoint's folder; the same command again goes on, and does not go back
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = location)]
    from: Option<Location>,
    #[command(flatten)]
    resume: ResumeFlags,
}

#[derive(Args)]
pub struct ResumeFlags {
    /// Delete the job's state and start over
    #[arg(long, conflicts_with_all = ["drop_state", "reset_watermarks", "allow_repeats"])]
    pub fresh: bool,
    /// Go on without the state of this step, or of this sink as sinks.NAME; may be repeated
    #[arg(long, value_name = "STEP")]
    pub drop_state: Vec<String>,
    /// Keep all state, but let time start over, as after a timestamp from the future
    #[arg(long)]
    pub reset_watermarks: bool,
    /// Go on even though a sink has published results that will be made again
    #[arg(long)]
    pub allow_repeats: bool,
}

impl From<CheckpointFlags> for CheckpointOptions {
    fn from(
        CheckpointFlags { checkpoint_dir, checkpoint_every, from, resume }: CheckpointFlags,
    ) -> Self {
        let ResumeFlags { fresh, drop_state, reset_watermarks, allow_repeats } = resume;
        Self {
            dir: checkpoint_dir,
            every: checkpoint_every,
            from,
            fresh,
            reset_watermarks,
            allow_repeats,
            drop_state,
        }
    }
}
