//! What Net-SNMP's `snmpwalk` prints: `OID = TYPE: VALUE`, where a value may go on for lines.

use std::cell::LazyCell;
use std::net::Ipv4Addr;

use trapline_mib::Mibs;
use trapline_model::Oid;
use trapline_snmp::ber::tag;

use super::Recorded;

const TYPES: &[(&str, u8)] = &[
    ("STRING", tag::OCTETS),
    ("Hex-STRING", tag::OCTETS),
    ("BITS", tag::OCTETS),
    ("INTEGER", tag::INTEGER),
    ("Gauge32", tag::GAUGE32),
    ("Unsigned32", tag::GAUGE32),
    ("UInteger32", tag::UINTEGER32),
    ("Counter32", tag::COUNTER32),
    ("Counter64", tag::COUNTER64),
    ("Timeticks", tag::TIME_TICKS),
    ("OID", tag::OID),
    ("IpAddress", tag::IP_ADDRESS),
    ("Network Address", tag::IP_ADDRESS),
    ("Opaque", tag::OPAQUE),
    ("OPAQUE", tag::OPAQUE),
];
/// In place of a value.
const ABSENCES: &[&str] = &["No Such ", "No more variables", "NULL"];
/// Lines of its own, which end a text that has no quotes.
const REMARKS: &[&str] = &["End of MIB", "Timeout: No Response", "Error: OID not increasing"];

/// The OID, and all that follows ` = `.
fn split(line: &[u8]) -> Option<(&str, &[u8])> {
    let at = line.windows(2).position(|pair| pair == b" =")?;
    let oid = str::from_utf8(&line[..at]).ok()?.trim_start();
    let start = oid.split(['"', '\'', '[']).next()?;
    let is_oid = (start.contains('.') || start.contains("::"))
        && start.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".:-_".contains(&byte));
    is_oid.then(|| (oid, line[at + 2..].trim_ascii_start()))
}

pub(super) fn is_record(line: &[u8]) -> bool {
    split(line).is_some_and(|(_, value)| has_type(value))
}

/// The word for its type, which is empty where there is none, and the rest.
fn typed(value: &[u8]) -> (&'static str, &[u8]) {
    let wrong = value.strip_prefix(b"Wrong Type (should be ");
    let right =
        wrong.and_then(|rest| Some(&rest[rest.windows(3).position(|it| it == b"): ")? + 3..]));
    let value = right.unwrap_or(value);
    let found = TYPES.iter().find_map(|&(word, _)| {
        let rest = value.strip_prefix(word.as_bytes())?.strip_prefix(b":")?;
        Some((word, rest.strip_prefix(b" ").unwrap_or(rest)))
    });
    found.unwrap_or(("", value))
}

/// Whether it says a value in a way that only the start of a record does.
fn has_type(value: &[u8]) -> bool {
    let is_absent = ABSENCES.iter().any(|words| value.starts_with(words.as_bytes()));
    !typed(value).0.is_empty() || value.starts_with(b"\"") || is_absent
}

pub(super) fn read<'a>(
    lines: impl Iterator<Item = (&'a [u8], usize)>,
    mibs: &dyn Fn() -> Mibs,
) -> Result<Vec<(Oid, Recorded)>, String> {
    let (mut records, mut is_open) = (Vec::<(usize, &str, Vec<u8>)>::new(), false);
    for (line, number) in lines {
        let is_plain =
            |oid: &str| oid.starts_with(".1.") || oid.starts_with("iso.") || oid.contains("::");
        match split(line) {
            Some((oid, value)) if !is_open || has_type(value) || is_plain(oid) => {
                records.push((number, oid, value.into()));
                is_open = matches!(typed(value).0, "STRING" | "Hex-STRING" | "BITS" | "OPAQUE");
            }
            _ if REMARKS.iter().any(|words| line.starts_with(words.as_bytes())) => is_open = false,
            // Otherwise it is a prompt, a warning, or the like.
            _ => records.last_mut().filter(|_| is_open).into_iter().for_each(|(.., value)| {
                value.push(b'\n');
                value.extend(line);
            }),
        }
    }
    let mibs = LazyCell::new(mibs);
    let resolve = |text: &str| {
        let numbers = text.trim().strip_prefix("iso.").map(|rest| format!("1.{rest}"));
        numbers.as_deref().unwrap_or(text).parse().or_else(|_| {
            let arcs = mibs.resolve(text).map_err(|error| error.to_string())?.arcs;
            Oid::from_arcs(&arcs).map_err(|error| error.to_string())
        })
    };
    let mut values = Vec::new();
    for (number, oid, value) in records {
        if ABSENCES.iter().any(|words| value.starts_with(words.as_bytes())) {
            continue;
        }
        let read = || Ok((resolve(oid)?, read_value(&value, &resolve)?));
        values.push(read().map_err(|cause: String| {
            format!("line {number}: {cause}; save the walk with `snmpwalk -On -m ''`")
        })?);
    }
    Ok(values)
}

