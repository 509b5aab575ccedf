//! The engine's edge: the threads that own sockets, read clocks and ask DNS.

pub mod clock;
mod driver;
mod key_worker;
pub mod listener;
pub mod resolver;
pub mod shared;
pub mod turns;
pub mod worker;
