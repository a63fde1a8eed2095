//! The components of one job.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use plimsoll_json::hex;
use plimsoll_plan::{Guest, LIBRARY_PREFIX, Problem, Size};
use plimsoll_shares::{Claim, Exceeded, Quota, lock};
use sha2::{Digest, Sha256};
use wasmtime::component::InstancePre;

use crate::batch::RecordType;
use crate::compiler::{Code, Compiled, Compiler};
use crate::imports::Host;
use crate::script;

pub const MAX_COMPONENT: Size = Size(256 << 20);

pub(crate) const BUILD_ADVICE: &str =
    "start from `plimsoll new`, or build it against the WIT that `plimsoll wit DIR` writes";

pub struct Sandbox {
    compiler: Arc<Compiler>,
    tenancy: Option<Arc<dyn Tenancy>>,
    /// A path is read once, so a job runs the component that was checked.
    loaded: Mutex<HashMap<PathBuf, Loaded>>,
    /// Of the guests that have been checked, by their descriptions.
    record_types: Mutex<HashMap<String, Arc<RecordType>>>,
}

struct Loaded {
    compiled: Arc<Compiled>,
    /// Of the whole file, with any script.
    digest: String,
    script: Option<Arc<str>>,
    _code: Arc<Claim>,
    _script: Claim,
}

/// What a host does for the guests of one tenant.
pub trait Tenancy: Send + Sync {
    /// The memory quota that all of the tenant's instances share.
    fn memory(&self) -> &Quota;

    /// The component's SHA-256, if the tenant has it.
    fn digest(&self, guest: &Guest) -> Result<String, Problem>;

    /// Runs [`precompile`](crate::precompile) on it, within the tenant's limits.
    fn precompile(&self, guest: &Guest) -> Result<Vec<u8>, Problem>;
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

impl Sandbox {
    /// Compiled code is kept in `cache_dir`, if it is usable.
    pub fn new(cache_dir: Option<PathBuf>) -> Self {
        Self::with(Compiler::new(cache_dir).into(), None)
    }

    /// For a run during development, which would rather start soon than run fast.
    pub fn quick(cache_dir: Option<PathBuf>) -> Self {
        Self::with(Compiler::new(cache_dir).quick().into(), None)
    }

    pub fn for_tenant(compiler: Arc<Compiler>, tenancy: Arc<dyn Tenancy>) -> Self {
        Self::with(compiler, Some(tenancy))
    }

    fn with(compiler: Arc<Compiler>, tenancy: Option<Arc<dyn Tenancy>>) -> Self {
        Self { compiler, tenancy, loaded: Mutex::default(), record_types: Mutex::default() }
    }

    pub(crate) fn note_record_type(&self, guest: &Guest, record_type: RecordType) {
        lock(&self.record_types).insert(format!("{guest:?}"), record_type.into());
    }

    pub(crate) fn record_type(&self, guest: &Guest) -> Arc<RecordType> {
        lock(&self.record_types).get(&format!("{guest:?}")).cloned().unwrap_or_default()
    }

    /// For a component that has been loaded.
    pub(crate) fn script(&self, guest: &Guest) -> Option<Arc<str>> {
        lock(&self.loaded).get(&guest.path)?.script.clone()
    }

    pub(crate) fn memory(&self) -> Quota {
        self.tenancy.as_ref().map(|tenancy| tenancy.memory().clone()).unwrap_or_default()
    }

    pub(crate) fn load(&self, guest: &Guest) -> Result<InstancePre<Host>, Problem> {
        let compiled = self.compiled(guest)?;
        compiled.linked.as_ref().cloned().map_err(|error| unlinkable(&guest.name, &compiled, error))
    }

