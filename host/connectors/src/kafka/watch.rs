//! One source's topic as a whole: its identity, new partitions, outages and the group's offsets.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use plimsoll_plan::KafkaSource;
use plimsoll_shares::lock;
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaError;

use crate::kafka::starts::{StartOffsets, list};
use crate::kafka::{MetadataClient, Offsets, Patience, REQUEST_TIME, TopicIdentity, explain};
use crate::{Waker, Warn};

const PROBE_PERIOD: Duration = Duration::from_secs(1);

/// After an outage, consumers get this long to find out whether they have a backlog.
const RECOVERY_TIME: Duration = Duration::from_secs(3);

/// How long a job that ends waits for its last offsets to be committed.
const LAST_COMMIT_TIME: Duration = Duration::from_secs(5);

/// librdkafka's `fetch.error.backoff.ms`.
const USUAL_BACKOFF: Duration = Duration::from_millis(500);

pub struct Watch {
    pub source: KafkaSource,
    pub(super) status: Arc<Status>,
    pub(super) warn: Warn,
    /// Where each partition starts that there was at first.
    pub starts: Vec<Offsets>,
    pub(super) identity: TopicIdentity,
    pub(super) verifier: Verifier,
}

/// Each partition's next offset, and a channel that closes once they are committed.
type Commit = (Vec<(i32, i64)>, Sender<()>);

enum Request {
    Commit(Commit),
    Verify,
}

/// Keeps a reader from passing on the messages of a topic that has taken the place of its own.
#[derive(Clone)]
pub(super) struct Verifier {
    status: Arc<Status>,
    requests: Sender<Request>,
    /// When a topic is deleted, a fetch fails and librdkafka backs off. So for a little less than
    /// that after a check, no message can be another topic's.
    grace: Duration,
}

pub(super) struct Status {
    partitions: AtomicI32,
    /// While it is set, a partition's silence says nothing about its records.
    pub is_cut_off: AtomicBool,
    pub wakers: Mutex<Vec<Waker>>,
    /// When the last check began that found the same topic, and whether another is on its way.
    verified_at: Mutex<Instant>,
    is_asked: AtomicBool,
    /// Why the job cannot go on, once the topic is another.
    pub replaced: OnceLock<String>,
}

impl Watch {
    /// `saved` has a checkpoint's partitions, if the source goes on from one. `ignores_group` is for
    /// a job that was told to start over.
    pub fn open(
        source: &KafkaSource,
        saved: Option<&[(i32, Offsets)]>,
        ignores_group: bool,
        patience: &Patience,
    ) -> Result<Self> {
        let metadata = MetadataClient::new(&source.topic, &source.group, false)?;
        let count = metadata.connect(patience)?;
        let asked_at = Instant::now();
        let identity = metadata.retry(patience, "learn the identity", |_| {
            TopicIdentity::ask(&metadata, REQUEST_TIME).map_err(KafkaError::MetadataFetch)
        })?;
        let starts = StartOffsets { metadata: &metadata, source, patience, count, identity };
        let starts = match saved {
            Some(saved) => starts.resumed(saved)?,
            None => starts.fresh(source.starts_from_group && !ignores_group)?,
        };
        let status = Arc::new(Status {
            partitions: count.into(),
            is_cut_off: false.into(),
            wakers: Mutex::default(),
            verified_at: asked_at.into(),
            is_asked: false.into(),
            replaced: OnceLock::new(),
        });
        let (requests, asked) = channel();
        let ((commits, to_commit), metadata) = (channel(), Arc::new(metadata));
        let (own, warn) = (metadata.clone(), patience.warn.clone());
        spawn(move || keep_committing(&own, &to_commit, &warn))?;
        let (shared, warn) = (status.clone(), patience.warn.clone());
        spawn(move || watch_topic(&metadata, identity, &shared, &asked, &commits, &warn))?;
        let backoff = source.topic.properties.get("fetch.error.backoff.ms");
        let backoff = backoff.and_then(|text| text.trim().parse().ok()).map(Duration::from_millis);
        let grace = backoff.unwrap_or(USUAL_BACKOFF).min(USUAL_BACKOFF) * 4 / 5;
        let verifier = Verifier { status: status.clone(), requests, grace };
        let warn = patience.warn.clone();
        Ok(Self { source: source.clone(), status, warn, starts, identity, verifier })
    }

    pub fn partitions(&self) -> i32 {
        self.status.partitions.load(Ordering::Relaxed)
    }

