//! What another process asks the first to do, and waits for.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use plimsoll_peers::Link;
use plimsoll_shares::lock;

use crate::cluster::messages::{Answer, FollowerMessage, Request};

/// It has one request on its way at a time. `None` once the run has ended.
pub(crate) struct Requests(Mutex<Option<(Arc<Link>, Receiver<Answer>)>>);

impl Requests {
    /// With where the first process's answers are to go.
    pub fn new(first: &Arc<Link>) -> (Arc<Self>, Sender<Answer>) {
        let (sender, answers) = channel();
        (Arc::new(Self(Mutex::new(Some((first.clone(), answers))))), sender)
    }

    pub fn ask(&self, request: Request) -> Answer {
        let answer = lock(&self.0).as_ref().and_then(|(link, answers)| {
            link.send_note(&FollowerMessage::Request(request));
            answers.recv().ok()
        });
        answer.unwrap_or_else(|| Err("the run has ended".into()))
    }

    /// Call this once no more answers can come.
    pub fn close(&self) {
        *lock(&self.0) = None;
    }
}
