//! A profile's `match`.

use std::fmt;

use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};
use trapline_config::Quoted;
use trapline_model::Oid;
use wildmatch::WildMatch;

use crate::format::{items, oids, texts, unknown_key};

const MAX_IDS: usize = 4_000;
const MAX_HAS: usize = 16;
const MAX_PATTERN_BYTES: usize = 1 << 20;
const KEYS: [&str; 4] = ["sys-object-id", "exact", "sys-descr", "has"];
const WILDCARDS: [char; 2] = ['*', '?'];

/// All of its keys must hold. With none, any device will do.
#[derive(Clone, Debug, Default)]
pub struct Match {
    pub sys_object_id: Vec<IdPattern>,
    pub sys_descr: Option<Regex>,
    pub has: Vec<Oid>,
}

/// Some values of sysObjectID.
#[derive(Clone, Debug)]
pub struct IdPattern {
    /// Dotted, with no dot before it.
    text: Box<str>,
    is_prefix: bool,
}

impl IdPattern {
    /// This OID, and all below it.
    pub fn prefix(text: &str) -> Result<Self, String> {
        Self::glob(text).map(|glob| Self { is_prefix: !text.contains(WILDCARDS), ..glob })
    }

    /// `*` stands for any numbers and dots, and `?` for one of those. With neither, it is one OID.
    pub fn glob(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_start_matches('.');
        let is_arc = |arc: &str| match arc.contains(WILDCARDS) {
            true => arc.bytes().all(|byte| b"0123456789*?".contains(&byte)),
            false => arc.parse::<u32>().is_ok_and(|number| number.to_string() == arc),
        };
        match text.split('.').all(is_arc) {
            true => Ok(Self { text: text.into(), is_prefix: false }),
            false => Err(format!("{} is not an OID in numbers", Quoted(text))),
        }
    }

    /// The whole numbers before any wildcard.
    pub(crate) fn start(&self) -> &str {
        let Some(wildcard) = self.text.find(WILDCARDS) else { return &self.text };
        &self.text[..self.text[..wildcard].rfind('.').unwrap_or(0)]
    }

    /// For a sysObjectID that begins with its [`start`](Self::start).
    pub(crate) fn fits(&self, id: &str) -> bool {
        self.is_prefix || WildMatch::new(&self.text).matches(id)
    }

    /// Of two with one start, the higher says more.
    pub(crate) fn detail(&self) -> (usize, bool) {
        (self.text.trim_end_matches(".*").len(), !self.is_prefix && !self.text.ends_with('*'))
    }
}

impl fmt::Display for IdPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_prefix { "begins with" } else { "is" }, self.text)
    }
}

impl Match {
    pub(crate) fn read(value: &Value) -> Result<Self, String> {
        let mut entry = Self::default();
        if value == "any" {
            return Ok(entry);
        }
        let keys = value.as_object().ok_or("must be \"any\", or tables with `sys-object-id`")?;
        let pattern = if value["exact"] == true { IdPattern::glob } else { IdPattern::prefix };
        for (key, value) in keys {
            entry.read_key(key, value, pattern).map_err(|fault| format!("`{key}`: {fault}"))?;
        }
        if entry.is_any() {
            return Err("needs `sys-object-id`, `sys-descr` or `has`".into());
        }
        Ok(entry)
    }

    fn read_key(
        &mut self,
        key: &str,
        value: &Value,
        pattern: fn(&str) -> Result<IdPattern, String>,
    ) -> Result<(), String> {
        let most = if key == "has" { MAX_HAS } else { MAX_IDS };
        match key {
            _ if items(value).len() > most => return Err(format!("holds more than {most} items")),
            "sys-object-id" => {
                let ids = texts(value)?;
                self.sys_object_id = ids.iter().map(|id| pattern(id)).collect::<Result<_, _>>()?;
            }
            "exact" => drop(value.as_bool().ok_or("must be true or false")?),
            "sys-descr" => {
                let mut builder = RegexBuilder::new(value.as_str().ok_or("must be text")?);
                let built = builder.size_limit(MAX_PATTERN_BYTES).build().map_err(|error| {
                    let error = error.to_string();
                    format!("not a regular expression: {}", error.lines().last().unwrap_or(""))
                });
                self.sys_descr = Some(built?);
            }
            "has" => self.has = oids(value)?,
            _ => return Err(unknown_key(key, &KEYS)),
        }
        Ok(())
    }

    /// As entries that [`read`](Self::read) takes.
    pub(crate) fn write(&self) -> Vec<Value> {
        let mut rest = json!({});
        self.sys_descr.iter().for_each(|descr| rest["sys-descr"] = descr.as_str().into());
        if !self.has.is_empty() {
            rest["has"] = self.has.iter().map(Oid::to_string).collect();
        }
        if self.sys_object_id.is_empty() {
            return vec![if self.is_any() { "any".into() } else { rest }];
        }
        let entry = |exact: bool| {
            let ids = self.sys_object_id.iter().filter(|id| id.is_prefix != exact);
            let (ids, mut entry) = (Vec::from_iter(ids.map(|id| &*id.text)), rest.clone());
            (entry["sys-object-id"], entry["exact"]) = (json!(ids), exact.into());
            (!ids.is_empty()).then_some(entry)
        };
        [false, true].into_iter().filter_map(entry).collect()
    }

    pub(crate) fn is_any(&self) -> bool {
        self.sys_object_id.is_empty() && self.sys_descr.is_none() && self.has.is_empty()
    }

    /// In words, with only these of its ids.
    pub(crate) fn describe(&self, ids: &[IdPattern]) -> String {
        let ids = Vec::from_iter(ids.iter().map(IdPattern::to_string)).join(" or ");
        let mut clauses = Vec::from_iter((!ids.is_empty()).then(|| format!("sysObjectID {ids}")));
        clauses.extend(self.sys_descr.iter().map(|descr| format!("sysDescr has /{descr}/")));
        clauses.extend(self.has.iter().map(|oid| format!("the device has {oid}")));
        clauses.join(", and ")
    }
}

impl fmt::Display for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_any() {
            true => f.write_str("any device"),
            false => f.write_str(&self.describe(&self.sys_object_id)),
        }
    }
}
