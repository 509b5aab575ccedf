//! Where formatted records go.

mod datagrams;
mod endpoint;
mod error;
mod file;
mod file_format;
pub mod http;
mod kafka;
mod nats;
mod page_cache;
mod payload;
mod resolve;
mod stdout;
mod syslog;
pub mod tls;
mod trap;

use std::sync::Arc;

use trapline_config::{Destination, Output};
use trapline_sandbox::Framing;

pub use self::endpoint::Endpoint;
pub use self::error::OpenError;
pub use self::file::RotatingFile;
use self::file_format::FormatNote;
pub use self::payload::{Failure, Payload, RowOutcomes};
use crate::Settings;
use crate::collector::Collector;

/// Checks what can be checked without the network, and writes nothing yet.
pub fn open(
    output: &Output,
    framing: &Framing,
    Settings { data_dir, output_dir, .. }: &Settings,
    collector: &Arc<Collector>,
) -> Result<Box<dyn Endpoint>, OpenError> {
    let destination = &output.destination;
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
        Destination::Flight { .. } | Destination::Scrape => {
            return Err(OpenError::Key("type", "it is read from, and has no sink".into()));
        }
        Destination::Stdout => Box::new(stdout::Stdout::new()),
        Destination::File { path, max_size, keep } => Box::new(
            RotatingFile::new(output_dir, path, *max_size, *keep)
                .map_err(|source| OpenError::File { path: output_dir.join(path), source })?
                .noting(FormatNote::new(data_dir, path, output)),
        ),
        Destination::Http(spec) => Box::new(http::Poster::new(spec, framing)?),
        Destination::Alertmanager(spec) => {
            Box::new(http::Poster::new(&spec.http(), framing)?.sending_arrays())
        }
        Destination::Syslog(spec) => syslog::open(spec)?,
        Destination::Trap(spec) => Box::new(trap::Forwarder::new(spec, collector.clone())?),
        Destination::Kafka(spec) => Box::new(kafka::Producer::new(spec)?),
        Destination::Nats(spec) => Box::new(nats::Publisher::new(spec)?),
    })
}
