//! The keys and values of a store, apart from the files that hold them.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

pub(crate) const COMMIT_KEY: &str = "meta/commit";

pub(crate) type Pairs = BTreeMap<String, Vec<u8>>;

/// Keys that are put or, with None, removed, all at once.
#[derive(Default)]
pub(crate) struct Batch(pub BTreeMap<String, Option<Vec<u8>>>);

impl Batch {
    pub fn insert(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(key.into(), Some(value.into()));
    }

    pub fn remove(&mut self, key: &str) {
        self.0.insert(key.into(), None);
    }
}

/// The value of [`COMMIT_KEY`], by which a copy of the store shows how recent it is, and that it
/// is whole.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Commit {
    /// Counts every write, be it a revision or not.
    pub number: u64,
    /// The XOR of the SHA-256 of each other pair, so that an edit hashes only what it changes.
    digest: [u8; 32],
}

impl Commit {
    pub fn of(number: u64, pairs: &Pairs) -> Self {
        let mut commit = Self { number, ..Self::default() };
        let others = pairs.iter().filter(|(key, _)| *key != COMMIT_KEY);
        others.for_each(|(key, value)| commit.toggle(key, value));
        commit
    }

    pub fn stated_in(pairs: &Pairs) -> Option<Self> {
        let (number, digest) = pairs.get(COMMIT_KEY)?.split_first_chunk()?;
        Some(Self { number: u64::from_be_bytes(*number), digest: digest.try_into().ok()? })
    }

    /// Adds a pair to the digest, or takes it out again.
    pub fn toggle(&mut self, key: &str, value: &[u8]) {
        let length = (key.len() as u64).to_be_bytes();
        let hash = Sha256::new().chain_update(length).chain_update(key).chain_update(value);
        self.digest.iter_mut().zip(hash.finalize()).for_each(|(sum, byte)| *sum ^= byte);
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [&self.number.to_be_bytes()[..], &self.digest].concat()
    }
}

pub(crate) fn take_fixed<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// Takes what [`put_counted`] has put.
pub(crate) fn take_counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(take_fixed(bytes)?);
    bytes.split_off(..length as usize)
}

/// After its length, in four big-endian bytes.
pub(crate) fn put_counted(bytes: &mut Vec<u8>, part: &[u8]) {
    bytes.extend((part.len() as u32).to_be_bytes());
    bytes.extend(part);
}
