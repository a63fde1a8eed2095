//! `follow = true` in a bucket. One partition reads each new object whole, the oldest first.
//!
//! It remembers the newest objects that it has read, and takes all that are older than those as read. So its state
//! does not grow with the bucket.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use plimsoll_plan::{Decoding, FollowedObjects, Object, Problem};
use plimsoll_shares::lock;
use sha2::{Digest, Sha256};

use crate::bucket::{BucketClient, ObjectFile, list, version_of};
use crate::input::objects_position::{ObjectsPosition, Version};
use crate::input::stream::open_object;
use crate::input::unwrapping::unwrapped;
use crate::input::{Position, Read, ReadOptions, Reader, Supply};
use crate::{Access, Outage, Warn};

/// With very many objects, listings take at most this part of the time.
const LISTING_SHARE: u32 = 4;

const FETCHED_AHEAD: usize = 16;

/// Oldest first.
type Listing = Vec<(Version, Arc<Object>)>;

struct Lister {
    newest: Arc<Mutex<Option<Result<Listing, Problem>>>>,
    is_dropped: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

struct OpenObject {
    version: Version,
    file: ObjectFile,
    reader: Box<dyn Reader>,
}

struct Follower {
    client: Arc<BucketClient>,
    decoding: Arc<Decoding>,
    options: ReadOptions,
    warn: Warn,
    outage: Arc<Outage>,
    lister: Lister,
    has_listed: bool,
    failure: Option<Problem>,
    unread: VecDeque<(Version, Arc<Object>)>,
    /// Those that come before `unread`. Their first bytes are on their way.
    next: VecDeque<(Version, ObjectFile)>,
    open: Option<OpenObject>,
    position: ObjectsPosition,
}

fn list_all(client: &BucketClient, source: &FollowedObjects) -> Result<Listing, Problem> {
    let mut objects = BTreeMap::new();
    for path in &source.paths {
        let found = list(client, path)?.into_iter().filter(|object| object.length > 0);
        objects.extend(found.map(|object| (object.path.key.clone(), object)));
    }
    let version = |object: &Object| Version {
        key: Sha256::digest(&object.path.key)[..8]
            .iter()
            .fold(0, |hash, &byte| hash << 8 | u64::from(byte)),
        contents: version_of(object),
        modified: object.modified,
    };
    let mut listing: Listing =
        objects.into_values().map(|object| (version(&object), object.into())).collect();
    listing.sort_by_key(|(version, _)| version.modified);
    Ok(listing)
}

/// How many of the objects that the source has read between the two positions have been deleted or replaced.
pub fn count_gone_objects(
    source: &FollowedObjects,
    access: &Access,
    [earlier, later]: [ObjectsPosition; 2],
) -> Result<u64, Problem> {
    let Some(first) = source.paths.first() else { return Ok(0) };
    let listing = list_all(&BucketClient::probing(first, access)?, source)?;
    Ok(earlier.count_gone(later, listing.iter().map(|(version, _)| version)))
}

pub fn follow_objects(
    source: &Arc<FollowedObjects>,
    decoding: &Arc<Decoding>,
    mut access: Access,
    options: ReadOptions,
    position: Option<&Position>,
) -> Result<Box<dyn Reader>> {
    let is_dropped = Arc::new(AtomicBool::new(false));
    let (dropped, is_stopping) = (is_dropped.clone(), access.patience.is_stopping.clone());
    access.patience.is_stopping =
        Arc::new(move || dropped.load(Ordering::Relaxed) || is_stopping());
    let first = source.paths.first().ok_or_else(|| anyhow!("the source has no path"))?;
    let client = Arc::new(BucketClient::open(first, access.clone())?);
    let newest = Arc::<Mutex<_>>::default();
    let (own_client, own_newest, source, waker) =
        (client.clone(), Arc::clone(&newest), source.clone(), options.waker.clone());
    let (dropped, is_stopping) = (is_dropped.clone(), access.patience.is_stopping.clone());
    let keep_listing = move || {
        while !dropped.load(Ordering::Relaxed) {
            let (began, listing) = (Instant::now(), list_all(&own_client, &source));
            // A stop that has cut an outage short is no failure.
            if listing.is_ok() || !is_stopping() {
                *lock(&own_newest) = Some(listing);
                waker();
            }
            let every = Duration::from_millis(source.every.0.unsigned_abs());
            std::thread::park_timeout(every.max((began.elapsed() * LISTING_SHARE).min(10 * every)));
        }
    };
    let thread = std::thread::Builder::new().name("lister".into()).spawn(keep_listing)?;
    Ok(Box::new(Follower {
        client,
        decoding: decoding.clone(),
        options: ReadOptions { keep_open: true, ..options },
        warn: access.patience.warn,
        outage: access.outage,
        lister: Lister { newest, is_dropped, thread },
        has_listed: false,
        failure: None,
        unread: VecDeque::new(),
        next: VecDeque::new(),
        open: None,
        position: match position {
            Some(Position::Objects(saved)) => ObjectsPosition::clone(saved),
            _ => ObjectsPosition::default(),
        },
    }))
}

impl Drop for Lister {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::Relaxed);
        self.thread.thread().unpark();
    }
}

