//! snmpsim's format: lines of `OID|TAG|VALUE`.

use std::net::Ipv4Addr;

use trapline_model::Oid;
use trapline_snmp::ber::tag;

use super::Recorded;

pub(super) fn is_record(line: &[u8]) -> bool {
    let mut fields = line.trim_ascii_start().splitn(3, |&byte| byte == b'|');
    let is_oid =
        |oid: &[u8]| !oid.is_empty() && oid.iter().all(|byte| b"0123456789.".contains(byte));
    fields.next().is_some_and(is_oid) && fields.count() == 2
}

pub(super) fn read<'a>(
    lines: impl Iterator<Item = (&'a [u8], usize)>,
) -> Result<Vec<(Oid, Recorded)>, String> {
    let lines = lines.filter(|(line, _)| !matches!(line.trim_ascii(), [] | [b'#', ..]));
    let fault = |number| format!("line {number} is not OID|TAG|VALUE");
    lines.map(|(line, number)| read_line(line).ok_or_else(|| fault(number))).collect()
}

fn read_line(line: &[u8]) -> Option<(Oid, Recorded)> {
    let mut fields = line.splitn(3, |&byte| byte == b'|');
    let (oid, kind) = (str::from_utf8(fields.next()?).ok()?, str::from_utf8(fields.next()?).ok()?);
    let (mut kind, mut value) = (kind.trim(), fields.next()?);
    if let Some((own, _module)) = kind.split_once(':') {
        (kind, value) = first_value(own, value);
    }
    let (code, text) = (kind.trim_end_matches(['x', 'e']).parse().ok()?, str::from_utf8(value));
    let content = match code {
        _ if kind.ends_with('x') => hex::decode(value.trim_ascii()).ok()?,
        _ if kind.ends_with('e') => unescape(value)?,
        tag::OCTETS | tag::OPAQUE | tag::NULL | tag::NO_SUCH_OBJECT.. => value.into(),
        tag::OID => text.ok()?.parse::<Oid>().ok()?.ber().into(),
        // A recorder writes four printable bytes as they are.
        tag::IP_ADDRESS if value.len() == 4 => value.into(),
        tag::IP_ADDRESS => text.ok()?.trim().parse::<Ipv4Addr>().ok()?.octets().into(),
        _ => Recorded::number(code, text.ok()?)?.1,
    };
    Some((oid.parse().ok()?, Recorded(code, content)))
}

/// A tag such as `2:numeric` names a module that varies the value, and is followed by its settings.
/// Gives the tag and the value that it begins with.
fn first_value<'a>(kind: &'a str, settings: &'a [u8]) -> (&'a str, &'a [u8]) {
    let setting = |key: &str| {
        settings.split(|&byte| byte == b',').find_map(|one| one.strip_prefix(key.as_bytes()))
    };
    match (setting("hexvalue="), ["value=", "initial=", "min="].into_iter().find_map(setting)) {
        (Some(hex), _) if kind == "4" => ("4x", hex),
        (_, Some(value)) => (kind, value),
        _ => (kind, if kind == "4" { b"" } else { b"0" }),
    }
}

/// As Python writes bytes.
fn unescape(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        bytes.push(match (byte == b'\\').then(|| text.split_off_first()).flatten() {
            None => byte,
            Some(b'x') => hex::decode(text.split_off(..2)?).ok()?[0],
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(&other) => other,
        });
    }
    Some(bytes)
}
