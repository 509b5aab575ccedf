//! Monitors, with their names and OIDs resolved.

use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashSet;
use trapline_mib::Place;
use trapline_model::Generations;
use trapline_model::config::{Match, Monitor, OidText, ReadRule, TrapMonitor};
use trapline_model::oid::Subtree;
use trapline_snmp::oids::SYS_UP_TIME;

use super::objects::{Object, Objects};
use super::routine::Routine;
use super::table::Table;
use super::{AgentId, MonitorId, TickerId};

pub struct PollMonitor {
    pub spec: Arc<Monitor>,
    pub context: Option<Rc<Context>>,
    /// Each once.
    pub get: Rc<[Rc<Object>]>,
    /// For those alone, and for those with the uptime before them.
    pub routines: [Option<Rc<Routine>>; 2],
    /// None is inside another.
    pub walk: Vec<Root>,
    /// Present if rows are joined to anything, or their indexes are read.
    pub table: Option<Table>,
    pub matcher: Option<Matcher>,
    pub rules: Vec<(Subtree, ReadRule)>,
    /// One of its filters must know of restarts.
    pub needs_uptime: bool,
    /// The schedules whose events it listens for.
    pub tickers: Vec<TickerId>,
}

/// A part of an agent that a monitor chooses, such as one VLAN.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Context {
    /// For v3.
    pub name: Option<Box<str>>,
    pub community_suffix: Option<Box<str>>,
}

/// Where a walk begins.
#[derive(Clone)]
pub struct Root {
    pub subtree: Subtree,
    /// Present if it may itself be a variable, which no walk returns.
    pub variable: Option<Rc<Object>>,
}

pub struct Matcher {
    pub sys_object_id: Vec<Subtree>,
    pub has: Vec<Root>,
}

/// Turns what the user wrote into OIDs. A name can be gone from the MIB folders since the
/// configuration was checked; it is then noted, and the rest of the monitor works.
pub struct Names<'a> {
    pub objects: &'a mut Objects,
    pub unknown: &'a mut Vec<String>,
}

impl Names<'_> {
    pub fn subtree(&mut self, text: &str) -> Option<(Subtree, Place)> {
        let resolved = self.objects.mibs.resolve(text).ok();
        let found = resolved
            .and_then(|resolved| Some((Subtree::from_arcs(&resolved.arcs).ok()?, resolved.place)));
        self.unknown.extend(found.is_none().then(|| text.to_owned()));
        found
    }

    /// A scalar's name stands for its one instance.
    pub fn variable(&mut self, text: &str) -> Option<Rc<Object>> {
        let (subtree, place) = self.subtree(text)?;
        let instance: &[u32] = if matches!(place, Place::Scalar) { &[0] } else { &[] };
        Some(self.objects.by_oid(subtree.root().child(instance)?))
    }

    fn root(&mut self, text: &str) -> Option<Root> {
        let (subtree, place) = self.subtree(text)?;
        let variable = matches!(place, Place::Instance | Place::Unknown)
            .then(|| self.objects.by_oid(subtree.root().clone()));
        Some(Root { subtree, variable })
    }

    pub fn rules(&mut self, rules: &[ReadRule]) -> Vec<(Subtree, ReadRule)> {
        let mut rules: Vec<_> = rules
            .iter()
            .filter_map(|rule| Some((self.subtree(&rule.oid)?.0, rule.clone())))
            .collect();
        rules.sort_by_key(|(subtree, _)| std::cmp::Reverse(subtree.root().ber().len()));
        rules
    }

    fn disjoint_roots(&mut self, texts: &[OidText]) -> Vec<Root> {
        let mut roots: Vec<Root> = Vec::new();
        for root in texts.iter().filter_map(|text| self.root(text)) {
            if !roots.iter().any(|wider| wider.subtree.covers(&root.subtree)) {
                roots.retain(|narrower| !root.subtree.covers(&narrower.subtree));
                roots.push(root);
            }
        }
        roots
    }

    fn matcher(&mut self, spec: &Match) -> Matcher {
        Matcher {
            sys_object_id: spec
                .sys_object_id
                .iter()
                .filter_map(|text| Some(self.subtree(text)?.0))
                .collect(),
            has: spec.has.iter().filter_map(|text| self.root(text)).collect(),
        }
    }
}

impl PollMonitor {
    pub fn new(
        spec: &Arc<Monitor>,
        names: &mut Names<'_>,
        needs_uptime: bool,
        tickers: Vec<TickerId>,
    ) -> Self {
        let mut seen = HashSet::default();
        let (name, community_suffix) = (spec.context.clone(), spec.community_suffix.clone());
        let variables = spec.get.iter().filter_map(|text| names.variable(text));
        let get = variables.filter(|object| seen.insert(object.oid.clone())).collect();
        let uptime = names.objects.by_ber(SYS_UP_TIME);
        Self {
            spec: spec.clone(),
            context: (name.is_some() || community_suffix.is_some())
                .then(|| Rc::new(Context { name, community_suffix })),
            routines: [None, uptime].map(|uptime| Routine::new(&get, uptime)),
            get,
            walk: names.disjoint_roots(&spec.tables.walk),
            table: Table::new(&spec.tables, names),
            matcher: spec.matching.as_ref().map(|spec| names.matcher(spec)),
            rules: names.rules(&spec.read),
            needs_uptime,
            tickers,
        }
    }

    pub fn listens_for(&self, event: &str) -> bool {
        self.spec.on.iter().any(|name| &**name == event)
    }

    /// Whether the two ask an agent for the same things.
    pub fn reads_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.spec, &other.spec);
        let columns = |monitor: &Self| monitor.table.as_ref().map(|table| table.columns.clone());
        self.get == other.get
            && self
                .walk
                .iter()
                .map(|root| &root.subtree)
                .eq(other.walk.iter().map(|root| &root.subtree))
            && columns(self) == columns(other)
            && (&ours.tables, &ours.matching, &ours.read)
                == (&theirs.tables, &theirs.matching, &theirs.read)
            && self.context == other.context
    }

    /// Whether it keeps things that a restart of the agent makes stale.
    pub fn learns(&self) -> bool {
        self.matcher.is_some() || self.table.as_ref().is_some_and(|table| !table.columns.is_empty())
    }
}

pub struct TrapListener {
    pub id: MonitorId,
    pub spec: Arc<TrapMonitor>,
    pub prefix: Option<Subtree>,
    pub rules: Vec<(Subtree, ReadRule)>,
    pub series: TrapSeries,
}

impl TrapListener {
    /// Whether it is for traps of this OID.
    #[inline]
    pub fn covers(&self, trap: &Object) -> bool {
        self.prefix
            .as_ref()
            .map_or(self.spec.trap.is_none(), |prefix| prefix.contains(trap.oid.ber()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TrapSender {
    Agent(AgentId),
    Unlisted(IpAddr),
}

/// A sender and a trap OID.
pub type TrapKey = (TrapSender, Rc<Object>);
pub type TrapSeries = Generations<TrapKey, u32>;
