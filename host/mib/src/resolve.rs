//! The way from what a person types to numbers.

use std::cmp::Ordering;

use trapline_model::Oid;
use trapline_model::oid::{MAX_ARCS, OidError};

use crate::builtin::SUPERSEDED;
use crate::node::{Kind, Node, dotted};
use crate::tree::Mibs;

const MAX_TEXT_BYTES: usize = 2048;
const MAX_CHOICES: usize = 5;
/// A name that takes more edits than this, or than a third of its letters, is not suggested.
const MAX_EDITS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// A valid OID, or a single arc from 0 to 2.
    pub arcs: Vec<u32>,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Scalar,
    Column,
    /// A scalar or column with a suffix.
    Instance,
    Notification,
    /// Any other point at or above something known, tables and rows included.
    Branch,
    Unknown,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResolveError {
    #[error("an OID is numbers or a name, such as 1.3.6.1.2.1.1.3.0 or IF-MIB::ifName.3")]
    Syntax,
    #[error(transparent)]
    Numbers(#[from] OidError),
    #[error("unknown name {name}; {}add the MIB that defines it", suggest(.nearest))]
    UnknownName { name: String, nearest: Option<String> },
    #[error("unknown module {module}; {}add that MIB", suggest(.nearest))]
    UnknownModule { module: String, nearest: Option<String> },
    #[error("{name} has no OID, as {module} needs {needs}; add that MIB")]
    MissingImport { name: String, module: String, needs: String },
    #[error("{name} is ambiguous: write {}", .choices.join(" or "))]
    Ambiguous { name: String, choices: Vec<String> },
    #[error("{name} is not directly below {parent}")]
    NotBelow { name: String, parent: String },
}

fn suggest(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or_else(String::new, |name| format!("did you mean {name}? If not, "))
}

enum Step<'a> {
    Number(u32),
    Name(&'a str),
    /// In double quotes it gets its length in front, unless the MIB says otherwise; in single
    /// quotes it never does.
    Text {
        text: &'a str,
        counted: bool,
    },
}

impl Mibs {
    /// Reads numbers, `MODULE::name` or a bare name, each with any further numbers, names of
    /// children or quoted strings after dots.
    pub fn resolve(&self, text: &str) -> Result<Resolved, ResolveError> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(OidError::Length.into());
        }
        let text = text.trim();
        let (module, path) = match text.split_once("::") {
            Some((module, path)) if is_name(module) => (Some(module), path),
            _ => (None, text.strip_prefix('.').unwrap_or(text)),
        };
        let mut arcs = Vec::new();
        let steps = steps(path)?;
        for (position, step) in steps.iter().enumerate() {
            match (step, position) {
                (Step::Name(name), 0) => arcs.extend(&self.find(module, name)?.arcs),
                (Step::Name(name), _) => arcs = self.child(&arcs, name)?.arcs.to_vec(),
                (Step::Number(arc), _) if position > 0 || module.is_none() => arcs.push(*arc),
                (Step::Text { text, counted }, 1..) => {
                    let last = position + 1 == steps.len();
                    if *counted && self.wants_length(&arcs, text.len(), last) {
                        arcs.push(text.len() as u32);
                    }
                    arcs.extend(text.bytes().map(u32::from));
                }
                _ => return Err(ResolveError::Syntax),
            }
        }
        match arcs[..] {
            [0..=2] => {}
            [_] => return Err(OidError::Root.into()),
            _ => drop(Oid::from_arcs(&arcs)?),
        }
        Ok(Resolved { place: self.place(&arcs), arcs })
    }

    fn place(&self, arcs: &[u32]) -> Place {
        if let Some(node) = self.object(arcs) {
            return match node.kind {
                Kind::Notification => Place::Notification,
                _ if node.arcs.len() < arcs.len() => Place::Instance,
                Kind::Column => Place::Column,
                _ => Place::Scalar,
            };
        }
        let next = self.nodes.get(self.nodes.partition_point(|node| *node.arcs < *arcs));
        let known = next.is_some_and(|node| node.arcs.starts_with(arcs));
        if known { Place::Branch } else { Place::Unknown }
    }

    /// Not where the string ends an index whose last part is IMPLIED or of that fixed size.
    fn wants_length(&self, arcs: &[u32], length: usize, last: bool) -> bool {
        let part = self.object(arcs).and_then(|node| node.index.as_ref()?.last());
        let bare = part.is_some_and(|part| {
            part.implied || part.syntax.as_ref().is_some_and(|syntax| syntax.size() == Some(length))
        });
        !(last && bare)
    }

    fn find(&self, module: Option<&str>, name: &str) -> Result<&Node, ResolveError> {
        let within = |node: &&Node| module.is_none_or(|m| node.module.eq_ignore_ascii_case(m));
        let mut found: Vec<&Node> = self.named(name).filter(within).collect();
        let superseded = |m: &str| SUPERSEDED.iter().any(|old| old.eq_ignore_ascii_case(m));
        if found.is_empty() && module.is_some_and(superseded) {
            // Their names have moved to newer standard modules.
            let vendors = |node: &Node| matches!(*node.arcs, [1, 3, 6, 1, 4, 1, _, ..]);
            found.extend(self.named(name).filter(|node| !vendors(node)));
        }
        choose(name, module.is_none(), found)?.ok_or_else(|| self.unknown(module, name))
    }

    fn child(&self, arcs: &[u32], name: &str) -> Result<&Node, ResolveError> {
        let is_child = |node: &&Node| node.arcs.split_last().is_some_and(|(_, up)| up == arcs);
        choose(name, true, self.named(name).filter(is_child).collect())?.ok_or_else(|| {
            match self.named(name).next() {
                Some(_) => ResolveError::NotBelow { name: name.into(), parent: dotted(arcs) },
                None => self.unknown(None, name),
            }
        })
    }

    /// The nodes of this name in any letter case, in order of their OIDs.
    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = &Node> {
        let node = |at: &u32| &self.nodes[*at as usize];
        let start = self.by_name.partition_point(|at| compare_names(&node(at).name, name).is_lt());
        let from_there = self.by_name[start..].iter().map(node);
        from_there.take_while(|node| node.name.eq_ignore_ascii_case(name))
    }

    fn unknown(&self, module: Option<&str>, name: &str) -> ResolveError {
        let nearest_name = |name: &str| {
            let best = nearest(name, self.nodes.iter().map(|node| (&*node.name, node)))?;
            Some(format!("{}::{}", best.module, best.name))
        };
        let Some(module) = module else {
            return ResolveError::UnknownName { name: name.into(), nearest: nearest_name(name) };
        };
        let report = self.modules().iter().find(|r| r.module.eq_ignore_ascii_case(module));
        let missing = report.and_then(|r| r.missing_imports.iter().find(|i| !i.built_in));
        let has_names = self.nodes.iter().any(|node| node.module.eq_ignore_ascii_case(module));
        let (qualified, module) = (format!("{module}::{name}"), module.to_owned());
        match (missing, nearest_name(name)) {
            (Some(import), nearest) if !has_names || nearest.is_none() => {
                ResolveError::MissingImport {
                    name: qualified,
                    module,
                    needs: import.module.clone(),
                }
            }
            (_, nearest) if has_names || report.is_some() => {
                ResolveError::UnknownName { name: qualified, nearest }
            }
            _ => {
                let mut modules: Vec<&str> = self.nodes.iter().map(|node| &*node.module).collect();
                modules.sort_unstable();
                modules.dedup();
                let nearest = match self.named(name).last() {
                    Some(node) => Some(format!("{}::{}", node.module, node.name)),
                    None => nearest(&module, modules.into_iter().map(|m| (m, m))).map(Into::into),
                };
                ResolveError::UnknownModule { module, nearest }
            }
        }
    }
}

