//! What the agent at one address has said of its device.

use std::collections::BTreeSet;
use std::net::IpAddr;

use sha2::{Digest, Sha256};
use trapline_model::Oid;

const MAX_TEXT_BYTES: usize = 255;
/// What firmware says in the place of a serial number, in lower case with no signs.
const NO_SERIALS: [&str; 14] = [
    "na",
    "none",
    "null",
    "unknown",
    "notavailable",
    "notapplicable",
    "notspecified",
    "unspecified",
    "defaultstring",
    "tobefilledbyoem",
    "systemserialnumber",
    "builtin",
    "0123456789",
    "123456789",
];
/// Those that VRRP, HSRP and GLBP move between routers, and that of every Windows' dial-up adapter.
const SHARED_MACS: [&[u8]; 5] = [
    &[0x00, 0x00, 0x5e, 0x00],
    &[0x00, 0x00, 0x0c, 0x07, 0xac],
    &[0x00, 0x00, 0x0c, 0x9f],
    &[0x00, 0x07, 0xb4],
    b" ASYN",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub name: Option<String>,
    pub description: Option<String>,
    pub object_id: Option<Oid>,
    /// The first that an entity has.
    pub serial: Option<String>,
    /// The first few, in the order of their interfaces.
    pub macs: Vec<[u8; 6]>,
    /// All that it lists as its own.
    pub addresses: BTreeSet<IpAddr>,
    /// Those of its VRRP and HSRP groups.
    pub virtual_addresses: BTreeSet<IpAddr>,
    /// Of the OIDs that were looked for.
    pub has: BTreeSet<Oid>,
    /// Some request got no answer.
    pub is_partial: bool,
}

/// As the values of a poll are read: UTF-8, or else Windows-1252.
fn text(bytes: &[u8]) -> Option<String> {
    let text = match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0,
    };
    let text = text.trim_matches(|char: char| char.is_whitespace() || char == '\0');
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into())
}

impl Facts {
    pub(super) const MAX_MACS: usize = 4;
    const BY_NAME: &str = "name:";

    pub(super) fn set_name(&mut self, bytes: &[u8]) {
        self.name = text(bytes);
    }

    pub(super) fn set_description(&mut self, bytes: &[u8]) {
        self.description = text(bytes);
    }

    pub(super) fn offer_serial(&mut self, bytes: &[u8]) {
        let is_real = |serial: &String| {
            let word = serial.to_lowercase().replace(|char: char| !char.is_alphanumeric(), "");
            let is_filler = word.chars().all(|char| word.starts_with(char));
            !is_filler && !NO_SERIALS.contains(&&*word) && !serial.contains(char::is_control)
        };
        self.serial = self.serial.take().or_else(|| text(bytes).filter(is_real));
    }

    pub(super) fn offer_mac(&mut self, bytes: &[u8]) {
        let Ok(mac) = <[u8; 6]>::try_from(bytes) else { return };
        let is_own = mac != [0; 6]
            && mac[0] & 1 == 0
            && !SHARED_MACS.iter().any(|shared| mac.starts_with(shared));
        if is_own && self.macs.len() < Self::MAX_MACS && !self.macs.contains(&mac) {
            self.macs.push(mac);
        }
    }

    /// Whether the two cannot be of one device.
    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        let within = |some: &Self, all: &Self| some.macs.iter().all(|mac| all.macs.contains(mac));
        self.serial.as_ref().zip(other.serial.as_ref()).is_some_and(|(ours, theirs)| ours != theirs)
            || !(within(self, other) || within(other, self))
    }

    /// An agent's `device-id`. Stores hold it, so how it is made must not change.
    pub fn device_id(&self) -> Option<String> {
        let digest = |bytes: &[u8]| hex::encode(&Sha256::digest(bytes)[..8]);
        // Those that software makes up are often new after a restart.
        let assigned = Vec::from_iter(self.macs.iter().copied().filter(|mac| mac[0] & 2 == 0));
        let macs = if assigned.is_empty() { &self.macs } else { &assigned };
        match &self.serial {
            Some(serial) => Some(format!("serial:{serial}")),
            None if self.is_partial => None,
            None if !macs.is_empty() => Some(format!("mac:{}", digest(macs.as_flattened()))),
            None => {
                let object_id = self.object_id.as_ref().map_or(&[][..], Oid::ber);
                let both = [self.name.as_ref()?.as_bytes(), object_id].concat();
                Some(format!("{}{}", Self::BY_NAME, digest(&both)))
            }
        }
    }

    /// Whether a `device-id` tells a device from its clones.
    pub(crate) fn is_of_hardware(device_id: &str) -> bool {
        !device_id.starts_with(Self::BY_NAME)
    }
}
