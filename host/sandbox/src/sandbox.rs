//! The compiler, and the modules that come with the host.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::Either;
use crate::cache::CodeCache;
use crate::demand::{CapacityError, Demand};
use crate::error::LoadError;
use crate::guest::{State, TICK};
use crate::limits::Limits;
use crate::module::{Module, World};
use crate::{capacity, interface, wasi};

const BUILTINS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

pub struct Sandbox {
    linker: Linker<State>,
    cache: Option<CodeCache>,
    builtins: Mutex<HashMap<&'static str, Arc<Module>>>,
    workers: usize,
}

impl Sandbox {
    /// Compiled code is kept in `cache_dir`, if there is one.
    pub fn new(cache_dir: Option<&Path>) -> Result<Self, LoadError> {
        let failed = |error: wasmtime::Error| LoadError::Setup(format!("{error:#}"));
        let cache = cache_dir.map(CodeCache::open).transpose().map_err(failed)?;
        let linker = linker(cache.as_ref()).map_err(failed)?;
        Ok(Self { linker, cache, builtins: Mutex::default(), workers: 1 })
    }

    /// Says how many threads run filters.
    pub fn with_workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Refuses a change that needs more instances than the kernel allows, and more than before.
    pub fn check_capacity(&self, before: &Demand, after: &Demand) -> Result<(), CapacityError> {
        after.check(before, self.workers as u64)
    }

    pub fn builtin_names() -> impl Iterator<Item = &'static str> {
        BUILTINS.iter().map(|&(name, _)| name)
    }

    pub fn builtin_bytes(name: &str) -> Option<&'static [u8]> {
        BUILTINS.iter().find(|&&(known, _)| known == name).map(|&(_, bytes)| bytes)
    }

    /// Compiled at first use.
    pub fn builtin(&self, name: &str) -> Option<Result<Arc<Module>, LoadError>> {
        let &(name, bytes) = BUILTINS.iter().find(|&&(known, _)| known == name)?;
        let mut compiled = self.builtins.lock();
        if let Some(module) = compiled.get(name) {
            return Some(Ok(module.clone()));
        }
        let limits = |world| match world {
            World::Filter => Limits::of_builtin_filter(),
            World::Formatter => Limits::default(),
        };
        Some(
            self.compile(name, bytes, limits)
                .inspect(|module| drop(compiled.insert(name, module.clone()))),
        )
    }

    /// Compiles and checks a component. This takes up to seconds: keep it off the hot path.
    pub fn load(&self, name: &str, bytes: &[u8], limits: Limits) -> Result<Arc<Module>, LoadError> {
        self.compile(name, bytes, |_| limits)
    }

    fn compile(
        &self,
        name: &str,
        bytes: &[u8],
        limits: impl FnOnce(World) -> Limits,
    ) -> Result<Arc<Module>, LoadError> {
        interface::check_header(bytes)?;
        let component = Component::from_binary(self.linker.engine(), bytes)
            .map_err(|error| LoadError::NotComponent(error.root_cause().to_string()))?;
        self.cache.iter().for_each(CodeCache::add_checksums);
        interface::check_exports(&component)?;
        let pre = self
            .linker
            .instantiate_pre(&component)
            .map_err(|error| LoadError::Import(error.to_string()))?;
        Module::new(name, pre, limits).map(Arc::new)
    }
}

fn linker(cache: Option<&CodeCache>) -> wasmtime::Result<Linker<State>> {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None);
    config.memory_reservation(capacity::RESERVATION).memory_guard_size(capacity::GUARD);
    config.cache(cache.map(|code| code.cache.clone()));
    let engine = Engine::new(&config)?;
    let watched = engine.weak();
    std::thread::Builder::new().name("sandbox-clock".into()).spawn(move || {
        while watched.upgrade().inspect(Engine::increment_epoch).is_some() {
            std::thread::sleep(TICK);
        }
    })?;
    let mut linker = Linker::new(&engine);
    wasi::add_to_linker(&mut linker, |state: &mut State| &mut state.wasi)?;
    Either::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}
