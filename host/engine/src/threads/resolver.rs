//! Looks host names up, and again from time to time. The system's resolver blocks, so a few
//! threads share the work, and one slow name holds up only one of them.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::shared::Shared;

const THREADS: usize = 8;
const REFRESH: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Resolver {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Names that were never looked up have no time, and so come first.
    due: BTreeSet<(Option<Instant>, Box<str>)>,
    /// The time under which each name stands, or last stood, in `due`.
    watched: HashMap<Box<str>, Option<Instant>>,
    threads: usize,
    stopping: bool,
}

impl State {
    fn schedule(&mut self, host: Box<str>, time: Option<Instant>) {
        if let Some(old) = self.watched.insert(host.clone(), time) {
            self.due.remove(&(old, host.clone()));
        }
        self.due.insert((time, host));
    }
}

impl Resolver {
    /// The name is watched for as long as the directory has an agent that uses it.
    pub fn watch(self: &Arc<Self>, host: &str, shared: &Arc<Shared>) -> io::Result<()> {
        let mut state = self.state.lock();
        state.schedule(host.into(), None);
        self.changed.notify_one();
        if state.threads < THREADS.min(state.watched.len()) {
            let (resolver, shared) = (self.clone(), shared.clone());
            std::thread::Builder::new()
                .name("resolver".into())
                .spawn(move || resolver.run(&shared))?;
            state.threads += 1;
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.changed.notify_all();
    }

    fn run(&self, shared: &Shared) {
        let mut state = self.state.lock();
        while !state.stopping {
            let next = state.due.first().map_or(Some(Instant::now() + REFRESH), |(time, _)| *time);
            if let Some(time) = next.filter(|&time| time > Instant::now()) {
                self.changed.wait_until(&mut state, time);
                continue;
            }
            let Some((_, host)) = state.due.pop_first() else { continue };
            if !shared.directory.read().uses_host(&host) {
                state.watched.remove(&host);
                continue;
            }
            let found = MutexGuard::unlocked(&mut state, || {
                let addresses = look_up(&host);
                shared.set_addresses(&host, &addresses);
                !addresses.is_empty()
            });
            // Unless it was asked for anew meanwhile.
            if !state.due.contains(&(None, host.clone())) {
                state.schedule(host, Some(Instant::now() + if found { REFRESH } else { RETRY }));
            }
        }
    }
}

/// Sorted, so that a rotating answer is no change, and IPv4, which agents listen on by default, is first.
/// The port is 0. A link-local address with a zone, `fe80::1%eth0`, gets its scope id.
pub fn look_up(host: &str) -> Vec<SocketAddr> {
    let found: BTreeSet<_> = (host, 0).to_socket_addrs().into_iter().flatten().collect();
    found.into_iter().take(16).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn a_zone_becomes_a_scope_id() {
    assert_eq!(look_up("fe80::1%lo"), ["[fe80::1%1]:0".parse().unwrap()]);
}
