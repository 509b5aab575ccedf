//! Where records go, and how they wait.

mod alertmanager;
mod file;
mod flight;
mod http;
mod kafka;
mod nats;
mod network;
mod syslog;
mod trap;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use trapline_model::Name;
use trapline_model::batch::Kind;

pub use self::alertmanager::Alertmanager;
pub use self::flight::DEFAULT_SUBSCRIBER;
pub use self::http::Http;
pub use self::kafka::{Kafka, Sasl};
pub use self::nats::Nats;
pub use self::network::ClientTls;
pub(super) use self::network::UrlText;
pub use self::syslog::{Syslog, SyslogTransport, SyslogUrl};
pub use self::trap::TrapTarget;
pub(crate) use self::trap::check_trap_credentials;
use crate::declare::*;

tagged! {
    /// The `type` of an output, with the keys that belong to it.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Destination {
        "stdout" => Stdout,
        "file" => File {
            /// Relative to the output folder, and below it.
            path: PathBuf = key("path", file::PATH).required(),
            /// The size at which it becomes PATH.1.
            max_size: u64 = key("max-size", file::SIZE).default(128 << 20),
            /// How many full files are kept.
            keep: u16 = key("keep", Integer(0..=1000)).default(10),
        },
        "http" => Http(http: Http),
        "nats" => Nats(nats: Nats),
        "kafka" => Kafka(kafka: Kafka),
        "alertmanager" => Alertmanager(alertmanager: Alertmanager) rules: [
            Rule::Without("format", OWN_FORMAT),
            Rule::Without("replay", alertmanager::IN_ORDER),
            Rule::Without("take", NO_VALUES),
        ],
        "syslog" => Syslog(syslog: Syslog) rules: [Rule::Without("format", OWN_FORMAT)],
        "trap" => Trap(target: TrapTarget) rules: [
            Rule::Without("format", trap::NO_FORMATTER),
            Rule::Without("params", trap::NO_FORMATTER),
            Rule::Without("take", NO_VALUES),
        ],
        "flight" => Flight {
            /// The subscribers for which records are kept, each in a queue of its own. Give `[]`
            /// for a stream that only has readers.
            subscribers: Vec<Name> =
                key("subscribers", flight::SUBSCRIBERS).default(vec![DEFAULT_SUBSCRIBER.into()]),
        } rules: [
            Rule::Without("format", flight::NO_FORMATTER),
            Rule::Without("params", flight::NO_FORMATTER),
        ],
        "scrape" => Scrape rules: [
            Rule::Without("format", "a scrape is always in Prometheus's text format"),
        ],
    }
    absent: Self::Stdout;
}

const NO_VALUES: &str = "does not go with this type, which takes no polled values";
const OWN_FORMAT: &str = "does not go with this type, which has a format of its own";

impl Tagged for Destination {
    const KEY: &'static str = "type";
    const ABOUT_KEY: &'static str = "The kind of destination.";
}

impl Destination {
    /// The one kind of record that it has a use for, if it does not take all.
    pub fn only_kind(&self) -> Option<Kind> {
        match self {
            Self::Alertmanager(_) => Some(Kind::Alarm),
            Self::Trap(_) => Some(Kind::Trap),
            _ => None,
        }
    }

    /// The PEM certificates that it trusts in place of the system's.
    pub fn ca(&self) -> Option<&str> {
        self.find(|item| if let Item::Certificates(text) = item { Some(text) } else { None })
    }
}

table! {
    /// Where records go. A key whose description begins with "For type" belongs to those alone.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Output {
        /// The key `type`, and those that belong to the type.
        pub destination: Destination = inline() => first,
        /// A formatter module. Not for a type that has a format of its own.
        pub format: Name = key("format", or_empty(NAME)).default("json".into()) => first,
        /// The formatter's parameters. Not for `flight` and `trap`.
        pub params: Value = key("params", PARAMS).default(json!({})),
        /// Names of monitors and trap monitors, with `*` and `?` as wildcards.
        pub monitors: Vec<Box<str>> =
            key("monitors", list(GLOB, 0..=1000)).default(vec!["*".into()]) => first,
        /// `news` is what the filters pass, and `all` every value that is read or computed. By
        /// default `all` for a scrape and the formats `prometheus` and `otlp`, and else `news`.
        pub take: Option<Take> = key("take", TAKES).optional(),
        /// With `all`, a series that is polled less often than this is written again this often.
        pub repeat: Duration = key("repeat", Timespan(millis(100)..=days(30))).default(seconds(120)),
        /// Whether it also gets `alert` records.
        pub alerts: bool = key("alerts", BOOLEAN).default(true),
        /// The keys for its backlog.
        pub queueing: Queueing = inline(),
    }
}

impl Output {
    /// None for a stream and for traps, which no module formats.
    pub fn formatter(&self) -> Option<&str> {
        match self.destination {
            Destination::Flight { .. } | Destination::Trap(_) => None,
            Destination::Alertmanager(_) => Some("alertmanager"),
            Destination::Scrape => Some("prometheus-text"),
            Destination::Syslog(_) => Some("syslog"),
            _ => Some(&self.format),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Take {
    News,
    All,
}

const TAKES: Choice<Take> = Choice(&[("news", Take::News), ("all", Take::All)]);

const GLOB: Plain<Box<str>> = Plain {
    read: |field| field.parsed(glob),
    write: as_text,
    schema: |_| string(MAX_NAME_BYTES, json!({"pattern": r"^([-_.:@*?0-9A-Za-z]|[^\x00-\x7f])+$"})),
};

fn glob(text: &str) -> Result<Box<str>, &'static str> {
    match check_name(&text.replace(['*', '?'], "x")) {
        Ok(()) => Ok(text.into()),
        Err(_) => Err("must be a monitor's name, in which * and ? stand for any characters"),
    }
}

table! {
    /// An output's keys for its backlog. They stand beside its others.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Queueing {
        /// Whether its backlog goes to disk.
        pub spool: bool = key("spool", BOOLEAN).default(true),
        /// With `live-first`, new records go at once and take turns with the backlog.
        pub replay: Replay = key("replay", REPLAYS).default(Replay::OldestFirst),
        /// Records a second, for those that have had to wait. By default, no limit.
        pub replay_rate: Option<u32> = key("replay-rate", Integer(1..=100_000_000)).optional(),
    }
}

impl Default for Queueing {
    fn default() -> Self {
        Self::absent()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    OldestFirst,
    /// New records go at once, and the backlog drains beside them.
    LiveFirst,
}

const REPLAYS: Choice<Replay> =
    Choice(&[("oldest-first", Replay::OldestFirst), ("live-first", Replay::LiveFirst)]);
