//! Whether a component fits its step.

use plimsoll_plan::{Guest, Problem, Role};

use crate::exports::Exports;
use crate::sandbox::BUILD_ADVICE;

/// Each kind's interface, what messages call it, and where a job file uses it.
pub(crate) const KINDS: [(&str, &str, &str); 7] = [
    ("extractor", "an extractor", "a step with `type = \"timestamps\"`"),
    ("mapper", "a map", "a step with `type = \"map\"`"),
    ("process", "a process function", "a step with `type = \"process\"`"),
    ("aggregate", "an aggregate function", "a step with `type = \"window\"`"),
    ("window-function", "a window function", "a step with `type = \"window\"`"),
    ("source", "a source function", "a source with `type = \"component\"`"),
    ("scalar", "a scalar function", "`[functions]` or `CREATE FUNCTION`"),
];

/// The role's name in `lifecycle.open`.
pub(crate) fn kind_of(role: &Role) -> &'static str {
    match role {
        Role::Extractor { .. } => "extractor",
        Role::Map => "mapper",
        Role::Process { .. } => "process",
        Role::Aggregate { .. } => "aggregate",
        Role::WindowFunction => "window-function",
        Role::Source => "source",
        Role::Scalar => "scalar",
    }
}

pub(crate) fn check_role(guest: &Guest, exports: &Exports) -> Result<(), Problem> {
    check_kind(guest, exports)?;
    let name = &guest.name;
    let lacks = |function: &str, interface: &str| {
        Err(Problem::new(
            format!("`{name}` lacks `{function}`, which this step's `watermarks` calls"),
            format!(
                "export the `{interface}` interface, or choose other watermarks; `ascending` and `bounded` need only the timestamp"
            ),
        ))
    };
    match guest.role {
        Role::Extractor { punctuated: true, .. } if exports.punctuated.is_none() => {
            lacks("check-and-get-next-watermark", "punctuated")
        }
        Role::Extractor { periodic: true, .. } if exports.periodic.is_none() => {
            lacks("get-current-watermark", "periodic")
        }
        Role::Process { two_inputs: false, .. } if exports.implemented.contains(&"two-input") => {
            Err(Problem::new(
                format!("`{name}` takes two inputs"),
                "give the step `left` and `right` in place of `input`",
            ))
        }
        _ => Ok(()),
    }
}

fn check_kind(guest: &Guest, exports: &Exports) -> Result<(), Problem> {
    let has = |kind: &str| exports.implemented.contains(&kind);
    let Some((_, wanted, _)) =
        KINDS.iter().find(|(kind, ..)| *kind == kind_of(&guest.role) && !has(kind))
    else {
        return Ok(());
    };
    let name = &guest.name;
    Err(match KINDS.iter().find(|(kind, ..)| has(kind)) {
        Some((_, actual, place)) => Problem::new(
            format!("`{name}` is {actual}, not {wanted}"),
            format!("use it in {place}, or name another component"),
        ),
        None => Problem::new(
            format!(
                "`{name}` is a component, but exports no kind of guest from `plimsoll:guest@1`"
            ),
            BUILD_ADVICE,
        ),
    })
}
