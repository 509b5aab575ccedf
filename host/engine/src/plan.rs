//! What the engine is told to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_alarm::{Observation, Observer};
use trapline_config::{Agent, Alarm, Credential, Monitor, Name, Schedule, TrapMonitor};
use trapline_mib::Mibs;
use trapline_model::Subscription;
use trapline_profile::Libraries;
use trapline_sandbox::Module;
use trapline_snmp::usm::User;

/// All of a checked configuration but its agents and outputs.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub credentials: BTreeMap<Name, Arc<Credential>>,
    pub schedules: BTreeMap<Name, Arc<Schedule>>,
    pub monitors: BTreeMap<Name, Arc<Monitor>>,
    pub trap_monitors: BTreeMap<Name, Arc<TrapMonitor>>,
    pub alarms: BTreeMap<Name, Arc<Alarm>>,
    /// Gets the traps and polls that the alarms look at.
    pub observer: Option<Arc<dyn Observer>>,
    /// The filters in use.
    pub modules: BTreeMap<Name, Arc<Module>>,
    /// Versions that shadow some of them.
    pub candidates: BTreeMap<Name, Arc<Module>>,
    pub mibs: Arc<Mibs>,
    pub libraries: Libraries,
    /// Of the outputs that take more than the news, or take it as samples.
    pub subscriptions: Vec<Subscription>,
    /// The v3 credentials with their passwords hashed. [`Engine`](crate::Engine) fills this in.
    pub users: BTreeMap<Name, Arc<User>>,
}

impl Plan {
    pub(crate) fn observe(&self, observation: Observation) {
        if let Some(observer) = &self.observer {
            observer.observe(observation);
        }
    }

    /// Fills in `users`. Each credential that is not as in `earlier` takes milliseconds.
    pub fn hash_passwords(&mut self, earlier: &Plan) {
        let users = self.credentials.iter().filter_map(|(name, credential)| {
            let Credential::V3(user) = &**credential else { return None };
            let known = earlier
                .users
                .get(name)
                .filter(|_| earlier.credentials.get(name) == Some(credential));
            Some((name.clone(), known.cloned().unwrap_or_else(|| Arc::new(User::new(user)))))
        });
        self.users = users.collect();
    }
}

#[derive(Clone, Debug, Default)]
pub struct Update {
    /// Of the configuration, afterwards.
    pub revision: u64,
    /// Absent when only agents have changed.
    pub plan: Option<Arc<Plan>>,
    /// Those that are new, changed or, with no entry, removed.
    pub agents: Vec<(Name, Option<Arc<Agent>>)>,
    /// Those of them whose group or zone has changed, also where that takes them to another shard.
    /// [`Engine`](crate::Engine) fills this in.
    pub moved: Vec<Name>,
}

/// The same in every run and on every node, so that offsets and shards are stable.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    let fnv = bytes.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    // FNV alone leaves names that differ in their last digit close together.
    let mixed = (fnv ^ fnv >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
