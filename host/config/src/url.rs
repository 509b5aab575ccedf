//! The URL of an output, whose query may hold secrets.
//!
//! It is kept and masked as it was written, since a parser would change the spelling of the rest.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use percent_encoding::percent_decode_str;

use crate::secret::Secret;

/// The query keys whose values are shown. They say where records go, and how they are read.
const HARMLESS_KEYS: &[&str] = &[
    // InfluxDB 1, 2 and 3
    "db",
    "rp",
    "precision",
    "consistency",
    "org",
    "orgID",
    "bucket",
    "accept_partial",
    "no_sync",
    // VictoriaMetrics and VictoriaLogs
    "extra_label",
    "_msg_field",
    "_time_field",
    "_stream_fields",
    "ignore_fields",
    "extra_fields",
];

/// One URL or, for NATS, several with commas between them. It has no user or password: those
/// become other keys of the output as it is read.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Url(Box<str>);

/// The place of a secret in a URL.
struct Part<'a> {
    /// Empty for a secret that has none.
    key: &'a str,
    at: Range<usize>,
}

impl Url {
    pub(super) fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Each as it is written and, where that differs, as a receiver would decode it.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.parts().into_iter().flat_map(|part| {
            let written = &self.0[part.at];
            let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let mut forms =
                vec![written.into(), decode(written), decode(&written.replace('+', " "))];
            forms.dedup();
            forms
        })
    }

    pub(super) fn masked(&self) -> String {
        let mut text = self.0.to_string();
        self.parts().into_iter().rev().for_each(|part| text.replace_range(part.at, Secret::MASK));
        text
    }

    pub(super) fn has_mask(&self) -> bool {
        self.parts().into_iter().any(|part| &self.0[part.at] == Secret::MASK)
    }

    /// With each mask replaced by what `stored` has under the same key. None if it has nothing there.
    pub(super) fn unmasked(&self, stored: &Self) -> Option<Self> {
        let (parts, kept, mut text) = (self.parts(), stored.parts(), self.0.to_string());
        for (position, Part { key, at }) in parts.iter().enumerate().rev() {
            if &self.0[at.clone()] == Secret::MASK {
                let earlier = parts[..position].iter().filter(|part| part.key == *key).count();
                let kept = kept.iter().filter(|part| part.key == *key).nth(earlier)?;
                text.replace_range(at.clone(), &stored.0[kept.at.clone()]);
            }
        }
        Some(Self(text.into()))
    }

    /// Whether it reaches only hosts and ports that `stored` reaches, and with TLS wherever that has it.
    pub(super) fn stays_within(&self, stored: &Self) -> bool {
        self.origins().all(|(host, port, is_tls)| {
            stored.origins().any(|(known, known_port, had_tls)| {
                host.eq_ignore_ascii_case(known) && port == known_port && (is_tls || !had_tls)
            })
        })
    }

    /// A password with a bare `/`, `?` or `#` ends the host early, and would pass for a port and a path.
    pub(super) fn has_broken_login(&self) -> bool {
        self.0.contains('@') && self.origins().any(|(_, port, _)| port.parse::<u16>().is_err())
    }

    /// The host, the port, and whether it has TLS.
    fn origins(&self) -> impl Iterator<Item = (&str, &str, bool)> {
        servers(&self.0).map(|server| {
            let (scheme, authority, _) = split(server.trim());
            let (default, is_tls) = match &*scheme.to_ascii_lowercase() {
                "http://" => ("80", false),
                "https://" => ("443", true),
                other => ("4222", other == "tls://"),
            };
            let given = authority.rsplit_once(':').filter(|_| !authority.ends_with(']'));
            let (host, port) = given.unwrap_or((authority, default));
            (host, port, is_tls)
        })
    }

    fn parts(&self) -> Vec<Part<'_>> {
        let (mut parts, mut start) = (Vec::new(), 0);
        for server in servers(&self.0) {
            let (before, fragment) = server.split_once('#').unwrap_or((server, ""));
            let (path, query) = before.split_once('?').unwrap_or((before, ""));
            let mut at = start + path.len() + 1;
            for item in query.split('&') {
                if let Some((key, secret)) = secret_of(item) {
                    parts.push(Part { key, at: at + item.len() - secret.len()..at + item.len() });
                }
                at += item.len() + 1;
            }
            // It is never sent, so it is most likely the rest of a password.
            if !fragment.is_empty() {
                parts.push(Part { key: "#", at: start + before.len() + 1..start + server.len() });
            }
            start += server.len() + 1;
        }
        parts
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.masked().fmt(f)
    }
}

/// In an HTTP URL a comma is like any other character.
fn servers(text: &str) -> impl Iterator<Item = &str> {
    let is_http = text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("http"));
    text.split(move |char| char == ',' && !is_http)
}

/// The scheme with its `://`, the authority, and the rest.
fn split(server: &str) -> (&str, &str, &str) {
    let (scheme, rest) = server.split_at(server.find("://").map_or(0, |at| at + 3));
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    (scheme, authority, rest)
}

/// The key of an item of a query, and the end of it that is secret.
fn secret_of(item: &str) -> Option<(&str, &str)> {
    // Either sign may have been meant to begin another item.
    let is_plain = |value: &str| !value.contains([';', '?']) && value != Secret::MASK;
    match item.split_once('=') {
        Some((key, value)) if HARMLESS_KEYS.contains(&key) && is_plain(value) => None,
        Some((key, value)) if !value.trim_matches('=').is_empty() => Some((key, value)),
        // A token on its own, perhaps with the padding of Base64.
        _ => (!item.is_empty()).then_some(("", item)),
    }
}

/// What stands before the `@` of a URL, decoded.
#[derive(Clone, PartialEq)]
pub(super) struct Login {
    pub user: String,
    pub password: Option<String>,
}

/// Checks a URL, and takes its login out of it. No fault quotes any of it.
pub(super) fn parse(text: &str, schemes: &[&str]) -> Result<(Url, Option<Login>), String> {
    let (mut plain, mut login) = (Vec::new(), None);
    for server in servers(text) {
        let (scheme, authority, rest) = split(server);
        let name = scheme.trim_start().strip_suffix("://").unwrap_or_default();
        if !schemes.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            return Err(format!("must begin with {}://", schemes.join(":// or ")));
        }
        let (given, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        if host.trim().is_empty() || host.starts_with(':') {
            return Err("must name a host".into());
        } else if !server.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("must hold only ASCII, and no spaces".into());
        }
        if !given.is_empty() {
            let given = read_login(given).ok_or("has a user or password that is not UTF-8")?;
            if *login.get_or_insert_with(|| given.clone()) != given {
                return Err("must have the same user and password for each server".into());
            }
        }
        plain.push([scheme, host, rest].concat());
    }
    Ok((Url::new(&plain.join(",")), login))
}

fn read_login(text: &str) -> Option<Login> {
    let decode = |text| percent_decode_str(text).decode_utf8().ok().map(Cow::into_owned);
    let (user, password) = text.split_once(':').unwrap_or((text, ""));
    let password = Some(decode(password)?).filter(|password| !password.is_empty());
    Some(Login { user: decode(user)?, password })
}
