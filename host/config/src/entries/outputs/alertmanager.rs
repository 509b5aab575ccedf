//! The keys of an Alertmanager output.

use std::time::Duration;

use super::http::{self, Headers, Http};
use super::network::{UrlText, timeout};
use crate::declare::*;
use crate::secret::Secret;
use crate::url::Url;

const ALERTS_PATH: &str = "/api/v2/alerts";
const ALERTS_IN_A_REQUEST: u16 = 1000;

pub(super) const IN_ORDER: &str = "does not go with this type, whose alarms must arrive in order";

table! {
    /// An output that keeps the alarms that stand firing in Alertmanager.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Alertmanager {
        /// Where its web page is.
        pub url: Url = key("url", URL).required(),
        /// Headers of each request. Every value is a secret.
        pub headers: Vec<(Box<str>, Secret)> = key("headers", Headers).default_empty(),
        /// How often the alarms that stand are sent again.
        pub resend: Duration =
            key("resend", Timespan(millis(100)..=seconds(60))).default(seconds(30)),
        /// For one whole request.
        pub timeout: Duration = timeout(),
        /// The text of the PEM certificates to trust. By default, the system's.
        pub ca: Option<Box<str>> = key("ca", Certificates).optional(),
    }
    finish: take_login;
}

const URL: UrlText = UrlText { example: "http://127.0.0.1:9093", ..http::URL };

impl Alertmanager {
    /// How its requests are made. `url` may end in the path of the API, or leave that out.
    pub fn http(&self) -> Http {
        let url = self.url.reveal();
        let (base, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
        let base = base.trim_end_matches('/');
        let endings = [ALERTS_PATH, "/api/v1/alerts", "/api/v2"];
        let base = endings.iter().find_map(|ending| base.strip_suffix(ending)).unwrap_or(base);
        Http {
            url: Url::new(&[base, ALERTS_PATH, query].concat()),
            headers: self.headers.clone(),
            gzip: false,
            timeout: self.timeout,
            max_records: ALERTS_IN_A_REQUEST,
            ca: self.ca.clone(),
        }
    }
}

fn take_login(output: Alertmanager, keys: &Keys) -> Alertmanager {
    Alertmanager { headers: http::take_login(output.http(), keys).headers, ..output }
}
