//! The devices and virtual machines that NetBox lists. A listing is whole, or it is an error.

mod filter;
mod object;

use std::collections::HashSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use trapline_config::{Kind, NetBox, NetBoxObjects, Quoted, Source};

use self::object::Object;
use crate::listing::unreadable;
use crate::{Get, Listing, Response};

/// The most that NetBox gives by default. Without the rest of the fields a page is many times quicker.
const PAGE: &str = "limit=1000&ordering=id&exclude=config_context&\
    fields=id,name,primary_ip,primary_ip4,primary_ip6,site,role,platform,tenant,tags,custom_fields";
/// A list that changes between two pages is read again, this many times in all.
const ATTEMPTS: usize = 3;

/// NetBox 4.5 and later also give tokens of a second kind, which have a prefix and another scheme.
pub fn authorization(token: &str) -> String {
    let token = token.trim();
    match token.split_once(' ') {
        Some(("Token" | "Bearer", _)) => token.into(),
        _ if token.starts_with("nbt_") => format!("Bearer {token}"),
        _ => format!("Token {token}"),
    }
}

#[derive(Deserialize)]
struct Page<T> {
    count: usize,
    next: Option<String>,
    results: Vec<T>,
}

/// The list of one type of object.
struct Endpoint<'a, 'g> {
    url: String,
    objects: NetBoxObjects,
    get: &'a mut Get<'g>,
}

fn query<'a>(key: &str, values: impl IntoIterator<Item = &'a str>) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let key = utf8_percent_encode(key, ESCAPED);
    values
        .into_iter()
        .map(|value| format!("&{key}={}", utf8_percent_encode(value, ESCAPED)))
        .collect()
}

/// The scheme and the authority, without the usual port.
fn origin(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let origin = format!("{scheme}://{}", rest.split(['/', '?', '#']).next()?).to_ascii_lowercase();
    let usual = if origin.starts_with("https") { ":443" } else { ":80" };
    Some(origin.strip_suffix(usual).unwrap_or(&origin).into())
}

impl Endpoint<'_, '_> {
    fn page<T: DeserializeOwned>(&self, response: Response) -> Result<Page<T>, String> {
        let word = self.objects.word();
        if response.status == 400 {
            // Only the keys are quoted, which are the user's own.
            let faults: serde_json::Map<_, _> =
                serde_json::from_slice(&response.body).unwrap_or_default();
            let keys = Vec::from_iter(faults.keys().take(4).map(|key| Quoted(key).to_string()));
            return Err(format!(
                "NetBox refuses the value of the filter {} for {word}; most take a slug, and \
                `objects` can leave {word} out",
                keys.join(" and ")
            ));
        }
        let body = response.into_body().map_err(|fault| format!("reading {word}: {fault}"))?;
        serde_json::from_slice(&body)
            .map_err(|error| unreadable(&format!("a page of {word}"), &error))
    }

    /// None if the list changed while it was read.
    fn read_all(&mut self, filter: &str) -> Result<Option<Vec<Object>>, String> {
        let (mut objects, mut ids, mut total) = (Vec::new(), HashSet::new(), None);
        let mut url = format!("{}?{PAGE}{filter}", self.url);
        loop {
            let response = (self.get)(&url)?;
            let Page::<Object> { count, next, results } = self.page(response)?;
            if count > Kind::Agents.max_entries() {
                return Err(format!(
                    "NetBox lists {count} objects, which is more than can be agents"
                ));
            }
            let is_stuck = results.is_empty() && next.is_some();
            let are_new = results.iter().all(|object| ids.insert(object.id));
            if *total.get_or_insert(count) != count || ids.len() > count || !are_new || is_stuck {
                return Ok(None);
            }
            objects.extend(results);
            let Some(next) = next else { return Ok((objects.len() == count).then_some(objects)) };
            if origin(&next) != origin(&self.url) {
                return Err(
                    "NetBox gives its next page at another scheme, host or port, to which the \
                    token is not sent; a proxy before it must pass on Host and X-Forwarded-Proto"
                        .into(),
                );
            }
            url = next;
        }
    }

    fn read(&mut self, filter: &str) -> Result<Vec<Object>, String> {
        let whole = (0..ATTEMPTS).find_map(|_| self.read_all(filter).transpose());
        whole.unwrap_or_else(|| {
            Err(format!("the pages of {} do not add up to their count", self.objects.word()))
        })
    }
}

pub fn read(netbox: &NetBox, source: &Source, get: &mut Get) -> Result<Listing, String> {
    let base = netbox.server.url.reveal().trim_end_matches('/');
    let base = base.strip_suffix("/api").unwrap_or(base);
    let filter =
        netbox.filter.iter().map(|(key, values)| query(key, values.iter().map(|it| &**it)));
    let (filter, mut listing) = (String::from_iter(filter), Listing::default());
    let (mut ignored, mut has_read) = (None, false);
    for (objects, path) in [
        (NetBoxObjects::Devices, "dcim/devices"),
        (NetBoxObjects::VirtualMachines, "virtualization/virtual-machines"),
    ] {
        if !netbox.objects.contains(&objects) {
            continue;
        }
        let mut endpoint = Endpoint { url: format!("{base}/api/{path}/"), objects, get };
        match filter::check(&mut endpoint, &netbox.filter)? {
            filter::Check::Empty => {}
            filter::Check::Known => {
                let found = endpoint.read(&filter)?.into_iter();
                listing.devices.extend(found.map(|one| one.listed(objects, netbox, source)));
                has_read = true;
            }
            filter::Check::Ignored(key) => {
                let note = format!(
                    "no {} are read, since they have no filter {}",
                    objects.word(),
                    Quoted(key)
                );
                listing.notes.push(note);
                ignored.get_or_insert(key);
            }
        }
    }
    match ignored.filter(|_| !has_read) {
        Some(key) => Err(filter::unknown(key)),
        None => Ok(listing),
    }
}
