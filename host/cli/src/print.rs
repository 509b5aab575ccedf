//! What a command writes to standard output: JSON, and the cells and rows of tables.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use trapline_model::terminal::printable_json;

use crate::terminal::write_table;

/// Buffered, and with the error of the last write kept.
pub fn print(
    write: impl FnOnce(&mut io::BufWriter<io::StdoutLock>) -> io::Result<()>,
) -> Result<()> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    write(&mut output)?;
    Ok(output.flush()?)
}

pub fn print_json(value: &Value) -> Result<()> {
    print(|output| writeln!(output, "{}", printable_json(&format!("{value:#}"))))
}

/// The rows of a table: a heading, and then these fields of each item.
macro_rules! table {
    ($items:expr; $($field:ident),+) => {
        $crate::print::rows(
            &[$(stringify!($field)),+],
            $items.iter().map(|item| vec![$($crate::print::cell(&item.$field)),+]),
        )
    };
}
pub(crate) use table;

/// Puts a heading of `keys` first.
pub fn rows(keys: &[&str], items: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let heading = keys.iter().map(|key| key.to_uppercase().replace('_', "-")).collect();
    [heading].into_iter().chain(items).collect()
}

/// With nothing below the heading, it prints the words for `none` instead.
pub fn print_table(rows: &[Vec<String>], none: &str) -> Result<()> {
    print(
        |output| {
            if rows.len() > 1 { write_table(output, rows) } else { writeln!(output, "{none}") }
        },
    )
}

/// A value as a table's cell shows it, in the words and numbers of the API.
pub fn cell(value: &impl Serialize) -> String {
    cell_of_json(&serde_json::to_value(value).unwrap_or_default())
}

fn cell_of_json(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell_of_json).collect::<Vec<_>>().join(","),
        Value::Object(pairs) if pairs.is_empty() => "-".into(),
        Value::Object(pairs) => match pairs.get("use") {
            Some(module) => cell_of_json(module),
            None => Vec::from_iter(pairs.iter().map(|(k, v)| format!("{k}={}", cell_of_json(v))))
                .join(" "),
        },
        other => other.to_string(),
    }
}
