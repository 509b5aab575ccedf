//! `trapline health`, for a container, which has no other HTTP client.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use trapline_delivery::tls;
use ureq::tls::TlsConfig;

use crate::environment::{DEFAULT_API, listen_address};

const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// Where the collector's API listens
    #[arg(long, env = "TRAPLINE_API", value_name = "ADDR", value_parser = listen_address, default_value_t = DEFAULT_API)]
    api: SocketAddr,
}

pub fn run(Args { mut api }: Args) -> Result<()> {
    if api.ip().is_unspecified() {
        api.set_ip(if api.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    // No token is sent, and a certificate is seldom made out to loopback.
    let tls = TlsConfig::builder().disable_verification(true);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.unversioned_rustls_crypto_provider(tls::provider()).build())
        .proxy(None)
        .max_redirects(0)
        .timeout_global(Some(TIMEOUT));
    let agent = config.build().new_agent();
    let ask = |scheme| agent.get(format!("{scheme}://{api}/readyz")).call().map(drop);
    let answer = ask("http").or_else(|plain| ask("https").or(Err(plain.to_string())));
    answer.map_err(anyhow::Error::msg).with_context(|| format!("no collector is ready at {api}"))
}
