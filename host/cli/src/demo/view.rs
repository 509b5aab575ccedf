//! The demo's lines of text.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use trapline_model::ledger::Stage;
use trapline_sim::oids;

use crate::terminal::printable;

const NAMES: [(&str, &str); 9] = [
    (oids::SYS_DESCR, "sysDescr"),
    (oids::SYS_UP_TIME, "sysUpTime"),
    (oids::SYS_NAME, "sysName"),
    (oids::IF_INDEX, "ifIndex"),
    (oids::IF_OPER_STATUS, "ifOperStatus"),
    (oids::TEMPERATURE, "temperature"),
    (oids::COLD_START, "coldStart"),
    (oids::LINK_DOWN, "linkDown"),
    (oids::LINK_UP, "linkUp"),
];

/// The numbers are those of the terminal's escape codes.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain = 0,
    Story = 1,
    Aside = 2,
    Bad = 31,
    Good = 32,
    Trap = 33,
}

pub fn paint(tone: Tone, text: &str) -> String {
    format!("\x1b[{}m{text}\x1b[0m", tone as u8)
}

pub fn introduction(api: SocketAddr, binary: &Path, data_dir: &Path) -> String {
    let quoted = |path: &Path| {
        format!("'{}'", printable(&path.display().to_string()).replace('\'', r"'\''"))
    };
    let (binary, data_dir) = (quoted(binary), quoted(data_dir));
    format!(
        "Its API is on http://{api}, with the token in admin.token in its data directory.\n\
         In another terminal, try this, and `tail` or `export` in place of `status`:\n\n  \
         {binary} status --api http://{api} --data-dir {data_dir}\n\n\
         {}",
        columns("TIME (UTC)", "AGENT", "MONITOR", "FILTER", "RECORD")
    )
}

fn columns(time: &str, agent: &str, monitor: &str, filter: &str, what: &str) -> String {
    format!("{time:<13} {agent:<7} {monitor:<12} {filter:<15} {what}")
}

pub fn record(record: &Value) -> (Tone, String) {
    let (tone, what) = match record["kind"].as_str() {
        Some("value") if record["recovered"] == true => (Tone::Good, "reachable again".into()),
        Some("value") if record["monitor"] == "devices" => (Tone::Plain, reading(record)),
        Some("value") => {
            (if record["filter"] == "band" { Tone::Bad } else { Tone::Plain }, variable(record))
        }
        Some("trap") => (Tone::Trap, trap(record)),
        Some("unreachable") => (Tone::Bad, format!("unreachable: {}", text(&record["reason"]))),
        _ => (Tone::Bad, format!("alert: {}", text(&record["message"]))),
    };
    let [time, agent, monitor, filter] =
        ["time", "agent", "monitor", "filter"].map(|key| text(&record[key]));
    let (time, filter) =
        (time.get(11..23).unwrap_or(&time), if filter.is_empty() { "-" } else { &filter });
    (tone, columns(time, &agent, &monitor, filter, &what))
}

pub fn savings(ledger: &[Stage]) -> String {
    let filters = ledger.iter().filter(|stage| stage.stage == "filter");
    let sum = |count: fn(&Stage) -> u64| filters.clone().map(count).sum::<u64>();
    let samples = sum(|stage| stage.came_in);
    // The record that stands for a batch of samples is not a saving.
    let saved = sum(|stage| stage.filtered).saturating_sub(sum(|stage| stage.added));
    format!("the filters saved {saved} of {samples} samples ({}%)", saved * 100 / samples.max(1))
}

fn trap(record: &Value) -> String {
    let mut parts = vec![format!("trap {}", name(&record["oid"]))];
    parts.extend(record["varbinds"].get(0).map(variable));
    parts.extend(record["count"].as_u64().map(|count| format!("{count} folded into one")));
    parts.join(", ")
}

/// A value that a profile has named.
fn reading(record: &Value) -> String {
    let (name, value) = (text(&record["name"]), record["value"].as_f64().unwrap_or(f64::NAN));
    let labels =
        ["component", "vendor", "model", "profile"].map(|key| text(&record["labels"][key]));
    let labels = Vec::from_iter(labels.into_iter().filter(|label| !label.is_empty())).join(", ");
    let line = format!("{name} = {}", (value * 10.0).round() / 10.0);
    if labels.is_empty() { line } else { format!("{line} ({labels})") }
}

fn variable(variable: &Value) -> String {
    let (name, value) = (name(&variable["oid"]), &variable["value"]);
    let shown = match value.as_u64() {
        Some(1) if name.starts_with("ifOperStatus") => "up".into(),
        Some(2) if name.starts_with("ifOperStatus") => "down".into(),
        Some(ticks) if variable["type"] == "timeticks" => {
            uptime(Duration::from_millis(ticks.saturating_mul(10)))
        }
        _ if value.is_string() => format!("\"{}\"", text(value)),
        _ => value.to_string(),
    };
    format!("{name} = {shown}")
}

fn uptime(time: Duration) -> String {
    match time.as_secs() / 86_400 {
        days @ 2.. => format!("{days} days"),
        _ => format!("{:.2} s", time.as_secs_f64()),
    }
}

fn name(oid: &Value) -> String {
    let oid = text(oid);
    let named = NAMES.iter().find_map(|(known, name)| {
        let index =
            oid.strip_prefix(known).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
        Some(format!("{name}{index}"))
    });
    named.unwrap_or(oid)
}

/// Anyone on this machine can send the demo a trap, so no text reaches the terminal as it came.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().escape_debug().to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_record_is_one_line_that_cannot_drive_the_terminal() {
        let varbind = json!({"oid": "1.3.6.1.2.1.2.2.1.10.3", "type": "string", "value": "a\n\x1b[2J\u{9b}\u{202e}"});
        let (_, line) = record(&json!({
            "time": "2026-01-02T10:00:00.123456Z", "kind": "trap", "monitor": "links", "agent": "sw1",
            "oid": oids::LINK_DOWN, "varbinds": [varbind], "count": 7,
        }));
        let what = r#"trap linkDown, 1.3.6.1.2.1.2.2.1.10.3 = "a\n\u{1b}[2J\u{9b}\u{202e}", 7 folded into one"#;
        assert_eq!(line, format!("10:00:00.123  sw1     links        -               {what}"));
    }

    #[test]
    fn savings_count_filters_alone_and_not_the_records_that_they_add() {
        let stage = |kind, came_in, filtered, added| Stage {
            came_in,
            filtered,
            added,
            ..Stage::new(kind, "")
        };
        let ledger =
            [stage("filter", 150, 140, 0), stage("filter", 50, 48, 8), stage("routing", 20, 20, 0)];
        assert_eq!(savings(&ledger), "the filters saved 180 of 200 samples (90%)");
    }
}
