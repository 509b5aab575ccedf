//! The plain files of a data folder.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::Error;

/// Where the admin token is kept in a data folder.
pub const TOKEN_FILE: &str = "admin.token";
const RESERVE_FILE: &str = "reserve";
const RESERVE_BYTES: usize = 2 << 20;

/// The folder's admin token, generated at first use. Open the folder's store first.
pub fn admin_token(data_dir: &Path) -> Result<String, Error> {
    let path = data_dir.join(TOKEN_FILE);
    read_secret(&path)?.map_or_else(|| generate_secret(&path), Ok)
}

/// Sets some room aside, which the next start frees. Without it a host whose spool has filled the
/// disk could not start, and so could not empty the spool.
pub fn keep_reserve(data_dir: &Path) {
    // As much as fits is better than none.
    let _ = fs::write(data_dir.join(RESERVE_FILE), vec![0; RESERVE_BYTES]);
}

/// Makes the folder if need be. It stays locked for as long as the file is open.
pub(crate) fn lock(data_dir: &Path) -> Result<File, Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir).map_err(Error::at(data_dir))?;
    let path = data_dir.join("lock");
    let file = File::create(&path).map_err(Error::at(&path))?;
    match file.try_lock() {
        Ok(()) => {
            let _ = fs::remove_file(data_dir.join(RESERVE_FILE));
            Ok(file)
        }
        Err(TryLockError::WouldBlock) => Err(Error::Locked(data_dir.into())),
        Err(TryLockError::Error(cause)) => Err(Error::File { path, cause }),
    }
}

/// A blank file counts as none.
pub(crate) fn read_secret(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::File { path: path.into(), cause }),
    }
}

/// Writes 256 random bits in hex.
pub(crate) fn generate_secret(path: &Path) -> Result<String, Error> {
    let secret = hex::encode(random::<32>()?);
    replace(path, format!("{secret}\n").as_bytes()).map(|()| secret)
}

/// Writes a file whole or not at all, for the owner alone to read, and syncs it.
pub fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        // Temporary files have mode 0600 from the start.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        sync(folder)
    };
    write().map_err(Error::at(path))
}

pub fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::failed)?;
    Ok(bytes)
}

pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Syncs sled's folder. Its blobs never change, and there may be many.
#[derive(Default)]
pub(crate) struct Syncer {
    /// How often each blob has been synced. At the first time, sled may still have been writing it.
    blobs: HashMap<OsString, u8>,
}

impl Syncer {
    pub fn sync(&mut self, db_dir: &Path) -> io::Result<()> {
        let mut present = HashMap::new();
        for entry in fs::read_dir(db_dir.join("blobs"))? {
            let entry = entry?;
            let times = self.blobs.get(&entry.file_name()).copied().unwrap_or(0);
            if times < 2 {
                sync_unless_gone(&entry.path())?;
            }
            present.insert(entry.file_name(), times.saturating_add(1));
        }
        self.blobs = present;
        fs::read_dir(db_dir)?.try_for_each(|entry| sync_unless_gone(&entry?.path()))?;
        sync(db_dir)
    }
}

/// sled deletes what is outdated in the background.
fn sync_unless_gone(path: &Path) -> io::Result<()> {
    sync(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
