//! One source's topic as a whole: where to start, new partitions, outages and the group's offsets.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use plimsoll_plan::{Bound, KafkaSource};
use plimsoll_shares::lock;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::{Asker, Offsets, Patience, REQUEST_TIME, explain};
use crate::{Waker, Warn};

const PROBE_PERIOD: Duration = Duration::from_secs(1);

/// After an outage, consumers get this long to find out whether they have a backlog.
const RECOVERY_TIME: Duration = Duration::from_secs(3);

/// How long a job that ends waits for its last offsets to be committed.
const LAST_COMMIT_TIME: Duration = Duration::from_secs(5);

pub struct Watch {
    pub source: KafkaSource,
    pub(super) status: Arc<Status>,
    pub(super) warn: Warn,
    /// Where each partition starts that there was at first.
    pub starts: Vec<Offsets>,
    commits: Sender<Commit>,
}

/// Partitions' next offsets, and whom to tell.
type Commit = (Vec<(i32, i64)>, Sender<()>);

#[derive(Default)]
pub(super) struct Status {
    partitions: AtomicI32,
    /// While it is set, a partition's silence says nothing about its records.
    pub is_cut_off: AtomicBool,
    pub wakers: Mutex<Vec<Waker>>,
}

impl Watch {
    /// `saved` has a checkpoint's partitions, if the source goes on from one. `ignores_group` is for
    /// a job that was told to start over.
    pub fn open(
        source: &KafkaSource,
        saved: Option<&[(i32, Offsets)]>,
        ignores_group: bool,
        patience: &Patience,
    ) -> Result<Self, String> {
        let asker = Asker::new(&source.topic, &source.group, false)?;
        let count = asker.connect(patience)?;
        let starts = Starts { asker: &asker, source, patience, count };
        let starts = match saved {
            Some(saved) => starts.resumed(saved)?,
            None => starts.fresh(source.starts_from_group && !ignores_group)?,
        };
        let status = Arc::new(Status { partitions: count.into(), ..Status::default() });
        let (commits, requests) = channel();
        let (shared, warn) = (status.clone(), patience.warn.clone());
        std::thread::Builder::new()
            .name("kafka".into())
            .spawn(move || keep_watch(&asker, &shared, &requests, &warn))
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok(Self { source: source.clone(), status, warn: patience.warn.clone(), starts, commits })
    }

    pub fn partitions(&self) -> i32 {
        self.status.partitions.load(Ordering::Relaxed)
    }

    /// For lag monitors. The job does not depend on it, so it waits only for its `last`.
    pub fn commit(&self, offsets: Vec<(i32, i64)>, last: bool) {
        let (done, answer) = channel();
        if !offsets.is_empty() && self.commits.send((offsets, done)).is_ok() && last {
            let _ = answer.recv_timeout(LAST_COMMIT_TIME);
        }
    }
}

fn list(
    topic: &str,
    offsets: impl Iterator<Item = (i32, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, partition, offset)?;
    }
    Ok(list)
}

