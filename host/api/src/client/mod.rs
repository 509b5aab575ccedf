//! The client that the commands use. `calls` has a method for each route that they need.

mod alarms;
mod asking;
mod calls;
mod error;
mod reply;
mod request;
mod sources;
mod transport;

pub use self::calls::{EntryKeys, ModuleLimits};
pub use self::error::ClientError;
pub use self::reply::{Records, Reply};
pub use self::request::console_link;
pub use self::transport::{Activity, Client, ClientSettings};
