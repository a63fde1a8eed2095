//! Compiles a component in a process of its own, where its time and memory can be bounded.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use plimsoll_plan::{Guest, Problem, Size};
use plimsoll_sandbox::{Compiler, precompile, read_component};
use plimsoll_shares::lock;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, kill_process, set_parent_process_death_signal, setrlimit,
};

use crate::resources::TenantResources;

/// The child's name in a list of processes, by which it knows what it is. Its argument is its memory.
const CHILD_NAME: &str = "plimsoll: compiling";

/// The child's exit status if it has said what is wrong with the component.
const INVALID: u8 = 2;

const TIME_SLICE: Duration = Duration::from_millis(10);
const MAX_COMPLAINT_BYTES: u64 = 4096;

/// Bounds how many compilers run, and so the memory that they take together.
pub(crate) struct CompilerSlots {
    free: Mutex<usize>,
    freed: Condvar,
}

pub(crate) struct CompilerSlot<'a>(&'a CompilerSlots);

impl CompilerSlots {
    pub fn new(most: usize) -> Self {
        Self { free: Mutex::new(most), freed: Condvar::new() }
    }

    pub fn enter(&self) -> CompilerSlot<'_> {
        let free = self.freed.wait_while(lock(&self.free), |free| *free == 0);
        *free.unwrap_or_else(std::sync::PoisonError::into_inner) -= 1;
        CompilerSlot(self)
    }
}

impl Drop for CompilerSlot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}

/// Call this first. If this process is a host's compiler, it does that and returns its exit status.
pub fn compile_if_child() -> Option<u8> {
    let mut arguments = std::env::args_os();
    arguments.next().filter(|name| name == CHILD_NAME)?;
    Some(compile_as_child(arguments.next()?.to_str()?.parse().ok()?))
}

/// Compiles the component on standard input to standard output.
fn compile_as_child(max_memory: u64) -> u8 {
    let limit =
        |resource, most| setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    let confined = set_parent_process_death_signal(Some(Signal::KILL))
        .and_then(|()| limit(Resource::Core, 0))
        .and_then(|()| limit(Resource::Data, max_memory));
    let mut wasm = Vec::new();
    if confined.is_err() || io::stdin().read_to_end(&mut wasm).is_err() {
        return 1;
    }
    match precompile(&wasm) {
        Ok(code) => {
            io::stdout().write_all(&code).and_then(|()| io::stdout().flush()).map_or(1, |()| 0)
        }
        Err(complaint) => write!(io::stderr(), "{complaint}").map_or(1, |()| INVALID),
    }
}

/// The child runs only while this thread holds a CPU permit, so it uses the tenant's share of the cores.
pub(super) fn in_child(guest: &Guest, tenant: &TenantResources) -> Result<Vec<u8>, Problem> {
    let (name, settings, scratch) = (&guest.name, tenant.settings(), &tenant.shared.data.scratch());
    // This has plainer words for what is no component at all.
    read_component(name, &guest.path)?;
    let trouble = |error: io::Error| {
        Problem::new(format!("cannot compile `{name}`: {error}"), "tell the administrator")
    };
    let (mut code, mut complaint) = (
        tempfile::tempfile_in(scratch).map_err(trouble)?,
        tempfile::tempfile_in(scratch).map_err(trouble)?,
    );
    // This is the running program even if its file has been replaced, so the code will fit.
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0(CHILD_NAME)
        .arg(settings.max_compile_memory_bytes.to_string())
        .env_clear()
        .process_group(0);
    command.stdin(File::open(&guest.path).map_err(trouble)?);
    command
        .stdout(code.try_clone().map_err(trouble)?)
        .stderr(complaint.try_clone().map_err(trouble)?);
    let allowed = Duration::from_millis(settings.max_compile_time_ms);
    let status = command.spawn().and_then(|child| wait(child, allowed, tenant)).map_err(trouble)?;
    let too_much = |what: String| {
        Problem::new(
            format!("compiling `{name}` {what}"),
            "build it smaller, or ask the administrator to raise the ceiling",
        )
    };
    let mut bytes = Vec::new();
    match status.map(|status| status.code()) {
        Some(Some(0)) => code
            .rewind()
            .and_then(|()| code.read_to_end(&mut bytes))
            .map(|_| bytes)
            .map_err(trouble),
        Some(Some(status)) if status == i32::from(INVALID) => {
            complaint
                .rewind()
                .and_then(|()| complaint.take(MAX_COMPLAINT_BYTES).read_to_end(&mut bytes))
                .map_err(trouble)?;
            Err(Problem::new(
                format!("`{name}` {}", String::from_utf8_lossy(&bytes)),
                Compiler::REMEDY,
            ))
        }
        Some(_) => Err(too_much(format!(
            "failed, most likely at the tenant's memory ceiling for that of {}",
            Size(settings.max_compile_memory_bytes as usize)
        ))),
        None => Err(too_much(format!(
            "took longer than the tenant's ceiling of {}",
            plimsoll_runtime::Duration(settings.max_compile_time_ms as i64)
        ))),
    }
}

/// `None` if it has had `allowed`, and was killed.
fn wait(
    mut child: Child,
    allowed: Duration,
    tenant: &TenantResources,
) -> io::Result<Option<ExitStatus>> {
    let (pid, mut used) = (Pid::from_child(&child), Duration::ZERO);
    loop {
        let started = Instant::now();
        std::thread::sleep(TIME_SLICE.min(allowed));
        used += started.elapsed();
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        if used >= allowed || tenant.check_still_wanted().is_err() {
            return child.kill().and_then(|()| child.wait()).map(|_| None);
        }
        // It has not been waited for, so the id is still its own.
        kill_process(pid, Signal::STOP)?;
        plimsoll_shares::give_way();
        kill_process(pid, Signal::CONT)?;
    }
}
