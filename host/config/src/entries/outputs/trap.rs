//! The keys of an output that forwards traps.

use std::time::Duration;

use serde_json::json;
use trapline_model::Name;

use super::Destination;
use super::network::max_rate;
use crate::address::Address;
use crate::config::Entry;
use crate::declare::*;
use crate::entries::Credential;
use crate::kind::Kind;
use crate::outcome::Outcome;
use crate::problems::{Problems, Quoted};

const TRAP_PORT: u16 = 162;

pub(super) const NO_FORMATTER: &str = "does not go with this type, which sends SNMP messages";

table! {
    /// An output that sends traps on to another manager.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct TrapTarget {
        /// The manager. The port is 162 by default.
        pub address: Address = key("address", ADDRESS).required_or(no_address),
        /// A v2c community or a v3 user that the manager knows.
        pub credential: Name = key("credential", Reference(Kind::Credentials)).required(),
        /// Send informs, and keep each until the manager acknowledges it.
        pub inform: bool = key("inform", BOOLEAN).default(false),
        /// Without `inform`, traps a second.
        pub max_rate: u32 = max_rate(),
        /// For each of three tries of an inform.
        pub timeout: Duration =
            key("timeout", Timespan(millis(10)..=seconds(60))).default(seconds(2)),
    }
}

const ADDRESS: Plain<Address> = Plain {
    read: |field| {
        field.parsed(|text| {
            let address = Address::read_or(text, TRAP_PORT)?;
            address.fault().map_or(Ok(address), Err)
        })
    },
    write: |address| displayed(address),
    schema: |_| {
        let examples = ["192.0.2.9", "nms.example.com:1162"];
        string(
            MAX_TEXT_BYTES,
            json!({"pattern": r"^[-_.:%/\[\]0-9A-Za-z]+$", "examples": examples}),
        )
    },
};

fn no_address() -> Address {
    Address::Host { name: Box::default(), port: TRAP_PORT }
}

/// A v1 trap cannot hold a Counter64, and v1 has no informs.
pub(crate) fn check_trap_credentials(outcome: &Outcome, problems: &mut Problems) {
    for (name, entry) in outcome.entries(Kind::Outputs) {
        let Entry::Output(output) = entry else { continue };
        let Destination::Trap(TrapTarget { credential, .. }) = &output.destination else {
            continue;
        };
        let both = [outcome.put, outcome.stored];
        let found = both.into_iter().find_map(|config| config.credentials.get(credential));
        if found.is_some_and(|found| matches!(**found, Credential::V1 { .. })) {
            problems.add(
                format_args!("{}.credential", Kind::Outputs.path(name)),
                format_args!("traps are sent as v2c or v3, and {} is v1", Quoted(credential)),
            );
        }
    }
}
