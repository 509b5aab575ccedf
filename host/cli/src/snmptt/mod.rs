//! Turns the events of SNMPTT into trap monitors, and says what is lost on the way. No I/O.

mod events;
mod format;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use trapline_config::Quoted;
use trapline_model::Severity;
use trapline_model::message::MAX_MESSAGE_BYTES;
use trapline_model::oid::{Subtree, parse_arcs};

use self::events::Event;

/// Leaves room for the prefix and a number, in characters of any size.
const LONGEST_NAME: usize = 60;
/// Variables may be longer than what they stand for.
const LONGEST_TEMPLATE: usize = 2 * MAX_MESSAGE_BYTES;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    file: Arc<str>,
    line: usize,
}

/// Something in a file that the monitors do not do.
pub struct Omission {
    place: Place,
    message: String,
}

impl Place {
    fn omits(&self, message: impl Into<String>) -> Omission {
        Omission { place: self.clone(), message: message.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}

/// The traps of an event.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Traps {
    #[serde(skip_serializing_if = "Option::is_none")]
    trap: Option<String>,
    /// SNMPTT tries a wildcard only for a trap that no other event takes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    otherwise: bool,
}

#[derive(Serialize)]
pub struct Monitor {
    #[serde(flatten)]
    traps: Traps,
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<Severity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

#[derive(Default)]
pub struct Import {
    events: Vec<Event>,
    monitors: BTreeMap<String, Monitor>,
    /// How many monitors have wanted each name.
    name_uses: BTreeMap<String, usize>,
    omissions: Vec<Omission>,
}

impl Traps {
    /// A name is left for the collector to look up.
    fn of(oid: &str) -> Option<Self> {
        if matches!(oid, "*" | ".*") {
            return Some(Self { trap: None, otherwise: true });
        }
        let root = oid.strip_suffix(".*").unwrap_or(oid);
        let (otherwise, root) = (root.len() < oid.len(), root.trim_start_matches('.'));
        let is_name = root.starts_with(|c: char| c.is_ascii_alphabetic())
            && root.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
        let is_numeric = parse_arcs(root).and_then(|arcs| Subtree::from_arcs(&arcs)).is_ok();
        (is_name || is_numeric).then(|| Self { trap: Some(root.into()), otherwise })
    }

    /// The wildcards that cover it.
    fn wider(&self) -> impl Iterator<Item = Self> {
        let root = self.trap.as_deref().unwrap_or_default();
        let roots = root.match_indices('.').map(|(at, _)| Some(root[..at].into()));
        roots.chain(self.trap.is_some().then_some(None)).map(|trap| Self { trap, otherwise: true })
    }
}

fn severity(word: &str) -> Option<Severity> {
    word.parse().ok().or_else(|| match &*word.to_ascii_lowercase() {
        "emergency" | "fatal" | "alert" | "crit" => Some(Severity::Critical),
        "severe" | "error" | "err" => Some(Severity::Major),
        "warn" => Some(Severity::Warning),
        "normal" | "informational" | "information" | "notice" | "debug" | "ok" | "clear"
        | "cleared" => Some(Severity::Info),
        _ => None,
    })
}

fn is_conditional(event: &Event) -> bool {
    event.has("NODES") || event.has("MATCH")
}

impl Import {
    pub fn read(&mut self, file: &str, text: &str) -> Result<()> {
        self.events.extend(events::read(file.into(), text, &mut self.omissions)?);
        Ok(())
    }

    /// By name. The omissions are in the order of the lines.
    pub fn finish(mut self) -> (BTreeMap<String, Monitor>, Vec<Omission>) {
        let mut by_traps: BTreeMap<Traps, Vec<Event>> = BTreeMap::new();
        for event in std::mem::take(&mut self.events) {
            match Traps::of(&event.oid) {
                None => self.omit(&event.place, &event, "its OID is not valid, so it is left out"),
                Some(_) if event.category == "IGNORE" => {
                    let what = "IGNORE gives no monitor, though another may take these traps";
                    self.omit(&event.place, &event, what);
                }
                Some(traps) => by_traps.entry(traps).or_default().push(event),
            }
        }
        let wildcards = BTreeSet::from_iter(by_traps.keys().filter(|one| one.otherwise).cloned());
        for (traps, events) in by_traps {
            if traps.otherwise && traps.wider().any(|wider| wildcards.contains(&wider)) {
                let what = "a wider wildcard takes these traps too, so each gives two records";
                self.omit(&events[0].place, &events[0], what);
            }
            self.add_all(&traps, &events);
        }
        self.omissions.sort_by(|a, b| a.place.cmp(&b.place));
        (self.monitors, self.omissions)
    }

    /// A text that was meant for some traps must not be put on all of them, and no trap may vanish.
    fn add_all(&mut self, traps: &Traps, events: &[Event]) {
        let has_plain = !events.iter().all(is_conditional);
        for event in events {
            let fate = match (is_conditional(event), has_plain, events) {
                (true, true, _) => "this event is left out, and another takes its traps",
                (true, false, [only]) if !only.has("MATCH") => {
                    self.add_whole(traps, event);
                    "the monitor takes these traps from every sender; limit it with `select`"
                }
                (true, false, _) => "these traps get their MIB's line, and no severity",
                (false, ..) => {
                    self.add_whole(traps, event);
                    ""
                }
            };
            for (place, keyword) in &event.others {
                let remedy = match *keyword {
                    "EXEC" => "send the records to an output, with the program behind it",
                    "PREEXEC" => "`label-with` adds what polling knows",
                    "REGEX" => "the message is left as FORMAT makes it",
                    _ => fate,
                };
                self.omit(place, event, &format!("{keyword} has no equivalent; {remedy}"));
            }
        }
        if !has_plain && (events.len() > 1 || events[0].has("MATCH")) {
            self.add(&events[0], Monitor { traps: traps.clone(), severity: None, message: None });
        }
    }

    fn add_whole(&mut self, traps: &Traps, event: &Event) {
        let severity = severity(&event.severity);
        if severity.is_none() && !event.severity.is_empty() {
            let what =
                format!("the severity {} is not known, and is left out", Quoted(&event.severity));
            self.omit(&event.place, event, &what);
        }
        let message = event.format.as_ref().and_then(|(place, format)| {
            let format::Translation { template, lost } = format::translate(format, event);
            for (variable, stand_in) in lost {
                self.omit(
                    place,
                    event,
                    &format!("{variable} has no equivalent, and becomes {stand_in}"),
                );
            }
            if template.len() > LONGEST_TEMPLATE {
                self.omit(place, event, "FORMAT is too long, so these traps get their MIB's line");
            }
            let template = template.trim();
            (1..=LONGEST_TEMPLATE).contains(&template.len()).then(|| template.into())
        });
        self.add(event, Monitor { traps: traps.clone(), severity, message });
    }

    fn add(&mut self, event: &Event, monitor: Monitor) {
        let allowed = |c: char| if c.is_alphanumeric() || "-_.:".contains(c) { c } else { '_' };
        let mut name = String::from("snmptt-");
        name.extend(event.name.chars().take(LONGEST_NAME).map(allowed));
        // No event's name keeps an `@`, so this is never that of another.
        let uses = self.name_uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        if *uses > 1 {
            name = format!("{name}@{uses}");
        }
        self.monitors.insert(name, monitor);
    }

    fn omit(&mut self, place: &Place, event: &Event, what: &str) {
        self.omissions.push(place.omits(format!("{}: {what}", Quoted(&event.name))));
    }
}
