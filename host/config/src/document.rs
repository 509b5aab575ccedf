//! A request to change the configuration, read but not yet checked against it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use trapline_model::Name;

use crate::config::{Config, Entry};
use crate::declare::{Field, check_name, unknown_key};
use crate::kind::Kind;
use crate::problems::{Path, Problem, Problems};
use crate::syntax::{self, Node, Origin};
use crate::url::Url;

/// Entries to put and names to delete, with the faults found in reading them.
#[derive(Debug, Default)]
pub struct Document {
    pub(super) entries: Config,
    pub(super) deletions: BTreeSet<(Kind, Name)>,
    pub(super) prune: bool,
    pub(super) takes_masks: bool,
    /// Read from text, and not made of entries that a store, the history or a backup held.
    pub(super) is_written: bool,
    /// Only spaces and comments, which is also what a failed command in a pipe leaves.
    pub(super) blank: bool,
    pub(super) problems: Problems,
}

impl Document {
    /// Reads TOML, or JSON if it starts with `{`. Only a syntax error stops the reading; all other
    /// faults come out of [`Config::diff`].
    pub fn read(bytes: &[u8]) -> Result<Self, Problem> {
        Self::read_tree(bytes, &Path::Root, |root, entries, problems| {
            let Node::Table(sections, _) = root else { return };
            for (key, section) in sections {
                let path = Path::Root.key(&key);
                match (Kind::ALL.iter().find(|kind| kind.key() == key), section) {
                    (None, _) => {
                        problems.borrow_mut().add(path, unknown_key(&key, &Kind::keys(), false));
                    }
                    (Some(_), Node::Null) => {}
                    // By value, so that the tree shrinks as the entries grow.
                    (Some(&kind), Node::Table(section, _)) => {
                        for (name, node) in section {
                            let field = Field { node: &node, path: path.key(&name), problems };
                            read_entry(kind, &name, field, entries);
                        }
                    }
                    (Some(kind), _) => problems.borrow_mut().add(path, kind.not_a_section()),
                }
            }
        })
    }

    /// Reads the keys of one entry.
    pub fn read_entry(kind: Kind, name: &str, bytes: &[u8]) -> Result<Self, Problem> {
        let section = Path::Root.key(kind.key());
        let path = section.key(name);
        Self::read_tree(bytes, &path, |node, entries, problems| {
            read_entry(kind, name, Field { node: &node, path, problems }, entries);
        })
    }

    /// Those that it puts, unchecked.
    pub fn into_entries(self) -> Config {
        self.entries
    }

    pub fn delete(kind: Kind, name: &str) -> Self {
        Self { deletions: [(kind, name.into())].into(), ..Self::default() }
    }

    /// Puts these entries, and deletes the names that have none.
    pub fn of(entries: impl IntoIterator<Item = (Kind, Name, Option<Entry>)>) -> Self {
        let mut document = Self::default();
        for (kind, name, entry) in entries {
            match entry {
                Some(entry) => document.entries.insert(name, entry),
                None => drop(document.deletions.insert((kind, name))),
            }
        }
        document
    }

    /// For a check away from the host that has the secrets: a mask passes for one.
    pub fn taking_masks(self) -> Self {
        Self { takes_masks: true, ..self }
    }

    /// Also deletes every entry that the document does not hold.
    pub fn pruning(mut self) -> Self {
        if self.blank {
            let message = "the document is empty, so pruning would delete everything; \
                if that is meant, apply `{}`";
            self.problems.add(Path::Root, message);
        }
        Self { prune: true, ..self }
    }

    fn read_tree(
        bytes: &[u8],
        path: &Path,
        read: impl FnOnce(Node, &mut Config, &RefCell<Problems>),
    ) -> Result<Self, Problem> {
        let text = syntax::decode(bytes)?;
        let (mut entries, mut problems) = (Config::default(), RefCell::default());
        let root = syntax::parse(&text, path, problems.get_mut())?;
        let blank = root == Node::Table(Vec::new(), Origin::Implied);
        read(root, &mut entries, &problems);
        Ok(Self {
            entries,
            blank,
            is_written: true,
            problems: problems.into_inner(),
            ..Self::default()
        })
    }
}

fn read_entry(kind: Kind, name: &str, field: Field, entries: &mut Config) {
    if let Err(rule) = check_name(name) {
        field.refuse::<()>(rule);
    }
    if let Some(entry) = field.table(|keys| Entry::read(kind, keys)) {
        // Not among the checks of the key, which stored entries must pass too.
        if entry.url().is_some_and(Url::has_broken_login) {
            let advice = "has no valid port; in a password, write / ? and # as %2F, %3F and %23";
            field.problems.borrow_mut().add(field.path.key("url"), advice);
        }
        entries.insert(name.into(), entry);
    }
}

impl Entry {
    /// The inverse of [`Entry::reveal`].
    pub fn from_revealed(kind: Kind, name: &str, bytes: &[u8]) -> Result<Self, Problems> {
        let mut problems = RefCell::new(Problems::default());
        let section = Path::Root.key(kind.key());
        let path = section.key(name);
        let text = String::from_utf8_lossy(bytes);
        let entry = match syntax::parse(&text, &path, problems.get_mut()) {
            Ok(node) => Field { node: &node, path, problems: &problems }
                .table(|keys| Self::read(kind, keys)),
            Err(problem) => {
                problems.get_mut().add(path, problem);
                None
            }
        };
        let problems = problems.into_inner();
        entry.filter(|_| problems.is_empty()).ok_or(problems)
    }
}
