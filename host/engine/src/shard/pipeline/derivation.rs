//! The names under which a module's results become series of their own.

use std::rc::Rc;

use foldhash::HashMap;
use trapline_config::Name;

/// Of each kind, for one use of a module. Results under further names are left out.
const MOST_NAMES: usize = 1024;
/// What metric outputs call a value that has no name.
const UNNAMED: &str = "snmp_value";

/// How a series differs from the one that it is made of.
#[derive(PartialEq, Eq, Hash)]
pub struct Derivation {
    /// Empty for news of a value that has none.
    pub name: Name,
    /// The filter that gives it, such as `rate` or `rate#2`; empty for a transform.
    pub filter: Name,
    pub unit: Option<Name>,
    /// A module has named it, so it is not of its origin's OID.
    pub is_named: bool,
    pub is_computed: bool,
    /// It has only the values that the filter passes.
    pub is_news: bool,
}

/// Those of one use of a module.
#[derive(Default)]
pub struct Derivations {
    module: Name,
    filter: Name,
    /// By the origin's name, by the given name, and by the name of what is news.
    suffixed: HashMap<Box<str>, Rc<Derivation>>,
    named: HashMap<Box<str>, Rc<Derivation>>,
    news: HashMap<Box<str>, Rc<Derivation>>,
}

fn find_or_make(
    known: &mut HashMap<Box<str>, Rc<Derivation>>,
    key: &str,
    make: impl FnOnce() -> Derivation,
) -> Option<Rc<Derivation>> {
    match known.get(key) {
        Some(found) => Some(found.clone()),
        None if known.len() >= MOST_NAMES => None,
        None => Some(known.entry(key.into()).or_insert(make().into()).clone()),
    }
}

impl Derivations {
    pub fn new(module: &str, filter: Name) -> Self {
        Self { module: module.replace('-', "_").into(), filter, ..Self::default() }
    }

    /// A result never has its origin's name, whatever the module says.
    pub fn computed(
        &mut self,
        origin: &str,
        name: Option<&str>,
        unit: Option<&str>,
    ) -> Option<Rc<Derivation>> {
        let given = name.filter(|&name| name != origin);
        let known = if given.is_some() { &mut self.named } else { &mut self.suffixed };
        find_or_make(known, given.unwrap_or(origin), || {
            let origin = if origin.is_empty() { UNNAMED } else { origin };
            Derivation {
                name: given.map_or_else(|| format!("{origin}_{}", self.module).into(), Name::from),
                filter: self.filter.clone(),
                unit: unit.map(Name::from),
                is_named: given.is_some(),
                is_computed: true,
                is_news: false,
            }
        })
    }

    /// For a record of this name, which `computed` has made if a module has.
    pub fn news(&mut self, name: &str, computed: Option<&Derivation>) -> Option<Rc<Derivation>> {
        let name = computed.map_or(name, |computed| &computed.name);
        find_or_make(&mut self.news, name, || Derivation {
            name: name.into(),
            filter: self.filter.clone(),
            unit: computed.and_then(|computed| computed.unit.clone()),
            is_named: computed.is_some_and(|computed| computed.is_named),
            is_computed: computed.is_some(),
            is_news: true,
        })
    }
}
