//! Which objects a device has, in the order of a walk.

use std::sync::Arc;

use foldhash::HashMap;
use trapline_mib::Mibs;
use trapline_model::Oid;
use trapline_model::oid::compare_ber;

use crate::counters::{Counter, Direction};
use crate::health;
use crate::recording::{self, Recorded};

/// Some of what a device serves and sends. A column takes a port number after it.
pub mod oids {
    pub const SYS_DESCR: &str = "1.3.6.1.2.1.1.1.0";
    pub const SYS_UP_TIME: &str = "1.3.6.1.2.1.1.3.0";
    pub const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";
    pub const IF_INDEX: &str = "1.3.6.1.2.1.2.2.1.1";
    pub const IF_ADMIN_STATUS: &str = "1.3.6.1.2.1.2.2.1.7";
    pub const IF_OPER_STATUS: &str = "1.3.6.1.2.1.2.2.1.8";
    /// In degrees Celsius: entPhySensorValue of the first sensor.
    pub const TEMPERATURE: &str = "1.3.6.1.2.1.99.1.1.1.4.1";
    pub const COLD_START: &str = "1.3.6.1.6.3.1.1.5.1";
    pub const LINK_DOWN: &str = "1.3.6.1.6.3.1.1.5.3";
    pub const LINK_UP: &str = "1.3.6.1.6.3.1.1.5.4";
    /// The number of a trap in a load, under the enterprise that RFC 5612 keeps for examples.
    pub const TRAP_NUMBER: &str = "1.3.6.1.4.1.32473.1.0";

    /// A typical poll: the uptime, and the state and counters of the first port.
    pub const TEN_NUMBERS: [&str; 10] = [
        SYS_UP_TIME,
        "1.3.6.1.2.1.2.2.1.8.1",
        "1.3.6.1.2.1.2.2.1.11.1",
        "1.3.6.1.2.1.2.2.1.13.1",
        "1.3.6.1.2.1.2.2.1.14.1",
        "1.3.6.1.2.1.2.2.1.17.1",
        "1.3.6.1.2.1.2.2.1.20.1",
        "1.3.6.1.2.1.31.1.1.1.6.1",
        "1.3.6.1.2.1.31.1.1.1.10.1",
        TEMPERATURE,
    ];
}

/// For the constants of this crate only.
pub(crate) fn oid(dotted: &str) -> Oid {
    dotted.parse().expect("the simulator's own OIDs are valid")
}

