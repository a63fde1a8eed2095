//! Why a store cannot be used.

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot keep checkpoints in {place}: {cause}")]
    UnusableFolder { place: String, cause: std::io::Error },
    #[error(
        "cannot keep checkpoints in {url}: {cause}\n  name a folder, or an s3://, gs:// or az:// URL"
    )]
    UnusableUrl { url: String, cause: Cause },
    #[error(
        "cannot keep checkpoints in {url}: {cause}\n  check the bucket's name, and the credentials and endpoint in the environment"
    )]
    NoLease { url: String, cause: Cause },
    #[error("cannot start a thread: {0}")]
    NoThread(std::io::Error),
    /// What was to be written cannot be read.
    #[error("{0}")]
    Source(std::io::Error),
    #[error("through process 0: {0}")]
    Relayed(String),
    #[error("cannot {verb} {place}: {cause}")]
    Request { verb: &'static str, place: String, cause: Cause },
    #[error(
        "another process holds the checkpoints in {place}\n  stop it, or give each job its own"
    )]
    Held { place: String },
    #[error(
        "another process holds the checkpoints in {url}: it took the lease while this one was paused or cut off\n  leave the job to that process, which goes on from the last checkpoint"
    )]
    TakenOver { url: String },
    #[error("cannot renew the lease on {url}: {cause}\n  run the job again when the store answers")]
    NotRenewed { url: String, cause: String },
}
