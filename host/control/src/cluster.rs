//! In a cluster, a change goes through etcd first, and the changes of other nodes are followed.

use std::collections::BTreeSet;
use std::sync::Arc;

use trapline_config::{Change, Entry, Kind, Name, Output};
use trapline_delivery::Prepared;
use trapline_model::Alert;
use trapline_store::Updates;

use super::access::stored_tokens;
use super::change::is_in_plan;
use super::state::{ChangeGuard, State};
use super::{ApplyError, Control};

impl Control {
    /// A dry run makes do with this node's copy.
    pub(super) fn begin_change(&self, dry_run: bool) -> Result<ChangeGuard<'_>, ApplyError> {
        // Before the lock, so that no reader waits for etcd.
        let lock = self
            .cluster
            .as_ref()
            .filter(|_| !dry_run)
            .map(|cluster| cluster.lock_changes())
            .transpose()?;
        let mut state = ChangeGuard(self.state.lock());
        if self.is_stopping() {
            return Err(ApplyError::Stopping);
        }
        if let Some(lock) = lock {
            let updates = lock.catch_up(&mut state.store)?;
            self.apply_updates(&mut state, updates)?;
            state.cluster_state.lock = Some(lock);
        }
        Ok(state)
    }

    /// Takes a share of the agents, if the host is in a cluster.
    pub fn join_cluster(self: &Arc<Self>) -> Result<(), trapline_cluster::Error> {
        let control = Arc::downgrade(self);
        let follow = move || control.upgrade().iter().for_each(|control| control.follow());
        let (Some(cluster), alarms) = (&self.cluster, self.alarms.clone()) else { return Ok(()) };
        cluster.join(self.delivery.clone(), follow, move || alarms.hand_over())
    }

    pub fn cluster_status(&self) -> trapline_cluster::Status {
        self.cluster.as_ref().map(|cluster| cluster.status()).unwrap_or_default()
    }

    fn follow(&self) {
        let mut state = self.state.lock();
        let Some(cluster) = self.cluster.as_ref().filter(|_| !self.is_stopping()) else { return };
        let updates = cluster.catch_up(&mut state.store).map_err(ApplyError::from);
        let last_error = updates
            .and_then(|updates| self.apply_updates(&mut state, updates))
            .err()
            .map(|error| error.to_string());
        if let Some(cause) =
            last_error.as_ref().filter(|_| last_error != state.cluster_state.last_error)
        {
            let message =
                format!("this node stays at revision {} for now: {cause}", state.store.revision());
            self.delivery.alert(Alert::new("cannot-follow", message));
        }
        state.cluster_state.last_error = last_error;
    }

    /// Activates what the store has taken from others.
    fn apply_updates(
        &self,
        state: &mut State,
        Updates { changes, modules, has_mibs, has_profiles, has_tokens }: Updates,
    ) -> Result<(), ApplyError> {
        state.config.apply(&changes);
        if has_tokens {
            self.token_table.set_named(stored_tokens(&state.store)?);
        }
        if !modules.is_empty() {
            self.modules.reload(&state.store, |name| modules.contains(name))?;
        }
        if has_mibs {
            state.library.reload(&state.store)?;
        }
        if has_profiles {
            self.modules.libraries.write().reload(&state.store)?;
        }
        let changed = changes.iter().filter(|change| change.kind == Kind::Outputs);
        let changed: BTreeSet<_> = changed.map(|change| &change.name).collect();
        let outputs = self.open_outputs(state, |name, output| {
            changed.contains(name)
                || output.formatter().is_some_and(|module| modules.contains(module))
        });
        let replan =
            has_mibs || has_profiles || !modules.is_empty() || changes.iter().any(is_in_plan);
        if replan
            || !changes.is_empty()
            || !outputs.is_empty()
            || self.summary.lock().revision != state.store.revision()
        {
            self.activate(state, &changes, outputs, replan);
            tracing::info!("following the cluster, at revision {}", state.store.revision());
        }
        Ok(())
    }

    /// Those that have changed, and those that have not opened so far. The cluster has accepted them,
    /// so one that does not open here keeps its records.
    pub(super) fn open_outputs(
        &self,
        state: &mut State,
        is_changed: impl Fn(&Name, &Output) -> bool,
    ) -> Vec<Prepared> {
        let (unopened, mut outputs) =
            (std::mem::take(&mut state.cluster_state.unopened), Vec::new());
        for (name, output) in state
            .config
            .outputs
            .iter()
            .filter(|(name, output)| is_changed(name, output) || unopened.contains(*name))
        {
            let after = Some(Entry::Output(output.clone()));
            match self.prepare(&[Change {
                kind: Kind::Outputs,
                name: name.clone(),
                before: None,
                after,
            }]) {
                Ok(prepared) => outputs.extend(prepared),
                Err(faults) => {
                    state.cluster_state.unopened.insert(name.clone());
                    if is_changed(name, output) {
                        let (formatter, cause) =
                            (self.modules.formatter(output), faults.to_string());
                        outputs.push(Prepared::unopened(
                            name,
                            output.clone(),
                            formatter.as_deref(),
                            cause,
                        ));
                        let message = format!(
                            "output {name} keeps its records, since it cannot be opened on this node: {faults}"
                        );
                        self.delivery
                            .alert(Alert::new("output-failing", message).about("output", name));
                    }
                }
            }
        }
        outputs
    }
}
