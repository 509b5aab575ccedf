//! The key that seals the entries that hold secrets.

use std::path::Path;

use argon2::{Algorithm, Argon2, Params, Version};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};

use crate::{Error, files};

const KEY_FILE: &str = "secret.key";
const NONCE_BYTES: usize = 24;

/// Where a key comes from. The number is stored with each sealed entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    File = 1,
    Passphrase = 2,
}

pub struct Key {
    pub(crate) source: Source,
    /// How an error names it.
    name: String,
    cipher: XChaCha20Poly1305,
}

impl Key {
    /// `needed` is the source of the key that stored entries are sealed with, if there are any.
    pub(crate) fn load(
        data_dir: &Path,
        passphrase: Option<&[u8]>,
        salt: &[u8],
        needed: Option<Source>,
    ) -> Result<Self, Error> {
        let path = data_dir.join(KEY_FILE);
        match (passphrase, needed) {
            (None, Some(Source::Passphrase)) => Err(Error::PassphraseMissing),
            (Some(_), Some(Source::File)) => Err(Error::PassphraseUnexpected(path)),
            (Some(passphrase), _) => Self::derive(passphrase, salt),
            (None, _) => {
                let text = match files::read_secret(&path)? {
                    Some(text) => text,
                    None if needed.is_some() => return Err(Error::KeyFileMissing(path)),
                    None => files::generate_secret(&path)?,
                };
                let (name, mut key) = (path.display().to_string(), [0; 32]);
                hex::decode_to_slice(text, &mut key).map_err(|_| match needed {
                    Some(_) => Error::WrongKey(name.clone()),
                    None => Error::DamagedFile { path, remedy: "put it back, or delete it for a new key, which cannot read the history" },
                })?;
                Ok(Self { source: Source::File, name, cipher: XChaCha20Poly1305::new(&key.into()) })
            }
        }
    }

    pub fn derive(passphrase: &[u8], salt: &[u8]) -> Result<Self, Error> {
        // Part of the format, so not left to the library's defaults.
        let (cost, mut key) = (Params::new(19 << 10, 2, 1, None).map_err(Error::failed)?, [0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, cost)
            .hash_password_into(passphrase, salt, &mut key)
            .map_err(Error::failed)?;
        let (name, cipher) = ("TRAPLINE_SECRET_KEY".into(), XChaCha20Poly1305::new(&key.into()));
        Ok(Self { source: Source::Passphrase, name, cipher })
    }

    /// The result opens only under the same `place`, so sealed entries cannot be swapped.
    pub fn seal(&self, place: &[u8], clear: &[u8]) -> Result<Vec<u8>, Error> {
        let nonce = files::random::<NONCE_BYTES>()?;
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg: clear, aad: place });
        Ok([&nonce[..], &sealed.map_err(Error::failed)?].concat())
    }

    pub fn unseal(&self, place: &[u8], sealed: &[u8]) -> Result<Vec<u8>, Error> {
        let clear = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
            self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: place }).ok()
        });
        clear.ok_or_else(|| Error::WrongKey(self.name.clone()))
    }
}
