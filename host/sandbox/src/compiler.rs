//! The wasmtime engine, and the code that it has compiled.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use plimsoll_plan::Problem;
use plimsoll_shares::{Claim, Exceeded, Quota, lock};
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Engine, OptLevel, RegallocAlgorithm};

use crate::cache::Cache;
use crate::footprint::{Footprint, MAX_STACK_BYTES};
use crate::imports::{self, Host};

/// How often running guests are interrupted, to have their CPU time read and to give way.
const EPOCH: Duration = Duration::from_millis(10);

/// A component of this many bytes takes about a second.
const SLOW_TO_OPTIMISE: usize = 1 << 20;

/// A process needs only one, however many jobs it has.
pub struct Compiler {
    cache: Option<Cache>,
    is_quick: bool,
    /// Started by the first component, so that a job with none pays nothing.
    linker: OnceLock<Result<Linker<Host>, Problem>>,
    /// Compiled components by SHA-256, kept for as long as any job uses them.
    in_use: Mutex<HashMap<String, Weak<Compiled>>>,
}

pub(crate) struct Compiled {
    pub component: Component,
    /// An error if it imports what guests are not given.
    pub linked: wasmtime::Result<InstancePre<Host>>,
    pub footprint: Footprint,
    /// A claim on the memory of each tenant that uses the code.
    claims: Mutex<Vec<Weak<Claim>>>,
}

impl Compiled {
    /// Counts the code towards a tenant's memory, once for all of its jobs.
    pub fn claim_code(&self, memory: &Quota) -> Result<Arc<Claim>, Exceeded> {
        let mut claims = lock(&self.claims);
        claims.retain(|claim| claim.strong_count() > 0);
        let mut held = claims.iter().filter_map(Weak::upgrade);
        if let Some(claim) = held.find(|claim| claim.quota().is_same(memory)) {
            return Ok(claim);
        }
        let mut claim = memory.claim();
        claim.try_set(self.footprint.code as u64)?;
        let claim = Arc::new(claim);
        claims.push(Arc::downgrade(&claim));
        Ok(claim)
    }
}

/// Where a component's code comes from if it has not been compiled before.
pub(crate) enum Code<'a> {
    Wasm(&'a [u8]),
    /// It serves many drafts, so it is always optimised.
    Interpreter(&'a [u8]),
    /// It returns what [`precompile`] did, in a process that runs this same program.
    Precompiled(&'a dyn Fn() -> Result<Vec<u8>, Problem>),
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(MAX_STACK_BYTES)
        .concurrency_support(false)
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    config
}

/// Its message follows the component's name.
#[derive(Debug, thiserror::Error)]
#[error("is not a valid component: {0:#}")]
pub struct InvalidComponent(wasmtime::Error);

/// Compiles on this thread alone.
pub fn precompile(wasm: &[u8]) -> Result<Vec<u8>, InvalidComponent> {
    let engine = Engine::new(config().parallel_compilation(false));
    engine.and_then(|engine| engine.precompile_component(wasm)).map_err(InvalidComponent)
}

fn precompile_quickly(wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let mut config = config();
    config
        .cranelift_opt_level(OptLevel::None)
        .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    Engine::new(&config)?.precompile_component(wasm)
}

fn start() -> wasmtime::Result<Linker<Host>> {
    let engine = Engine::new(&config())?;
    let weak = engine.weak();
    std::thread::Builder::new().name("epoch".into()).spawn(move || {
        while weak.upgrade().inspect(Engine::increment_epoch).is_some() {
            std::thread::sleep(EPOCH);
        }
    })?;
    imports::linker(&engine)
}

impl Compiler {
    pub const REMEDY: &str = "it may be damaged or cut short: build or copy it again";

    /// Compiled code is kept in `cache_dir`, if it is usable.
    pub fn new(cache_dir: Option<PathBuf>) -> Self {
        let cache = cache_dir.map(Cache::new);
        Self { cache, is_quick: false, linker: OnceLock::new(), in_use: Mutex::default() }
    }

    /// It does not optimise a large component, unless that has been done before.
    pub(crate) fn quick(self) -> Self {
        Self { is_quick: true, ..self }
    }

    fn linker(&self) -> Result<&Linker<Host>, Problem> {
        let refused = |error| {
            Problem::new(
                format!("WebAssembly cannot run here: {error:#}"),
                "check this process's limits on memory and threads",
            )
        };
        self.linker.get_or_init(|| start().map_err(refused)).as_ref().map_err(Problem::clone)
    }

    /// No lock is held while it compiles, so one job's component does not hold up another's.
    pub(crate) fn get(
        &self,
        name: &str,
        digest: &str,
        code: Code,
    ) -> Result<Arc<Compiled>, Problem> {
        let in_use = || lock(&self.in_use);
        if let Some(compiled) = in_use().get(digest).and_then(Weak::upgrade) {
            return Ok(compiled);
        }
        let linker = self.linker()?;
        let invalid =
            |error| Problem::new(format!("`{name}` {}", InvalidComponent(error)), Self::REMEDY);
        let engine = linker.engine();
        let is_quick = matches!(code, Code::Wasm(wasm) if self.is_quick && wasm.len() > SLOW_TO_OPTIMISE)
            && self.cache.as_ref().is_none_or(|cache| !cache.has(engine, digest));
        #[allow(unsafe_code)]
        // SAFETY: the bytes are the unchanged output of `Engine::precompile_component`.
        let load = |code: Vec<u8>| unsafe { Component::deserialize(engine, code) };
        let compile = || {
            let component = match code {
                Code::Wasm(wasm) if is_quick => precompile_quickly(wasm).and_then(load),
                Code::Wasm(wasm) | Code::Interpreter(wasm) => Component::from_binary(engine, wasm),
                Code::Precompiled(get) => load(get()?),
            };
            component.map_err(invalid)
        };
        let component = match &self.cache {
            Some(cache) if is_quick => {
                cache.get_or_compile(engine, &format!("{digest}, quickly"), compile)
            }
            Some(cache) => cache.get_or_compile(engine, digest, compile),
            None => compile(),
        }?;
        let linked = linker.instantiate_pre(&component);
        let footprint = Footprint::of(&component).map_err(invalid)?;
        let claims = Mutex::default();
        let compiled = Arc::new(Compiled { component, linked, footprint, claims });
        let mut in_use = in_use();
        in_use.retain(|_, compiled| compiled.strong_count() > 0);
        in_use.insert(digest.into(), Arc::downgrade(&compiled));
        Ok(compiled)
    }
}
