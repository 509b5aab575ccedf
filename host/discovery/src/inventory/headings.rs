//! The headings that people and inventory tools give their columns.
//!
//! Spellings have no case, spaces or signs. Where there are groups of them, the first group that a
//! file has is taken.

/// LibreNMS polls this address in place of the others, in the rows that have one.
pub const OVERRIDE: &str = "overwriteip";
pub const IP: [&str; 4] = [
    "managementip mgmtip managementaddress mgmtaddress managementipaddress mgmtipaddress",
    "ip ipaddress ipaddr ipadresse primaryip hostip deviceip pollingipaddress",
    "ipv4 ipv4address primaryipv4 primaryip4",
    "ipv6 ipv6address primaryipv6 primaryip6",
];
/// It may also be that of a street.
pub const ADDRESS: &str = "address addr agentaddress";
pub const HOST: &str = "host hostname fqdn dnsname";
/// The device's name in Zabbix and SolarWinds, but its name server in many a spreadsheet.
pub const DNS: &str = "dns";
/// Zabbix polls by name where this is 0.
pub const USE_IP: &str = "useip";

pub const NAME: [&str; 7] = [
    "name agent agentname",
    "devicename",
    "nodename",
    "sysname",
    HOST,
    "device node",
    "caption displayname visiblename",
];
pub const PORT: [&str; 2] = ["snmpport udpport agentport", "port"];
pub const ALIASES: &str = "aliases";
pub const KEYS: [(&str, &str); 8] = [
    ("credential", "credential credentials credentialname cred snmpcredential"),
    ("group", "group groupname"),
    ("zone", "zone"),
    ("max-in-flight", "maxinflight"),
    ("max-oids", "maxoids"),
    ("max-repetitions", "maxrepetitions"),
    ("charset", "charset"),
    ("context", "context snmpcontext"),
];
pub const FLAGS: [(&str, &str); 4] = [
    ("short-ids", "shortids"),
    ("any-source", "anysource"),
    ("relaxed-time", "relaxedtime"),
    ("forwarder", "forwarder"),
];

pub fn plain(heading: &str) -> String {
    heading.to_lowercase().replace(|char: char| !char.is_alphanumeric(), "")
}

pub fn is_among(heading: &str, spellings: &str) -> bool {
    spellings.split(' ').any(|spelling| spelling == heading)
}

/// The groups for a column of addresses.
pub fn of_addresses() -> impl Iterator<Item = &'static str> {
    IP.into_iter().chain([ADDRESS, HOST])
}

/// How many of these are known headings; none unless one is that of the addresses.
pub fn count_known(cells: &[String]) -> Option<usize> {
    let is_address = |cell: &String| of_addresses().any(|group| is_among(cell, group));
    let is_other = |cell: &String| {
        let keys = KEYS.into_iter().chain(FLAGS).map(|(_, group)| group);
        keys.chain(NAME).chain(PORT).chain([ALIASES]).any(|group| is_among(cell, group))
    };
    let plain: Vec<_> = cells.iter().map(|cell| plain(cell)).collect();
    let known = plain.iter().filter(|cell| is_address(cell) || is_other(cell));
    plain.iter().any(is_address).then(|| known.count())
}
