//! `trapline demo`: a real collector and a few simulated devices, over real UDP.

mod story;
mod view;

use std::io::{self, IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use trapline_api::console_link;
use trapline_delivery::TailFilter;

use self::story::Story;
use self::view::Tone;
use crate::host::{Host, Settings};
use crate::signals;

const SAVINGS_INTERVAL: Duration = Duration::from_secs(4);
/// How soon it is noticed that the terminal or the devices have gone.
const END_CHECK: Duration = Duration::from_millis(100);
/// How long the last records get to reach the terminal.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// End after this long [default: run until Ctrl-C]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
}

pub fn run(Args { seconds }: Args) -> Result<()> {
    let termination = signals::termination()?;
    let folder = tempfile::Builder::new().prefix("trapline-demo-").tempdir();
    let folder =
        folder.context("cannot make a temporary folder; set TMPDIR to one that can be written")?;
    let free = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let data_dir = folder.path().into();
    let host = Host::start(Settings {
        data_dir,
        api: free,
        traps: vec![free],
        workers: 1,
        // They could make the names of its monitors ambiguous.
        system_mibs: false,
        ..Settings::default()
    })?;

    let screen = Arc::new(Screen::new());
    screen
        .show(Tone::Story, "A Trapline collector is watching three simulated switches, a router, a server and a UPS. Ctrl-C ends it.");
    let link = console_link(&host.api_url(), &trapline_store::admin_token(folder.path())?);
    screen.show(Tone::Story, &format!("Open its console: {link}"));
    screen.show(
        Tone::Plain,
        &view::introduction(host.api_address(), &std::env::current_exe()?, folder.path()),
    );

    // Nothing is sent on it. It closes when the tail has shown its last record.
    let (showing, shown) = channel::<()>();
    let records = screen.clone();
    let _tail = host.tail(TailFilter::default(), move |lines| {
        let _held = &showing;
        records.show_records(lines);
        true
    })?;

    let played = play(
        &host,
        &screen,
        &termination,
        seconds.map(|seconds| Duration::from_secs(seconds.into())),
    );
    let ledger = host.status().ledger;
    host.stop();
    let _ = shown.recv_timeout(DRAIN_TIMEOUT);
    played?;
    screen.show(Tone::Story, &format!("In all, {}.", view::savings(&ledger)));
    screen.error().take().map_or(Ok(()), |error| Err(error.into()))
}

fn play(
    host: &Host,
    screen: &Screen,
    termination: &Receiver<()>,
    length: Option<Duration>,
) -> Result<()> {
    let mut story = Story::new(host.trap_addresses()[0]).context("cannot start the devices")?;
    host.apply(story.document()?.as_bytes(), "demo")?;
    host.apply(include_bytes!("metrics.toml"), "demo")?;
    let (start, stop) = (Instant::now(), AtomicBool::new(false));
    let narrate =
        |device: &str, caption: &str| screen.show(Tone::Story, &format!("\n{device}: {caption}"));
    std::thread::scope(|scope| {
        let devices = scope.spawn(|| story.play(&stop, narrate));
        let mut last_savings = start;
        while termination.recv_timeout(END_CHECK) == Err(RecvTimeoutError::Timeout)
            && length.is_none_or(|length| start.elapsed() < length)
            && !devices.is_finished()
            && screen.error().is_none()
        {
            if last_savings.elapsed() >= SAVINGS_INTERVAL {
                last_savings = Instant::now();
                screen.show(
                    Tone::Aside,
                    &format!("So far, {}.", view::savings(&host.status().ledger)),
                );
            }
        }
        stop.store(true, Ordering::Relaxed);
        devices
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .context("the devices failed")
    })
}

/// Standard output, for several threads.
struct Screen {
    colour: bool,
    error: Mutex<Option<io::Error>>,
}

impl Screen {
    fn new() -> Self {
        let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { colour: io::stdout().is_terminal() && !unwanted, error: Mutex::default() }
    }

    fn show(&self, tone: Tone, text: &str) {
        let text = if self.colour { &view::paint(tone, text) } else { text };
        if let Err(error) = writeln!(io::stdout(), "{text}") {
            self.error().get_or_insert(error);
        }
    }

    fn show_records(&self, lines: &[u8]) {
        let is_for_metrics = |record: &serde_json::Value| {
            record["monitor"].as_str().is_some_and(|name| name.starts_with("metrics-"))
        };
        // A tail has each failed poll, also those that no filter has made news of.
        let is_news = |record: &serde_json::Value| {
            record["kind"] != "unreachable" || record["filter"].is_string()
        };
        let records = serde_json::Deserializer::from_slice(lines).into_iter().map_while(Result::ok);
        for record in records.filter(|record| is_news(record) && !is_for_metrics(record)) {
            let (tone, line) = view::record(&record);
            self.show(tone, &line);
        }
    }

    fn error(&self) -> MutexGuard<'_, Option<io::Error>> {
        self.error.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
