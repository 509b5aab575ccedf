//! A walk of several subtrees side by side, one request at a time.
//!
//! Each subtree is a *column*, with a cursor of its own. A column goes on while each OID is new and
//! inside it, in whatever order they come. Each reply either gives a new OID, ends a column, or
//! makes the next request smaller, so a walk always ends.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};
use trapline_model::oid::{Subtree, compare_ber};

use crate::alignment::{Answer, Content, Lane, count_aligned, is_before};
use crate::pdu::status;
use crate::{Pdu, PduHeader, PduType, Varbind};

/// Varbinds asked for at first. Later requests are sized by the replies.
const FIRST_SIZE: usize = 25;
/// Bytes of varbinds that, with the largest envelope, fit one Ethernet frame. Firewalls drop
/// fragments, and a lost one costs the whole reply.
const REPLY_BUDGET: usize = 1_250;
/// A message of this size also passes a tunnel whose MTU is 1,400.
const MESSAGE_BUDGET: usize = 1_368;

type PerColumn<T> = SmallVec<[T; 16]>;
/// An encoded OID.
type Ber = SmallVec<[u8; 23]>;

/// What an agent can take. A walk lowers it where it learns better, for the next walk to start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// Rows in one GETBULK; below 2, GETNEXT is used.
    pub repetitions: u8,
    /// Varbinds in the reply to one GETBULK.
    pub bulk_varbinds: u16,
    /// OIDs in one request.
    pub oids: u8,
}

/// Why a walk did not reach its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The agent came back to an OID that it had given before, or to one before the subtree.
    Loop,
    AgentError,
    /// An OID that cannot be read leaves nowhere to go on from.
    BadOid,
    MaxValues,
}

impl Cut {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::AgentError => "agent-error",
            Self::BadOid => "bad-oid",
            Self::MaxValues => "max-values",
        }
    }
}

struct Column {
    subtree: Subtree,
    cursor: Ber,
    /// What the agent gave as the next after its root.
    first: Option<Ber>,
    done: bool,
    cut: Option<Cut>,
    /// It is not asked for until the others have ended.
    deferred: bool,
    has_values: bool,
    /// It was blamed for an error, and is asked for alone to see whether rightly.
    suspect: bool,
    seen: Seen,
}

/// Keys of the OIDs so far. While they ascend none can repeat, and the ends of each run of
/// consecutive keys will do.
enum Seen {
    Ascending(SmallVec<[[u64; 2]; 1]>),
    Disordered(HashSet<u64>),
}

impl Seen {
    /// Whether it is new. `order` is that of its OID to the one before.
    #[inline(always)]
    fn insert(&mut self, key: u64, order: Ordering) -> bool {
        match self {
            Self::Ascending(runs) if order.is_gt() => {
                match runs.last_mut() {
                    Some([_, last]) if last.checked_add(1) == Some(key) => *last = key,
                    _ => runs.push([key; 2]),
                }
                true
            }
            _ => self.insert_out_of_order(key, order),
        }
    }

    #[cold]
    fn insert_out_of_order(&mut self, key: u64, order: Ordering) -> bool {
        if let Self::Ascending(runs) = self {
            *self = Self::Disordered(runs.iter().flat_map(|&[first, last]| first..=last).collect());
        }
        let Self::Disordered(keys) = self else { return false };
        order.is_ne() && keys.insert(key)
    }
}

pub struct Walk {
    columns: Vec<Column>,
    pub capacity: Capacity,
    size: usize,
    reply_budget: usize,
    values_left: u64,
    /// The columns of the next request, and its repetitions; 0 for a GETNEXT.
    asked: PerColumn<usize>,
    repetitions: usize,
    /// A GETBULK of this size went unanswered, and a GETNEXT is to show whether the agent is there.
    unanswered: Option<usize>,
    /// A reply has mixed up its columns, so each request is for one.
    misaligned: bool,
    hasher: foldhash::quality::RandomState,
    cut: Option<Cut>,
    out_of_order: bool,
}

