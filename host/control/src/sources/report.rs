//! What a scan tells of its progress and of what it has found.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::Name;
use trapline_discovery::{Device, Placement, Progress, Refusal};
use trapline_engine::Failure;

use super::profiles::Profiles;
use crate::agents::poll_error::PollError;

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ScanProgress {
    pub addresses: u64,
    /// Those of them that get no more requests.
    pub done: u64,
    /// Those that have taken a credential.
    pub answered: u64,
    pub requests: u64,
}

impl ScanProgress {
    pub(super) fn of(Progress { done, answered, requests }: Progress, addresses: u64) -> Self {
        Self { addresses, done, answered, requests }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Discovered {
    /// In order of address.
    pub devices: Vec<DiscoveredDevice>,
    pub refused: Vec<RefusingAgent>,
    /// Those that are stored for the community.
    pub new_credentials: Vec<Name>,
    /// How many were scanned.
    pub addresses: u64,
    pub requests: u64,
    pub seconds: f64,
    /// The revision now in force.
    pub revision: u64,
    pub dry_run: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DiscoveredDevice {
    /// That of its agent.
    pub name: Name,
    pub address: String,
    pub aliases: Vec<String>,
    /// The one that worked.
    pub credential: Name,
    /// `new`, `known` or `moved`.
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    /// The one that fits it best, after the name of its library unless that is `standard`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<String>,
}

impl DiscoveredDevice {
    pub(super) fn of(
        device: &Device,
        (name, placement): (Name, Placement),
        credentials: &[Name],
        profiles: &Profiles,
    ) -> Self {
        let choice = profiles.choose(&device.facts);
        let status = match placement {
            Placement::New => "new",
            Placement::Known => "known",
            Placement::Moved => "moved",
        };
        Self {
            name,
            address: device.address.to_string(),
            aliases: device.aliases.iter().map(ToString::to_string).collect(),
            credential: credentials[device.credential].clone(),
            status: status.into(),
            vendor: choice.as_ref().and_then(|choice| choice.vendor()),
            profile: choice.map(|choice| choice.name().trim_start_matches("standard/").into()),
            description: device.facts.description.clone(),
            object_id: device.facts.object_id.as_ref().map(ToString::to_string),
            serial: device.facts.serial.clone(),
        }
    }
}

/// It speaks SNMP, and takes none of the credentials.
#[derive(Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RefusingAgent {
    pub address: String,
    /// For the credential that came closest, as in an `unreachable` record.
    pub reason: String,
    pub message: String,
    /// The reason for each credential.
    pub credentials: BTreeMap<Name, String>,
}

impl RefusingAgent {
    pub(super) fn of(address: SocketAddr, refusals: &[Refusal], names: &[Name]) -> Self {
        let closest = refusals.first();
        let PollError { reason, message } =
            Failure::from(closest.map_or("timeout", |one| one.reason)).into();
        let tried = closest.map(|one| format!(" (credential {})", names[one.credential]));
        Self {
            address: address.to_string(),
            reason,
            message: message + &tried.unwrap_or_default(),
            credentials: refusals
                .iter()
                .map(|one| (names[one.credential].clone(), one.reason.into()))
                .collect(),
        }
    }
}
