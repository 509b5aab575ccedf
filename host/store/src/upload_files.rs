//! The files of uploads. Each lies in `files/` and in `files.copy/` under its SHA-256.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::damaged;
use crate::uploads::{FOLDERS, PREFIX, StoredUpload, UploadKind, digest};
use crate::{Error, Store, files};

impl Store {
    pub fn uploads(&self, kind: UploadKind) -> Result<BTreeMap<String, StoredUpload>, Error> {
        self.uploads_below(&kind.key(""))
    }

    pub fn file(&self, digest: &str) -> Result<Vec<u8>, Error> {
        let [path, copy] = self.upload_folders().map(|folder| folder.join(digest));
        read_whole(&path, digest).or_else(|error| read_whole(&copy, digest).map_err(|_| error))
    }

    /// It is deleted with the next change of the uploads, unless that names it.
    pub fn add_file(&self, content: &[u8]) -> Result<(), Error> {
        let digest = digest(content);
        self.upload_folders().iter().try_for_each(|folder| self.put_file(folder, &digest, content))
    }

    fn put_file(&self, folder: &Path, digest: &str, content: &[u8]) -> Result<(), Error> {
        fs::create_dir_all(folder)
            .and_then(|()| files::sync(&self.data_dir))
            .map_err(Error::at(folder))?;
        files::replace(&folder.join(digest), content)
    }

    /// Makes each copy of an upload that is missing or damaged again from the other. The loss of
    /// both is for the upload's user to judge.
    pub(crate) fn repair_files(&self) -> Result<(), Error> {
        let folders = self.upload_folders();
        let had_copies = folders[1].exists();
        for digest in self.named_files()? {
            let (folder, content, cause) = match folders
                .each_ref()
                .map(|folder| read_whole(&folder.join(&digest), &digest))
            {
                [Ok(_), Ok(_)] => continue,
                [Err(cause), Ok(content)] => (&folders[0], content, Some(cause)),
                [Ok(content), Err(cause)] => (&folders[1], content, had_copies.then_some(cause)),
                [Err(cause), Err(_)] => {
                    tracing::error!("an upload has no sound copy, so add it again: {cause}");
                    continue;
                }
            };
            match (self.put_file(folder, &digest, &content), cause) {
                (Err(error), _) => tracing::warn!("an upload has only one sound copy: {error}"),
                (Ok(()), Some(cause)) => tracing::warn!("{cause}; it was repaired from its copy"),
                (Ok(()), None) => {}
            }
        }
        Ok(())
    }

    /// Their digests.
    pub fn named_files(&self) -> Result<BTreeSet<String>, Error> {
        Ok(self.uploads_below(PREFIX)?.into_values().flat_map(|upload| upload.files).collect())
    }

    /// What cannot be deleted now is tried again with the next change.
    pub(crate) fn delete_unused_files(&self) {
        let Ok(named) = self.named_files() else { return };
        let entries = self.upload_folders().into_iter().flat_map(fs::read_dir).flatten();
        for entry in
            entries.flatten().filter(|entry| !named.contains(&*entry.file_name().to_string_lossy()))
        {
            let _ = fs::remove_file(entry.path());
        }
    }

    pub(crate) fn uploads_below(
        &self,
        prefix: &str,
    ) -> Result<BTreeMap<String, StoredUpload>, Error> {
        let read = |pair: sled::Result<(sled::IVec, sled::IVec)>| {
            let (key, value) = pair?;
            let upload = serde_json::from_slice(&value).map_err(|_| damaged(&key))?;
            Ok((String::from_utf8_lossy(&key[prefix.len()..]).into_owned(), upload))
        };
        self.db.scan_prefix(prefix).map(read).collect()
    }

    fn upload_folders(&self) -> [PathBuf; 2] {
        FOLDERS.map(|name| self.data_dir.join(name))
    }
}

fn read_whole(path: &Path, its_digest: &str) -> Result<Vec<u8>, Error> {
    let content = fs::read(path).map_err(Error::at(path))?;
    if digest(&content) == its_digest {
        Ok(content)
    } else {
        Err(Error::Damaged(format!("{} has changed since it was stored", path.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Edit;

    #[test]
    fn a_file_stays_for_as_long_as_any_upload_names_it() {
        let folder = tempfile::tempdir().unwrap();
        let (mut store, _) = Store::open(folder.path(), None).unwrap();
        let upload = StoredUpload { files: vec![digest(b"text")], metadata: 7.into() };
        store
            .commit(&Edit::of_uploads(UploadKind::Mibs, [("a", Some(upload.clone()))], &[b"text"]))
            .unwrap();
        store
            .commit(&Edit::of_uploads(UploadKind::Modules, [("b", Some(upload.clone()))], &[]))
            .unwrap();
        store.commit(&Edit::of_uploads(UploadKind::Mibs, [("a", None)], &[])).unwrap();
        assert_eq!(store.uploads(UploadKind::Mibs).unwrap(), BTreeMap::new());
        assert_eq!(store.uploads(UploadKind::Modules).unwrap(), [("b".into(), upload)].into());
        assert_eq!(store.file(&digest(b"text")).unwrap(), b"text");

        let folders = store.upload_folders();
        fs::write(folders[0].join(digest(b"text")), "other").unwrap();
        assert_eq!(store.file(&digest(b"text")).unwrap(), b"text");
        fs::write(folders[1].join(digest(b"text")), "other").unwrap();
        assert!(matches!(store.file(&digest(b"text")), Err(Error::Damaged(_))));
        store.commit(&Edit::of_uploads(UploadKind::Modules, [("b", None)], &[])).unwrap();
        assert_eq!(folders.map(|folder| fs::read_dir(folder).unwrap().count()), [0, 0]);
    }
}
