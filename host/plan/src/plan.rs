//! What a job is, once its file has been read and checked.

use std::path::PathBuf;
use std::sync::Arc;

use plimsoll_batch::{Port, Side};
use plimsoll_expr::Expr;
use plimsoll_operators::join::JoinKind;
use plimsoll_operators::sql::{Call, Operation};
use plimsoll_operators::window::{
    Aggregate, CountWindows, CumulatingWindows, ResultShape, SessionWindows, SlidingWindows,
};
use plimsoll_operators::{Inputs, Select};
use plimsoll_time::watermark::{Interval, Silences, Strategy};
use plimsoll_time::{Domain, Duration, TimeReader, Trigger};

use crate::{
    Decoding, Guest, Input, Key, Language, Limits, Lookup, Partition, ReadOrder, Role, Roll, Sink,
    Size, Source,
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub name: String,
    /// What it was written in, which remedies speak in too.
    pub language: Language,
    pub parallelism: Option<usize>,
    pub clock: Clock,
    /// Whether any source has no end.
    pub is_live: bool,
    pub checkpoint: Checkpointing,
    pub state: StateSettings,
    pub limits: Limits,
    /// Each step comes after those that it reads.
    pub steps: Vec<Step>,
    pub sinks: Vec<Sink>,
    /// The users' functions that SQL calls, by index.
    pub functions: Vec<Guest>,
    /// In the order that settles ties in a merge: by source name, then by path. Those of
    /// topics and followed files are found when the job runs.
    pub partitions: Vec<Partition>,
    /// For each step. It matters only for sources.
    pub read_order: Vec<ReadOrder>,
    /// For each step that is a source, the source that must have ended before it starts.
    pub after: Vec<Option<usize>>,
}

#[derive(Clone, Debug, Default)]
pub struct Checkpointing {
    pub dir: Option<Location>,
    pub every: Option<Duration>,
    /// For how long older checkpoints are kept, thinned out.
    pub retain: Option<Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct StateSettings {
    /// For the state that stays in memory, in each process.
    pub memory: Option<Size>,
    /// Where the rest goes.
    pub dir: Option<PathBuf>,
}

/// Where checkpoints are kept.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Location {
    Folder(PathBuf),
    Url(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Wall,
    /// The arrival times of recordings.
    Replay,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub kind: Kind,
    pub inputs: Vec<Input>,
    pub on_error: OnError,
    /// Whether it runs once for each partition, before partitions are merged.
    pub per_partition: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    Fail,
    Skip,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Source(Source),
    Timestamps(Timestamps),
    Map(Guest),
    Select(Arc<Select>),
    Lookup(Box<Lookup>),
    Window(Window),
    Process(Process),
    Join(Join),
    Dedupe(Dedupe),
    Relational(Box<Relational>),
}

#[derive(Clone, Debug)]
pub struct Timestamps {
    pub stamp: Stamp,
    pub strategy: Strategy,
    pub interval: Interval,
    pub behind: Behind,
    pub silences: Silences,
    pub max_ahead: Option<Duration>,
    pub max_drift: Option<Duration>,
}

/// Where a record's timestamp comes from.
#[derive(Clone, Debug)]
pub enum Stamp {
    Field(String, TimeReader),
    /// A table's rowtime, with its column's name.
    Expression(String, Expr),
    Guest(Guest),
    /// The timestamp that the record came with.
    Previous,
    /// Ingestion time. Each source of such a job is followed by a step that has this.
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behind {
    Keep,
    Drop,
    Fail,
}

#[derive(Clone, Debug)]
pub enum Assigner {
    Sliding(SlidingWindows),
    Session(SessionWindows),
    Cumulating(Box<CumulatingWindows>),
    Count(CountWindows),
    Global,
}

#[derive(Clone, Debug)]
pub struct Window {
    pub key: Key,
    pub assigner: Assigner,
    pub trigger: Trigger,
    /// It decides in place of `trigger` when windows fire.
    pub trigger_function: Option<Box<Guest>>,
    pub result: ResultShape,
    pub computes: Computes,
    pub reads: Option<Box<Reads>>,
}

/// What a step that SQL has made takes from each record. Its `key` and its aggregates' fields are then only names.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub inputs: Inputs,
    /// What its state depends on, in words.
    pub holds: Vec<String>,
    /// Whether records can take earlier ones back.
    pub retracts: bool,
}

#[derive(Clone, Debug)]
pub enum Computes {
    BuiltIn(Vec<Aggregate>),
    /// SQL's aggregates, where job files lack one of them or rows can be taken back.
    Calls {
        calls: Vec<Call>,
        retracts: bool,
    },
    /// The records themselves, numbered in order.
    Ranking {
        limit: Option<usize>,
        /// Whether the last to come wins a tie, as in Flink when only the latest row is wanted.
        keeps_last: bool,
    },
    /// An aggregate function or a window function.
    Guest(Guest),
}

#[derive(Clone, Debug)]
pub struct Process {
    /// For the left side and for the right.
    pub keys: [Key; 2],
    pub guest: Guest,
    pub state_ttl: Option<Duration>,
    /// Whether records wait for the watermark, and then go in the order of their timestamps.
    pub is_ordered: bool,
}

#[derive(Clone, Debug)]
pub struct Dedupe {
    pub key: Key,
    pub within: Duration,
}

#[derive(Clone, Debug)]
pub struct Join {
    /// For the left side and for the right.
    pub keys: [Key; 2],
    pub reach: Reach,
    pub reads: Option<Box<[Reads; 2]>>,
    /// What else must be true of a pair.
    pub condition: Arc<[Expr]>,
    pub kind: JoinKind,
}

/// A keyed step that only SQL has.
#[derive(Clone, Debug)]
pub struct Relational {
    pub operation: Operation,
    /// For each side that it has.
    pub sides: Vec<(Key, Reads)>,
    /// For each side, how long its state is kept after its last change. Zero is for ever.
    pub ttl: [Option<Duration>; 2],
}

/// Which records of a key a join pairs.
#[derive(Clone, Debug)]
pub enum Reach {
    Between(Duration, Duration, Domain),
    Window(Assigner, Trigger),
}

impl Plan {
    /// Whether a source's records are merged with those of others, and not read before them.
    pub fn is_merged(&self, source: usize) -> bool {
        self.read_order[source] == ReadOrder::Merged
    }

