//! One running instance: its limits, and what went wrong when a call fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::component::{Instance, InstancePre};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};
use wasmtime_wasi::{WasiCtxView, WasiView};

use crate::bindings::{host, types};
use crate::error::Fault;
use crate::health::Health;
use crate::limits::Limits;
use crate::log::{Log, shorten};
use crate::wasi::Wasi;

/// How often running code is asked how long it has run. Rare enough for an idle host to stay idle.
pub(crate) const TICK: Duration = Duration::from_millis(20);

/// For calls that are not about one batch.
pub(crate) const SLOW_CALL_TIME: Duration = Duration::from_secs(5);

/// A call that goes through the whole state gets a second more for so many bytes of it.
const STATE_BYTES_PER_SECOND: u64 = 4 << 20;

const MAX_TABLE_ELEMENTS: usize = 100_000;
pub(crate) const MAX_MEMORIES: u32 = 4;

pub(crate) struct State {
    limits: Limits,
    log: Arc<Log>,
    memory_used: u64,
    out_of_memory: bool,
    ticks_left: u32,
    last_words: Option<String>,
    pub wasi: Wasi,
}

pub(crate) struct Guest {
    store: Store<State>,
    health: Arc<Health>,
}

impl Guest {
    pub fn start(
        pre: &InstancePre<State>,
        limits: Limits,
        log: Arc<Log>,
        health: Arc<Health>,
    ) -> Result<(Self, Instance), Fault> {
        let state = State {
            wasi: Wasi::new(&log),
            limits,
            log,
            memory_used: 0,
            out_of_memory: false,
            ticks_left: 0,
            last_words: None,
        };
        let mut store = Store::new(pre.engine(), state);
        store.limiter(|state| state);
        // A snapshot may be as large as the memory.
        store.set_hostcall_fuel(limits.memory.try_into().unwrap_or(usize::MAX));
        // Ticks are counted as the code meets them, so time spent waiting for a core is not charged.
        store.epoch_deadline_callback(|mut store| {
            let ticks_left = &mut store.data_mut().ticks_left;
            *ticks_left = ticks_left.checked_sub(1).ok_or(Trap::Interrupt)?;
            Ok(UpdateDeadline::Continue(1))
        });
        let mut guest = Self { store, health };
        let instance = guest.call_within(SLOW_CALL_TIME, |store| pre.instantiate(store))?;
        Ok((guest, instance))
    }

    pub fn limits(&self) -> Limits {
        self.store.data().limits
    }

    pub fn memory_used(&self) -> u64 {
        self.store.data().memory_used
    }

    /// For a call whose work grows with the whole state, and with the bytes that it is given.
    pub fn time_for_state(&self, given: usize) -> Duration {
        let bytes = self.memory_used() + given as u64;
        SLOW_CALL_TIME + Duration::from_secs(bytes / STATE_BYTES_PER_SECOND)
    }

    pub fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        self.call_within(self.limits().time, call)
    }

    /// A call whose cost is shown for each of its rows.
    pub fn call_on_rows<T>(
        &mut self,
        rows: usize,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        // What is returned is refused before the host has copied it, not after.
        let most = self.store.hostcall_fuel();
        self.store.set_hostcall_fuel(
            usize::try_from(self.limits().output).unwrap_or(usize::MAX).saturating_mul(2),
        );
        let began = Instant::now();
        let answer = self.call(call);
        self.health.note_work(rows, began.elapsed());
        self.store.set_hostcall_fuel(most);
        answer
    }

    pub fn call_within<T>(
        &mut self,
        time: Duration,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let time = time.max(self.limits().time);
        let state = self.store.data_mut();
        state.ticks_left =
            time.as_micros().div_ceil(TICK.as_micros()).try_into().unwrap_or(u32::MAX);
        state.out_of_memory = false;
        (state.last_words, _) = (None, state.wasi.take_errors());
        self.store.set_epoch_deadline(1);
        call(&mut self.store).map_err(|error| self.explain(&error, time))
    }

    fn explain(&mut self, error: &wasmtime::Error, time: Duration) -> Fault {
        let state = self.store.data_mut();
        let cause = error.root_cause().to_string();
        match (
            error.downcast_ref::<Trap>(),
            state.last_words.take().or_else(|| state.wasi.take_errors()),
        ) {
            (Some(Trap::Interrupt), _) => Fault::Time(time),
            (Some(Trap::StackOverflow), _) => Fault::Stack,
            _ if state.out_of_memory => Fault::Memory(state.limits.memory),
            (None, _) if cause.contains("fuel") => {
                Fault::Invalid(format!("more than its limit of {} bytes", state.limits.output))
            }
            (_, Some(words)) => Fault::Panic(words),
            // A Rust module's own stack lies at the bottom of its memory, and runs off the end.
            (Some(Trap::MemoryOutOfBounds), _) => {
                Fault::Trap("overflowed its stack, or used a bad pointer".into())
            }
            _ => Fault::Trap(shorten(cause)),
        }
    }
}

impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // A component may have several memories, which share the limit.
        let total = self.memory_used.saturating_add(desired.saturating_sub(current) as u64);
        self.out_of_memory = total > self.limits.memory;
        if !self.out_of_memory {
            self.memory_used = total;
        }
        Ok(!self.out_of_memory)
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        200
    }

    fn tables(&self) -> usize {
        20
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

impl types::Host for State {}

impl host::Host for State {
    fn log(&mut self, level: host::Level, message: String) {
        self.log.write(level, message);
    }

    fn last_words(&mut self, message: String) {
        self.last_words = Some(shorten(message));
    }
}
