use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use trapline_sandbox::Framing;

use super::{Endpoint, Failure, Payload};

pub struct Stdout {
    begun: bool,
    /// Where standard output is redirected to one.
    file: Option<File>,
    needs_sync: bool,
}

impl Stdout {
    pub fn new() -> Self {
        let file = io::stdout().as_fd().try_clone_to_owned().ok().map(File::from);
        let file = file.filter(|file| file.metadata().is_ok_and(|found| found.is_file()));
        Self { begun: false, file, needs_sync: false }
    }
}

impl Endpoint for Stdout {
    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let mut out = io::stdout().lock();
        if !std::mem::replace(&mut self.begun, true) {
            out.write_all(&payload.framing().header)?;
        }
        self.needs_sync = self.file.is_some();
        for formatted in payload.formatted {
            out.write_all(&formatted.bytes).and_then(|()| out.flush())?;
            payload.delivered += 1;
        }
        if payload.durable {
            self.sync().inspect_err(|_| payload.delivered = 0)?;
        }
        Ok(())
    }

    fn needs_sync(&self) -> bool {
        self.needs_sync
    }

    fn sync(&mut self) -> io::Result<()> {
        let unsynced = self.file.as_ref().filter(|_| std::mem::take(&mut self.needs_sync));
        unsynced.map_or(Ok(()), File::sync_data)
    }

    fn close(&mut self, framing: &Framing) -> io::Result<()> {
        if std::mem::take(&mut self.begun) {
            io::stdout().write_all(&framing.footer)?;
            io::stdout().flush()?;
        }
        self.sync()
    }
}
