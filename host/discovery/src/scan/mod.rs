//! Tries credentials on addresses, at a steady rate.
//!
//! Call [`Scanner::handle_reply`] for each datagram, then [`Scanner::transmit`] until it gives
//! nothing, and again at [`Scanner::deadline`]. An address has one request in flight at a time.

mod conversation;
mod facts;
mod inspection;
mod logins;
mod probe;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::iter::Peekable;
use std::net::SocketAddr;
use std::sync::Arc;

use trapline_config::Credential;
use trapline_model::Oid;
use trapline_model::time::{MILLISECOND, Micros};

pub use self::facts::Facts;
use self::logins::Logins;
use self::probe::{Outcome, Probe};

/// Unused time that may be caught up at once, after the thread has waited for a core.
const BURST: Micros = 50 * MILLISECOND;
/// Bounds the memory. Only a rate times a timeout beyond this is held back by it.
const MAX_PROBES: usize = 200_000;

/// Gives the OIDs to look for on a device, by its system group.
pub type Signs<'a> = &'a dyn Fn(&Facts) -> Vec<Oid>;

pub struct ScanSettings<'a> {
    /// Each with the number of agents that are known to take it.
    pub credentials: Vec<(Arc<Credential>, u64)>,
    /// Requests a second.
    pub rate: u32,
    pub timeout: Micros,
    pub retries: u8,
    /// With none, the scan only finds out which credential works, and reads no more.
    pub inspect: Option<Signs<'a>>,
}

pub struct Target {
    pub address: SocketAddr,
    /// The position of the credential that has worked here before.
    pub preferred: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Its position.
    pub credential: usize,
    /// As in an `unreachable` record.
    pub reason: &'static str,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// With the position of the credential that worked.
    pub answered: Vec<(SocketAddr, usize, Facts)>,
    /// These speak SNMP, and take none of the credentials. The most telling refusal is first.
    pub refused: Vec<(SocketAddr, Vec<Refusal>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Addresses that get no more requests.
    pub done: u64,
    pub answered: u64,
    pub requests: u64,
}

pub struct Scanner<'a> {
    logins: Logins<'a>,
    targets: Peekable<Box<dyn Iterator<Item = Target> + 'a>>,
    probes: HashMap<SocketAddr, Probe>,
    /// Those with a request to send. They go before any new address.
    ready: VecDeque<SocketAddr>,
    /// One that is not its probe's deadline any more is passed over.
    timers: BinaryHeap<Reverse<(Micros, SocketAddr)>>,
    interval_nanos: i64,
    next_turn_nanos: i64,
    random: fastrand::Rng,
    findings: Findings,
    progress: Progress,
}

impl<'a> Scanner<'a> {
    /// No address may be among the targets twice.
    pub fn new(
        now: Micros,
        settings: ScanSettings<'a>,
        targets: impl Iterator<Item = Target> + 'a,
        random: fastrand::Rng,
    ) -> Self {
        let targets: Box<dyn Iterator<Item = Target> + 'a> = Box::new(targets);
        Self {
            interval_nanos: 1_000_000_000 / i64::from(settings.rate.max(1)),
            next_turn_nanos: now * 1000,
            logins: Logins::new(settings),
            targets: targets.peekable(),
            probes: HashMap::new(),
            ready: VecDeque::new(),
            timers: BinaryHeap::new(),
            random,
            findings: Findings::default(),
            progress: Progress::default(),
        }
    }

    pub fn handle_reply(&mut self, now: Micros, source: SocketAddr, datagram: &[u8]) {
        let Some(probe) = self.probes.get_mut(&source) else { return };
        if probe.handle_reply(now, datagram, &self.logins) {
            self.move_on(source);
        }
    }

    /// Appends the next request to `out`, and gives its address. `may_send` is asked last, so it
    /// can take a turn of a limit that others share.
    pub fn transmit(
        &mut self,
        now: Micros,
        may_send: impl FnOnce() -> bool,
        out: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        self.expire(now);
        if self.next_turn_nanos > now * 1000 || !self.has_request() || !may_send() {
            return None;
        }
        self.next_turn_nanos = self.next_turn_nanos.max((now - BURST) * 1000) + self.interval_nanos;
        let address = self.ready.pop_front().or_else(|| {
            let Target { address, preferred } = self.targets.next()?;
            self.probes.insert(address, Probe::new(preferred, self.random.u16(..), &self.logins));
            Some(address)
        })?;
        let deadline = self.probes.get_mut(&address)?.write(now, &self.logins, out);
        self.timers.push(Reverse((deadline, address)));
        self.progress.requests += 1;
        Some(address)
    }

    /// None once the scan has ended.
    pub fn deadline(&mut self) -> Option<Micros> {
        let turn = self.has_request().then_some((self.next_turn_nanos + 999) / 1000);
        let timer = self.timers.peek().filter(|_| !self.probes.is_empty());
        turn.into_iter().chain(timer.map(|&Reverse((time, _))| time)).min()
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// In order of address.
    pub fn finish(mut self) -> Findings {
        self.findings.answered.sort_by_key(|(address, ..)| *address);
        self.findings.refused.sort_by_key(|(address, _)| *address);
        self.findings
    }

    fn has_request(&mut self) -> bool {
        // A late reply can end a probe that was waiting for its turn.
        while self.ready.pop_front_if(|first| !self.probes.contains_key(first)).is_some() {}
        !self.ready.is_empty() || (self.probes.len() < MAX_PROBES && self.targets.peek().is_some())
    }

    fn expire(&mut self, now: Micros) {
        while let Some(&Reverse((time, address))) =
            self.timers.peek().filter(|next| next.0.0 <= now)
        {
            self.timers.pop();
            let probe = self.probes.get_mut(&address).filter(|probe| probe.deadline == Some(time));
            if let Some(probe) = probe {
                probe.handle_timeout(&self.logins);
                self.move_on(address);
            }
        }
    }

    fn move_on(&mut self, address: SocketAddr) {
        let Some(probe) = self.probes.get_mut(&address) else { return };
        let Some(outcome) = probe.take_outcome(&self.logins) else {
            return self.ready.extend(probe.deadline.take().map(|_| address));
        };
        self.probes.remove(&address);
        self.progress.done += 1;
        match outcome {
            Outcome::Silent => {}
            Outcome::Refused(refusals) => self.findings.refused.push((address, refusals)),
            Outcome::Answered(credential, facts) => {
                self.logins.note_success(credential);
                self.progress.answered += 1;
                self.findings.answered.push((address, credential, *facts));
            }
        }
    }
}
