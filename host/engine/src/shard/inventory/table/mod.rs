//! What a row's index leads to: its labels, whether it is wanted, and its identity.

mod condition;
mod index;
mod join;
mod path;
mod template;

use std::borrow::Cow;
use std::rc::Rc;

use smallvec::SmallVec;
use trapline_config::{self as config, Tables, TemplateLabel};
use trapline_model::oid::Subtree;

use self::condition::Condition;
use self::index::{IndexLabels, Parts};
use self::join::Join;
use self::path::{Path, PathBuilder, Row};
use super::column::{Column, ColumnSpec, without_parts};
use super::names::{Names, Root};
use crate::shard::values::{Object, Rules, index_key};

/// An agent's cells in each of a table's `columns`.
pub type Lookups = [Option<Rc<Column>>];

/// In order of their keys.
pub type RowLabels<'a> = SmallVec<[(&'a str, Cow<'a, str>); 6]>;

pub struct Table {
    /// Those that joins and conditions look into, each once.
    pub columns: Vec<Rc<ColumnSpec>>,
    /// The first so many are in conditions or live joins, and are read with every poll.
    pub live_columns: usize,
    /// Metric outputs add the MIB's names for the parts of the index.
    pub takes_mib_labels: bool,
    /// In order of their labels.
    joins: Vec<Join>,
    /// The joins give all labels, each once, so they need no sorting.
    is_in_order: bool,
    conditions: Vec<Condition>,
    where_any: Vec<Vec<Condition>>,
    except: Vec<Vec<Condition>>,
    index_labels: IndexLabels,
    templates: Vec<TemplateLabel>,
    /// A join or a condition goes by index labels.
    goes_by_labels: bool,
    ignored: Vec<u8>,
    /// Of the monitor's walk.
    roots: Vec<Subtree>,
}

/// Where the last number of an encoded OID begins.
pub fn last_arc(ber: &[u8]) -> usize {
    let before = &ber[..ber.len().saturating_sub(1)];
    before.iter().rposition(|&byte| byte < 0x80).map_or(0, |end| end + 1)
}

impl Table {
    pub fn new(spec: &Tables, walk: &[Root], rules: &Rules, names: &mut Names<'_>) -> Option<Self> {
        let builder = &mut PathBuilder::new(&spec.index_labels, names);
        let mut all = |specs: &Vec<config::Condition>| {
            Vec::from_iter(specs.iter().filter_map(|spec| Condition::new(spec, builder)))
        };
        let conditions = all(&spec.conditions);
        let where_any = spec.where_any.iter().map(&mut all).collect();
        let except = spec.except.iter().map(&mut all).collect();
        let mut joins = Vec::from_iter(spec.label_with.iter().map(|_| None));
        let [live_columns, _] = [true, false].map(|live| {
            for (at, join) in spec.label_with.iter().enumerate().filter(|one| one.1.live == live) {
                joins[at] = Join::new(join, builder);
            }
            builder.column_count()
        });
        let mut table = Self {
            conditions,
            where_any,
            except,
            live_columns,
            // What is left of an index without its ignored parts is not what the MIB describes.
            takes_mib_labels: spec.mib_labels && spec.ignore_index.is_empty(),
            joins: joins.into_iter().flatten().collect(),
            index_labels: IndexLabels::new(spec),
            templates: spec.labels.clone(),
            ignored: spec.ignore_index.clone(),
            roots: walk.iter().map(|root| root.subtree.clone()).collect(),
            columns: Vec::new(),
            is_in_order: false,
            goes_by_labels: false,
        };
        table.joins.sort_by(|a, b| a.label.cmp(&b.label));
        let has_only_joins = spec.index_labels.is_empty() && spec.labels.is_empty();
        table.is_in_order = has_only_joins && table.joins.is_sorted_by(|a, b| a.label < b.label);
        let goes_by_labels = table.paths().any(Path::goes_by_labels);
        table.goes_by_labels = goes_by_labels;
        table.columns = builder.columns(rules, |column| {
            let shares_index = table.paths().any(|path| path.enters_by_row(column));
            if shares_index { &spec.ignore_index } else { &[] }
        });
        (!table.columns.is_empty() || !has_only_joins || !table.takes_mib_labels).then_some(table)
    }

    /// Those that may begin at a row.
    fn paths(&self) -> impl Iterator<Item = &Path> {
        let alternatives = self.where_any.iter().chain(&self.except).flatten();
        let conditions = self.conditions.iter().chain(alternatives).map(|one| &one.path);
        self.joins.iter().filter_map(Join::path_from_row).chain(conditions)
    }

    /// Whether a label depends on that column.
    pub fn gives_labels(&self, column: usize) -> bool {
        self.joins.iter().any(|join| join.uses(column))
    }

    #[inline]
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

    /// Stands for the index of an OID.
    #[inline(always)]
    pub fn row_key(&self, object: &Object) -> u64 {
        object.index_key.unwrap_or_else(|| index_key(self.split(object).1))
    }

    fn guess_index_start(&self, ber: &[u8]) -> usize {
        let beside = || {
            let columns = self.columns.iter().filter(|column| !column.is_scalar);
            let columns = columns.map(|column| column.subtree.root().ber());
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

    pub fn keeps(&self, index: &[u8], lookups: &Lookups) -> bool {
        if self.live_columns == 0 {
            return true;
        }
        let parts = self.goes_by_labels.then(|| self.index_labels.parts(index));
        let row = Row { index, identity: &self.identity(index), parts: parts.as_ref() };
        let all_hold = |all: &Vec<Condition>| all.iter().all(|one| one.holds(&row, lookups));
        all_hold(&self.conditions)
            && (self.where_any.is_empty() || self.where_any.iter().any(all_hold))
            && !self.except.iter().any(all_hold)
    }

    /// Also says whether every join that goes by the row has found its cell.
    pub fn labels<'a>(&'a self, index: &[u8], lookups: &'a Lookups) -> (RowLabels<'a>, bool) {
        let parts = (!self.index_labels.is_empty()).then(|| self.index_labels.parts(index));
        let identity = self.identity(index);
        let row = Row { index, identity: &identity, parts: parts.as_ref() };
        let (mut labels, mut complete) = (RowLabels::new(), true);
        for join in &self.joins {
            match join.text(&row, lookups) {
                Some("") => {}
                Some(text) => labels.push((&join.label, text.into())),
                None => complete &= join.path_from_row().is_none(),
            }
        }
        if !self.is_in_order {
            self.add_other_labels(&mut labels, parts, &identity);
        }
        (labels, complete)
    }

    fn add_other_labels<'a>(
        &'a self,
        labels: &mut RowLabels<'a>,
        parts: Option<Parts>,
        identity: &[u8],
    ) {
        labels.extend(parts.into_iter().flat_map(|parts| self.index_labels.labels(parts)));
        sort_by_key(labels);
        if self.templates.is_empty() && !self.goes_by_labels {
            return;
        }
        let made = self.templates.iter().filter_map(|TemplateLabel { key, templates }| {
            let text = templates.iter().find_map(|one| template::fill(one, labels, identity))?;
            Some((&**key, text))
        });
        let made = RowLabels::from_iter(made);
        labels.extend(made);
        labels.retain(|label| !label.0.starts_with('_'));
        sort_by_key(labels);
    }
}

/// Of two with one key, the later stands.
fn sort_by_key(labels: &mut RowLabels<'_>) {
    if !labels.is_sorted_by(|a, b| a.0 < b.0) {
        labels.reverse();
        labels.sort_by_key(|label| label.0);
        labels.dedup_by_key(|label| label.0);
    }
}
