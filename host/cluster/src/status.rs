//! The cluster as one node sees it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::time::duration;

use crate::OnEtcdLoss;
use crate::assignment::{Member, ZonePartition, holders, partitions_in};
use crate::moves::{Move, Reason};
use crate::shared::Shared;

/// The default is that of a host that is in no cluster.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Cluster")]
#[non_exhaustive]
pub struct Status {
    pub clustered: bool,
    #[serde(flatten)]
    pub node: Option<NodeStatus>,
    pub members: Vec<MemberStatus>,
    /// Agents that no member has, by zone.
    pub unowned: BTreeMap<String, u64>,
    /// Since this node started, the latest first.
    pub moves: Vec<MoveStatus>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeStatus {
    pub node: String,
    /// False while it has no lease that is sure to last.
    pub polling: bool,
    pub on_etcd_loss: OnEtcdLoss,
    /// The member in use.
    pub etcd: String,
    /// With one, the rest is as it was before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct MemberStatus {
    pub name: String,
    pub peer: String,
    pub version: String,
    pub zones: Vec<String>,
    pub revision: u64,
    pub leaving: bool,
    pub partitions: usize,
    pub agents: u64,
    /// Why this node cannot forward traps to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_error: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct MoveStatus {
    pub time: String,
    pub from: String,
    pub to: String,
    pub reason: Reason,
    pub partitions: usize,
}

impl Status {
    pub(crate) fn of(
        Shared { name, engine, links, history, on_etcd_loss, seen, .. }: &Shared,
    ) -> Self {
        let (census, seen) = (engine.census(), seen.lock());
        let agents_at = |(zone, partition): ZonePartition<'_>| {
            let count = census.get(zone).and_then(|counts| counts.get(usize::from(partition)));
            count.map_or(0, |&count| u64::from(count))
        };
        let member = |(name, member): (&String, &Member)| MemberStatus {
            name: name.clone(),
            peer: member.peer.clone(),
            version: member.version.clone(),
            zones: member.zones.clone(),
            revision: member.revision,
            leaving: member.leaving,
            partitions: member.holds.iter().count(),
            agents: member.holds.iter().map(agents_at).sum(),
            link_error: links.error(name),
        };
        let holders = holders(&seen.members);
        let unowned_in = |zone: &str| {
            partitions_in(zone).filter(|place| !holders.contains_key(place)).map(agents_at).sum()
        };
        let unowned = census.keys().map(|zone| (zone.to_string(), unowned_in(zone)));
        let moved = |Move { time, from, to, reason, partitions }| {
            let time =
                humantime::format_rfc3339_millis(SystemTime::now() - duration(engine.now() - time));
            MoveStatus { time: time.to_string(), from, to, reason, partitions }
        };
        Self {
            clustered: true,
            node: Some(NodeStatus {
                node: name.clone(),
                polling: engine.may_poll(),
                on_etcd_loss: *on_etcd_loss,
                etcd: history.etcd.url().into(),
                error: seen.error.clone(),
            }),
            members: seen.members.iter().map(member).collect(),
            unowned: unowned.filter(|&(_, agents)| agents > 0).collect(),
            moves: seen.move_log.moves.iter().rev().cloned().map(moved).collect(),
        }
    }
}
