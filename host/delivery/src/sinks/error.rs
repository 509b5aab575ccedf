//! Why an output cannot be opened.

use std::io;
use std::path::PathBuf;

use trapline_sandbox::Fault;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    #[error("cannot write {path}: {source}")]
    File { path: PathBuf, source: io::Error },
    /// A key of the output, and what is wrong with its value.
    #[error("{1}")]
    Key(&'static str, String),
    #[error("the formatter does not start: {0}")]
    Formatter(#[from] Fault),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error("{0} tails are open already; close one first")]
    TooManyTails(usize),
}

impl OpenError {
    /// The key of the output to mend.
    pub fn key(&self) -> &'static str {
        match self {
            Self::File { .. } => "path",
            Self::Key(key, _) => key,
            _ => "format",
        }
    }
}
