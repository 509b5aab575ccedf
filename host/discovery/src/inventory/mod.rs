//! The agents that the rows of a CSV file stand for.

mod columns;
mod headings;
mod merging;
mod row;
mod secrets;
mod sheet;
#[cfg(test)]
mod tests;

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use trapline_config::{Agent, Document, Entry, Kind, Name, Problem, Problems, Quoted};

use self::columns::{Column, Columns};
use self::row::Reading;
use self::sheet::{SAMPLE_ROWS, Sheet};

/// The rest are counted.
const MAX_SKIPPED_LISTED: usize = 1_000;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// That of the rows that name none.
    pub credential: Option<&'a str>,
    /// That of the file; UTF-8 by default.
    pub charset: Option<&'a str>,
}

/// A row that has no address.
#[derive(Debug, PartialEq, Eq)]
pub struct Skipped {
    pub line: usize,
    pub name: Option<String>,
}

#[derive(Default)]
pub struct Inventory {
    /// With the line of each.
    agents: BTreeMap<Name, (usize, Arc<Agent>)>,
    columns: Vec<Column>,
    /// The first, by line. The host finds those that depend on its other entries.
    faults: Vec<(usize, String)>,
    faults_omitted: usize,
    /// The headings of the columns that were not read, or not in every row.
    pub secrets: Vec<String>,
    pub skipped: Vec<Skipped>,
    pub skipped_omitted: usize,
}

impl Inventory {
    pub fn read(file: &[u8], Options { credential, charset }: Options) -> Result<Self> {
        let sheet = Sheet::read(file, charset)?;
        let (header, sample) = (&sheet.header, Vec::from_iter(sheet.rows().take(SAMPLE_ROWS)));
        ensure!(!sample.is_empty(), "there is no row below the header on line {}", header.line);
        let columns =
            Columns::read(&header.cells, &sample).context(format!("line {}", header.line))?;
        let is_secret = |at: &usize| columns.meanings[*at] == Column::Secret;
        let mut secrets = BTreeSet::from_iter((0..header.cells.len()).filter(is_secret));
        ensure!(
            credential.is_some() || columns.meanings.contains(&Column::Key("credential")),
            "there is no `credential` column; add one, or name one for all rows (--credential){}",
            if secrets.is_empty() { "" } else { ". Secrets are not read from an inventory" }
        );

        let mut inventory = Self::default();
        for row in sheet.rows() {
            match row::read(&columns, &row, credential, |at| _ = secrets.insert(at)) {
                Ok(Reading::Agent(name, agent)) => inventory.add(row.line, name, agent),
                Ok(Reading::NoAddress(name)) => inventory.skip(Skipped { line: row.line, name }),
                Err(fault) => inventory.refuse(row.line, fault),
            }
        }
        ensure!(!inventory.agents.is_empty() || !inventory.is_sound(), "no row has an address");
        inventory.secrets = secrets.into_iter().map(|at| header.cells[at].clone()).collect();
        inventory.columns = columns.meanings;
        Ok(inventory)
    }

    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }

    /// Those of the rows that could be read, in order of name.
    pub fn agents(&self) -> impl Iterator<Item = (&Name, Entry)> {
        self.agents.iter().map(|(name, (_, agent))| (name, Entry::Agent(agent.clone())))
    }

    /// A stored agent keeps the labels and settings that the file has no column for.
    pub fn document(&self, stored: &BTreeMap<Name, Arc<Agent>>) -> Document {
        Document::of(self.agents.iter().map(|(name, (_, row))| {
            let merged = stored.get(name).map(|old| merging::merge(&self.columns, row, old).into());
            (Kind::Agents, name.clone(), Some(Entry::Agent(merged.unwrap_or_else(|| row.clone()))))
        }))
    }

    /// Its own faults and those of its document, in order of their lines.
    pub fn faults_with(&self, others: &Problems) -> Problems {
        let ends = |path: &str| Vec::from_iter(path.match_indices('.').map(|(end, _)| end));
        let paths = others.listed().iter().map(|fault| &*fault.path);
        let starts = paths.flat_map(|path| ends(path).into_iter().map(|end| &path[..end]));
        let mut lines: HashMap<_, _> = starts.map(|start| (start, None)).collect();
        if !lines.is_empty() {
            for (name, (line, _)) in &self.agents {
                if let Some(slot) = lines.get_mut(&*Kind::Agents.path(name).to_string()) {
                    *slot = Some(*line);
                }
            }
        }
        let mut faults = self.faults.clone();
        for fault @ Problem { path, message } in others.listed() {
            let placed = |end: usize| Some(((*lines.get(&path[..end])?)?, &path[end + 1..]));
            faults.push(match ends(path).into_iter().find_map(placed) {
                Some((line, key)) => (line, format!("{key}: {message}")),
                None => (0, fault.to_string()),
            });
        }
        faults.sort_by_key(|(line, _)| *line);
        let mut problems = Problems::default();
        for (line, fault) in faults {
            problems.add(if line == 0 { String::new() } else { format!("line {line}") }, fault);
        }
        problems.omit(self.faults_omitted + others.omitted());
        problems
    }

    fn add(&mut self, line: usize, name: Name, agent: Agent) {
        match self.agents.entry(name) {
            Slot::Vacant(slot) => _ = slot.insert((line, Arc::new(agent))),
            Slot::Occupied(same) if *same.get().1 == agent => {}
            Slot::Occupied(other) => {
                let (name, first) = (Quoted(other.key()), other.get().0);
                let fault = format!("the name {name} is also on line {first}");
                self.refuse(line, fault);
            }
        }
    }

    fn skip(&mut self, row: Skipped) {
        match self.skipped.len() {
            ..MAX_SKIPPED_LISTED => self.skipped.push(row),
            _ => self.skipped_omitted += 1,
        }
    }

    fn refuse(&mut self, line: usize, fault: String) {
        match self.faults.len() {
            ..Problems::MAX_LISTED => self.faults.push((line, fault)),
            _ => self.faults_omitted += 1,
        }
    }
}
