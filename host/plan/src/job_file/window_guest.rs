//! A window's `component`: an aggregate function or a window function, whichever it exports.

use crate::job_file::guest;
use crate::job_file::section::Section;
use crate::job_file::settings::Settings;
use crate::{Assigner, Guest, Role};

const AGGREGATE: &str = "aggregate";
const WINDOW_FUNCTION: &str = "window-function";

pub(super) fn read(
    section: &mut Section,
    assigner: Option<&Assigner>,
    settings: &Settings,
) -> Option<Guest> {
    let reader = section.reader;
    let chosen = section.choice("kind", &[("aggregate", AGGREGATE), ("window", WINDOW_FUNCTION)]);
    let mut guest = guest::read_unchecked(section, Role::WindowFunction)?;
    let interfaces = reader.surroundings.guest_interfaces(&guest, &settings.limits);
    let interfaces = reader.accept(section.span_of("component"), interfaces)?;
    let has = |interface| interfaces.contains(&interface);
    let name = &guest.name;
    if has(AGGREGATE) && has(WINDOW_FUNCTION) && !section.has("kind") {
        section.fault(
            "component",
            format!("`{name}` is both an aggregate function and a window function"),
            "choose with `kind = \"aggregate\"` or `kind = \"window\"`",
        );
        return None;
    }
    if chosen.map_or(has(AGGREGATE), |chosen| chosen == AGGREGATE) {
        guest.role = Role::Aggregate { merges: has("merger") };
        if has(AGGREGATE) && !has("merger") && matches!(assigner, Some(Assigner::Session(_))) {
            section.fault(
                "component",
                format!("`{name}` lacks `merge`, which is called when a record joins two sessions"),
                "give the aggregate function a `merge`, or use tumbling or sliding windows",
            );
        }
    }
    guest::check(section, guest, settings)
}
