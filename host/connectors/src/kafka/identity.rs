//! Tells a topic from another of the same name. librdkafka does not, and reads on at the old offsets.

use std::time::Duration;

use anyhow::{Result, anyhow};
use plimsoll_plan::Topic;
use rdkafka::error::RDKafkaErrorCode;
use serde::{Deserialize, Serialize};

use crate::kafka::{MetadataClient, native};

/// Its serialized form is part of the checkpoint format.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TopicIdentity {
    /// The CRC-32 of the cluster's id. Either is missing if the broker has none.
    cluster: Option<u32>,
    topic: Option<[i64; 2]>,
}

impl TopicIdentity {
    pub(super) fn ask(
        metadata: &MetadataClient,
        timeout: Duration,
    ) -> Result<Self, RDKafkaErrorCode> {
        let topic = native::topic_id(&metadata.consumer, &metadata.topic.name, timeout)?;
        let cluster = native::cluster_id(&metadata.consumer).map(|id| crc32fast::hash(&id));
        Ok(Self { cluster, topic: Some(topic).filter(|id| *id != [0; 2]) })
    }

    /// Whether the offsets that were read from `self` mean the same in `now`.
    pub(super) fn check(self, now: Self, topic: &Topic) -> Result<()> {
        let clusters_differ = self.cluster.zip(now.cluster).is_some_and(|(was, is)| was != is);
        let Topic { brokers, name, .. } = topic;
        let cause = match self.topic.zip(now.topic).map(|(was, is)| was != is) {
            Some(true) | None if clusters_differ => {
                format!(
                    "another cluster answers at {brokers} than the one that topic `{name}` was read from"
                )
            }
            Some(true) => format!("{topic:?} was deleted and made anew"),
            Some(false) | None => return Ok(()),
        };
        Err(anyhow!(
            "{cause}, so the job's offsets mean nothing there\n  to read it from `start`, add --drop-state for its source"
        ))
    }
}
