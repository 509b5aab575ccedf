//! NetBox ignores a filter that it does not have, and lists everything.
//!
//! Which it has depends on its version, its plugins and its custom fields, and its schema takes it
//! many seconds to make. So a key is tried: it is a filter if some value changes the count.

use serde::de::IgnoredAny;
use trapline_config::{Quoted, nearest};

use super::{Endpoint, query};

/// Devices and virtual machines have had these for years, so they need no trial.
const COMMON: [&str; 19] = [
    "id",
    "name",
    "q",
    "status",
    "tag",
    "role",
    "role_id",
    "site",
    "site_id",
    "site_group",
    "region",
    "region_id",
    "platform",
    "platform_id",
    "tenant",
    "tenant_id",
    "tenant_group",
    "cluster_id",
    "has_primary_ip",
];
/// With one of these, a value that nothing has changes nothing.
const NEGATIONS: [&str; 5] = ["__n", "__nic", "__nisw", "__niew", "__nie"];
const NOTHING: &str = "trapline-matches-nothing";

pub enum Check<'a> {
    Known,
    /// There are no objects, so there is nothing to try a key on, and nothing to read.
    Empty,
    Ignored(&'a str),
}

pub fn check<'a>(
    endpoint: &mut Endpoint,
    filter: &'a [(Box<str>, Vec<Box<str>>)],
) -> Result<Check<'a>, String> {
    let mut total = None;
    for (key, values) in filter.iter().filter(|(key, _)| !COMMON.contains(&&**key)) {
        if total.is_none() {
            total = count(endpoint, "")?;
        }
        if total == Some(0) {
            return Ok(Check::Empty);
        }
        let plain = NEGATIONS.iter().find_map(|ending| key.strip_suffix(ending)).unwrap_or(key);
        let as_given = query(key, values.iter().map(|value| &**value));
        // A filter of truth values ignores any other.
        let others = [NOTHING, "true", "false"].map(|value| query(plain, [value]));
        let mut trials = [as_given].into_iter().chain(others).map(|trial| count(endpoint, &trial));
        if trials.find(|count| *count != Ok(total)).transpose()?.is_none() {
            return Ok(Check::Ignored(key));
        }
    }
    Ok(Check::Known)
}

/// None if NetBox refuses the value.
fn count(endpoint: &mut Endpoint, filter: &str) -> Result<Option<usize>, String> {
    let response = (endpoint.get)(&format!("{}?limit=1&brief=1{filter}", endpoint.url))?;
    match response.status {
        400 if !filter.is_empty() => Ok(None),
        _ => Ok(Some(endpoint.page::<IgnoredAny>(response)?.count)),
    }
}

pub fn unknown(key: &str) -> String {
    let hint = nearest(key, COMMON).map(|meant| format!("; did you mean `{meant}`?"));
    format!(
        "NetBox has no filter {}, and would list everything{}",
        Quoted(key),
        hint.unwrap_or_default()
    )
}
