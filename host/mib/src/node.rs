//! One named OID of the tree.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::oid::write_dotted;

use crate::index::{self, Index};
use crate::syntax::Syntax;

pub(crate) struct Node {
    pub arcs: Box<[u32]>,
    pub name: Arc<str>,
    pub module: Arc<str>,
    /// Whether the built-in table has this name for this OID.
    pub is_standard: bool,
    pub kind: Kind,
    pub syntax: Option<Arc<Syntax>>,
    pub index: Option<Index>,
    pub units: Option<Arc<str>>,
    pub description: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "NodeKind")]
pub enum Kind {
    Scalar,
    Column,
    Row,
    Table,
    Notification,
    #[default]
    Branch,
}

impl Kind {
    pub(crate) fn has_values(self) -> bool {
        matches!(self, Self::Scalar | Self::Column)
    }
}

impl Node {
    pub fn index_display(&self, arcs: &[u32]) -> Option<String> {
        let parts = self.index.as_ref().filter(|_| self.kind == Kind::Column)?;
        index::display(parts, &arcs[self.arcs.len()..])
    }
}

pub(crate) fn dotted(arcs: &[u32]) -> String {
    let mut text = String::new();
    write_dotted(arcs.iter().copied(), &mut text);
    text
}
