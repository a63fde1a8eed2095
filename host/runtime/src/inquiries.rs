//! How another thread gets copies of keys from the workers, which answer between two rounds.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use plimsoll_connectors::Waker;
use plimsoll_shares::lock;
use plimsoll_state::KeyCopy;
use plimsoll_time::Watermark;

/// A key, and its step's watermark at that instant.
pub(crate) type Answer = (KeyCopy, Watermark);

struct Question {
    /// A step and a key. Without them it only asks to hear when the worker has caught up.
    subject: Option<(usize, Vec<u8>)>,
    /// Whether the worker has run a round since it came.
    has_waited: bool,
    reply: Sender<Option<Answer>>,
}

/// By worker.
#[derive(Default)]
pub(crate) struct Inquiries(Mutex<BTreeMap<usize, (Sender<Question>, Waker)>>);

/// One worker's end. When it is dropped, those who wait hear so.
pub(crate) struct Mailbox {
    new: Receiver<Question>,
    open: Vec<Question>,
}

impl Inquiries {
    pub fn mailbox(&self, worker: usize, waker: Waker) -> Mailbox {
        let (sender, new) = channel();
        lock(&self.0).insert(worker, (sender, waker));
        Mailbox { new, open: Vec::new() }
    }

    /// Asks each of those workers. `None` if one does not run, or has not answered by the deadline.
    pub fn ask(
        &self,
        questions: impl Iterator<Item = (usize, Option<(usize, Vec<u8>)>)>,
        deadline: Instant,
    ) -> Option<Vec<Option<Answer>>> {
        let sent = questions.map(|(worker, subject)| {
            let ((sender, wake), (reply, awaited)) =
                (lock(&self.0).get(&worker)?.clone(), channel());
            sender.send(Question { subject, has_waited: false, reply }).ok()?;
            wake();
            Some(awaited)
        });
        let wait = |awaited: Receiver<_>| {
            let left = deadline.saturating_duration_since(Instant::now());
            plimsoll_shares::aside(|| awaited.recv_timeout(left)).ok()
        };
        sent.collect::<Option<Vec<_>>>()?.into_iter().map(wait).collect()
    }
}

impl Mailbox {
    /// If the worker `has_input`, a question first waits for one round, so that the answer reflects what was sent before it.
    /// `copy` gives `None` for a key that cannot be copied yet.
    pub fn answer(
        &mut self,
        mut has_input: impl FnMut() -> bool,
        mut copy: impl FnMut(usize, &[u8]) -> Option<Answer>,
    ) {
        self.open.extend(self.new.try_iter());
        self.open.retain_mut(|Question { subject, has_waited, reply }| {
            if !std::mem::replace(has_waited, true) && has_input() {
                return true;
            }
            let answer = subject.as_ref().and_then(|(step, key)| copy(*step, key));
            let must_wait = subject.is_some() && answer.is_none();
            if !must_wait {
                let _ = reply.send(answer);
            }
            must_wait
        });
    }
}
