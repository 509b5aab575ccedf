//! Whether a reply about several columns has each varbind in its column's place.
//!
//! Some agents leave a varbind out, answer column by column, or repeat only the first OID. A column
//! then gets an OID from outside it, as it does at its end, so each end must be a plausible one.

use std::borrow::Cow;

use trapline_model::Oid;
use trapline_model::oid::{Subtree, compare_ber, is_shortest};

use crate::Encoded;
use crate::ber::tag;

/// A column that was asked for, as a reply moves it on.
pub struct Lane<'a> {
    subtree: &'a Subtree,
    /// What the agent gave as the next after its root.
    first: Option<&'a [u8]>,
    latest: &'a [u8],
    ended: bool,
}

impl<'a> Lane<'a> {
    pub fn new(subtree: &'a Subtree, first: Option<&'a [u8]>, cursor: &'a [u8]) -> Self {
        Self { subtree, first, latest: cursor, ended: false }
    }

    fn is_empty(&self) -> bool {
        self.first.is_some_and(|first| !self.subtree.contains(first))
    }

    /// A column that ends past the root of a later one must end at what follows that root.
    fn may_end_at(&self, oid: &[u8], other: &Self) -> bool {
        let passes_root = is_before(self.subtree.root().ber(), other.subtree)
            && compare_ber(oid, other.subtree.root().ber()).is_gt();
        !passes_root || other.first == Some(oid)
    }
}

/// A varbind of a walk's reply.
pub struct Answer<'a> {
    /// In its shortest form. None if it cannot be read.
    pub oid: Option<Cow<'a, [u8]>>,
    pub content: Content,
    /// In the subtree of the column whose place it has.
    pub inside: bool,
}

/// All that a walk needs to know of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Value,
    Absent,
    EndOfMib,
}

impl<'a> Answer<'a> {
    /// For a varbind in the place of the column that walks `subtree`.
    #[inline(always)]
    pub fn new(varbind: Encoded<'a>, subtree: &Subtree) -> Self {
        let oid = varbind.oid.and_then(|oid| match is_shortest(oid) {
            true => Some(Cow::Borrowed(oid)),
            false => Oid::from_ber(oid).map(|oid| oid.ber().to_vec().into()),
        });
        let content = match varbind.tag {
            _ if varbind.has_value() => Content::Value,
            tag::END_OF_MIB_VIEW => Content::EndOfMib,
            _ => Content::Absent,
        };
        Self { inside: oid.as_deref().is_some_and(|oid| subtree.contains(oid)), oid, content }
    }
}

pub fn is_before(oid: &[u8], subtree: &Subtree) -> bool {
    compare_ber(oid, subtree.root().ber()).is_lt()
}

/// How many of these varbinds can be believed. None if they are misaligned: the slip may then lie
/// before the varbind that shows it.
pub fn count_aligned<'a>(lanes: &mut [Lane<'a>], answers: &'a [Answer<'_>]) -> Option<usize> {
    // An empty column has the OIDs that end the one before it, so only a short row shows a slip.
    if !answers.len().is_multiple_of(lanes.len().max(1)) && lanes.iter().any(Lane::is_empty) {
        return None;
    }
    if answers.iter().all(|answer| answer.inside && answer.content != Content::EndOfMib) {
        return Some(answers.len());
    }
    let (mut believed, mut any_ended) = (usize::MAX, false);
    let places = (0..lanes.len()).cycle();
    for ((position, Answer { oid, content, inside }), place) in
        answers.iter().enumerate().zip(places)
    {
        let Some(oid) = oid.as_deref() else { continue };
        let lane = &lanes[place];
        let (inside, end_of_mib) = (*inside, *content == Content::EndOfMib);
        let is_plausible = match (inside, end_of_mib) {
            // The end of the MIB repeats the column's own last OID.
            (_, true) => lane.ended || oid == lane.latest,
            (true, _) => !lane.ended && (!any_ended || compare_ber(oid, lane.latest).is_gt()),
            (false, _) if is_before(oid, lane.subtree) => false,
            (false, _) => lane.ended || lanes.iter().all(|other| lane.may_end_at(oid, other)),
        };
        if !is_plausible {
            return None;
        }
        // From the next row on, two places have OIDs of one column, and a slip would not show.
        if !inside && lanes.iter().any(|other| !other.ended && other.subtree.contains(oid)) {
            believed = believed.min(position - place + lanes.len());
        }
        let lane = &mut lanes[place];
        lane.ended |= !inside || end_of_mib;
        any_ended |= lane.ended;
        lane.latest = oid;
    }
    Some(believed)
}