/// Runs until the [`Watch`] is dropped.
fn keep_watch(asker: &Asker, status: &Status, requests: &Receiver<Commit>, warn: &Warn) {
    let (mut failed_at, mut is_down, mut has_warned) = (None::<Instant>, false, false);
    let mut uncommitted = None;
    loop {
        match requests.recv_timeout(PROBE_PERIOD) {
            Ok(commit) => uncommitted = requests.try_iter().last().or(Some(commit)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        match asker.partitions(2 * PROBE_PERIOD) {
            Ok(count) => {
                status.partitions.fetch_max(count, Ordering::Relaxed);
                if std::mem::take(&mut is_down) {
                    warn(&format!("{:?} can be read again", asker.topic));
                }
            }
            Err(code) => {
                failed_at = Some(Instant::now());
                if !std::mem::replace(&mut is_down, true) {
                    warn(&format!("{}; the job waits", asker.describe(code)));
                }
            }
        }
        let is_cut_off = is_down || failed_at.is_some_and(|at| at.elapsed() < RECOVERY_TIME);
        status.is_cut_off.store(is_cut_off, Ordering::Relaxed);
        lock(&status.wakers).iter().for_each(|wake| wake());
        if let Some((offsets, _done)) = uncommitted.take_if(|_| !is_down) {
            let offsets = offsets.into_iter().map(|(index, next)| (index, Offset::Offset(next)));
            let committed = list(&asker.topic.name, offsets)
                .and_then(|list| asker.consumer.commit(&list, CommitMode::Sync));
            if let Err(error) = committed
                && !std::mem::replace(&mut has_warned, true)
            {
                let why = explain(&error);
                warn(&format!("cannot commit offsets, so lag monitors may be behind: {why}"));
            }
        }
    }
}

struct Starts<'a> {
    asker: &'a Asker,
    source: &'a KafkaSource,
    patience: &'a Patience,
    count: i32,
}

impl Starts<'_> {
    /// Each partition's offset, where the answer has one.
    fn ask(
        &self,
        what: &str,
        asked: Offset,
        request: impl Fn(
            &dyn Fn() -> KafkaResult<TopicPartitionList>,
        ) -> KafkaResult<TopicPartitionList>,
    ) -> Result<Vec<Option<i64>>, String> {
        let topic = &self.source.topic.name;
        self.asker.insist(self.patience, what, |_| {
            let answer = request(&|| list(topic, (0..self.count).map(|index| (index, asked))))?;
            let mut offsets = vec![None; self.count as usize];
            for element in answer.elements() {
                element.error()?;
                if let (Offset::Offset(offset), Some(place)) =
                    (element.offset(), offsets.get_mut(element.partition() as usize))
                {
                    *place = Some(offset);
                }
            }
            Ok(offsets)
        })
    }

    fn at(&self, bound: Bound) -> Result<Vec<i64>, String> {
        let (asked, otherwise) = match bound {
            Bound::Earliest => (Offset::Beginning, vec![0; self.count as usize]),
            Bound::Latest => (Offset::End, vec![0; self.count as usize]),
            Bound::At(time) => (Offset::Offset(time.0), self.at(Bound::Latest)?),
        };
        let found = self.ask("list the offsets", asked, |list| {
            self.asker.consumer.offsets_for_times(list()?, REQUEST_TIME)
        })?;
        Ok(found.into_iter().zip(otherwise).map(|(found, other)| found.unwrap_or(other)).collect())
    }

    fn ends(&self) -> Result<Vec<Option<i64>>, String> {
        Ok(match self.source.end {
            Some(end) => self.at(end)?.into_iter().map(Some).collect(),
            None => vec![None; self.count as usize],
        })
    }

    fn fresh(&self, from_group: bool) -> Result<Vec<Offsets>, String> {
        let starts = self.at(self.source.start)?.into_iter().zip(self.ends()?);
        let mut starts: Vec<_> = starts.map(|(next, end)| Offsets { next, end }).collect();
        if from_group {
            let committed = self.ask("read the group's offsets", Offset::Invalid, |list| {
                self.asker.consumer.committed_offsets(list()?, REQUEST_TIME)
            })?;
            if committed.iter().any(Option::is_some) {
                (self.patience.warn)(&format!(
                    "starting from the offsets of group `{}`; set `start` to begin elsewhere",
                    self.source.group
                ));
            }
            for (start, committed) in starts.iter_mut().zip(committed) {
                start.next = committed.unwrap_or(start.next);
            }
            self.check(&mut starts, "the group's offsets", "set `start`")?;
        }
        Ok(starts)
    }

    /// A partition that is newer than the checkpoint is read from its start.
    fn resumed(&self, saved: &[(i32, Offsets)]) -> Result<Vec<Offsets>, String> {
        let starts = self.at(Bound::Earliest)?.into_iter().zip(self.ends()?);
        let mut starts: Vec<_> = starts.map(|(next, end)| Offsets { next, end }).collect();
        for &(index, Offsets { next, end }) in saved {
            let start = starts.get_mut(index as usize).ok_or_else(|| {
                format!(
                    "{:?} no longer has the checkpoint's partition {index}, so it was made anew\n  to read it from `start`, add --drop-state for its source",
                    self.source.topic
                )
            })?;
            *start = Offsets { next, end: start.end.map(|now| end.unwrap_or(now)) };
        }
        self.check(&mut starts, "the checkpoint", "add --drop-state for its source")?;
        Ok(starts)
    }

    /// Whether the topic still has what is to be read next.
    fn check(&self, starts: &mut [Offsets], whose: &str, start_over: &str) -> Result<(), String> {
        let (topic, kept) = (&self.source.topic, self.at(Bound::Earliest)?);
        for ((index, start), (first, last)) in
            starts.iter_mut().enumerate().zip(kept.into_iter().zip(self.at(Bound::Latest)?))
        {
            let next = start.next;
            let gone = format!(
                "offsets {next} to {} of partition {index} of {topic:?} were removed, by retention or by hand, before they were read",
                first - 1
            );
            let is_wanted = start.end.is_none_or(|end| next < end);
            if next < first && is_wanted && !super::consumer::may_skip(topic) {
                return Err(format!("{gone}\n  {}", super::consumer::SKIP_REMEDY));
            } else if next < first && is_wanted {
                (self.patience.warn)(&gone);
                start.next = first;
            } else if next > last && !self.source.topic.properties.contains_key("isolation.level") {
                return Err(format!(
                    "partition {index} of {topic:?} ends at offset {last}, before offset {next} in {whose}, so it was made anew or has lost messages\n  to read it from `start`, {start_over}"
                ));
            }
        }
        Ok(())
    }
}
