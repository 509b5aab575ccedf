//! The host as an SNMPv3 engine: an id that stays, and a count of starts that only grows.
//!
//! It has a file of its own, since a count that went back would let old informs be replayed, and
//! the configuration may be restored from a backup. The store has a copy, for when that is damaged.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::pairs::Batch;
use crate::{Error, Store, files};

const FILE: &str = "engine.json";
const COPY_KEY: &str = "meta/engine";
/// 1 has no checksum.
const FORMAT: u64 = 2;
/// The form of RFC 3411 with no enterprise number, and random octets.
const ID_PREFIX: [u8; 5] = [0x80, 0, 0, 0, 5];
/// At this count RFC 3414 has an engine refuse everything until it gets a new id.
const LAST_BOOTS: u32 = i32::MAX as u32;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u64,
    #[serde(with = "hex")]
    id: Vec<u8>,
    boots: u32,
    crc32: Option<u32>,
}

impl Stored {
    fn new(id: Vec<u8>, boots: u32) -> Self {
        let crc32 = Some(crc32fast::hash(&[&id[..], &boots.to_be_bytes()].concat()));
        Self { format: FORMAT, id, boots, crc32 }
    }

    /// None if it is damaged.
    fn read(json: &[u8]) -> Option<Self> {
        let Self { format, id, boots, crc32 } = serde_json::from_slice(json).ok()?;
        let sound = Self::new(id, boots);
        let is_whole = format == 1 || (format, crc32) == (FORMAT, sound.crc32);
        (is_whole && (5..=32).contains(&sound.id.len())).then_some(sound)
    }
}

impl Store {
    /// Counts this start, and gives the engine id and the count once both are on disk.
    pub fn count_start(&mut self) -> Result<(Box<[u8]>, u32), Error> {
        let path = self.data_dir.join(FILE);
        let of_file = fs::read(&path).ok().and_then(|json| Stored::read(&json));
        let last = match (of_file, self.db.get(COPY_KEY)?.and_then(|json| Stored::read(&json))) {
            (Some(file), Some(copy)) if file.id == copy.id && file.boots < copy.boots => Some(copy),
            (Some(file), _) => Some(file),
            (None, Some(copy)) => {
                tracing::warn!("{} was damaged or missing; it is repaired", path.display());
                Some(copy)
            }
            (None, None) if path.exists() => {
                let remedy = "put it back, or delete it for a new engine id";
                return Err(Error::DamagedFile { path, remedy });
            }
            (None, None) => None,
        };
        let stored = match last {
            Some(last) if last.boots < LAST_BOOTS - 1 => Stored::new(last.id, last.boots + 1),
            _ => Stored::new([&ID_PREFIX[..], &files::random::<8>()?].concat(), 1),
        };
        let (json, mut batch) =
            (serde_json::to_vec(&stored).map_err(Error::failed)?, Batch::default());
        files::replace(&path, &json)?;
        batch.insert(COPY_KEY, json);
        self.write(batch)?;
        Ok((stored.id.into(), stored.boots))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_stays_and_the_count_grows_whichever_bit_flips() {
        let folder = tempfile::tempdir().unwrap();
        let (mut store, path) =
            (Store::open(folder.path(), None).unwrap().0, folder.path().join(FILE));
        fs::write(&path, "{").unwrap();
        assert!(matches!(store.count_start(), Err(Error::DamagedFile { .. })));
        fs::remove_file(&path).unwrap();
        let (id, first) = store.count_start().unwrap();
        assert_eq!((first, store.count_start().unwrap()), (1, (id.clone(), 2)));

        let older = fs::read(&path).unwrap();
        for bit in 0..older.len() * 8 {
            let mut json = older.clone();
            json[bit / 8] ^= 1 << (bit % 8);
            assert!(Stored::read(&json).is_none_or(|read| (&*read.id, read.boots) == (&id, 2)));
        }
        fs::remove_file(&path).unwrap();
        assert_eq!(store.count_start().unwrap(), (id.clone(), 3));
        fs::write(&path, older).unwrap();
        assert_eq!(store.count_start().unwrap(), (id, 4));
    }

    #[test]
    fn the_file_of_another_folder_brings_its_id() {
        let folder = tempfile::tempdir().unwrap();
        let (mut store, _) = Store::open(folder.path(), None).unwrap();
        store.count_start().unwrap();
        fs::write(folder.path().join(FILE), r#"{"format":1,"id":"8000000005aa","boots":7}"#)
            .unwrap();
        assert_eq!(store.count_start().unwrap(), ([0x80, 0, 0, 0, 5, 0xaa].into(), 8));
    }
}
