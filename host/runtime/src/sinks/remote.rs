//! A table in a database, or a webhook.
//!
//! Results wait in an outbox until the next cut. A checkpoint stores them, and they are sent once that is durable.
//! So a result that has been sent is never made again, and a restart sends only the same results once more.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use plimsoll_batch::{Record, RowKind};
use plimsoll_connectors::WebhookClient;
use plimsoll_connectors::outbox::{Message, Outbox, Recipient};
use plimsoll_connectors::postgres::TableWriter;
use plimsoll_plan::{Problem, Sink, Target};
use plimsoll_shares::{Exceeded, Stopwatch, lock};

use crate::Ending;
use crate::checkpoint::{Block, PendingCheckpoint};
use crate::context::{Context, OpenContext};
use crate::sinks::refused::setting_aside;
use crate::sinks::{CheckpointUrgency, allow_repeats};

/// A webhook's outbox is full with this many requests, as a restart may make them all again.
const FULL_REQUESTS: usize = 256;

pub(super) struct RemoteSink {
    courier: Arc<Courier>,
    outbox: Outbox,
    records: usize,
    full_records: usize,
    /// Set once results have been dropped for want of memory. No cut may follow.
    overflow: Option<Exceeded>,
}

/// What the sink's worker and the coordinator share.
struct Courier {
    context: Context,
    name: String,
    waited: Arc<Stopwatch>,
    /// With the last number that it has been given. `None` once it has failed.
    recipient: Mutex<Option<(Box<dyn Recipient>, u64)>>,
    /// In a job with no checkpoints, the outboxes of cuts. Whoever sends one sends the earlier ones first.
    unsent: Mutex<VecDeque<Outbox>>,
}

pub(super) struct RemoteCut {
    courier: Arc<Courier>,
    /// `None` in a job with no checkpoints.
    outbox: Option<Outbox>,
}

fn recipient(context: &Context, sink: &Sink) -> Result<Option<Box<dyn Recipient>>, Problem> {
    let access = context.shared.connections.of_sink(context.plan(), sink).clone();
    let name = format!("{}/{}", context.identity(), sink.name);
    let set_aside = setting_aside(context, sink);
    Ok(match &sink.target {
        Target::Postgres(table) => {
            Some(Box::new(TableWriter::new(table, name, access, set_aside)?))
        }
        Target::Webhook(webhook) => {
            Some(Box::new(WebhookClient::new(webhook, name, access, set_aside)?))
        }
        _ => None,
    })
}

impl Courier {
    /// Does nothing once the recipient has failed, as that has been reported.
    fn with_recipient<T: Default>(
        &self,
        work: impl FnOnce(&mut dyn Recipient, &mut u64) -> Result<T, Problem>,
    ) -> Result<T> {
        self.context.fence().wait_for_lease()?;
        let mut held = lock(&self.recipient);
        let Some((recipient, last)) = &mut *held else { return Ok(T::default()) };
        self.waited.time(|| work(&mut **recipient, last)).map_err(|Problem { cause, remedy }| {
            *held = None;
            let kept = if self.context.stores_checkpoints() {
                "; the checkpoint keeps the results that it owes"
            } else {
                ""
            };
            anyhow!("sink `{}`: {cause}\n  {remedy}{kept}", self.name)
        })
    }

    fn send_unsent(&self) -> Result<()> {
        self.with_recipient(|recipient, last| {
            while let Some(outbox) = { lock(&self.unsent).pop_front() } {
                *last += 1;
                recipient.deliver(*last, outbox.bytes())?;
            }
            Ok(())
        })
    }

    /// Sends what the checkpoint holds, unless an earlier run has. Returns what a handover has left to send.
    fn settle(
        &self,
        OpenContext { context, resume }: OpenContext,
        sink: &Sink,
    ) -> Result<Vec<u8>, Ending> {
        let saved = resume.and_then(|resume| Some((resume, resume.sink(sink)?)));
        let outbox = saved.and_then(|(resume, saved)| Some(resume.checkpoint.block(saved.outbox?)));
        if !context.stores_checkpoints() || saved.is_some_and(|(resume, _)| resume.is_handover()) {
            return Ok(outbox.unwrap_or_default().into());
        }
        let sent = self.with_recipient(|recipient, _| recipient.last_delivered())?;
        context.coordinator().inspect(|coordinator| {
            _ = coordinator.highest_sent.fetch_max(sent.unwrap_or(0), Ordering::Relaxed)
        });
        let Some((resume, _)) = saved else { return Ok(Vec::new()) };
        let number = resume.manifest().number;
        if sent.unwrap_or(resume.published) > number {
            allow_repeats(&sink.name, "has published results that came after", context, resume)?;
        } else if let Some(outbox) = outbox.filter(|_| resume.published < number) {
            self.with_recipient(|recipient, _| recipient.deliver(number, outbox))?;
        }
        Ok(Vec::new())
    }
}

