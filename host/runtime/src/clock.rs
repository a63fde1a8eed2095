use std::time::{Duration, SystemTime};

use plimsoll_time::Timestamp;

/// The wall clock, kept from running backwards.
#[derive(Default)]
pub(crate) struct WallClock {
    latest: Timestamp,
}

impl WallClock {
    pub fn now(&mut self) -> Timestamp {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.catch_up(Timestamp(since_epoch.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    pub fn catch_up(&mut self, time: Timestamp) -> Timestamp {
        self.latest = self.latest.max(time);
        self.latest
    }

    pub fn time_until(&mut self, deadline: Timestamp) -> Duration {
        Duration::from_millis((deadline - self.now()).0.try_into().unwrap_or(0))
    }
}
