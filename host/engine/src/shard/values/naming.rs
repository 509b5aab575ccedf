//! The OIDs of one monitor, under the names and units that its `read` rules give them.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use trapline_model::oid::Subtree;

use super::decoder::Rules;
use super::objects::{Description, Object};

/// Past this the table starts again.
const MAX_OBJECTS: usize = 50_000;

pub struct Naming {
    /// The narrowest first. None for a rule that says nothing of what its values are.
    rules: Vec<(Subtree, Option<Rc<Description>>)>,
    known: RefCell<HashMap<Rc<Object>, Rc<Object>>>,
}

impl Naming {
    /// None if no rule describes anything.
    pub fn new(rules: &Rules) -> Option<Self> {
        let is_shared =
            |name| rules.iter().filter(|(_, one)| one.name.as_ref() == Some(name)).count() > 1;
        let described = rules.iter().map(|(subtree, rule)| {
            let describe =
                || Description::new(rule.clone(), rule.name.as_ref().is_some_and(is_shared));
            (subtree.clone(), rule.describes().then(describe).map(Rc::new))
        });
        let rules = Vec::from_iter(described);
        rules
            .iter()
            .any(|(_, one)| one.is_some())
            .then(|| Self { rules, known: RefCell::default() })
    }

    pub fn of(&self, object: &Rc<Object>) -> Rc<Object> {
        let mut known = self.known.borrow_mut();
        if known.len() >= MAX_OBJECTS {
            known.clear();
        }
        let describe = |object: &Rc<Object>| match self
            .rules
            .iter()
            .find(|(subtree, _)| subtree.contains(object.oid.ber()))
        {
            Some((subtree, Some(description))) => {
                Rc::new(object.described(subtree.root().ber().len(), description))
            }
            _ => object.clone(),
        };
        known.entry(object.clone()).or_insert_with_key(describe).clone()
    }
}
