//! Which table row a trap is about, and what polling knows of that row.

use std::cell::RefCell;
use std::fmt::Write;

use foldhash::HashMap;
use smallvec::SmallVec;
use trapline_config::{Join, OidText, Tables};
use trapline_mib::Mibs;
use trapline_model::batch::{Record, Varbind};
use trapline_model::message::below;
use trapline_model::oid::push_arc;
use trapline_model::{Batch, Oid, Value};

use super::AgentEntry;
use super::names::Names;
use super::table::Table;
use crate::shard::values::Rules;

/// The longest index that is kept of a varbind's value, in bytes.
const MAX_INDEX: usize = 256;

#[derive(Default)]
pub struct TrapRow {
    /// The varbind whose value is the index, dotted.
    key: Option<String>,
    /// The MIBs chose it, so it is an index, and text in it is not how the index is spelled.
    is_key_implied: bool,
    /// The tables that the key and the labels are in: the dotted OIDs of their rows.
    entries: Vec<String>,
    /// What the MIBs call the parts of the index.
    index_names: Vec<String>,
    /// By the name of a column, whether its table has that same index.
    columns_seen: RefCell<HashMap<Box<str>, bool>>,
    table: Option<Table>,
}

impl TrapRow {
    pub fn new(
        key: Option<&OidText>,
        joins: &[Join],
        rules: &Rules,
        names: &mut Names<'_>,
    ) -> Self {
        let tables = Tables { label_with: joins.into(), ..Tables::default() };
        let table = Table::new(&tables, &[], rules, names);
        let key = key.and_then(|text| Some(names.subtree(text)?.0.root().clone()));
        // A column that is reached through another has an index of its own.
        let direct = joins.iter().filter(|join| join.path.parts.is_empty());
        let direct = direct.map(|join| join.path.via.first().unwrap_or(&join.oid));
        let direct = direct.filter_map(|text| Some(names.subtree(text)?.0.root().clone()));
        let columns: Vec<Oid> = key.iter().cloned().chain(direct).collect();

        let mibs = &names.objects.mibs;
        let mut indexes = columns.iter().map(|column| mibs.lookup(column).index_names);
        let index_names = indexes.find(|names| !names.is_empty()).unwrap_or_default();
        let is_key_implied = key.is_none();
        let key = key.or_else(|| match &index_names[..] {
            [only] => Oid::from_arcs(&mibs.resolve(only).ok()?.arcs).ok(),
            _ => None,
        });
        let is_column = |oid: &&Oid| mibs.describe(oid).is_none() || is_in_table(mibs, oid);
        let entry = |column: &Oid| Some(column.to_string().rsplit_once('.')?.0.to_owned());
        let entries = columns.iter().chain(&key).filter(is_column).filter_map(entry).collect();
        let key = key.map(|oid| oid.to_string());
        Self { key, is_key_implied, entries, index_names, columns_seen: RefCell::default(), table }
    }

    /// Whether it has neither a key nor labels.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.key.is_none() && self.table.is_none()
    }

    /// Replaces `index` by the key's value, or else by the index of a varbind of a table that is
    /// indexed alike. With `may_guess`, any varbind will do after that.
    pub fn write_index(&self, trap: Record<'_>, mibs: &Mibs, may_guess: bool, index: &mut String) {
        index.clear();
        let is_key = |varbind: &Varbind<'_>| {
            self.key.as_ref().is_some_and(|key| below(varbind.oid, key).is_some())
        };
        match trap.varbinds().find(is_key).map(|varbind| varbind.value).unwrap_or_default() {
            Value::Integer(number) => index.push_str(itoa::Buffer::new().format(number)),
            Value::String(_) | Value::Bytes(_) if self.is_key_implied => {}
            value => _ = write!(index, "{value}"),
        }
        if index.is_empty() {
            let alike = trap.varbinds().find_map(|varbind| self.index_of(trap, varbind, mibs));
            let guess =
                || trap.varbinds().filter(|_| may_guess).find_map(|one| any_index(trap, one));
            index.push_str(alike.or_else(guess).unwrap_or_default());
        }
        index.truncate(index.floor_char_boundary(MAX_INDEX));
    }

    fn index_of<'a>(&self, trap: Record<'a>, varbind: Varbind<'a>, mibs: &Mibs) -> Option<&'a str> {
        let (name, index) = trap.name_and_index(varbind.object);
        let beside = |entry: &String| Some(below(varbind.oid, entry)?.split_once('.')?.1);
        let is_alike = || {
            let mut seen = self.columns_seen.borrow_mut();
            seen.get(name).copied().unwrap_or_else(|| {
                let names = varbind.oid.parse().map(|oid| mibs.lookup(&oid).index_names);
                *seen.entry(name.into()).or_insert(names.is_ok_and(|own| own == self.index_names))
            })
        };
        let by_mib = || Some(index).filter(|_| !name.is_empty() && !self.index_names.is_empty());
        let found =
            self.entries.iter().find_map(beside).or_else(|| by_mib().filter(|_| is_alike()));
        found.filter(|index| !index.is_empty())
    }

    /// Gives the last row of `rows` the labels of its agent and of the table row at `index`.
    /// `encoded` is scratch space.
    pub fn label(&self, rows: &mut Batch, agent: &AgentEntry, index: &str, encoded: &mut Vec<u8>) {
        let Some((table, known)) = self.table.as_ref().zip(agent.facts.of(None).tables()) else {
            return;
        };
        encoded.clear();
        if index
            .split('.')
            .try_for_each(|arc| arc.parse().map(|arc| push_arc(encoded, arc)))
            .is_err()
        {
            // A scalar labels it all the same.
            encoded.clear();
        }
        let lookups = table.columns.iter().map(|column| known.latest_column(column).cloned());
        let lookups: SmallVec<[_; 4]> = lookups.collect();
        let (labels, _) = table.labels(encoded, &lookups);
        if !labels.is_empty() {
            let labels = labels.iter().map(|(key, value)| (*key, &**value));
            let subject = rows.add_subject(&agent.name, agent.config.labels.overlaid(labels));
            rows.row_subjects.last_mut().into_iter().for_each(|own| *own = subject);
        }
    }
}

fn is_in_table(mibs: &Mibs, oid: &Oid) -> bool {
    !mibs.lookup(oid).index_names.is_empty()
}

/// With no MIB to say, it is the last number. A scalar has none.
fn any_index<'a>(trap: Record<'a>, varbind: Varbind<'a>) -> Option<&'a str> {
    let index = match trap.name_and_index(varbind.object) {
        ("", _) => varbind.oid.rsplit_once('.')?.1,
        (_, index) => index,
    };
    Some(index).filter(|index| !matches!(*index, "" | "0"))
}
