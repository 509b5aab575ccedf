//! Scans and inventories, from which agents come.

mod cluster;
mod devices;
mod netbox;
mod readme;
mod scanning;
mod server;
mod syncing;

use crate::support::*;

/// Its status, once it has ended a run and is in none.
#[track_caller]
fn settled(host: &Host, source: &str) -> Value {
    let status = || host.get(&format!("/v1/sources/{source}/status"));
    eventually(|| Some(status()).filter(|now| now["state"] != "running" && now["runs"] != 0))
        .unwrap_or_else(|| panic!("{source} never ran: {:#}", status()))
}

fn agent_names(host: &Host) -> Value {
    column(host.get("/v1/agents").get("items").unwrap().as_array().unwrap(), "name")
}

fn revision(host: &Host) -> Value {
    host.get("/v1/status")["revision"].take()
}
