//! What is fixed when a cluster is created, and the keys that follow from it.

use serde::{Deserialize, Serialize};
use trapline_store::{Key, random};

use crate::Error;
use crate::etcd::{Condition, Etcd, Operation};

pub const KEY: &str = "state/charter";
/// Of everything in etcd, the partitions and the hashes that choose them included.
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u64,
    /// Of the passphrase, in hex.
    #[serde(default)]
    salt: String,
    /// The seed, sealed, in hex.
    #[serde(default)]
    seed: String,
}

pub struct ClusterIdentity {
    /// As etcd has it. No two clusters have the same.
    pub text: String,
    pub key: Key,
    /// Of the key pair with which nodes know each other.
    pub seed: Vec<u8>,
}

impl ClusterIdentity {
    pub fn generate(passphrase: &[u8]) -> Result<String, Error> {
        let salt = random::<16>()?;
        let seed = Key::derive(passphrase, &salt)?.seal(KEY.as_bytes(), &random::<32>()?)?;
        let stored = Stored { format: FORMAT, salt: hex::encode(salt), seed: hex::encode(seed) };
        serde_json::to_string(&stored).map_err(Error::other)
    }

    pub fn read(etcd: &Etcd) -> Result<Option<String>, Error> {
        Ok(etcd.read(KEY)?.pairs.pop().map(|pair| String::from_utf8_lossy(&pair.value).into()))
    }

    /// Gives the one that stands, which is another if someone else was first.
    pub fn create(etcd: &Etcd, text: String) -> Result<String, Error> {
        let is_first = Condition::unchanged_since(etcd.key(KEY), 0);
        etcd.commit(vec![is_first], vec![Operation::put(etcd.key(KEY), text.into(), 0)])?;
        Self::read(etcd)?.ok_or(Error::Vanished)
    }

    pub fn open(text: String, passphrase: &[u8]) -> Result<Self, Error> {
        let damaged = || Error::Damaged(KEY.into());
        let Stored { format, salt, seed } = serde_json::from_str(&text).map_err(|_| damaged())?;
        if format > FORMAT {
            return Err(Error::NewerFormat(format));
        }
        let [salt, seed] = [salt, seed].map(|text| hex::decode(text).map_err(|_| damaged()));
        let key = Key::derive(passphrase, &salt?)?;
        let seed = key.unseal(KEY.as_bytes(), &seed?).map_err(|_| Error::WrongKey)?;
        Ok(Self { text, key, seed })
    }
}
