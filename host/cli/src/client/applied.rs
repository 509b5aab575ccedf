//! Shows what a change did to the configuration.

use std::io::Write;

use anyhow::Result;
use trapline_api::Reply;
use trapline_config::{Action, Difference};
use trapline_control::Applied;
use trapline_delivery::Backlog;

use crate::print::{cell, print, print_json};
use crate::terminal::{note, printable};

/// An inventory's worth of lines would hide the summary.
const MAX_LISTED: usize = 100;

pub fn show(reply: &Reply<Applied>, json: bool) -> Result<()> {
    if json { print_json(&reply.as_sent()?) } else { summarize(&reply.read()?) }
}

pub fn summarize(
    Applied { revision, dry_run, diff, orphans, warnings, .. }: &Applied,
) -> Result<()> {
    warnings.iter().for_each(|warning| note(&printable(&warning.to_string())));
    print(|output| {
        // Deletions first, so that the limit hides them last.
        let mut listed: Vec<_> = diff.iter().collect();
        listed.sort_by_key(|change| change.action != Action::Delete);
        for Difference { kind, name, action, keys, .. } in listed.into_iter().take(MAX_LISTED) {
            let keys = keys.as_ref().filter(|keys| !keys.is_empty());
            let keys = keys.map(|keys| format!(" ({})", keys.join(", "))).unwrap_or_default();
            writeln!(output, "{}", printable(&format!("{} {kind}.{name}{keys}", cell(action))))?;
        }
        if diff.len() > MAX_LISTED {
            writeln!(output, "and {} more; --json lists all", diff.len() - MAX_LISTED)?;
        }
        for Backlog { name, queued_records, rejected_records, .. } in orphans {
            writeln!(
                output,
                "the backlog of {} {} kept as an orphan, with {queued_records} waiting and \
                {rejected_records} rejected records; see `trapline output`",
                printable(name),
                if *dry_run { "would be" } else { "is" },
            )?;
        }
        let [created, updated, deleted] = [Action::Create, Action::Update, Action::Delete]
            .map(|action| diff.iter().filter(|change| change.action == action).count());
        match (diff.is_empty(), dry_run) {
            (true, _) => writeln!(output, "no changes; still at revision {revision}"),
            (false, true) => writeln!(
                output,
                "dry run: would create {created}, update {updated} and delete {deleted}"
            ),
            (false, false) => writeln!(
                output,
                "revision {revision}: {created} created, {updated} updated, {deleted} deleted"
            ),
        }
    })
}
