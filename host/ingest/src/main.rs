//! Archives a stream in HDF5 files.
//!
//! HDF5 promises nothing of a file that was open in a crash. So each batch first goes, as it came,
//! to a [journal], and is acknowledged once that is synced. After a crash, the open file is built
//! again from the journal. A file gets the name `*.h5` only when it is closed and synced.

mod archive;
mod file;
mod journal;
mod progress;
mod seen;
mod settings;
mod source;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use trapline_model::terminal::printable;

use crate::archive::Archive;
use crate::progress::Progress;
use crate::settings::Settings;
use crate::source::{Shipment, Source};

/// With glibc's, the memory of each batch goes back to the kernel, and has to be cleared again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How often an idle archive looks at the clock.
const TICK: Duration = Duration::from_millis(200);

fn main() -> ExitCode {
    let settings = Settings::parse();
    let log = tracing_subscriber::fmt().with_writer(io::stderr).log_internal_errors(false);
    log.with_target(false).init();
    let Err(error) = run(settings) else { return ExitCode::SUCCESS };
    // If even this cannot be written, the exit code still tells.
    let _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
    ExitCode::FAILURE
}

fn run(settings: Settings) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut sources = Source::all(&settings)?;
    let archive = Archive::open(&settings.dir, &settings.stream, settings.rules())
        .with_context(|| format!("cannot archive in {}", settings.dir.display()))?;
    sources
        .iter_mut()
        .for_each(|source| source.subscription.client = Some(archive.client().into()));

    // Each source has one shipment under way at most, which bounds the channel.
    let (shipments, arrivals) = mpsc::channel();
    let mut following = JoinSet::new();
    for source in sources {
        following.spawn(source.follow(shipments.clone()));
    }
    drop(shipments);
    let settings = Arc::new(settings);
    let mut archiving = runtime.spawn_blocking(move || {
        keep(archive, &arrivals, Progress::new(settings.report_every)).with_context(|| {
            format!(
                "stopped archiving in {}; all that was acknowledged is kept in its files and its journal, and the next start goes on from there",
                settings.dir.display()
            )
        })
    });
    runtime.block_on(async {
        let refusal = tokio::select! {
            archived = &mut archiving => return archived?,
            Some(Ok(Err(refusal))) = following.join_next() => Err(refusal),
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
        following.shutdown().await;
        archiving.await??;
        refusal
    })
}

/// Until no source is left.
fn keep(mut archive: Archive, arrivals: &Receiver<Shipment>, mut progress: Progress) -> Result<()> {
    loop {
        match arrivals.recv_timeout(TICK) {
            Ok(Shipment { source, messages, answer }) => match archive.decode(source, messages) {
                Ok(decoded) => {
                    let secured = archive.secure(decoded)?;
                    // The host prepares the next batch while this one is compressed.
                    let _ = answer.send(Ok(secured.note.batch));
                    let backlog = secured.note.backlog;
                    progress.count(source, archive.append(secured)?, backlog);
                }
                Err(error) => _ = answer.send(Err(error)),
            },
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return archive.roll(),
        }
        if archive.is_due(Instant::now()) {
            archive.roll()?;
        }
        progress.report();
    }
}
