//! A step whose own keys have been read, and whose inputs are still names.

use plimsoll_batch::{Port, Side};

use crate::job_file::section::{Reader, Section, Span};
use crate::{Feed, Kind, OnError};

/// What the checks of the whole graph need is kept apart from `kind`, so that they also run for a
/// step that has faults of its own.
pub(super) struct Draft {
    pub name: String,
    pub span: Span,
    /// `None` if the step has a fault.
    pub kind: Option<Kind>,
    pub inputs: Vec<Reference>,
    /// The side outputs. `None` if the step's type is not known.
    pub outputs: Option<Vec<(String, Port)>>,
    /// `None` leaves it to whether the job is live.
    pub on_error: Option<OnError>,
    pub placement: Placement,
    pub needs_watermarks: bool,
    /// Whether it keeps the timestamps that come in, and so needs a source that gives some.
    pub keeps_timestamps: bool,
    /// Whether a source can send watermarks of its own.
    pub sends_watermarks: bool,
    pub gives_timestamps: bool,
    pub partitions: Vec<(String, Feed)>,
    /// The source that a source comes after.
    pub after: Option<(String, Span)>,
    /// Whether a `timestamps` step has the `interval` that it has for want of any other.
    pub has_usual_interval: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    Source,
    /// It runs per partition, and is where watermarks begin.
    Timestamps,
    /// It runs per partition if only sources feed it.
    Anywhere,
    AfterMerge,
}

/// A name under `input`, `left`, `right` or `broadcast`.
#[derive(Clone)]
pub(super) struct Reference {
    pub name: String,
    pub span: Span,
    pub side: Side,
}

impl Draft {
    pub fn new(name: String, section: &mut Section) -> Self {
        let on_error =
            section.choice("on_error", &[("fail", OnError::Fail), ("skip", OnError::Skip)]);
        Self::at(name, section.span.clone(), on_error)
    }

    pub fn at(name: String, span: Span, on_error: Option<OnError>) -> Self {
        Self {
            name,
            span,
            kind: None,
            inputs: Vec::new(),
            outputs: None,
            on_error,
            placement: Placement::AfterMerge,
            needs_watermarks: false,
            keeps_timestamps: false,
            sends_watermarks: false,
            gives_timestamps: false,
            partitions: Vec::new(),
            after: None,
            has_usual_interval: false,
        }
    }

    pub fn of_source(name: String, section: &mut Section) -> Self {
        let after = section.get("after", Reader::text).map(|name| (name, section.span_of("after")));
        Self { placement: Placement::Source, after, ..Self::new(name, section) }
    }

    /// Its name, or that of the `sql` step that it is a part of.
    pub fn owner(&self) -> &str {
        self.name.split_once(':').map_or(&self.name, |(owner, _)| owner)
    }

    /// Sets the side outputs to `errors` and these.
    pub fn know_outputs(&mut self, outputs: &[(&str, Port)]) {
        let all = outputs.iter().chain(&[("errors", Port::ERRORS)]);
        self.outputs = Some(all.map(|(name, port)| ((*name).into(), *port)).collect());
    }
}

impl Reference {
    pub fn read_input(section: &mut Section) -> Vec<Self> {
        Self::read(section, "input", Side::Left)
    }

    pub fn read_sides(section: &mut Section) -> Vec<Self> {
        [Self::read(section, "left", Side::Left), Self::read(section, "right", Side::Right)]
            .concat()
    }

    pub fn read(section: &mut Section, key: &'static str, side: Side) -> Vec<Self> {
        let names = section.require(key, "\"STEP\"").get(key, Reader::texts).unwrap_or_default();
        for (name, span) in names.iter().filter(|(name, _)| name.contains(':')) {
            section.reader.fault(
                span.clone(),
                format!("`{name}` cannot be read"),
                "the parts of a `sql` step are its own; name the step",
            );
        }
        names.into_iter().map(|(name, span)| Self { name, span, side }).collect()
    }
}
