use trapline_model::Batch;

use crate::bindings::{borrow, formatting};
use crate::error::Fault;
use crate::guest::{Guest, SLOW_CALL_TIME};
use crate::log::shorten;

const MAX_HEADERS: usize = 16;
/// They say where a request goes, how it is carried, or who sends it.
const RESERVED_HEADERS: [&str; 16] = [
    "accept-encoding",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-real-ip",
];
const RESERVED_PREFIXES: [&str; 4] = ["proxy-", "x-forwarded-", "x-http-method", "x-method-"];

/// What goes round the records of one file, request or message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Framing {
    pub content_type: String,
    pub content_encoding: Option<String>,
    /// For an HTTP request.
    pub headers: Vec<(String, String)>,
    pub header: Vec<u8>,
    pub footer: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Formatted {
    pub bytes: Vec<u8>,
    /// Where each row ends in `bytes`.
    pub ends: Vec<u32>,
    /// The rows that the format cannot hold, and why.
    pub rejections: Vec<(u32, String)>,
}

impl Formatted {
    /// The bytes of these rows.
    #[inline]
    pub fn rows(&self, rows: std::ops::Range<usize>) -> &[u8] {
        let start_of = |row: usize| {
            row.checked_sub(1)
                .and_then(|before| self.ends.get(before))
                .map_or(0, |&end| end as usize)
        };
        self.bytes.get(start_of(rows.start)..start_of(rows.end)).unwrap_or_default()
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        self.rows(row..row + 1)
    }
}

/// A running formatter. `wit/formatter.wit` describes its calls.
pub struct FormatterInstance {
    guest: Guest,
    exports: formatting::Guest,
    framing: Framing,
}

fn invalid<T>(what: &str) -> Result<T, Fault> {
    Err(Fault::Invalid(what.into()))
}

fn fits_a_header(text: &str) -> bool {
    text.len() <= 200 && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

fn check_headers(headers: &[(String, String)]) -> Result<(), Fault> {
    if headers.len() > MAX_HEADERS {
        return invalid(&format!("more than {MAX_HEADERS} HTTP headers"));
    }
    for (position, (name, value)) in headers.iter().enumerate() {
        let is_word =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if name.is_empty() || !is_word || !fits_a_header(name) || !fits_a_header(value) {
            return invalid("an HTTP header that is not short, plain text");
        }
        // Some servers read an underscore as a hyphen.
        let plain = name.to_ascii_lowercase().replace('_', "-");
        if RESERVED_HEADERS.contains(&&*plain)
            || RESERVED_PREFIXES.iter().any(|prefix| plain.starts_with(prefix))
        {
            return invalid(&format!("the HTTP header {name}, which is not a formatter's to set"));
        }
        if headers[..position].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
            return invalid(&format!("the HTTP header {name} twice"));
        }
    }
    Ok(())
}

impl FormatterInstance {
    pub(crate) fn configure(
        mut guest: Guest,
        exports: formatting::Guest,
        params: &str,
    ) -> Result<Self, Fault> {
        let answer =
            guest.call_within(SLOW_CALL_TIME, |store| exports.call_configure(store, params))?;
        let formatting::Framing { content_type, content_encoding, headers, header, footer } =
            answer.map_err(|why| Fault::Refused(shorten(why)))?;
        if !std::iter::once(&content_type).chain(&content_encoding).all(|text| fits_a_header(text))
        {
            return invalid("a content type or encoding that is not short, plain text");
        }
        check_headers(&headers)?;
        if (header.len() + footer.len()) as u64 > guest.limits().output {
            return invalid("a header and footer over its output limit");
        }
        let framing = Framing { content_type, content_encoding, headers, header, footer };
        Ok(Self { guest, exports, framing })
    }

    pub fn framing(&self) -> &Framing {
        &self.framing
    }

    pub fn format(
        &mut self,
        records: &Batch,
        id_prefix: &str,
        first_id: u64,
    ) -> Result<Formatted, Fault> {
        let ids = formatting::Ids { prefix: id_prefix, first: first_id };
        let formatting::Formatted { bytes, ends, rejections } =
            self.guest.call_on_rows(records.len(), |store| {
                self.exports.call_format(store, borrow(records), ids)
            })?;
        self.check_size(&bytes)?;
        if ends.len() != records.len()
            || !ends.is_sorted()
            || ends.last().map_or(0, |&end| end as usize) != bytes.len()
        {
            return invalid("record ends that do not match its rows and bytes");
        }
        let in_order = rejections.is_sorted_by(|earlier, later| earlier.row < later.row);
        if !in_order || rejections.last().is_some_and(|last| last.row as usize >= records.len()) {
            return invalid("rejections with bad row numbers");
        }
        let rejections = rejections
            .into_iter()
            .map(|rejection| (rejection.row, shorten(rejection.reason)))
            .collect();
        let formatted = Formatted { bytes, ends, rejections };
        if formatted.rejections.iter().any(|&(row, _)| !formatted.row(row as usize).is_empty()) {
            return invalid("bytes for a row that it rejects");
        }
        Ok(formatted)
    }

    /// For a whole body, where the framing names an encoding.
    pub fn encode(&mut self, body: &[u8]) -> Result<Vec<u8>, Fault> {
        let encoded = self.guest.call(|store| self.exports.call_encode(store, body))?;
        self.check_size(&encoded).map(|()| encoded)
    }

    fn check_size(&self, bytes: &[u8]) -> Result<(), Fault> {
        let limit = self.guest.limits().output;
        if bytes.len() as u64 > limit {
            invalid(&format!("more than its limit of {limit} bytes"))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(headers: &[(&str, &str)]) -> Result<(), String> {
        let owned: Vec<_> =
            headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        check_headers(&owned).map_err(|fault| fault.to_string())
    }

    #[test]
    fn a_formatter_may_set_only_a_few_plain_headers_of_its_own() {
        assert_eq!(
            check(&[("X-Prometheus-Remote-Write-Version", "0.1.0"), ("Accept", "")]),
            Ok(())
        );
        let long = "x".repeat(201);
        for (headers, why) in [
            (&[("X-A", "1\r\nHost: other")][..], "plain text"),
            (&[("X A", "1")], "plain text"),
            (&[("", "1")], "plain text"),
            (&[(&*long, "1")], "plain text"),
            (&[("X-A", &*long)], "plain text"),
            (&[("HOST", "other")], "HOST, which is not"),
            (&[("Content_Length", "0")], "Content_Length, which is not"),
            (&[("Proxy-Authorization", "x")], "Proxy-Authorization, which is not"),
            (&[("X-A", "1"), ("x-a", "2")], "x-a twice"),
            (&[("X-A", "1"); 17], "more than 16"),
        ] {
            let error = check(headers).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }
}
