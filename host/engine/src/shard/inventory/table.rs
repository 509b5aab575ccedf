//! What a row's index leads to: its labels, whether it is wanted, and its identity.

use std::borrow::Cow;
use std::net::IpAddr;
use std::rc::Rc;

use smallvec::SmallVec;
use trapline_config::{self as config, IndexLabel, IndexType, Tables};
use trapline_mib::Place;
use trapline_model::Oid;
use trapline_model::oid::{Subtree, arcs_of};
use wildmatch::WildMatchPattern;

use super::column::{Cell, Column, ColumnSpec, encode, without_parts};
use super::names::{Names, Root};
use crate::shard::values::{Object, Rules};

/// An agent's cells in each of a table's `columns`.
pub type Lookups = [Option<Rc<Column>>];

/// In order of their keys.
pub type RowLabels<'a> = SmallVec<[(&'a str, Cow<'a, str>); 6]>;

pub struct Table {
    /// Those that joins and conditions look into, each once.
    pub columns: Vec<Rc<ColumnSpec>>,
    /// The first so many are in conditions, and are read with every poll.
    pub live_columns: usize,
    /// In order of their labels.
    joins: Vec<Join>,
    /// The joins give all labels, each once, so they need no sorting.
    is_in_order: bool,
    conditions: Vec<Condition>,
    where_any: Vec<Vec<Condition>>,
    except: Vec<Vec<Condition>>,
    index_labels: Vec<IndexLabel>,
    ignored: Vec<u8>,
    /// Of the monitor's walk.
    roots: Vec<Subtree>,
}

/// A position in `columns` and, for a scalar, the index that serves every row.
struct Source(usize, Option<Box<[u8]>>);

struct Join {
    label: Box<str>,
    source: Source,
    via: Vec<Source>,
    parts: Vec<u8>,
}

struct Condition {
    source: Source,
    globs: Vec<Glob>,
    negated: bool,
}

/// The first two are what most are, and far quicker.
enum Glob {
    Any,
    Number(Box<str>),
    Pattern(WildMatchPattern<'*', '?'>),
}

impl Glob {
    fn new(text: &str) -> Self {
        match text {
            "*" => Self::Any,
            _ if text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Number(text.into()),
            _ => Self::Pattern(WildMatchPattern::new_case_insensitive(text)),
        }
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Number(digits) => **digits == *text,
            Self::Pattern(pattern) => pattern.matches(text),
        }
    }
}

/// Gives each column a position as it is first met.
struct Builder<'a, 'n> {
    columns: Vec<Oid>,
    names: &'a mut Names<'n>,
}

impl Builder<'_, '_> {
    fn conditions(&mut self, specs: &[config::Condition]) -> Vec<Condition> {
        let condition = |spec: &config::Condition| {
            let globs = spec.globs.iter().map(|glob| Glob::new(glob));
            let (source, _) = self.source(&spec.oid)?;
            Some(Condition { source, globs: globs.collect(), negated: spec.negated })
        };
        specs.iter().filter_map(condition).collect()
    }

    fn join(&mut self, spec: &config::Join) -> Option<Join> {
        let via: Option<_> = spec.via.iter().map(|text| Some(self.source(text)?.0)).collect();
        let (source, name) = self.source(&spec.oid)?;
        let label = spec.label.clone().unwrap_or(name);
        Some(Join { label, source, via: via?, parts: spec.parts.clone() })
    }

    /// Also gives the column's name.
    fn source(&mut self, text: &str) -> Option<(Source, Box<str>)> {
        let (_, place) = self.names.subtree(text)?;
        let object = self.names.variable(text)?;
        let ber = object.oid.ber();
        let base_len = match (object.base_len(), place) {
            (Some(base_len), Place::Scalar | Place::Instance) => base_len,
            (None, _) if object.oid.arcs().last() == Some(0) => ber.len() - 1,
            _ => ber.len(),
        };
        let column = Oid::from_ber(&ber[..base_len])?;
        let position =
            self.columns.iter().position(|known| *known == column).unwrap_or_else(|| {
                self.columns.push(column);
                self.columns.len() - 1
            });
        let name = object.name().unwrap_or(object.dotted()).into();
        Some((Source(position, (base_len < ber.len()).then(|| ber[base_len..].into())), name))
    }
}

