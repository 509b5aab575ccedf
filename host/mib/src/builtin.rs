//! The names that are known with no MIB installed. `builtin.txt` explains its own notation.

use crate::module::{Definition, Form, IndexName, Module, Type, sorted_labels};

/// SMIv1 modules whose objects the built-in table has in their later, richer form.
pub(crate) const SUPERSEDED: &[&str] =
    &["RFC1213-MIB", "RFC1158-MIB", "RFC1155-SMI", "RFC1065-SMI"];

const TABLE: &str = include_str!("builtin.txt");

pub(crate) fn modules() -> Vec<Module> {
    let mut modules: Vec<Module> = Vec::new();
    let mut ancestors: Vec<&str> = Vec::new();
    for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
        let (line, units) = line.split_once(" in ").map_or((line, None), |(l, u)| (l, Some(u)));
        let words: Vec<&str> = line.split_whitespace().collect();
        match (&words[..], modules.last_mut()) {
            (["module", name], _) => {
                modules.push(Module { name: (*name).into(), built_in: true, ..Module::default() });
            }
            (["type", name, base, rest @ ..], Some(module)) => {
                module.types.insert((*name).to_owned(), read_type(base, rest));
            }
            ([name, place, rest @ ..], Some(module)) => {
                ancestors.truncate((line.len() - line.trim_start().len()) / 2);
                let named_parent = place.split('.').find(|step| step.parse::<u32>().is_err());
                let mut definition = Definition {
                    name: (*name).into(),
                    parent: named_parent.or(ancestors.last().copied()).map(str::to_owned),
                    arcs: place.split('.').filter_map(|arc| arc.parse().ok()).collect(),
                    units: units.map(Into::into),
                    ..Definition::default()
                };
                read_form(rest, &mut definition);
                module.definitions.push(definition);
                ancestors.push(name);
            }
            _ => {}
        }
    }
    modules
}

fn read_form(words: &[&str], definition: &mut Definition) {
    definition.form = match words {
        [] => Form::Branch,
        ["table"] => Form::Table,
        ["notification"] => Form::Notification,
        ["row", index @ ..] => {
            let part = |name: &&str| IndexName { name: (*name).to_owned(), implied: false };
            definition.index = index.iter().map(part).collect();
            Form::Object
        }
        [base, rest @ ..] => {
            definition.syntax = Some(read_type(base, rest));
            Form::Object
        }
    };
}

fn read_type(base: &str, words: &[&str]) -> Type {
    let base = match base {
        "octets" => "OCTET STRING",
        "oid" => "OBJECT IDENTIFIER",
        name => name,
    };
    let option = |key: &str| words.iter().find_map(|word| word.strip_prefix(key));
    let labels = words.iter().filter_map(|word| word.split_once('='));
    let labels = labels.filter_map(|(label, number)| Some((number.parse().ok()?, label.into())));
    Type {
        base: base.to_owned(),
        labels: sorted_labels(labels.collect()),
        hint: option("hint:").map(Into::into),
        sizes: option("size:").map(|sizes| {
            sizes.split('|').filter_map(|size| size.parse().ok()).map(|size| size..=size).collect()
        }),
        binary: words.contains(&"binary"),
    }
}
