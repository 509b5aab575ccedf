//! What the MIBs say of a variable that bears on its metric.

use trapline_model::Oid;

use crate::index;
use crate::node::{Kind, Node};
use crate::tree::Mibs;

/// UNITS clauses in lower case, each with its code in UCUM.
const UNITS: [(&[&str], &str); 14] = [
    (&["seconds", "second", "secs"], "s"),
    (&["milliseconds", "milli-seconds", "ms"], "ms"),
    (&["minutes"], "min"),
    (&["percent", "percentage", "%"], "%"),
    (&["octets", "bytes"], "By"),
    (&["kbytes", "kb", "kilobytes"], "KiBy"),
    (&["packets"], "{packet}"),
    (&["bits per second", "bps"], "bit/s"),
    (&["degrees centigrade", "degrees celsius", "celsius"], "Cel"),
    (&["watts"], "W"),
    (&["volts", "rms volts"], "V"),
    (&["0.1 volt dc"], "dV"),
    (&["0.1 amp dc", "0.1 rms amp"], "dA"),
    (&["0.1 hertz"], "dHz"),
];

/// Older MIBs have no such clause, but name their objects by these endings.
const ENDINGS: [(&str, &str); 7] = [
    ("Octets", "By"),
    ("Pkts", "{packet}"),
    ("Discards", "{packet}"),
    ("Errors", "{error}"),
    ("ifSpeed", "bit/s"),
    ("ifHighSpeed", "Mbit/s"),
    ("ifMtu", "By"),
];

#[derive(Default)]
pub struct Metric<'a> {
    /// The parts of its index, under their names, in no order.
    pub index: Vec<(&'a str, String)>,
    /// In UCUM.
    pub unit: Option<&'static str>,
    /// Another object has the same name, and this is not the standard one.
    pub shares_name: bool,
}

fn unit_of(node: &Node) -> Option<&'static str> {
    let Some(clause) = &node.units else {
        return ENDINGS.iter().find(|(end, _)| node.name.ends_with(end)).map(|(_, unit)| *unit);
    };
    let clause = clause.trim().to_lowercase();
    UNITS.iter().find(|(words, _)| words.contains(&&*clause)).map(|(_, unit)| *unit)
}

impl Mibs {
    pub fn metric(&self, oid: &Oid) -> Metric<'_> {
        let arcs = Vec::from_iter(oid.arcs());
        let Some(node) = self.object(&arcs) else { return Metric::default() };
        let parts = node.index.as_deref().filter(|_| node.kind == Kind::Column).unwrap_or_default();
        let is_namesake = |other: &Node| {
            other.name == node.name && other.arcs != node.arcs && other.kind.has_values()
        };
        Metric {
            index: index::labels(parts, &arcs[node.arcs.len()..]),
            unit: unit_of(node),
            shares_name: !node.is_standard && self.named(&node.name).any(is_namesake),
        }
    }

    /// The names that values at and below these arcs have.
    pub fn value_names(&self, arcs: &[u32]) -> impl Iterator<Item = (&[u32], &str)> {
        let nodes = self.object(arcs).into_iter().chain(self.below(arcs));
        nodes.filter(|node| node.kind.has_values()).map(|node| (&*node.arcs, &*node.name))
    }
}
