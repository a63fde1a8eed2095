//! All of a field's values, for the `list` aggregate.

use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

/// In the order of the stream.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ValueList {
    /// Their JSON, end to end.
    #[serde(with = "serde_bytes")]
    json: Vec<u8>,
    times_and_lengths: Vec<(Timestamp, u32)>,
}

impl ValueList {
    pub fn push(&mut self, time: Timestamp, json: &[u8]) {
        self.json.extend_from_slice(json);
        self.times_and_lengths.push((time, json.len() as u32));
    }

    pub fn merge(&mut self, later: &Self) {
        self.json.extend_from_slice(&later.json);
        self.times_and_lengths.extend_from_slice(&later.times_and_lengths);
    }

    /// An array, in the order of the timestamps. `None` if there are no values.
    pub fn to_json(&self) -> Option<Vec<u8>> {
        let mut rest = &self.json[..];
        let values = self.times_and_lengths.iter();
        let values = values.map(|&(time, length)| Some((time, rest.split_off(..length as usize)?)));
        let mut values = values.collect::<Option<Vec<_>>>().filter(|values| !values.is_empty())?;
        values.sort_by_key(|(time, _)| *time);
        let mut array = Vec::with_capacity(self.json.len() + values.len() + 1);
        for (_, json) in values {
            array.push(if array.is_empty() { b'[' } else { b',' });
            array.extend_from_slice(json);
        }
        array.push(b']');
        Some(array)
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.json.len() + size_of_val(&self.times_and_lengths[..])
    }
}
