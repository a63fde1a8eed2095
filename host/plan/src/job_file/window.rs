//! `type = "window"`, and the keys that a window join shares with it.

use plimsoll_batch::Port;
use plimsoll_operators::window::{BOUND_NAMES, ResultShape};
use plimsoll_time::{Domain, Duration, Trigger};

use crate::job_file::assigner::{self, SHAPES, Shape};
use crate::job_file::draft::{Draft, Reference};
use crate::job_file::section::{Reader, Section, Value};
use crate::job_file::settings::{Settings, TIMES, Time};
use crate::job_file::{aggregate, guest, keys, window_guest};
use crate::{Computes, Guest, Kind, Problem, Role, Window};

pub(super) const WINDOW_KEYS: [&str; 9] =
    ["window", "size", "slide", "step", "offset", "gap", "timezone", "allowed_lateness", "time"];

pub(super) fn read(section: &mut Section, settings: &Settings, draft: &mut Draft) -> Option<Kind> {
    draft.inputs = Reference::read_input(section);
    let key_names = keys::read_key_names(section, "key").unwrap_or_default();
    let shape = section.required_choice("window", &SHAPES);
    let assigner = assigner::read(section, shape);
    let has_bounds = !matches!(shape, Some(Shape::Count | Shape::Global));
    let trigger = if has_bounds {
        draft.know_outputs(&[("late", Port::LATE)]);
        read_trigger(section, settings, draft)
    } else {
        section.refuse(&["allowed_lateness", "time"], "to a window that has no bounds in time");
        Trigger { domain: Domain::Processing, allowed_lateness: Duration::ZERO, early: None }
    };
    if shape == Some(Shape::Count) {
        section.refuse(&["early", "trigger"], "to count windows");
    }
    if section.has("trigger") {
        section.refuse(&["early"], "when a `trigger` fires the windows");
    }
    let trigger_function =
        section.get("trigger", |reader, value| read_trigger_function(reader, value, settings));
    let trigger = Trigger { early: section.get("early", Reader::positive_duration), ..trigger };
    if let Some(name) =
        key_names.iter().find(|name| has_bounds && BOUND_NAMES.contains(&name.as_str()))
    {
        section.fault("key", format!("the result would have two fields called `{name}`"), "to combine the results of one window, leave `key` out and use a window of the same size");
    }
    let key = keys::key_of(&key_names);
    let result = ResultShape { key_names, bounds: has_bounds.then_some(settings.time_format) };
    let computes = if section.has("component") {
        section.refuse(&["aggregate"], "when a `component` computes the result");
        window_guest::read(section, assigner.as_ref(), settings).map(Computes::Guest)
    } else {
        section.refuse(&["function", "config", "kind"], "without a `component`");
        aggregate::read_all(section, &result).map(Computes::BuiltIn)
    };
    let (assigner, computes) = (assigner?, computes?);
    let assigner = match computes {
        Computes::Guest(Guest { role: Role::Aggregate { merges: false }, .. }) => {
            assigner.with_separate_panes()
        }
        _ => assigner,
    };
    Some(Kind::Window(Window {
        key,
        assigner,
        trigger,
        trigger_function,
        result,
        computes,
        reads: None,
    }))
}

fn read_trigger_function(reader: &Reader, value: Value, settings: &Settings) -> Option<Box<Guest>> {
    let Some(table) = value.get_ref().as_table() else {
        let remedy = "write `trigger = { component = \"trigger.wasm\" }`";
        return reader.report(value.span(), Problem::new("a trigger is a table", remedy));
    };
    let mut section = Section::new(reader, "`trigger`".into(), value.span(), table);
    section.require("component", "\"trigger.wasm\"");
    let guest = guest::read(&mut section, Role::Trigger, settings);
    section.finish();
    guest.map(Box::new)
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
