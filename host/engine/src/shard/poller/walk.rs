//! One walk for several polls: each column is asked for once, however many want it.

use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use trapline_mib::Place;
use trapline_model::oid::{Subtree, arcs_of};
use trapline_model::time::{Micros, micros};
use trapline_snmp::{Capacity, Cut, Encoded, Varbinds, Walk};

use super::want::PollId;
use crate::shard::inventory::{Column, ColumnSpec, Facts, PollMonitor, is_nested, last_arc};
use crate::shard::transport::RequestOptions;

/// A request has room for far fewer.
const MOST_SHARED_COLUMNS: usize = 256;

/// What one poll wants walked.
pub struct WalkOrder {
    pub poll: PollId,
    pub monitor: Rc<PollMonitor>,
    /// Positions among the columns of its table.
    pub lookups: Vec<usize>,
    /// Positions in its `walk`.
    pub roots: Vec<usize>,
}

pub struct Member {
    pub order: WalkOrder,
    /// For each of the order's lookups, a position among the walk's.
    pub lookups: Vec<usize>,
    /// For each of the order's roots, a column of the walk.
    pub columns: Vec<usize>,
    /// With `ignore-index`, the identities of its values so far.
    pub filed: HashSet<Vec<u8>>,
}

/// A column for labels or conditions, whose cells are kept as they come.
pub struct Lookup {
    pub spec: Rc<ColumnSpec>,
    pub column: usize,
    pub cells: Column,
    pub finished: Option<Rc<Column>>,
    /// Labels come from it, so it is kept for later polls.
    pub is_label: bool,
}

/// Gathers the orders that can go together.
pub struct WalkPlan {
    pub options: RequestOptions,
    is_open: bool,
    subtrees: Vec<Subtree>,
    lookups: Vec<Lookup>,
    members: Vec<Member>,
}

pub struct SharedWalk {
    pub walk: Walk,
    /// Those whose columns have not all ended.
    pub members: Vec<Member>,
    pub lookups: Vec<Lookup>,
    /// For each column, whether a member wants its values as rows.
    pub gives_rows: Vec<bool>,
    pub held: Vec<Held>,
    /// It is more than one poll's lookups or one poll's values.
    is_combined: bool,
    pub began: Micros,
    pub deadline: Micros,
    /// The context's count of restarts then.
    pub restarts: u8,
    /// A hash of its columns, until a reply has shown how many of their values fit one.
    pub size_key: Option<u64>,
}

/// A reply whose rows wait, so that they can be labelled, and marked if the walk ends early.
pub struct Held {
    pub time: Micros,
    pub varbind_bytes: Box<[u8]>,
    /// The offset and the column of each varbind that is a value.
    pub values: Vec<(u32, u32)>,
    /// The poller counts the clones of this.
    pub _counted: Rc<()>,
}

/// The varbind that begins at this offset.
#[inline(always)]
pub fn varbind_at(varbind_bytes: &[u8], offset: u32) -> Option<Encoded<'_>> {
    Varbinds::new(varbind_bytes.get(offset as usize..)?).next_encoded()
}

/// Puts its offset in the place of each varbind's position. The positions rise.
#[inline]
pub fn find_offsets(varbind_bytes: &[u8], values: &mut [(u32, u32)]) {
    let (mut varbinds, mut position) = (Varbinds::new(varbind_bytes), 0);
    for (place, _) in values {
        (position..*place).for_each(|_| _ = varbinds.next_encoded());
        (position, *place) = (*place, (varbind_bytes.len() - varbinds.rest().len()) as u32);
    }
}

impl WalkOrder {
    fn specs(&self) -> impl Iterator<Item = (usize, &Rc<ColumnSpec>)> {
        let columns = self.monitor.table.as_ref().map_or(&[][..], |table| &table.columns);
        self.lookups.iter().map(|&at| (at, &columns[at]))
    }

    fn subtrees(&self) -> impl Iterator<Item = &Subtree> {
        let roots = self.roots.iter().map(|&at| &self.monitor.walk[at].subtree);
        self.specs().map(|(_, spec)| &spec.subtree).chain(roots)
    }
}

impl WalkPlan {
    /// It takes no other order unless `is_open`.
    pub fn new(order: WalkOrder, options: RequestOptions, is_open: bool) -> Self {
        let (subtrees, lookups, members) = Default::default();
        let mut plan = Self { options, is_open, subtrees, lookups, members };
        plan.add(order);
        plan
    }

    pub fn takes(&self, order: &WalkOrder, options: &RequestOptions) -> bool {
        self.is_open
            && self.options == *options
            && self.subtrees.len() < MOST_SHARED_COLUMNS
            && !order.subtrees().any(|new| self.subtrees.iter().any(|known| is_nested(new, known)))
    }

