//! The syntax of snmptt.conf: an EVENT line, and the lines that belong to it.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Omission, Place};

#[derive(Clone)]
pub struct Event {
    pub place: Place,
    pub name: String,
    /// As it was written.
    pub oid: String,
    pub category: String,
    pub severity: String,
    pub format: Option<(Place, String)>,
    pub description: Vec<String>,
    /// Its other lines, each by its keyword.
    pub others: Vec<(Place, &'static str)>,
}

const OTHER_KEYWORDS: [&str; 5] = ["EXEC", "PREEXEC", "NODES", "MATCH", "REGEX"];

impl Event {
    pub fn has(&self, keyword: &str) -> bool {
        self.others.iter().any(|(_, other)| *other == keyword)
    }

    /// From what follows the keyword. None if it has no OID.
    fn begin(place: &Place, rest: &str) -> Option<Self> {
        let mut words = words(rest).into_iter();
        Some(Self {
            place: place.clone(),
            name: words.next()?,
            oid: words.next()?,
            category: words.next().unwrap_or_default(),
            severity: words.next().unwrap_or_default(),
            format: None,
            description: Vec::new(),
            others: Vec::new(),
        })
    }
}

/// Quotes keep words together.
fn words(mut rest: &str) -> Vec<String> {
    let mut words = Vec::new();
    while let Some(first) = rest.trim_start().chars().next() {
        let text = rest.trim_start();
        let word;
        (word, rest) = match first {
            '"' | '\'' => text[1..].split_once(first).unwrap_or((&text[1..], "")),
            _ => text.split_once(char::is_whitespace).unwrap_or((text, "")),
        };
        words.push(word.into());
    }
    words
}

pub fn read(file: Arc<str>, text: &str, omissions: &mut Vec<Omission>) -> Result<Vec<Event>> {
    let (mut events, mut event) = (Vec::new(), None::<Event>);
    let mut is_describing = false;
    for (whole, line) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let (place, text) = (Place { file: file.clone(), line }, whole.trim());
        let (keyword, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        // As in SNMPTT, the next event ends a description that has no EDESC.
        if is_describing && !whole.starts_with("EVENT ") {
            is_describing = keyword != "EDESC";
            if let Some(event) = event.as_mut().filter(|_| is_describing) {
                event.description.push(text.into());
            }
            continue;
        }
        is_describing = keyword == "SDESC";
        ensure!(
            !matches!(keyword, "EVENT" | "FORMAT") || !rest.contains(char::REPLACEMENT_CHARACTER),
            "{place}: cannot be decoded; name the file's character set, as in --charset windows-1252"
        );
        let other = OTHER_KEYWORDS.into_iter().find(|other| *other == keyword);
        match (keyword, other, &mut event) {
            ("" | "SDESC" | "EDESC", ..) => {}
            _ if keyword.starts_with('#') => {}
            ("EVENT", ..) => {
                events.extend(std::mem::replace(&mut event, Event::begin(&place, rest)));
                if event.is_none() {
                    omissions.push(place.omits("this EVENT has no OID, and is left out"));
                }
            }
            ("FORMAT", _, Some(event)) => event.format = Some((place, rest.trim().into())),
            (_, Some(other), Some(event)) => event.others.push((place, other)),
            // The line is not quoted: a command may hold a password.
            _ => omissions.push(place.omits("this line is no part of an EVENT, and is left out")),
        }
    }
    events.extend(event);
    Ok(events)
}
