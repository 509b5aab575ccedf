//! snmp_exporter's snmp.yml, in the layout of 0.23 and later and in the one before. Each module
//! becomes a profile.

mod labels;
mod metric;

use std::collections::BTreeSet;

use trapline_model::Oid;

use super::LEFT_OUT;
use super::field::Field;
use super::sections::{SectionMaker, fit_name};
use super::yaml::Node;
use crate::profile::Profile;

const MODULE_KEYS: [&str; 4] = ["walk", "get", "metrics", "filters"];
const FILTER_KEYS: [&str; 3] = ["oid", "targets", "values"];
const CREDENTIAL: &str = "is left out; give each agent a credential instead";
/// The keys of a module that are not a profile's business.
const SETTINGS: [(&str, &str); 7] = [
    ("auth", CREDENTIAL),
    ("version", CREDENTIAL),
    ("timeout", "is left out; the monitor's `timeout` holds"),
    ("retries", "is left out; the monitor's `retries` holds"),
    (
        "max_repetitions",
        "is left out; replies are sized for each agent, up to its `max-repetitions`",
    ),
    ("use_unconnected_udp_socket", "is left out; set `any-source` on the agents that need it"),
    ("allow_nonincreasing_oids", "is left out; walks cope with rows that are out of order"),
];

fn is_module(node: &Node) -> bool {
    matches!(node.get("metrics"), Some(Node::List(_)))
}

fn has_wrapper(root: &Node) -> bool {
    root.get("modules").is_some_and(|modules| !is_module(modules))
}

pub fn recognises(root: &Node) -> bool {
    let modules = root.get("modules").filter(|_| has_wrapper(root)).unwrap_or(root);
    modules.pairs().iter().any(|(_, module)| is_module(module))
}

/// Keeps only what is read, so that a secret is gone even from under a misplaced key.
pub fn without_secrets(root: &Node) -> Node {
    let modules = |modules: &Node| {
        modules.with_values(
            |_, module| if is_module(module) { known(module) } else { left_out(module) },
        )
    };
    match has_wrapper(root) {
        true => root
            .with_values(|key, node| if key == "modules" { modules(node) } else { left_out(node) }),
        false => modules(root),
    }
}

fn left_out(node: &Node) -> Node {
    if node.is_empty() { Node::Null } else { Node::Text(LEFT_OUT.into()) }
}

fn known(node: &Node) -> Node {
    let lists: [&[&str]; 6] = [
        &MODULE_KEYS,
        &FILTER_KEYS,
        &metric::KEYS,
        &metric::EXTRACT_KEYS,
        &labels::INDEX_KEYS,
        &labels::LOOKUP_KEYS,
    ];
    match node {
        Node::List(items) => Node::List(items.iter().map(known).collect()),
        Node::Map(_) => node.with_values(|key, value| match key {
            "regex_extracts" => value.with_values(|_, cases| match cases {
                Node::Text(_) => left_out(cases),
                _ => known(cases),
            }),
            _ if key.parse::<i64>().is_ok() || lists.iter().any(|it| it.contains(&key)) => {
                known(value)
            }
            _ => left_out(value),
        }),
        _ => node.clone(),
    }
}

pub fn read(root: &Field<'_, '_>) -> Vec<Profile> {
    let modules = match root.get("modules").filter(|_| has_wrapper(root.node)) {
        Some(modules) => {
            root.knows(&["modules", "auths", "version"]);
            root.get("auths").into_iter().for_each(|auths| auths.note(CREDENTIAL));
            modules
        }
        None => root.clone(),
    };
    let mut maker = SectionMaker::default();
    let profile = |(name, module): (&str, Field<'_, '_>)| match is_module(module.node) {
        true => Some(read_module(name, &module, &mut maker)),
        false => module.skip("is no module with `metrics`"),
    };
    modules.pairs().into_iter().filter_map(profile).collect()
}

