//! What the parts of one worker know of the job.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use plimsoll_batch::{Member, Side};
use plimsoll_connectors::kafka::Watch;
use plimsoll_connectors::store::Fence;
use plimsoll_connectors::{Patience, Root};
use plimsoll_plan::{Kind, PartitionRegistry, Plan, Role, Sink};
use plimsoll_sandbox::{Sandbox, Setup};
use plimsoll_shares::{Exceeded, Stopwatch, lock};
use plimsoll_time::Timestamp;

use crate::checkpoint::{CoordinatorHandle, ReadFile, Redaction, Resume};
use crate::clock::WallClock;
use crate::cluster::Requests;
use crate::connections::Connections;
use crate::decode_queue::DecodeQueue;
use crate::log::{Bucket, StepLog};
use crate::set_aside::DeadLetters;
use crate::shadow::{Recording, Replay};
use crate::state::StateResources;
use crate::stream::Wiring;
use crate::{Control, Hosting, Monitor, Options, Secrets};

pub(crate) struct Shared {
    pub plan: Arc<Plan>,
    pub wiring: Wiring,
    pub options: Options,
    pub sandbox: Arc<Sandbox>,
    pub logs: Vec<Arc<StepLog>>,
    pub guests: Vec<Option<Arc<Setup>>>,
    pub triggers: Vec<Option<Arc<Setup>>>,
    /// By step, and then by the plan's scalar functions. Those that a step does not call are `None`.
    pub functions: Vec<Vec<Option<Arc<Setup>>>>,
    pub registry: Arc<PartitionRegistry>,
    /// How many partitions the registry has at the start.
    pub first_partitions: u32,
    pub reads_pipes: bool,
    /// By step, for its checkpoints.
    pub former_files: Vec<Vec<ReadFile>>,
    /// With each Kafka source's step.
    pub watches: Vec<(usize, Watch)>,
    pub connections: Connections,
    /// How many results databases and webhooks have refused.
    pub refused: AtomicU64,
    pub patience: Patience,
    pub identity: String,
    pub coordinator: Option<CoordinatorHandle>,
    pub state: StateResources,
    /// `None` in the first process, and in a job on one.
    pub first_process: Option<Arc<Requests>>,
    /// For each sink, its topic's partitions if those are dealt to the processes. It is set before the workers start.
    pub spread_topics: OnceLock<Vec<Option<u32>>>,
    pub fence: Fence,
    pub set_aside: DeadLetters,
    pub refusal_warnings: Mutex<Bucket>,
    pub secrets: Secrets,
    pub redaction: Redaction,
    pub root: Root,
    pub decode_queue: DecodeQueue,
    /// Set once rows have been dropped for want of memory. Nothing may be written after that.
    pub overflow: OnceLock<Exceeded>,
    /// The clock from which its partitions count their silence.
    pub started_at: OnceLock<Timestamp>,
    /// In a job that has a shadow. Workers take a change up at their next cut.
    pub recording: Mutex<Option<Arc<Recording>>>,
    /// In a shadow.
    pub replay: Option<Arc<Replay>>,
}

#[derive(Clone)]
pub(crate) struct Context {
    pub worker: usize,
    pub shared: Arc<Shared>,
}

/// What a worker's parts are built from. It is let go of afterwards, as a checkpoint can be large.
#[derive(Clone, Copy)]
pub(crate) struct OpenContext<'a> {
    pub context: &'a Context,
    pub resume: Option<&'a Resume>,
}

impl Context {
    #[inline]
    pub fn plan(&self) -> &Arc<Plan> {
        &self.shared.plan
    }

    pub fn wiring(&self) -> &Wiring {
        &self.shared.wiring
    }

    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    pub fn control(&self) -> &Control {
        &self.shared.options.control
    }

    pub fn hosting(&self) -> Option<&Hosting> {
        self.shared.options.hosting.as_deref()
    }

    pub fn monitor(&self) -> Option<&Monitor> {
        self.shared.options.monitor.as_deref()
    }

    pub fn state(&self) -> &StateResources {
        &self.shared.state
    }

    /// Runs while the sink is waited for.
    pub fn sink_wait(&self, sink: &Sink) -> Arc<Stopwatch> {
        let index = self.plan().sinks.iter().position(|each| each.name == sink.name);
        let waited = self.monitor().zip(index).map(|(monitor, index)| monitor.sink_wait(index));
        let waited = waited.unwrap_or_default();
        self.control().note_sink(sink, &waited);
        waited
    }

    /// Whether it runs as fast as it can to its end, on cores that are its own.
    pub fn is_batch_run(&self) -> bool {
        !self.plan().is_live && !self.reads_pipes() && self.hosting().is_none()
    }

    /// `None` if the workers do not help each other to read.
    pub fn decode_queue(&self) -> Option<&DecodeQueue> {
        (self.is_batch_run() && self.options().workers > 1).then_some(&self.shared.decode_queue)
    }

