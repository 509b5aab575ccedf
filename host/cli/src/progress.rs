//! A line on the terminal while long work goes on.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Work that ends sooner shows nothing.
const INTERVAL: Duration = Duration::from_millis(500);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Dropping it takes the line away.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// `doing` is asked again and again. Scripts, whose standard error is no terminal, see nothing.
    pub fn show(doing: impl Fn() -> String + Send + 'static) -> Self {
        let ((working, ended), began) = (channel(), Instant::now());
        let draw = move || {
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = write!(
                    io::stderr(),
                    "{CLEAR_LINE}{} ({} s)",
                    doing(),
                    began.elapsed().as_secs()
                );
            }
            if began.elapsed() >= INTERVAL {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        };
        let thread =
            io::stderr().is_terminal().then(|| std::thread::Builder::new().spawn(draw).ok());
        Self(thread.flatten().map(|thread| (working, thread)))
    }

    /// Shows what the function was last given.
    pub fn told() -> (Self, impl Fn(String)) {
        let latest = Arc::new(Mutex::new(String::new()));
        let shown = latest.clone();
        let progress =
            Self::show(move || shown.lock().map(|text| text.clone()).unwrap_or_default());
        (progress, move |text| drop(latest.lock().map(|mut latest| *latest = text)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((working, thread)) = self.0.take() {
            drop(working);
            let _ = thread.join();
        }
    }
}