impl Walk {
    pub fn new(
        subtrees: impl IntoIterator<Item = Subtree>,
        capacity: Capacity,
        max_values: u64,
    ) -> Self {
        let column = |subtree: Subtree| Column {
            cursor: subtree.root().ber().into(),
            subtree,
            first: None,
            done: false,
            cut: None,
            deferred: false,
            has_values: false,
            suspect: false,
            seen: Seen::Ascending(SmallVec::new()),
        };
        let mut walk = Self {
            columns: subtrees.into_iter().map(column).collect(),
            capacity,
            size: FIRST_SIZE,
            reply_budget: REPLY_BUDGET,
            values_left: max_values,
            asked: SmallVec::new(),
            repetitions: 0,
            unanswered: None,
            misaligned: false,
            hasher: Default::default(),
            cut: None,
            out_of_order: false,
        };
        walk.plan_request();
        walk
    }

    /// For a new walk: the varbinds to ask for at first, if an earlier walk has shown how many fit,
    /// and the bytes of its messages beside the varbinds, if those are known.
    pub fn sized(mut self, first_size: Option<usize>, envelope_bytes: Option<usize>) -> Self {
        self.size = first_size.unwrap_or(FIRST_SIZE);
        let room = envelope_bytes.map_or(0, |bytes| MESSAGE_BUDGET.saturating_sub(bytes));
        self.reply_budget = room.max(REPLY_BUDGET);
        self.plan_request();
        self
    }

    /// For a new walk of one subtree, which goes on where another has stopped.
    pub fn begin_after(&mut self, oid: &[u8]) {
        self.columns.iter_mut().for_each(|column| column.cursor = oid.into());
    }

    /// How many varbinds like the latest fit a reply.
    pub fn size(&self) -> usize {
        self.size
    }

    /// These columns wait until the others have ended.
    pub fn defer(&mut self, is_deferred: impl Fn(usize) -> bool) {
        (0..).zip(&mut self.columns).for_each(|(at, column)| column.deferred = is_deferred(at));
        self.plan_request();
    }

    /// Ends each column that has given a value.
    pub fn end_those_with_values(&mut self) {
        self.columns.iter_mut().for_each(|column| column.done |= column.has_values);
        self.plan_request();
    }

    #[inline]
    pub fn has_ended(&self, column: usize) -> bool {
        self.columns.get(column).is_none_or(|column| column.done)
    }

    #[inline]
    pub fn cut_of(&self, column: usize) -> Option<Cut> {
        self.columns.get(column)?.cut
    }

    pub fn subtree(&self, column: usize) -> Option<&Subtree> {
        self.columns.get(column).map(|column| &column.subtree)
    }

    /// Each column that has values, with the encoded index of its first answer.
    pub fn first_rows(&self) -> impl Iterator<Item = (&Subtree, &[u8])> {
        self.columns.iter().filter(|column| column.has_values).filter_map(|column| {
            Some((
                &column.subtree,
                column.first.as_ref()?.strip_prefix(column.subtree.root().ber())?,
            ))
        })
    }

    /// What the agent gave as the next after a column's root, encoded.
    pub fn first(&self, column: usize) -> Option<&[u8]> {
        self.columns.get(column)?.first.as_deref()
    }

    pub fn is_done(&self) -> bool {
        self.asked.is_empty()
    }

    pub fn cut(&self) -> Option<Cut> {
        self.cut
    }

    pub fn was_out_of_order(&self) -> bool {
        self.out_of_order
    }

    #[inline]
    pub fn has_values(&self, column: usize) -> bool {
        self.columns.get(column).is_some_and(|column| column.has_values)
    }

    pub fn has_any_values(&self) -> bool {
        self.columns.iter().any(|column| column.has_values)
    }

    /// How many varbinds the request asks for.
    #[inline]
    pub fn most_in_reply(&self) -> usize {
        self.asked.len() * self.repetitions.max(1)
    }

