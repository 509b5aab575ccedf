//! Traps on their way to the node that owns their agent.
//!
//! A node has one connection to each other node, and on it sends one [frame](frames) at a time,
//! with all that has gathered since the last. What the owner does not take is handled here.

mod frames;
mod local_end;
mod receiver;
mod sender;
mod tls;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::Arc;

use parking_lot::Mutex;
use trapline_engine::{Engine, Peer};
use trapline_model::ledger::Stage;

use self::local_end::LocalEnd;
use self::sender::Link;
use self::tls::Tls;
use crate::Error;

pub struct Links {
    local: Arc<LocalEnd>,
    /// By the node's name.
    links: Mutex<BTreeMap<String, Arc<Link>>>,
}

impl Links {
    pub fn start(
        name: &str,
        listener: TcpListener,
        seed: &[u8],
        engine: Arc<Engine>,
    ) -> Result<Self, Error> {
        let (tls, counters) = (Tls::new(seed)?, Mutex::new(Stage::new("forwarding", "")));
        let local =
            Arc::new(LocalEnd { name: name.into(), tls, engine, is_open: true.into(), counters });
        receiver::start(listener, local.clone())?;
        Ok(Self { local, links: Mutex::default() })
    }

    /// Opens a link to each of these names and addresses, and ends any other.
    pub fn keep<'a>(
        &self,
        peers: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> BTreeMap<&'a str, Arc<dyn Peer>> {
        let (mut links, mut kept) = (self.links.lock(), BTreeMap::new());
        let mut old = std::mem::take(&mut *links);
        for (name, address) in peers {
            let same = old.get(name).is_some_and(|link| link.address == address);
            match if same { old.remove(name).map(Ok) } else { None }
                .unwrap_or_else(|| Link::open(name, address, &self.local))
            {
                Ok(link) => {
                    kept.insert(name, link.clone() as Arc<dyn Peer>);
                    links.insert(name.into(), link);
                }
                Err(error) => tracing::error!("cannot start a link to {name}: {error}"),
            }
        }
        old.values().for_each(|link| link.end());
        kept
    }

    pub fn error(&self, name: &str) -> Option<String> {
        self.links.lock().get(name)?.error()
    }

    pub fn counters(&self) -> Stage {
        self.local.counters.lock().clone()
    }

    /// Returns once no trap is on its way, in either direction.
    pub fn close(&self) {
        self.keep(std::iter::empty());
        *self.local.is_open.write() = false;
        // Each link is rid of its traps within its time limits.
        while self.counters().queued > 0 {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}
