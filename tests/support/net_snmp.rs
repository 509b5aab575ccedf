//! net-snmp's agent and trap sender, kept apart from the machine's own settings and state.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{
    COMMUNITY, DIAL, Finished, IF_OPER_STATUS, Process, V3User, Value, eventually, finish,
    free_port, listing,
};

pub(super) fn net_snmp(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin").env("MIBS", "");
    command.env("SNMPCONFPATH", folder).env("SNMP_PERSISTENT_DIR", folder.join("state"));
    command
}

/// Listens on one port of both 127.0.0.1 and ::1.
pub struct Snmpd {
    pub port: u16,
    process: Process,
    folder: TempDir,
}

impl Snmpd {
    pub fn start() -> Self {
        Self::with_config(&format!(
            "rocommunity {COMMUNITY} 127.0.0.1
            rocommunity6 {COMMUNITY} ::1
            rwcommunity setter 127.0.0.1
            sysLocation rack 7
            override -rw .{DIAL} integer 20
            override -rw .{IF_OPER_STATUS} integer 1"
        ))
    }

    pub fn with_config(config: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("test.conf"), format!("{config}\n")).unwrap();
        // Another process may take the port between its choice and its use.
        let (port, process) = (0..5)
            .map(|_| free_port())
            .find_map(|port| Some((port, Self::launch(folder.path(), port)?)))
            .expect("snmpd does not start");
        Self { port, process, folder }
    }

    fn launch(folder: &Path, port: u16) -> Option<Process> {
        let mut command = net_snmp("snmpd", folder);
        command.args(["-f", "-C", "-r", "-Le", "-I", "-smux", "-c"]).arg(folder.join("test.conf"));
        let mut process =
            Process::start(command.arg(format!("udp:127.0.0.1:{port},udp6:[::1]:{port}")));
        eventually(|| {
            (process.stderr().contains("NET-SNMP version") || process.has_ended()).then_some(())
        })?;
        if process.has_ended() {
            eprintln!("{}", process.stderr());
            return None;
        }
        Some(process)
    }

    pub fn stop(&mut self) {
        self.process.kill();
    }

    /// On the same port, with its values as they first were.
    pub fn restart(&mut self) {
        self.stop();
        self.process =
            Self::launch(self.folder.path(), self.port).expect("snmpd does not start again");
    }

    pub fn restart_with(&mut self, config: &str) {
        fs::write(self.folder.path().join("test.conf"), format!("{config}\n")).unwrap();
        self.restart();
    }

    pub fn set(&self, oid: &str, value: i64) {
        let address = format!("127.0.0.1:{}", self.port);
        let arguments = ["-v2c", "-c", "setter", &address, oid, "i", &value.to_string()];
        finish(net_snmp("snmpset", self.folder.path()).args(arguments)).success();
    }

    /// Its entry in a document, as the agent `box`.
    pub fn agent(&self) -> String {
        format!("[agents.box]\naddress = '127.0.0.1:{}'\ncredential = 'lab'\n", self.port)
    }
}

/// `snmptrap` and the other command-line clients, aimed at one address.
pub struct Client {
    to: String,
    community: String,
    /// With one, traps and informs are v3.
    user: Option<V3User>,
    options: Vec<String>,
    folder: TempDir,
}

impl Client {
    pub fn to(address: &str) -> Self {
        let transport = if address.starts_with('[') { "udp6" } else { "udp" };
        Self {
            to: format!("{transport}:{address}"),
            community: COMMUNITY.into(),
            user: None,
            options: Vec::new(),
            folder: TempDir::new().unwrap(),
        }
    }

    pub fn community(self, community: &str) -> Self {
        Self { community: community.into(), ..self }
    }

    pub fn user(self, user: &V3User) -> Self {
        Self { user: Some(user.clone()), ..self }
    }

    /// More flags. They override those that a method would give.
    pub fn options(mut self, options: &[&str]) -> Self {
        self.options.extend(options.iter().map(|&option| option.to_owned()));
        self
    }

    /// Who the sender of a v3 trap says it is.
    pub fn engine(self, number: u8, boots: u32, time: u32) -> Self {
        self.options(&["-e", &format!("80007ed905{number:02x}"), "-Z", &format!("{boots},{time}")])
    }

    /// With an uptime of 4711. Each varbind is an OID, snmptrap's letter for a type, and a value.
    #[track_caller]
    pub fn trap(&self, trap: &str, varbinds: &[[&str; 3]]) {
        self.run("snmptrap", &[], &[&["4711", trap], &*varbinds.concat()].concat()).success();
    }

    /// As a trap. It succeeds once it is acknowledged.
    pub fn inform(&self, trap: &str, varbinds: &[[&str; 3]]) -> Finished {
        self.run("snmpinform", &[], &[&["4711", trap], &*varbinds.concat()].concat())
    }

    pub fn v1_trap(&self, enterprise: &str, generic: &str, specific: &str, varbinds: &[[&str; 3]]) {
        let head = [enterprise, "127.0.0.1", generic, specific, "4711"];
        self.run("snmptrap", &["-v1"], &[&head, &*varbinds.concat()].concat()).success();
    }

    /// Takes a program such as `snmpwalk`, and gives what it prints.
    pub fn read(&self, program: &str, version: &str, oid: &str) -> String {
        self.run(program, &[version, "-On"], &[oid]).success()
    }

    /// What `snmpbulkwalk` finds: the `oid`, `type` and `value` of each, with all strings as bytes.
    pub fn walk(&self, root: &str) -> Vec<Value> {
        listing::parse(&self.run("snmpbulkwalk", &["-OnxteU", "-Cr64"], &[root]).success())
    }

    fn run(&self, program: &str, flags: &[&str], operands: &[&str]) -> Finished {
        let mut command = net_snmp(program, self.folder.path());
        match &self.user {
            Some(user) => command.arg("-v3").args(user.net_snmp_arguments()),
            None => command.args(["-v2c", "-c", &self.community]),
        };
        command.args(["-t10", "-r3"]).args(flags).args(&self.options);
        finish(command.args(["--", &self.to]).args(operands))
    }
}
