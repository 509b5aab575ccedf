//! A list of targets in the format of Prometheus's HTTP service discovery.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use trapline_config::{Address, Labels, Source};

use crate::listing::unreadable;
use crate::names::{name_of_address, valid_name};
use crate::{Get, Listed, Listing};

/// The labels that may give a target's name, the first that it has. The last is that of NetBox's
/// plugin for Prometheus.
const NAME_LABELS: [&str; 3] = ["name", "instance", "__meta_netbox_name"];
const CREDENTIAL_LABEL: &str = "credential";
/// That of snmp_exporter. It may name an `auth` that is no credential here.
const AUTH_LABEL: &str = "__param_auth";

#[derive(Deserialize)]
struct Group {
    targets: Vec<String>,
    #[serde(default)]
    labels: Option<BTreeMap<String, String>>,
}

pub fn read(url: &str, source: &Source, get: &mut Get) -> Result<Listing, String> {
    let body = get(url)?.into_body()?;
    let groups: Vec<Group> =
        serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body))
            .map_err(|error| unreadable("a list of targets", &error))?;
    drop(body);
    let (mut devices, mut seen, mut namesakes) =
        (Vec::new(), HashSet::new(), HashMap::<_, u32>::new());
    for Group { targets, labels } in groups {
        let given = labels.unwrap_or_default();
        let label = |key: &str| given.get(key).filter(|value| !value.is_empty());
        let name_label =
            NAME_LABELS.into_iter().find(|key| label(key).is_some()).filter(|_| targets.len() == 1);
        let auth =
            label(AUTH_LABEL).filter(|auth| source.credentials.iter().any(|one| **one == ***auth));
        let credential = label(CREDENTIAL_LABEL).or(auth);
        // As in Prometheus, an empty label is none, and those that begin with `__` are not kept.
        let kept = given.iter().map(|(key, value)| (&**key, &**value)).filter(|&(key, value)| {
            !value.is_empty()
                && !key.starts_with("__")
                && key != CREDENTIAL_LABEL
                && Some(key) != name_label
        });
        let labels = Labels::fitting(source.labels.iter().chain(kept));
        for target in &targets {
            let address =
                address(target.trim(), source.port).map_err(|rule| format!("address: {rule}"));
            // A faulty target is not quoted: other tools write `community@host`.
            let suffix = address.as_ref().ok().and_then(|it| name_of_address(&it.to_string()));
            let suffix = suffix.unwrap_or_else(|| format!("target-{}", devices.len() + 1));
            let name = name_label.and_then(label).and_then(|name| valid_name(name));
            let name = name.unwrap_or_else(|| suffix.clone());
            if seen.insert((name.clone(), suffix.clone())) {
                *namesakes.entry(name.clone()).or_default() += 1;
                let (id, labels, credential) =
                    (Box::default(), labels.clone(), credential.cloned());
                devices.push(Listed { id, name: Some(name), suffix, address, labels, credential });
            }
        }
    }
    for Listed { id, name, suffix, .. } in &mut devices {
        let name = name.as_deref().unwrap_or_default();
        *id = match namesakes.get(name) {
            Some(2..) => format!("target:{name} {suffix}").into(),
            _ => format!("target:{name}").into(),
        };
    }
    Ok(Listing { devices, notes: Vec::new() })
}

fn address(target: &str, port: u16) -> Result<Address, &'static str> {
    let mut address: Address = target.parse()?;
    let names_default = target.ends_with(":161") && target.parse::<std::net::IpAddr>().is_err();
    if address.port() == Address::DEFAULT_PORT && !names_default {
        address.set_port(port);
    }
    Ok(address)
}
