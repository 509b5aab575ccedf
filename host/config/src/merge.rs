//! Several documents as one, with the secrets that they refer to filled in.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::config::Entry;
use crate::declare::{Field, unknown_key};
use crate::kind::Kind;
use crate::problems::{Path, Problem, Problems};
use crate::secret_reference::{SecretReference, UNREAD};
use crate::syntax::{self, Node, Origin, write_toml_entry};

type ReadSecret<'a> = dyn FnMut(SecretReference) -> Result<String, String> + 'a;

/// Entries stay as they are written, for the collector to judge. It has no `Debug`, since it holds
/// secrets.
#[derive(Default)]
pub struct Merge {
    files: Vec<String>,
    /// The position of the first file of the latest layer.
    layer_start: usize,
    /// The position of its file, and its TOML.
    entries: BTreeMap<(Kind, String), (usize, String)>,
    has_content: bool,
}

/// What [`Merge::add`] found in a file.
pub struct Added {
    /// It has only spaces and comments.
    pub is_blank: bool,
}

impl Merge {
    /// From here on, an entry replaces one of its name. Within a layer, such as a folder, a name
    /// may be given only once.
    pub fn begin_layer(&mut self) {
        self.layer_start = self.files.len();
    }

    pub fn add(
        &mut self,
        file: &str,
        bytes: &[u8],
        read_secret: &mut ReadSecret,
    ) -> Result<Added, Problems> {
        let unreadable = |fault: Problem| Problems::one(fault.path, fault.message);
        let (text, mut problems) =
            (syntax::decode(bytes).map_err(unreadable)?, Problems::default());
        let root = syntax::parse(&text, &Path::Root, &mut problems).map_err(unreadable)?;
        let is_blank = root == Node::Table(Vec::new(), Origin::Implied);
        let added = Added { is_blank };
        self.has_content |= !is_blank;
        self.files.push(file.into());
        let Node::Table(sections, _) = root else { return Ok(added) };
        for (key, section) in sections {
            let path = Path::Root.key(&key);
            match (Kind::ALL.iter().find(|kind| kind.key() == key), section) {
                (None, _) => problems.add(path, unknown_key(&key, &Kind::keys(), false)),
                (Some(_), Node::Null) => {}
                (Some(&kind), Node::Table(entries, _)) => {
                    for (name, mut node) in entries {
                        let path = path.key(&name);
                        let places = secret_places(kind, &node, path);
                        fill_in(&mut node, &path, &places, read_secret, &mut problems);
                        if let Err(fault) = self.put(kind, &name, &node) {
                            problems.add(path, fault);
                        }
                    }
                }
                (Some(kind), _) => problems.add(path, kind.not_a_section()),
            }
        }
        if problems.is_empty() { Ok(added) } else { Err(problems) }
    }

    fn put(&mut self, kind: Kind, name: &str, node: &Node) -> Result<(), String> {
        let Node::Table(keys, _) = node else {
            return Err(format!("must be a table, not {}", node.type_name()));
        };
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = write_toml_entry(&mut text, kind.key(), name, keys);
        match self.entries.insert((kind, name.into()), (self.files.len() - 1, text)) {
            Some((other, _)) if other >= self.layer_start => {
                Err(format!("is also in {}; keep one of the two", self.files[other]))
            }
            _ => Ok(()),
        }
    }

    /// Blank if all of the files were.
    pub fn document(&self) -> String {
        match self.entries.is_empty() && self.has_content {
            true => "{}".into(),
            false => self.entries.values().map(|(_, text)| &**text).collect(),
        }
    }

    /// The file that has the entry of a fault.
    pub fn file_of(&self, fault: &Problem) -> Option<&str> {
        let kind = fault.path.split_once('.')?.0.parse().ok()?;
        let of_kind = self.entries.range((kind, String::new())..);
        let (_, (file, _)) =
            of_kind.take_while(|(key, _)| key.0 == kind).find(|((_, name), _)| {
                // Most names are in the path as they are, which is quick to see.
                fault.path.contains(name.as_str())
                    && (fault.path.strip_prefix(&kind.path(name).to_string()))
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })?;
        Some(&self.files[*file])
    }
}

/// The paths at which the entry's own reader wants a secret, and finds a reference.
fn secret_places(kind: Kind, node: &Node, path: Path) -> Vec<String> {
    fn may_have_reference(node: &Node) -> bool {
        match node {
            Node::List(items) => items.iter().any(may_have_reference),
            Node::Table(table, _) => {
                SecretReference::of(node).is_some()
                    || table.iter().any(|(_, value)| may_have_reference(value))
            }
            _ => false,
        }
    }
    let problems = RefCell::new(Problems::default());
    if may_have_reference(node) {
        Field { node, path, problems: &problems }.table(|keys| Entry::read(kind, keys));
    }
    let problems = problems.into_inner();
    let unread = problems.listed().iter().filter(|fault| fault.message == UNREAD);
    unread.map(|fault| fault.path.clone()).collect()
}

/// Also takes JSON's nulls out, which TOML cannot write.
fn fill_in(
    node: &mut Node,
    path: &Path,
    places: &[String],
    read_secret: &mut ReadSecret,
    problems: &mut Problems,
) {
    let reference = SecretReference::of(node).filter(|_| places.contains(&path.to_string()));
    match (reference.map(&mut *read_secret), node) {
        (Some(Ok(secret)), node) => *node = Node::Text(secret.into()),
        (Some(Err(fault)), _) => problems.add(path, fault),
        (None, Node::Table(table, _)) => {
            table.retain(|(_, value)| *value != Node::Null);
            for (key, value) in table {
                fill_in(value, &path.key(key), places, read_secret, problems);
            }
        }
        (None, Node::List(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                fill_in(item, &path.index(index), places, read_secret, problems);
            }
        }
        (None, Node::Null) => problems.add(path, "must be a value, not null"),
        (None, _) => {}
    }
}