/// The one OID among these nodes. Those in the very letter case that was typed come first, and then
/// the standard one, if no module was named.
fn choose<'a>(
    name: &str,
    is_bare: bool,
    mut nodes: Vec<&'a Node>,
) -> Result<Option<&'a Node>, ResolveError> {
    if nodes.iter().any(|node| *node.name == *name) {
        nodes.retain(|node| *node.name == *name);
    }
    let mut distinct: Vec<&Node> = nodes.iter().rev().copied().collect();
    distinct.dedup_by(|a, b| a.arcs == b.arcs);
    if distinct.len() < 2 {
        return Ok(distinct.pop());
    }
    if let Some(standard) = nodes.iter().rfind(|node| is_bare && node.is_standard) {
        return Ok(Some(standard));
    }
    let choice = |node: &&Node| {
        let is_double = |other: &&Node| {
            (&other.module, &other.name) == (&node.module, &node.name) && other.arcs != node.arcs
        };
        match nodes.iter().any(is_double) {
            true => dotted(&node.arcs),
            false => format!("{}::{} ({})", node.module, node.name, dotted(&node.arcs)),
        }
    };
    let choices = distinct.iter().rev().take(MAX_CHOICES).map(choice).collect();
    Err(ResolveError::Ambiguous { name: name.into(), choices })
}

fn nearest<'a, T>(typed: &str, known: impl Iterator<Item = (&'a str, T)>) -> Option<T> {
    let typed = typed.to_ascii_lowercase();
    let max_edits = typed.len().div_ceil(3).min(MAX_EDITS);
    known
        .filter(|(name, _)| name.len().abs_diff(typed.len()) <= max_edits)
        .map(|(name, item)| (strsim::osa_distance(&typed, &name.to_ascii_lowercase()), item))
        .filter(|(edits, _)| *edits <= max_edits)
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, item)| item)
}

fn steps(mut path: &str) -> Result<Vec<Step<'_>>, ResolveError> {
    let mut steps = Vec::new();
    while steps.len() < MAX_ARCS {
        let (step, rest) = match path.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                let (text, rest) = path[1..].split_once(quote).ok_or(ResolveError::Syntax)?;
                (Step::Text { text, counted: quote == '"' }, rest)
            }
            _ => {
                let (word, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
                if !is_name(word) {
                    return Err(ResolveError::Syntax);
                } else if word.contains(|c: char| c.is_ascii_alphabetic()) {
                    (Step::Name(word), rest)
                } else {
                    (Step::Number(word.parse().map_err(|_| OidError::Syntax)?), rest)
                }
            }
        };
        steps.push(step);
        if rest.is_empty() {
            return Ok(steps);
        }
        path = rest.strip_prefix('.').ok_or(ResolveError::Syntax)?;
    }
    Err(OidError::Length.into())
}

/// Only such words reach an error message, so none can carry a control character.
fn is_name(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
}

fn compare_names(left: &str, right: &str) -> Ordering {
    let lower = |byte: u8| byte.to_ascii_lowercase();
    left.bytes().map(lower).cmp(right.bytes().map(lower))
}
