//! The wording that the module commands share.

use std::io::{self, Write};

use anyhow::Result;

use crate::terminal::printable;

const SHOWN_USES: usize = 5;

/// Writes text of any number of lines, which may have come from a module or a device.
pub fn write_lines(output: &mut impl Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(output, "{}", printable(line)))
}

pub fn say(text: &str) -> Result<()> {
    Ok(write_lines(&mut io::stdout().lock(), text)?)
}

/// Such as `1 record` or `2 records`.
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

pub fn short_digest(digest: &str) -> String {
    digest.chars().take(12).collect()
}

pub fn summarize(uses: &[String]) -> String {
    match uses.split_at_checked(SHOWN_USES) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => uses.join(", "),
    }
}

/// So that a module's further lines cannot pass for lines of ours.
pub fn indent(text: &str) -> String {
    text.trim_end().replace('\n', "\n  ")
}
