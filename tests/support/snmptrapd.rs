//! net-snmp's trap receiver, which logs each notification on one line.

use std::fs;

use super::daemon::Daemon;
use super::eventually;
use super::net_snmp::net_snmp;

pub struct Snmptrapd(pub Daemon);

impl Snmptrapd {
    /// `config` says whose notifications it takes.
    pub fn start(config: &str) -> Self {
        Self(Daemon::start(
            |folder, port| {
                fs::write(folder.join("test.conf"), format!("{config}\n")).unwrap();
                let mut command = net_snmp("snmptrapd", folder);
                command.args(["-f", "-C", "-n", "-X", "-Le", "-On", "-F", r"got %P\t%v\n", "-c"]);
                command.arg(folder.join("test.conf")).arg(format!("udp:127.0.0.1:{port}"));
                command
            },
            |process, _| process.stderr().contains("NET-SNMP version"),
        ))
    }

    /// Those since its start: how each came, and then its varbinds.
    pub fn notifications(&self) -> Vec<Vec<String>> {
        let log = self.0.process.stderr();
        let lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let parts = |line: &str| line.split('\t').map(|part| part.trim().to_owned()).collect();
        lines.filter_map(|line| line.strip_prefix("got ")).map(parts).collect()
    }

    /// At least this many.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Vec<String>> {
        let found = eventually(|| Some(self.notifications()).filter(|found| found.len() >= count));
        found.unwrap_or_else(|| panic!("never {count}: {:#?}", self.notifications()))
    }
}
