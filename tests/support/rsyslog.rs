//! Debian's rsyslog, which writes what it has parsed of each message as a line of JSON.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use super::daemon::Daemon;
use super::{Value, eventually, parse_lines, self_signed};

const PARSING: &str = r#"
module(load="mmpstrucdata")
template(name="parsed" type="list") {
    constant(value="{") property(outname="version" name="protocol-version" format="jsonf")
    constant(value=",") property(outname="facility" name="syslogfacility-text" format="jsonf")
    constant(value=",") property(outname="severity" name="syslogseverity-text" format="jsonf")
    constant(value=",") property(outname="time" name="timereported" dateFormat="rfc3339" format="jsonf")
    constant(value=",") property(outname="host" name="hostname" format="jsonf")
    constant(value=",") property(outname="app" name="app-name" format="jsonf")
    constant(value=",") property(outname="msgid" name="msgid" format="jsonf")
    constant(value=",") property(outname="text" name="msg" format="jsonf")
    constant(value=",\"data\":") property(name="$!all-json") constant(value="}\n")
}
ruleset(name="test") {
    action(type="mmpstrucdata" sd_name.lowercase="off")
    action(type="omfile" file="FOLDER/parsed.jsonl" template="parsed")
}
module(load="imudp")
input(type="imudp" address="127.0.0.1" port="PORT" ruleset="test")
"#;
const TCP: &str = r#"module(load="imtcp")"#;
/// It asks for a client's certificate, and trusts only its own.
const TLS: &str = r#"
global(defaultNetstreamDriverCAFile="FOLDER/chain.pem"
    defaultNetstreamDriverCertFile="FOLDER/chain.pem" defaultNetstreamDriverKeyFile="FOLDER/key.pem")
module(load="imtcp" StreamDriver.Name="gtls" StreamDriver.Mode="1" StreamDriver.AuthMode="x509/certvalid")
"#;
const LISTENER: &str = r#"input(type="imtcp" address="127.0.0.1" port="PORT" ruleset="test")"#;

pub struct Rsyslog {
    pub daemon: Daemon,
    transport: &'static str,
}

impl Rsyslog {
    /// Takes `udp`, `tcp` or `tls`.
    pub fn start(transport: &'static str) -> Self {
        let daemon = Daemon::start(
            |folder, port| {
                if transport == "tls" {
                    self_signed(folder);
                }
                let stream = if transport == "tls" { TLS } else { TCP };
                let config = [PARSING, stream, LISTENER, ""].join("\n");
                let config = config.replace("PORT", &port.to_string());
                let file = folder.join("rsyslog.conf");
                fs::write(&file, config.replace("FOLDER", folder.to_str().unwrap())).unwrap();
                let mut command = Command::new("/usr/sbin/rsyslogd");
                command.args(["-n", "-iNONE", "-f"]).arg(file);
                command
            },
            |_, port| TcpStream::connect(("127.0.0.1", port)).is_ok(),
        );
        Self { daemon, transport }
    }

    /// The output `out`, which sends here. More keys may follow.
    pub fn output(&self) -> String {
        let url = format!("{}://{}", self.transport, self.daemon.address());
        format!("[outputs.out]\ntype = 'syslog'\nalerts = false\nurl = '{url}'\n")
    }

    /// The keys for TLS with these names, each with its text.
    pub fn tls_keys(&self, names: &[&str]) -> String {
        let text = |name| self.daemon.read(if name == "key" { "key.pem" } else { "chain.pem" });
        names.iter().map(|&name| format!("{name} = '''{}'''\n", text(name))).collect()
    }

    pub fn messages(&self) -> Vec<Value> {
        parse_lines(&self.daemon.read("parsed.jsonl"))
    }

    /// At least this many.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Value> {
        let found = eventually(|| Some(self.messages()).filter(|found| found.len() >= count));
        found.unwrap_or_else(|| panic!("never {count}: {:#}", Value::from(self.messages())))
    }
}
