//! Simulated devices on 192.0.2.0/24, joined to a scanner in memory.

#[path = "../../../../tests/support/identity.rs"]
mod identity;

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use trapline_config::{Config, Credential, SourceMethod};
use trapline_discovery::{AddressSet, Facts, Findings, ScanSettings, Scanner, Target};
use trapline_model::Oid;
use trapline_model::time::{MILLISECOND, Micros, micros};
use trapline_sim::{Addresses, Fleet, Model, Security};
use trapline_snmp::{CommunityMessage, Version};

pub use self::identity::recording;

/// The source `s` has the first five.
pub const CREDENTIALS: &str = "
    credentials.old = { version = '1', community = 'old' }
    credentials.rare = { version = '2c', community = 'rare' }
    credentials.usual = { version = '2c', community = 'usual' }
    credentials.lab = { version = '3', user = 'lab', auth = { protocol = 'md5', password = 'lab-secret' } }
    credentials.core = { version = '3', user = 'core', auth = { protocol = 'sha1', password = 'core-secret' }, privacy = { protocol = 'aes256c', password = 'core-secret' } }
    credentials.stranger = { version = '3', user = 'stranger' }
    credentials.other = { version = '3', user = 'lab', auth = { protocol = 'md5', password = 'other-secret' } }
";

pub fn with_source(keys: &str) -> Config {
    let credentials = "credentials = ['old', 'rare', 'usual', 'lab', 'core']";
    crate::config(&format!("{CREDENTIALS}[sources.s]\ntype = 'scan'\n{credentials}\n{keys}"))
}

pub fn ip(host: u8) -> IpAddr {
    [192, 0, 2, host].into()
}

struct Agent {
    fleet: Fleet,
    only_v1: bool,
}

#[derive(Default)]
pub struct Network {
    agents: HashMap<IpAddr, Vec<Agent>>,
    pub delays: HashMap<IpAddr, Micros>,
    /// In percent, each way.
    pub loss: u8,
    pub signs: Vec<Oid>,
    /// When and where each request went, with its community if it had one.
    pub requests: Vec<(Micros, IpAddr, Option<String>)>,
}

impl Network {
    /// All v3 agents have one engine id.
    pub fn add(&mut self, hosts: &[u8], credential: &Arc<Credential>, recording: &str) {
        let (model, security) = (
            Model::recorded(recording.as_bytes(), &Default::default).unwrap(),
            Security::new(credential, 1),
        );
        for &host in hosts {
            let fleet =
                Fleet::new(Addresses::new(Ipv4Addr::LOCALHOST, 1).unwrap(), &security, &model, 0);
            let only_v1 = matches!(**credential, Credential::V1 { .. });
            self.agents.entry(ip(host)).or_default().push(Agent { fleet, only_v1 });
        }
    }

    pub fn communities_sent_to(&self, host: u8) -> Vec<&str> {
        let requests = self.requests.iter().filter(|request| request.1 == ip(host));
        let mut communities = Vec::from_iter(requests.filter_map(|request| request.2.as_deref()));
        communities.dedup();
        communities
    }

    /// As the source `s` says.
    pub fn scan(&mut self, config: &Config) -> Findings {
        let source = &config.sources["s"];
        let SourceMethod::Scan(scan) = &source.method else { panic!() };
        let (addresses, signs) = (AddressSet::of(scan), self.signs.clone());
        let signs = |_: &Facts| signs.clone();
        let settings = ScanSettings {
            credentials: source
                .credentials
                .iter()
                .map(|name| (config.credentials[name].clone(), 0))
                .collect(),
            rate: source.rate,
            timeout: micros(source.timeout),
            retries: source.retries,
            inspect: Some(&signs),
        };
        let targets = addresses
            .iter()
            .map(|ip| Target { address: SocketAddr::new(ip, 161), preferred: None });
        let mut scanner = Scanner::new(0, settings, targets, fastrand::Rng::with_seed(1));
        let (mut now, mut replies, mut luck) = (0, BTreeMap::new(), fastrand::Rng::with_seed(2));
        loop {
            while let Some(due) =
                replies.first_entry().filter(|first| *first.key() <= (now, usize::MAX))
            {
                let (source, reply): (_, Vec<u8>) = due.remove();
                scanner.handle_reply(now, source, &reply);
            }
            let mut request = Vec::new();
            while let Some(to) = scanner.transmit(now, || true, &mut request) {
                let reply = self.answer(now, to.ip(), &std::mem::take(&mut request));
                if !reply.is_empty() && luck.u8(..100) >= self.loss && luck.u8(..100) >= self.loss {
                    let delay = self.delays.get(&to.ip()).copied().unwrap_or(MILLISECOND);
                    replies.insert((now + delay, self.requests.len()), (to, reply));
                }
            }
            let Some(deadline) = scanner.deadline() else { return scanner.finish() };
            now = replies.keys().next().map_or(deadline, |&(due, _)| deadline.min(due));
        }
    }

    fn answer(&mut self, now: Micros, to: IpAddr, request: &[u8]) -> Vec<u8> {
        let (message, mut reply) = (CommunityMessage::read(request).ok(), Vec::new());
        self.requests.push((now, to, message.map(|it| it.community.escape_ascii().to_string())));
        for Agent { fleet, only_v1 } in self.agents.get_mut(&to).into_iter().flatten() {
            if reply.is_empty()
                && (!*only_v1 || message.is_some_and(|it| it.version == Version::V1))
            {
                fleet.answer(now, Ipv4Addr::LOCALHOST.into(), request, &mut reply);
            }
        }
        reply
    }
}
