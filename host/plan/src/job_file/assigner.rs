//! The keys that say which windows there are, in a `window` step and in a window join.

use plimsoll_operators::window::{CountWindows, CumulatingWindows, SessionWindows, SlidingWindows};
use plimsoll_time::Duration;

use crate::Assigner;
use crate::job_file::section::{Reader, Section};
use crate::job_file::timestamps::read_zone;
use crate::limits::MAX_WINDOWS_PER_RECORD;

const MAX_COUNT: usize = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Tumbling,
    Sliding,
    Session,
    Cumulate,
    Count,
    Global,
}

pub(super) const SHAPES: [(&str, Shape); 6] = [
    ("tumbling", Shape::Tumbling),
    ("sliding", Shape::Sliding),
    ("session", Shape::Session),
    ("cumulate", Shape::Cumulate),
    ("count", Shape::Count),
    ("global", Shape::Global),
];

/// Those whose windows are stretches of time.
pub(super) const SHAPES_IN_TIME: &[(&str, Shape)] = SHAPES.split_at(4).0;

/// `shape` is `None` if `window` has a fault.
pub(super) fn read(section: &mut Section, shape: Option<Shape>) -> Option<Assigner> {
    match shape {
        Some(Shape::Count) => read_count(section),
        Some(Shape::Global) => {
            section.refuse(
                &["size", "slide", "step", "gap", "offset", "timezone"],
                "to a global window",
            );
            Some(Assigner::Global)
        }
        _ => read_in_time(section, shape),
    }
}

fn read_count(section: &mut Section) -> Option<Assigner> {
    section
        .require("size", "100")
        .refuse(&["step", "gap", "offset", "timezone"], "to count windows");
    let size = section.count("size", MAX_COUNT, "a window", "records");
    let slide = section.count("slide", MAX_COUNT, "a slide", "records");
    let (size, slide) = (size?, slide.or(size)?);
    check_overlap(section, "slide", size as i64, slide as i64, |least| least.to_string());
    Some(Assigner::Count(CountWindows::new(size as u32, slide as u32)))
}

fn read_in_time(section: &mut Section, shape: Option<Shape>) -> Option<Assigner> {
    let [size, slide, step, gap] =
        ["size", "slide", "step", "gap"].map(|key| section.get(key, Reader::positive_duration));
    let offset = section.get("offset", Reader::signed_duration).unwrap_or_default();
    let zone = section.get("timezone", read_zone);
    let shape = shape?;
    if shape == Shape::Session {
        section
            .require("gap", "\"30s\"")
            .refuse(&["size", "slide", "step", "offset", "timezone"], "to session windows");
        return Some(Assigner::Session(SessionWindows { gap: gap? }));
    }
    section.require("size", "\"1m\"").refuse(&["gap"], "unless `window` is `session`");
    match shape {
        Shape::Cumulate => _ = section.require("step", "\"10s\""),
        _ => section.refuse(&["step"], "unless `window` is `cumulate`"),
    }
    let slide = if shape == Shape::Sliding {
        section.require("slide", "\"10s\"");
        slide
    } else {
        section.refuse(&["slide"], "unless `window` is `sliding` or `count`");
        size
    };
    let (size, slide) = (size?, slide?);
    let spell = |least| Duration(least).to_string();
    check_overlap(section, "slide", size.0, slide.0, spell);
    if zone.is_some() && [size, slide].iter().any(|length| length.0 % Duration::DAY.0 != 0) {
        section.fault(
            "timezone",
            "only windows of whole days follow a zone's calendar",
            "remove `timezone`; `offset` shifts shorter windows",
        );
    }
    let windows = SlidingWindows::new(size, slide, Duration(offset.0.rem_euclid(slide.0)), zone);
    if shape != Shape::Cumulate {
        return Some(Assigner::Sliding(windows));
    }
    let step = step?;
    if size.0 % step.0 != 0 {
        section.fault(
            "step",
            format!("`size` is {size}, which is no multiple of {step}"),
            "choose a step that divides the size",
        );
    }
    check_overlap(section, "step", size.0, step.0, spell);
    Some(Assigner::Cumulating(CumulatingWindows::new(windows, step).into()))
}

/// `key` names the `stride` from one window to the next.
fn check_overlap(
    section: &Section,
    key: &str,
    size: i64,
    stride: i64,
    spell: impl Fn(i64) -> String,
) {
    let overlap = (size - 1) / stride + 1;
    if overlap > MAX_WINDOWS_PER_RECORD {
        let least = spell((size - 1) / MAX_WINDOWS_PER_RECORD + 1);
        section.fault(
            key,
            format!("each record would be in {overlap} windows, and the most is {MAX_WINDOWS_PER_RECORD}"),
            format!("{key} by {least} or more, or shorten `size`"),
        );
    }
}
