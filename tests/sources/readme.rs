//! The README's first screen.

use std::fs;

use super::devices::{Device, reserve_port};
use crate::support::*;

const SWITCH: &str = "\
1.3.6.1.2.1.1.1.0|4|Cisco IOS Software, of a test
1.3.6.1.2.1.1.2.0|6|1.3.6.1.4.1.9.1.516
1.3.6.1.2.1.1.5.0|4|core-1
1.3.6.1.2.1.31.1.1.1.1.1|4|Gi1/0/1
1.3.6.1.2.1.31.1.1.1.6.1|70|1250
1.3.6.1.2.1.31.1.1.1.10.1|70|2500
1.3.6.1.2.1.31.1.1.1.15.1|66|1000
1.3.6.1.4.1.9.9.109.1.1.1.1.7.1|66|17";

/// It has net-snmp's sysObjectID, so only its own MIB tells what it is.
const STORAGE: &str = "\
1.3.6.1.2.1.1.1.0|4|Linux
1.3.6.1.2.1.1.2.0|6|1.3.6.1.4.1.8072.3.2.10
1.3.6.1.2.1.1.5.0|4|nas
1.3.6.1.4.1.6574.1.1.0|2|1
1.3.6.1.4.1.6574.1.5.1.0|4|DS0";

#[test]
fn three_commands_lead_from_a_range_and_a_community_to_named_cpu_and_traffic() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let commands = readme.lines().filter_map(|line| line.strip_prefix("trapline "));
    let commands =
        commands.map(|line| Vec::from_iter(line.split('#').next().unwrap().split_whitespace()));
    let [run, enable, discover] = &Vec::from_iter(commands)[..] else {
        panic!("not three commands")
    };
    let (_kept, port) = reserve_port();
    let _devices =
        [(2, SWITCH), (3, STORAGE)].map(|(host, text)| Device::start(port, &[host], "edge", text));

    assert_eq!(run[0], "run");
    let host = Host::customized(|command| _ = command.args(&run[1..]).current_dir(repository()));
    host.cli(enable).success();
    // The example's network is never scanned.
    assert_eq!(discover, &["discover", "192.0.2.0/24"]);
    let mut discover = host.command(&["discover", "127.0.0.2-3", "--port", &port.to_string()]);
    let found = finish(discover.env("TRAPLINE_COMMUNITY", "of-the-edge")).success();
    let rows = Vec::from_iter(found.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    assert_eq!((rows[1][1], rows[1][2], rows[2][2]), ("core-1", "Cisco", "Synology"), "{found}");
    assert!(rows[1][3].starts_with("cisco") && rows[2][3].starts_with("synology"), "{found}");

    let printed = |name: &str| {
        let is_wanted = |record: &Value| record["agent"] == "core-1" && record["name"] == name;
        eventually(|| parse_lines(&host.process.stdout()).into_iter().find(is_wanted))
            .unwrap_or_else(|| panic!("no {name}: {}", host.process.stdout()))
    };
    assert_has(&printed("device_cpu_usage_percent"), json!({"value": 17.0, "unit": "%"}));
    // A rate takes a second poll, for which the test does not wait a minute.
    host.apply("schedules.interfaces-often.every = '2s'");
    let traffic = printed("ifHCInOctets");
    assert!(traffic["filter"] == "rate" && traffic["value"].as_f64() > Some(0.0), "{traffic}");
    assert_eq!(traffic["labels"]["ifName"], "Gi1/0/1");
}
