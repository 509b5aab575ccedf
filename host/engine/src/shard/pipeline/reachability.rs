//! Whether an agent answers, by the outcomes of its polls. Both `snmp_up` and the alarms go by it.

use trapline_model::time::Micros;

use super::metrics::Outcome;
use crate::shard::ids::{AgentId, Dense, Target};
use crate::shard::inventory::Inventory;

#[derive(Default)]
pub struct Reachability {
    agents: Dense<AgentState>,
    targets: Dense<LatestPoll>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum LatestPoll {
    #[default]
    None,
    Worked,
    Failed,
    /// Another of the agent's has worked since this one began to fail.
    FailedAlone,
}

#[derive(Default)]
struct AgentState {
    judgement: Judgement,
    /// A target may be at [`LatestPoll::Failed`].
    has_new_failure: bool,
}

#[derive(Clone, Copy, Default)]
enum Judgement {
    #[default]
    Unknown,
    Up,
    /// With the steady time at which a poll last showed that.
    Down(Micros),
}

impl Reachability {
    /// Whether the agent is up. None where the poll says nothing of the agent as a whole.
    #[inline]
    pub fn judge(
        &mut self,
        inventory: &Inventory,
        target: Target,
        outcome: Outcome,
    ) -> Option<bool> {
        let AgentState { judgement, has_new_failure } = self.agents.entry(target.agent);
        let own = self.targets.entry(target.id);
        let fails_alone = outcome.failed && *own == LatestPoll::FailedAlone;
        if !outcome.failed {
            *own = LatestPoll::Worked;
            if std::mem::take(has_new_failure) {
                for other in inventory.targets(target.agent) {
                    let failed =
                        self.targets.get_mut(other.id).filter(|it| **it == LatestPoll::Failed);
                    failed.into_iter().for_each(|poll| *poll = LatestPoll::FailedAlone);
                }
            }
        } else if !fails_alone {
            (*own, *has_new_failure) = (LatestPoll::Failed, true);
        }
        let works = |other: &Target| self.targets.get(other.id) == Some(&LatestPoll::Worked);
        *judgement = match (*judgement, outcome.is_silent) {
            (Judgement::Down(time), false) if outcome.heard_at < time => return None,
            (_, false) if outcome.heard_at < outcome.began => return None,
            (_, false) => Judgement::Up,
            // A poll that keeps failing while others work, as for a column that hangs, proves nothing.
            (Judgement::Up, true)
                if fails_alone && inventory.targets(target.agent).iter().any(works) =>
            {
                return None;
            }
            (_, true) => Judgement::Down(outcome.ended),
        };
        Some(!outcome.is_silent)
    }

    /// What is known was of another address.
    pub fn forget(&mut self, inventory: &Inventory, agent: AgentId) {
        self.agents.take(agent);
        inventory.targets(agent).iter().for_each(|target| _ = self.targets.take(target.id));
    }

    /// Call while its agent still has it.
    pub fn remove(&mut self, inventory: &Inventory, target: Target) {
        self.targets.take(target.id);
        if inventory.targets(target.agent).len() == 1 {
            self.agents.take(target.agent);
        }
    }
}
