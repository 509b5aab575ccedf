//! Starts programs, and waits for what they do. No test depends on how fast that is.

pub mod alertmanager;
pub mod consumers;
pub mod daemon;
pub mod etcd;
pub mod fleet;
mod host;
pub mod identity;
mod listing;
mod net_snmp;
pub mod notifier;
mod process;
mod python;
pub mod receiver;
pub mod relay;
pub mod rsyslog;
pub mod snmptrapd;
pub mod streams;
mod users;

use std::net::UdpSocket;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use host::{Host, TOKEN, run_command};
pub use net_snmp::{Client, Snmpd};
pub use process::{Finished, Process, finish, run_under, trapline};
pub use python::{Snmpsim, pysnmp_agent, pysnmp_notify, repository, script};
pub use serde_json::{Value, json};
pub use users::{HASHES, V3User};

pub const SYS_DESCR: &str = "1.3.6.1.2.1.1.1.0";
pub const SYS_UP_TIME: &str = "1.3.6.1.2.1.1.3.0";
pub const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";
pub const SYS_LOCATION: &str = "1.3.6.1.2.1.1.6.0";
pub const IF_INDEX: &str = "1.3.6.1.2.1.2.2.1.1.1";
pub const IF_OPER_STATUS: &str = "1.3.6.1.2.1.2.2.1.8.1";
pub const LINK_DOWN: &str = "1.3.6.1.6.3.1.1.5.3";
pub const LINK_UP: &str = "1.3.6.1.6.3.1.1.5.4";
/// An integer of [`Snmpd`] that starts at 20, and that a test can set.
pub const DIAL: &str = "1.3.6.1.4.1.32473.9.1.0";
pub const MISSING: &str = "1.3.6.1.4.1.32473.9.2.0";

pub const COMMUNITY: &str = "c0mmunity-of-the-lab";

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// None if `probe` never gives anything.
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(found) = probe() {
            return Some(found);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    None
}

/// A UDP port of 127.0.0.1, for a peer that cannot choose one itself.
fn free_port() -> u16 {
    UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A certificate for 127.0.0.1, and its key.
pub fn self_signed(folder: &Path) -> [PathBuf; 2] {
    let [chain, key] = ["chain.pem", "key.pem"].map(|name| folder.join(name));
    let mut openssl = std::process::Command::new("openssl");
    openssl.args(["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]);
    openssl.args([
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-addext",
        "basicConstraints=CA:false",
    ]);
    finish(openssl.arg("-out").arg(&chain).arg("-keyout").arg(&key)).success();
    [chain, key]
}

/// One field of each record, as a JSON array.
pub fn column(records: &[Value], field: &str) -> Value {
    records.iter().map(|record| record[field].clone()).collect()
}

#[track_caller]
pub fn assert_has(record: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&record[field], value, "{field} of {record}");
    }
}

/// The whole lines of JSON in `text`.
pub fn parse_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}
