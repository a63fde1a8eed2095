//! Calls of librdkafka's that the rdkafka crate does not wrap, or not well enough.
#![expect(unsafe_code, reason = "there is no safe way to make these calls")]

use std::ffi::{CStr, CString};
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

/// The offset after the last message or transaction's marker that was taken from the partition's
/// queue. The crate's `position` asks another thread, and about all partitions.
pub(super) fn position<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &str,
    index: i32,
) -> Option<i64> {
    let mut list = TopicPartitionList::with_capacity(1);
    list.add_partition(topic, index);
    // SAFETY: the client and the list are alive, and nothing else has the list that this fills in.
    unsafe { c::rd_kafka_position(consumer.client().native_ptr(), list.ptr()) };
    match list.elements().first()?.offset() {
        Offset::Offset(offset) => Some(offset),
        _ => None,
    }
}

/// As of the last answer. The crate's `fetch_cluster_id` never frees it.
pub(super) fn cluster_id<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> Option<Vec<u8>> {
    let client = consumer.client().native_ptr();
    // SAFETY: the client is alive. The text is null or ours, and is copied before it is freed.
    unsafe {
        let text = c::rd_kafka_clusterid(client, 0);
        let id = (!text.is_null()).then(|| CStr::from_ptr(text).to_bytes().to_vec());
        c::rd_kafka_mem_free(client, text.cast());
        id
    }
}

/// The UUID that the topic got when it was made. It is zero before Kafka 2.8.
pub(super) fn topic_id<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &str,
    timeout: Duration,
) -> Result<[i64; 2], Code> {
    let name = CString::new(topic).map_err(|_| Code::InvalidTopic)?;
    let (client, millis) = (consumer.client().native_ptr(), timeout.as_millis() as i32);
    // SAFETY: the client outlives this block. Each object that is made here is destroyed once, after
    // its last use; the request has copies of the names and the options, and its own hold on the queue.
    unsafe {
        let topics = c::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
        let options = c::rd_kafka_AdminOptions_new(
            client,
            c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
        );
        let mut complaint = [0; 128];
        c::rd_kafka_AdminOptions_set_request_timeout(
            options,
            millis,
            complaint.as_mut_ptr(),
            complaint.len(),
        );
        let queue = c::rd_kafka_queue_new(client);
        c::rd_kafka_DescribeTopics(client, topics, options, queue);
        let event = c::rd_kafka_queue_poll(queue, 2 * millis);
        let id = if event.is_null() { Err(Code::OperationTimedOut) } else { described_id(event) };
        c::rd_kafka_event_destroy(event);
        c::rd_kafka_queue_destroy(queue);
        c::rd_kafka_AdminOptions_destroy(options);
        c::rd_kafka_TopicCollection_destroy(topics);
        id
    }
}

/// # Safety
/// `event` is alive.
unsafe fn described_id(event: *mut c::rd_kafka_event_t) -> Result<[i64; 2], Code> {
    // SAFETY: all these pointers are the event's own, and each that may be null is checked.
    unsafe {
        let (code, result) = (
            Code::from(c::rd_kafka_event_error(event)),
            c::rd_kafka_event_DescribeTopics_result(event),
        );
        if code != Code::NoError || result.is_null() {
            return Err(code);
        }
        let mut count = 0;
        let topics = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 {
            return Err(Code::UnknownTopicOrPartition);
        }
        let error = c::rd_kafka_TopicDescription_error(*topics);
        if !error.is_null() {
            return Err(c::rd_kafka_error_code(error).into());
        }
        let id = c::rd_kafka_TopicDescription_topic_id(*topics);
        Ok([
            c::rd_kafka_Uuid_most_significant_bits(id),
            c::rd_kafka_Uuid_least_significant_bits(id),
        ])
    }
}
