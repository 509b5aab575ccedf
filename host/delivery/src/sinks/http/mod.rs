//! Posts bodies of records.

mod answer;
mod body_size;
mod influx;
mod otlp;
pub mod proxy;
mod triage;

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use trapline_config::{Http, Secret};
use trapline_model::time::{Micros, micros};
use trapline_sandbox::Framing;
use ureq::http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Uri};
use ureq::tls::TlsConfig;

pub use self::answer::Answer;
use self::answer::Refusal;
use self::body_size::BodySize;
pub use self::triage::{Consumer, Triage};
use super::{Endpoint, Failure, OpenError, Payload, tls};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// InfluxDB may quote every line of a body.
const REPLY_BYTES: u64 = 16 << 20;
const QUOTED_CHARS: usize = 200;

pub struct Poster {
    client: Client,
    triage: Triage,
}

struct Client {
    agent: ureq::Agent,
    uri: Uri,
    headers: HeaderMap,
    spec: Http,
    body_size: BodySize,
    is_otlp: bool,
    /// Whether it has warned in a success. That is logged once, since it may do so in each.
    has_warned: bool,
    /// Whether the lines of a body become the items of one JSON array.
    sends_arrays: bool,
}

impl Poster {
    pub fn new(spec: &Http, framing: &Framing) -> Result<Self, OpenError> {
        let uri: Uri = spec
            .url
            .reveal()
            .parse()
            .map_err(|error| OpenError::Key("url", format!("is not a URL: {error}")))?;
        let encoding = match (&framing.content_encoding, spec.gzip) {
            (Some(own), true) => {
                return Err(OpenError::Key(
                    "gzip",
                    format!("this format is compressed already, with {own}"),
                ));
            }
            (own, gzip) => own.as_deref().or(gzip.then_some("gzip")),
        };
        let of_format = [(CONTENT_TYPE.as_str(), &*framing.content_type)]
            .into_iter()
            .chain(encoding.map(|name| (CONTENT_ENCODING.as_str(), name)));
        let of_format =
            of_format.chain(framing.headers.iter().map(|(name, value)| (&**name, &**value)));
        let mut headers = HeaderMap::new();
        for (name, value) in
            of_format.chain(spec.headers.iter().map(|(name, value)| (&**name, value.reveal())))
        {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| {
                OpenError::Key("headers", format!("{name:?} cannot be sent as a header"))
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let is_tls = uri.scheme_str() == Some("https");
        let config = ureq::Agent::config_builder()
            .tls_config(if is_tls {
                tls::for_http(spec.ca.as_deref())?
            } else {
                TlsConfig::default()
            })
            .proxy(proxy::for_url(&uri, |name| std::env::var(name).ok()))
            .http_status_as_error(false)
            // A redirect would turn the POST into a GET, or take the secret headers elsewhere.
            .max_redirects(0)
            .timeout_global(Some(spec.timeout))
            .user_agent(concat!("trapline/", env!("CARGO_PKG_VERSION")));
        let is_prometheus = headers.contains_key("x-prometheus-remote-write-version");
        let is_otlp = headers.get("x-trapline-protocol").is_some_and(|name| name == "otlp");
        let (agent, body_size) = (config.build().into(), BodySize::default());
        Ok(Self {
            client: Client {
                agent,
                uri,
                headers,
                spec: spec.clone(),
                body_size,
                is_otlp,
                has_warned: false,
                sends_arrays: false,
            },
            triage: Triage::new(spec.max_records.into(), is_prometheus),
        })
    }

    /// For a format that writes lines of JSON, and a consumer that wants them in one array.
    pub fn sending_arrays(mut self) -> Self {
        self.client.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        self.client.sends_arrays = true;
        self
    }
}

impl Client {
    fn post(&self, body: &[u8]) -> Result<Response<Vec<u8>>, ureq::Error> {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (ureq::http::Method::POST, self.uri.clone(), self.headers.clone());
        Ok(self.agent.run(request)?.map(|reply| {
            // Read to its end, so that the connection can be used again.
            let mut bytes = Vec::new();
            let _ = reply.into_reader().take(REPLY_BYTES).read_to_end(&mut bytes);
            bytes
        }))
    }

    /// With its body in words. Also gives how many records an OTLP receiver says that it left out.
    fn read(&mut self, response: Response<Vec<u8>>) -> (Response<String>, usize) {
        let is_success = response.status().is_success();
        let reply = self.is_otlp.then(|| otlp::Reply::read(is_success, response.body()));
        let Some(otlp::Reply { rejected, words }) = reply.flatten() else {
            return (response.map(|bytes| String::from_utf8_lossy(&bytes).into()), 0);
        };
        let is_warning = is_success && rejected == 0 && !words.is_empty();
        let response = response.map(|_| words);
        if is_warning && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("{}", self.quote(&response));
        }
        (response, rejected)
    }

    /// Messages name the host alone, since a path or a query may hold a token.
    fn host(&self) -> &str {
        self.uri.authority().map_or("", |authority| authority.as_str())
    }

    fn quote(&self, response: &Response<String>) -> String {
        let quoted: String = self.redact(response.body()).chars().take(QUOTED_CHARS).collect();
        let quoted = quoted.trim().replace(char::is_control, " ");
        format!("{} answered {} {quoted}", self.host(), response.status()).trim_end().into()
    }

    /// A receiver may echo what it was sent, or the token in it.
    fn redact(&self, text: &str) -> String {
        let of_headers = self.spec.headers.iter().flat_map(|(_, value)| {
            [value.reveal()].into_iter().chain(value.reveal().split_whitespace().skip(1))
        });
        let mut secrets = Vec::from_iter(self.spec.url.secrets().chain(of_headers.map(Into::into)));
        secrets.retain(|secret| !secret.is_empty());
        // One may be a part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.iter().fold(text.into(), |text: String, secret| text.replace(secret, Secret::MASK))
    }
}

impl Consumer for Client {
    fn body_bytes(&self) -> usize {
        self.body_size.bytes()
    }

