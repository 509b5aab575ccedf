//! A server on loopback that a test can stop, and start again on the same port.

use std::net::{TcpListener, UdpSocket};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{Process, eventually};

pub struct Daemon {
    pub port: u16,
    pub process: Process,
    pub folder: TempDir,
    command: Command,
    is_ready: fn(&Process, u16) -> bool,
}

impl Daemon {
    /// `command` gets a folder of its own, and a port that is free for both TCP and UDP.
    pub fn start(
        command: impl Fn(&Path, u16) -> Command,
        is_ready: fn(&Process, u16) -> bool,
    ) -> Self {
        // Below the ports that the system hands out, so that none takes it during an outage.
        let ports = std::iter::repeat_with(|| fastrand::u16(12_000..32_000));
        let is_free = |&port: &u16| {
            TcpListener::bind(("127.0.0.1", port)).is_ok()
                && UdpSocket::bind(("127.0.0.1", port)).is_ok()
        };
        let started = ports.filter(is_free).take(3).find_map(|port| {
            let folder = TempDir::new().unwrap();
            let mut command = command(folder.path(), port);
            let process = launch(&mut command, port, is_ready)?;
            Some(Self { port, process, folder, command, is_ready })
        });
        started.expect("the server does not start")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn stop(&mut self) {
        self.process.kill();
    }

    pub fn restart(&mut self) {
        self.stop();
        let process = launch(&mut self.command, self.port, self.is_ready);
        self.process = process.expect("the server does not start again");
    }

    /// A file in its folder, so far.
    pub fn read(&self, name: &str) -> String {
        let bytes = std::fs::read(self.folder.path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into()
    }
}

fn launch(
    command: &mut Command,
    port: u16,
    is_ready: fn(&Process, u16) -> bool,
) -> Option<Process> {
    let mut process = Process::start(command);
    eventually(|| (process.has_ended() || is_ready(&process, port)).then_some(()))?;
    if process.has_ended() {
        eprintln!("{}", process.stderr());
        return None;
    }
    Some(process)
}
