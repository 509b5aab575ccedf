//! The six hashes, and what USM does with them.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Digest;
use trapline_config::AuthProtocol;

/// A hash or a key, of at most 64 bytes. Not `Debug`: it is a secret.
#[derive(Clone)]
pub struct Key {
    bytes: [u8; 64],
    length: u8,
}

impl Key {
    pub fn new(parts: &[&[u8]]) -> Self {
        let mut key = Self { bytes: [0; 64], length: 0 };
        for part in parts {
            let room = &mut key.bytes[key.length.into()..];
            let count = part.len().min(room.len());
            room[..count].copy_from_slice(&part[..count]);
            key.length += count as u8;
        }
        key
    }
}

impl std::ops::Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

macro_rules! with_hash {
    ($protocol:expr, $hash:ident => $work:expr) => {
        with_hash!($protocol, $hash => $work; Md5 md5, Sha1 sha1, Sha224 sha2, Sha256 sha2, Sha384 sha2, Sha512 sha2)
    };
    ($protocol:expr, $hash:ident => $work:expr; $($name:ident $library:ident),+) => {
        match $protocol {
            $(AuthProtocol::$name => {
                type $hash = $library::$name;
                $work
            })+
        }
    };
}

pub fn hash<'a>(protocol: AuthProtocol, parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
    with_hash!(protocol, H => {
        let mut state = H::new();
        parts.into_iter().for_each(|part| state.update(part));
        Key::new(&[&state.finalize()])
    })
}

/// Hashes a mebibyte of the password, repeated. That takes milliseconds.
pub fn hash_password(protocol: AuthProtocol, password: &[u8]) -> Key {
    const STRETCH: usize = 1 << 20;
    let run = password.repeat(4096 / password.len().max(1) + 1);
    let whole_runs = STRETCH.checked_div(run.len()).unwrap_or(0);
    let rest = &run[..STRETCH.checked_rem(run.len()).unwrap_or(0)];
    hash(protocol, std::iter::repeat_n(&run[..], whole_runs).chain([rest]))
}

pub fn localize(protocol: AuthProtocol, master: &[u8], engine_id: &[u8]) -> Key {
    hash(protocol, [master, engine_id, master])
}

/// The bytes of a message's digest that are sent.
pub fn digest_length(protocol: AuthProtocol) -> usize {
    match protocol {
        AuthProtocol::Md5 | AuthProtocol::Sha1 => 12,
        AuthProtocol::Sha224 => 16,
        AuthProtocol::Sha256 => 24,
        AuthProtocol::Sha384 => 32,
        AuthProtocol::Sha512 => 48,
    }
}

/// The digest of a message, given as what comes before and after the place of the digest.
pub fn digest(protocol: AuthProtocol, key: &[u8], before: &[u8], after: &[u8]) -> Option<Key> {
    let length = digest_length(protocol);
    with_hash!(protocol, H => {
        let mac = Hmac::<H>::new_from_slice(key).ok()?.chain_update(before).chain_update(&[0; 48][..length]);
        Some(Key::new(&[&mac.chain_update(after).finalize().into_bytes()[..length]]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_those_of_rfc_3414_appendix_a() {
        let engine_id = hex::decode("000000000000000000000002").unwrap();
        for (protocol, master, localized) in [
            (
                AuthProtocol::Md5,
                "9faf3283884e92834ebc9847d8edd963",
                "526f5eed9fcce26f8964c2930787d82b",
            ),
            (
                AuthProtocol::Sha1,
                "9fb5cc0381497b3793528939ff788d5d79145211",
                "6695febc9288e36282235fc7151f128497b38f3f",
            ),
        ] {
            let key = hash_password(protocol, b"maplesyrup");
            assert_eq!(hex::encode(&*key), master);
            assert_eq!(hex::encode(&*localize(protocol, &key, &engine_id)), localized);
        }
    }
}
