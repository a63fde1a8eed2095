//! A message's key and value in Avro or Protobuf.

use plimsoll_connectors::outbox::Message;
use plimsoll_connectors::registry::{RecordEncoder, encoder_for};
use plimsoll_plan::{KafkaSink, Problem, Sink};

use crate::context::Context;

pub(super) struct Serializers {
    /// Each with the bytes that it has made last.
    key: Option<(RecordEncoder, Vec<u8>)>,
    value: Option<(RecordEncoder, Vec<u8>)>,
    is_upsert: bool,
}

impl Serializers {
    /// Waits while a registry is down.
    pub fn open(context: &Context, sink: &Sink, kafka: &KafkaSink) -> Result<Self, Problem> {
        let access = context.shared.connections.of_sink(context.plan(), sink);
        let [key, value] = [&kafka.serializations.key, &kafka.serializations.value].map(|own| {
            own.as_ref()
                .map(|own| Ok::<_, Problem>((encoder_for(own, access)?, Vec::new())))
                .transpose()
        });
        Ok(Self { key: key?, value: value?, is_upsert: kafka.layout.is_upsert })
    }

    /// Takes a message of JSON. An error is why the result does not fit its schema.
    #[inline]
    pub fn serialize<'a>(&'a mut self, mut message: Message<'a>) -> Result<Message<'a>, String> {
        if let Some(((encoder, bytes), key)) = self.key.as_mut().zip(message.key) {
            bytes.clear();
            encoder.encode_key(key, bytes).map_err(|cause| format!("in its key, {cause}"))?;
            message.key = Some(bytes);
        }
        let is_deletion = self.is_upsert && message.value.is_empty();
        if let Some((encoder, bytes)) = self.value.as_mut().filter(|_| !is_deletion) {
            bytes.clear();
            let encode = if self.is_upsert {
                RecordEncoder::encode_non_empty
            } else {
                RecordEncoder::encode
            };
            encode(encoder, message.value, bytes)?;
            message.value = bytes;
        }
        Ok(message)
    }
}
