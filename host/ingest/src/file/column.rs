//! Datasets that grow by whole chunks, so that each chunk is compressed once.

use std::any::Any;
use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::hdf5::{CHUNK, Element, Hdf5};

/// What a dataset's attributes say of its numbers.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Plain,
    Units(&'a str),
    /// They are entries of the table at this path.
    Table(&'a str),
}

struct Column<T> {
    written: usize,
    /// Less than a chunk.
    pending: Vec<T>,
}

trait AnyColumn: Any + Send {
    fn flush(&mut self, hdf5: &Hdf5, path: &str) -> Result<()>;
}

impl<T: Element> AnyColumn for Column<T> {
    fn flush(&mut self, hdf5: &Hdf5, path: &str) -> Result<()> {
        hdf5.extend(path, self.written, &self.pending)?;
        self.written += self.pending.len();
        self.pending.clear();
        Ok(())
    }
}

pub struct Columns {
    pub hdf5: Hdf5,
    columns: BTreeMap<String, Box<dyn AnyColumn>>,
}

impl Columns {
    pub fn new(hdf5: Hdf5) -> Self {
        Self { hdf5, columns: BTreeMap::new() }
    }

    /// The first call for a path creates its dataset.
    pub fn append<T: Element>(
        &mut self,
        path: &str,
        meaning: Meaning<'_>,
        elements: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        self.append_slice(path, meaning, &Vec::from_iter(elements))
    }

    pub fn append_slice<T: Element>(
        &mut self,
        path: &str,
        meaning: Meaning<'_>,
        mut elements: &[T],
    ) -> Result<()> {
        if !self.columns.contains_key(path) {
            self.hdf5.add_dataset::<T>(path)?;
            match meaning {
                Meaning::Plain => {}
                Meaning::Units(units) => self.hdf5.label(path, "units", units)?,
                Meaning::Table(table) => self.hdf5.label(path, "table", table)?,
            }
            self.columns
                .insert(path.into(), Box::new(Column::<T> { written: 0, pending: Vec::new() }));
        }
        let column = self.columns.get_mut(path).map(|column| &mut **column as &mut dyn Any);
        let column: &mut Column<T> = column
            .and_then(|column| column.downcast_mut())
            .with_context(|| format!("{path} has changed its type"))?;
        loop {
            let (fitting, rest) =
                elements.split_at(elements.len().min(CHUNK - column.pending.len()));
            column.pending.extend_from_slice(fitting);
            elements = rest;
            if column.pending.len() < CHUNK {
                return Ok(());
            }
            column.flush(&self.hdf5, path)?;
        }
    }

    pub fn finish(mut self) -> Result<Hdf5> {
        self.columns.iter_mut().try_for_each(|(path, column)| column.flush(&self.hdf5, path))?;
        Ok(self.hdf5)
    }
}
