//! `type = "window"`, and the keys that a window join shares with it.

use plimsoll_batch::Port;
use plimsoll_operators::window::{BOUND_NAMES, ResultShape, SessionWindows, SlidingWindows};
use plimsoll_time::{Domain, Duration, Trigger};

use crate::job_file::draft::{Draft, Reference};
use crate::job_file::section::{Reader, Section};
use crate::job_file::settings::{Settings, TIMES, Time};
use crate::job_file::timestamps::read_zone;
use crate::job_file::{aggregate, keys, window_guest};
use crate::limits::MAX_WINDOWS_PER_RECORD;
use crate::{Assigner, Computes, Guest, Kind, Role, Window};

pub(super) const WINDOW_KEYS: [&str; 8] =
    ["window", "size", "slide", "offset", "gap", "timezone", "allowed_lateness", "time"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Tumbling,
    Sliding,
    Session,
}

pub(super) fn read(section: &mut Section, settings: &Settings, draft: &mut Draft) -> Option<Kind> {
    draft.inputs = Reference::read_input(section);
    draft.know_outputs(&[("late", Port::LATE)]);
    let key_names = keys::read_key_names(section, "key").unwrap_or_default();
    let assigner = read_assigner(section);
    let early = section.get("early", Reader::positive_duration);
    let trigger = Trigger { early, ..read_trigger(section, settings, draft) };
    if let Some(name) = key_names.iter().find(|name| BOUND_NAMES.contains(&name.as_str())) {
        section.fault("key", format!("the result would have two fields called `{name}`"), "to combine the results of one window, leave `key` out and use a window of the same size");
    }
    let computes = if section.has("component") {
        section.refuse(&["aggregate"], "when a `component` computes the result");
        window_guest::read(section, assigner.as_ref(), settings).map(Computes::Guest)
    } else {
        section.refuse(&["config", "kind"], "without a `component`");
        aggregate::read_all(section, &key_names).map(Computes::BuiltIn)
    };
    let assigner = match (assigner?, &computes) {
        (
            Assigner::Sliding(windows),
            Some(Computes::Guest(Guest { role: Role::Aggregate { merges: false }, .. })),
        ) => Assigner::Sliding(windows.with_separate_panes()),
        (assigner, _) => assigner,
    };
    let key = keys::key_of(&key_names);
    let result = ResultShape { key_names, time_format: settings.time_format };
    Some(Kind::Window(Window { key, assigner, trigger, result, computes: computes?, reads: None }))
}

pub(super) fn read_trigger(
    section: &mut Section,
    settings: &Settings,
    draft: &mut Draft,
) -> Trigger {
    let time = section.choice("time", &TIMES).unwrap_or(settings.time);
    if time == Time::Ingestion && settings.time != Time::Ingestion {
        section.fault(
            "time",
            "ingestion time is stamped by the sources, so it is the whole job's",
            "move `time = \"ingestion\"` to the top of the file",
        );
    }
    let allowed_lateness = section.get("allowed_lateness", Reader::duration).unwrap_or_default();
    if time == Time::Processing && allowed_lateness > Duration::ZERO {
        section.refuse(&["allowed_lateness"], "in processing time, where no record is late");
    }
    draft.needs_watermarks = time != Time::Processing;
    let domain = if time == Time::Processing { Domain::Processing } else { Domain::Event };
    Trigger { domain, allowed_lateness, early: None }
}

pub(super) fn read_assigner(section: &mut Section) -> Option<Assigner> {
    let size = section.get("size", Reader::positive_duration);
    let slide = section.get("slide", Reader::positive_duration);
    let gap = section.get("gap", Reader::positive_duration);
    let offset = section.get("offset", Reader::signed_duration).unwrap_or_default();
    let zone = section.get("timezone", read_zone);
    let shapes =
        [("tumbling", Shape::Tumbling), ("sliding", Shape::Sliding), ("session", Shape::Session)];
    let shape = section.required_choice("window", &shapes)?;
    if shape == Shape::Session {
        section
            .require("gap", "\"30s\"")
            .refuse(&["size", "slide", "offset", "timezone"], "to session windows");
        return Some(Assigner::Session(SessionWindows { gap: gap? }));
    }
    section.require("size", "\"1m\"").refuse(&["gap"], "unless `window` is `session`");
    let slide = if shape == Shape::Sliding {
        section.require("slide", "\"10s\"");
        slide
    } else {
        section.refuse(&["slide"], "unless `window` is `sliding`");
        size
    };
    let (size, slide) = (size?, slide?);
    let overlap = (size.0 - 1) / slide.0 + 1;
    if overlap > MAX_WINDOWS_PER_RECORD {
        let least = Duration((size.0 - 1) / MAX_WINDOWS_PER_RECORD + 1);
        section.fault("slide", format!("each record would be in {overlap} windows, and the most is {MAX_WINDOWS_PER_RECORD}"), format!("slide by {least} or more, or shorten `size`"));
    }
    if zone.is_some() && [size, slide].iter().any(|length| length.0 % Duration::DAY.0 != 0) {
        section.fault(
            "timezone",
            "only windows of whole days follow a zone's calendar",
            "remove `timezone`; `offset` shifts shorter windows",
        );
    }
    let offset = Duration(offset.0.rem_euclid(slide.0));
    Some(Assigner::Sliding(SlidingWindows::new(size, slide, offset, zone)))
}
