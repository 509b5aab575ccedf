//! The loaded tree, and the way from numbers to names.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::Oid;
use trapline_model::oid::{MAX_ARCS, write_dotted};

use crate::node::{Kind, Node};
use crate::{MibFile, ModuleReport, Syntax, link};

/// Everything that the loaded MIBs and the built-in table say. The default is that table alone.
pub struct Mibs {
    /// In order of their OIDs; of several with one OID, the preferred one is last.
    pub(crate) nodes: Vec<Node>,
    /// For each node, the preferred node of the nearest OID above it.
    parents: Vec<Option<u32>>,
    /// The nodes in order of their names, whatever the letter case.
    pub(crate) by_name: Vec<u32>,
    reports: Vec<ModuleReport>,
}

/// What a record needs to know about an OID.
#[derive(Clone, Debug)]
pub struct Described<'a> {
    pub name: &'a Arc<str>,
    pub module: &'a str,
    /// The bytes of `oid.ber()` that the named object takes; the rest is the index.
    pub base_len: usize,
    /// The index in readable form, where it decodes whole and holds text, an address or a label.
    /// Its parts have ", " between them.
    pub index_display: Option<String>,
    pub syntax: Option<&'a Arc<Syntax>>,
}

/// What a person wants to know about an OID. All but `oid` is about the nearest known node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Lookup {
    pub oid: String,
    /// `MODULE::name.suffix`.
    pub name: String,
    pub kind: Kind,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    /// The names of the values, or of the bits.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub enumeration: BTreeMap<i64, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub index_names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_display: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Mibs {
    /// Loads each module as far as it can; [`Mibs::modules`] tells how far. Where two files define
    /// one module the later wins. A file that is no MIB is passed over.
    pub fn load(files: &[MibFile]) -> Self {
        let (nodes, reports) = link::link(files);
        let mut parents = Vec::with_capacity(nodes.len());
        let mut above: Vec<u32> = Vec::new();
        for (position, node) in (0..).zip(&nodes) {
            let is_above =
                |other: &[u32]| other.len() < node.arcs.len() && node.arcs.starts_with(other);
            while above.pop_if(|other| !is_above(&nodes[*other as usize].arcs)).is_some() {}
            parents.push(above.last().copied());
            above.push(position);
        }
        let mut by_name: Vec<u32> = (0..).take(nodes.len()).collect();
        by_name.sort_by_cached_key(|&at| nodes[at as usize].name.to_ascii_lowercase());
        Self { nodes, parents, by_name, reports }
    }

    /// The modules that came from files, by name.
    pub fn modules(&self) -> &[ModuleReport] {
        &self.reports
    }

    /// Describes a scalar or column, with any suffix, or a notification.
    pub fn describe(&self, oid: &Oid) -> Option<Described<'_>> {
        let mut buffer = [0; MAX_ARCS];
        let count = buffer.iter_mut().zip(oid.arcs()).map(|(slot, arc)| *slot = arc).count();
        let arcs = &buffer[..count];
        // The first two arcs share their bytes, so no index can begin between them.
        let node = self.object(arcs).filter(|node| node.arcs.len() >= 2)?;
        let packed = oid.ber().split_inclusive(|&byte| byte < 0x80);
        Some(Described {
            name: &node.name,
            module: &node.module,
            base_len: packed.take(node.arcs.len() - 1).map(<[u8]>::len).sum(),
            index_display: node.index_display(arcs),
            syntax: node.syntax.as_ref(),
        })
    }

    pub fn lookup(&self, oid: &Oid) -> Lookup {
        let arcs: Vec<u32> = oid.arcs().collect();
        let Some(node) = self.object(&arcs).or_else(|| self.ancestors(&arcs).next()) else {
            return Lookup { oid: oid.to_string(), name: oid.to_string(), ..Lookup::default() };
        };
        let mut name = format!("{}::{}", node.module, node.name);
        if arcs.len() > node.arcs.len() {
            name.push('.');
            write_dotted(arcs[node.arcs.len()..].iter().copied(), &mut name);
        }
        let labels = node.syntax.as_ref().and_then(|syntax| syntax.labels.as_deref());
        let parts = node.index.as_deref().unwrap_or_default();
        Lookup {
            oid: oid.to_string(),
            name,
            kind: node.kind,
            type_name: node.syntax.as_ref().map(|syntax| syntax.name.to_string()),
            enumeration: labels.into_iter().flatten().map(|(n, l)| (*n, l.to_string())).collect(),
            units: node.units.as_deref().map(str::to_owned),
            index_names: parts.iter().map(|part| part.name.to_string()).collect(),
            index_display: node.index_display(&arcs),
            description: node.description.as_deref().map(str::to_owned),
        }
    }

    /// The name of exactly this OID, whatever its kind.
    pub fn name_of(&self, oid: &Oid) -> Option<&Arc<str>> {
        let arcs: Vec<u32> = oid.arcs().collect();
        self.ancestors(&arcs).next().filter(|node| *node.arcs == arcs).map(|node| &node.name)
    }

    /// The scalar or column that the OID lies in, or the notification that it is.
    pub(crate) fn object(&self, arcs: &[u32]) -> Option<&Node> {
        self.ancestors(arcs).find(|node| {
            node.kind.has_values()
                || (node.kind == Kind::Notification && node.arcs.len() == arcs.len())
        })
    }

    /// The nodes at and above the OID, nearest first.
    pub(crate) fn ancestors(&self, arcs: &[u32]) -> impl Iterator<Item = &Node> {
        // Whatever sorts between an ancestor and the OID lies below that ancestor too.
        let before = self.nodes.partition_point(|node| *node.arcs <= *arcs).checked_sub(1);
        std::iter::successors(before, |&at| self.parents[at].map(|parent| parent as usize))
            .map(|at| &self.nodes[at])
            .skip_while(|node| !arcs.starts_with(&node.arcs))
    }
}

impl Default for Mibs {
    fn default() -> Self {
        Self::load(&[])
    }
}

impl fmt::Debug for Mibs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (modules, nodes) = (self.reports.len(), self.nodes.len());
        f.debug_struct("Mibs").field("modules", &modules).field("nodes", &nodes).finish()
    }
}