    fn column(&mut self, subtree: &Subtree) -> usize {
        self.subtrees.iter().position(|known| known == subtree).unwrap_or_else(|| {
            self.subtrees.push(subtree.clone());
            self.subtrees.len() - 1
        })
    }

    pub fn add(&mut self, order: WalkOrder) {
        let mut lookups = Vec::new();
        for (at, spec) in order.specs() {
            let known = self.lookups.iter().position(|known| known.spec == *spec);
            let position = known.unwrap_or_else(|| {
                let (spec, column, cells) =
                    (spec.clone(), self.column(&spec.subtree), Column::with_room());
                self.lookups.push(Lookup { spec, column, cells, finished: None, is_label: false });
                self.lookups.len() - 1
            });
            self.lookups[position].is_label |=
                order.monitor.table.iter().any(|one| one.gives_labels(at));
            lookups.push(position);
        }
        let columns =
            order.roots.iter().map(|&at| self.column(&order.monitor.walk[at].subtree)).collect();
        self.members.push(Member { order, lookups, columns, filed: HashSet::default() });
    }

    pub fn begin(
        self,
        now: Micros,
        facts: &Facts,
        capacity: Capacity,
        envelope_bytes: Option<usize>,
    ) -> SharedWalk {
        let Self { subtrees, lookups, members, .. } = self;
        let mut gives_rows = vec![false; subtrees.len()];
        members
            .iter()
            .flat_map(|member| &member.columns)
            .for_each(|&column| gives_rows[column] = true);
        let parts = |member: &Member| {
            u64::from(!member.lookups.is_empty()) + u64::from(!member.columns.is_empty())
        };
        let parts: u64 = members.iter().map(parts).sum();
        // Polls share a walk only if their limits are the same.
        let limits = &members[0].order.monitor.spec.tables;
        let roots = Vec::from_iter(subtrees.iter().map(Subtree::root));
        let size_key = Some(FixedState::default().hash_one(roots))
            .filter(|_| !lookups.iter().any(|one| one.is_label));
        let known = facts.tables().and_then(|tables| tables.reply_size);
        let size = known.filter(|&(key, _)| Some(key) == size_key).map(|(_, size)| size);
        SharedWalk {
            walk: Walk::new(subtrees, capacity, limits.max_values.saturating_mul(parts))
                .sized(size, envelope_bytes),
            deadline: now + micros(limits.max_time),
            members,
            lookups,
            gives_rows,
            held: Vec::new(),
            is_combined: parts > 1,
            began: now,
            restarts: facts.restarts,
            size_key,
        }
    }
}

impl SharedWalk {
    /// It can be made again in parts, and lose nothing by that.
    pub fn is_divisible(&self) -> bool {
        self.is_combined && !self.walk.has_any_values()
    }

    pub fn lookup_columns<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = usize> {
        member.lookups.iter().map(|&at| self.lookups[at].column)
    }

    pub fn has_ended(&self, member: &Member) -> bool {
        let mut all = self.lookup_columns(member).chain(member.columns.iter().copied());
        all.all(|column| self.walk.has_ended(column))
    }

    /// Why one of these columns did not reach its end. Those that are still open were `stopped`.
    pub fn cut(
        &self,
        mut columns: impl Iterator<Item = usize>,
        stopped: Option<&'static str>,
    ) -> Option<&'static str> {
        columns.find_map(|column| match self.walk.has_ended(column) {
            true => self.walk.cut_of(column).map(Cut::reason),
            false => stopped,
        })
    }

    /// It has no value in a table that has rows. An empty table shows nothing: it may have a row at
    /// the next poll, as one of alarms does.
    pub fn is_lacking(&self, column: usize, place: Place) -> bool {
        let is_empty = self.walk.has_ended(column)
            && self.walk.cut_of(column).is_none()
            && !self.walk.has_values(column);
        let Some(subtree) = self.walk.subtree(column).filter(|_| is_empty) else { return false };
        let entry = |subtree: &Subtree| {
            let ber = subtree.root().ber();
            ber[..last_arc(ber)].to_vec()
        };
        let own = entry(subtree);
        let mut indexes =
            self.walk.first_rows().filter(|(other, _)| entry(other) == own).map(|(_, index)| index);
        match place {
            Place::Column => indexes.next().is_some(),
            // Were the neighbour a table, and no column, its values would have three numbers or more.
            Place::Unknown => {
                arcs_of(&own).last() == Some(1)
                    && indexes.any(|index| index != [0] && arcs_of(index).count() <= 2)
            }
            _ => false,
        }
    }
}
