//! What each column of an inventory stands for.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use trapline_config::{Address, Quoted};

use super::headings::{self, is_among, plain};
use super::secrets;
use super::sheet::{NO_ADDRESSES, Row, is_ip};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Address,
    Name,
    Port,
    /// A key of the agent, taken as it is.
    Key(&'static str),
    Flag(&'static str),
    Aliases,
    Label(String),
    /// Never read.
    Secret,
    /// PRTG follows a column with its raw form.
    Raw,
    Unnamed,
}

/// Which of a column's cells may be taken for an address.
#[derive(Clone, Copy)]
pub enum Takes {
    Any,
    Ip,
    /// A bare word may be the name of something that has no address, such as a patch panel.
    Dotted,
    HostName,
    /// A host name, where the row has 0 in that other column.
    HostNameIfZero(usize),
}

pub struct Columns {
    pub meanings: Vec<Column>,
    /// Where a row's address may be, in order of preference.
    pub addresses: Vec<(usize, Takes)>,
}

impl Columns {
    /// `sample` is the first rows.
    pub fn read(headings: &[String], sample: &[Row]) -> Result<Self> {
        let spelt = headings.iter().map(|heading| plain(heading)).collect();
        let meanings = vec![Column::Unnamed; headings.len()];
        let mut reader = Reader { headings, spelt, sample, meanings };
        let addresses = reader.take_addresses()?;
        reader.take(Column::Name, headings::NAME)?;
        reader.take(Column::Port, headings::PORT)?;
        reader.take(Column::Aliases, [headings::ALIASES])?;
        for (key, group) in headings::KEYS {
            reader.take(Column::Key(key), [group])?;
        }
        for (key, group) in headings::FLAGS {
            reader.take(Column::Flag(key), [group])?;
        }
        reader.take_rest()?;
        Ok(Self { meanings: reader.meanings, addresses })
    }
}

/// Each heading is taken once; so `host` is the address, or else the name.
struct Reader<'a> {
    headings: &'a [String],
    spelt: Vec<String>,
    sample: &'a [Row],
    meanings: Vec<Column>,
}

impl Reader<'_> {
    fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.headings.len()).filter(|&at| self.meanings[at] == Column::Unnamed)
    }

    fn under(&self, group: &str) -> impl Iterator<Item = usize> {
        self.free().filter(move |&at| is_among(&self.spelt[at], group))
    }

    fn cells(&self, at: usize) -> impl Iterator<Item = &str> + Clone {
        self.sample.iter().filter_map(move |row| row.cell(at))
    }

    fn both(&self, first: usize, second: usize) -> String {
        let [first, second] = [first, second].map(|at| Quoted(&self.headings[at]));
        format!("the columns {first} and {second}")
    }

    fn find(&self, groups: impl IntoIterator<Item = &'static str>) -> Result<Option<usize>> {
        for group in groups {
            let mut found = self.under(group);
            let Some(first) = found.next() else { continue };
            // SolarWinds has one address under several headings.
            if let Some(second) = found.find(|&other| !self.cells(other).eq(self.cells(first))) {
                bail!("{} mean the same; rename or remove one", self.both(first, second));
            }
            return Ok(Some(first));
        }
        Ok(None)
    }

    fn take(
        &mut self,
        column: Column,
        groups: impl IntoIterator<Item = &'static str>,
    ) -> Result<()> {
        if let Some(at) = self.find(groups)? {
            self.meanings[at] = column;
        }
        Ok(())
    }

    fn take_addresses(&mut self) -> Result<Vec<(usize, Takes)>> {
        let is_address = |cell: &str| cell.parse::<Address>().is_ok();
        let main = match self.find(headings::of_addresses())? {
            // Such as streets, or names with spaces.
            Some(at)
                if !headings::IP.iter().any(|group| is_among(&self.spelt[at], group))
                    && !self.cells(at).any(is_address)
                    && self.cells(at).any(|cell| cell.contains(' ')) =>
            {
                self.find_by_content()?.unwrap_or(at)
            }
            Some(at) => at,
            None => self.find_by_content()?.ok_or_else(|| anyhow::anyhow!(NO_ADDRESSES))?,
        };
        self.meanings[main] = Column::Address;

        let [overriding, dns, use_ip] =
            [headings::OVERRIDE, headings::DNS, headings::USE_IP].map(|one| self.under(one).next());
        // In LibreNMS, the host name is always one that can be polled.
        let of_hosts = if overriding.is_some() { Takes::Any } else { Takes::Dotted };
        let others = (headings::IP.into_iter().map(|group| (group, Takes::Any)))
            .chain([(headings::ADDRESS, Takes::Ip), (headings::HOST, of_hosts)])
            .flat_map(|(group, takes)| self.under(group).map(move |at| (at, takes)));
        let mut addresses = Vec::from_iter(overriding.map(|at| (at, Takes::Any)));
        addresses.extend(dns.zip(use_ip).map(|(at, flag)| (at, Takes::HostNameIfZero(flag))));
        addresses.push((main, Takes::Any));
        addresses.extend(others.chain(dns.map(|at| (at, Takes::HostName))));
        if let Some(at) = overriding {
            self.meanings[at] = Column::Address;
        }
        Ok(addresses)
    }

    /// The column that holds mostly IP addresses.
    fn find_by_content(&self) -> Result<Option<usize>> {
        let holds_addresses = |&at: &usize| {
            let addresses = self.cells(at).filter(|cell| is_ip(cell) && !cell.starts_with("255."));
            !secrets::is_heading(&self.headings[at])
                && addresses.count() * 2 > self.cells(at).count()
        };
        let found = Vec::from_iter(self.free().filter(holds_addresses));
        // Devices share their gateways and servers, but not their own addresses.
        let mut own = found
            .iter()
            .filter(|&&at| BTreeSet::from_iter(self.cells(at)).len() == self.cells(at).count());
        match (&found[..], own.next(), own.next()) {
            ([], ..) => Ok(None),
            ([only], ..) | (_, Some(only), None) => Ok(Some(*only)),
            ([first, second, ..], ..) => bail!(
                "{} both hold addresses; call the one to poll `address`",
                self.both(*first, *second)
            ),
        }
    }

    fn take_rest(&mut self) -> Result<()> {
        for at in Vec::from_iter(self.free().filter(|&at| !self.headings[at].is_empty())) {
            let heading = &self.headings[at];
            let cooked = heading.to_uppercase().ends_with("(RAW)").then(|| &self.spelt[at]);
            let cooked = cooked.and_then(|spelt| spelt.strip_suffix("raw"));
            self.meanings[at] = if secrets::is_heading(heading) {
                Column::Secret
            } else if cooked.is_some_and(|cooked| self.spelt.iter().any(|other| other == cooked)) {
                Column::Raw
            } else {
                let key = Vec::from_iter(heading.to_lowercase().split_whitespace()).join("-");
                let label = Column::Label(key);
                if let Some(first) = self.meanings.iter().position(|other| *other == label) {
                    bail!("{} mean the same; rename or remove one", self.both(first, at));
                }
                label
            };
        }
        Ok(())
    }
}