    pub fn write_pdu(&self, request_id: i32, out: &mut Vec<u8>) {
        let kind = if self.repetitions > 0 { PduType::GetBulk } else { PduType::GetNext };
        PduHeader { error_index: self.repetitions as i32, ..PduHeader::new(kind, request_id) }
            .write(out, |out| {
                self.asked
                    .iter()
                    .for_each(|&column| Varbind::write_request(&self.columns[column].cursor, out));
            });
    }

    /// Whether there is a smaller request to try.
    pub fn handle_timeout(&mut self) -> bool {
        let was_bulk = self.repetitions > 0;
        if was_bulk {
            self.unanswered = Some(self.repetitions * self.asked.len());
            self.plan_request();
        }
        was_bulk
    }

    /// Calls `found` with the position in the reply and the column of each varbind that is a value.
    pub fn handle_reply(&mut self, reply: &Pdu<'_>, mut found: impl FnMut(usize, usize)) {
        if self.is_done() {
            return;
        }
        if let Some(size) = self.unanswered.take() {
            // A timeout is dear, so this comes down faster than after an error.
            self.capacity.bulk_varbinds = (size / 4) as u16;
        }
        let blamed = usize::try_from(reply.header.error_index)
            .ok()
            .and_then(|index| self.asked.get(index.checked_sub(1)?));
        let lone = self.asked.len() == 1 && self.repetitions == 0;
        self.columns[self.asked[0]].suspect &= !lone;
        match (reply.header.error_status, blamed) {
            (status::OK, _) if !reply.varbind_bytes.is_empty() => {
                self.take_values(reply, &mut found)
            }
            // How v1 says that the MIB has ended.
            (status::NO_SUCH_NAME, _) if lone => self.end_column(self.asked[0], None),
            _ if lone => self.end_column(self.asked[0], Some(Cut::AgentError)),
            (status::OK | status::TOO_BIG, _) => self.shrink(),
            (status::NO_SUCH_NAME, Some(&column)) => self.columns[column].suspect = true,
            (_, Some(&column)) if self.repetitions == 0 => self.columns[column].suspect = true,
            // An error may lie in one row. Smaller steps get up to it, and need not be remembered.
            _ if self.repetitions > 0 && self.has_any_values() => {
                self.asked.iter().for_each(|&column| self.columns[column].suspect = true);
            }
            _ => self.shrink(),
        }
        self.plan_request();
    }

    fn shrink(&mut self) {
        match self.repetitions {
            0 => self.capacity.oids = self.asked.len().div_ceil(2) as u8,
            rows => self.capacity.bulk_varbinds = (rows * self.asked.len() / 2) as u16,
        }
    }

    fn end_column(&mut self, column: usize, cut: Option<Cut>) {
        let column = &mut self.columns[column];
        if !std::mem::replace(&mut column.done, true) {
            column.cut = cut;
        }
        self.cut = self.cut.or(cut);
    }

