//! Many devices, one for each of a run of loopback addresses, and what each has been asked.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use serde::Serialize;
use trapline_model::time::{MILLISECOND, Micros};
use trapline_snmp::usm::Gate;

use crate::{Device, Model, Security, usm};

/// Consecutive addresses, all within 127.0.0.0/8.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    first: u32,
    count: u32,
}

impl Addresses {
    /// None if the run is empty, or has an address that is not one of a host on loopback.
    pub fn new(first: Ipv4Addr, count: u32) -> Option<Self> {
        let usable = Ipv4Addr::new(127, 0, 0, 1)..=Ipv4Addr::new(127, 255, 255, 254);
        let last = Ipv4Addr::from(first.to_bits().checked_add(count.checked_sub(1)?)?);
        (usable.contains(&first) && usable.contains(&last))
            .then_some(Self { first: first.to_bits(), count })
    }

    pub fn count(self) -> u32 {
        self.count
    }

    pub(crate) fn at(self, position: u32) -> Ipv4Addr {
        (self.first + position % self.count).into()
    }

    /// Each address, and the name of the device on it.
    pub fn named(self) -> impl Iterator<Item = (String, Ipv4Addr)> {
        (0..self.count).map(move |position| (format!("sim-{}", position + 1), self.at(position)))
    }
}

pub struct Fleet {
    addresses: Addresses,
    members: Vec<Member>,
    values: u64,
    reply_bytes: u64,
    reports: u64,
    ignored: u64,
    longest_gap: Micros,
    /// In percent.
    loss: u8,
    luck: fastrand::Rng,
}

struct Member {
    device: Device,
    /// With one, it speaks v3 alone.
    gate: Option<Box<Gate>>,
    is_dead: bool,
    requests: u64,
    last_asked: Option<Micros>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct FleetSummary {
    pub agents: u32,
    /// Those that were answered.
    pub requests: u64,
    /// Varbinds in the answers.
    pub values: u64,
    /// Of the answers' datagrams.
    pub reply_bytes: u64,
    /// v3 reports, for discovery or as a refusal.
    pub reports: u64,
    /// Datagrams that were unreadable or lost, had the wrong community or were for no live device.
    pub ignored: u64,
    /// Of those that are not dead.
    pub least_per_agent: u64,
    pub most_per_agent: u64,
    /// Between two requests to one agent.
    pub longest_gap_ms: i64,
}

impl Fleet {
    pub fn new(addresses: Addresses, security: &Security, model: &Arc<Model>, now: Micros) -> Self {
        let member = |(name, address): (String, _)| {
            let (community, gate) = match security {
                Security::Community(community) => (community.clone(), None),
                Security::User { user, boots } => {
                    (Arc::default(), Some(usm::gate(user, *boots, address, now).into()))
                }
            };
            let device = Device::new(&name, community, model.clone(), now);
            Member { device, gate, is_dead: false, requests: 0, last_asked: None }
        };
        let members = addresses.named().map(member).collect();
        Self {
            addresses,
            members,
            values: 0,
            reply_bytes: 0,
            reports: 0,
            ignored: 0,
            longest_gap: 0,
            loss: 0,
            luck: fastrand::Rng::with_seed(1),
        }
    }

    /// The devices are of these kinds, in turn.
    pub fn mixed(mut self, models: &[Arc<Model>]) -> Self {
        for (member, model) in self.members.iter_mut().zip(models.iter().cycle()) {
            member.device.model = model.clone();
        }
        self
    }

    /// The first `dead` of every hundred never answer, and `loss` of every hundred requests are lost.
    pub fn ailing(mut self, dead: u8, loss: u8) -> Self {
        for hundred in self.members.chunks_mut(100) {
            hundred.iter_mut().take(dead.into()).for_each(|member| member.is_dead = true);
        }
        Self { loss, ..self }
    }

    /// No reply is longer than `bytes`: a GETBULK is cut short, and a GET is too big.
    pub fn with_max_reply(mut self, bytes: u16) -> Self {
        self.members.iter_mut().for_each(|member| member.device.max_reply = bytes);
        self
    }

