//! A prefix in an object store.

use std::sync::Arc;

use object_store::path::Path;
use object_store::{
    Error, MultipartUpload, ObjectStoreExt, PutMode, PutPayload, PutPayloadMut, UpdateVersion,
};

use crate::retry::Patience;
use crate::store::bucket_objects::BucketObjects;
use crate::store::client::{Client, SMALL_REQUEST_TIME, within};
use crate::store::lease::Lease;
use crate::store::{Fence, Objects, Store, StoreError};

/// Larger objects go in parts of this size, each with a request and a time limit of its own.
const PART_BYTES: usize = 16 << 20;

pub(super) struct Bucket {
    client: Arc<Client>,
    lease: Option<Lease>,
}

/// Of one size but for the last, as some stores demand. No bytes are copied.
fn into_parts(pieces: Vec<Vec<u8>>) -> Vec<PutPayload> {
    let (mut parts, mut part) = (Vec::new(), PutPayloadMut::new());
    for mut bytes in pieces.into_iter().flat_map(PutPayload::from) {
        while part.content_length() + bytes.len() > PART_BYTES {
            part.push(bytes.split_to(PART_BYTES - part.content_length()));
            parts.push(std::mem::take(&mut part).freeze());
        }
        part.push(bytes);
    }
    parts.push(part.freeze());
    parts
}

impl Bucket {
    pub fn open(url: &str) -> Result<Self, StoreError> {
        Ok(Self { client: Client::open(url)?, lease: None })
    }

    pub fn hold(self) -> Result<Self, StoreError> {
        Ok(Self { lease: Some(Lease::take(&self.client)?), ..self })
    }

    async fn is_held(&self) -> Result<bool, Error> {
        let Some(lease) = &self.lease else { return Ok(false) };
        lease.is_held().await
    }

    /// `change` says whether it was made under the lease.
    fn change(
        &self,
        verb: &'static str,
        name: &str,
        change: impl AsyncFn() -> Result<bool, Error>,
    ) -> Result<(), StoreError> {
        let is_made =
            self.client.retry(change).map_err(|error| self.client.failed(verb, name, error))?;
        is_made.then_some(()).ok_or_else(|| StoreError::TakenOver { url: self.client.url.clone() })
    }

    /// It replaces only what was there while the lease was held, however late the request arrives.
    async fn put_whole(&self, path: &Path, contents: &PutPayload) -> Result<bool, Error> {
        let store = &self.client.store;
        let mode = match within(SMALL_REQUEST_TIME, store.head(path)).await {
            Ok(old) => PutMode::Update(UpdateVersion { e_tag: old.e_tag, version: old.version }),
            Err(Error::NotFound { .. }) => PutMode::Create,
            Err(error) => return Err(error),
        };
        if !self.is_held().await? {
            return Ok(false);
        }
        match store.put_opts(path, contents.clone(), mode.into()).await {
            // An earlier try got through unanswered, or another process wrote. The next try tells.
            Err(Error::Precondition { source, .. } | Error::AlreadyExists { source, .. }) => {
                Err(Error::Generic { store: "store", source })
            }
            written => written.map(|_| true),
        }
    }

    async fn put_parts(
        &self,
        upload: &mut dyn MultipartUpload,
        parts: &[PutPayload],
    ) -> Result<bool, Error> {
        for pair in parts.chunks(2) {
            let sending: Vec<_> =
                pair.iter().map(|part| tokio::spawn(upload.put_part(part.clone()))).collect();
            for part in sending {
                part.await??;
            }
        }
        // The last request takes no condition, so the lease is checked just before it.
        Ok(self.is_held().await? && upload.complete().await.map(|_| true)?)
    }

    async fn put(&self, path: &Path, parts: &[PutPayload]) -> Result<bool, Error> {
        if let [whole] = parts {
            return self.put_whole(path, whole).await;
        }
        let mut upload = self.client.store.put_multipart(path).await?;
        let written = self.put_parts(&mut *upload, parts).await;
        if !matches!(written, Ok(true)) {
            let _ = within(SMALL_REQUEST_TIME, upload.abort()).await;
        }
        match written {
            // The upload is gone, as when its end got through unanswered.
            Err(Error::NotFound { source, .. }) => Err(Error::Generic { store: "store", source }),
            written => written,
        }
    }
}

impl Store for Bucket {
    fn list(&self) -> Result<Vec<String>, StoreError> {
        let Client { store, prefix, .. } = &*self.client;
        let listed = self.client.retry(async || store.list_with_delimiter(Some(prefix)).await);
        let objects = listed.map_err(|error| self.client.failed("list", "", error))?.objects;
        Ok(objects.iter().filter_map(|object| Some(object.location.filename()?.into())).collect())
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let (client, path) = (&self.client, self.client.path(name));
        let head = async || within(SMALL_REQUEST_TIME, client.store.head(&path)).await;
        let read = client.retry(head).and_then(|object| {
            let mut bytes = Vec::new();
            for start in (0..object.size).step_by(PART_BYTES) {
                let end = object.size.min(start + PART_BYTES as u64);
                let part = client.retry(async || client.store.get_range(&path, start..end).await);
                bytes.extend_from_slice(&part?);
            }
            Ok(bytes)
        });
        match read {
            Err(Error::NotFound { .. }) => Ok(None),
            read => read.map(Some).map_err(|error| self.client.failed("read", name, error)),
        }
    }

    fn write(&self, name: &str, pieces: Vec<Vec<u8>>) -> Result<(), StoreError> {
        let (path, parts) = (self.client.path(name), into_parts(pieces));
        self.change("write", name, async || self.put(&path, &parts).await)?;
        // A successor that came meanwhile may have missed it, and then nothing may rest on it.
        self.change("write", name, async || self.is_held().await)
    }

    fn delete(&self, name: &str) -> Result<(), StoreError> {
        let path = self.client.path(name);
        self.change("delete", name, async || {
            if !self.is_held().await? {
                return Ok(false);
            }
            match within(SMALL_REQUEST_TIME, self.client.store.delete(&path)).await {
                Ok(()) | Err(Error::NotFound { .. }) => Ok(true),
                Err(error) => Err(error),
            }
        })
    }

    fn objects(&self) -> Arc<dyn Objects> {
        Arc::new(BucketObjects(self.client.clone()))
    }

    fn fence(&self) -> Fence {
        self.lease.as_ref().map(|lease| lease.fence().clone()).unwrap_or_default()
    }

    fn wait_with(&mut self, patience: &Patience) {
        let _ = self.client.patience.set(patience.clone());
    }
}
