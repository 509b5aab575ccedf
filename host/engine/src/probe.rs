//! Asks one device who it is, to try its credential.
//!
//! A shard of its own does the asking, so a probe fails just where a poll would.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use trapline_config::{self as config, Address, Agent, Credential, Entry, Kind, Name};
use trapline_model::time::duration;
use trapline_model::{AckToken, Alert, Batch, Sink};
use trapline_snmp::usm::{Session, User};
use trapline_snmp::{PduHeader, PduType};

use crate::net::{Inbox, Socket, Waiter};
use crate::threads::clock::Clock;
use crate::threads::resolver::look_up;
use crate::threads::turns::read_socket;
use crate::{Commons, Condition, Examination, Failure, Plan, Shard, Update};

const NAME: &str = "probe";
/// A request that times out is sent again in parts, which serves as its retry.
const MONITOR: &str = "get = ['sysDescr', 'sysObjectID', 'sysUpTime', 'sysName', 'sysLocation']
    on = 'start'
    retries = 0";
const KNOCK_PATIENCE: Duration = Duration::from_secs(1);
/// For an agent that keeps the poll alive without ever ending it.
const MOST_TIME: Duration = Duration::from_secs(10);

struct Nowhere;

impl Sink for Nowhere {
    fn send(&self, _: Batch, _: &[AckToken]) {}

    fn alert(&self, _: Alert) {}

    fn congested(&self) -> bool {
        false
    }
}

/// Blocks for up to some seconds. The one monitor of the result has the values, or the failure.
pub fn probe(
    name: &Name,
    agent: &Agent,
    credential: Arc<Credential>,
) -> io::Result<Option<Examination>> {
    let mut addresses = match &agent.address {
        Address::Ip(address) => vec![*address],
        Address::Host { name, .. } => look_up(name),
    };
    // One of each family, since an agent often listens on only one.
    addresses.dedup_by_key(|address| address.is_ipv6());
    let first = probe_at(name, agent, credential.clone(), addresses.first().copied());
    let is_up = |found: &io::Result<Option<Examination>>| matches!(found, Ok(Some(found)) if found.vitals.condition == Condition::Up);
    let other = addresses.get(1).filter(|_| !is_up(&first));
    other
        .map(|&other| probe_at(name, agent, credential, Some(other)))
        .filter(is_up)
        .unwrap_or(first)
}

fn probe_at(
    name: &Name,
    agent: &Agent,
    credential: Arc<Credential>,
    address: Option<SocketAddr>,
) -> io::Result<Option<Examination>> {
    let Ok(Entry::Monitor(monitor)) =
        Entry::from_revealed(Kind::Monitors, NAME, MONITOR.as_bytes())
    else {
        return Ok(None);
    };
    let is_v3 = matches!(*credential, Credential::V3(_));
    let mut plan = Plan {
        credentials: [(agent.credential.clone(), credential)].into(),
        monitors: [(NAME.into(), monitor)].into(),
        ..Plan::default()
    };
    plan.hash_passwords(&Plan::default());
    let (mut clock, mut shard) =
        (Clock::start(), Shard::new(Arc::new(Nowhere), Arc::new(Commons::new(None))));
    let agents = vec![(name.clone(), Some(Arc::new(Agent { enabled: true, ..agent.clone() })))];
    shard.handle_update(
        clock.now(),
        Update { plan: Some(plan.into()), agents, ..Update::default() },
    );
    if let Address::Host { name: host, .. } = &agent.address {
        shard.handle_resolved(clock.now(), name, host, address.as_slice());
    }
    shard.watch(clock.now(), name);
    poll_once(&mut shard, &mut clock, local_address(address))?;

    let mut found = shard.examine(clock.now(), name);
    let monitor = found.iter_mut().flat_map(|found| &mut found.monitors).next();
    if let (Some(monitor), Some(address)) = (monitor, address)
        && (monitor.failure.as_ref())
            .map_or(monitor.time().is_none(), |failure| failure.reason == "timeout")
    {
        match knock(address).map_err(|error| error.kind()) {
            Ok(()) if !is_v3 => monitor.failure = Some("wrong-community".into()),
            Err(ErrorKind::ConnectionRefused) => monitor.failure = Some("port-closed".into()),
            Err(ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => {
                monitor.failure = Some(Failure::from("no-route"));
            }
            _ => {}
        }
    }
    Ok(found)
}

fn local_address(remote: Option<SocketAddr>) -> SocketAddr {
    let is_v6 = remote.is_some_and(|remote| remote.is_ipv6());
    (if is_v6 { IpAddr::from(Ipv6Addr::UNSPECIFIED) } else { Ipv4Addr::UNSPECIFIED.into() }, 0)
        .into()
}

fn poll_once(shard: &mut Shard, clock: &mut Clock, local: SocketAddr) -> io::Result<()> {
    let socket = Socket::bind(local, false)?;
    let mut waiter = Waiter::new([&socket])?;
    let (mut inbox, began) = (Inbox::default(), clock.steady());
    loop {
        read_socket(&socket, &mut inbox, |inbox| {
            inbox.iter().for_each(|(path, datagram)| {
                shard.handle_reply(clock.now(), path.peer(), datagram)
            });
        });
        for order in std::mem::take(shard.key_orders()) {
            shard.handle_keys(order.make());
        }
        let now = clock.now();
        shard.advance(now);
        socket.send(&mut shard.outboxes()[usize::from(local.is_ipv6())]);
        let polls = shard.status().polls;
        if polls.answered + polls.failed.total() > 0 || duration(now.steady - began) > MOST_TIME {
            return Ok(());
        }
        let _ = waiter.wait(Some(duration(shard.deadline(now) - now.steady)));
    }
}

/// A v3 discovery needs no secret, so most agents answer it, even those that are polled with a
/// community. On a connected socket the kernel also reports a closed port.
fn knock(address: SocketAddr) -> io::Result<()> {
    let socket = UdpSocket::bind(local_address(Some(address)))?;
    socket.connect(address)?;
    socket.set_read_timeout(Some(KNOCK_PATIENCE))?;
    let nobody = config::User { name: NAME.into(), auth: None, privacy: None, context: "".into() };
    let (mut request, id) = (Vec::new(), fastrand::i32(1..));
    Session::new(Arc::new(User::new(&nobody))).write_request(&mut request, 0, id, &[], |out| {
        PduHeader::new(PduType::Get, id).write(out, |_| {});
    });
    socket.send(&request)?;
    socket.recv(&mut [0; 1]).map(drop)
}
