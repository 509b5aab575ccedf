//! Devices.

use std::borrow::Cow;
use std::cell::RefCell;
use std::net::IpAddr;

use encoding_rs::Encoding;
use serde_json::json;
use trapline_model::Name;

use crate::address::{Address, read_ip};
use crate::declare::*;
use crate::kind::Kind;
use crate::labels::{Labels, is_printable};
use crate::problems::{Path, Problems};
use crate::syntax::{Node, Origin};

table! {
    /// A device to poll, and to credit traps to.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Agent {
        /// An IP address or a host name. The port is 161 unless given.
        pub address: Address = key("address", ADDRESS).required_or(no_address),
        /// The name of a credential.
        pub credential: Name = key("credential", Reference(Kind::Credentials)).required(),
        /// No event leaves its group. By default, the agent's name.
        pub group: Option<Name> = key("group", GROUP).optional(),
        /// In a cluster, only nodes of this zone poll it. The same in all of a group.
        pub zone: Option<Name> = key("zone", NAME).optional(),
        /// Keys and values, for `select` and for the records.
        pub labels: Labels = key("labels", LABELS).default_empty(),
        /// Requests that may await a reply at once.
        pub max_in_flight: u8 =
            key("max-in-flight", Integer(1..=64)).default(Self::DEFAULT_MAX_IN_FLIGHT),
        /// OIDs in one request.
        pub max_oids: u8 = key("max-oids", Integer(1..=255)).default(Self::DEFAULT_MAX_OIDS),
        /// The most rows asked for in one GETBULK. With 0, walks use GETNEXT.
        pub max_repetitions: u8 =
            key("max-repetitions", Integer(0..=255)).default(Self::DEFAULT_MAX_REPETITIONS),
        /// Keep request ids within 16 bits.
        pub short_ids: bool = key("short-ids", BOOLEAN).default(false) => first,
        /// Believe replies that come from another address or port.
        pub any_source: bool = key("any-source", BOOLEAN).default(false) => first,
        /// Accept its v3 traps whatever time they claim, and so also replayed ones.
        pub relaxed_time: bool = key("relaxed-time", BOOLEAN).default(false) => first,
        /// It sends on the traps of others, so the address inside a trap says whose it is.
        pub forwarder: bool = key("forwarder", BOOLEAN).default(false) => first,
        /// Other IP addresses that its traps come from, with no port.
        pub aliases: Box<[IpAddr]> =
            key("aliases", list(ALIAS, 0..=Self::MAX_ALIASES).boxed()).default_empty() => first,
        /// The character set of its text. By default UTF-8, or else Windows-1252.
        pub charset: Option<&'static Encoding> = key("charset", CHARSET).optional(),
        /// The v3 context. By default, the credential's.
        pub context: Option<Box<str>> = key("context", SHORT_TEXT).optional(),
        /// With `false` it is paused: it is not polled, and its traps give no records.
        pub enabled: bool = key("enabled", BOOLEAN).default(true),
        /// The source that keeps it up to date. Without this key it is the user's own.
        pub source: Option<Name> = key("source", NAME).optional(),
        /// By which a scan or an inventory knows the device after a change of address or name.
        pub device_id: Option<Box<str>> = key("device-id", TEXT).optional(),
    }
}

impl Agent {
    pub const MAX_ALIASES: usize = 64;
    pub const DEFAULT_MAX_IN_FLIGHT: u8 = 2;
    /// Thirty table cells and their values still fit one Ethernet frame.
    pub const DEFAULT_MAX_OIDS: u8 = 30;
    /// Some devices skip rows, with no error, when asked for more.
    pub const DEFAULT_MAX_REPETITIONS: u8 = 25;

    /// An agent with the default settings.
    pub fn new(address: Address, credential: Name) -> Self {
        Self { address, credential, ..Self::absent() }
    }

    /// Checks the keys as those of a document are. The paths of faults begin at the key.
    pub fn from_text<'a>(
        keys: &[(&'a str, &'a str)],
        aliases: &[&'a str],
        labels: &[(&'a str, &'a str)],
    ) -> Result<Self, Problems> {
        let text = |&(key, text): &(&'a str, &'a str)| (Cow::from(key), Node::Text(text.into()));
        let aliases = Node::List(aliases.iter().map(|&alias| Node::Text(alias.into())).collect());
        let labels = Node::Table(labels.iter().map(text).collect(), Origin::Braces);
        let table =
            keys.iter().map(text).chain([("aliases".into(), aliases), ("labels".into(), labels)]);
        let (node, problems) = (Node::Table(table.collect(), Origin::Braces), RefCell::default());
        let agent = Field { node: &node, path: Path::Root, problems: &problems }.table(Self::read);
        let problems: Problems = problems.into_inner();
        agent.filter(|_| problems.is_empty()).ok_or(problems)
    }
}

const ADDRESS: Plain<Address> = Plain {
    read: |field| field.parsed(Address::read),
    write: |address| displayed(address),
    schema: |_| {
        let examples = ["192.0.2.1", "sw1.example.com:1161", "[2001:db8::1]:161"];
        string(
            MAX_TEXT_BYTES,
            json!({"pattern": r"^[-_.:%/\[\]0-9A-Za-z]+$", "examples": examples}),
        )
    },
};

fn no_address() -> Address {
    Address::Host { name: Box::default(), port: Address::DEFAULT_PORT }
}

const ALIAS: Plain<IpAddr> = Plain {
    read: |field| field.parsed(|text| read_ip(text)?.ok_or("must be an IP address, with no port")),
    write: |alias| displayed(alias),
    schema: |_| {
        let pattern =
            r"^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)(/[0-9.]+)?$";
        json!({"type": "string", "pattern": pattern})
    },
};

/// Groups are often places, such as "New York", so they are freer than names.
const GROUP: Plain<Name> = Plain {
    read: |field| {
        let fault = "must be from 1 to 255 bytes of printable text";
        field.parsed(|text| is_printable(text).then(|| text.into()).ok_or(fault))
    },
    write: as_text,
    schema: |_| printable_schema(),
};

const CHARSET: Plain<&Encoding> = Plain {
    read: |field| field.parsed(charset),
    write: |encoding| as_text(encoding.name()),
    schema: |_| string(MAX_TEXT_BYTES, json!({"examples": ["gbk", "shift_jis", "latin2"]})),
};

fn charset(text: &str) -> Result<&'static Encoding, &'static str> {
    let known = [text.to_owned(), text.replace('-', "")]
        .iter()
        .find_map(|label| Encoding::for_label(label.as_bytes()));
    known
        .filter(|encoding| encoding.is_ascii_compatible())
        .ok_or("must be a character set, such as \"latin1\", \"gbk\" or \"shift_jis\"")
}
