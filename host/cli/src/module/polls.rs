//! Puts the lines of a recording together again into polls.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use trapline_model::Batch;
use trapline_model::batch::{Copier, Edit, Kind};

/// Takes a batch for each line, and gives one for each poll, with its last line and in that order.
///
/// The polls of agents and monitors may interleave. One ends where an OID comes again, or where a
/// poll fails as a whole. All that is no variable stays alone.
pub fn join(lines: impl Iterator<Item = Result<(usize, Batch)>>) -> Result<Vec<(usize, Batch)>> {
    let (mut polls, mut open) =
        (Vec::<(usize, Batch)>::new(), HashMap::<_, (usize, HashSet<String>)>::new());
    for line in lines {
        let (number, rows) = line?;
        let Some(record) = rows.record(0) else { continue };
        let key = (rows.monitor.clone(), record.agent().to_owned());
        let is_polled = matches!(record.kind(), Kind::Value | Kind::Unreachable);
        if is_polled && record.oid().is_empty() {
            open.remove(&key);
        } else if is_polled {
            if let Some((at, oids)) = open.get_mut(&key)
                && oids.insert(record.oid().into())
            {
                let ((_, poll), mut copier) = (std::mem::take(&mut polls[*at]), Copier::new(&rows));
                *copier.target() = poll;
                copier.copy(record, Edit::default());
                polls[*at] = (number, copier.finish());
                continue;
            }
            open.insert(key, (polls.len(), [record.oid().into()].into()));
        }
        polls.push((number, rows));
    }
    polls.sort_by_key(|&(number, _)| number);
    Ok(polls)
}
