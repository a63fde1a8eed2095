//! A job's queues, results and log. They outlast its runs and its versions.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use plimsoll_connectors::Waker;
use plimsoll_connectors::queue::Queue;
use plimsoll_connectors::spool::{Spool, SpoolFolder};
use plimsoll_runtime::{Resources, SET_ASIDE_FOLDER};
use tracing::warn;

use crate::jobs::HostedJob;
use crate::jobs::record::Version;
use crate::log::OPERATOR;

const LOG_KEPT: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Stores {
    pub queues: BTreeMap<String, Arc<Queue>>,
    pub spools: BTreeMap<String, Arc<Spool>>,
    pub log: Option<Arc<Spool>>,
    /// Bad and late records. Those of a step that a later version lacks stay too.
    pub set_aside: Option<Arc<SpoolFolder>>,
}

impl Stores {
    /// Opens those that the version needs and that are not open yet.
    pub fn add(
        &mut self,
        version: &Version,
        folder: &Path,
        Resources { disk, memory, .. }: &Resources,
        on_growth: &Waker,
    ) -> io::Result<()> {
        let spool = |path: &Path, kept| {
            Spool::open(&folder.join(path), kept, disk, on_growth.clone()).map(Arc::new)
        };
        if self.log.is_none() {
            self.log = Some(spool("log".as_ref(), LOG_KEPT)?);
        }
        if self.set_aside.is_none() {
            let spools =
                SpoolFolder::open(&folder.join(SET_ASIDE_FOLDER), disk, on_growth.clone())?;
            self.set_aside = Some(Arc::new(spools));
        }
        for name in &version.http_sources {
            if !self.queues.contains_key(name) {
                self.queues.insert(
                    name.clone(),
                    Arc::new(Queue::open(&folder.join("sources").join(name), disk, memory)?),
                );
            }
        }
        for name in &version.sinks {
            if !self.spools.contains_key(name) {
                self.spools.insert(
                    name.clone(),
                    spool(&Path::new("sinks").join(name), Spool::RESULTS_KEPT)?,
                );
            }
        }
        Ok(())
    }

    /// Deletes those that the version does not have, open or not.
    pub fn keep_only(&mut self, version: &Version, folder: &Path) {
        self.queues
            .extract_if(.., |name, _| !version.http_sources.contains(name))
            .for_each(|(_, queue)| queue.close());
        self.spools.retain(|name, _| version.sinks.contains(name));
        for (group, kept) in [("sources", &version.http_sources), ("sinks", &version.sinks)] {
            let entries = folder.join(group).read_dir().into_iter().flatten().flatten();
            for entry in entries.filter(|entry| kept.iter().all(|name| entry.file_name() != **name))
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
    }
}

impl HostedJob {
    /// Reports posts that the disk has lost. Called when the host starts, as a stopped job would never notice.
    pub fn report_lost_posts(&self) {
        let queues = self.state().stores.queues.clone();
        for loss in queues.values().filter_map(|queue| queue.loss()) {
            warn!(target: OPERATOR, parent: &self.span, "{loss}");
        }
    }
}