    /// Appends to `out` the reply of the device at `address`, if there is one.
    pub fn answer(&mut self, now: Micros, address: IpAddr, request: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        if let IpAddr::V4(address) = address
            && let Some(member) =
                self.members.get_mut(address.to_bits().wrapping_sub(self.addresses.first) as usize)
            && !member.is_dead
            && self.luck.u8(..100) >= self.loss
            && let Some(values) = match &mut member.gate {
                Some(gate) => member.device.answer_v3(now, gate, request, out),
                None => member.device.answer(now, request, out),
            }
        {
            self.values += values as u64;
            self.reply_bytes += (out.len() - start) as u64;
            member.requests += 1;
            self.longest_gap =
                self.longest_gap.max(now - member.last_asked.replace(now).unwrap_or(now));
        } else if out.len() > start {
            self.reports += 1;
        } else {
            self.ignored += 1;
        }
    }

    pub fn summary(&self) -> FleetSummary {
        let requests =
            self.members.iter().filter(|member| !member.is_dead).map(|member| member.requests);
        FleetSummary {
            agents: self.addresses.count,
            requests: requests.clone().sum(),
            values: self.values,
            reply_bytes: self.reply_bytes,
            reports: self.reports,
            ignored: self.ignored,
            least_per_agent: requests.clone().min().unwrap_or(0),
            most_per_agent: requests.max().unwrap_or(0),
            longest_gap_ms: self.longest_gap / MILLISECOND,
        }
    }
}

#[cfg(test)]
mod tests {
    use trapline_model::time::SECOND;
    use trapline_snmp::{PduHeader, PduType, Version};

    use super::*;
    use crate::agent::tests::request;
    use crate::oids;

    #[test]
    fn addresses_stay_on_loopback() {
        let run = |first: &str, count| Addresses::new(first.parse().unwrap(), count);
        assert!(run("127.255.255.253", 2).is_some());
        for (first, count) in [
            ("127.255.255.253", 3),
            ("126.255.255.255", 3),
            ("127.0.0.0", 2),
            ("127.0.0.1", 0),
            ("127.0.0.1", u32::MAX),
        ] {
            assert!(run(first, count).is_none(), "{count} from {first}");
        }
    }

    #[test]
    fn the_dead_never_answer_and_the_others_lose_their_share() {
        let addresses = Addresses::new(Ipv4Addr::new(127, 1, 0, 1), 200).unwrap();
        let security = Security::Community("public".into());
        let mut fleet = Fleet::new(addresses, &security, &Model::with_ports(1), 0).ailing(30, 10);
        let poll = request(Version::V2c, PduHeader::new(PduType::Get, 1), &oids::TEN_NUMBERS[..1]);
        for turn in 0..10_000 {
            let mut reply = Vec::new();
            fleet.answer(0, addresses.at(turn).into(), &poll, &mut reply);
            assert!(reply.is_empty() || turn % 100 >= 30);
        }
        assert!(
            (6_200..6_400).contains(&fleet.summary().requests)
                && fleet.summary().least_per_agent > 30
        );
    }

    #[test]
    fn the_summary_shows_a_missed_round() {
        let addresses = Addresses::new(Ipv4Addr::new(127, 1, 0, 1), 2).unwrap();
        let mut fleet =
            Fleet::new(addresses, &Security::Community("public".into()), &Model::with_ports(1), 0);
        let poll = request(Version::V2c, PduHeader::new(PduType::Get, 1), &oids::TEN_NUMBERS);
        for (seconds, host) in [(5, 1), (6, 2), (15, 1), (25, 1), (26, 2), (27, 3), (28, 0)] {
            fleet.answer(seconds * SECOND, [127, 1, 0, host].into(), &poll, &mut Vec::new());
        }
        let FleetSummary {
            requests,
            values,
            ignored,
            least_per_agent,
            most_per_agent,
            longest_gap_ms,
            ..
        } = fleet.summary();
        assert_eq!((requests, values, ignored), (5, 50, 2));
        assert_eq!((least_per_agent, most_per_agent, longest_gap_ms), (2, 3, 20_000));
    }
}
