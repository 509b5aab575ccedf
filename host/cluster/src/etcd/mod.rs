//! A client of etcd. It keeps to one member for as long as that answers, and then takes the next.

mod client;
mod lease;
mod messages;
mod rpc;

pub use self::client::Etcd;
pub use self::lease::{Lease, Renewal};
pub use self::messages::{Condition, Operation, Pair};
