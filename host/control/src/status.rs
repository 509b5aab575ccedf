//! What the host has done, since its start or since a reset.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use trapline_config::{Config, Kind, Name};
use trapline_model::Subscription;
use trapline_model::ledger::Stage;
use trapline_sandbox::Module;

use crate::catalogue::Catalogue;
use crate::modules::uses::filters_in_use;
use crate::sets::{self, OutdatedSet};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Status {
    pub version: String,
    pub uptime_seconds: u64,
    /// Since the start, or the latest reset.
    pub counted_seconds: u64,
    pub revision: u64,
    /// How many entries of each kind the configuration has.
    #[schemars(with = "BTreeMap<String, usize>")]
    #[serde(deserialize_with = "known_kinds")]
    pub entries: BTreeMap<Kind, usize>,
    /// Ready sets for which `trapline enable` has mended entries.
    pub outdated_sets: Vec<OutdatedSet>,
    pub sources: Vec<crate::SourceStatus>,
    #[serde(flatten)]
    pub engine: trapline_engine::Status,
    #[serde(flatten)]
    pub delivery: trapline_delivery::Status,
    /// Those that the configuration uses.
    pub modules: Vec<ModuleStatus>,
    /// The stages of the engine, then those of the delivery.
    pub ledger: Vec<Stage>,
}

/// A newer host may have more.
fn known_kinds<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<Kind, usize>, D::Error> {
    let counts = BTreeMap::<String, usize>::deserialize(input)?;
    Ok(counts.into_iter().filter_map(|(kind, count)| Some((kind.parse().ok()?, count))).collect())
}

/// The work of the version in use.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ModuleStatus {
    pub name: Name,
    pub batches: u64,
    pub rows: u64,
    pub seconds: f64,
    pub faults: u64,
    pub quarantined: bool,
}

#[derive(Clone, Default)]
pub(super) struct Summary {
    pub revision: u64,
    pub entries: BTreeMap<Kind, usize>,
    pub modules: BTreeMap<Name, Arc<Module>>,
    pub outdated_sets: Vec<OutdatedSet>,
    pub subscriptions: Vec<Subscription>,
}

impl Summary {
    pub fn of(config: &Config, revision: u64, catalogue: &Catalogue) -> Self {
        let formats = config.outputs.values().filter_map(|output| output.formatter());
        let formats = Vec::from_iter(formats.map(Name::from));
        let used = filters_in_use(config).chain(&formats);
        Self {
            revision,
            outdated_sets: sets::outdated(config),
            subscriptions: catalogue.subscriptions(config),
            entries: Kind::ALL.iter().map(|&kind| (kind, config.count(kind))).collect(),
            modules: used
                .filter_map(|name| Some((name.clone(), catalogue.get(name).ok()?)))
                .collect(),
        }
    }
}

impl Status {
    /// Forgets what has since been removed or made anew, whose counts begin at zero.
    pub(super) fn keep_what_lasts_in(&mut self, now: &Self) {
        self.ledger.retain(|then| now.ledger.iter().any(|stage| stage.continues(then)));
        self.delivery.outputs.retain(|then| {
            self.ledger.iter().any(|stage| stage.stage == "output" && stage.name == then.name)
        });
        self.delivery.streams.retain(|then| {
            (now.delivery.streams.iter())
                .any(|one| one.name == then.name && one.sent_bytes >= then.sent_bytes)
        });
        self.modules.retain(|then| {
            now.modules.iter().any(|one| one.name == then.name && one.batches >= then.batches)
        });
    }

    pub(super) fn subtract(&mut self, then: &Self) {
        self.counted_seconds = self.uptime_seconds.saturating_sub(then.uptime_seconds);
        self.engine.subtract(&then.engine);
        pair(&mut self.ledger, &then.ledger, Stage::continues, Stage::subtract);
        let (now, before) = (&mut self.delivery, &then.delivery);
        pair(&mut now.outputs, &before.outputs, |a, b| a.name == b.name, |a, b| a.subtract(b));
        pair(
            &mut now.streams,
            &before.streams,
            |a, b| a.name == b.name,
            |a, b| a.sent_bytes = a.sent_bytes.saturating_sub(b.sent_bytes),
        );
        pair(
            &mut self.modules,
            &then.modules,
            |a, b| a.name == b.name,
            |a, b| {
                (a.batches, a.rows) =
                    (a.batches.saturating_sub(b.batches), a.rows.saturating_sub(b.rows));
                (a.seconds, a.faults) =
                    ((a.seconds - b.seconds).max(0.0), a.faults.saturating_sub(b.faults));
            },
        );
    }
}

fn pair<T>(now: &mut [T], then: &[T], is_same: fn(&T, &T) -> bool, subtract: fn(&mut T, &T)) {
    for item in now {
        if let Some(earlier) = then.iter().find(|earlier| is_same(item, earlier)) {
            subtract(item, earlier);
        }
    }
}
