//! From passwords and given keys to the keys of one engine.

use std::fmt;

use trapline_config::{self as config, AuthProtocol, PrivacyProtocol, UserSecret};

use super::hash::{Key, hash, hash_password, localize};
use super::level::Level;

/// A user with its passwords hashed.
pub struct User {
    pub name: Box<[u8]>,
    auth: Option<(AuthProtocol, Material)>,
    privacy: Option<(PrivacyProtocol, Material)>,
}

/// What an engine's key is made from.
struct Material {
    key: Key,
    /// What it may be, the likelier first. The two kinds look alike, so only a message can tell.
    kinds: &'static [KeyKind],
}

#[derive(Clone, Copy, PartialEq)]
enum KeyKind {
    Localized,
    Master,
}

impl Material {
    fn new(hash: AuthProtocol, given: &UserSecret) -> Self {
        if let UserSecret::Password(password) = given {
            let key = hash_password(hash, password.reveal().as_bytes());
            return Self { key, kinds: &[KeyKind::Master] };
        }
        let key = Key::new(&[&given.key_bytes().unwrap_or_default()]);
        if key.len() == hash.key_length() {
            Self { key, kinds: &[KeyKind::Localized, KeyKind::Master] }
        } else {
            // Only a localised key is ever cut or lengthened.
            Self { key, kinds: &[KeyKind::Localized] }
        }
    }

    /// With the kind that each takes it for.
    fn localized(
        &self,
        hash: AuthProtocol,
        engine_id: &[u8],
    ) -> impl Iterator<Item = (KeyKind, Key)> {
        self.kinds.iter().map(move |&kind| match kind {
            KeyKind::Localized => (kind, self.key.clone()),
            KeyKind::Master => (kind, localize(hash, &self.key, engine_id)),
        })
    }
}

/// A user's keys for one engine. The default has none, and stands for noAuthNoPriv.
#[derive(Clone, Default)]
pub struct Keys {
    pub(super) auth: Option<(AuthProtocol, Key)>,
    pub(super) privacy: Option<(PrivacyProtocol, Key)>,
    /// The next to try, where a key was given that may be of either kind.
    otherwise: Option<Box<Keys>>,
}

impl Keys {
    pub fn level(&self) -> Level {
        match (&self.auth, &self.privacy) {
            (None, _) => Level::NoAuth,
            (_, None) => Level::Auth,
            _ => Level::Privacy,
        }
    }

    pub(super) fn without_privacy(&self) -> Self {
        Self { auth: self.auth.clone(), ..Self::default() }
    }

    /// Each that the engine may have, the likeliest first: one, two or four.
    pub(super) fn candidates(self) -> impl Iterator<Item = Self> {
        let mut next = Some(self);
        std::iter::from_fn(move || {
            let mut keys = next.take()?;
            next = keys.otherwise.take().map(|keys| *keys);
            Some(keys)
        })
    }

    pub(super) fn signs_as(&self, other: &Self) -> bool {
        self.auth.as_ref().map(|(_, key)| &**key) == other.auth.as_ref().map(|(_, key)| &**key)
    }
}

impl User {
    /// Takes milliseconds.
    pub fn new(config: &config::User) -> Self {
        let auth = config.auth.as_ref().map(|(hash, given)| (*hash, Material::new(*hash, given)));
        let both = config.auth.as_ref().zip(config.privacy.as_ref());
        let privacy =
            both.map(|((hash, _), (cipher, given))| (*cipher, Material::new(*hash, given)));
        Self { name: config.name.as_bytes().into(), auth, privacy }
    }

    pub fn level(&self) -> Level {
        match (&self.auth, &self.privacy) {
            (None, _) => Level::NoAuth,
            (_, None) => Level::Auth,
            _ => Level::Privacy,
        }
    }

    /// Whether [`keys_for`](Self::keys_for) takes milliseconds, not a microsecond: Reeder's way to
    /// lengthen a key treats it as a password.
    pub fn is_slow(&self) -> bool {
        self.privacy.as_ref().is_some_and(|(cipher, material)| {
            by_reeder(*cipher) && material.key.len() < cipher.key_length()
        })
    }

    /// Each that may have made a digest. Always quick.
    pub(super) fn auth_keys_for(&self, engine_id: &[u8]) -> impl Iterator<Item = Keys> {
        self.auth.iter().flat_map(move |(hash, material)| {
            let keys = material.localized(*hash, engine_id);
            keys.map(|(_, key)| Keys { auth: Some((*hash, key)), ..Keys::default() })
        })
    }

    pub fn keys_for(&self, engine_id: &[u8]) -> Keys {
        let Some((hash, auth)) = &self.auth else { return Keys::default() };
        let mut ciphers = Vec::new();
        if let Some((cipher, material)) = &self.privacy {
            ciphers.extend(material.localized(*hash, engine_id).map(|(kind, key)| {
                (Some(kind), Some((*cipher, lengthen(*hash, *cipher, &key, engine_id))))
            }));
        } else {
            ciphers.push((None, None));
        }
        let mut candidates = Vec::new();
        for (kind, key) in auth.localized(*hash, engine_id) {
            for (privacy_kind, privacy) in &ciphers {
                let keys = Keys {
                    auth: Some((*hash, key.clone())),
                    privacy: privacy.clone(),
                    otherwise: None,
                };
                // Two keys are most often of one kind.
                let is_mixed = auth.kinds.len() > 1 && *privacy_kind != Some(kind);
                candidates.push((is_mixed && ciphers.len() > 1, keys));
            }
        }
        candidates.sort_by_key(|(is_mixed, _)| *is_mixed);
        let last_first = candidates.into_iter().rev().map(|(_, keys)| keys);
        last_first
            .reduce(|next, keys| Keys { otherwise: Some(next.into()), ..keys })
            .unwrap_or_default()
    }
}

/// The shortest hash has 16 bytes and the longest key 32, so once is enough.
fn lengthen(protocol: AuthProtocol, cipher: PrivacyProtocol, key: &[u8], engine_id: &[u8]) -> Key {
    let more = match key.len() < cipher.key_length() {
        false => Key::new(&[]),
        true if by_reeder(cipher) => localize(protocol, &hash_password(protocol, key), engine_id),
        true => hash(protocol, [key]),
    };
    Key::new(&[key, &more])
}

fn by_reeder(cipher: PrivacyProtocol) -> bool {
    matches!(
        cipher,
        PrivacyProtocol::TripleDes | PrivacyProtocol::Aes192C | PrivacyProtocol::Aes256C
    )
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "User({})", self.name.escape_ascii())
    }
}
