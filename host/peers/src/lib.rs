//! The links between the processes of one job. It knows nothing of what goes over them.
//!
//! Each process calls every other, and only writes to that connection. So each pair has one for each
//! direction, and no TLS session is shared by a reader and a writer.

mod connect;
mod handshake;
mod link;
mod tls;

use std::sync::Arc;
use std::time::Duration;

pub use self::connect::connect;
pub use self::link::{Link, Track};
pub use self::tls::{Tls, TlsError, acceptor};

/// The cluster as this process's flags describe it.
pub struct Cluster {
    /// `HOST:PORT`, by process.
    pub hosts: Vec<String>,
    pub process: usize,
    pub secret: String,
    /// Without it, the process makes a certificate for itself.
    pub tls: Option<Tls>,
    /// The settings that all processes must share, each as a description and a value.
    pub terms: Vec<(String, String)>,
    /// How long to wait for the other processes at the start.
    pub timeout: Duration,
    /// Is told why a link has broken, and must end the process. Whoever uses that link waits for ever.
    pub on_loss: Arc<dyn Fn(&str) + Send + Sync>,
}

#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    /// A peer has another secret, other terms or another release.
    #[error("{0}")]
    Refused(String),
    /// A peer could not be reached in time, or this process could not listen.
    #[error("{0}")]
    Failed(String),
}

impl Cluster {
    fn name(&self, process: usize) -> String {
        format!("process {process} at {}", self.hosts[process])
    }
}
