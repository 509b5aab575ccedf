//! The plain files of a data folder.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::Error;

pub(crate) const JOURNAL_FILE: &str = "config.journal";
const RESERVE_FILE: &str = "reserve";
const RESERVE_BYTES: u64 = 2 << 20;
/// A start makes the database anew, and sled's files may then be larger than they were.
const RESERVE_PER_JOURNAL_BYTE: u64 = 2;

/// Sets some room aside, which the next start frees. Without it a host whose spool has filled the
/// disk could not start, and so could not empty the spool.
pub fn keep_reserve(data_dir: &Path) {
    let size = |name| data_dir.join(name).metadata().map_or(0, |file| file.len());
    let wanted = RESERVE_BYTES + RESERVE_PER_JOURNAL_BYTE * size(JOURNAL_FILE);
    let mut zeros = io::repeat(0).take(wanted.saturating_sub(size(RESERVE_FILE)));
    let file = File::options().append(true).create(true).open(data_dir.join(RESERVE_FILE));
    // As much as fits is better than none.
    let _ = file.and_then(|mut file| io::copy(&mut zeros, &mut file));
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
    match fs::read(path) {
        Ok(bytes) => {
            Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned())
                .filter(|text| !text.is_empty()))
        }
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
