//! What a device says that it is, as the labels of one series.

use trapline_config::Labels;
use trapline_model::Value;

use super::latest::Latest;
use crate::shard::inventory::PollMonitor;
use crate::shard::pipeline::series::TargetSeries;

pub const INFO: &str = "snmp_info";

/// Encoded.
const SYSTEM: [u8; 6] = [0x2b, 6, 1, 2, 1, 1];
/// By their numbers below it. Other text may change with each poll, and each change is a new series.
const TEXTS: [(u8, &str); 5] =
    [(1, "sysDescr"), (2, "sysObjectID"), (4, "sysContact"), (5, "sysName"), (6, "sysLocation")];

fn key_of(ber: &[u8]) -> Option<&'static str> {
    let ([number] | [number, 0]) = ber.strip_prefix(&SYSTEM)? else { return None };
    TEXTS.iter().find(|(known, _)| known == number).map(|(_, key)| *key)
}

pub fn is_read_by(monitor: &PollMonitor) -> bool {
    let oids = TEXTS.map(|(number, _)| [&SYSTEM[..], &[number, 0]].concat());
    monitor.get.iter().any(|object| key_of(object.oid.ber()).is_some())
        || monitor.walk.iter().any(|root| oids.iter().any(|oid| root.subtree.contains(oid)))
}

/// None if the target has none of them. One that a rule describes is a metric of its own.
pub fn labels(own: &TargetSeries, latest: &Latest) -> Option<Labels> {
    let labels = (1..own.end()).filter_map(|slot| {
        let meaning = own.meaning(slot).filter(|meaning| meaning.derivation.is_none())?;
        let key = key_of(meaning.object.filter(|object| object.rule().is_none())?.oid.ber())?;
        let value = Some(latest.value(own.number(slot))).filter(|&value| value != Value::Null)?;
        Some((key, value.to_string()))
    });
    Some(Labels::from_iter(labels)).filter(|labels| !labels.is_empty())
}
