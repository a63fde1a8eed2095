//! Where each partition of a source is read from, and what to do if that place is gone.

use anyhow::{Result, anyhow, bail};
use plimsoll_plan::{Bound, KafkaSource};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::{MetadataClient, Offsets, Patience, REQUEST_TIME, TopicIdentity};

pub(super) const SKIP_REMEDY: &str = "to go on without them, add `\"auto.offset.reset\" = \"earliest\"` to the source's `properties`";

/// Reading such a log from its start would repeat records, so `earliest` is no way out.
pub(super) const TRUNCATION_REMEDY: &str =
    "to go on from its end, add `\"auto.offset.reset\" = \"latest\"` to the source's `properties`";

pub(super) fn list(
    topic: &str,
    offsets: impl Iterator<Item = (i32, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, partition, offset)?;
    }
    Ok(list)
}

pub(super) struct StartOffsets<'a> {
    pub metadata: &'a MetadataClient,
    pub source: &'a KafkaSource,
    pub patience: &'a Patience,
    pub count: i32,
    pub identity: TopicIdentity,
}

impl StartOffsets<'_> {
    /// Each partition's offset, where the answer has one.
    fn ask(
        &self,
        what: &str,
        asked: Offset,
        request: impl Fn(
            &dyn Fn() -> KafkaResult<TopicPartitionList>,
        ) -> KafkaResult<TopicPartitionList>,
    ) -> Result<Vec<Option<i64>>> {
        let topic = &self.source.topic.name;
        self.metadata.retry(self.patience, what, |_| {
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

    fn at(&self, bound: Bound) -> Result<Vec<i64>> {
        let (asked, otherwise) = match bound {
            Bound::Earliest => (Offset::Beginning, vec![0; self.count as usize]),
            Bound::Latest => (Offset::End, vec![0; self.count as usize]),
            Bound::At(time) => (Offset::Offset(time.0), self.at(Bound::Latest)?),
        };
        let found = self.ask("list the offsets", asked, |list| {
            self.metadata.consumer.offsets_for_times(list()?, REQUEST_TIME)
        })?;
        Ok(found.into_iter().zip(otherwise).map(|(found, other)| found.unwrap_or(other)).collect())
    }

    fn starting_at(&self, bound: Bound) -> Result<Vec<Offsets>> {
        let ends = match self.source.end {
            Some(end) => self.at(end)?.into_iter().map(Some).collect(),
            None => vec![None; self.count as usize],
        };
        let offsets =
            |(next, end)| Offsets { next, end, identity: Some(self.identity), last: None };
        Ok(self.at(bound)?.into_iter().zip(ends).map(offsets).collect())
    }

    pub fn fresh(&self, from_group: bool) -> Result<Vec<Offsets>> {
        let (mut starts, group) = (self.starting_at(self.source.start)?, &self.source.group);
        if !from_group {
            return Ok(starts);
        }
        let committed = self.ask("read the group's offsets", Offset::Invalid, |list| {
            self.metadata.consumer.committed_offsets(list()?, REQUEST_TIME)
        })?;
        if let Some(index) = committed.iter().position(Option::is_none)
            && self.source.needs_group_offsets
        {
            bail!(
                "group `{group}` has no offset for partition {index} of {:?}, and `auto.offset.reset` is `error`\n  make that `earliest` or `latest`",
                self.source.topic
            );
        }
        if committed.iter().any(Option::is_some) {
            (self.patience.warn)(&format!(
                "starting from the offsets of group `{group}`; set `start` to begin elsewhere"
            ));
        }
        for (start, committed) in starts.iter_mut().zip(committed) {
            start.next = committed.unwrap_or(start.next);
        }
        self.check(&mut starts, "the group's offsets", "set `start`")?;
        Ok(starts)
    }

    /// A partition that is newer than the checkpoint is read from its start.
    pub fn resumed(&self, saved: &[(i32, Offsets)]) -> Result<Vec<Offsets>> {
        let mut identities = saved.iter().filter_map(|(_, offsets)| offsets.identity);
        identities.try_for_each(|identity| identity.check(self.identity, &self.source.topic))?;
        let mut starts = self.starting_at(Bound::Earliest)?;
        for &(index, Offsets { next, end, last, .. }) in saved {
            let start = starts.get_mut(index as usize).ok_or_else(|| {
                anyhow!(
                    "{:?} no longer has the checkpoint's partition {index}, so it was made anew\n  to read it from `start`, add --drop-state for its source",
                    self.source.topic
                )
            })?;
            *start = Offsets { next, end: start.end.map(|now| end.unwrap_or(now)), last, ..*start };
        }
        self.check(&mut starts, "the checkpoint", "add --drop-state for its source")?;
        Ok(starts)
    }

    /// With the messages of open transactions, as another reader's offset may lie among them.
    fn log_ends(&self) -> Result<Vec<i64>> {
        let mut topic = self.source.topic.clone();
        topic.properties.insert("isolation.level".into(), "read_uncommitted".into());
        let metadata = MetadataClient::new(&topic, &self.source.group, false)?;
        StartOffsets { metadata: &metadata, ..*self }.at(Bound::Latest)
    }

    /// Whether the topic still has what is to be read next.
    fn check(&self, starts: &mut [Offsets], whose: &str, start_over: &str) -> Result<()> {
        let (topic, firsts) = (&self.source.topic, self.at(Bound::Earliest)?);
        let mut ends = self.at(Bound::Latest)?;
        if starts.iter().zip(&ends).any(|(start, &end)| start.next > end) {
            ends = self.log_ends()?;
        }
        for ((index, start), (first, end)) in
            starts.iter_mut().enumerate().zip(firsts.into_iter().zip(ends))
        {
            let next = start.next;
            start.last = start.last.filter(|&(offset, _)| (first..end).contains(&offset));
            let (cause, remedy) = if next > end {
                let cause = format!(
                    "partition {index} of {topic:?} ends at offset {end}, before offset {next} in {whose}, so it was made anew or has lost messages"
                );
                (cause, format!("{TRUNCATION_REMEDY}; to read it from `start`, {start_over}"))
            } else if next < first && start.end.is_none_or(|end| next < end) {
                let cause = format!(
                    "offsets {next} to {} of partition {index} of {topic:?} were removed, by retention or by hand, before they were read",
                    first - 1
                );
                (cause, SKIP_REMEDY.into())
            } else {
                continue;
            };
            start.next = match self.source.skips_to {
                Some(Bound::Latest) => end,
                Some(_) if next < first => first,
                _ => bail!("{cause}\n  {remedy}"),
            };
            start.last = None;
            (self.patience.warn)(&format!("{cause}; the job goes on from {}", start.next));
        }
        Ok(())
    }
}
