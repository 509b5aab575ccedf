//! Reads records back from the JSON lines that `trapline tail` and the `json` format write.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use trapline_model::batch::{Kind, Row, flag};
use trapline_model::time::{Micros, SECOND};
use trapline_model::{Batch, Oid, Value};

/// 2026-01-01T00:00:00Z. A line with no time comes a second after the one before.
const START: Micros = 1_767_225_600 * SECOND;

pub fn read_text(path: &Path) -> Result<String> {
    decode(&super::component::read_file(path)?).with_context(|| path.display().to_string())
}

pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER));
        bail!("line {}: not UTF-8; save the file in that encoding", line.count() + 1);
    }
    Ok(text.into())
}

/// The lines that are not blank, each with its number.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty())
}

/// A batch of one record for each line, with the number of that line.
pub fn records(text: &str) -> impl Iterator<Item = Result<(usize, Batch)>> {
    let mut time = START - SECOND;
    lines(text).map(move |(number, line)| {
        let batch = record(line, time + SECOND).with_context(|| format!("line {number}"))?;
        time = batch.times[0];
        Ok((number, batch))
    })
}

/// The keys of an object that have not been read yet. Numbers stay text until their type is known.
#[derive(Deserialize)]
struct Keys<'a>(#[serde(borrow)] BTreeMap<String, &'a RawValue>);

impl<'a> Keys<'a> {
    fn of_line(line: &'a str) -> Result<Self> {
        serde_json::from_str(line).map_err(|error| {
            let cause = match line.trim_start().chars().next() {
                Some('[') => "it is a list".into(),
                Some('{') if error.is_eof() => "it ends too soon".into(),
                Some('{') => error.to_string().replace("line 1 ", ""),
                first => format!("it begins with {:?}", first.unwrap_or_default()),
            };
            anyhow!("{cause}; each line must be one JSON object, as `trapline tail` writes it")
        })
    }

    fn take<T: Deserialize<'a>>(&mut self, key: &str, expected: &str) -> Result<Option<T>> {
        let Some(raw) = self.0.remove(key) else { return Ok(None) };
        serde_json::from_str(raw.get()).map_err(|_| anyhow!("`{key}` must be {expected}"))
    }

    fn text(&mut self, key: &str) -> Result<String> {
        Ok(self.take(key, "a string")?.unwrap_or_default())
    }

    fn add_object(&mut self, batch: &mut Batch) -> Result<u32> {
        let mut oid = self.text("oid")?;
        if !oid.is_empty() {
            let parsed = oid.parse::<Oid>().ok();
            oid = parsed
                .with_context(|| format!("`oid` must be dotted numbers, not {oid:?}"))?
                .to_string();
        }
        Ok(batch.add_object(&oid, &self.text("name")?, &self.text("index")?))
    }

    fn value(&mut self) -> Result<Owned> {
        let kind = self.text("type")?.trim().to_lowercase();
        match self.0.remove("value") {
            Some(raw) => match Owned::read(&kind, raw.get()).context("`value`")? {
                Owned::Plain(Value::Boolean(_)) => bail!("`value` cannot be true or false"),
                value => Ok(value),
            },
            None if kind == "null" => Ok(Owned::Plain(Value::Null)),
            None => bail!("`value` is missing"),
        }
    }
}

enum Owned {
    Plain(Value<'static>),
    Text(for<'a> fn(&'a str) -> Value<'a>, String),
    Bytes(Vec<u8>),
}

impl Owned {
    /// With no `kind`, it is the one that the JSON suggests.
    fn read(kind: &str, json: &str) -> Result<Self> {
        let unsigned =
            |wrap: fn(u64) -> Value<'static>| json.parse().ok().map(wrap).map(Self::Plain);
        let text = || serde_json::from_str::<String>(json).ok();
        let value = match kind {
            "" => {
                let is_whole = json.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
                let kinds = ["null", "boolean", "string", "integer", "counter64", "float"];
                let kinds = &kinds[..kinds.len() - usize::from(is_whole)];
                let found = kinds.iter().find_map(|kind| Self::read(kind, json).ok());
                return found.context("must be a string, or a number of at most 64 bits");
            }
            "null" => (json == "null").then_some(Self::Plain(Value::Null)),
            "boolean" => json.parse().ok().map(Value::Boolean).map(Self::Plain),
            "integer" => json.parse().ok().map(Value::Integer).map(Self::Plain),
            "counter32" => unsigned(Value::Counter32),
            "counter64" => unsigned(Value::Counter64),
            "gauge32" => unsigned(Value::Gauge32),
            "timeticks" => unsigned(Value::TimeTicks),
            // JSON has no way to write a float that is not finite.
            "float" if json == "null" => Some(Self::Plain(Value::Float(f64::NAN))),
            "float" => json.parse().ok().map(Value::Float).map(Self::Plain),
            "string" => text().map(|text| Self::Text(|text| Value::String(text), text)),
            "oid" => text().map(|text| Self::Text(|text| Value::Oid(text), text)),
            "ip" => text().map(|text| Self::Text(|text| Value::Ip(text), text)),
            "bytes" => text().and_then(|text| hex::decode(text).ok()).map(Self::Bytes),
            _ => bail!(
                "the type {kind:?} is none of integer, counter32, counter64, gauge32, timeticks, \
                float, string, bytes, oid, ip and null"
            ),
        };
        value.with_context(|| format!("{json:.60} is not of the type {kind}"))
    }