    /// How many of them can be believed, if they are in their columns' places.
    fn check_alignment(&mut self, answers: &[Answer<'_>]) -> Option<usize> {
        for (&number, answer) in self.asked.iter().zip(answers) {
            let first = &mut self.columns[number].first;
            if first.is_none() {
                *first = answer.oid.as_deref().map(Ber::from);
            }
        }
        if self.asked.len() == 1 {
            return Some(answers.len());
        }
        let columns = self.asked.iter().map(|&number| &self.columns[number]);
        let lanes = columns
            .map(|column| Lane::new(&column.subtree, column.first.as_deref(), &column.cursor));
        count_aligned(&mut lanes.collect::<PerColumn<_>>(), answers)
    }

    fn take_values(&mut self, reply: &Pdu<'_>, found: &mut impl FnMut(usize, usize)) {
        let (mut varbinds, most) = (reply.varbinds(), self.most_in_reply());
        let (mut answers, mut moved) = (SmallVec::<[_; 96]>::with_capacity(most), false);
        for &number in self.asked.iter().cycle().take(most) {
            let Some(varbind) = varbinds.next_encoded() else { break };
            answers.push(Answer::new(varbind, &self.columns[number].subtree));
        }
        let Some(believed) = self.check_alignment(&answers) else {
            self.misaligned = true;
            return;
        };
        let mut reached: PerColumn<Option<&[u8]>> = smallvec![None; self.asked.len()];
        let reached = &mut reached[..];
        let placed = answers.iter().zip((0..self.asked.len()).cycle());
        for (position, (answer, place)) in placed.enumerate().take(believed) {
            let number = self.asked[place];
            let Some(oid) = answer.oid.as_deref().filter(|_| !self.columns[number].done) else {
                continue;
            };
            moved = true;
            if self.step(number, &mut reached[place], oid, answer) {
                found(position, number);
            }
        }
        for (&number, oid) in self.asked.iter().zip(reached) {
            oid.inspect(|&oid| self.columns[number].cursor = Ber::from_slice(oid));
        }
        if !moved {
            self.end_column(self.asked[0], Some(Cut::BadOid));
        }
        if self.repetitions > 0 {
            self.size = (answers.len() * self.reply_budget / reply.varbind_bytes.len()).max(2);
        }
    }

    /// Moves a column on to this varbind, and says whether it is a value. Within a reply, what the
    /// column has `reached` stands for its cursor.
    #[inline(always)]
    fn step<'a>(
        &mut self,
        number: usize,
        reached: &mut Option<&'a [u8]>,
        oid: &'a [u8],
        &Answer { content, inside, .. }: &Answer<'_>,
    ) -> bool {
        let column = &mut self.columns[number];
        let (absent, cursor) = (content == Content::Absent, reached.unwrap_or(&column.cursor));
        // Before the order is looked at: the end of the MIB repeats the last OID.
        if content == Content::EndOfMib || (absent && oid == cursor) {
            column.done = true;
            return false;
        }
        if !inside {
            let cut = is_before(oid, &column.subtree).then_some(Cut::Loop);
            self.end_column(number, cut);
            return false;
        }
        let order = compare_ber(oid, cursor);
        // Neighbouring rows mostly differ in their last byte, and then have neighbouring keys.
        let (&last, start) = oid.split_last().unwrap_or((&0, oid));
        if !column.seen.insert(self.hasher.hash_one(start).wrapping_add(last.into()), order) {
            self.end_column(number, Some(Cut::Loop));
            return false;
        }
        if self.values_left == 0 {
            (0..self.columns.len())
                .for_each(|column| self.end_column(column, Some(Cut::MaxValues)));
            return false;
        }
        self.values_left -= 1;
        self.out_of_order |= order.is_lt();
        *reached = Some(oid);
        column.has_values |= !absent;
        !absent
    }

    fn plan_request(&mut self) {
        self.asked.clear();
        let deferred = self.columns.iter().all(|column| column.done || column.deferred);
        let is_open = |(_, column): &(_, &Column)| !column.done && column.deferred == deferred;
        let open = self.columns.iter().enumerate().filter(is_open);
        let mut suspect = None;
        let mut request_bytes = 0;
        let most_columns = if self.misaligned { 1 } else { self.capacity.oids.into() };
        for (number, column) in open {
            request_bytes += column.cursor.len() + 8;
            if suspect.is_none() && column.suspect {
                suspect = Some(number);
            }
            if self.asked.is_empty()
                || (self.asked.len() < most_columns && request_bytes <= REPLY_BUDGET)
            {
                self.asked.push(number);
            }
        }
        let wanted = usize::try_from(self.values_left.saturating_add(1)).unwrap_or(usize::MAX);
        let size = self.size.min(self.capacity.bulk_varbinds.into()).min(wanted);
        self.repetitions = 0;
        if let Some(alone) = suspect {
            self.asked = smallvec![alone];
        } else if self.unanswered.is_some() {
            self.asked.truncate(1);
        } else if size >= 2 && self.capacity.repetitions >= 2 && !self.asked.is_empty() {
            self.asked.truncate(size);
            self.repetitions = (size / self.asked.len()).min(self.capacity.repetitions.into());
        }
    }
}
