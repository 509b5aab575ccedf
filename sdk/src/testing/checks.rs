//! What the host refuses in a verdict, so that a native test fails where a deployment would.

use crate::Value;
use crate::bindings::filtering::Verdict;
use crate::columns::text_at;
use crate::entry::flag;

const RESERVED: &str = "id time kind monitor agent oid name index type value display filter \
                        had_previous labels varbinds";

pub(super) fn refusal(verdict: &Verdict, rows: usize) -> Option<String> {
    let Verdict { entry_flags, values, fields, varbinds, text, bytes, .. } = verdict;
    if entry_flags.iter().filter(|&flags| flags & flag::NEW_RECORD == 0).count() > rows * 16 {
        return Some("more than 16 records for each row".into());
    }
    if fields.entries.chunk_by(|a, b| a == b).any(|of_entry| of_entry.len() > 64) {
        return Some("more than 64 fields for one record".into());
    }
    let mut names = fields.names.iter().map(|&span| text_at(text, span));
    if let Some(name) = names.find(|name| !is_field_name(name)) {
        return Some(format!("the field name {name:?}"));
    }
    let columns = [values, &fields.values, &varbinds.values].into_iter();
    let values = columns.flat_map(|all| (0..all.types.len()).map(|at| all.get(at, text, bytes)));
    let oids = varbinds.oids.iter().map(|&span| Value::Oid(text_at(text, span)));
    values.chain(oids).find_map(|value| match value {
        Value::Oid(oid) if !is_oid(oid) => Some(format!("the OID {oid:?}")),
        Value::Ip(ip) if ip.parse::<std::net::IpAddr>().is_err() => {
            Some(format!("the address {ip:?}"))
        }
        _ => None,
    })
}

pub(super) fn naming(flags: u16, name: &str, unit: &str) -> Option<String> {
    if flags & flag::NEW_VALUE == 0 {
        Some("a name or a unit with no value".into())
    } else if name.len() > 128
        || name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-.:".contains(c))
    {
        Some(format!("the name {name:?}"))
    } else {
        let fits = unit.len() <= 32 && unit.chars().all(|c| (' '..='~').contains(&c));
        (!fits).then(|| format!("the unit {unit:?}"))
    }
}

fn is_field_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && RESERVED.split(' ').all(|key| key != name)
}

fn is_oid(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).split('.').all(|arc| arc.parse::<u32>().is_ok())
}
