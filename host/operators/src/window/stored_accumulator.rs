//! An accumulator as a checkpoint has it.

use std::borrow::Cow;

use plimsoll_json::Number;
use plimsoll_time::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::window::accumulator::{Accumulator, Extreme, Picked};
use crate::window::distinct::Distinct;
use crate::window::histogram::Histogram;
use crate::window::hyperloglog::HyperLogLog;
use crate::window::moments::Moments;
use crate::window::sum::Sum;
use crate::window::value_list::ValueList;

#[derive(Serialize, Deserialize)]
enum StoredAccumulator<'a> {
    Count(u64),
    Sum(Sum),
    Extreme(Extreme, Option<Number>),
    Distinct(Cow<'a, Distinct>),
    First(Option<(Timestamp, &'a [u8])>),
    Last(Option<(Timestamp, &'a [u8])>),
    Outermost(Extreme, &'a [u8]),
    Moments(Moments),
    Histogram(Cow<'a, Histogram>),
    HyperLogLog(Cow<'a, HyperLogLog>),
    List(Cow<'a, ValueList>),
    FineExtreme(Extreme, i64, u32),
    Missing,
}

impl Serialize for Accumulator {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use StoredAccumulator as Stored;
        fn pair(picked: &Option<Box<Picked>>) -> Option<(Timestamp, &[u8])> {
            picked.as_ref().map(|picked| (picked.time, &picked.json[..]))
        }
        let stored = match self {
            Self::Count(count) => Stored::Count(*count),
            Self::Sum { .. } | Self::LargeSum(_) => Stored::Sum(self.sum()),
            Self::Extreme(wanted, best) => Stored::Extreme(*wanted, best.get()),
            &Self::FineExtreme(wanted, time, nanos) => Stored::FineExtreme(wanted, time, nanos),
            Self::Distinct(distinct) => Stored::Distinct(Cow::Borrowed(distinct)),
            Self::First(picked) => Stored::First(pair(picked)),
            Self::Last(picked) => Stored::Last(pair(picked)),
            Self::Outermost(wanted, json) => Stored::Outermost(*wanted, json),
            Self::Moments(moments) => Stored::Moments(**moments),
            Self::Histogram(histogram) => Stored::Histogram(Cow::Borrowed(histogram)),
            Self::HyperLogLog(counted) => Stored::HyperLogLog(Cow::Borrowed(counted)),
            Self::List(list) => Stored::List(Cow::Borrowed(list)),
            Self::Missing => Stored::Missing,
        };
        stored.serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for Accumulator {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        use StoredAccumulator as Stored;
        let picked = |(time, json): (_, &[u8])| Box::new(Picked { time, json: json.into() });
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Count(count) => Self::Count(count),
            Stored::Sum(sum) => Self::of_sum(sum),
            Stored::Extreme(wanted, best) => Self::Extreme(wanted, best.into()),
            Stored::FineExtreme(wanted, time, nanos) => Self::FineExtreme(wanted, time, nanos),
            Stored::Distinct(distinct) => Self::Distinct(distinct.into_owned().into()),
            Stored::First(pair) => Self::First(pair.map(picked)),
            Stored::Last(pair) => Self::Last(pair.map(picked)),
            Stored::Outermost(wanted, json) => Self::Outermost(wanted, json.into()),
            Stored::Moments(moments) => Self::Moments(moments.into()),
            Stored::Histogram(histogram) => Self::Histogram(histogram.into_owned().into()),
            Stored::HyperLogLog(counted) => Self::HyperLogLog(counted.into_owned().into()),
            Stored::List(list) => Self::List(list.into_owned().into()),
            Stored::Missing => Self::Missing,
        })
    }
}