/// Where the last number of an encoded OID begins.
pub fn last_arc(ber: &[u8]) -> usize {
    let before = &ber[..ber.len().saturating_sub(1)];
    before.iter().rposition(|&byte| byte < 0x80).map_or(0, |end| end + 1)
}

impl Table {
    pub fn new(spec: &Tables, walk: &[Root], rules: &Rules, names: &mut Names<'_>) -> Option<Self> {
        let mut builder = Builder { columns: Vec::new(), names };
        let mut table = Self {
            conditions: builder.conditions(&spec.conditions),
            where_any: spec.where_any.iter().map(|one| builder.conditions(one)).collect(),
            except: spec.except.iter().map(|one| builder.conditions(one)).collect(),
            live_columns: builder.columns.len(),
            joins: spec.label_with.iter().filter_map(|join| builder.join(join)).collect(),
            index_labels: spec.index_labels.clone(),
            ignored: spec.ignore_index.clone(),
            roots: walk.iter().map(|root| root.subtree.clone()).collect(),
            columns: Vec::new(),
            is_in_order: false,
        };
        table.joins.sort_by(|a, b| a.label.cmp(&b.label));
        table.is_in_order =
            table.index_labels.is_empty() && table.joins.is_sorted_by(|a, b| a.label < b.label);
        for (position, oid) in builder.columns.into_iter().enumerate() {
            let ignored = if table.shares_index(position) { &table.ignored[..] } else { &[] };
            table.columns.push(Rc::new(ColumnSpec::new(oid.into(), rules, ignored)));
        }
        (table.columns.len() + table.index_labels.len() + table.ignored.len() > 0).then_some(table)
    }

    /// Whether a column has the rows' own index. The others are reached by `parts` or `via`.
    fn shares_index(&self, column: usize) -> bool {
        let direct = self.joins.iter().filter(|join| join.parts.is_empty());
        let direct = direct.map(|join| join.via.first().unwrap_or(&join.source));
        let alternatives = self.where_any.iter().chain(&self.except).flatten();
        let conditions = self.conditions.iter().chain(alternatives).map(|one| &one.source);
        direct.chain(conditions).any(|source| source.0 == column && source.1.is_none())
    }

    /// Whether a label depends on that column.
    pub fn gives_labels(&self, column: usize) -> bool {
        let mut sources = self.joins.iter().flat_map(|join| join.via.iter().chain([&join.source]));
        sources.any(|source| source.0 == column)
    }

    pub fn ignores_index(&self) -> bool {
        !self.ignored.is_empty()
    }

