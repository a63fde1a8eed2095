//! The links between the processes of one job. It knows nothing of what goes over them.
//!
//! Each process calls every other, and only writes to that connection. So each pair has one for each
//! direction, and no TLS session is shared by a reader and a writer.

mod gather;
mod greeting;
mod link;
mod tls;

use std::sync::Arc;
use std::time::Duration;

pub use self::gather::gather;
pub use self::link::{Link, Track};
pub use self::tls::{Tls, acceptor};

/// One process's idea of the cluster.
pub struct Cluster {
    /// `HOST:PORT`, by process.
    pub hosts: Vec<String>,
    pub process: usize,
    pub secret: String,
    /// Without it, the process makes a certificate for itself.
    pub tls: Option<Tls>,
    /// What all must agree on: words for each thing, and its value.
    pub terms: Vec<(String, String)>,
    /// How long the others may take to come.
    pub patience: Duration,
    /// Is told why a link has broken, and must end the process. Whoever uses that link waits for ever.
    pub on_loss: Arc<dyn Fn(&str) + Send + Sync>,
}

#[derive(Debug)]
pub enum Unjoined {
    /// A peer has another secret, other terms or another release.
    Refused(String),
    Failed(String),
}

impl Cluster {
    fn name(&self, process: usize) -> String {
        format!("process {process} at {}", self.hosts[process])
    }
}
