//! WASI with nothing in it, for the languages whose runtimes import it.
//!
//! There are no files, sockets, arguments or variables. Clocks and random numbers work, and what
//! a module prints goes to its log.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::host::Level;
use crate::log::{Log, MAX_LINE_BYTES};

const MAX_HANDLES: usize = 1_000;
const MAX_RANDOM_BYTES: u64 = 64 << 10;

pub(crate) struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    errors: Printer,
}

impl Wasi {
    pub fn new(log: &Arc<Log>) -> Self {
        let printer = |level| Printer { log: log.clone(), level, text: Arc::default() };
        let (errors, mut table) = (printer(Level::Warn), ResourceTable::new());
        table.set_max_capacity(MAX_HANDLES);
        let context = WasiCtx::builder()
            .stdout(printer(Level::Info))
            .stderr(errors.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        Self { context, table, errors }
    }

    /// The end of what went to standard error since this was last asked, such as a traceback.
    pub fn take_errors(&self) -> Option<String> {
        let recent = std::mem::take(&mut self.errors.text.lock().recent);
        Some(String::from_utf8_lossy(&recent).trim().to_owned()).filter(|text| !text.is_empty())
    }
}

pub(crate) fn add_to_linker<T: WasiView + 'static>(
    linker: &mut Linker<T>,
    wasi: fn(&mut T) -> &mut Wasi,
) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<Wasi>>(linker.allow_shadowing(true), wasi)
}

impl WasiView for Wasi {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.context, table: &mut self.table }
    }
}

/// The time limit is checked only in running code, so a module must have nothing to wait for.
impl monotonic_clock::Host for Wasi {
    fn now(&mut self) -> wasmtime::Result<u64> {
        monotonic_clock::Host::now(&mut self.clocks())
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        monotonic_clock::Host::resolution(&mut self.clocks())
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_duration(when)
    }

    fn subscribe_duration(&mut self, _: u64) -> wasmtime::Result<Resource<DynPollable>> {
        wasmtime::bail!("a module may not sleep; a filter can ask to be woken instead")
    }
}

#[derive(Clone)]
struct Printer {
    log: Arc<Log>,
    level: Level,
    text: Arc<Mutex<Printed>>,
}

#[derive(Default)]
struct Printed {
    line: Vec<u8>,
    recent: Vec<u8>,
}

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        // For later versions of WASI, which are not linked.
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let Printed { line, recent } = &mut *self.text.lock();
        recent.extend_from_slice(&bytes[bytes.len().saturating_sub(MAX_LINE_BYTES)..]);
        recent.drain(..recent.len().saturating_sub(MAX_LINE_BYTES));
        // More than may be written at once is not read, so that this call stays short.
        for piece in
            bytes[..bytes.len().min(4 * MAX_LINE_BYTES)].split_inclusive(|&byte| byte == b'\n')
        {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") || line.len() >= MAX_LINE_BYTES {
                self.log.write(self.level, String::from_utf8_lossy(line).trim_end().into());
                line.clear();
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(4 * MAX_LINE_BYTES)
    }
}
