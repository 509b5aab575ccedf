//! Trap monitors, with their names and OIDs resolved.

use std::sync::Arc;

use trapline_config::{ReadRule, TrapMonitor};
use trapline_model::message::below;
use trapline_model::oid::Subtree;

use super::names::Names;
use super::trap_row::TrapRow;
use crate::shard::ids::MonitorId;
use crate::shard::values::Object;

pub struct TrapListener {
    pub id: MonitorId,
    pub spec: Arc<TrapMonitor>,
    prefix: Option<TrapPrefix>,
    pub rules: Vec<(Subtree, ReadRule)>,
    pub row: TrapRow,
}

/// A trap, or a branch with traps below it.
pub struct TrapPrefix {
    subtree: Subtree,
    dotted: String,
}

impl TrapPrefix {
    pub fn new(text: &str, names: &mut Names<'_>) -> Option<Self> {
        let (subtree, _) = names.subtree(text)?;
        Some(Self { dotted: subtree.root().to_string(), subtree })
    }

    #[inline]
    pub fn covers(&self, trap: &Object) -> bool {
        self.subtree.contains(trap.oid.ber())
            || trap.other_spelling.as_deref() == Some(self.subtree.root())
    }

    /// Whether it is that very trap, of those that it covers.
    pub fn names(&self, dotted: &str) -> bool {
        below(dotted, &self.dotted).is_none_or(str::is_empty)
    }
}

impl TrapListener {
    pub fn new(id: MonitorId, spec: &Arc<TrapMonitor>, names: &mut Names<'_>) -> Self {
        let prefix = spec.trap.as_ref().and_then(|text| TrapPrefix::new(text, names));
        let rules = names.rules(&spec.read);
        let row = TrapRow::new(spec.key.as_ref(), &spec.label_with, &rules, names);
        Self { id, spec: spec.clone(), prefix, rules, row }
    }

    /// Whether it is for traps of this OID.
    #[inline]
    pub fn covers(&self, trap: &Object) -> bool {
        self.prefix.as_ref().map_or(self.spec.trap.is_none(), |prefix| prefix.covers(trap))
    }

    /// Whether it is for that trap alone, so that its author knew the varbinds.
    pub fn names(&self, dotted: &str) -> bool {
        self.prefix.as_ref().is_some_and(|prefix| prefix.names(dotted))
    }
}
