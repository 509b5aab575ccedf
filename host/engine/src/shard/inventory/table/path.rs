//! The way from a row to a cell of another column.

use std::borrow::Cow;
use std::rc::Rc;

use trapline_config::{IndexLabel, JoinPath, ReadRule};
use trapline_mib::Place;
use trapline_model::Oid;
use trapline_model::oid::{Subtree, arcs_of};

use super::Lookups;
use super::index::Parts;
use crate::shard::inventory::column::{Cell, Column, ColumnSpec, encode};
use crate::shard::inventory::names::Names;
use crate::shard::values::Rules;

pub struct Row<'a> {
    pub index: &'a [u8],
    pub identity: &'a [u8],
    pub parts: Option<&'a Parts>,
}

impl<'a> Row<'a> {
    pub fn at(index: &'a [u8]) -> Self {
        Self { index, identity: index, parts: None }
    }
}

pub struct Path {
    start: Start,
    via: Vec<Source>,
    source: Source,
}

/// The index into the first column.
enum Start {
    Row,
    Parts(Vec<u8>),
    /// Positions among the index labels.
    Labels(Vec<usize>),
    Fixed(Box<[u8]>),
}

/// A position in the table's columns and, for a scalar, the index that serves every row.
struct Source(usize, Option<Box<[u8]>>);

impl Source {
    #[inline(always)]
    fn cell<'a>(&self, index: &[u8], lookups: &'a Lookups) -> Option<Cell<'a>> {
        lookups.get(self.0)?.as_ref()?.get(self.1.as_deref().unwrap_or(index))
    }
}

impl Path {
    #[inline(always)]
    pub fn cell<'a>(&self, row: &Row<'_>, lookups: &'a Lookups) -> Option<Cell<'a>> {
        match self.start {
            Start::Row if self.via.is_empty() => self.source.cell(row.identity, lookups),
            _ => self.follow(row, lookups),
        }
    }

    fn follow<'a>(&self, row: &Row<'_>, lookups: &'a Lookups) -> Option<Cell<'a>> {
        let number = |&part: &u8| arcs_of(row.index).nth(usize::from(part).checked_sub(1)?);
        let at = |key: Cow<'_, [u8]>| self.entrance().cell(&key, lookups);
        let mut cell = match &self.start {
            Start::Row => at(row.identity.into()),
            Start::Parts(parts) => at(encode(parts.iter().filter_map(number)).into()),
            Start::Labels(labels) => at(row.parts?.index_of(labels)?.into()),
            Start::Fixed(index) => at((**index).into()),
        }?;
        for step in self.steps().skip(1) {
            cell = step.cell(&cell.as_index()?, lookups)?;
        }
        Some(cell)
    }

    fn steps(&self) -> impl Iterator<Item = &Source> {
        self.via.iter().chain([&self.source])
    }

    fn entrance(&self) -> &Source {
        self.via.first().unwrap_or(&self.source)
    }

    /// The column that it begins with.
    pub fn first_column<'a>(&self, lookups: &'a Lookups) -> Option<&'a Column> {
        lookups.get(self.entrance().0)?.as_deref()
    }

    pub fn uses(&self, column: usize) -> bool {
        self.steps().any(|step| step.0 == column)
    }

    /// Whether it looks into that column with the row's own index.
    pub fn enters_by_row(&self, column: usize) -> bool {
        matches!(self.start, Start::Row) && !self.is_fixed() && self.entrance().0 == column
    }

    /// Whether it leads every row to the same cell.
    pub fn is_fixed(&self) -> bool {
        matches!(self.start, Start::Fixed(_)) || self.entrance().1.is_some()
    }

    pub fn goes_by_labels(&self) -> bool {
        matches!(self.start, Start::Labels(_))
    }
}

#[derive(PartialEq)]
struct Wanted {
    oid: Oid,
    /// In place of the monitor's rules.
    rule: Option<ReadRule>,
    is_scalar: bool,
    may_be_variable: bool,
}

/// Gives each column a position as it is first met.
pub struct PathBuilder<'a, 'n> {
    columns: Vec<Wanted>,
    index_labels: &'a [IndexLabel],
    names: &'a mut Names<'n>,
}

impl<'a, 'n> PathBuilder<'a, 'n> {
    pub fn new(index_labels: &'a [IndexLabel], names: &'a mut Names<'n>) -> Self {
        Self { columns: Vec::new(), index_labels, names }
    }

    /// Also gives the column's name. With `takes_first`, the OID may as well be a variable.
    pub fn path(
        &mut self,
        oid: &str,
        spec: &JoinPath,
        takes_first: bool,
    ) -> Option<(Path, Box<str>)> {
        let position = |by: &str| self.index_labels.iter().rposition(|part| &*part.label == by);
        let start = match &spec.index {
            Some(arcs) => Start::Fixed(encode(arcs.iter().copied()).into()),
            None if !spec.by.is_empty() => {
                Start::Labels(spec.by.iter().map(|by| position(by)).collect::<Option<_>>()?)
            }
            None if spec.parts.is_empty() => Start::Row,
            None => Start::Parts(spec.parts.clone()),
        };
        let via = spec.via.iter().map(|text| Some(self.source(text, None, false)?.0));
        let via: Vec<_> = via.collect::<Option<_>>()?;
        let takes_first = takes_first && via.is_empty();
        let (source, name) = self.source(oid, spec.read.as_ref(), takes_first)?;
        Some((Path { start, via, source }, name))
    }

    fn source(
        &mut self,
        text: &str,
        rule: Option<&ReadRule>,
        takes_first: bool,
    ) -> Option<(Source, Box<str>)> {
        let (subtree, place) = self.names.subtree(text)?;
        let object = self.names.variable(text)?;
        let ber = object.oid.ber();
        let base_len = match (object.base_len(), place) {
            _ if takes_first => subtree.root().ber().len(),
            (Some(base_len), Place::Scalar | Place::Instance) => base_len,
            (None, _) if object.oid.arcs().last() == Some(0) => ber.len() - 1,
            _ => ber.len(),
        };
        let wanted = Wanted {
            oid: Oid::from_ber(&ber[..base_len])?,
            rule: rule.cloned(),
            is_scalar: takes_first || ber[base_len..] == [0],
            may_be_variable: takes_first,
        };
        let position =
            self.columns.iter().position(|known| *known == wanted).unwrap_or_else(|| {
                self.columns.push(wanted);
                self.columns.len() - 1
            });
        let name = object.name().unwrap_or(object.dotted()).into();
        Some((Source(position, (base_len < ber.len()).then(|| ber[base_len..].into())), name))
    }

    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// `ignored` gives the numbers of the index that a column's cells are kept without.
    pub fn columns<'i>(
        &self,
        rules: &Rules,
        ignored: impl Fn(usize) -> &'i [u8],
    ) -> Vec<Rc<ColumnSpec>> {
        let spec = |(position, wanted): (usize, &Wanted)| {
            let subtree = Subtree::from(wanted.oid.clone());
            let own = wanted.rule.clone().map(|rule| [(subtree.clone(), rule)]);
            let rules = own.as_ref().map_or(rules, |own| own);
            let mut spec = ColumnSpec::new(subtree, rules, ignored(position));
            (spec.is_scalar, spec.may_be_variable) = (wanted.is_scalar, wanted.may_be_variable);
            Rc::new(spec)
        };
        self.columns.iter().enumerate().map(spec).collect()
    }
}
