//! Where devices show their communities, passwords and keys.

use std::sync::LazyLock;

use trapline_model::Oid;

/// Lines of `OID NAME`, for single objects.
const OBJECTS: &str = include_str!("secrets.txt");
/// These are masked as a whole.
const SUBTREES: &[&str] = &[
    "1.3.6.1.6.3.12",                // SNMP-TARGET-MIB
    "1.3.6.1.6.3.13",                // SNMP-NOTIFICATION-MIB, whose rows are named after targets
    "1.3.6.1.6.3.14",                // SNMP-PROXY-MIB
    "1.3.6.1.6.3.15.1.2",            // usmUser
    "1.3.6.1.6.3.16",                // SNMP-VIEW-BASED-ACM-MIB
    "1.3.6.1.6.3.18",                // SNMP-COMMUNITY-MIB
    "1.3.6.1.3.101",                 // SNMP-USM-DH-OBJECTS-MIB
    "1.3.6.1.4.1.9.5.1.1.6",         // Cisco: sysCommunityTable
    "1.3.6.1.4.1.9.6.1.101.98",      // CISCOSB-SNMP-MIB
    "1.3.6.1.4.1.11.2.14.11.5.1.16", // HP-AUTH-MIB
    "1.3.6.1.4.1.89.98",             // RADLAN-SNMP-MIB
    "1.3.6.1.4.1.8072.1.9",          // NET-SNMP-VACM-MIB
    "1.3.6.1.4.1.14179.1.2.5.5",     // Cisco AireOS: agentSnmpCommunityConfigTable
    "1.3.6.1.4.1.14179.1.2.6.2",     // agentSnmpV3UserConfigTable
    "1.3.6.1.4.1.14179.2.5",         // bsnAAA: its RADIUS servers and local users
    "1.3.6.1.4.1.25506.2.104",       // HH3C-SNMP-EXT-MIB
];
/// A shorter community is too likely to be part of an innocent text.
const DISTINCTIVE_LENGTH: usize = 8;

fn listed() -> impl Iterator<Item = &'static str> {
    let objects = OBJECTS.lines().filter(|line| !line.starts_with('#'));
    objects.filter_map(|line| line.split(' ').next()).chain(SUBTREES.iter().copied())
}

/// The root of the outermost one that holds this OID, if any does.
pub fn secret_subtree(oid: &Oid) -> Option<&'static Oid> {
    /// In order, and none inside another.
    static ROOTS: LazyLock<Vec<Oid>> = LazyLock::new(|| {
        let mut roots: Vec<Oid> = listed().filter_map(|root| root.parse().ok()).collect();
        roots.sort_unstable();
        roots.dedup_by(|root, before| root.starts_with(before));
        roots
    });
    ROOTS[..ROOTS.partition_point(|root| root <= oid)].last().filter(|root| oid.starts_with(root))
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

    fn root_of(oid: &str) -> Option<String> {
        secret_subtree(&oid.parse().unwrap()).map(Oid::to_string)
    }

    #[test]
    fn all_that_is_listed_is_masked() {
        for root in listed() {
            assert!(root_of(root).is_some() && root_of(&format!("{root}.1")).is_some(), "{root}");
        }
    }

    #[test]
    fn the_neighbours_of_a_secret_are_not_masked() {
        // snmpCommunityName lies in its MIB's subtree.
        assert_eq!(root_of("1.3.6.1.6.3.18.1.1.1.2.1").unwrap(), "1.3.6.1.6.3.18");
        let of_ospf = |column| root_of(&format!("1.3.6.1.2.1.14.7.1.{column}.192.0.2.1.0"));
        assert_eq!([15, 16, 17].map(|column| of_ospf(column).is_some()), [false, true, false]);
        assert_eq!(["0.0", "1.3.6.1.6.3", "2.9"].map(root_of), [None, None, None]);
    }
}
