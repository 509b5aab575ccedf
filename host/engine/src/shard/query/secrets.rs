//! Where devices show their communities, passwords and keys.

use std::sync::LazyLock;

use trapline_model::Oid;

const SUBTREES: &[&str] = &[
    "1.3.6.1.6.3.12",                      // SNMP-TARGET-MIB
    "1.3.6.1.6.3.13", // SNMP-NOTIFICATION-MIB, whose rows are named after targets
    "1.3.6.1.6.3.14", // SNMP-PROXY-MIB
    "1.3.6.1.6.3.15.1.2", // usmUser
    "1.3.6.1.6.3.16", // SNMP-VIEW-BASED-ACM-MIB
    "1.3.6.1.6.3.18", // SNMP-COMMUNITY-MIB
    "1.3.6.1.3.101",  // SNMP-USM-DH-OBJECTS-MIB
    "1.3.6.1.2.1.14.7.1.16", // ospfIfAuthKey
    "1.3.6.1.2.1.14.9.1.9", // ospfVirtIfAuthKey
    "1.3.6.1.2.1.16.9.1.1.4", // RMON's eventCommunity
    "1.3.6.1.2.1.23.3.1.4", // rip2IfConfAuthKey
    "1.3.6.1.2.1.47.1.2.1.1.4", // entLogicalCommunity
    "1.3.6.1.2.1.68.1.3.1.10", // vrrpOperAuthKey
    "1.3.6.1.2.1.69.1.2.1.4", // docsDevNmAccessCommunity
    "1.2.840.10036.1.3.1.2", // dot11WEPDefaultKeyValue
    "1.3.6.1.4.1.9.5.1.1.6", // Cisco: sysCommunityTable
    "1.3.6.1.4.1.9.5.1.1.21", // sysCommunityRwa
    "1.3.6.1.4.1.9.5.1.1.22", // sysCommunityRw
    "1.3.6.1.4.1.9.5.1.1.23", // sysCommunityRo
    "1.3.6.1.4.1.9.5.1.15.11.1.2", // ntpAuthenticationSecretKey
    "1.3.6.1.4.1.9.5.1.16.8", // tacacsAuthKey
    "1.3.6.1.4.1.9.6.1.101.98", // CISCOSB-SNMP-MIB
    "1.3.6.1.4.1.9.9.96.1.1.1.1.8", // ccCopyUserPassword
    "1.3.6.1.4.1.14179.1.2.3.18", // Cisco AireOS: agentNetworkSecureWebPassword
    "1.3.6.1.4.1.14179.1.2.5.5", // agentSnmpCommunityConfigTable
    "1.3.6.1.4.1.14179.1.2.6.2", // its v3 users
    "1.3.6.1.4.1.14179.2.5", // its RADIUS servers and local users
    "1.3.6.1.4.1.11.2.3.7.11.12.1.2.1.25", // HP: snAgGblReadOnlyCommunity
    "1.3.6.1.4.1.11.2.3.7.11.12.1.2.1.26", // snAgGblReadWriteCommunity
    "1.3.6.1.4.1.11.2.14.11.1.4.10.2.1.3", // hpicfTrapDestCommunity
    "1.3.6.1.4.1.11.2.14.11.5.1.16", // HP-AUTH-MIB
    "1.3.6.1.4.1.89.98", // RADLAN-SNMP-MIB
    "1.3.6.1.4.1.318.2.1.2.1.3", // APC: the communities of trap receivers
    "1.3.6.1.4.1.1991.1.1.2.1.15", // Foundry and Ruckus: snAgGblPassword
    "1.3.6.1.4.1.1991.1.1.2.1.25", // snAgGblReadOnlyCommunity
    "1.3.6.1.4.1.1991.1.1.2.1.26", // snAgGblReadWriteCommunity
    "1.3.6.1.4.1.1991.1.1.2.1.46", // snAgGblTelnetPassword
    "1.3.6.1.4.1.1991.1.1.2.3.1.1.3", // snAgTrpRcvrCommunityOrSecurityName
    "1.3.6.1.4.1.1991.1.1.2.9.2.1.2", // snAgentUserAccntPassword
    "1.3.6.1.4.1.2011.5.2.1.10.1.2", // Huawei: hwLocalUserPassword
    "1.3.6.1.4.1.2011.10.2.12.1.1.1.2", // h3cUserPassword
    "1.3.6.1.4.1.25506.2.12.1.1.1.2", // H3C: hh3cUserPassword
    "1.3.6.1.4.1.25506.2.104", // HH3C-SNMP-EXT-MIB
    "1.3.6.1.4.1.3224.7.9.5.1.2", // NetScreen: nsSetSnmpCommunity
];
/// A shorter community is too likely to be part of an innocent text.
const DISTINCTIVE_LENGTH: usize = 8;

/// The root of the one that holds this OID, if any does.
pub fn secret_subtree(oid: &Oid) -> Option<&'static Oid> {
    static ROOTS: LazyLock<Vec<Oid>> =
        LazyLock::new(|| SUBTREES.iter().filter_map(|root| root.parse().ok()).collect());
    ROOTS.iter().find(|root| oid.starts_with(root))
}

/// What comes before the agent's own community, where that is found in a text or an encoded OID.
pub fn before_community<'a>(bytes: &'a [u8], community: &[u8]) -> Option<&'a [u8]> {
    let length = Some(community.len()).filter(|&length| length >= DISTINCTIVE_LENGTH)?;
    bytes.windows(length).position(|part| part == community).map(|at| &bytes[..at])
}

pub fn has_community(text: &[u8], community: &[u8]) -> bool {
    (!text.is_empty() && text == community) || before_community(text, community).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_subtree_is_an_oid_and_lies_in_no_other() {
        for root in SUBTREES.iter().map(|root| root.parse::<Oid>().unwrap()) {
            assert_eq!(secret_subtree(&root.child(&[1]).unwrap()), Some(&root));
        }
    }
}
