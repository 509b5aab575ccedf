//! Output queues, their spools, and sinks.
//!
//! Each output has its own queue and two threads, so one that is slow delays no other. Its *sender*
//! formats and delivers. Its *spooler* compresses what has to wait and moves it to disk. Batches
//! are queued before they are formatted, and leave the queue only once they are delivered.

mod backlogs;
mod certificate;
mod clock;
mod collector;
pub mod connections;
mod dead_letters;
mod disk;
mod flight;
mod forecast;
mod formatting;
mod journal;
mod output_queue;
mod pace;
mod prepared;
mod queue;
mod queued;
mod recent;
mod repeats;
mod route;
mod router;
mod scraper;
mod sender;
mod settings;
mod sinks;
mod spool;
mod spooler;
mod status;
mod subscription;
mod tail;
mod takers;
#[cfg(test)]
mod tests;
mod transmitter;
mod writer;

pub use backlogs::{Affected, BacklogError};
pub use certificate::{Tls, TlsError};
pub use flight::{FlightServer, Permit};
pub use formatting::Formatters;
pub use prepared::Prepared;
pub use recent::{Recent, RecentRecords};
pub use router::Delivery;
pub use scraper::{Exposition, Scraper};
pub use settings::Settings;
pub use sinks::http::proxy;
pub use sinks::{OpenError, tls};
pub use status::{Backlog, Dropped, OutputStatus, RaisedAlert, Status, StreamStatus};
pub use subscription::subscription;
pub use tail::{Tail, TailFilter};
pub use takers::Taker;
