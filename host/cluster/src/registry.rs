//! The members' keys in etcd.

use std::collections::BTreeMap;

use crate::Error;
use crate::assignment::{Member, Members};
use crate::etcd::{Condition, Operation};
use crate::history::{HEAD, Head, History};
use crate::identity;

/// All that a node watches.
pub const STATE: &str = "state/";
const MEMBERS: &str = "state/members/";

/// The state at one revision of etcd.
pub struct View {
    pub head: Head,
    pub members: Members,
    /// By the member's name.
    pub leases: BTreeMap<String, i64>,
    revision: i64,
}

impl History {
    pub fn view(&self) -> Result<View, Error> {
        let found = self.etcd.read(STATE)?;
        let find = |key: &str| found.pairs.iter().find(|pair| pair.key == key);
        self.check_identity(find(identity::KEY).map(|pair| &pair.value[..]))?;
        let (mut members, mut leases) = (Members::new(), BTreeMap::new());
        for pair in &found.pairs {
            let Some(name) = pair.key.strip_prefix(MEMBERS) else { continue };
            let member = serde_json::from_slice(&pair.value)
                .map_err(|_| Error::Damaged(pair.key.clone()))?;
            members.insert(name.into(), member);
            leases.insert(name.into(), pair.lease);
        }
        Ok(View {
            head: Head::from_pair(find(HEAD))?,
            members,
            leases,
            revision: found.header.revision,
        })
    }

    /// Fails, giving false, if any member has been written since the view. So what was free in the
    /// view is free still, and a write that was delayed cannot undo a later one.
    pub fn register(
        &self,
        view: &View,
        name: &str,
        member: &Member,
        lease: i64,
    ) -> Result<bool, Error> {
        let json = serde_json::to_vec(member).map_err(Error::other)?;
        let put = Operation::put(self.etcd.key(&format!("{MEMBERS}{name}")), json, lease);
        self.etcd.commit(
            vec![Condition::unchanged_since(self.etcd.key(MEMBERS), view.revision)],
            vec![put],
        )
    }
}
