//! Which traps to take.

use trapline_model::Severity;
use trapline_model::message::MessageTemplate;

use super::filter::{FilterUse, filters};
use super::joins::{Join, joins};
use super::message::{SEVERITY, message};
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
        /// With `false` it is paused, and takes no traps.
        pub enabled: bool = key("enabled", BOOLEAN).default(true),
        /// A prefix of the trap OID. By default, every trap.
        pub trap: Option<OidText> = key("trap", Oid(OidRole::Trap)).optional(),
        /// Take only the traps that no monitor without this key takes.
        pub otherwise: bool = key("otherwise", BOOLEAN).default(false),
        /// Columns whose value becomes a label, if a monitor has read them for its own labels.
        pub label_with: Vec<Join> = key("label-with", joins()).default_empty(),
        /// The varbind whose value is the index into those columns. By default, the MIBs say.
        pub key: Option<OidText> = key("key", Oid(OidRole::Prefix)).optional(),
        /// How much these traps matter.
        pub severity: Option<Severity> = key("severity", SEVERITY).optional(),
        /// By default, the trap's name and its varbinds.
        pub message: Vec<MessageTemplate> = message(),
        /// How to read the varbinds at and below certain OIDs.
        pub read: Vec<ReadRule> = read_rules(),
        /// The lowest priority is dropped first.
        pub priority: u8 = priority(),
        /// Filters that run side by side on the same input. With none, everything passes.
        pub filters: Vec<FilterUse> = filters(),
    }
}
