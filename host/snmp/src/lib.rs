//! SNMP messages and exchanges. Nothing here opens a socket or reads a clock.
//!
//! One odd value costs that value at most: the structure of a message is checked when it is read,
//! and each value only when it is used.

mod alignment;
pub mod ber;
mod get;
mod message;
mod notification;
pub mod oids;
mod pdu;
mod routine;
pub mod usm;
mod value;
mod walk;

pub use ber::Malformed;
pub use get::{Get, Miss, Progress, Wanted, fit_one_request};
pub use message::{CommunityMessage, Message, Version};
pub use notification::Notification;
pub use pdu::{Encoded, Pdu, PduHeader, PduType, V1Trap, Varbind, Varbinds, status};
pub use routine::RoutineGet;
pub use value::{Oddity, WireValue, address as address_of, read_bit_string};
pub use walk::{Capacity, Cut, Walk};
