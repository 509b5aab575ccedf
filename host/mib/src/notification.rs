//! The two spellings of a notification's OID.
//!
//! RFC 3584 gives a v1 trap a 0 before its last number, and takes one away on the way back. MIBs and
//! senders often disagree on whether it is there.

use trapline_model::Oid;
use trapline_model::oid::MAX_ARCS;

use crate::node::{Kind, Node};
use crate::tree::{Described, Mibs};

impl Mibs {
    /// The same trap's OID with the 0 before its last number taken out, or put in. It stands for
    /// one trap, never for those below it. None if the two are different notifications, or if
    /// `arcs` is a branch with names below it.
    pub fn other_spelling(&self, arcs: &[u32]) -> Option<Vec<u32>> {
        let (&last, above) = arcs.split_last().filter(|(_, above)| above.len() >= 2)?;
        let own = self.notification(arcs);
        if own.is_none() && !self.below(arcs).is_empty() {
            return None;
        }
        let longer = [above, &[0, last]].concat();
        let shorter = above.strip_suffix(&[0]).filter(|above| above.len() >= 2);
        let other = match shorter.map(|above| [above, &[last]].concat()) {
            // An enterprise may itself end in 0.
            Some(shorter)
                if self.notification(&shorter).is_some()
                    || self.notification(&longer).is_none() =>
            {
                shorter
            }
            _ => longer,
        };
        let differs = own.zip(self.notification(&other)).is_some_and(|(a, b)| a.name != b.name);
        (!differs && other.len() <= MAX_ARCS).then_some(other)
    }

    /// The notification that a trap with this OID is, where only its other spelling is defined.
    /// It has no index.
    pub fn describe_other_spelling(&self, oid: &Oid) -> Option<Described<'_>> {
        let arcs: Vec<u32> = oid.arcs().collect();
        if self.notification(&arcs).is_some() {
            return None;
        }
        let node = self.notification(&self.other_spelling(&arcs)?)?;
        Some(Described {
            name: &node.name,
            module: &node.module,
            base_len: oid.ber().len(),
            index_display: None,
            syntax: None,
        })
    }

    fn notification(&self, arcs: &[u32]) -> Option<&Node> {
        let nearest = self.ancestors(arcs).next();
        nearest.filter(|node| node.kind == Kind::Notification && *node.arcs == *arcs)
    }
}
