//! The other processes of a job.

use std::sync::Arc;

use plimsoll_peers::{Link, Track};
use serde::Serialize;

use crate::Ending;

/// This process's links to the others.
pub struct Peers {
    pub(crate) process: usize,
    /// By process.
    pub(crate) links: Vec<Option<Arc<Link>>>,
}

impl Peers {
    pub fn new(process: usize, links: Vec<Option<Arc<Link>>>) -> Self {
        Self { process, links }
    }

    pub fn is_alone(&self) -> bool {
        self.links.len() == 1
    }

    /// To all of them, in this run.
    pub fn bytes_sent(&self) -> u64 {
        self.others().map(|link| link.bytes_sent()).sum()
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.links.iter().flatten()
    }

    /// `None` in the first process itself.
    pub(crate) fn first(&self) -> Option<&Arc<Link>> {
        self.links[0].as_ref()
    }

    pub(crate) fn tell_all(&self, message: &impl Serialize) {
        self.others().for_each(|link| link.send_note(message));
    }

    /// One that cannot start must not seem to have finished. The others lose it instead.
    pub(crate) fn give_up(&self, ending: &Ending) {
        let why = match ending {
            Ending::Failed(cause) | Ending::Refused(cause) => format!("it cannot start: {cause}"),
            _ => "it cannot start".into(),
        };
        Link::give_up(&self.others().map(Arc::as_ref).collect::<Vec<_>>(), &why);
    }

    /// Says that this process has no more to send, and waits until the others have said so too.
    pub(crate) fn part(&self) {
        if self.others().any(|link| link.has_given_up()) {
            return;
        }
        self.others().for_each(|link| {
            [Track::Records, Track::Notes].into_iter().for_each(|track| link.end(track))
        });
        self.others().for_each(|link| while link.read(Track::Notes, &mut [0; 1024]) > 0 {});
    }
}
