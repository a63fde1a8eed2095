//! How the first process of a cluster hears of the others' workers.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use plimsoll_shares::lock;
use serde::{Deserialize, Serialize};

use crate::clock::WallClock;
use crate::monitor::{Bulletin, FileVitals, Monitor};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Dispatch {
    bulletins: Vec<Bulletin>,
    /// By step, the nanoseconds in its guest since the last dispatch.
    guest_times: Vec<u64>,
    files: BTreeMap<usize, FileVitals>,
}

impl Monitor {
    pub(crate) fn dispatch(&self) -> Dispatch {
        Dispatch {
            bulletins: self.own_bulletins().collect(),
            guest_times: self
                .guest_times
                .iter()
                .map(|time| time.swap(0, Ordering::Relaxed))
                .collect(),
            files: lock(&self.files).clone(),
        }
    }

    pub(crate) fn receive(&self, process: usize, dispatch: Dispatch) {
        let Dispatch { bulletins, guest_times, files } = dispatch;
        lock(&self.files).extend(files);
        self.guest_times
            .iter()
            .zip(guest_times)
            .for_each(|(total, more)| _ = total.fetch_add(more, Ordering::Relaxed));
        lock(&self.elsewhere).insert(process, bulletins);
    }

    fn own_bulletins(&self) -> impl Iterator<Item = Bulletin> {
        self.workers.iter().map(|desk| {
            let (is_resting, bulletin) = (desk.idle.is_running(), lock(&desk.bulletin).clone());
            Bulletin {
                as_of: if is_resting { WallClock::default().now() } else { bulletin.as_of },
                ..bulletin
            }
        })
    }

    /// Of every worker in every process.
    pub(super) fn bulletins(&self) -> Vec<Bulletin> {
        let elsewhere: Vec<_> = lock(&self.elsewhere).values().flatten().cloned().collect();
        self.own_bulletins().chain(elsewhere).collect()
    }
}