    /// The sources that end before this one starts, the last first.
    pub fn predecessors(&self, source: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.after[source], |&earlier| self.after[earlier])
    }

    /// Whether another source comes after it.
    pub fn is_history(&self, source: usize) -> bool {
        self.after.contains(&Some(source))
    }

    pub fn has_history(&self) -> bool {
        self.after.iter().any(Option::is_some)
    }

    /// Whether a source's partitions take their places as in a finite job, and not by the rounds that read them. Files
    /// that are read first do so with history, to stay before it.
    pub fn merges_by_watermark(&self, source: usize) -> bool {
        !self.is_live || self.is_history(source) || (!self.is_merged(source) && self.has_history())
    }

    /// Each source, with its step's name.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &Source)> {
        self.steps.iter().filter_map(|step| match &step.kind {
            Kind::Source(source) => Some((&*step.name, source)),
            _ => None,
        })
    }

    /// The guests whose state the step keeps. A checkpoint tells their versions apart by their places here.
    pub fn storing_guests<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Guest> {
        let own = step
            .kind
            .guest()
            .filter(|guest| !matches!(guest.role, Role::Map | Role::WindowFunction));
        let called = step.kind.calls().iter().filter_map(Call::guest);
        own.into_iter().chain(called.map(|guest| &self.functions[guest.index]))
    }

    /// Whether a sink sends its results at each cut.
    pub fn has_outboxes(&self) -> bool {
        self.sinks.iter().any(|sink| sink.target.has_outbox())
    }

    /// Whether it needs cuts even if it stores none: to send its outboxes, or to close its parts.
    pub fn needs_cuts(&self) -> bool {
        let rolls =
            |sink: &Sink| matches!(sink.roll_of_parts(), Some(Roll::After(_) | Roll::At(_)));
        self.has_outboxes() || self.sinks.iter().any(rolls)
    }

    /// The names of its `http` sources.
    pub fn posted_sources(&self) -> impl Iterator<Item = &str> {
        self.sources().filter(|(_, source)| matches!(source, Source::Posted)).map(|(name, _)| name)
    }

    /// What the output that `input` reads is called. `None` for a step's main one.
    pub fn output_name(&self, input: &Input) -> Option<&str> {
        let tags = self.steps[input.step].kind.tags();
        let usual = [
            (Port::ERRORS, "errors"),
            (Port::LATE, "late"),
            (Port::UNMATCHED_LEFT, "unmatched_left"),
            (Port::UNMATCHED_RIGHT, "unmatched_right"),
        ];
        let tagged = tags.into_iter().enumerate().map(|(index, tag)| (Port::tagged(index), tag));
        usual.into_iter().chain(tagged).find(|(port, _)| *port == input.port).map(|(_, name)| name)
    }

    /// Whether any records that reach the step are known to be from files of cells.
    pub fn is_fed_cells(&self, step: usize) -> bool {
        let mut is_fed = vec![false; step + 1];
        for (index, own) in self.steps[..=step].iter().enumerate() {
            let has_cells = |name: &str| {
                own.kind.decoding().is_some_and(|decoding| decoding.has_cells(name) == Some(true))
            };
            is_fed[index] = match &own.kind {
                Kind::Source(Source::Followed(patterns, _)) => {
                    patterns.globs.iter().any(|glob| has_cells(glob))
                }
                Kind::Source(Source::FollowedObjects(objects, _)) => {
                    objects.paths.iter().any(|path| has_cells(&path.key))
                }
                Kind::Source(_) => {
                    has_cells("")
                        || self
                            .partitions
                            .iter()
                            .any(|each| each.source == index && has_cells(&each.name))
                }
                _ => own.inputs.iter().any(|input| is_fed[input.step]),
            };
        }
        is_fed[step]
    }

    /// Whether any step or sink reads this output.
    pub fn is_read(&self, step: usize, port: Port) -> bool {
        let of_steps = self.steps.iter().flat_map(|reader| &reader.inputs);
        let mut inputs = of_steps.chain(self.sinks.iter().flat_map(|sink| &sink.inputs));
        inputs.any(|input| input.step == step && input.port == port)
    }
}

