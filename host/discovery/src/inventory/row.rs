//! The agent that one row stands for.
//!
//! Its faults quote no cell: in a row that has slipped, any may be a secret.

use std::num::NonZeroU16;

use trapline_config::{Address, Agent, Name};

use super::columns::{Column, Columns, Takes};
use super::secrets;
use super::sheet::{Row, is_ip};
use crate::names::{name_of_address, valid_name};

/// What people and tools write for a device that has no address.
const NO_ADDRESS: [&str; 13] = [
    "-", "–", "?", "n/a", "none", "null", "unknown", "dhcp", "tbd", "tba", "todo", "0.0.0.0", "::",
];

pub enum Reading {
    Agent(Name, Agent),
    NoAddress(Option<String>),
}

/// `on_secret` is told each column whose cell is left out for what it says.
pub fn read(
    columns: &Columns,
    row: &Row,
    credential: Option<&str>,
    mut on_secret: impl FnMut(usize),
) -> Result<Reading, String> {
    let (mut keys, mut aliases, mut labels) = (Vec::new(), Vec::new(), Vec::new());
    let (mut name, mut port, mut own_credential) = (None, None, None);
    for (position, cell) in (0..row.cells.len()).filter_map(|at| Some((at, row.cell(at)?))) {
        match columns.meanings.get(position).unwrap_or(&Column::Unnamed) {
            Column::Name => name = valid_name(cell),
            Column::Port => port = Some(cell).filter(|&cell| cell != "0"),
            Column::Key("credential") => own_credential = Some(cell),
            Column::Key(key) => keys.push((*key, cell)),
            Column::Flag(key) => keys.push((*key, flag(key, cell)?)),
            Column::Aliases => {
                aliases.extend(cell.split([' ', ',', ';', '\n']).filter(|alias| !alias.is_empty()));
            }
            Column::Label(_) if secrets::is_in_text(cell) => on_secret(position),
            Column::Label(key) => labels.push((&**key, cell)),
            Column::Address | Column::Secret | Column::Raw => {}
            Column::Unnamed => {
                return Err(format!(
                    "column {} has a value but no heading; add one, or quote the cell that \
                    holds a separator",
                    position + 1
                ));
            }
        }
    }
    let Some(host) = host(columns, row) else { return Ok(Reading::NoAddress(name)) };
    let address = address(host, port)?;
    let credential = own_credential
        .or(credential)
        .ok_or("the credential is empty; fill it in, or name one for all rows (--credential)")?;
    let name = name.or_else(|| name_of_address(&address)).ok_or("the name is empty")?;
    keys.extend([("address", &*address), ("credential", credential)]);
    let agent = Agent::from_text(&keys, &aliases, &labels).map_err(|faults| faults.to_string())?;
    Ok(Reading::Agent(name.into(), agent))
}

fn host<'a>(columns: &Columns, row: &'a Row) -> Option<&'a str> {
    columns.addresses.iter().find_map(|&(at, takes)| {
        let cell = row.cell(at)?;
        let is_name = || !is_ip(cell) && cell.parse::<Address>().is_ok();
        let is_taken = match takes {
            _ if NO_ADDRESS.iter().any(|word| word.eq_ignore_ascii_case(cell)) => false,
            Takes::Any => true,
            Takes::Ip => is_ip(cell),
            Takes::Dotted => is_ip(cell) || (cell.contains('.') && is_name()),
            Takes::HostName => is_name(),
            Takes::HostNameIfZero(flag) => row.cell(flag) == Some("0") && is_name(),
        };
        is_taken.then_some(cell)
    })
}

fn address(host: &str, port: Option<&str>) -> Result<String, String> {
    let mut address = host.parse::<Address>().map_err(|rule| format!("address: {rule}"))?;
    if let Some(port) = port {
        let port = port.strip_suffix(".0").unwrap_or(port).parse::<NonZeroU16>();
        let port = port.map_err(|_| "port: must be a whole number from 1 to 65535")?.get();
        let has_own = address.port() != Address::DEFAULT_PORT || host.ends_with(":161");
        if has_own && address.port() != port {
            return Err("the address has a port, and the port column has another".into());
        }
        address.set_port(port);
    }
    Ok(address.to_string())
}

fn flag(key: &str, cell: &str) -> Result<&'static str, String> {
    match &*cell.to_lowercase() {
        "true" | "yes" | "y" | "x" | "1" => Ok("true"),
        "false" | "no" | "n" | "0" => Ok("false"),
        _ => Err(format!("{key}: must be yes or no")),
    }
}
