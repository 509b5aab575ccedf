//! The credentials of a scan, and which of them is the most likely.

use std::cmp::Reverse;
use std::sync::Arc;

use trapline_config::{self as config, Credential, Secret};
use trapline_model::time::Micros;
use trapline_snmp::Version;
use trapline_snmp::usm::User;

use super::{ScanSettings, Signs};

pub enum Login {
    User { user: Arc<User>, context: Box<str> },
    Community(Version, Secret),
}

/// What all probes share.
pub struct Logins<'a> {
    pub all: Vec<Login>,
    successes: Vec<u64>,
    /// For a v3 discovery, which names no user.
    pub nobody: Arc<User>,
    pub timeout: Micros,
    pub attempts: u8,
    pub inspect: Option<Signs<'a>>,
}

impl<'a> Logins<'a> {
    pub fn new(
        ScanSettings { credentials, timeout, retries, inspect, .. }: ScanSettings<'a>,
    ) -> Self {
        let login = |credential: &Credential| match credential {
            Credential::V1 { community } => Login::Community(Version::V1, community.clone()),
            Credential::V2c { community } => Login::Community(Version::V2c, community.clone()),
            Credential::V3(user) => {
                Login::User { user: User::new(user).into(), context: user.context.clone() }
            }
        };
        let nobody =
            config::User { name: "".into(), auth: None, privacy: None, context: "".into() };
        Self {
            all: credentials.iter().map(|(credential, _)| login(credential)).collect(),
            successes: credentials.iter().map(|(_, agents)| *agents).collect(),
            nobody: User::new(&nobody).into(),
            timeout,
            attempts: retries + 1,
            inspect,
        }
    }

    pub fn is_user(&self, credential: usize) -> bool {
        matches!(self.all[credential], Login::User { .. })
    }

    pub fn note_success(&mut self, credential: usize) {
        self.successes[credential] += 1;
    }

    /// v1 is last, since a device that also takes v2c gives its 64-bit counters only to that. Within
    /// a version, each has its first try before any has its second.
    pub fn next(&self, tries: &[u8], speaks_v3: bool, preferred: Option<usize>) -> Option<usize> {
        let ranked = self.all.iter().zip(tries).enumerate().filter_map(|(at, (login, &tries))| {
            let version = match login {
                Login::User { .. } => speaks_v3.then_some(0)?,
                Login::Community(Version::V2c, _) => 1,
                Login::Community(Version::V1, _) => 2,
            };
            let likelihood = Reverse((preferred == Some(at), self.successes[at]));
            (tries < self.attempts).then_some((version, tries, likelihood, at))
        });
        ranked.min().map(|(.., at)| at)
    }
}
