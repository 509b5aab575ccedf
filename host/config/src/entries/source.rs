//! Sources of agents: scans and inventories.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::{Value, json};
use trapline_model::Name;

use super::outputs::UrlText;
use crate::address::Address;
use crate::declare::*;
use crate::ip_range::IpRange;
use crate::kind::Kind;
use crate::labels::Labels;
use crate::secret::Secret;
use crate::syntax::{Node, Origin};
use crate::url::Url;

table! {
    /// Finds devices, and keeps agents for them. A key whose description begins with "For type"
    /// belongs to those alone.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Source {
        /// The key `type`, and those that belong to the type.
        pub method: SourceMethod = inline() => first,
        /// The credentials to try on a device. An inventory may name only these.
        pub credentials: Vec<Name> =
            key("credentials", list(Reference(Kind::Credentials), 1..=32)).required(),
        /// The UDP port of the devices, where an inventory gives none.
        pub port: u16 = key("port", Integer(1..=u16::MAX)).default(Address::DEFAULT_PORT),
        /// The most SNMP requests a second.
        pub rate: u32 = key("rate", Integer(1..=50_000)).default(200),
        /// For each SNMP request.
        pub timeout: Duration =
            key("timeout", Timespan(millis(10)..=seconds(30))).default(seconds(2)),
        /// Attempts after the first, with each credential.
        pub retries: u8 = key("retries", Integer(0..=5)).default(1),
        /// Labels for all of its agents.
        pub labels: Labels = key("labels", LABELS).default_empty(),
        /// In a cluster, a node of this zone runs it, and its agents are in that zone.
        pub zone: Option<Name> = key("zone", NAME).optional(),
        /// With `false` it runs only when it is asked to.
        pub enabled: bool = key("enabled", BOOLEAN).default(true),
    }
}

tagged! {
    /// The `type` of a source, with the keys that belong to it.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum SourceMethod {
        "scan" => Scan(scan: Scan),
        "netbox" => NetBox(netbox: NetBox),
        "http-sd" => HttpSd(server: InventoryServer),
    }
    absent: Self::Scan(Scan::absent());
}

impl Tagged for SourceMethod {
    const KEY: &'static str = "type";
    const ABOUT_KEY: &'static str = "How it finds devices.";
}

impl SourceMethod {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Scan(_) => "scan",
            Self::NetBox(_) => "netbox",
            Self::HttpSd(_) => "http-sd",
        }
    }

    pub fn server(&self) -> Option<&InventoryServer> {
        match self {
            Self::Scan(_) => None,
            Self::NetBox(netbox) => Some(&netbox.server),
            Self::HttpSd(server) => Some(server),
        }
    }

    pub fn every(&self) -> Duration {
        match self {
            Self::Scan(scan) => scan.every,
            Self::NetBox(NetBox { server, .. }) | Self::HttpSd(server) => server.every,
        }
    }
}

fn every(default: Duration) -> impl Member<Value = Duration> {
    key("every", Timespan(seconds(1)..=days(366))).default(default)
}

table! {
    /// A source that asks each address of some networks.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Scan {
        /// Networks, ranges and single addresses; 1,048,576 addresses at most.
        pub networks: Vec<IpRange> = key("networks", list(SCANNED, 1..=4096)).required(),
        /// Those among them that get no request.
        pub exclude: Vec<IpRange> = key("exclude", list(RANGE, 0..=4096)).default_empty(),
        /// From the end of one run to the start of the next.
        pub every: Duration = every(seconds(3600)),
    }
    finish: check_size;
}

impl Scan {
    /// An IPv4 /12, which takes hours at the default rate.
    pub const MAX_ADDRESSES: u128 = 1 << 20;

    pub fn covers(&self, address: IpAddr) -> bool {
        let holds = |range: &IpRange| range.numbers().contains(&IpRange::number(address));
        self.networks.iter().any(holds) && !self.exclude.iter().any(holds)
    }
}

fn check_size(scan: Scan, keys: &Keys) -> Scan {
    if scan.networks.iter().map(IpRange::size).fold(0, u128::saturating_add) > Scan::MAX_ADDRESSES {
        let fault = "a scan takes at most 1,048,576 addresses, which is an IPv4 /12 or an IPv6 /108; \
            name the parts that are in use";
        keys.refuse("networks", fault);
    }
    scan
}

const RANGE: Plain<IpRange> = Plain {
    read: |field| field.parsed(str::parse),
    write: |range| displayed(range),
    schema: |_| {
        let examples = ["192.0.2.0/24", "192.0.2.10-192.0.2.50", "2001:db8::/120"];
        string(MAX_TEXT_BYTES, json!({"examples": examples}))
    },
};

const SCANNED: Plain<IpRange> = Plain {
    read: |field| {
        field.parsed(|text| {
            text.parse().and_then(|range: IpRange| range.fault().map_or(Ok(range), Err))
        })
    },
    ..RANGE
};

