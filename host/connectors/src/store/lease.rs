//! An object store has no locks, so a job holds a lease: an object that it keeps rewriting. Another
//! takes it over only after watching it stand still. No two clocks need agree.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use object_store::{Error, ObjectStoreExt, PutMode, UpdateVersion};

use crate::store::client::{Client, SMALL_REQUEST_TIME, within};
use crate::store::fence::{BothClocks, Fence, TERM};
use crate::store::{LOCK, StoreError};

const RENEWAL: Duration = Duration::from_secs(1);

/// A renewal that hangs is given up soon enough for a second one to be in time.
const FIRST_TRY_TIME: Duration = Duration::from_secs(2);

pub(super) struct Lease {
    holder: Holder,
    /// Dropping the sender ends the lease.
    renewing: Option<(Sender<()>, JoinHandle<()>)>,
}

#[derive(Clone)]
struct Holder {
    client: Arc<Client>,
    /// The object starts with this, which is how a write whose answer was lost is recognised.
    name: String,
    fence: Fence,
}

#[derive(PartialEq)]
struct Found {
    version: UpdateVersion,
    /// Empty if the lease was given back.
    contents: Vec<u8>,
}

impl Lease {
    pub fn take(client: &Arc<Client>) -> Result<Self, StoreError> {
        let name = format!("{} {:016x} ", std::process::id(), RandomState::new().hash_one(0));
        let holder = Holder { client: client.clone(), name, fence: Fence::of(client) };
        let url = || client.url.clone();
        let version = holder
            .take()
            .map_err(|cause| StoreError::NoLease { url: url(), cause: cause.into() })?;
        let version = version.ok_or_else(|| StoreError::Held { place: url() })?;
        let ((keep, dropped), renewer) = (channel(), holder.clone());
        let thread = std::thread::Builder::new()
            .name("lease".into())
            .spawn(move || renewer.keep(version, &dropped))
            .map_err(StoreError::NoThread)?;
        Ok(Self { holder, renewing: Some((keep, thread)) })
    }

    pub fn fence(&self) -> &Fence {
        &self.holder.fence
    }

    /// Asks the store, and so holds even if this machine's clocks have stood still. A successor will
    /// see all that was written before this said yes.
    pub async fn is_held(&self) -> Result<bool, Error> {
        Ok(self.holder.own_version().await?.is_some())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((keep, thread)) = self.renewing.take() {
            drop(keep);
            let _ = thread.join();
        }
    }
}

impl Holder {
    async fn look(&self) -> Result<Option<Found>, Error> {
        let read = within(SMALL_REQUEST_TIME, async {
            let object = self.client.store.get(&self.client.path(LOCK)).await?;
            let (e_tag, version) = (object.meta.e_tag.clone(), object.meta.version.clone());
            let contents = object.bytes().await?.into();
            Ok(Found { version: UpdateVersion { e_tag, version }, contents })
        });
        match read.await {
            Err(Error::NotFound { .. }) => Ok(None),
            read => read.map(Some),
        }
    }

    fn owns(&self, found: &Found) -> bool {
        found.contents.starts_with(self.name.as_bytes())
    }

    /// `None` if the lease is lost.
    async fn own_version(&self) -> Result<Option<UpdateVersion>, Error> {
        let version = self.look().await?.filter(|found| self.owns(found)).map(|own| own.version);
        if version.is_none() {
            self.fence.close();
        }
        Ok(version)
    }

    /// `None` if the object is not as `mode` expects. An earlier try of this write may be why.
    async fn put(&self, contents: String, mode: PutMode) -> Result<Option<UpdateVersion>, Error> {
        let path = self.client.path(LOCK);
        match self.client.store.put_opts(&path, contents.into(), mode.into()).await {
            Err(Error::Precondition { .. } | Error::AlreadyExists { .. }) => Ok(None),
            written => written.map(|written| Some(written.into())),
        }
    }

    /// Writes the object in this holder's name. `None` if another process has.
    async fn claim(&self, mut mode: PutMode) -> Result<Option<UpdateVersion>, Error> {
        let (version, asked_at) = loop {
            // The contents differ each time, and so the version does.
            let contents = format!("{}{:016x}\n", self.name, RandomState::new().hash_one(0));
            let asked_at = BothClocks::now();
            if let Some(version) = self.put(contents.clone(), mode).await? {
                break (version, asked_at);
            }
            match self.look().await?.filter(|found| self.owns(found)) {
                Some(found) if found.contents == contents.as_bytes() => {
                    break (found.version, asked_at);
                }
                Some(earlier) => mode = PutMode::Update(earlier.version),
                None => return Ok(None),
            }
        };
        self.fence.extend(asked_at);
        Ok(Some(version))
    }

    /// `None` if another process holds it.
    fn take(&self) -> Result<Option<UpdateVersion>, Error> {
        let look = || self.client.retry(async || self.look().await);
        let is_held = |found: &Option<Found>| found.iter().any(|found| !found.contents.is_empty());
        let (mut found, started) = (look()?, Instant::now());
        while is_held(&found) && started.elapsed() < TERM {
            std::thread::sleep(RENEWAL / 4);
            let now = look()?;
            if is_held(&now) && now != found {
                return Ok(None);
            }
            found = now;
        }
        let mode = found.map_or(PutMode::Create, |found| PutMode::Update(found.version));
        self.client.retry(async || within(SMALL_REQUEST_TIME, self.claim(mode.clone())).await)
    }

    /// Renews the lease until it is dropped or lost.
    fn keep(&self, mut version: UpdateVersion, dropped: &Receiver<()>) {
        let (mut pause, mut limit) = (RENEWAL, FIRST_TRY_TIME);
        while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let renewal = within(limit, self.claim(PutMode::Update(version.clone())));
            match self.client.runtime.block_on(renewal) {
                Ok(Some(renewed)) => (version, pause, limit) = (renewed, RENEWAL, FIRST_TRY_TIME),
                Ok(None) => return self.fence.close(),
                Err(error) => {
                    self.fence.note_failure(error.to_string());
                    (pause, limit) = (RENEWAL / 4, SMALL_REQUEST_TIME);
                }
            }
        }
        self.fence.close();
        // Deleting has no condition, and so could remove a successor's lease.
        let give_back = async {
            let Some(version) = self.own_version().await? else { return Ok(None) };
            self.put(String::new(), PutMode::Update(version)).await
        };
        let _ = self.client.runtime.block_on(within(FIRST_TRY_TIME, give_back));
    }
}
