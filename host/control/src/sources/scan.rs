//! A scan, from its addresses to its agents.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use trapline_config::{Config, Credential, Document, Name, Scan, Source};
use trapline_discovery::{
    AddressSet, Device, Facts, Liveness, ScanPlan, ScanSettings, Scene, Target, merge, plan_scan,
};
use trapline_engine::Condition;
use trapline_model::time::micros;

use super::profiles::Profiles;
use super::report::{RefusingAgent, ScanProgress};
use super::run::{Outcome, Run, put_agent};
use super::sockets::{self, Scanned};
use crate::Control;

/// What is to be scanned, and for whom.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    /// None for `discover`.
    pub name: Option<&'a Name>,
    pub source: &'a Source,
    pub credentials: &'a [Arc<Credential>],
    pub addresses: &'a AddressSet,
    /// Only where each device's profile is to be shown.
    pub profiles: Option<&'a Profiles>,
}

pub struct Survey {
    pub devices: Vec<Device>,
    pub refusing: Vec<RefusingAgent>,
    pub progress: ScanProgress,
    pub liveness: HashMap<Name, Liveness>,
}

/// The agents that have a credential tell how likely it is to work on the next device.
pub fn settings<'a>(
    config: &Config,
    source: &Source,
    credentials: &[Arc<Credential>],
) -> ScanSettings<'a> {
    let mut users = HashMap::<_, u64>::from_iter(source.credentials.iter().map(|name| (name, 0)));
    for agent in config.agents.values() {
        users.get_mut(&agent.credential).into_iter().for_each(|count| *count += 1);
    }
    let users = source.credentials.iter().map(|name| users[name]);
    ScanSettings {
        credentials: credentials.iter().cloned().zip(users).collect(),
        rate: source.rate,
        timeout: micros(source.timeout),
        retries: source.retries,
        inspect: None,
    }
}

impl Control {
    pub(super) fn run_scan(&self, run: &Run, scan: &Scan) -> Result<Outcome, String> {
        let addresses = &AddressSet::of(scan);
        let order = Order {
            name: Some(&run.name),
            source: &run.source,
            credentials: &run.credentials,
            addresses,
            profiles: None,
        };
        let survey = self.survey(order, &mut |progress| {
            *run.progress.lock() = Some(progress);
            self.may_go_on(run)
        })?;
        let planned = self.apply_plan(&run.options(), |config| {
            run.check_current()?;
            let agents = self.plan_survey(config, order, &survey).agents;
            Ok(((!agents.is_empty()).then(|| Document::of(agents.into_iter().map(put_agent))), ()))
        });
        let (applied, ()) = planned.map_err(|error| error.to_string())?;
        let notes = survey.refusing.iter().map(|one| format!("{}: {}", one.address, one.message));
        Ok(Outcome {
            found: survey.devices.len(),
            applied,
            notes: notes.collect(),
            ..Outcome::default()
        })
    }

    pub(super) fn survey(
        &self,
        order @ Order { source, addresses, .. }: Order,
        watch: &mut dyn FnMut(ScanProgress) -> bool,
    ) -> Result<Survey, String> {
        let (settings, preferred) = self.read(|config, _| {
            let known = self.in_scene(config, order, &HashMap::new(), |scene| {
                let agents =
                    scene.agents_by_address().into_iter().filter(|&(at, _)| addresses.contains(at));
                let position = |name: &Name| source.credentials.iter().position(|one| one == name);
                HashMap::<_, _>::from_iter(
                    agents.filter_map(|(at, (_, agent))| Some((at, position(&agent.credential)?))),
                )
            });
            (settings(config, source, order.credentials), known)
        });
        let signs = |facts: &Facts| order.profiles.map(|all| all.signs(facts)).unwrap_or_default();
        let settings = ScanSettings { inspect: Some(&signs), ..settings };
        let targets = addresses.iter().map(|address| Target {
            address: SocketAddr::new(address, source.port),
            preferred: preferred.get(&address).copied(),
        });
        let total = addresses.count();
        let Scanned { findings, progress, unsent } =
            sockets::scan(&self.engine, settings, targets, &mut |now| {
                watch(ScanProgress::of(now, total))
            })?;
        if unsent > 0 && unsent == progress.requests {
            return Err(
                "this machine can send to none of the addresses; check its routes and its firewall"
                    .into(),
            );
        }
        let refusing = findings.refused.into_iter();
        Ok(Survey {
            devices: merge(findings.answered),
            refusing: refusing
                .map(|(address, why)| RefusingAgent::of(address, &why, &source.credentials))
                .collect(),
            progress: ScanProgress::of(progress, total),
            liveness: self.liveness(),
        })
    }

    pub(super) fn plan_survey(&self, config: &Config, order: Order, survey: &Survey) -> ScanPlan {
        self.in_scene(config, order, &survey.liveness, |scene| plan_scan(scene, &survey.devices))
    }

    fn in_scene<T>(
        &self,
        config: &Config,
        Order { name, source, addresses, .. }: Order,
        liveness: &HashMap<Name, Liveness>,
        look: impl FnOnce(&Scene) -> T,
    ) -> T {
        look(&Scene {
            config,
            name,
            source,
            scanned: addresses,
            liveness: &|agent| liveness.get(agent).copied().unwrap_or(Liveness::Unknown),
            resolve: &|host| self.engine.addresses_of(host).iter().map(SocketAddr::ip).collect(),
        })
    }

    /// Of the agents that this node has found up or down.
    pub(super) fn liveness(&self) -> HashMap<Name, Liveness> {
        let mut known = HashMap::new();
        self.engine.survey(|agent| match agent.condition {
            Condition::Up => drop(known.insert(agent.name, Liveness::Up)),
            Condition::Down => drop(known.insert(agent.name, Liveness::Down)),
            _ => {}
        });
        known
    }
}