    fn send(&mut self, payload: &mut Payload<'_>, records: &[&[u8]]) -> Result<Answer, Failure> {
        let (mut body, size) = (payload.body(records)?, records.iter().map(|one| one.len()).sum());
        if self.sends_arrays {
            let lines = Vec::from_iter(body.trim_ascii().split(|&byte| byte == b'\n'));
            body = [&b"["[..], &lines.join(&b','), b"]"].concat();
        }
        if self.spec.gzip {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            body = encoder.write_all(&body).and_then(|()| encoder.finish())?;
        }
        let began = Instant::now();
        let response = self.post(&body).map_err(|error| {
            if may_be_too_long(&error) {
                self.body_size.timed_out(size);
            }
            Failure::new(self.redact(&format!("{}: {error}", self.host())))
        })?;
        let (response, rejected) = self.read(response);
        let status = response.status().as_u16();
        let answer = match rejected {
            0 => Answer::read(status, response.body(), || self.quote(&response).into()),
            count => Some(Answer::AllBut(count, self.quote(&response).into())),
        };
        match (&answer, status) {
            (Some(Answer::Refused(Refusal::TooLarge, _)), _) => {
                self.body_size.too_large(size, records.len())
            }
            (_, 408 | 504) => self.body_size.timed_out(size),
            (Some(_), _) => self.body_size.answered(size, began.elapsed(), self.spec.timeout),
            (None, _) => {}
        }
        let pause = retry_after(response.headers(), SystemTime::now());
        let is_final = |answer: &Answer| pause == 0 || !matches!(answer, Answer::Refused(..));
        answer
            .filter(is_final)
            .ok_or_else(|| Failure { pause, ..Failure::new(self.quote(&response)) })
    }
}

/// A server may also hang up on a body that is too large or too slow for it.
fn may_be_too_long(error: &ureq::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, TimedOut, UnexpectedEof};
    match error {
        ureq::Error::Timeout(_) => true,
        ureq::Error::Io(error) => {
            matches!(error.kind(), TimedOut | BrokenPipe | ConnectionReset | UnexpectedEof)
        }
        _ => false,
    }
}

impl Endpoint for Poster {
    fn rows_at_once(&self) -> usize {
        self.client.spec.max_records.into()
    }

    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let now = micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        self.triage.deliver(&mut self.client, payload, now)
    }
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Micros {
    let text =
        headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).unwrap_or_default().trim();
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(now).ok();
    micros(
        text.parse()
            .ok()
            .map(Duration::from_secs)
            .or_else(until_date)
            .unwrap_or_default()
            .min(LONGEST_RETRY_AFTER),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_bounded() {
        let now = httpdate::parse_http_date("Fri, 25 Dec 2026 10:00:00 GMT").unwrap();
        for (text, seconds) in [
            ("7", 7),
            ("Fri, 25 Dec 2026 10:01:30 GMT", 90),
            ("Fri, 25 Dec 2026 09:00:00 GMT", 0),
            ("99999999999", 3600),
            ("soon", 0),
        ] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]);
            assert_eq!(retry_after(&headers, now), seconds * 1_000_000, "{text}");
        }
    }
}
