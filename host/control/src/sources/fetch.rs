//! The HTTP client of an inventory.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use trapline_config::{InventoryServer, SourceMethod};
use trapline_delivery::{proxy, tls};
use trapline_discovery::{Response, netbox};
use ureq::http::{Uri, header};
use ureq::tls::TlsConfig;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A busy NetBox takes many seconds for a page.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_BODY_BYTES: u64 = 256 << 20;

/// It has no `Debug`, since it holds a secret.
pub struct Fetcher {
    agent: ureq::Agent,
    authorization: Option<String>,
}

/// The library's own error would quote the URL, whose query may hold a secret.
fn parse(url: &str) -> Result<Uri, String> {
    url.parse().map_err(|_| "the URL is not valid".into())
}

impl Fetcher {
    pub fn new(server: &InventoryServer, method: &SourceMethod) -> Result<Self, String> {
        let url = parse(server.url.reveal())?;
        let tls = match url.scheme_str() {
            Some("https") => {
                tls::for_http(server.ca.as_deref()).map_err(|error| error.to_string())?
            }
            _ => TlsConfig::default(),
        };
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(proxy::for_url(&url, |name| std::env::var(name).ok()))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_redirects_will_error(false)
            // A server may close an idle connection just as it is used again.
            .max_idle_connections(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("trapline/", env!("CARGO_PKG_VERSION")));
        let by_token = server.token.as_ref().map(|token| match method {
            SourceMethod::NetBox(_) => netbox::authorization(token.reveal()),
            _ => format!("Bearer {}", token.reveal().trim()),
        });
        let by_password =
            server.user.as_ref().zip(server.password.as_ref()).map(|(user, password)| {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.reveal())))
            });
        Ok(Self { agent: config.build().into(), authorization: by_token.or(by_password) })
    }

    pub fn get(&self, url: &str) -> Result<Response, String> {
        let mut request = self.agent.get(parse(url)?).header(header::ACCEPT, "application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let mut response = request.call().map_err(|error| match error {
            ureq::Error::BadUri(_) => "the URL is not valid".into(),
            error => format!("cannot reach the server: {error}"),
        })?;
        let body = response.body_mut().with_config().limit(MAX_BODY_BYTES).read_to_vec();
        let body = body.map_err(|error| match error {
            ureq::Error::BodyExceedsLimit(_) => {
                format!("the reply is larger than {} MiB", MAX_BODY_BYTES >> 20)
            }
            error => format!("the reply was cut short: {error}"),
        })?;
        Ok(Response { status: response.status().as_u16(), body })
    }
}
