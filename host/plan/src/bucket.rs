//! Buckets in object stores, and what they hold.

use std::fmt;
use std::sync::Arc;

use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Amazon,
    Google,
    Azure,
}

impl Cloud {
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Amazon => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }

    /// The cloud, the bucket and the key of a path such as `s3://logs/2025/`. `None` for a local path.
    pub fn split(path: &str) -> Option<(Self, &str, &str)> {
        let (scheme, rest) = path.split_once("://")?;
        let cloud = match &*scheme.to_lowercase() {
            // Flink and Hadoop name their clients so.
            "s3" | "s3a" | "s3p" => Self::Amazon,
            "gs" => Self::Google,
            "az" => Self::Azure,
            _ => return None,
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        Some((cloud, bucket, key))
    }
}

#[derive(Clone)]
pub struct Bucket {
    pub cloud: Cloud,
    pub name: String,
    pub endpoint: Option<Url>,
    pub region: Option<String>,
    /// Azure's storage account.
    pub account: Option<String>,
    /// `None` leaves them to the environment.
    pub credentials: Option<Credentials>,
}

#[derive(Clone)]
pub enum Credentials {
    Anonymous,
    AccessKey {
        id: String,
        secret: String,
        session_token: Option<String>,
    },
    /// The JSON of Google's key file.
    ServiceAccountKey(String),
    AccountKey(String),
    SasToken(String),
}

/// Without the credentials.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", self.cloud.scheme(), self.name)
    }
}

/// An object, a folder that is empty or ends in `/`, or a glob.
#[derive(Clone, Debug)]
pub struct BucketPath {
    pub bucket: Arc<Bucket>,
    pub key: String,
}

impl BucketPath {
    pub fn is_folder(&self) -> bool {
        self.key.is_empty() || self.key.ends_with('/')
    }

    /// The folder that it is, or is in.
    pub fn folder(&self) -> &str {
        &self.key[..self.key.rfind('/').map_or(0, |slash| slash + 1)]
    }
}

impl fmt::Display for BucketPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}/{}", self.bucket, self.key)
    }
}

/// An object as a listing has found it.
#[derive(Clone, Debug)]
pub struct Object {
    pub path: BucketPath,
    /// The key or the glob that was listed.
    pub pattern: String,
    pub length: u64,
    /// It changes with the contents.
    pub etag: Option<String>,
    /// In milliseconds, by the store's clock.
    pub modified: i64,
}