    fn get(&self) -> Value<'_> {
        match self {
            Self::Plain(value) => *value,
            Self::Text(wrap, text) => wrap(text),
            Self::Bytes(bytes) => Value::Bytes(bytes),
        }
    }
}

fn record(line: &str, default_time: Micros) -> Result<Batch> {
    let mut keys = Keys::of_line(line)?;
    let kind = match &*keys.text("kind")?.trim().to_lowercase() {
        "" if keys.0.contains_key("varbinds") => Kind::Trap,
        "" | "value" => Kind::Value,
        "trap" => Kind::Trap,
        "unreachable" => Kind::Unreachable,
        "alert" => Kind::Alert,
        "alarm" => Kind::Alarm,
        other => bail!("`kind` must be value, trap, unreachable, alert or alarm, not {other:?}"),
    };
    let time = match keys.take::<String>("time", "a string like \"2026-01-01T10:00:00Z\"")? {
        Some(text) => text
            .parse::<chrono::DateTime<chrono::Utc>>()
            .map_err(|_| anyhow!("`time` must be like \"2026-01-01T10:00:00Z\", not {text:?}"))?
            .timestamp_micros(),
        None => default_time,
    };
    let flags = match keys.take("had_previous", "true or false")? {
        Some(true) => flag::HAS_PREVIOUS_KEY | flag::HAD_PREVIOUS,
        Some(false) => flag::HAS_PREVIOUS_KEY,
        None => 0,
    };
    let mut batch = Batch::new(keys.text("monitor")?.into(), 0);
    batch.filter = keys.text("filter")?.into();
    let labels: BTreeMap<String, String> =
        keys.take("labels", "an object of strings")?.unwrap_or_default();
    let subject =
        batch.add_subject(&keys.text("agent")?, labels.iter().map(|(key, text)| (&**key, &**text)));
    let object = keys.add_object(&mut batch)?;
    let value = if kind == Kind::Value { keys.value()? } else { Owned::Plain(Value::Null) };
    let display = &keys.text("display")?;
    batch.push(Row { time, kind, flags, subject, object, value: value.get(), display });

    let varbinds: Vec<Keys> = keys.take("varbinds", "a list of objects")?.unwrap_or_default();
    for (number, varbind) in (1..).zip(varbinds) {
        add_varbind(&mut batch, varbind).with_context(|| format!("varbind {number}"))?;
    }
    keys.0.remove("id");
    add_fields(&mut batch, keys)?;
    Ok(batch)
}

fn add_varbind(batch: &mut Batch, mut keys: Keys) -> Result<()> {
    ensure!(keys.0.contains_key("oid"), "`oid` is missing");
    let (object, value) = (keys.add_object(batch)?, keys.value()?);
    let raw = hex::decode(keys.text("raw")?).context("`raw` must be in hex")?;
    batch.add_varbind(object, value.get(), &keys.text("display")?, &raw);
    Ok(())
}

fn add_fields(batch: &mut Batch, keys: Keys) -> Result<()> {
    let mut fields = Vec::from_iter(keys.0);
    // Each is a piece of the line, so this is their order there.
    fields.sort_by_key(|(_, raw)| raw.get().as_ptr());
    for (name, raw) in fields {
        // The fields of the host's whose type does not show in JSON.
        let kind = match &*name {
            "uptime" => "timeticks",
            "raw" => "bytes",
            "agent_address" => "ip",
            _ => "",
        };
        let value = Owned::read(kind, raw.get()).or_else(|_| Owned::read("", raw.get()));
        batch.add_field(&name, value.with_context(|| format!("`{name}`"))?.get());
    }
    Ok(())
}
