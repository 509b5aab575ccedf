//! The configuration, the modules, the MIBs and the profiles as one file, which depends neither on sled nor on
//! the key of the store that it came from.
//!
//! It is the line `trapline-backup 1`, 16 bytes of salt, and then, sealed under those two with a key
//! from a passphrase, one zstd frame of parts, each after its length in eight big-endian bytes. The
//! first part is JSON with the entries and the uploads; the others are the files that those name.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use crate::{BackupError, Delta, Error, Key, Store, StoredUpload, UploadKind, digest, files};

const NAME: &str = "trapline-backup ";
const FORMAT: u64 = 1;
const SALT_BYTES: usize = 16;
/// Of what a backup holds, before it is compressed.
pub const MAX_BACKUP_BYTES: usize = 1 << 30;

/// It has secrets in the clear.
pub struct Backup {
    pub content: Delta,
    /// By digest.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Store {
    /// Tokens are left out, so that a restore revives none that was revoked.
    pub fn backup(&self) -> Result<Backup, Error> {
        let mut content = self.present()?;
        content.uploads.retain(|key, _| !key.starts_with(&UploadKind::Tokens.key("")));
        let files = content.files().map(|digest| Ok((digest.clone(), self.file(digest)?)));
        Ok(Backup { files: files.collect::<Result<_, Error>>()?, content })
    }
}

impl Backup {
    /// By the beginning of a file.
    pub fn is_one(file: &[u8]) -> bool {
        file.starts_with(NAME.as_bytes())
    }

    pub fn seal(&self, passphrase: &[u8]) -> Result<Vec<u8>, Error> {
        let json = serde_json::to_vec(&self.content).map_err(Error::failed)?;
        let parts = || [&json].into_iter().chain(self.files.values());
        if parts().map(|part| part.len() + 8).sum::<usize>() > MAX_BACKUP_BYTES {
            return Err(BackupError::TooLarge { limit: MAX_BACKUP_BYTES }.into());
        }
        let compress = || {
            let mut frame = zstd::Encoder::new(Vec::new(), 0)?;
            for part in parts() {
                frame.write_all(&(part.len() as u64).to_be_bytes())?;
                frame.write_all(part)?;
            }
            frame.finish()
        };
        let salt = files::random::<SALT_BYTES>()?;
        let mut file = [format!("{NAME}{FORMAT}\n").as_bytes(), &salt].concat();
        file.extend(
            Key::derive(passphrase, &salt)?.seal(&file, &compress().map_err(Error::failed)?)?,
        );
        Ok(file)
    }

    pub fn open(file: &[u8], passphrase: &[u8]) -> Result<Self, Error> {
        let line = file.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let format =
            str::from_utf8(line).ok().and_then(|line| line.strip_prefix(NAME)?.trim().parse().ok());
        match format.ok_or(BackupError::Foreign)? {
            FORMAT => {}
            other => return Err(BackupError::Newer(other).into()),
        }
        let (head, sealed) =
            file.split_at_checked(line.len() + SALT_BYTES).ok_or(BackupError::Unopened)?;
        let frame = Key::derive(passphrase, &head[line.len()..])?.unseal(head, sealed);
        Ok(frame.ok().and_then(|frame| Self::unpack(&frame)).ok_or(BackupError::Unopened)?)
    }

    fn unpack(frame: &[u8]) -> Option<Self> {
        let mut rest = zstd::Decoder::new(frame).ok()?.take(MAX_BACKUP_BYTES as u64);
        let mut parts = std::iter::from_fn(|| {
            let (mut length, mut part) = ([0; 8], Vec::new());
            rest.read_exact(&mut length).ok()?;
            rest.by_ref().take(u64::from_be_bytes(length)).read_to_end(&mut part).ok().map(|_| part)
        });
        let content: Delta = serde_json::from_slice(&parts.next()?).ok()?;
        let files = parts.take(content.files().count()).map(|file| (digest(&file), file));
        let files: BTreeMap<_, _> = files.collect();
        let is_whole = content.files().all(|digest| files.contains_key(digest));
        is_whole.then_some(Self { content, files })
    }

    pub fn uploads(&self, kind: UploadKind) -> BTreeMap<String, StoredUpload> {
        let prefix = kind.key("");
        let named = |(key, upload): (&String, &Option<StoredUpload>)| {
            Some((key.strip_prefix(&prefix)?.to_owned(), upload.clone()?))
        };
        self.content.uploads.iter().filter_map(named).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Edit;

    #[test]
    fn only_the_whole_file_opens_and_only_with_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let (mut store, _) = Store::open(folder.path(), None).unwrap();
        let upload = StoredUpload { files: vec![digest(b"text")], metadata: 7.into() };
        for kind in [UploadKind::Mibs, UploadKind::Tokens] {
            store
                .commit(&Edit::of_uploads(kind, [("a", Some(upload.clone()))], &[b"text"]))
                .unwrap();
        }
        let file = store.backup().unwrap().seal(b"key").unwrap();
        let backup = Backup::open(&file, b"key").unwrap();
        assert_eq!(backup.uploads(UploadKind::Mibs), [("a".into(), upload)].into());
        assert_eq!(
            (backup.uploads(UploadKind::Tokens).len(), &backup.files[&digest(b"text")][..]),
            (0, &b"text"[..])
        );

        for (file, key, fault) in [
            (&file[..], "other", BackupError::Unopened),
            (&file[..file.len() - 1], "key", BackupError::Unopened),
            (&file[..20], "key", BackupError::Unopened),
            (b"trapline-backup 2\n", "key", BackupError::Newer(2)),
            (b"[agents.sw1]\n", "key", BackupError::Foreign),
            (b"", "key", BackupError::Foreign),
        ] {
            assert!(
                matches!(Backup::open(file, key.as_bytes()), Err(Error::Backup(found)) if found == fault)
            );
        }
    }
}
