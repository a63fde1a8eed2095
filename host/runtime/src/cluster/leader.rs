//! The first process's end of its links, while the job runs.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::Scope;

use plimsoll_peers::Link;

use crate::checkpoint::WorkerSnapshot;
use crate::cluster::files::FileServer;
use crate::cluster::messages::{FollowerMessage, LeaderMessage, NOTE_PERIOD, Request};
use crate::context::Context;
use crate::sinks::set_aside_result;
use crate::{Peers, Summary};

/// Returns a function that ends the run on the other processes and gives their summaries. Call it when the
/// coordinator is done.
pub(crate) fn listen_to_followers<'s>(
    scope: &'s Scope<'s, '_>,
    context: &'s Context,
    peers: &'s Peers,
) -> impl FnOnce() -> Vec<Summary> {
    let links = peers
        .links
        .iter()
        .enumerate()
        .filter_map(|(process, link)| Some((process, link.as_ref()?)));
    let listeners = links.map(|(process, link)| {
        let senders = context
            .workers_of(process)
            .filter_map(|worker| context.coordinator()?.take_sender(worker));
        let senders = senders.collect();
        scope.spawn(move || listen(context, process, link, senders))
    });
    let (listeners, (is_running, done)): (Vec<_>, _) = (listeners.collect(), channel::<()>());
    // The others may be waiting for a broker, which they give up only for a stop.
    let stopping = scope.spawn(move || {
        while done.recv_timeout(NOTE_PERIOD) == Err(RecvTimeoutError::Timeout) {
            if context.control().is_stopping() {
                return peers.tell_all(&LeaderMessage::Stop);
            }
        }
    });
    move || {
        peers.tell_all(&LeaderMessage::Close);
        let summaries =
            listeners.into_iter().filter_map(|listener| listener.join().ok()?).collect();
        drop(is_running);
        let _ = stopping.join();
        summaries
    }
}

/// `coordinator` has a sender for each of the process's workers, if the job takes cuts.
fn listen(
    context: &Context,
    process: usize,
    link: &Link,
    mut coordinator: Vec<Sender<WorkerSnapshot>>,
) -> Option<Summary> {
    let (mut files, first_worker) = (FileServer::default(), context.workers_of(process).start);
    loop {
        match link.next_note()? {
            FollowerMessage::WorkerSnapshot(worker, part) => {
                _ = coordinator
                    .get(worker - first_worker)
                    .map(|coordinator| coordinator.send(*part).is_ok())
            }
            FollowerMessage::Published(result) => {
                _ = context.coordinator().map(|handle| handle.note_published(result))
            }
            FollowerMessage::Request(request) => {
                let answer = match request {
                    Request::File(request) => files.answer(request, context.state()),
                    Request::SetAside { sink, record, cause } => {
                        set_aside_result(context, &sink, &record, &cause);
                        Ok(Vec::new())
                    }
                };
                link.send_note(&LeaderMessage::Answer(answer));
            }
            FollowerMessage::RemoteStats(stats) => {
                _ = context.monitor().map(|monitor| monitor.receive(process, stats))
            }
            FollowerMessage::Stop => context.control().stop(),
            FollowerMessage::AbandonedCall => context.control().note_abandoned_call(),
            FollowerMessage::WorkersEnded => coordinator.clear(),
            FollowerMessage::Done(summary) => return Some(summary),
        }
    }
}
