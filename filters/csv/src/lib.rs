//! Writes each record as one row of CSV, as RFC 4180 has it.

use trapline_common::{is_unfiltered, push_number};
use trapline_sdk::{FormatError, Formatter, Framing, Id, Kind, Number, Record, Timestamp, Value};

use crate::column::Column;

mod cell;
mod column;
mod nested;
#[cfg(test)]
mod tests;

const MAX_COLUMNS: usize = 256;

trapline_sdk::params! {
    #[serde(default)]
    struct Params {
        /// Besides those of the default: labels.KEY, fields.NAME and varbinds.NAME-OR-OID.
        columns: Vec<String>,
        /// A comma, a semicolon, a tab or a vertical bar.
        separator: String,
        /// Whether each file, request or message begins with the names of the columns.
        header: bool,
    }
}

impl Default for Params {
    fn default() -> Self {
        Self {
            columns: column::STANDARD.map(String::from).into(),
            separator: ",".into(),
            header: true,
        }
    }
}

struct Csv {
    columns: Vec<Column>,
    separator: u8,
    header: Vec<u8>,
    /// Whether a column has the field `unfiltered`.
    shows_unfiltered: bool,
    /// The last time that was written, which many rows share.
    time: Option<(i64, [u8; 27])>,
    /// By the key of the subject: the cell of its labels, or nothing yet.
    labels: Vec<Vec<u8>>,
}

impl Formatter for Csv {
    const NAME: &str = "csv";
    const ABOUT: &str = "Writes each record as one row of CSV.";
    type Params = Params;

    fn new(params: Params) -> Result<Self, String> {
        let &[separator @ (b',' | b';' | b'\t' | b'|')] = params.separator.as_bytes() else {
            return Err(r#"separator: must be ",", ";", "\t" or "|""#.into());
        };
        if !(1..=MAX_COLUMNS).contains(&params.columns.len()) {
            return Err(format!("columns: must name from 1 to {MAX_COLUMNS} columns"));
        }
        let (mut columns, mut header) = (Vec::new(), Vec::new());
        for name in &params.columns {
            let column = Column::parse(name)?;
            if columns.contains(&column) {
                return Err(format!("columns: {name:?} is given twice"));
            }
            columns.push(column);
            cell::text(name, &mut header);
            header.push(separator);
        }
        end_row(&mut header);
        let header = if params.header { header } else { Vec::new() };
        let shows_unfiltered = [Column::Fields, Column::Field("unfiltered".into())]
            .iter()
            .any(|one| columns.contains(one));
        Ok(Self { columns, separator, header, shows_unfiltered, time: None, labels: Vec::new() })
    }

    fn framing(&self) -> Framing {
        let header = if self.header.is_empty() { "absent" } else { "present" };
        Framing::new(&format!("text/csv; charset=utf-8; header={header}")).header(&*self.header)
    }

    fn start_batch(&mut self) {
        self.labels.clear();
    }

    fn format(&mut self, record: Record, id: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let time = self.time_text(record.time()).ok_or("the time is not in the years 0 to 9999")?;
        let start = out.len();
        let needs_mark = !self.shows_unfiltered && is_unfiltered(record);
        for column in &self.columns {
            let text =
                |text: Option<&str>, out: &mut Vec<u8>| cell::text(text.unwrap_or_default(), out);
            let value = |value: Option<Value>, out: &mut Vec<u8>| {
                cell::value(value.unwrap_or_default(), out)
            };
            match column {
                Column::Time => out.extend_from_slice(&time),
                Column::Kind => out.extend_from_slice(record.kind().name().as_bytes()),
                Column::Monitor => text(record.monitor(), out),
                Column::Agent => text(record.agent(), out),
                Column::Oid => text(record.oid(), out),
                Column::Name => text(record.name(), out),
                Column::Index => text(record.index(), out),
                Column::Type => {
                    text((record.kind() == Kind::Value).then(|| record.value().type_name()), out)
                }
                Column::Value if needs_mark => marked(record.value(), out),
                Column::Value => cell::value(record.value(), out),
                Column::Display => text(record.display(), out),
                Column::Filter => text(record.filter(), out),
                Column::HadPrevious => value(record.had_previous().map(Value::from), out),
                Column::Varbinds => cell::text(&nested::varbinds(record), out),
                Column::Fields => cell::text(&nested::fields(record, &self.columns), out),
                Column::Labels => out.extend_from_slice(labels(&mut self.labels, record)),
                Column::Id if cell::is_plain(id.prefix) => {
                    out.extend_from_slice(id.prefix.as_bytes());
                    out.push(b'-');
                    push_number(Number::Unsigned(id.number), out);
                }
                Column::Id => cell::text(&id.to_string(), out),
                Column::Label(key) => text(record.label(key), out),
                Column::Field(name) => value(record.field(name), out),
                Column::Varbind(name) if needs_mark => {
                    marked(record.varbind(name).unwrap_or_default(), out)
                }
                Column::Varbind(name) => value(record.varbind(name), out),
            }
            out.push(self.separator);
        }
        // Readers pass over an empty line.
        if out.len() == start + 1 {
            out.splice(start..start, *b"\"\"");
        }
        end_row(out);
        Ok(())
    }
}

impl Csv {
    fn time_text(&mut self, time: i64) -> Option<[u8; 27]> {
        if self.time.is_none_or(|(last, _)| last != time) {
            self.time = Some((time, Timestamp::from_micros(time).to_ascii()?));
        }
        self.time.map(|(_, text)| text)
    }
}

fn labels<'a>(cells: &'a mut Vec<Vec<u8>>, record: Record) -> &'a [u8] {
    cells.resize(cells.len().max(record.subject_key() + 1), Vec::new());
    let cell = &mut cells[record.subject_key()];
    if cell.is_empty() {
        cell::text(&nested::labels(record), cell);
    }
    cell
}

/// So that what was read cannot pass for what the filter would have made of it.
#[cold]
fn marked(value: Value, out: &mut Vec<u8>) {
    if value != Value::Null {
        cell::text(&format!("unfiltered: {value}"), out);
    }
}

/// In place of the last separator.
fn end_row(out: &mut Vec<u8>) {
    out.pop();
    out.extend_from_slice(b"\r\n");
}

trapline_sdk::export_formatter!(Csv);
