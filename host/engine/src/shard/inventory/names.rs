//! Turns the OIDs that a user wrote into numbers.

use std::rc::Rc;

use trapline_config::{OidText, ReadRule};
use trapline_mib::Place;
use trapline_model::oid::Subtree;

use crate::shard::values::{Object, Objects};

/// Where a walk begins.
#[derive(Clone, PartialEq)]
pub struct Root {
    pub subtree: Subtree,
    /// Present if it may itself be a variable, which no walk returns.
    pub variable: Option<Rc<Object>>,
    /// As far as the MIBs tell.
    pub place: Place,
}

/// A name can be gone from the MIB folders since the configuration was checked. It is then noted,
/// and the rest of the monitor works.
pub struct Names<'a> {
    pub objects: &'a mut Objects,
    pub unknown: &'a mut Vec<String>,
}

impl Names<'_> {
    pub fn subtree(&mut self, text: &str) -> Option<(Subtree, Place)> {
        let resolved = self.objects.mibs.resolve(text).ok();
        let found = resolved
            .and_then(|resolved| Some((Subtree::from_arcs(&resolved.arcs).ok()?, resolved.place)));
        self.unknown.extend(found.is_none().then(|| text.to_owned()));
        found
    }

    /// A scalar's name stands for its one instance.
    pub fn variable(&mut self, text: &str) -> Option<Rc<Object>> {
        let (subtree, place) = self.subtree(text)?;
        let instance: &[u32] = if matches!(place, Place::Scalar) { &[0] } else { &[] };
        Some(self.objects.by_oid(subtree.root().child(instance)?))
    }

    /// For what a MIB calls a scalar, its OID without the last 0.
    pub fn bare(&mut self, object: &Object) -> Option<Rc<Object>> {
        let base = object.dotted().strip_suffix(".0").filter(|_| !object.is_uptime)?;
        let is_scalar = self.objects.mibs.resolve(base).ok()?.place == Place::Scalar;
        self.objects.by_ber(object.oid.ber().strip_suffix(&[0]).filter(|_| is_scalar)?)
    }

    pub fn root(&mut self, text: &str) -> Option<Root> {
        let (subtree, place) = self.subtree(text)?;
        let variable = matches!(place, Place::Scalar | Place::Instance | Place::Unknown)
            .then(|| self.objects.by_oid(subtree.root().clone()));
        Some(Root { subtree, variable, place })
    }

    pub fn rules(&mut self, rules: &[ReadRule]) -> Vec<(Subtree, ReadRule)> {
        let mut rules: Vec<_> = rules
            .iter()
            .filter_map(|rule| Some((self.subtree(&rule.oid)?.0, rule.clone())))
            .collect();
        rules.sort_by_key(|(subtree, _)| std::cmp::Reverse(subtree.root().ber().len()));
        rules
    }

    pub fn disjoint_roots(&mut self, texts: &[OidText]) -> Vec<Root> {
        let mut roots: Vec<Root> = Vec::new();
        for root in texts.iter().filter_map(|text| self.root(text)) {
            if !roots.iter().any(|wider| wider.subtree.covers(&root.subtree)) {
                roots.retain(|narrower| !root.subtree.covers(&narrower.subtree));
                roots.push(root);
            }
        }
        roots
    }
}

/// One lies inside the other, so that they cannot be columns of one walk.
pub fn is_nested(one: &Subtree, other: &Subtree) -> bool {
    one.covers(other) != other.covers(one)
}
