//! `run --hosts`: this process's place among several.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use anyhow::bail;
use clap::{Args, ValueHint};
use plimsoll_peers::{Cluster, JoinError, Tls, connect};
use plimsoll_plan::{Language, MAX_PARALLELISM, References};
use plimsoll_runtime::{Duration, Job, Peers, read_job_file};
use tracing::warn;

use crate::flag_values::period;
use crate::{FAILED, Status, WRONG_INPUT, fail, load};

const SECRET: &str = "PLIMSOLL_CLUSTER_SECRET";
const SHORTEST_GOOD_SECRET: usize = 16;

#[derive(Args, Default)]
#[command(next_help_heading = "Several machines")]
#[group(conflicts_with_all = ["verify", "watch"])]
pub struct ClusterFlags {
    /// Run as one job with a process at each of these addresses. All need the same PLIMSOLL_CLUSTER_SECRET
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', value_parser = host, requires = "process")]
    hosts: Vec<String>,
    /// This process's place in --hosts, from 0. Process 0 writes the sinks' files and standard output
    #[arg(long, value_name = "N", requires = "hosts")]
    process: Option<usize>,
    /// The certificate for the links, in PEM, in place of one that is made for this run
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires_all = ["tls_key", "hosts"])]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long to wait at the start for the other processes [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = period, requires = "hosts")]
    peer_timeout: Option<Duration>,
}

/// Checks the form only. The name is not resolved yet, as its machine may still be starting.
fn host(text: &str) -> anyhow::Result<String> {
    match text.trim().rsplit_once(':').map(|(name, port)| (name, port.parse::<u16>())) {
        Some((name, Ok(1..))) if !name.is_empty() => Ok(text.trim().into()),
        _ => bail!("write HOST:PORT, as in a:7471,b:7471"),
    }
}

impl ClusterFlags {
    pub fn is_follower(&self) -> bool {
        self.process > Some(0)
    }

    /// Waits for the others. `None` if there are none.
    pub fn join(
        self,
        job: &Job,
        path: &Path,
        workers: usize,
    ) -> Result<Option<Arc<Peers>>, Status> {
        let Self { hosts, process: Some(process), tls_cert, tls_key, peer_timeout } = self else {
            return Ok(None);
        };
        let refuse = |cause: String| Err(fail(WRONG_INPUT, cause));
        let secret = std::env::var(SECRET).unwrap_or_default();
        if process >= hosts.len() {
            return refuse(format!(
                "--hosts has no place {process}\n  --process counts from 0 to {}",
                hosts.len() - 1
            ));
        } else if let Some((_, twice)) =
            hosts.iter().enumerate().find(|(index, host)| hosts[..*index].contains(host))
        {
            return refuse(format!(
                "--hosts has {twice} twice\n  give processes on one machine ports of their own"
            ));
        } else if hosts.len() * workers > MAX_PARALLELISM {
            return refuse(format!(
                "a job has at most {MAX_PARALLELISM} workers on all its processes\n  lower --parallelism"
            ));
        } else if secret.is_empty() {
            return refuse(format!(
                "--hosts needs a secret\n  set {SECRET} to the same long, random text on every machine"
            ));
        } else if secret.len() < SHORTEST_GOOD_SECRET {
            warn!(
                "{SECRET} is short enough to guess; use {SHORTEST_GOOD_SECRET} random characters or more"
            );
        }

        let text = read_job_file(path).map_err(load::refuse)?;
        let variables =
            References::of(&text, Language::of(path, &text), |name| std::env::var(name).ok())
                .variables;
        let mut terms = job.terms(&format!("{text}{variables:?}"), workers);
        terms.push(("the number of --hosts".into(), hosts.len().to_string()));
        let cluster = Cluster {
            hosts,
            process,
            secret,
            tls: tls_cert.zip(tls_key).map(|(certificate, key)| Tls { certificate, key }),
            terms,
            timeout: std::time::Duration::from_millis(
                peer_timeout.map_or(30_000, |time| time.0.unsigned_abs()),
            ),
            on_loss: Arc::new(end_at_once),
        };
        match connect(cluster) {
            Ok(links) => {
                Ok(Some(Peers::new(process, links)).filter(|peers| !peers.is_alone()).map(Arc::new))
            }
            Err(JoinError::Refused(cause)) => refuse(cause),
            Err(JoinError::Failed(cause)) => Err(fail(FAILED, cause)),
        }
    }
}

/// Workers may be waiting for the peer anywhere. To end as a crash would is safe, as checkpoints are made for that.
fn end_at_once(cause: &str) {
    static SAID: Once = Once::new();
    const REMEDY: &str = "\n  start all processes again, on any number of machines; with checkpoints the job resumes";
    SAID.call_once(|| {
        // A peer that gives its reason may have given a remedy too.
        fail(FAILED, format!("{cause}{}", if cause.contains('\n') { "" } else { REMEDY }));
    });
    signal_hook::low_level::exit(FAILED.into());
}