    pub(crate) fn compiled(&self, guest: &Guest) -> Result<Arc<Compiled>, Problem> {
        let mut loaded = lock(&self.loaded);
        if let Some(known) = loaded.get(&guest.path) {
            return Ok(known.compiled.clone());
        }
        let uploaded = self.tenancy.as_ref().map(|tenancy| tenancy.digest(guest)).transpose()?;
        let wasm = match uploaded.is_none() || script::may_have_script(&guest.path) {
            true => read_component(&guest.name, &guest.path)?,
            false => Vec::new(),
        };
        let (digest, split) = (uploaded.unwrap_or_else(|| sha256(&wasm)), script::split(&wasm));
        let key = split.map_or_else(|| digest.clone(), |(interpreter, _)| sha256(interpreter));
        let compiled = match (&self.tenancy, split) {
            (Some(tenancy), _) => self.compiler.get(
                &guest.name,
                &key,
                Code::Precompiled(&|| tenancy.precompile(guest)),
            ),
            (None, Some((interpreter, _))) => {
                self.compiler.get(&guest.name, &key, Code::Interpreter(interpreter))
            }
            (None, None) => self.compiler.get(&guest.name, &key, Code::Wasm(&wasm)),
        }?;
        let does_not_fit = |exceeded| {
            Problem::new(
                format!("the code of `{}` does not fit: {exceeded}", guest.name),
                Exceeded::REMEDY,
            )
        };
        let (script, mut claim) = (split.map(|(_, script)| script), self.memory().claim());
        claim.try_set(script.map_or(0, str::len) as u64).map_err(does_not_fit)?;
        let (_code, script) =
            (compiled.claim_code(&self.memory()).map_err(does_not_fit)?, script.map(Arc::from));
        loaded.insert(
            guest.path.clone(),
            Loaded { compiled: compiled.clone(), digest, script, _code, _script: claim },
        );
        Ok(compiled)
    }

    /// The SHA-256 of a component that has been loaded.
    pub fn digest(&self, guest: &Guest) -> Option<String> {
        let loaded = lock(&self.loaded);
        loaded.get(&guest.path).map(|known| known.digest.clone())
    }
}

/// `name` is what messages call it.
pub fn read_component(name: &str, path: &Path) -> Result<Vec<u8>, Problem> {
    let mut wasm = Vec::new();
    let read = |_| File::open(path)?.take(MAX_COMPONENT.0 as u64 + 1).read_to_end(&mut wasm);
    // Opening a pipe would wait for a writer.
    let is_file = |metadata: std::fs::Metadata| {
        metadata.is_file().then_some(()).ok_or(std::io::Error::other("it is not a file"))
    };
    path.metadata().and_then(is_file).and_then(read).map_err(|error| {
        if name.starts_with(LIBRARY_PREFIX) {
            return Problem::new(
                format!("`{name}` is in a host's library, which only the host's jobs can use"),
                "deploy the job with `plimsoll deploy`, or name the component's file here",
            );
        }
        Problem::new(
            format!("cannot read `{name}`: {error}"),
            "build it first, with `plimsoll build`; its path is relative to the job file",
        )
    })?;
    match wasm[..] {
        _ if wasm.len() > MAX_COMPONENT.0 => Err(Problem::new(
            format!("`{name}` is larger than {MAX_COMPONENT}"),
            "build it without debug information",
        )),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => Err(Problem::new(
            format!("`{name}` is a core WebAssembly module, not a component"),
            "build for the target `wasm32-wasip2`, or wrap the module with `wasm-tools component new`",
        )),
        [0, b'a', b's', b'm', ..] => Ok(wasm),
        _ => Err(Problem::new(
            format!("`{name}` is not WebAssembly"),
            "name the .wasm file that the build makes, not its source",
        )),
    }
}

fn is_offered(import: &str) -> bool {
    let wasi = ["cli", "clocks", "filesystem", "io", "random", "sockets"];
    match import.split_once('/').and_then(|(package, _)| package.split_once(':')) {
        Some(("plimsoll", "guest")) => import.contains("@1."),
        Some(("wasi", package)) => wasi.contains(&package) && import.contains("@0.2."),
        _ => false,
    }
}

fn unlinkable(
    name: &str,
    Compiled { component, .. }: &Compiled,
    error: &wasmtime::Error,
) -> Problem {
    let shape = component.component_type();
    let mut imports = shape.imports(component.engine()).map(|(import, _)| import);
    let cause = match imports.find(|import| !is_offered(import)) {
        Some(import) => {
            format!("`{name}` imports `{}`, which guests are not given", import.escape_debug())
        }
        None => format!("`{name}` needs something that guests are not given: {error:#}"),
    };
    Problem::new(
        cause,
        "remove the code or the dependency that uses it; a guest may import only `plimsoll:guest@1` and what a WASI 0.2 command does",
    )
}
