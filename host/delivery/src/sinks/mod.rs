//! Where formatted records go.

mod cargo;
mod file;
mod http;
mod nats;
mod page_cache;
mod stdout;
pub mod tls;

use std::io;
use std::path::{Path, PathBuf};

use trapline_model::config::Destination;
use trapline_sandbox::{Fault, Framing};

pub use self::cargo::{Cargo, Failure, RecordId};
pub use self::file::RotatingFile;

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

pub trait Endpoint: Send {
    /// How many records an attempt should have. More would only put more beyond the reach of
    /// priorities.
    fn rows_at_once(&self) -> usize {
        2048
    }

    fn write(&mut self, cargo: &mut Cargo<'_>) -> Result<(), Failure>;

    /// Ends the body that is open, if any.
    fn close(&mut self, _: &Framing) -> io::Result<()> {
        Ok(())
    }
}

/// Checks what can be checked without the network, and writes nothing yet.
pub fn open(
    destination: &Destination,
    framing: &Framing,
    output_dir: &Path,
) -> Result<Box<dyn Endpoint>, OpenError> {
    if let (Destination::Stdout | Destination::File { .. }, Some(encoding)) =
        (destination, &framing.content_encoding)
    {
        return Err(OpenError::Key(
            "format",
            format!(
                "this format encodes each whole body with {encoding}, so it needs an output that sends requests or messages"
            ),
        ));
    }
    Ok(match destination {
        Destination::Flight { .. } => {
            return Err(OpenError::Key("type", "a stream has no sink".into()));
        }
        Destination::Stdout => Box::new(stdout::Stdout::default()),
        Destination::File { path, max_size, keep } => Box::new(
            RotatingFile::new(output_dir, path, *max_size, *keep)
                .map_err(|source| OpenError::File { path: output_dir.join(path), source })?,
        ),
        Destination::Http(spec) => Box::new(http::Poster::new(spec, framing)?),
        Destination::Nats(spec) => Box::new(nats::Publisher::new(spec)?),
    })
}