table! {
    /// The server that has an inventory.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct InventoryServer {
        /// The address of NetBox, or that of the list of targets.
        pub url: Url = key("url", URL).required(),
        /// An API token.
        pub token: Option<Secret> = key("token", SecretText::Long).optional(),
        /// The user, for basic authentication. Needs `password`.
        pub user: Option<Box<str>> = key("user", TEXT).optional(),
        /// The password of `user`.
        pub password: Option<Secret> = key("password", SecretText::Long).optional(),
        /// The text of the PEM certificates to trust. By default, the system's.
        pub ca: Option<Box<str>> = key("ca", Certificates).optional(),
        /// From the end of one run to the start of the next.
        pub every: Duration = every(seconds(300)),
    }
    rules: [
        Rule::BothOrNeither("user", "password", "give both `user` and `password`, or neither"),
        Rule::NotBoth("token", "user", "give `token` or `user`, not both"),
    ];
    finish: check_login;
}

const URL: UrlText = UrlText {
    schemes: &["http", "https"],
    pattern: r"^https?://[^\s/?#@:][^\s/?#@]*([/?#]\S*)?$",
    example: "https://netbox.example",
};

fn check_login(server: InventoryServer, keys: &Keys) -> InventoryServer {
    if URL.login(keys).is_some() {
        keys.refuse("url", "must hold no user; give `user` and `password`, or `token`");
    }
    let is_header = |token: &Secret| token.reveal().bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if !server.token.iter().all(is_header) {
        keys.refuse("token", "must be one line of ASCII");
    }
    server
}

table! {
    /// A source that reads NetBox.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct NetBox {
        /// The keys for the server.
        pub server: InventoryServer = inline(),
        /// Filters of NetBox's API, each with a value or a list of them.
        pub filter: Vec<(Box<str>, Vec<Box<str>>)> = key("filter", Filter).default_empty(),
        /// What to read.
        pub objects: Vec<NetBoxObjects> = key("objects", list(OBJECTS, 1..=2))
            .default(vec![NetBoxObjects::Devices, NetBoxObjects::VirtualMachines]),
        /// The custom field that names a device's credential.
        pub credential_field: Box<str> =
            key("credential-field", TEXT).default("snmp_credential".into()),
        /// Take the primary IPv6 address of a device that also has one of IPv4.
        pub prefer_ipv6: bool = key("prefer-ipv6", BOOLEAN).default(false),
    }
    finish: check_netbox_url;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetBoxObjects {
    Devices,
    VirtualMachines,
}

const OBJECTS: Choice<NetBoxObjects> = Choice(&[
    ("devices", NetBoxObjects::Devices),
    ("virtual-machines", NetBoxObjects::VirtualMachines),
]);

impl NetBoxObjects {
    pub fn word(self) -> &'static str {
        OBJECTS.word(&self)
    }
}

fn check_netbox_url(netbox: NetBox, keys: &Keys) -> NetBox {
    if netbox.server.url.reveal().contains(['?', '#']) {
        keys.refuse("url", "must be NetBox's own address, with no query; filters go in `filter`");
    }
    netbox
}

struct Filter;

impl Filter {
    const MAX_KEYS: usize = 32;
    /// They say how to page and what to show, which is the collector's to say.
    const NO_FILTERS: [&str; 9] =
        ["limit", "offset", "start", "ordering", "brief", "fields", "omit", "exclude", "format"];

    fn values() -> impl Codec<Value = Vec<Box<str>>> {
        list(TEXT, 1..=256)
    }
}

impl Codec for Filter {
    type Value = Vec<(Box<str>, Vec<Box<str>>)>;

    fn read(&self, field: Field) -> Option<Self::Value> {
        let pairs = field.pairs()?;
        if pairs.len() > Self::MAX_KEYS {
            return field.refuse(format_args!("holds more than {} keys", Self::MAX_KEYS));
        }
        let filters = pairs.iter().filter_map(|(key, node)| {
            let field = field.under(key, node);
            let values = Self::values().read(field)?;
            if key.is_empty() || Self::NO_FILTERS.contains(&&**key) {
                field.refuse("is not a filter")
            } else if values.iter().any(|value| value.trim().is_empty()) {
                field.refuse("must not be empty, or NetBox would ignore it")
            } else {
                Some((Box::from(&**key), values))
            }
        });
        Some(filters.collect())
    }

    fn write<'a>(&self, filters: &'a Self::Value, secrets: Secrets) -> Node<'a> {
        let pairs = filters.iter().map(|(key, values)| {
            let node = match &values[..] {
                [value] => as_text(value),
                _ => Self::values().write(values, secrets),
            };
            ((&**key).into(), node)
        });
        Node::Table(pairs.collect(), Origin::Braces)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        json!({
            "type": "object",
            "additionalProperties": Self::values().schema(definitions),
            "maxProperties": Self::MAX_KEYS,
        })
    }
}