    /// The column and the index of an OID. With no MIB to say, the index follows a column that stands
    /// beside one of ours, or else the root of the walk, or else it is the last number.
    #[inline(always)]
    pub fn split<'a>(&self, object: &'a Object) -> (&'a [u8], &'a [u8]) {
        let ber = object.oid.ber();
        ber.split_at(object.base_len().unwrap_or_else(|| self.guess_index_start(ber)))
    }

    fn guess_index_start(&self, ber: &[u8]) -> usize {
        let beside = || {
            let columns = self.columns.iter().map(|column| column.subtree.root().ber());
            let mut entries = columns.map(|column| &column[..last_arc(column)]);
            let entry = entries.find(|entry| ber.starts_with(entry))?;
            Some(entry.len() + ber[entry.len()..].iter().position(|&byte| byte < 0x80)? + 1)
        };
        let below_root = || {
            let root = self.roots.iter().find(|root| root.contains(ber))?;
            Some(root.root().ber().len()).filter(|&length| length < ber.len())
        };
        beside().or_else(below_root).unwrap_or_else(|| last_arc(ber)).min(ber.len())
    }

    /// An index without the numbers that are to be ignored.
    #[inline]
    pub fn identity<'a>(&self, index: &'a [u8]) -> Cow<'a, [u8]> {
        without_parts(index, &self.ignored)
    }

    /// A row that has no value in a condition's column matches no glob.
    pub fn keeps(&self, index: &[u8], lookups: &Lookups) -> bool {
        if self.live_columns == 0 {
            return true;
        }
        let index = self.identity(index);
        let holds = |Condition { source, globs, negated }: &Condition| {
            let matches = |text: &str| globs.iter().any(|glob| glob.matches(text));
            let is_match = |cell: Cell<'_>| {
                matches(cell.text) || (!cell.display.is_empty() && matches(cell.display))
            };
            source.cell(&index, lookups).is_some_and(is_match) != *negated
        };
        let all_hold = |conditions: &Vec<Condition>| conditions.iter().all(holds);
        all_hold(&self.conditions)
            && (self.where_any.is_empty() || self.where_any.iter().any(all_hold))
            && !self.except.iter().any(all_hold)
    }

    /// Also says whether every join found its cell.
    pub fn labels<'a>(&'a self, index: &[u8], lookups: &'a Lookups) -> (RowLabels<'a>, bool) {
        let (identity, mut labels) = (self.identity(index), RowLabels::new());
        for join in &self.joins {
            let cell = match (&join.parts[..], &join.via[..]) {
                ([], []) => join.source.cell(&identity, lookups),
                _ => join.follow(index, &identity, lookups),
            };
            if let Some(cell) = cell {
                labels.push((&join.label, cell.label().into()));
            }
        }
        let complete = labels.len() == self.joins.len();
        if self.is_in_order {
            return (labels, complete);
        }
        let arcs: Vec<u32> = arcs_of(index).collect();
        let mut rest = &arcs[..];
        for (position, IndexLabel { label, kind }) in self.index_labels.iter().enumerate() {
            let Some(text) = take_part(&mut rest, *kind, position + 1 == self.index_labels.len())
            else {
                break;
            };
            labels.extend((&**label != "_").then(|| (&**label, text.into())));
        }
        if !labels.is_sorted_by(|a, b| a.0 < b.0) {
            // Of two with one key, the later stands.
            labels.reverse();
            labels.sort_by_key(|label| label.0);
            labels.dedup_by_key(|label| label.0);
        }
        (labels, complete)
    }
}

impl Join {
    /// Its cell, by `parts` and `via`.
    fn follow<'a>(&self, index: &[u8], identity: &[u8], lookups: &'a Lookups) -> Option<Cell<'a>> {
        let part = |&part: &u8| arcs_of(index).nth(usize::from(part).checked_sub(1)?);
        let mut key = match &self.parts[..] {
            [] => identity.to_vec(),
            parts => encode(parts.iter().filter_map(part)),
        };
        for step in &self.via {
            key = step.cell(&key, lookups)?.as_index()?;
        }
        self.source.cell(&key, lookups)
    }
}

impl Source {
    #[inline]
    fn cell<'a>(&self, index: &[u8], lookups: &'a Lookups) -> Option<Cell<'a>> {
        lookups.get(self.0)?.as_ref()?.get(self.1.as_deref().unwrap_or(index))
    }
}

/// Takes one part off the front of an index.
fn take_part(arcs: &mut &[u32], kind: IndexType, is_last: bool) -> Option<String> {
    let (first, left) = (*arcs.first()? as usize, arcs.len());
    let (skip, count) = match kind {
        IndexType::Number => return arcs.split_off_first().map(u32::to_string),
        // A last part that is just long enough has no count, whatever it begins with.
        IndexType::Ip if is_last && matches!(left, 4 | 16) => (0, left),
        IndexType::Ip if matches!(first, 4 | 16) && left > first => (1, first),
        IndexType::Ip => (0, 4),
        IndexType::Mac => (usize::from(is_last && left == 7), 6),
        IndexType::Text => (1, first),
        IndexType::ImpliedText => (0, left),
    };
    let part = arcs.split_off(..count.checked_add(skip)?)?;
    let bytes: Vec<u8> =
        part[skip..].iter().map(|&arc| arc.try_into().ok()).collect::<Option<_>>()?;
    Some(match kind {
        IndexType::Ip => {
            let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?.to_string()
        }
        IndexType::Mac => {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
        }
        _ => String::from_utf8_lossy(&bytes).trim_end_matches('\0').into(),
    })
}
