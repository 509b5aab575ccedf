//! Which proxy a request goes through. ureq would take any of the variables for any URL.

use std::net::IpAddr;

use hyper_util::client::proxy::matcher::Matcher;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

/// By curl's rules, from the variables that `variable` gives. Loopback never has one.
pub fn for_url(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<Proxy> {
    let either_case = |name: &str| {
        let values = [name.to_owned(), name.to_uppercase()].map(|name| variable(&name));
        values.into_iter().flatten().find(|value| !value.trim().is_empty())
    };
    let address = either_case(&format!("{}_proxy", url.scheme_str()?))
        .or_else(|| either_case("all_proxy"))?;
    let exceptions = either_case("no_proxy").unwrap_or_default().replace(char::is_whitespace, ",");
    // The matcher holds `*` against names alone.
    if is_loopback(url.host()?) || exceptions.split(',').any(|exception| exception == "*") {
        return None;
    }
    Matcher::builder().all(address.trim()).no(exceptions).build().intercept(url)?;
    let is_http =
        |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let proxy = Proxy::new(address.trim()).ok().filter(is_http);
    if proxy.is_none() {
        tracing::warn!("the proxy in the environment is no HTTP proxy, and is not used");
    }
    proxy
}

fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => {
            let last_label = host.trim_end_matches('.').rsplit('.').next();
            last_label.is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_serves_its_own_scheme_and_never_loopback_or_an_exception() {
        let both = "HTTPS_PROXY=secure:1;http_proxy=http://plain:1";
        let except = |list| format!("ALL_PROXY=any:1;NO_PROXY={list}");
        for (variables, url, expected) in [
            ("HTTPS_PROXY=secure:1", "http://a.example", None),
            ("http_proxy=plain:1", "https://a.example", None),
            (both, "https://a.example", Some("secure")),
            (both, "http://a.example", Some("plain")),
            ("https_proxy=lower:1;HTTPS_PROXY=upper:1", "https://a.example", Some("lower")),
            ("https_proxy=;ALL_PROXY=any:1", "https://a.example", Some("any")),
            ("ALL_PROXY=socks5://any:1", "https://a.example", None),
            (both, "http://127.0.0.9:80", None),
            (both, "https://[::1]", None),
            (both, "https://[::ffff:127.0.0.1]", None),
            (both, "http://LocalHost.:8086", None),
            (&except("b.example, a.example"), "http://www.a.example", None),
            (&except("b.example a.example"), "http://a.example", None),
            (&except("a.example"), "http://nota.example", Some("any")),
            (&except("192.0.2.0/24"), "http://192.0.2.7:8086", None),
            (&except("192.0.2.0/25"), "http://192.0.2.200", Some("any")),
            (&except("2001:db8::/32"), "http://[2001:db8::7]", None),
            (&except("*"), "http://192.0.2.7", None),
        ] {
            let variable = |name: &str| {
                variables
                    .split(';')
                    .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
            };
            let proxy = for_url(&url.parse().unwrap(), variable);
            assert_eq!(proxy.as_ref().map(Proxy::host), expected, "{variables} {url}");
        }
    }
}
