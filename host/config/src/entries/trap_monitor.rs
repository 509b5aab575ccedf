//! Which traps to take.

use super::filter::{FilterUse, filters};
use super::monitor::priority;
use super::read_rules::{ReadRule, read_rules};
use super::selection::Selection;
use crate::declare::*;
use crate::oid::{OidRole, OidText};

table! {
    /// Turns traps and informs into records.
    #[derive(Clone, Debug, PartialEq)]
    pub struct TrapMonitor {
        /// The keys `select` and `agents`.
        pub selection: Selection = inline(),
        /// A prefix of the trap OID. By default, every trap.
        pub trap: Option<OidText> = key("trap", Oid(OidRole::Trap)).optional(),
        /// Take only the traps that no monitor without this key takes.
        pub otherwise: bool = key("otherwise", BOOLEAN).default(false),
        /// How to read the varbinds at and below certain OIDs.
        pub read: Vec<ReadRule> = read_rules(),
        /// The lowest priority is dropped first.
        pub priority: u8 = priority(),
        /// Filters that run side by side on the same input. With none, everything passes.
        pub filters: Vec<FilterUse> = filters(),
    }
}
