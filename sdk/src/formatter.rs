use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::Record;
use crate::bindings::formatting::{Formatted, Ids, Rejection};
use crate::bindings::types::Batch;

/// Turns records into bytes.
///
/// A *body* is one file, request or message: the header, any number of records, and the footer.
/// The host may cut between any two records, and may format a record more than once, so a record's
/// bytes must depend on that record alone.
///
/// ```
/// use std::io::Write;
/// use trapline_sdk::{FormatError, Formatter, Framing, Id, NoParams, Record};
///
/// struct Numbers;
///
/// impl Formatter for Numbers {
///     const NAME: &str = "numbers";
///     const ABOUT: &str = "Writes each number after its OID.";
///     type Params = NoParams;
///
///     fn new(_: NoParams) -> Result<Self, String> {
///         Ok(Self)
///     }
///
///     fn framing(&self) -> Framing {
///         Framing::new("text/plain")
///     }
///
///     fn format(&mut self, record: Record, _: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
///         let number = record.value().as_f64().ok_or("not a number")?;
///         Ok(writeln!(out, "{} {number}", record.oid().unwrap_or_default())?)
///     }
/// }
///
/// trapline_sdk::export_formatter!(Numbers);
///
/// use trapline_sdk::testing::{FormatterHarness, Input};
///
/// let mut formatter = FormatterHarness::<Numbers>::new("{}")?;
/// let body = formatter.body([Input::value(7).oid("1.3.6.1"), Input::value("up")]);
/// assert_eq!(body, b"1.3.6.1 7\n");
/// # Ok::<(), String>(())
/// ```
pub trait Formatter: Sized + 'static {
    /// What the module calls itself.
    const NAME: &str;
    /// One sentence for people.
    const ABOUT: &str;
    /// It writes time series. By default its output then takes every value, and not only what the
    /// filters pass. Each has its final [name](Record::name) and, where that is known, the field
    /// `unit`. See also [`Record::ended`] and [`Record::is_counter`].
    const METRICS: bool = false;

    /// Declared with [`params!`](crate::params!), or [`NoParams`](crate::NoParams).
    type Params: DeserializeOwned + JsonSchema;

    /// Takes the parameters, or says what is wrong with them.
    fn new(params: Self::Params) -> Result<Self, String>;

    /// What surrounds the records of a body. Asked once.
    fn framing(&self) -> Framing;

    /// A batch begins: forget whatever was kept by [`Record::subject_key`] or
    /// [`Record::object_key`]. Its records share their monitor, filter and [`Id::prefix`].
    fn start_batch(&mut self) {}

    /// Appends a record to `out`, leaving what is there alone. To skip the record, append nothing.
    /// An error rejects this record only, and takes back what was appended for it.
    fn format(&mut self, record: Record, id: Id, out: &mut Vec<u8>) -> Result<(), FormatError>;

    /// Encodes a whole body. Called only if the framing has a content encoding.
    fn encode(&mut self, body: Vec<u8>) -> Vec<u8> {
        body
    }
}

/// Why a record cannot be formatted. `?` makes one of any error, or of text.
///
/// ```
/// let error: trapline_sdk::FormatError = "a trap has no place in this format".into();
/// assert_eq!(error.to_string(), "a trap has no place in this format");
/// ```
pub type FormatError = Box<dyn std::error::Error>;

/// What surrounds the records of a body.
///
/// ```
/// let framing = trapline_sdk::Framing::new("application/xml").header("<log>").footer("</log>");
/// assert_eq!(framing.footer, b"</log>");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Framing {
    /// Such as `application/x-ndjson`.
    pub content_type: String,
    /// Such as `snappy`.
    pub content_encoding: Option<String>,
    /// Further headers of an HTTP request, by name and value.
    pub headers: Vec<(String, String)>,
    /// What comes before the first record.
    pub header: Vec<u8>,
    /// What comes after the last record.
    pub footer: Vec<u8>,
}

impl Framing {
    /// Bare records of this content type.
    pub fn new(content_type: &str) -> Self {
        Self { content_type: content_type.into(), ..Self::default() }
    }

    /// Has each body go through [`Formatter::encode`].
    pub fn content_encoding(self, encoding: &str) -> Self {
        Self { content_encoding: Some(encoding.into()), ..self }
    }

    /// Adds a header to each HTTP request. The host refuses those that are its own to set, such as
    /// `Content-Type` and `Authorization`.
    pub fn http_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the header.
    pub fn header(self, header: impl Into<Vec<u8>>) -> Self {
        Self { header: header.into(), ..self }
    }

    /// Sets the footer.
    pub fn footer(self, footer: impl Into<Vec<u8>>) -> Self {
        Self { footer: footer.into(), ..self }
    }
}

/// A record's id: unique within its output, and the same when the record is sent again. It is
/// displayed as the prefix, a hyphen and the number.
///
/// ```
/// assert_eq!(trapline_sdk::Id { prefix: "5f3a", number: 17 }.to_string(), "5f3a-17");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id<'a> {
    /// What comes before the hyphen.
    pub prefix: &'a str,
    /// What comes after it, in decimal.
    pub number: u64,
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.prefix, self.number)
    }
}

/// A configured formatter, whatever its type.
pub(crate) trait Run {
    fn format_batch(&mut self, batch: &Batch, ids: &Ids) -> Formatted;
    fn encode_body(&mut self, body: Vec<u8>) -> Vec<u8>;
}

/// Room for a typical record, so that the output is seldom moved as it grows.
const BYTES_PER_RECORD: usize = 384;

impl<F: Formatter> Run for F {
    fn format_batch(&mut self, batch: &Batch, ids: &Ids) -> Formatted {
        let rows = batch.times.len();
        let mut bytes = Vec::with_capacity(rows * BYTES_PER_RECORD);
        let mut ends = Vec::with_capacity(rows);
        let mut rejections = Vec::new();
        self.start_batch();
        for row in 0..rows {
            let start = bytes.len();
            let id = Id { prefix: &ids.prefix, number: ids.first.wrapping_add(row as u64) };
            if let Err(reason) = self.format(Record { batch, row }, id, &mut bytes) {
                bytes.truncate(start);
                rejections.push(Rejection { row: row as u32, reason: reason.to_string() });
            }
            ends.push(bytes.len() as u32);
        }
        Formatted { bytes, ends, rejections }
    }

    fn encode_body(&mut self, body: Vec<u8>) -> Vec<u8> {
        self.encode(body)
    }
}
