//! A table of text or bytes, whose entries the datasets refer to by number.

use anyhow::Result;
use trapline_stream::Table;

use super::column::{Columns, Meaning};

#[derive(Default)]
pub struct Strings {
    /// Those that are not yet written. Each is in it once.
    recent: Table,
    /// Of those that are, but for the empty one.
    entries: u32,
    bytes: u64,
    has_begun: bool,
}

impl Strings {
    #[inline]
    pub fn number(&mut self, entry: &[u8]) -> u32 {
        match self.recent.number(entry) {
            0 => 0,
            number => self.entries + number,
        }
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        self.recent.size()
    }

    /// Forgets what it writes, so an entry that comes again gets another number.
    pub fn write(&mut self, path: &str, columns: &mut Columns) -> Result<()> {
        let (bytes, ends) = (self.recent.bytes(), self.recent.ends());
        let new_ends = ends[usize::from(self.has_begun)..].iter().map(|end| self.bytes + end);
        columns.append_slice(&format!("{path}/bytes"), Meaning::Plain, bytes)?;
        columns.append(&format!("{path}/ends"), Meaning::Units("bytes"), new_ends)?;
        self.entries += ends.len() as u32 - 1;
        (self.bytes, self.has_begun) = (self.bytes + bytes.len() as u64, true);
        self.recent.clear();
        Ok(())
    }
}