impl Step {
    pub fn has_broadcast(&self) -> bool {
        self.inputs.iter().any(|input| input.side == Side::Broadcast)
    }

    /// Whether the job file has this step. Ingestion time adds some of its own.
    pub fn is_written(&self) -> bool {
        !matches!(self.kind, Kind::Timestamps(Timestamps { stamp: Stamp::Clock, .. }))
    }

    /// The name under which a checkpoint stores this step's state.
    pub fn filed_name(&self) -> String {
        if self.is_written() { self.name.clone() } else { format!("{}.ingestion", self.name) }
    }
}

impl Location {
    /// `resolve` says where a path leads.
    pub fn parse(text: &str, resolve: impl FnOnce(&str) -> PathBuf) -> Self {
        match text.split_once("://") {
            Some(("file", path)) => Self::Folder(resolve(path)),
            Some(_) => Self::Url(text.into()),
            None => Self::Folder(resolve(text)),
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}

impl Stamp {
    /// What to do if the timestamps are in `format`. `None` if the job file has given their unit.
    pub fn remedy_for_unit(&self, format: &str) -> Option<String> {
        match self {
            Self::Field(_, TimeReader::Usual(_)) => Some(format!("set `format = \"{format}\"`, or `\"ms\"` if they are right")),
            Self::Expression(..) => Some("add a column `AS TO_TIMESTAMP_LTZ(x, 0)` if they are seconds, as a rowtime counts milliseconds".into()),
            Self::Guest(_) => Some("have the extractor return milliseconds".into()),
            _ => None,
        }
    }
}

impl Assigner {
    /// Whether its windows are stretches of time.
    pub fn has_bounds(&self) -> bool {
        !matches!(self, Self::Count(_) | Self::Global)
    }

    pub(crate) fn shares_panes(&self) -> bool {
        match self {
            Self::Sliding(windows) => windows.shares_panes(),
            Self::Cumulating(windows) => windows.shares_panes(),
            Self::Count(windows) => windows.shares_panes(),
            Self::Session(_) | Self::Global => true,
        }
    }

    /// Gives each window a pane of its own, for a function that cannot merge panes.
    pub(crate) fn with_separate_panes(self) -> Self {
        match self {
            Self::Sliding(windows) => Self::Sliding(windows.with_separate_panes()),
            Self::Cumulating(windows) => Self::Cumulating(windows.with_separate_panes().into()),
            Self::Count(windows) => Self::Count(windows.with_separate_panes()),
            Self::Session(_) | Self::Global => self,
        }
    }
}

impl Kind {
    /// The names of its [tagged](Port::tagged) outputs.
    pub fn tags(&self) -> Vec<&str> {
        match self {
            Self::Dedupe(_) => vec!["duplicates"],
            Self::Process(process) => {
                process.guest.role.outputs().iter().map(String::as_str).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it sends records that are too far behind the watermark to `NAME.late`.
    pub fn has_late_records(&self) -> bool {
        match self {
            Self::Timestamps(rules) => rules.behind == Behind::Drop,
            Self::Window(window) => window.assigner.has_bounds(),
            Self::Process(process) => process.is_ordered,
            Self::Join(_) | Self::Dedupe(_) => true,
            Self::Relational(step) => step.operation.has_late_rows(),
            Self::Source(_) | Self::Map(_) | Self::Select(_) | Self::Lookup(_) => false,
        }
    }

    /// How the source's bytes are decoded, if it reads bytes.
    pub fn decoding(&self) -> Option<&Decoding> {
        match self {
            Self::Source(
                Source::Bytes(decoding)
                | Source::Stdin(decoding)
                | Source::Followed(_, decoding)
                | Source::FollowedObjects(_, decoding),
            ) => Some(decoding),
            Self::Source(Source::Kafka(source)) => source.decoding.as_deref(),
            _ => None,
        }
    }

    /// `None` for a step that has no key.
    pub fn key(&self, side: Side) -> Option<&Key> {
        match self {
            Self::Window(Window { key, .. }) | Self::Dedupe(Dedupe { key, .. }) => Some(key),
            Self::Process(Process { keys, .. }) | Self::Join(Join { keys, .. }) => {
                keys.get(side as usize)
            }
            Self::Relational(step) => Some(&step.sides.get(side as usize)?.0),
            Self::Source(_)
            | Self::Timestamps(_)
            | Self::Map(_)
            | Self::Select(_)
            | Self::Lookup(_) => None,
        }
    }

    /// `None` unless it is a keyed step that SQL has made.
    pub fn reads(&self, side: Side) -> Option<&Reads> {
        match self {
            Self::Window(window) => window.reads.as_deref(),
            Self::Join(join) => Some(&join.reads.as_ref()?[side as usize]),
            Self::Relational(step) => Some(&step.sides.get(side as usize)?.1),
            _ => None,
        }
    }

    pub fn is_keyed(&self) -> bool {
        self.key(Side::Left).is_some()
    }

    pub fn is_join(&self) -> bool {
        matches!(self, Self::Join(_))
            || matches!(self, Self::Relational(step) if step.operation.is_join())
    }

    /// Whether it only looks the records of this side up, and should have them before any others.
    pub fn looks_up(&self, side: Side) -> bool {
        let is_lookup = matches!(self, Self::Relational(step) if matches!(step.operation, Operation::LookupJoin { .. }));
        side == Side::Broadcast || (side == Side::Right && is_lookup)
    }

    /// The time that it waits for. A process function can wait for both, and counts as in event time.
    pub fn domain(&self) -> Option<Domain> {
        match self {
            Self::Window(Window { trigger, .. })
            | Self::Join(Join { reach: Reach::Window(_, trigger), .. }) => Some(trigger.domain),
            Self::Join(Join { reach: Reach::Between(.., domain), .. }) => Some(*domain),
            Self::Process(_) | Self::Dedupe(_) => Some(Domain::Event),
            Self::Relational(step) => step.operation.domain(),
            Self::Source(_)
            | Self::Timestamps(_)
            | Self::Map(_)
            | Self::Select(_)
            | Self::Lookup(_) => None,
        }
    }

    pub fn trigger_function(&self) -> Option<&Guest> {
        if let Self::Window(window) = self { window.trigger_function.as_deref() } else { None }
    }

    /// SQL's aggregates whose accumulators it keeps as state, unless a job file has them too.
    pub fn calls(&self) -> &[Call] {
        match self {
            Self::Window(Window { computes: Computes::Calls { calls, .. }, .. }) => calls,
            Self::Relational(step) => step.operation.calls(),
            _ => &[],
        }
    }

    /// The indices in the plan of the users' aggregate functions that it calls.
    pub fn aggregate_functions(&self) -> impl Iterator<Item = usize> {
        let of_pattern = match self {
            Self::Relational(step) if let Operation::Match(pattern) = &step.operation => {
                &pattern.aggregates[..]
            }
            _ => &[],
        };
        let calls = self.calls().iter().chain(of_pattern.iter().flat_map(|each| &each.calls));
        calls.filter_map(|call| Some(call.guest()?.index))
    }

    /// Its guest and its trigger.
    pub fn guests(&self) -> impl Iterator<Item = &Guest> {
        self.guest().into_iter().chain(self.trigger_function())
    }

    /// The guest that does its work.
    pub fn guest(&self) -> Option<&Guest> {
        match self {
            Self::Map(guest)
            | Self::Source(Source::Guest(guest))
            | Self::Window(Window { computes: Computes::Guest(guest), .. })
            | Self::Process(Process { guest, .. })
            | Self::Timestamps(Timestamps { stamp: Stamp::Guest(guest), .. }) => Some(guest),
            _ => None,
        }
    }
}
