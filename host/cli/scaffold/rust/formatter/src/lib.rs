use std::io::Write;

use trapline_sdk::{FormatError, Formatter, Framing, Id, Kind, NoParams, Record};

struct Lines;

impl Formatter for Lines {
    const NAME: &str = "my-module";
    const ABOUT: &str = "Writes each record as a line of text.";
    type Params = NoParams;

    fn new(_: NoParams) -> Result<Self, String> {
        Ok(Self)
    }

    fn framing(&self) -> Framing {
        Framing::new("text/plain; charset=utf-8")
    }

    fn format(&mut self, record: Record, _: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let (agent, oid) = (record.agent().unwrap_or("-"), record.oid().unwrap_or("-"));
        write!(out, "{} {} {agent} {oid}", record.timestamp(), record.kind().name())?;
        if record.kind() == Kind::Value {
            // In quotes, so that a device's text cannot begin a line of its own.
            write!(out, " {:?}", record.value().to_string())?;
        }
        Ok(writeln!(out)?)
    }
}

trapline_sdk::export_formatter!(Lines);

#[cfg(test)]
mod tests;
