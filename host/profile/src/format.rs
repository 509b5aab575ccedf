//! Our own format of profiles, in TOML.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;
use trapline_config::{Name, Problem, Problems, Quoted, nearest, problem_at};
use trapline_model::Oid;

use crate::matching::Match;
use crate::profile::{Profile, Section};
use crate::source::SourceFile;

const MAX_ITEMS: usize = 256;
const KEYS: [&str; 7] = ["about", "mibs", "extends", "without", "match", "labels", "sections"];

#[derive(Deserialize)]
struct Sections {
    sections: BTreeMap<Spanned<String>, Value>,
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Problems> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        Problems::one("", problem_at(text, offset, error.message().trim()))
    })
}

pub(crate) fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.trim().into()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err("must be text".into()),
    }
}

/// A single value counts as a list of one.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub(crate) fn texts(value: &Value) -> Result<Vec<String>, String> {
    items(value).iter().map(text).collect()
}

pub(crate) fn oids(value: &Value) -> Result<Vec<Oid>, String> {
    let parse = |text: &String| {
        text.parse().map_err(|_| format!("{} is not an OID in numbers", Quoted(text)))
    };
    texts(value)?.iter().map(parse).collect()
}

pub(crate) fn unknown_key(key: &str, known: &[&str]) -> String {
    match nearest(key, known.iter().copied()) {
        Some(meant) => format!("unknown key; did you mean `{meant}`?"),
        None => format!("unknown key; the known ones are {}", known.join(", ")),
    }
}

fn names(value: &Value) -> Result<Vec<Name>, String> {
    Ok(texts(value)?.into_iter().map(Name::from).collect())
}

fn labels(value: &Value) -> Result<BTreeMap<String, String>, String> {
    let pairs = value.as_object().ok_or("must be a table")?;
    pairs.iter().map(|(key, value)| Ok((key.clone(), text(value)?))).collect()
}

/// Puts the faults of a section under its path.
pub(crate) fn add_faults(problems: &mut Problems, section: &str, faults: &[Problem]) {
    for Problem { path, message } in faults {
        let dot = if path.is_empty() { "" } else { "." };
        problems.add(format_args!("sections.{section}{dot}{path}"), message);
    }
}

/// In the order of the file.
fn sections(text: &str, problems: &mut Problems) -> Result<Vec<Section>, Problems> {
    let mut all = Vec::from_iter(parse::<Sections>(text)?.sections);
    all.sort_by_key(|(name, _)| name.span().start);
    let read = |(name, keys): (Spanned<String>, Value)| {
        let section = Section::new(name.get_ref(), keys);
        section.map_err(|faults| add_faults(problems, name.get_ref(), faults.listed())).ok()
    };
    Ok(all.into_iter().filter_map(read).collect())
}

pub(crate) fn read(file: &SourceFile) -> Result<Profile, Problems> {
    let keys: BTreeMap<String, Value> = parse(&file.text)?;
    let (name, mut problems) = (file.stem().into(), Problems::default());
    let mut profile = Profile { name, file: file.name.clone(), ..Profile::default() };
    for (key, value) in &keys {
        let count = value.as_object().map_or(items(value).len(), |table| table.len());
        let outcome = match &**key {
            _ if count > MAX_ITEMS => Err(format!("holds more than {MAX_ITEMS} items")),
            "about" => text(value).map(|about| profile.about = about),
            "mibs" => texts(value).map(|mibs| profile.mibs = mibs),
            "extends" => names(value).map(|extends| profile.extends = extends),
            "without" => names(value).map(|without| profile.without = without),
            "match" => {
                let matches = items(value).iter().map(Match::read).collect::<Result<_, _>>();
                matches.map(|matches| profile.matches = matches)
            }
            "labels" => labels(value).map(|labels| profile.info_labels = labels),
            "sections" if value.is_object() => {
                profile.sections = sections(&file.text, &mut problems)?;
                Ok(())
            }
            "sections" => Err("must be tables by name, such as [sections.cpu]".into()),
            _ => Err(unknown_key(key, &KEYS)),
        };
        outcome.unwrap_or_else(|fault| problems.add(key, fault));
    }
    if profile.sections.is_empty() && profile.extends.is_empty() && problems.is_empty() {
        problems.add("", "it reads nothing; a profile needs `sections` or `extends`");
    }
    if problems.is_empty() { Ok(profile) } else { Err(problems) }
}

/// A profile of this name with these sections, which extends nothing.
pub(crate) fn write(profile: &Profile, sections: impl Iterator<Item = (Name, Value)>) -> String {
    let mut head = json!({"about": profile.about});
    if !profile.matches.is_empty() {
        head["match"] = profile.matches.iter().flat_map(Match::write).collect();
    }
    let sections = sections.map(|(name, keys)| json!({"sections": {&*name: keys}}));
    let written = [head].into_iter().chain(sections).map(|keys| toml::to_string(&keys));
    Vec::from_iter(written.map(|text| text.unwrap_or_else(|error| format!("# {error}\n"))))
        .join("\n")
}
