//! Writes each alarm as alerts of Alertmanager's API, a line of JSON for each.

use std::collections::BTreeMap;

use serde_json::json;
use trapline_common::identifier;
use trapline_sdk::{Duration, FormatError, Formatter, Framing, Id, Kind, Record, Timestamp, Value};

#[cfg(test)]
mod tests;

/// Three times the longest `resend` of an output.
const LEAST_LIFETIME: Duration = Duration::from_secs(180);
/// Goes before the key of a label that cannot have its own.
const PREFIX: &str = "label_";

trapline_sdk::params! {
    #[serde(default)]
    struct Params {
        /// How long an alert fires if the collector is not heard of again. At least 3m.
        lifetime: Duration,
    }
}

impl Default for Params {
    fn default() -> Self {
        Self { lifetime: Duration::from_secs(900) }
    }
}

struct Alertmanager {
    lifetime: i64,
}

type Pairs<'a> = BTreeMap<String, &'a str>;

impl Formatter for Alertmanager {
    const NAME: &str = "alertmanager";
    const ABOUT: &str = "Writes each alarm as an alert, for the output type alertmanager.";
    type Params = Params;

    fn new(Params { lifetime }: Params) -> Result<Self, String> {
        if lifetime.as_micros() < LEAST_LIFETIME.as_micros() {
            return Err(format!("lifetime: must be at least {LEAST_LIFETIME}"));
        }
        Ok(Self { lifetime: lifetime.as_micros().try_into().unwrap_or(i64::MAX) })
    }

    fn framing(&self) -> Framing {
        Framing::new("application/x-ndjson")
    }

    fn format(&mut self, record: Record, _: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let (Kind::Alarm, Some(name)) = (record.kind(), text(record, "alarm")) else {
            return Ok(());
        };
        let time = record.timestamp().to_string();
        let since = text(record, "since").unwrap_or(&time);
        let (labels, annotations) = (labels(record, name), annotations(record));
        let mut write = |end: &str| {
            // Both are in UTC, so they sort as text. An end before the start would be refused.
            let end = end.max(since);
            let alert = json!({
                "labels": labels, "annotations": annotations, "startsAt": since, "endsAt": end,
            });
            serde_json::to_writer(&mut *out, &alert).map(|()| out.push(b'\n'))
        };
        if text(record, "state") == Some("cleared") {
            // Where its clock is behind ours, Alertmanager would merge the end into the firing
            // alert and keep the later one. An alert of no length overlaps nothing, so it replaces.
            write(since)?;
            write(&time)?;
        } else {
            write(
                &Timestamp::from_micros(record.time().saturating_add(self.lifetime)).to_string(),
            )?;
        }
        Ok(())
    }
}

fn text<'a>(record: Record<'a>, field: &str) -> Option<&'a str> {
    record.field(field).and_then(Value::as_str)
}

/// The alert's identity: only what stays the same from the raise to the clear.
fn labels<'a>(record: Record<'a>, name: &'a str) -> Pairs<'a> {
    let own = [
        ("alertname", Some(name)),
        ("agent", record.agent()),
        ("index", record.index()),
        ("severity", text(record, "severity")),
    ];
    let fixed = text(record, "identity").unwrap_or_default();
    let is_fixed = |(key, _): &(&str, &str)| fixed.split(',').any(|one| one == *key);
    let mut labels = merged(own, record.labels().filter(is_fixed));
    // As in metrics, so that inhibition rules can match the two.
    if let Some(agent) = record.agent() {
        labels.entry("instance".into()).or_insert(agent);
    }
    labels
}

fn annotations(record: Record<'_>) -> Pairs<'_> {
    let own = [("summary", text(record, "message")), ("reason", text(record, "reason"))];
    merged(own, record.labels())
}

/// With keys that every version of Alertmanager takes, and no empty value.
fn merged<'a>(
    own: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    labels: impl Iterator<Item = (&'a str, &'a str)>,
) -> Pairs<'a> {
    let own = own.into_iter().map(|(key, value)| (key.into(), value.unwrap_or_default()));
    let mut pairs = Pairs::from_iter(own);
    for (key, value) in labels {
        let mut key = identifier(key, PREFIX).into_owned();
        while pairs.contains_key(&key) {
            key.insert_str(0, PREFIX);
        }
        pairs.insert(key, value);
    }
    pairs.retain(|_, value| !value.is_empty());
    pairs
}

trapline_sdk::export_formatter!(Alertmanager);