impl Follower {
    fn take_listing(&mut self) {
        let newest = lock(&self.lister.newest).take();
        let mut listing = match newest {
            None => return,
            Some(Err(problem)) => return self.failure = Some(problem),
            Some(Ok(listing)) => listing,
        };
        self.has_listed = true;
        let missed = self.position.count_missed(listing.iter().map(|(version, _)| version));
        if missed > 0 {
            (self.warn)(&format!(
                "{missed} new objects in {:?} are not read, as they are dated before all that the source remembers; upload them again",
                self.client.bucket()
            ));
        }
        if let Some((begun, place)) = self.position.begun.take() {
            match listing.iter().find(|(version, _)| version.is_same(&begun)) {
                Some((version, object)) => {
                    self.open = Some(self.open(*version, self.file(object), Some(&place)))
                }
                None => (self.warn)(&format!(
                    "an object in {:?} was replaced or deleted before it had been read to its end; the rest of it is lost",
                    self.client.bucket()
                )),
            }
        }
        let open = self.open.iter().map(|open| open.version);
        let taken: Vec<_> = open.chain(self.next.iter().map(|(version, _)| *version)).collect();
        listing.retain(|(version, _)| {
            !self.position.has_read(version) && !taken.iter().any(|own| own.is_same(version))
        });
        self.unread = listing.into();
    }

    fn file(&self, object: &Arc<Object>) -> ObjectFile {
        ObjectFile::new(self.client.clone(), object.clone(), 1)
    }

    fn open(&self, version: Version, file: ObjectFile, position: Option<&Position>) -> OpenObject {
        let mut reader = open_object(file.clone(), &self.decoding, self.options.clone(), position);
        if let Some(unwrapping) = &self.decoding.unwrapping {
            reader = unwrapped(reader, unwrapping, &file.object.path.to_string());
        }
        OpenObject { version, file, reader }
    }

    fn open_next(&mut self) -> Option<OpenObject> {
        while self.next.len() < FETCHED_AHEAD
            && let Some((version, object)) = self.unread.pop_front()
        {
            let file = self.file(&object);
            file.prefetch();
            self.next.push_back((version, file));
        }
        let (version, file) = self.next.pop_front()?;
        let object = &file.object;
        if self.position.has_read_another(&version) {
            (self.warn)(&format!(
                "{} was replaced after it had been read, and is read as a new object",
                object.path
            ));
        }
        Some(self.open(version, file, None))
    }
}

impl Reader for Follower {
    fn supply(&mut self) -> Supply {
        self.take_listing();
        if self.open.is_some()
            || !self.next.is_empty()
            || !self.unread.is_empty()
            || self.failure.is_some()
        {
            return Supply::Ready;
        }
        if self.has_listed && self.outage.current().is_none() {
            Supply::Exhausted
        } else {
            Supply::Awaited
        }
    }

    fn read(&mut self, wanted: usize) -> Result<Read> {
        self.take_listing();
        if let Some(problem) = &self.failure {
            return Err(problem.clone().into());
        }
        let Some(mut open) = self.open.take().or_else(|| self.open_next()) else {
            return Ok(Read::Silent);
        };
        let path = open.file.object.path.clone();
        match open.reader.read(wanted) {
            Ok(Read::End) => {
                let next = self.next.iter().map(|(version, _)| version);
                let unread = next.chain(self.unread.front().map(|(version, _)| version));
                let oldest_unread = unread.map(|version| version.modified).min();
                self.position.note_read(open.version, oldest_unread);
                Ok(Read::Silent)
            }
            Err(_) if open.file.has_changed() => {
                (self.warn)(&format!(
                    "{path} was replaced or deleted before it had been read to its end; the rest of it is lost"
                ));
                Ok(Read::Silent)
            }
            mut read => {
                self.open = Some(open);
                if let Ok(Read::Records(chunk)) = &mut read {
                    let faults = chunk.entries.iter_mut().flat_map(|entry| &mut entry.fault);
                    faults.for_each(|fault| *fault = format!("in {path}, {fault}"));
                }
                read.map_err(|cause| anyhow!("{path}: {cause}"))
            }
        }
    }

    fn position(&self) -> Option<Position> {
        let mut position = self.position.clone();
        if let Some(open) = &self.open
            && let Some(place) = open.reader.position()
        {
            position.begun = Some((open.version, place));
        }
        Some(Position::Objects(position.into()))
    }
}
