//! The HTTP API and the console. [`serve`] puts a running collector on the network, and [`Client`] calls
//! one, with the types that the server uses.

mod client;
mod http;
mod messages;
mod metrics;

pub use client::{
    Activity, Client, ClientError, ClientSettings, EntryKeys, ModuleLimits, Records, Reply,
    console_link,
};
pub use http::{openapi, serve};
pub use messages::{
    LibraryFiles, List, MAX_BODY_BYTES, MibFiles, NamedEntry, NewToken, ProblemDocument,
    RemovedModule,
};
