//! Debian's Alertmanager, alone and on loopback, with a receiver that notifies nobody.

use std::fs;
use std::process::Command;

use super::daemon::Daemon;
use super::{Value, eventually};

const CONFIG: &str = "route: { receiver: nobody }\nreceivers: [{ name: nobody }]\n";

pub struct Alertmanager(pub Daemon);

fn firing_at(port: u16) -> Option<Vec<Value>> {
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let reply = client.get(format!("http://127.0.0.1:{port}/api/v2/alerts")).call();
    reply.ok()?.body_mut().read_json().ok()
}

impl Alertmanager {
    pub fn start() -> Self {
        Self(Daemon::start(
            |folder, port| {
                fs::write(folder.join("alertmanager.yml"), CONFIG).unwrap();
                let mut command = Command::new("prometheus-alertmanager");
                command.current_dir(folder).arg(format!("--web.listen-address=127.0.0.1:{port}"));
                command.args(["--config.file=alertmanager.yml", "--storage.path=data"]);
                command.arg("--cluster.listen-address=");
                command
            },
            |_, port| firing_at(port).is_some(),
        ))
    }

    /// The output `pager`, which sends here. More keys may follow.
    pub fn output(&self) -> String {
        format!("[outputs.pager]\ntype = 'alertmanager'\nurl = 'http://{}'\n", self.0.address())
    }

    /// The alerts that fire.
    pub fn firing(&self) -> Vec<Value> {
        firing_at(self.0.port).unwrap()
    }

    #[track_caller]
    pub fn wait_until(&self, ready: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let found = eventually(|| Some(self.firing()).filter(|alerts| ready(alerts)));
        found.unwrap_or_else(|| panic!("it never got there: {:#}", Value::from(self.firing())))
    }

    /// Exactly this many.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Value> {
        self.wait_until(|alerts| alerts.len() == count)
    }
}
