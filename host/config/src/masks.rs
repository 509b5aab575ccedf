//! A mask stands for the stored secret, so that an export can be applied.

use crate::config::Entry;
use crate::declare::MAX_TEXT_BYTES;
use crate::entries::{Credential, Destination, Kafka};
use crate::problems::{Path, Problems};
use crate::secret::Secret;
use crate::url::Url;

const NOT_STORED: &str = "is masked, and no secret is stored for it; write the real one";
/// Else whoever may edit an output could have its secrets sent to a server of their own.
const ELSEWHERE: &str = "is masked, and the stored secret is not sent to another host or port, \
    nor without TLS; write the real one";

pub(super) fn unmask(
    entry: &mut Entry,
    stored: Option<&Entry>,
    path: &Path,
    problems: &mut Problems,
) {
    let stored_url = stored.and_then(Entry::url);
    let url = entry.url();
    let url_has_mask = url.is_some_and(Url::has_mask);
    let has_moved = url.zip(stored_url).is_some_and(|(url, old)| !url.stays_within(old))
        || match (kafka(entry), stored.and_then(kafka)) {
            (Some(new), Some(old)) => !new.stays_within(old),
            (new, old) => new.is_some() != old.is_some(),
        };
    let mut refuse = |key: &str, fault: &str| problems.add(format_args!("{path}.{key}"), fault);

    let masked = entry.secrets().into_iter().filter(|(_, secret)| secret.reveal() == Secret::MASK);
    for key in masked.map(|(key, _)| key).collect::<Vec<_>>() {
        let kept = stored.into_iter().flat_map(Entry::secrets).find(|(stored, _)| *stored == key);
        match (entry.secret_mut(&key), kept) {
            (Some(_), Some(_)) if has_moved => refuse(&key, ELSEWHERE),
            (Some(secret), Some((_, kept))) => *secret = kept.clone(),
            _ => refuse(&key, NOT_STORED),
        }
        // A stored key may not fit the protocol that it is given with.
        if let Entry::Credential(credential) = entry
            && let Credential::V3(user) = &**credential
            && let Some((_, fault)) =
                user.key_faults().find(|(table, _)| key == format!("{table}.key"))
        {
            refuse(&key, &fault.to_string());
        }
    }

    if url_has_mask && let Some(url) = entry.url_mut() {
        match stored_url.and_then(|stored| url.unmasked(stored)) {
            None => refuse("url", NOT_STORED),
            Some(_) if has_moved => refuse("url", ELSEWHERE),
            Some(whole) if whole.reveal().len() > MAX_TEXT_BYTES => {
                refuse("url", &format!("is longer than {MAX_TEXT_BYTES} bytes with its secrets"));
            }
            Some(whole) => *url = whole,
        }
    }
}

/// It has brokers in place of a URL.
fn kafka(entry: &Entry) -> Option<&Kafka> {
    let Entry::Output(output) = entry else { return None };
    if let Destination::Kafka(kafka) = &output.destination { Some(kafka) } else { None }
}
