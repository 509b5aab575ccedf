//! The rows of a CSV file, however a spreadsheet has saved it.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use csv::ByteRecord;
use encoding_rs::{Encoding, UTF_8};
use trapline_config::{Address, Kind, Quoted, problem_at};

use super::headings;

pub const NO_ADDRESSES: &str =
    "no header names a column of addresses; call that column `address`, `ip` or `host`";
/// So many rows are looked at to tell what a column holds.
pub const SAMPLE_ROWS: usize = 1_000;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 30;
const MAX_COLUMNS: usize = 1_000;
/// Bounds the memory of the labels, which is many times that of a file full of tiny cells.
const MAX_CELLS: usize = 10_000_000;
/// A last line of our own. It comes back as a row unless an open quote has swallowed it.
const END: &str = "end";
/// What databases, spreadsheets and NetBox's tables show for no value.
const NO_VALUE: [&str; 6] = ["", "NULL", "null", "\\N", "#N/A", "—"];

pub struct Row {
    pub line: usize,
    /// Trimmed, and without the empty ones at the end.
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, at: usize) -> Option<&str> {
        self.cells.get(at).map(String::as_str).filter(|cell| !NO_VALUE.contains(cell))
    }

    /// A name may begin with `#` too.
    fn is_comment(&self) -> bool {
        match &self.cells[..] {
            [only] => only.starts_with('#'),
            all => all[0].starts_with("# ") && !all.iter().any(|cell| is_ip(cell)),
        }
    }
}

/// In any spelling, such as with a port or a prefix.
pub fn is_ip(cell: &str) -> bool {
    match cell.parse() {
        Ok(Address::Ip(_)) => true,
        Ok(Address::Host { name, .. }) => name.contains('%'),
        Err(_) => false,
    }
}

pub struct Sheet {
    text: String,
    separator: u8,
    pub header: Row,
}

impl Sheet {
    pub fn read(bytes: &[u8], charset: Option<&str>) -> Result<Self> {
        let is_workbook =
            bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0");
        ensure!(!is_workbook, "this is a workbook; save it as CSV (UTF-8)");
        let mut text = decode(bytes, charset)?;
        text.truncate(text.trim_end_matches('\x1a').len());

        let separators = match text.trim_start_matches('"').as_bytes() {
            [s, e, p, b'=', given, ..] if [*s, *e, *p].eq_ignore_ascii_case(b"sep") => vec![*given],
            _ => SEPARATORS.into(),
        };
        let found = known_header(&text, &separators).or_else(|| other_header(&text, &separators));
        let (separator, header) = found.context(NO_ADDRESSES)?;
        let line = header.line;
        ensure!(header.cells.len() <= MAX_COLUMNS, "line {line}: more than {MAX_COLUMNS} columns");

        let length = text.len();
        text.extend(["\n", END]);
        check_whole(&text, separator, line)?;
        text.truncate(length);
        Ok(Self { text, separator, header })
    }

    /// Those below the header. Only one is in memory at a time.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        rows(&self.text, self.separator).filter(|row| {
            row.line > self.header.line && row.cells != self.header.cells && !row.is_comment()
        })
    }
}

/// A byte order mark overrules the character set. Every line then ends in a line feed.
fn decode(bytes: &[u8], charset: Option<&str>) -> Result<String> {
    let encoding = charset.map_or(Ok(UTF_8), |name| {
        let labels = [name.to_owned(), name.replace('-', "")];
        let known =
            labels.iter().find_map(|one| Encoding::for_label_no_replacement(one.as_bytes()));
        known.with_context(|| {
            format!(
                "there is no character set {}; there are windows-1252, latin2, gbk and others",
                Quoted(name)
            )
        })
    })?;
    let (text, encoding, has_errors) = encoding.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if has_errors {
        let message = format!(
            "not valid {}; save the file as UTF-8, or name its character set, as in \
            --charset windows-1252",
            encoding.name()
        );
        bail!(problem_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0), &message));
    }
    Ok(text)
}

