//! A label that comes from another column.

use std::cell::RefCell;
use std::rc::Rc;

use trapline_config::{self as config, ReadAs};

use super::Lookups;
use super::condition::Condition;
use super::path::{Path, PathBuilder, Row};
use crate::shard::inventory::column::Column;

pub struct Join {
    pub label: Box<str>,
    path: Path,
    first: Option<Box<FirstRow>>,
    keeps_spaces: bool,
}

/// The key `first`.
struct FirstRow {
    conditions: Vec<Condition>,
    /// Kept, since each row asks again.
    latest: RefCell<Search>,
}

#[derive(Default)]
struct Search {
    searched: Vec<Option<Rc<Column>>>,
    /// The row's index.
    found: Option<Vec<u8>>,
}

impl Join {
    pub fn new(spec: &config::Join, builder: &mut PathBuilder<'_, '_>) -> Option<Self> {
        let (path, name) = builder.path(&spec.oid, &spec.path, spec.first.is_some())?;
        let first = spec.first.as_ref().map(|conditions| FirstRow {
            conditions: conditions.iter().filter_map(|one| Condition::new(one, builder)).collect(),
            latest: RefCell::default(),
        });
        let read_as = spec.path.read.as_ref().and_then(|rule| rule.read_as);
        Some(Self {
            label: spec.label.clone().unwrap_or(name),
            path,
            first: first.map(Box::new),
            keeps_spaces: read_as == Some(ReadAs::ExactText),
        })
    }

    /// Its path, unless that is taken from another row.
    pub fn path_from_row(&self) -> Option<&Path> {
        Some(&self.path).filter(|path| self.first.is_none() && !path.is_fixed())
    }

    pub fn uses(&self, column: usize) -> bool {
        let mut conditions = self.first.iter().flat_map(|first| &first.conditions);
        self.path.uses(column) || conditions.any(|one| one.path.uses(column))
    }

    /// None if there is no cell. The text may be empty.
    #[inline]
    pub fn text<'a>(&self, row: &Row<'_>, lookups: &'a Lookups) -> Option<&'a str> {
        match &self.first {
            None => self.text_in(row, lookups),
            Some(first) => self.text_in_first(first, lookups),
        }
    }

    #[inline]
    fn text_in<'a>(&self, row: &Row<'_>, lookups: &'a Lookups) -> Option<&'a str> {
        let text = self.path.cell(row, lookups)?.label();
        Some(if self.keeps_spaces { text } else { text.trim_ascii() })
    }

    fn text_in_first<'a>(&self, first: &FirstRow, lookups: &'a Lookups) -> Option<&'a str> {
        let Search { searched, found } = &mut *first.latest.borrow_mut();
        let address = |column: &Option<Rc<Column>>| column.as_ref().map(Rc::as_ptr);
        if !searched.iter().map(address).eq(lookups.iter().map(address)) {
            *found = self.path.first_column(lookups)?.indexes().find(|index| {
                let row = Row::at(index);
                first.conditions.iter().all(|one| one.holds(&row, lookups))
                    && self.text_in(&row, lookups).is_some_and(|text| !text.is_empty())
            });
            *searched = lookups.to_vec();
        }
        self.text_in(&Row::at(found.as_ref()?), lookups)
    }
}
