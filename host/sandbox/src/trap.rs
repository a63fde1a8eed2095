//! Says why a guest stopped.

use plimsoll_batch::Failure;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::call::Violation;
use crate::imports::message;

const MOST_FRAMES: usize = 6;

/// `panic` is what the guest reported before it trapped.
pub(crate) fn explain(error: &wasmtime::Error, panic: Option<String>) -> Failure {
    if let Some(violation) = error.downcast_ref::<Violation>() {
        return violation.into();
    }
    if let Some(panic) = panic {
        return Failure::Bad(format!("the guest panicked: {panic}"));
    }
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return Failure::Bad(format!("the guest exited with status {status}"));
    }
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => "the guest trapped: stack overflow".into(),
        // Rust and C keep a second stack at the start of memory, and overflow it by running off the edge.
        Some(Trap::MemoryOutOfBounds) => {
            "the guest trapped: stack overflow, or another access outside its memory".into()
        }
        Some(trap) => {
            format!("the guest trapped: {}", trap.to_string().trim_start_matches("wasm trap: "))
        }
        None if error.is::<WasmBacktrace>() => format!("the guest trapped: {}", error.root_cause()),
        None => format!("{error:#}"),
    };
    Failure::Bad(cause + &innermost_functions(error))
}

/// A line for each that the component has a name for.
fn innermost_functions(error: &wasmtime::Error) -> String {
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let mut names: Vec<_> = frames.iter().filter_map(|frame| frame.func_name()).collect();
    names.dedup();
    let lines = names
        .iter()
        .take(MOST_FRAMES)
        .map(|name| format!("\n  in {:#}", rustc_demangle::demangle(name)));
    message(&lines.collect::<String>())
}