#[derive(Clone, Copy)]
pub(crate) enum Object {
    Integer(i64),
    Gauge(u64),
    Text(&'static str),
    /// Encoded.
    Oid(&'static [u8]),
    Description,
    Product,
    UpTime,
    Name,
    Temperature,
    /// Of a processor, in percent.
    Load,
    PortNumber,
    PortName,
    PortAlias,
    PortAddress,
    PortStatus,
    PortLastChange,
    Counter32(Counter, Direction),
    Counter64(Counter, Direction),
    /// A position in the model's recording.
    Recorded(usize),
}

pub(crate) struct Instance {
    pub oid: Oid,
    pub object: Object,
    /// Zero outside the interface tables.
    pub port: u16,
}

/// What devices with the same number of ports share.
pub struct Model {
    ports: u16,
    instances: Vec<Instance>,
    positions: HashMap<Oid, usize>,
    pub(crate) recording: Vec<Recorded>,
    /// The counters of its recording do not move.
    pub is_still: bool,
}

impl Model {
    pub fn with_ports(ports: u16) -> Arc<Self> {
        Self::new(ports, Self::switch(ports), Vec::new())
    }

    /// It also has a processor, memory, sensors, power supplies and neighbours.
    pub fn with_ports_and_health(ports: u16) -> Arc<Self> {
        let instance =
            |(dotted, object): (String, _)| Instance { oid: oid(&dotted), object, port: 0 };
        let all = Self::switch(ports).into_iter().chain(health::objects().map(instance));
        Self::new(ports, all.collect(), Vec::new())
    }

    fn switch(ports: u16) -> Vec<Instance> {
        let scalars = [
            (oids::SYS_DESCR, Object::Description),
            ("1.3.6.1.2.1.1.2.0", Object::Product),
            (oids::SYS_UP_TIME, Object::UpTime),
            ("1.3.6.1.2.1.1.4.0", Object::Text("noc@example.com")),
            (oids::SYS_NAME, Object::Name),
            ("1.3.6.1.2.1.1.6.0", Object::Text("loopback")),
            ("1.3.6.1.2.1.1.7.0", Object::Integer(6)),
            ("1.3.6.1.2.1.2.1.0", Object::Integer(ports.into())),
            (oids::TEMPERATURE, Object::Temperature),
        ];
        let scalars =
            scalars.map(|(dotted, object)| Instance { oid: oid(dotted), object, port: 0 });
        let mut instances = Vec::from(scalars);
        for (entry, columns) in
            [("1.3.6.1.2.1.2.2.1", IF_TABLE), ("1.3.6.1.2.1.31.1.1.1", IF_X_TABLE)]
        {
            for &(column, object) in columns {
                let cell =
                    |port| Instance { oid: oid(&format!("{entry}.{column}.{port}")), object, port };
                instances.extend((1..=ports).map(cell));
            }
        }
        instances
    }

    /// Takes a `.snmprec` file or a saved `snmpwalk`, which may be packed with gzip or bzip2. `mibs`
    /// is called if that has names.
    pub fn recorded(file: &[u8], mibs: &dyn Fn() -> Mibs) -> Result<Arc<Self>, String> {
        let (oids, recording): (Vec<_>, _) = recording::read(file, mibs)?.into_iter().unzip();
        let instance =
            |(position, oid)| Instance { oid, object: Object::Recorded(position), port: 0 };
        Ok(Self::new(1, oids.into_iter().enumerate().map(instance).collect(), recording))
    }

    fn new(ports: u16, mut instances: Vec<Instance>, recording: Vec<Recorded>) -> Arc<Self> {
        instances.sort_by(|left, right| left.oid.cmp(&right.oid));
        let positions = instances.iter().map(|instance| instance.oid.clone()).zip(0..).collect();
        Arc::new(Self { ports, instances, positions, recording, is_still: false })
    }

    pub(crate) fn ports(&self) -> u16 {
        self.ports
    }

    pub(crate) fn get(&self, oid: &[u8]) -> Option<&Instance> {
        self.positions.get(oid).map(|&position| &self.instances[position])
    }

    pub(crate) fn after(&self, oid: &[u8]) -> &[Instance] {
        let start =
            self.instances.partition_point(|known| compare_ber(known.oid.ber(), oid).is_le());
        &self.instances[start..]
    }

    /// Whether `oid` lies in a scalar or a column that exists.
    pub(crate) fn has_object_of(&self, oid: &[u8]) -> bool {
        let end = self.instances.len() - self.after(oid).len();
        let neighbours = self.instances[end.saturating_sub(1)..].iter().take(2);
        neighbours.map(|instance| instance.oid.ber()).any(|known| {
            let last_arc = known[..known.len() - 1].iter().rposition(|&byte| byte < 0x80);
            oid.starts_with(&known[..=last_arc.unwrap_or(0)])
        })
    }
}

const IF_TABLE: &[(u8, Object)] = &[
    (1, Object::PortNumber),
    (2, Object::PortName),
    (3, Object::Integer(6)),
    (4, Object::Integer(1500)),
    (5, Object::Gauge(1_000_000_000)),
    (6, Object::PortAddress),
    (7, Object::Integer(1)),
    (8, Object::PortStatus),
    (9, Object::PortLastChange),
    (10, Object::Counter32(Counter::Octets, Direction::In)),
    (11, Object::Counter32(Counter::Packets, Direction::In)),
    (13, Object::Counter32(Counter::Discards, Direction::In)),
    (14, Object::Counter32(Counter::Errors, Direction::In)),
    (16, Object::Counter32(Counter::Octets, Direction::Out)),
    (17, Object::Counter32(Counter::Packets, Direction::Out)),
    (19, Object::Counter32(Counter::Discards, Direction::Out)),
    (20, Object::Counter32(Counter::Errors, Direction::Out)),
];

const IF_X_TABLE: &[(u8, Object)] = &[
    (1, Object::PortName),
    (6, Object::Counter64(Counter::Octets, Direction::In)),
    (7, Object::Counter64(Counter::Packets, Direction::In)),
    (10, Object::Counter64(Counter::Octets, Direction::Out)),
    (11, Object::Counter64(Counter::Packets, Direction::Out)),
    (15, Object::Gauge(1000)),
    (18, Object::PortAlias),
];
