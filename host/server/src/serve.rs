//! A host's life, from its data folder's lock to its last checkpoint.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use plimsoll_peers::{Tls, acceptor};
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use crate::host::Host;
use crate::resources::USAGE_PERIOD;
use crate::{ADMIN_TOKEN, URL_FILE, api, data, listen};

/// Each command, flush and read of results has a thread while it lasts.
const MAX_BLOCKING_THREADS: usize = 4096;

/// A signal that comes again this soon is the same one, sent to the process and to its group.
const SAME_SIGNAL_TIME: Duration = Duration::from_secs(1);

/// How long the answers to the last requests get to leave.
const RESPONSE_GRACE: Duration = Duration::from_millis(50);

pub struct ServerConfig {
    pub data: PathBuf,
    pub listen: SocketAddr,
    pub tls: Option<Tls>,
}

impl ServerConfig {
    pub fn address(text: &str) -> anyhow::Result<SocketAddr> {
        let found = text.to_socket_addrs().map_err(|error| anyhow!("{error}; write HOST:PORT"))?;
        found.min_by_key(SocketAddr::is_ipv6).context("that name has no address")
    }
}

/// Returns once SIGTERM or SIGINT has come and every job has stopped.
pub fn serve(ServerConfig { data, listen, tls }: ServerConfig) -> anyhow::Result<()> {
    plimsoll_shares::raise_descriptor_limit();
    let acceptor = tls.as_ref().map(acceptor).transpose()?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_name("api")
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .thread_keep_alive(Duration::from_secs(1))
        .build()
        .context("cannot start threads")?;
    let host = Arc::new(Host::open(&data)?);
    let accounted = host.clone();
    let keep_accounts = move || loop {
        std::thread::sleep(USAGE_PERIOD);
        accounted.save_usage();
    };
    std::thread::Builder::new()
        .name("usage".into())
        .spawn(keep_accounts)
        .context("cannot start threads")?;
    let url_file = host.shared.data.path.join(URL_FILE);
    let served = runtime.block_on(async {
        let cannot_listen = |error| anyhow!("cannot listen on {listen}: {error}\n  choose another address with --listen");
        let listener = listen::bind(listen).map_err(cannot_listen)?;
        let url = listen::url(listener.local_addr().map_err(cannot_listen)?, tls.is_some());
        let signals = signal(SignalKind::terminate()).and_then(|one| Ok((one, signal(SignalKind::interrupt())?)));
        let (mut terminate, mut interrupt) = signals.context("cannot wait for signals")?;
        let jobs: Vec<_> = host.tenants().iter().flat_map(|tenant| tenant.jobs()).collect();
        let count = jobs.len();
        jobs.iter().for_each(|job| job.report_lost_posts());
        jobs.into_iter().for_each(|job| job.recover());
        data::write(&url_file, format!("{url}\n").as_bytes()).with_context(|| format!("cannot write {}", url_file.display()))?;
        info!("listening on {url} with {count} job{}; the console is there too, and the administrator's token is in {}",
            if count == 1 { "" } else { "s" },
            data.join(ADMIN_TOKEN).display());
        tokio::select! {
            () = listen::accept(listener, acceptor, api::router(host.clone())) => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("stopping; each job takes a checkpoint, and a second signal ends the host without waiting");
        let _ = std::fs::remove_file(&url_file);
        let host = host.clone();
        let asked_at = Instant::now();
        let asked_again = async {
            while asked_at.elapsed() < SAME_SIGNAL_TIME {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
            }
        };
        tokio::select! {
            _ = tokio::task::spawn_blocking(move || host.close()) => {}
            () = asked_again => bail!("interrupted; jobs that had not stopped will resume from earlier checkpoints"),
        }
        tokio::time::sleep(RESPONSE_GRACE).await;
        Ok(())
    });
    runtime.shutdown_background();
    served
}
