//! A scan that is asked for once. Its agents belong to no source.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trapline_config::{
    Config, Credential, Document, Entry, Kind, Name, Problems, Quoted, Source, SourceMethod,
};
use trapline_discovery::AddressSet;

use super::profiles::Profiles;
use super::run::put_agent;
use super::scan::Order;
use super::{Discovered, DiscoveredDevice, ScanProgress};
use crate::{ApplyError, ApplyOptions, Control};

const MAX_DISCOVERIES: usize = 4;
/// For each version of a community that no credential has, the name that it is stored under.
const COMMUNITY_NAMES: [(&str, &str); 2] = [("2c", "community"), ("1", "community-v1")];

/// The keys are those of a source of the type `scan`, with the same defaults.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DiscoveryRequest {
    pub networks: Vec<String>,
    pub exclude: Vec<String>,
    pub credentials: Vec<String>,
    /// Tried as v2c and as v1, and stored as a credential if a new agent takes it.
    pub community: Option<String>,
    pub port: Option<u16>,
    pub rate: Option<u32>,
    pub timeout: Option<String>,
    pub retries: Option<u8>,
    pub labels: BTreeMap<String, String>,
    pub zone: Option<String>,
}

/// A request that has been checked. It holds one of the places for scans.
pub struct Discovery {
    control: Arc<Control>,
    source: Arc<Source>,
    credentials: Vec<Arc<Credential>>,
    addresses: AddressSet,
}

impl Drop for Discovery {
    fn drop(&mut self) {
        self.control.sources.discoveries.fetch_sub(1, Relaxed);
    }
}

/// Checks the keys as those of a document are. The paths of faults begin at the key.
fn read(kind: Kind, keys: &Value) -> Result<Entry, Problems> {
    Entry::from_revealed(kind, "x", keys.to_string().as_bytes()).map_err(|found| {
        let (mut faults, prefix) = (Problems::default(), format!("{}.", kind.path("x")));
        for fault in found.listed() {
            faults.add(fault.path.strip_prefix(&prefix).unwrap_or(&fault.path), &fault.message);
        }
        faults
    })
}

fn credentials_for(
    config: &Config,
    request: &DiscoveryRequest,
) -> Result<Vec<(Name, Arc<Credential>)>, Problems> {
    let mut all = Vec::new();
    for name in &request.credentials {
        let missing = || {
            Problems::one("credentials", format_args!("there is no credential {}", Quoted(name)))
        };
        let (name, stored) = config.credentials.get_key_value(&**name).ok_or_else(missing)?;
        all.push((name.clone(), stored.clone()));
    }
    for (version, usual) in COMMUNITY_NAMES.into_iter().filter(|_| request.community.is_some()) {
        let keys = json!({"version": version, "community": request.community});
        let Entry::Credential(credential) = read(Kind::Credentials, &keys)? else { continue };
        let same = config.credentials.iter().find(|(_, stored)| **stored == credential);
        let names =
            [usual.into()].into_iter().chain((2..).map(|number| format!("{usual}-{number}")));
        let mut free = names.map(Name::from).filter(|name| !config.credentials.contains_key(name));
        all.extend(
            same.map(|(name, _)| name.clone())
                .or_else(|| free.next())
                .map(|name| (name, credential)),
        );
    }
    let mut seen = std::collections::HashSet::new();
    all.retain(|(name, _)| seen.insert(name.clone()));
    Ok(all)
}

impl Control {
    /// Sends nothing yet.
    pub fn prepare_discovery(
        self: &Arc<Self>,
        request: &DiscoveryRequest,
    ) -> Result<Discovery, ApplyError> {
        let (names, credentials): (Vec<_>, _) =
            self.read(|config, _| credentials_for(config, request))?.into_iter().unzip();
        let DiscoveryRequest {
            networks, exclude, port, rate, timeout, retries, labels, zone, ..
        } = request;
        let keys = json!({
            "type": "scan", "networks": networks, "exclude": exclude, "credentials": names, "port": port,
            "rate": rate, "timeout": timeout, "retries": retries, "labels": labels, "zone": zone,
        });
        let refusal = |key, message: &str| ApplyError::from(Problems::one(key, message));
        let Entry::Source(source) = read(Kind::Sources, &keys)? else {
            return Err(refusal("", "is no scan"));
        };
        let SourceMethod::Scan(scan) = &source.method else {
            return Err(refusal("", "is no scan"));
        };
        let addresses = AddressSet::of(scan);
        if addresses.count() == 0 {
            return Err(refusal("exclude", "leaves no address to scan"));
        }
        if self
            .cluster
            .as_ref()
            .zip(source.zone.as_ref())
            .is_some_and(|(node, zone)| !node.serves(zone))
        {
            return Err(refusal("zone", "is not among this node's; ask a node of that zone"));
        }
        let running = self.sources.discoveries.fetch_add(1, Relaxed);
        let discovery = Discovery { control: self.clone(), source, credentials, addresses };
        if running >= MAX_DISCOVERIES {
            return Err(ApplyError::Conflict(format!(
                "{MAX_DISCOVERIES} scans are under way; wait for one to end"
            )));
        }
        Ok(discovery)
    }
}

impl Discovery {
    /// Blocks until it has ended. If `watch` gives false, it ends with nothing changed.
    pub fn run(
        self,
        options: &ApplyOptions,
        watch: &mut dyn FnMut(ScanProgress) -> bool,
    ) -> Result<Discovered, String> {
        let (Self { control, source, credentials, addresses }, began) = (&self, Instant::now());
        let libraries = control.modules.libraries.read().libraries.clone();
        let profiles = &control.read(|config, _| Profiles::in_use(config, &libraries));
        let order = Order { name: None, source, credentials, addresses, profiles: Some(profiles) };
        let survey =
            control.survey(order, &mut |progress| !control.is_stopping() && watch(progress))?;
        let planned = control.apply_plan(&options.noting("discover".into()), |config| {
            let (plan, mut entries) = (control.plan_survey(config, order, &survey), Vec::new());
            let is_used =
                |(name, _): &(&Name, _)| plan.agents.values().any(|one| one.credential == **name);
            for (name, credential) in source.credentials.iter().zip(credentials).filter(is_used) {
                match config.credentials.get(name) {
                    None => entries.push((
                        Kind::Credentials,
                        name.clone(),
                        Some(Entry::Credential(credential.clone())),
                    )),
                    Some(stored) if stored == credential => {}
                    Some(_) => {
                        return Err(ApplyError::Conflict(format!(
                            "the credential {name} changed during the scan"
                        )));
                    }
                }
            }
            let new_credentials = Vec::from_iter(entries.iter().map(|(_, name, _)| name.clone()));
            entries.extend(plan.agents.into_iter().map(put_agent));
            Ok((
                (!entries.is_empty()).then(|| Document::of(entries)),
                (plan.placements, new_credentials),
            ))
        });
        let (applied, (placements, new_credentials)) =
            planned.map_err(|error| error.to_string())?;
        let devices = survey.devices.iter().zip(placements);
        Ok(Discovered {
            devices: devices
                .map(|(device, place)| {
                    DiscoveredDevice::of(device, place, &source.credentials, profiles)
                })
                .collect(),
            refused: survey.refusing,
            new_credentials,
            addresses: survey.progress.addresses,
            requests: survey.progress.requests,
            seconds: began.elapsed().as_millis() as f64 / 1000.0,
            revision: applied
                .map_or_else(|| control.read(|_, revision| revision), |it| it.revision),
            dry_run: options.dry_run,
        })
    }
}
