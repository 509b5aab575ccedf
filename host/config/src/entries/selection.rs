//! The agents that a monitor serves.

use std::collections::BTreeSet;

use serde_json::Value;
use trapline_model::Name;

use super::agent::Agent;
use crate::declare::*;
use crate::kind::Kind;
use crate::labels::Labels;
use crate::problems::Path;
use crate::syntax::Node;

one_of! {
    /// The agents that a monitor serves.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub enum Selection {
        /// The agents that have all of these labels. Not together with `agents`; with neither, all
        /// agents, and for a trap monitor every sender, agent or not.
        Labelled(Labels) = key("select", LABELS),
        /// Agents by name. Not together with `select`.
        Named(BTreeSet<Name>) = key("agents", References(Kind::Agents)),
    }
    neither: All;
    rule: Rule::NotBoth("select", "agents", "give `select` or `agents`, not both");
    absent: Self::All;
}

impl Selection {
    pub fn includes(&self, name: &str, agent: &Agent) -> bool {
        match self {
            Self::All => true,
            Self::Labelled(wanted) => agent.labels.contains_all(wanted),
            Self::Named(names) => names.contains(name),
        }
    }
}

/// The names of any number of entries of this kind.
struct References(Kind);

impl References {
    fn list(&self) -> impl Codec<Value = Vec<Name>> {
        list(Reference(self.0), 0..=self.0.max_entries())
    }
}

impl Codec for References {
    type Value = BTreeSet<Name>;

    fn read(&self, field: Field) -> Option<Self::Value> {
        self.list().read(field).map(BTreeSet::from_iter)
    }

    fn write<'a>(&self, names: &'a Self::Value, _: Secrets) -> Node<'a> {
        Node::List(names.iter().map(as_text).collect())
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        self.list().schema(definitions)
    }

    fn visit<'a>(&self, names: &'a Self::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        visit(path, Item::References(self.0, names));
    }
}
