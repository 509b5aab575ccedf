//! Writes each record as one syslog message of RFC 5424, on one line.

use std::io::Write;

use trapline_sdk::{FormatError, Formatter, Framing, Id, Kind, Record, Value};

mod data;
#[cfg(test)]
mod tests;
mod text;

const LONGEST_HOST_NAME: usize = 255;

trapline_sdk::params! {
    #[serde(default)]
    struct Params {
        facility: Facility,
        /// A message is cut to this size. The default is what rsyslog takes.
        #[schemars(range(min = 1024, max = 65_000))]
        max_bytes: usize,
        /// The private enterprise number in the names of the structured data.
        enterprise: u32,
    }

    /// The facility of every message.
    #[derive(Clone, Copy)]
    enum Facility {
        User = 1,
        Daemon = 3,
        Local0 = 16,
        Local1,
        Local2,
        Local3,
        Local4,
        Local5,
        Local6,
        Local7,
    }
}

impl Default for Params {
    fn default() -> Self {
        Self { facility: Facility::Daemon, max_bytes: 8000, enterprise: 32473 }
    }
}

struct Syslog {
    params: Params,
    /// The free text of the record at hand.
    message: Vec<u8>,
}

impl Formatter for Syslog {
    const NAME: &str = "syslog";
    const ABOUT: &str = "Writes each record as one syslog message of RFC 5424.";
    type Params = Params;

    fn new(params: Params) -> Result<Self, String> {
        if !(1024..=65_000).contains(&params.max_bytes) {
            return Err("max-bytes: must be from 1024 to 65000".into());
        }
        Ok(Self { params, message: Vec::new() })
    }

    fn framing(&self) -> Framing {
        Framing::new("text/plain; charset=utf-8")
    }

    fn format(&mut self, record: Record, id: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let Params { facility, max_bytes, enterprise } = self.params;
        let end = out.len() + max_bytes;
        write!(out, "<{}>1 {} ", facility as u8 * 8 + severity(record), record.timestamp())?;
        let host = sender(record).unwrap_or("-");
        text::push_name(host, LONGEST_HOST_NAME, |_| true, out);
        write!(out, " trapline - {} ", record.kind().name())?;

        self.message.clear();
        text::describe(record, &mut self.message);
        // Each of the two may have half of the room, and what the other leaves.
        let kept_for_message = (self.message.len() + 1).min((end - out.len()) / 2);
        data::write(record, id, enterprise, end - kept_for_message, out);
        out.push(b' ');
        out.extend_from_slice(text::cut(&self.message, end.saturating_sub(out.len())));
        out.push(b'\n');
        Ok(())
    }
}

fn field<'a>(record: Record<'a>, name: &str) -> Option<&'a str> {
    record.field(name).and_then(Value::as_str)
}

fn is_cleared(record: Record) -> bool {
    record.kind() == Kind::Alarm && field(record, "state") == Some("cleared")
}

fn severity(record: Record) -> u8 {
    let [critical, error, warning, notice, info] = [2, 3, 4, 5, 6];
    match (field(record, "severity"), record.kind()) {
        _ if is_cleared(record) => notice,
        (Some("critical"), _) => critical,
        (Some("major"), _) => error,
        (Some("minor" | "warning"), _) | (None, Kind::Unreachable | Kind::Alert) => warning,
        (Some("info"), _) | (_, Kind::Value) => info,
        _ => notice,
    }
}

/// The agent, or the address of a sender that is none.
fn sender(record: Record<'_>) -> Option<&str> {
    let address = || Some(field(record, "source")?.rsplit_once(':')?.0.trim_matches(['[', ']']));
    record.agent().or_else(address).filter(|name| !name.is_empty())
}

trapline_sdk::export_formatter!(Syslog);
