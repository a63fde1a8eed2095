//! `get`.

use clap::Args;
use plimsoll_server::wire::KeyState;
use tracing::info;
use ureq::http::Method;

use crate::client::JobFlags;
use crate::client::connection::Call;
use crate::{Status, WRONG_INPUT, fail, print_json};

/// Escaped, it must fit in a request's head.
const LONGEST_KEY: usize = 16 << 10;

#[derive(Args)]
pub struct Get {
    #[command(flatten)]
    job: JobFlags,
    step: String,
    /// Text, or JSON such as 7 or '["a",7]'. A step with no key needs none
    #[arg(allow_negative_numbers = true)]
    key: Option<String>,
}

impl Get {
    pub fn run(self) -> Result<(), Status> {
        let Self { job: JobFlags { name, client }, step, key } = self;
        if key.as_ref().is_some_and(|key| key.len() > LONGEST_KEY) {
            let cause = "the key is longer than 16 KiB\n  use `plimsoll state --key` on the job's checkpoints";
            return Err(fail(WRONG_INPUT, cause));
        }
        let query = Vec::from_iter(key.map(|key| ("key", key)));
        let route = ["jobs", name.as_str(), "steps", &step, "state"];
        let state: KeyState =
            client.connect()?.call(&Call { query, ..Call::new(Method::GET, &route) })?;
        if let (Some(time), false) = (&state.checkpoint_at, client.json) {
            info!(
                "job `{name}` does not run or is held up, so this is from its checkpoint of {time}"
            );
        }
        print_json(&state)
    }
}
