//! What the MIBs make of the names that people write.

use trapline_config::{OidRole, Quoted};
use trapline_mib::{Lookup, Mibs, Place};
use trapline_model::Oid;

/// Why a name cannot serve in this role, if it cannot.
pub(super) fn fault(mibs: &Mibs, name: &str, role: OidRole) -> Option<String> {
    let place = match mibs.resolve(name) {
        Ok(resolved) => resolved.place,
        Err(error) => return Some(error.to_string()),
    };
    let cause = match (role, place) {
        (OidRole::Get, Place::Column) => {
            "is a column; use `walk` for all of its rows, or add the index of one"
        }
        (OidRole::Get, Place::Branch) => "is a table or a branch, and has no value; use `walk`",
        (OidRole::Column, Place::Branch) => "is a table or a branch; name one column",
        (OidRole::Get | OidRole::Walk | OidRole::Column, Place::Notification) => {
            "is a trap, and cannot be polled; it goes in the `trap` of a trap monitor"
        }
        (OidRole::Trap, Place::Scalar | Place::Column | Place::Instance) => {
            "is a variable, not a trap; if a device does use it as one, write it in numbers"
        }
        _ => return None,
    };
    Some(format!("{} {cause}", Quoted(name)))
}

/// Takes numbers or a name, and gives both.
pub fn look_up(mibs: &Mibs, text: &str) -> Result<Lookup, String> {
    let arcs = mibs.resolve(text).map_err(|error| error.to_string())?.arcs;
    let oid = Oid::from_arcs(&arcs).map_err(|error| error.to_string())?;
    Ok(mibs.lookup(&oid))
}