fn read_value(
    value: &[u8],
    resolve: &dyn Fn(&str) -> Result<Oid, String>,
) -> Result<Recorded, String> {
    let (word, rest) = typed(value);
    let text = String::from_utf8_lossy(rest);
    let (text, code) = (text.trim(), TYPES.iter().find(|(known, _)| *known == word).map(|it| it.1));
    let content = match (word, code) {
        ("STRING" | "", _) if text.starts_with('"') => Some(unquote(rest.trim_ascii_start())),
        ("STRING", _) => Some(mac_address(text).unwrap_or_else(|| rest.trim_ascii_end().into())),
        // With -Ot.
        (_, None) => return Recorded::number(tag::TIME_TICKS, text).ok_or("it has no type".into()),
        ("Hex-STRING" | "BITS" | "Network Address" | "OPAQUE", _) => Some(octets(text)),
        ("OID", _) => Some(resolve(if text == "ccitt.0" { "0.0" } else { text })?.ber().into()),
        ("IpAddress", _) => text.parse::<Ipv4Addr>().ok().map(|address| address.octets().into()),
        ("Opaque", _) => opaque(text),
        (_, Some(code)) => Recorded::number(code, &digits(text)).map(|number| number.1),
    };
    let content = content.ok_or_else(|| format!("its {word} cannot be read"))?;
    Ok(Recorded(code.unwrap_or(tag::OCTETS), content))
}

/// Of `up(1)`, `(123) 0:00:01.23`, `5 KBytes`, or `23.5 degrees` where a MIB has put in the point.
fn digits(text: &str) -> String {
    let first = text.split_whitespace().next().unwrap_or_default();
    first
        .rsplit_once('(')
        .map_or(first, |(_, number)| number.trim_end_matches(')'))
        .replace('.', "")
}

/// Up to the first word that is no pair of hex digits, such as the name of a bit.
fn octets(text: &str) -> Vec<u8> {
    let words = text.split([' ', '\n', '\t', ':']).filter(|word| !word.is_empty());
    words.map_while(|word| u8::from_str_radix(word, 16).ok().filter(|_| word.len() == 2)).collect()
}

/// As a MIB has it shown: `0:1b:2c:d:e:f`.
fn mac_address(text: &str) -> Option<Vec<u8>> {
    let byte = |word: &str| u8::from_str_radix(word, 16).ok().filter(|_| word.len() <= 2);
    text.split(':').map(byte).collect::<Option<Vec<u8>>>().filter(|bytes| bytes.len() == 6)
}

/// What follows the closing quote is a unit, or no part of the walk.
fn unquote(text: &[u8]) -> Vec<u8> {
    let (mut bytes, mut end, mut rest) = (Vec::new(), None, &text[1..]);
    while let Some(&byte) = rest.split_off_first() {
        match (byte, rest.first()) {
            (b'\\', Some(b'"' | b'\\')) => bytes.extend(rest.split_off_first()),
            (b'"', next) => {
                end = Some(bytes.len());
                if next.is_none_or(|&next| next == b'\n') {
                    break;
                }
                bytes.push(byte);
            }
            _ => bytes.push(byte),
        }
    }
    bytes.truncate(end.unwrap_or(bytes.len()));
    bytes
}

/// The numbers that Net-SNMP wraps in an Opaque.
fn opaque(text: &str) -> Option<Vec<u8>> {
    let (kind, number) = text.split_once(':')?;
    let number = number.split_whitespace().next()?;
    let (inner, content) = match kind {
        "Float" | "Double" => (0x79, number.parse::<f64>().ok()?.to_be_bytes().into()),
        "Counter64" => (0x76, Recorded::number(tag::INTEGER, number)?.1),
        "Int64" => (0x7a, Recorded::number(tag::INTEGER, number)?.1),
        "UInt64" => (0x7b, Recorded::number(tag::INTEGER, number)?.1),
        _ => return None,
    };
    Some([&[0x9f, inner, content.len() as u8][..], &content].concat())
}