impl RemoteSink {
    /// `None` for a sink of another kind.
    pub fn open(
        opening @ OpenContext { context, .. }: OpenContext,
        sink: &Sink,
    ) -> Result<Option<Self>, Ending> {
        let recipient = recipient(context, sink)
            .map_err(|problem| anyhow!("sink `{}`: {problem}", sink.name))?;
        let Some(recipient) = recipient else { return Ok(None) };
        let courier = Courier {
            context: context.clone(),
            name: sink.name.clone(),
            waited: context.sink_wait(sink),
            recipient: Some((recipient, 0)).into(),
            unsent: Mutex::default(),
        };
        let memory = context.hosting().map(|hosting| &hosting.resources.memory);
        let outbox = Outbox::new(courier.settle(opening, sink)?, memory);
        let full_records = match &sink.target {
            Target::Webhook(webhook) => FULL_REQUESTS * webhook.batch.unwrap_or(1),
            _ => usize::MAX,
        };
        Ok(Some(Self { courier: courier.into(), outbox, records: 0, full_records, overflow: None }))
    }

    pub fn record(&mut self, record: &Record, kind: RowKind) {
        let (key, value) = match kind {
            // The new row replaces it.
            RowKind::UpdateBefore => return,
            RowKind::Delete => (Some(record.bytes), &[][..]),
            RowKind::Insert | RowKind::UpdateAfter => (None, record.bytes),
        };
        self.records += 1;
        // It is no fault of this record's, so `check` reports it.
        self.overflow = self
            .overflow
            .or_else(|| self.outbox.push(Message { timestamp: None, key, value }).err());
    }

    pub fn check(&self) -> Result<()> {
        self.overflow.map_or(Ok(()), |exceeded| {
            Err(anyhow!(
                "too many results at once wait for sink `{}`: {}",
                self.courier.name,
                exceeded.advice()
            ))
        })
    }

    /// A full outbox calls for a cut, and with no checkpoint to write so does any result. If it is twice as full,
    /// the job waits for that.
    pub fn urgency(&self) -> CheckpointUrgency {
        match self.outbox.fullness().max(self.records / self.full_records) {
            2.. => CheckpointUrgency::BeforeAnythingElse,
            1 => CheckpointUrgency::Soon,
            _ if self.records > 0 && !self.courier.context.stores_checkpoints() => {
                CheckpointUrgency::Soon
            }
            _ => CheckpointUrgency::None,
        }
    }

    pub fn cut(&mut self) -> RemoteCut {
        let mut outbox = Some(self.outbox.take()).filter(|outbox| !outbox.bytes().is_empty());
        self.records = 0;
        if !self.courier.context.stores_checkpoints() {
            lock(&self.courier.unsent).extend(outbox.take());
        }
        RemoteCut { courier: self.courier.clone(), outbox }
    }

    /// With checkpoints, what none holds is not sent, as the next run will make it again.
    pub fn close(mut self) -> Result<()> {
        if self.courier.context.stores_checkpoints() {
            return Ok(());
        }
        self.cut().courier.send_unsent()?;
        self.courier.with_recipient(|recipient, _| {
            recipient.forget();
            Ok(())
        })
    }
}

impl RemoteCut {
    pub fn flush(&mut self, pending: &mut PendingCheckpoint) -> Result<Option<Block>> {
        self.courier.send_unsent()?;
        Ok(self.outbox.as_ref().map(|outbox| pending.add([outbox.bytes().into()])))
    }

    pub fn publish(self, number: u64) -> Result<bool> {
        let Some(outbox) = &self.outbox else { return Ok(false) };
        self.courier
            .with_recipient(|recipient, _| recipient.deliver(number, outbox.bytes()))
            .map(|()| true)
    }
}
