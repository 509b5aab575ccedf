//! The one way in which the configuration changes: check, prepare, store, and only then act.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_config::{Change, Config, Document, Entry, Kind, Name, Problems};
use trapline_delivery::{Prepared, tls};
use trapline_engine::{Plan, Update};
use trapline_store::Edit;

use super::catalogue::Catalogue;
use super::mib_library::MibLibrary;
use super::modules::uses::filters_in_use;
use super::state::State;
use super::status::Summary;
use super::{Applied, ApplyError, ApplyOptions, Control, value_names};

impl Control {
    pub(super) fn change(
        &self,
        state: &mut State,
        document: Document,
        options: &ApplyOptions,
    ) -> Result<Applied, ApplyError> {
        let document = state.library.check_names(document, &state.config);
        let diff = state.config.diff(document, &self.modules)?;
        check_certificates(&diff)?;
        value_names::check(&state.config, &diff, &state.library.mibs, &self.modules)?;
        self.modules.check_capacity(&state.config, &diff)?;
        if !options.dry_run && !diff.is_empty() {
            let outputs = self.prepare(&diff)?;
            let revision = state.commit(&Edit::of_entries(&diff, options.authorship()))?;
            state.config.apply(&diff);
            self.activate(state, &diff, outputs, diff.iter().any(is_in_plan));
            let entries = if diff.len() == 1 { "entry" } else { "entries" };
            tracing::info!(
                "revision {revision}: {} changed {} {entries}",
                options.author,
                diff.len()
            );
        }
        let applied = Applied::new(state.store.revision(), &diff, self.orphaned_by(&diff), options);
        Ok(Applied { warnings: crate::warnings::of_changes(&state.config, &diff), ..applied })
    }

    /// All that can still fail, so that nothing does after the commit.
    pub(super) fn prepare(&self, changes: &[Change]) -> Result<Vec<Prepared>, Problems> {
        self.prepare_with(&self.modules, changes)
    }

    pub(super) fn prepare_with(
        &self,
        modules: &Catalogue,
        changes: &[Change],
    ) -> Result<Vec<Prepared>, Problems> {
        let (mut outputs, mut problems) = (Vec::new(), Problems::default());
        for change in changes {
            let mut refuse =
                |key, cause| problems.add(format_args!("{}.{key}", change.path()), cause);
            for filter in change.after.iter().flat_map(Entry::filters) {
                if let Err(cause) = modules.get(&filter.module) {
                    refuse("filters", cause);
                }
            }
            if let Some(Entry::Output(output)) = &change.after {
                let prepare =
                    |formatters| self.delivery.prepare(&change.name, output.clone(), formatters);
                match modules.formatters(output.formatter().unwrap_or(&output.format)).map(prepare)
                {
                    Ok(Ok(prepared)) => outputs.push(prepared),
                    Ok(Err(cause)) => refuse(cause.key(), cause.to_string()),
                    Err(cause) => refuse("format", cause),
                }
            }
        }
        if problems.is_empty() { Ok(outputs) } else { Err(problems) }
    }

    /// New outputs come first and old ones go last, so that no record finds neither.
    pub(super) fn activate(
        &self,
        state: &State,
        changes: &[Change],
        outputs: Vec<Prepared>,
        replan: bool,
    ) {
        self.delivery.take_credentials(&state.config);
        outputs.into_iter().for_each(|output| self.delivery.install(output));
        let of_kind = |kind| changes.iter().filter(move |change| change.kind == kind);
        let agent = |name: &Name| (name.clone(), state.config.agents.get(name).cloned());
        let summary = Summary::of(&state.config, state.store.revision(), &self.modules);
        let replan = replan || summary.subscriptions != self.summary.lock().subscriptions;
        let observer = Some(self.alarms.observer());
        let update = Update {
            revision: state.store.revision(),
            moved: Vec::new(),
            plan: replan.then(|| {
                Arc::new(Plan { observer, ..plan(&state.config, &state.library, &self.modules) })
            }),
            agents: of_kind(Kind::Agents).map(|change| agent(&change.name)).collect(),
        };
        if update.plan.is_some() || !update.agents.is_empty() {
            self.alarms.follow_changes(&state.config, changes, || self.engine.apply(update));
        }
        *self.summary.lock() = summary;
        self.cluster.iter().for_each(|cluster| cluster.note_revision(state.store.revision()));
        for deleted in of_kind(Kind::Outputs).filter(|change| change.after.is_none()) {
            self.delivery.remove(&deleted.name);
        }
        self.sources.configure(&state.config);
        self.review_baseline();
    }
}

/// The part of opening an output that needs no host.
pub(super) fn check_certificates(changes: &[Change]) -> Result<(), Problems> {
    changes.iter().try_for_each(|change| {
        let ca = match &change.after {
            Some(Entry::Output(output)) => output.destination.ca(),
            Some(Entry::Source(source)) => source.method.server().and_then(|it| it.ca.as_deref()),
            _ => None,
        };
        let Some(ca) = ca else { return Ok(()) };
        tls::roots(Some(ca))
            .map(drop)
            .map_err(|cause| Problems::one(format_args!("{}.ca", change.path()), cause))
    })
}

/// The entries of these kinds, as if each were made now.
pub(super) fn as_new(config: &Config, kinds: &[Kind]) -> Vec<Change> {
    let of_kind = |&kind: &Kind| {
        let entries = config.entries(kind);
        entries.map(move |(name, entry)| Change {
            kind,
            name: name.clone(),
            before: None,
            after: Some(entry),
        })
    };
    kinds.iter().flat_map(of_kind).collect()
}

pub(super) fn is_in_plan(change: &Change) -> bool {
    !matches!(change.kind, Kind::Agents | Kind::Sources | Kind::Outputs)
}

/// The engine knows nothing of a paused monitor.
fn unpaused<T: Clone>(all: &BTreeMap<Name, T>, is_enabled: fn(&T) -> bool) -> BTreeMap<Name, T> {
    let enabled = all.iter().filter(|(_, monitor)| is_enabled(monitor));
    enabled.map(|(name, monitor)| (name.clone(), monitor.clone())).collect()
}

pub(super) fn plan(config: &Config, library: &MibLibrary, modules: &Catalogue) -> Plan {
    let used = filters_in_use(config);
    let libraries = modules.libraries.read().libraries.clone();
    let of_profiles = config.monitors.values().flat_map(|it| libraries.modules(&it.profiles));
    let of_profiles = Vec::from_iter(of_profiles);
    let used = used.chain(&of_profiles);
    Plan {
        credentials: config.credentials.clone(),
        schedules: config.schedules.clone(),
        monitors: unpaused(&config.monitors, |monitor| monitor.enabled),
        trap_monitors: unpaused(&config.trap_monitors, |monitor| monitor.enabled),
        alarms: config.alarms.clone(),
        modules: used
            .clone()
            .filter_map(|name| Some((name.clone(), modules.get(name).ok()?)))
            .collect(),
        candidates: used
            .filter_map(|name| Some((name.clone(), modules.candidate(name)?)))
            .collect(),
        mibs: library.mibs.clone(),
        libraries,
        subscriptions: modules.subscriptions(config),
        ..Plan::default()
    }
}
