//! The server. `routes` lists the modules that each hold the routes of one subject.

mod agents;
mod alarms;
mod asking;
mod backlogs;
mod config;
mod console;
mod extract;
mod guard;
mod handler;
mod history;
mod mibs;
mod modules;
mod operation;
mod parameter;
mod problem;
mod profiles;
mod routes;
mod scrape;
mod server;
mod sets;
mod sources;
mod spec;
mod status;
mod tail;
mod tokens;

pub use self::routes::openapi;
pub use self::server::serve;
