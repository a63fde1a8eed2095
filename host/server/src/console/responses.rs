//! What the console's own routes answer. It changes with the console, and is no part of the API.
//!
//! Times are milliseconds since 1970. Counts run from the job's first version, and rates are for the last few seconds.

use plimsoll_diagnosis::Diagnosis;
use serde::{Deserialize, Serialize};

use crate::wire::{JobState, Scope};

/// `GET /console/session`.
#[derive(Serialize)]
pub(crate) struct Session {
    pub tenant: String,
    pub scope: Scope,
    pub is_admin: bool,
    /// For the administrator: the folder of a new job that names none.
    pub folder: Option<String>,
    /// Under `run --console`, its one job. There is then no route but that job's.
    pub only_job: Option<String>,
    pub release: &'static str,
}

/// `GET /console/job?name=NAME`, and what a report holds.
#[derive(Serialize)]
pub(crate) struct View {
    pub name: String,
    pub state: JobState,
    /// The host's clock.
    pub now: i64,
    /// How long this run has lasted.
    pub seconds: f64,
    /// Whether its input has no end. Only then is a watermark's distance from `now` a lag.
    pub is_live: bool,
    pub read: u64,
    pub written: u64,
    pub late: u64,
    pub bad: u64,
    pub state_bytes: u64,
    pub storage: Option<crate::wire::Storage>,
    pub read_rate: f64,
    pub written_rate: f64,
    pub diagnosis: Diagnosis,
    /// Steps come after those that they read, and sinks last.
    pub nodes: Vec<Node>,
    /// The partitions that are furthest behind, worst first.
    pub partitions: Vec<Partition>,
    pub partition_count: usize,
    /// The steps that have a picture, the most telling first.
    pub pictured: Vec<String>,
    /// Of each of those in a report; otherwise of the first, or of the one that `?step=` names.
    pub pictures: Vec<Picture>,
    pub feeds: Feeds,
    /// Newest first. Only a host has any of these three.
    pub versions: Vec<Version>,
    pub http_sources: Vec<String>,
    /// Whether it failed on something that a start can set aside.
    pub can_skip: bool,
    pub has_shadow: bool,
}

#[derive(Default, Serialize)]
pub(crate) struct Node {
    /// A sink's is `sinks.NAME`.
    pub name: String,
    /// `source`, `step` or `sink`.
    pub role: &'static str,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Such as "1m long", or its component. It may be empty.
    pub detail: String,
    /// Empty too for a job that has not run since the host started.
    pub inputs: Vec<Edge>,
    /// `None` for a sink.
    pub counts: Option<Counts>,
    /// Records a second that it takes.
    pub rate: f64,
    pub watermark: Option<i64>,
    /// Whether it has had the final watermark. `watermark` is then `None`.
    pub has_ended: bool,
    pub state_bytes: Option<u64>,
    /// For a step with a guest: seconds in it in this run, and its share of the workers' time just now.
    pub guest_seconds: Option<f64>,
    pub guest_share: Option<f64>,
    /// For a sink: the share of the time for which the job is waiting for it.
    pub waiting_share: Option<f64>,
    pub metrics: Vec<GuestMetric>,
}

#[derive(Serialize)]
pub(crate) struct GuestMetric {
    pub name: String,
    /// For a histogram, the mean.
    pub value: f64,
    /// For a histogram, how many values it has had.
    pub count: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct Counts {
    pub taken: u64,
    pub emitted: u64,
    pub late: u64,
    pub bad: u64,
}

#[derive(Serialize)]
pub(crate) struct Edge {
    pub from: String,
    /// A side output, such as `late`.
    pub output: Option<String>,
}

/// One partition, in one step that gives it watermarks.
#[derive(Serialize)]
pub(crate) struct Partition {
    pub name: String,
    pub step: String,
    /// `active`, `empty`, `silent`, `idle`, `paused`, `waiting` or `ended`.
    pub state: &'static str,
    pub watermark: Option<i64>,
    /// Its highest timestamp.
    pub highest: Option<i64>,
    /// How many records it has had in this run.
    pub records: u64,
    pub last_record_at: Option<i64>,
    /// Whether a window or a timer is waiting for it above all.
    pub holds_back: bool,
}

/// A sample of one step's records: event time (y) against arrival (x). Each list is in the order of x.
#[derive(Serialize)]
pub(crate) struct Picture {
    pub step: String,
    /// What x is: `clock`, a time; `replay`, a recording's time; or `order`, the number of records before.
    pub arrival: &'static str,
    /// These two have `[x, timestamp]`. Late records are sampled apart, so that rare ones all show.
    pub on_time: Vec<[i64; 2]>,
    pub late: Vec<[i64; 2]>,
    /// Whether any records were left out.
    pub is_sample: bool,
    /// Lines of `[x, watermark]`, which holds until the next. A `timestamps` step has one for each of its
    /// first partitions, and any other step one in all.
    pub watermarks: Vec<Line>,
    /// `[x, time]` for windows and timers that have fired. A window's time is its last instant.
    pub fired: Vec<[i64; 2]>,
    /// `[start, end]` in event time: tumbling and sliding windows near the records, or else the next session.
    pub windows: Vec<[i64; 2]>,
    /// The watermark that the next window or timer needs.
    pub needs: Option<i64>,
}

#[derive(Serialize)]
pub(crate) struct Line {
    pub partition: Option<String>,
    pub points: Vec<[i64; 2]>,
}

/// The newest few of each, oldest first.
#[derive(Default, Serialize)]
pub(crate) struct Feeds {
    pub results: Vec<Item>,
    pub late: Vec<Item>,
    pub bad: Vec<Item>,
    pub log: Vec<Item>,
}

#[derive(Serialize)]
pub(crate) struct Item {
    /// It stays the same from one answer to the next, and no other item of that feed and `from` has it.
    pub id: String,
    /// When it happened, if that is known.
    pub at: Option<i64>,
    /// The step or the sink. Empty in the log.
    pub from: String,
    /// The record or the line, cut to length. It need not be JSON, and a late record's may be empty.
    pub text: String,
    /// Why a record is late or bad, and where it came from; or how often a line was logged.
    pub note: String,
}

#[derive(Serialize)]
pub(crate) struct Version {
    pub number: u64,
    /// In RFC 3339.
    pub deployed_at: String,
    pub deployed_by: String,
    /// The version that it is a rollback to.
    pub restores: Option<u64>,
    pub file: String,
    /// What the administrator's paths are relative to.
    pub folder: Option<String>,
    /// Each component's name and SHA-256.
    pub components: Vec<(String, String)>,
}

/// `GET /console/text?name=NAME`, which needs the scope `deploy`: a job's present version, for editing.
#[derive(Serialize)]
pub(crate) struct Text {
    pub job: String,
    pub file: String,
}

/// The body of `POST /console/references`, which needs the scope `deploy`.
#[derive(Deserialize)]
pub(crate) struct JobFile {
    pub job: String,
    pub file: String,
}

/// Its answer: what a deploy of that file must bring along.
#[derive(Serialize)]
pub(crate) struct JobReferences {
    /// The job's own, if it has one.
    pub name: Option<String>,
    /// As the job file spells them.
    pub components: Vec<String>,
    pub variables: Vec<String>,
}
