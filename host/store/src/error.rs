use std::io;
use std::path::{Path, PathBuf};

const RESTORE: &str = "start a collector on an empty data directory, and restore a backup there or let it join its cluster";

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "the data directory {0} is locked: another trapline is using it; stop that one, or choose another with --data-dir"
    )]
    Locked(PathBuf),
    #[error(
        "the store has format {found}, and this trapline reads up to format {known}; run the newer trapline that wrote it"
    )]
    NewerFormat { found: u64, known: u64 },
    #[error("the stored secrets are encrypted with TRAPLINE_SECRET_KEY, which is not set; set it")]
    PassphraseMissing,
    #[error(
        "TRAPLINE_SECRET_KEY is set, but the stored secrets are encrypted with the key file {0}; unset it or, to join a cluster, run `trapline cluster migrate`"
    )]
    PassphraseUnexpected(PathBuf),
    #[error(
        "the stored secrets are encrypted with the key file {0}, which is missing or empty; put it back, or {RESTORE}"
    )]
    KeyFileMissing(PathBuf),
    #[error(
        "{0} is not the key that the stored secrets were encrypted with; put that one back, or {RESTORE}"
    )]
    WrongKey(String),
    #[error("the history does not have revision {0}")]
    Forgotten(u64),
    #[error(
        "revision {0} was encrypted with another key than the collector has now, or is damaged"
    )]
    OtherKey(u64),
    #[error(transparent)]
    Backup(#[from] BackupError),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error(
        "the store is damaged beyond repair: {0}; put back a copy of the whole data directory, or {RESTORE}"
    )]
    Lost(String),
    #[error(
        "the store {store} is damaged or missing: it ends at revision {revision}, and {history} goes on to {latest}; put back a copy of the whole data directory, or {RESTORE}. To go on from revision {revision} instead, move the later files out of the history, and then check the tokens, modules and MIBs"
    )]
    BehindHistory { store: PathBuf, revision: u64, history: PathBuf, latest: u64 },
    #[error("{path} is damaged; {remedy}")]
    DamagedFile { path: PathBuf, remedy: &'static str },
    #[error(
        "an earlier write to the store failed; free some disk space, then restart the collector"
    )]
    Unsound,
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("the store failed: {0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }

    pub(crate) fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        Self::failed(error)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    #[error("this is not a file that `trapline backup` wrote")]
    Foreign,
    #[error("the backup has format {0}; restore it with a newer trapline")]
    Newer(u64),
    #[error("the key is not that of this backup, or the file is damaged or cut short")]
    Unopened,
    #[error("a backup holds at most {} MiB; remove some modules or MIBs", .limit >> 20)]
    TooLarge { limit: usize },
}

pub(crate) fn damaged(place: &[u8]) -> Error {
    Error::Damaged(format!("{} cannot be read", place.escape_ascii()))
}
