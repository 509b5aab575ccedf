//! Which of a batch's rows are of one poll, and of one row of a table.

use foldhash::{HashMap, HashSet};
use trapline_model::Batch;
use trapline_model::batch::{Kind, Record};
use trapline_sandbox::Grouping;

/// Both have one number for each row, or none.
#[derive(Default)]
pub struct Groups {
    polls: Vec<u32>,
    table_rows: Vec<u32>,
}

impl Groups {
    /// The rows of one agent are next to each other. `is_scalar` need not know all scalars.
    pub fn of(rows: &Batch, is_scalar: impl Fn(Record<'_>) -> bool) -> Self {
        let (mut groups, mut count) = (Self::default(), 0);
        let (records, mut known) = (Vec::from_iter(rows.records()), HashMap::default());
        for (poll, number) in records.chunk_by(|a, b| a.agent() == b.agent()).zip(0..) {
            let has_row_0 = has_row_0(poll);
            known.clear();
            groups.polls.resize(groups.polls.len() + poll.len(), number);
            groups.table_rows.extend(poll.iter().map(|&record| match record.index() {
                "" => Grouping::SCALAR,
                "0" if !has_row_0 => Grouping::SCALAR,
                _ if record.kind() != Kind::Value || is_scalar(record) => Grouping::SCALAR,
                index => *known.entry(index).or_insert_with(|| {
                    count += 1;
                    count - 1
                }),
            }));
        }
        groups
    }

    pub fn borrow(&self) -> Grouping<'_> {
        Grouping { polls: &self.polls, table_rows: &self.table_rows }
    }
}

/// With no MIB, the index 0 is that of a scalar unless a column has it among others.
fn has_row_0(poll: &[Record<'_>]) -> bool {
    let (first, others) = (|record: &&Record<'_>| record.index() == "0", poll.iter());
    let names = HashSet::from_iter(poll.iter().filter(first).map(|record| record.name()));
    !names.is_empty() && others.filter(|one| !first(one)).any(|one| names.contains(one.name()))
}