fn read_module(given: &str, module: &Field<'_, '_>, maker: &mut SectionMaker) -> Profile {
    module.knows(&[&MODULE_KEYS[..], &SETTINGS.map(|(key, _)| key)].concat());
    for (key, reason) in SETTINGS {
        module.get(key).into_iter().for_each(|setting| setting.note(reason));
    }
    let (name, asked, mut metrics) = (fit_name(given), Asked::read(module), Vec::new());
    if *name != *given {
        module.note(format_args!("cannot be a profile's name, and is {name}"));
    }
    for field in module.list("metrics") {
        let (found, is_whole) = module.notes.watch(|| metric::read(&field, &asked));
        module.notes.count_metric(&field.path, is_whole);
        metrics.extend(found.into_iter().flatten());
    }
    Profile {
        file: module.notes.file.clone(),
        about: format!("snmp_exporter's module {name}"),
        sections: maker.sections(&name, &metrics),
        name,
        ..Profile::default()
    }
}

/// What a module asks a device for. Its metrics and lookups see nothing else.
struct Asked {
    /// Encoded, so that those below an OID follow it.
    walk: BTreeSet<Vec<u8>>,
    get: BTreeSet<Vec<u8>>,
    filters: Vec<Filter>,
}

/// Of its targets, only the rows are read in which a pattern is found in its column.
struct Filter {
    oid: Oid,
    targets: Vec<Oid>,
    patterns: Vec<String>,
}

impl Asked {
    fn read(module: &Field<'_, '_>) -> Self {
        let filter = |field: &Field<'_, '_>| {
            field.knows(&FILTER_KEYS);
            let pattern = |value: &Field<'_, '_>| Some(value.pattern(value.text()?)?.to_string());
            Some(Filter {
                oid: field.required("oid")?.oid()?,
                targets: field.list("targets").iter().filter_map(Field::oid).collect(),
                patterns: field.list("values").iter().map(pattern).collect::<Option<_>>()?,
            })
        };
        let filters = Vec::from_iter(module.list("filters").iter().filter_map(filter));
        let [mut walk, get] = ["walk", "get"].map(|key| {
            BTreeSet::from_iter(
                module.list(key).iter().filter_map(|it| Some(it.oid()?.ber().to_vec())),
            )
        });
        walk.extend(filters.iter().flat_map(|it| &it.targets).map(|oid| oid.ber().to_vec()));
        Self { walk, get, filters }
    }

    /// Whether all at and below it is walked.
    fn walks(&self, oid: &Oid) -> bool {
        (1..=oid.ber().len()).any(|length| self.walk.contains(&oid.ber()[..length]))
    }

    /// Its `get` and its `walk`, as far as they are at or below that OID.
    fn below(&self, oid: &Oid) -> [Vec<Oid>; 2] {
        [&self.get, &self.walk].map(|all| {
            let below =
                all.range(oid.ber().to_vec()..).take_while(|ber| ber.starts_with(oid.ber()));
            below.filter_map(|ber| Oid::from_ber(ber)).collect()
        })
    }

    fn has(&self, oid: &Oid) -> bool {
        self.walks(oid) || self.below(oid).iter().any(|oids| !oids.is_empty())
    }

    /// The `as` for a string of that type at `oid`. None for a type that is no string.
    fn text_form(&self, kind: &str, oid: &Oid) -> Option<&'static str> {
        // The column before these says what they are. Without it, they are bytes.
        let has_subtype = || {
            let mut arcs = Vec::from_iter(oid.arcs());
            arcs.last_mut().into_iter().for_each(|last| *last = last.saturating_sub(1));
            Oid::from_arcs(&arcs).is_ok_and(|before| self.has(&before))
        };
        Some(match kind {
            "DisplayString" => "exact-text",
            "PhysAddress48" => "upper-mac",
            "InetAddressIPv4" | "IpAddr" => "ipv4",
            "InetAddressIPv6" => "full-ipv6",
            "InetAddress" | "InetAddressMissingSize" if has_subtype() => "full-ip",
            "LldpPortId" if has_subtype() => "lldp-port-id",
            "" | "OctetString" | "InetAddress" | "InetAddressMissingSize" | "LldpPortId" => "hex",
            _ => return None,
        })
    }
}