    pub fn drains(&self) -> bool {
        match self.replay() {
            Some(replay) => replay.mark.drains,
            None => self.hosting().is_some_and(|hosting| hosting.drains),
        }
    }

    pub fn recording(&self) -> Option<Arc<Recording>> {
        lock(&self.shared.recording).clone()
    }

    pub fn replay(&self) -> Option<&Arc<Replay>> {
        self.shared.replay.as_ref()
    }

    pub fn started_at(&self) -> Timestamp {
        *self.shared.started_at.get_or_init(|| WallClock::default().now())
    }

    /// The numbers of the partitions that the run starts with.
    pub fn first_partitions(&self) -> impl Iterator<Item = u32> {
        let is_gone = |number: &u32| self.replay().is_some_and(|own| own.gone.contains(number));
        (0..self.shared.first_partitions).filter(move |number| !is_gone(number))
    }

    /// Whether the step has failed on this before, and the user has said to set it aside.
    pub fn skips(&self, culprit: &str) -> bool {
        self.hosting().is_some_and(|hosting| hosting.skips.iter().any(|skip| skip == culprit))
    }

    /// To be passed before anything is written that a successor of this run may write too.
    pub fn fence(&self) -> &Fence {
        &self.shared.fence
    }

    pub fn root(&self) -> &Root {
        &self.shared.root
    }

    /// In all processes.
    pub fn workers(&self) -> usize {
        self.options().all_workers()
    }

    pub fn workers_of(&self, process: usize) -> Range<usize> {
        let each = self.options().workers;
        process * each..(process + 1) * each
    }

    /// Deals things out to the workers, one to each process before any process gets its next.
    pub fn worker_for(&self, place: usize) -> usize {
        let (each, processes) = (self.options().workers, self.processes());
        self.workers_of(place % processes).start + place / processes % each
    }

    pub fn processes(&self) -> usize {
        self.workers() / self.options().workers
    }

    pub fn process(&self) -> usize {
        self.options().peers.as_ref().map_or(0, |peers| peers.process)
    }

    pub fn own_workers(&self) -> Range<usize> {
        self.workers_of(self.process())
    }

    /// `None` if the first process writes all of the sink.
    pub fn partitions_of_sink(&self, sink: usize) -> Option<u32> {
        *self.shared.spread_topics.get()?.get(sink)?
    }

    /// How many of the processes, from the first on, write a part of the sink.
    pub fn writers_of(&self, sink: usize) -> usize {
        self.partitions_of_sink(sink)
            .map_or(1, |partitions| self.processes().min(partitions as usize))
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.shared.sandbox
    }

    pub fn log(&self, step: usize) -> &StepLog {
        &self.shared.logs[step]
    }

    pub fn warn(&self, message: &str) {
        (self.shared.patience.warn)(message);
    }

    /// `None` for a step with no component.
    pub fn guest(&self, step: usize) -> Option<Arc<Setup>> {
        Some(self.shared.guests[step].as_ref()?.for_worker(step, self.worker))
    }

    /// What the step's guest reads of that side's records as they come. Records that are held first are scanned later.
    pub fn members(&self, step: usize, side: Side) -> Vec<Member> {
        let kind = &self.plan().steps[step].kind;
        let holds = matches!(kind, Kind::Process(process) if process.is_ordered)
            || kind.guest().is_some_and(|guest| guest.role == Role::WindowFunction);
        self.shared.guests[step]
            .as_ref()
            .filter(|_| !holds)
            .map(|setup| setup.members(side))
            .unwrap_or_default()
    }

    pub fn trigger(&self, step: usize) -> Option<Arc<Setup>> {
        Some(self.shared.triggers[step].as_ref()?.for_worker(step, self.worker))
    }

    pub fn registry(&self) -> &PartitionRegistry {
        &self.shared.registry
    }

    /// Whether any input cannot be read a second time.
    pub fn reads_pipes(&self) -> bool {
        self.shared.reads_pipes
    }

    pub fn may_never_end(&self) -> bool {
        self.plan().is_live || self.reads_pipes()
    }

    pub fn watches(&self) -> impl Iterator<Item = (usize, &Watch)> {
        self.shared.watches.iter().map(|(step, watch)| (*step, watch))
    }

    pub fn identity(&self) -> &str {
        &self.shared.identity
    }

    /// `None` if the job has no use for cuts.
    pub fn coordinator(&self) -> Option<&CoordinatorHandle> {
        self.shared.coordinator.as_ref()
    }

    pub fn stores_checkpoints(&self) -> bool {
        self.coordinator().is_some_and(|coordinator| coordinator.is_storing)
    }

    /// Whether the job reads nothing until its first checkpoint is cut. That checkpoint then exists even if the first record
    /// fails the job. It commits a hosted job's version, and fixes where an unbounded source starts.
    pub fn starts_with_a_cut(&self) -> bool {
        self.hosting().is_some() || (self.stores_checkpoints() && self.may_never_end())
    }
}
