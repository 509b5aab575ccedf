//! Scans on a virtual clock and network, and the plans that are made of scans and listings.

mod listings;
mod network;
mod placing;
mod scanning;
mod syncing;

use trapline_config::{Config, Document};

fn config(text: &str) -> Config {
    Document::read(text.as_bytes()).unwrap().into_entries()
}
