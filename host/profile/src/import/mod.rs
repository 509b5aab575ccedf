//! Reads other collectors' files into profiles: Datadog's, Kentik's and snmp_exporter's.
//!
//! Each reader makes a [`Metric`](sections::Metric) of every value that a file names, and
//! `sections` puts those that share their rows together. What cannot be honoured is noted under
//! its key.

mod datadog;
mod exporter;
mod field;
mod pattern;
mod sections;
#[cfg(test)]
mod tests;
mod yaml;

use self::field::{Field, Notes};
use self::yaml::Node;
use crate::source::{Imported, SourceFile};

/// Stands in a stored file for a value that was not kept.
const LEFT_OUT: &str = "(left out)";

enum Format {
    /// With its modules under `modules`, or at the top.
    Exporter,
    /// Kentik's is a dialect of it.
    Datadog,
}

fn parse(file: &SourceFile) -> Result<(Node, Format), String> {
    let root = yaml::parse(&file.text)?;
    let format = match &root {
        root if datadog::recognises(root) => Format::Datadog,
        root if exporter::recognises(root) => Format::Exporter,
        root if root.get("modules").is_some() => {
            return Err("none of its modules has `metrics`; give the snmp.yml that \
                snmp_exporter's generator makes, not generator.yml"
                .into());
        }
        _ => {
            return Err("is no profile of Datadog's or Kentik's, and no snmp.yml with modules; \
                a profile in our own format ends in .toml"
                .into());
        }
    };
    Ok((root, format))
}

/// The file as it is stored: with no comments, and no value under a key that is not read.
pub fn without_secrets(file: &SourceFile) -> Result<SourceFile, String> {
    let kept = match parse(file)? {
        (root, Format::Exporter) => exporter::without_secrets(&root),
        (root, Format::Datadog) => datadog::without_secrets(&root),
    };
    Ok(SourceFile { name: file.name.clone(), text: yaml::write(&kept) })
}

/// A fault costs its file, or less.
pub fn read(files: &[SourceFile]) -> Imported {
    let notes = Vec::from_iter(files.iter().map(|file| Notes::new(&file.name)));
    let (mut imported, mut device_files) = (Imported::default(), Vec::new());
    for (file, notes) in files.iter().zip(&notes) {
        match parse(file) {
            Ok((root, Format::Exporter)) => {
                imported.profiles.extend(exporter::read(&Field::root(&root, notes)));
            }
            Ok((root, Format::Datadog)) => {
                device_files.push(datadog::File::read(file, &Field::root(&root, notes)));
            }
            Err(reason) => notes.refuse(reason),
        }
    }
    imported.profiles.extend(datadog::profiles(&device_files));
    notes.iter().for_each(|notes| notes.report_to(&mut imported));
    imported
}