    /// For lag monitors. The job does not depend on it, so it waits only for its `last`.
    pub fn commit(&self, offsets: Vec<(i32, i64)>, last: bool) {
        let (done, answer) = channel();
        let is_wanted = self.source.commits_offsets && !offsets.is_empty();
        if is_wanted
            && self.verifier.requests.send(Request::Commit((offsets, done))).is_ok()
            && last
        {
            let _ = answer.recv_timeout(LAST_COMMIT_TIME);
        }
    }
}

impl Verifier {
    /// Whether what was fetched before `fetched_at` is known to come from the job's own topic. If it
    /// is not known yet, the wakers are called when it may be.
    pub fn covers(&self, fetched_at: Instant) -> bool {
        let unchecked = fetched_at.saturating_duration_since(*lock(&self.status.verified_at));
        // It asks ahead of need, so that a busy partition never waits.
        if unchecked > self.grace / 2 && !self.status.is_asked.swap(true, Ordering::Relaxed) {
            let _ = self.requests.send(Request::Verify);
        }
        unchecked <= self.grace
    }
}

impl Status {
    fn verify(&self, metadata: &MetadataClient, identity: TopicIdentity) {
        self.is_asked.store(false, Ordering::Relaxed);
        let asked_at = Instant::now();
        match TopicIdentity::ask(metadata, 2 * PROBE_PERIOD)
            .map(|now| identity.check(now, &metadata.topic))
        {
            Ok(Ok(())) => *lock(&self.verified_at) = asked_at,
            Ok(Err(cause)) => _ = self.replaced.set(cause.to_string()),
            // The next probe tries again, and says what is wrong.
            Err(_) => self.is_asked.store(true, Ordering::Relaxed),
        }
        lock(&self.wakers).iter().for_each(|wake| wake());
    }
}

/// Runs until the [`Watch`] is dropped, or its topic is replaced.
fn watch_topic(
    metadata: &MetadataClient,
    identity: TopicIdentity,
    status: &Status,
    requests: &Receiver<Request>,
    commits: &Sender<Commit>,
    warn: &Warn,
) {
    let (mut failed_at, mut is_down) = (None::<Instant>, false);
    let (mut uncommitted, mut probed_at) = (None, Instant::now());
    while status.replaced.get().is_none() {
        let first = match requests.recv_timeout(PROBE_PERIOD.saturating_sub(probed_at.elapsed())) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        for request in first.into_iter().chain(requests.try_iter()) {
            if let Request::Commit(commit) = request {
                uncommitted = Some(commit);
            }
        }
        if uncommitted.is_some() || probed_at.elapsed() >= PROBE_PERIOD {
            match metadata.partitions(2 * PROBE_PERIOD) {
                Ok(count) => {
                    status.partitions.fetch_max(count, Ordering::Relaxed);
                    if std::mem::take(&mut is_down) {
                        warn(&format!("{:?} can be read again", metadata.topic));
                    }
                }
                Err(code) => {
                    failed_at = Some(Instant::now());
                    if !std::mem::replace(&mut is_down, true) {
                        warn(&format!("{}; the job waits", metadata.describe(code)));
                    }
                }
            }
            let is_cut_off = is_down || failed_at.is_some_and(|at| at.elapsed() < RECOVERY_TIME);
            status.is_cut_off.store(is_cut_off, Ordering::Relaxed);
            probed_at = Instant::now();
        }
        status.verify(metadata, identity);
        let may_commit = !is_down && status.replaced.get().is_none();
        if let Some(commit) = uncommitted.take_if(|_| may_commit) {
            let _ = commits.send(commit);
        }
    }
}

/// It has a thread of its own, as a group's coordinator may be away while the topic can be read.
fn keep_committing(metadata: &MetadataClient, commits: &Receiver<Commit>, warn: &Warn) {
    let mut has_warned = false;
    while let Ok(first) = commits.recv() {
        let (offsets, _done) = commits.try_iter().last().unwrap_or(first);
        let offsets = offsets.into_iter().map(|(index, next)| (index, Offset::Offset(next)));
        let committed = list(&metadata.topic.name, offsets)
            .and_then(|list| metadata.consumer.commit(&list, CommitMode::Sync));
        if let Err(error) = committed
            && !std::mem::replace(&mut has_warned, true)
        {
            let why = explain(&error);
            warn(&format!("cannot commit offsets, so lag monitors may be behind: {why}"));
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().name("kafka".into()).spawn(work);
    thread.map(drop).map_err(|error| anyhow!("cannot start a thread: {error}"))
}