/// The separator and the row with which the most headings are known.
fn known_header(text: &str, separators: &[u8]) -> Option<(u8, Row)> {
    let candidates = separators.iter().flat_map(|&separator| {
        rows(text, separator).take(MAX_TITLE_ROWS + 1).filter_map(move |row| {
            let is_data = row.cells.iter().any(|cell| is_ip(cell));
            let known = headings::count_known(&row.cells).filter(|_| !is_data)?;
            Some(((Reverse((known, row.cells.len() > 1)), row.line), (separator, row)))
        })
    });
    candidates.min_by_key(|(rank, _)| *rank).map(|(_, found)| found)
}

/// The first of the widest rows that have a heading above the first IP address.
fn other_header(text: &str, separators: &[u8]) -> Option<(u8, Row)> {
    let candidates = separators.iter().filter_map(|&separator| {
        let (first, at) = rows(text, separator)
            .take(SAMPLE_ROWS)
            .find_map(|row| Some((row.line, row.cells.iter().position(|cell| is_ip(cell))?)))?;
        let above = rows(text, separator).take(MAX_TITLE_ROWS + 1);
        let above = above.take_while(|row| row.line < first);
        let above = above.filter(|row| row.cell(at).is_some() && !row.is_comment());
        Some((separator, above.min_by_key(|row| Reverse(row.cells.len()))?))
    });
    candidates.min_by_key(|(_, row)| Reverse(row.cells.len())).or_else(|| {
        // A bare list needs no header. Other columns do, since any might hold secrets.
        let first = rows(text, separators[0]).find(|row| !row.is_comment())?;
        let header = Row { line: 0, cells: vec!["address".into()] };
        matches!(&first.cells[..], [only] if is_ip(only)).then_some((separators[0], header))
    })
}

/// A pass that keeps nothing, so that a file past a limit is refused quickly.
fn check_whole(text: &str, separator: u8, header_line: usize) -> Result<()> {
    let (mut reader, mut record) = (reader(text, separator), ByteRecord::new());
    let (mut rows, mut cells, mut last) = (0, 0, (0, false));
    let most_rows = Kind::Agents.max_entries();
    while reader.read_byte_record(&mut record)? {
        let line = line_of(&record, text);
        last = (line, record.len() == 1 && record.as_slice() == END.as_bytes());
        if line > header_line && !last.1 {
            let filled = record.iter().filter(|cell| !cell.is_empty()).count();
            (rows, cells) = (rows + usize::from(filled > 0), cells + filled);
        }
        ensure!(rows <= most_rows, "more than 2,000,000 rows, which is the limit for agents");
        ensure!(
            cells <= MAX_CELLS,
            "more than 10,000,000 filled cells; remove columns, or import the file in parts"
        );
    }
    ensure!(last.1, "line {}: a quote is opened and never closed", last.0);
    Ok(())
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

/// A record's own position is before the empty lines above it.
fn line_of(record: &ByteRecord, text: &str) -> usize {
    record.position().map_or(0, |position| {
        let ahead = text.as_bytes().get(position.byte() as usize..).unwrap_or_default();
        position.line() as usize + ahead.iter().take_while(|&&byte| byte == b'\n').count()
    })
}

/// Those that are not empty.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let records = reader(text, separator).into_byte_records().map_while(Result::ok);
    records.filter_map(|record| {
        // One cell past the limit is enough to show that there are too many.
        let excess = record.iter().skip(MAX_COLUMNS).find(|cell| !cell.is_empty());
        let cells = record.iter().take(MAX_COLUMNS).chain(excess);
        let mut cells: Vec<_> = cells.map(|cell| tidy(&String::from_utf8_lossy(cell))).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        (!cells.is_empty()).then(|| Row { line: line_of(&record, text), cells })
    })
}

/// Quotes are still there if a space came before them.
fn tidy(cell: &str) -> String {
    let trimmed = cell.trim_matches(|c: char| c.is_whitespace() || "\u{200b}\u{feff}".contains(c));
    let quoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| cell.starts_with(' ')).unwrap_or(trimmed).into()
}
