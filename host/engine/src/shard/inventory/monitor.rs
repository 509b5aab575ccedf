//! Monitors, with their names and OIDs resolved.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashSet;
use trapline_config::{Monitor, ReadRule, Tables};
use trapline_model::oid::Subtree;
use trapline_profile::Part;
use trapline_snmp::oids::SYS_UP_TIME;

use super::identification::Identification;
use super::names::{Names, Root, is_nested};
use super::routine::Routine;
use super::table::Table;
use crate::shard::ids::MonitorId;
use crate::shard::values::{Naming, Object};

/// A part of an agent that a monitor chooses, such as one VLAN.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Context {
    /// For v3.
    pub name: Option<Box<str>>,
    pub community_suffix: Option<Box<str>>,
}

pub struct PollMonitor {
    pub spec: Arc<Monitor>,
    pub context: Option<Rc<Context>>,
    /// Each once.
    pub get: Rc<[Rc<Object>]>,
    /// For each that a MIB calls a scalar, its OID without the last 0.
    pub bare: Box<[Option<Rc<Object>>]>,
    /// For those alone, and for those with the uptime before them.
    pub routines: [Option<Rc<Routine>>; 2],
    /// None is inside another.
    pub walk: Vec<Root>,
    /// Present if rows are joined to anything, or their indexes are read.
    pub table: Option<Rc<Table>>,
    pub rules: Vec<(Subtree, ReadRule)>,
    pub naming: Option<Naming>,
    /// One of its filters must know of restarts.
    pub needs_uptime: bool,
    /// It has no limits of its own on a walk, and drops no rows from one, so its columns may go with those of others.
    pub may_share_walks: bool,
    /// The columns of its table may be in one walk with its values.
    pub may_join_lookups: bool,
    /// For a monitor with `match` or `profiles`: the identification that decides which agents it serves.
    pub identified_by: Option<MonitorId>,
    /// Present if this is no user's monitor, but such an identification.
    pub identification: Option<Identification>,
    /// Present if it reads a section of a profile, on behalf of the monitor with this id.
    pub section: Option<(MonitorId, Part)>,
}

impl PollMonitor {
    pub fn new(spec: &Arc<Monitor>, names: &mut Names<'_>, needs_uptime: bool) -> Self {
        let mut seen = HashSet::default();
        let (name, community_suffix) = (spec.context.clone(), spec.community_suffix.clone());
        let variables = spec.get.iter().filter_map(|text| names.variable(text));
        let get: Rc<[_]> = variables.filter(|object| seen.insert(object.oid.clone())).collect();
        let uptime = names.objects.by_ber(SYS_UP_TIME);
        let (walk, rules) = (names.disjoint_roots(&spec.tables.walk), names.rules(&spec.read));
        let table = Table::new(&spec.tables, &walk, &rules, names);
        let mut lookups = table.iter().flat_map(|table| &table.columns);
        let goes_first = lookups.any(|column| {
            column.may_be_variable
                || walk.iter().any(|root| is_nested(&root.subtree, &column.subtree))
        });
        let limits = |tables: &Tables| (tables.max_values, tables.max_time);
        Self {
            spec: spec.clone(),
            context: (name.is_some() || community_suffix.is_some())
                .then(|| Rc::new(Context { name, community_suffix })),
            routines: [None, uptime].map(|uptime| Routine::new(&get, uptime)),
            bare: get.iter().map(|object| names.bare(object)).collect(),
            may_share_walks: limits(&spec.tables) == limits(&Tables::default())
                && spec.tables.ignore_index.is_empty(),
            may_join_lookups: get.is_empty() && !walk.is_empty() && !goes_first,
            get,
            walk,
            table: table.map(Rc::new),
            naming: Naming::new(&rules),
            rules,
            needs_uptime,
            identified_by: None,
            identification: None,
            section: None,
        }
    }

    /// One of its `get`, as its records name it.
    pub fn variable(&self, position: usize) -> Rc<Object> {
        let object = &self.get[position];
        self.naming.as_ref().map_or_else(|| object.clone(), |naming| naming.of(object))
    }

    pub fn listens_for(&self, event: &str) -> bool {
        self.spec.on.iter().any(|name| &**name == event)
    }

    /// Whether the two ask an agent for the same things.
    pub fn reads_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.spec, &other.spec);
        let columns = |monitor: &Self| monitor.table.as_ref().map(|table| table.columns.clone());
        let generation = |monitor: &Self| monitor.identification.as_ref().map(|one| one.generation);
        self.get == other.get
            && (self.walk.iter().map(|root| &root.subtree))
                .eq(other.walk.iter().map(|root| &root.subtree))
            && columns(self) == columns(other)
            && (&ours.tables, &ours.matching, &ours.read)
                == (&theirs.tables, &theirs.matching, &theirs.read)
            && self.context == other.context
            && generation(self) == generation(other)
    }

    pub fn has_lookups(&self) -> bool {
        self.table.as_ref().is_some_and(|table| !table.columns.is_empty())
    }

    pub fn walks(&self) -> bool {
        !self.walk.is_empty() || self.has_lookups()
    }
}
