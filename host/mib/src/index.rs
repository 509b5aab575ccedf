//! Reads the index of a row by the table's INDEX clause.

use std::fmt::Write;
use std::sync::Arc;

use trapline_model::oid::write_dotted;

use crate::family::Family;
use crate::octets::{is_hardware_address, is_ip_address, write_address, write_hex};
use crate::syntax::{Base, Format, Octets, Syntax};

pub(crate) type Index = Arc<[IndexPart]>;

pub(crate) struct IndexPart {
    pub name: Box<str>,
    pub implied: bool,
    pub syntax: Option<Arc<Syntax>>,
}

/// How the lengths of strings are taken.
#[derive(Clone, Copy, PartialEq)]
enum Lengths {
    AsDefined,
    /// Devices leave out a length that the MIB asks for, and add one where it asks for none.
    Swapped,
    /// As defined, but an address need not have the length of its family.
    AnyAddress,
}

const WAYS: [Lengths; 3] = [Lengths::AsDefined, Lengths::Swapped, Lengths::AnyAddress];
const SEPARATOR: &str = ", ";

/// The parts with commas between them, if they decode whole and say more than their numbers: one of
/// them is a string, or has a label.
pub(crate) fn display(parts: &[IndexPart], arcs: &[u32]) -> Option<String> {
    let has_words = |syntax: &Syntax| syntax.base == Base::Octets || syntax.labels.is_some();
    if !parts.iter().filter_map(|part| part.syntax.as_deref()).any(has_words) {
        return None;
    }
    let shown = WAYS.into_iter().find_map(|lengths| decode(parts, arcs, lengths, |_, _| {}));
    shown
        .and_then(|(shown, has_words)| has_words.then_some(shown))
        .filter(|shown| !shown.is_empty())
}

/// Each part under its name, if they decode whole. The family of an address that shows it is left out.
pub(crate) fn labels<'a>(parts: &'a [IndexPart], arcs: &[u32]) -> Vec<(&'a str, String)> {
    if let ([part], [number]) = (parts, arcs)
        && part.syntax.is_none()
    {
        return vec![(&part.name, number.to_string())];
    }
    let attempt = |lengths| {
        let mut starts = Vec::new();
        let (mut text, _) = decode(parts, arcs, lengths, |part, start| starts.push((part, start)))?;
        let from_the_last = starts.into_iter().rev().map(|(part, start): (usize, usize)| {
            let value = text.split_off(start);
            text.truncate(start.saturating_sub(SEPARATOR.len()));
            (&*parts[part].name, value)
        });
        Some(from_the_last.collect())
    };
    WAYS.into_iter().find_map(attempt).unwrap_or_default()
}

/// Also says whether it has words. `begins` is told of each part's position, and where its text begins.
fn decode(
    parts: &[IndexPart],
    mut arcs: &[u32],
    lengths: Lengths,
    mut begins: impl FnMut(usize, usize),
) -> Option<(String, bool)> {
    let mut out = String::new();
    let (mut family, mut has_words, mut separator) = (None, false, "");
    for (position, part) in parts.iter().enumerate() {
        let (syntax, next) = (part.syntax.as_deref()?, parts.get(position + 1));
        if let Some(next) = next.filter(|next| gives_family(part, next)) {
            let number = *arcs.first()?;
            // A guess at the lengths has gone wrong if it leads to a family that does not exist.
            if lengths != Lengths::AsDefined && syntax.label(number.into()).is_none() {
                return None;
            }
            let given = *family.insert(Family::of(syntax, number));
            // The address itself shows its family, if it is one of that family.
            let is_evident =
                given != Family::Other || next.syntax.as_ref()?.format == Format::Address;
            if is_evident && lengths != Lengths::AnyAddress {
                arcs.split_off_first();
                continue;
            }
        }
        out.push_str(std::mem::replace(&mut separator, SEPARATOR));
        begins(position, out.len());
        match syntax.base {
            Base::Number => {
                let number = *arcs.split_off_first()?;
                has_words |= syntax.label(number.into()).is_some();
                if !syntax.display_number(number.into(), &mut out) {
                    write!(out, "{number}").ok()?;
                }
            }
            Base::IpAddress | Base::NetworkAddress => {
                if syntax.base == Base::NetworkAddress {
                    arcs.split_off_first().filter(|&&family| family == 1)?;
                }
                write_address(&bytes_of(arcs.split_off(..4)?)?, &mut out);
            }
            Base::Oid => {
                let count = if part.implied { arcs.len() } else { take_length(&mut arcs)? };
                write_dotted(arcs.split_off(..count)?.iter().copied(), &mut out);
            }
            Base::Octets | Base::Bits => {
                let family = family.take();
                let of_family =
                    family.filter(|_| lengths != Lengths::AnyAddress).and_then(Family::size);
                let expected = syntax.size().or(of_family);
                let defined_with_length = !part.implied && syntax.size().is_none();
                let count = if defined_with_length == (lengths != Lengths::Swapped) {
                    take_length(&mut arcs).filter(|&n| expected.is_none_or(|size| size == n))?
                } else if let Some(size) = expected {
                    size
                } else if next.is_none() {
                    arcs.len()
                } else {
                    take_length(&mut arcs)?
                };
                let bytes = bytes_of(arcs.split_off(..count)?)?;
                has_words = true;
                if let Some(family) = family {
                    write_of_family(family, syntax, &bytes, &mut out);
                } else if syntax.octets() != Octets::Binary {
                    out.push_str(text_of(&bytes)?);
                } else if !syntax.display_octets(&bytes, &mut out) {
                    write_hex(&bytes, &mut out);
                }
            }
            Base::Other => return None,
        }
    }
    arcs.is_empty().then_some((out, has_words))
}

fn write_of_family(family: Family, syntax: &Syntax, bytes: &[u8], out: &mut String) {
    let is_spelled =
        |text: &&str| family == Family::Dns || is_ip_address(text) || is_hardware_address(text);
    if bytes.is_empty() {
        // Any address, as a listening socket has.
        out.push('*');
    } else if family == Family::Ip(bytes.len()) {
        write_address(bytes, out);
    } else if let Some(text) = text_of(bytes).filter(is_spelled) {
        out.push_str(text);
    } else if family != Family::Other || !syntax.display_octets(bytes, out) {
        write_hex(bytes, out);
    }
}

fn take_length(arcs: &mut &[u32]) -> Option<usize> {
    usize::try_from(*arcs.split_off_first()?).ok()
}

fn bytes_of(arcs: &[u32]) -> Option<Vec<u8>> {
    arcs.iter().map(|&arc| u8::try_from(arc).ok()).collect()
}

fn text_of(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?.trim_end_matches('\0');
    (!text.contains(char::is_control)).then_some(text)
}

/// Whether the first part gives the family of the second.
fn gives_family(part: &IndexPart, next: &IndexPart) -> bool {
    let (Some(family), Some(address)) = (&part.syntax, &next.syntax) else { return false };
    if family.base != Base::Number
        || address.base != Base::Octets
        || address.octets() == Octets::Text
    {
        return false;
    }
    let names_ip = || {
        let mut labels = family.labels.iter().flat_map(|labels| labels.iter());
        labels.any(|(_, label)| matches!(Family::named(label), Family::Ip(_)))
    };
    // An IP version may as well be followed by the name of an access list.
    let is_address = || {
        [&next.name, &address.name].iter().any(|name| name.to_ascii_lowercase().contains("addr"))
    };
    match address.format {
        Format::Address | Format::Plain => {
            family.format == Format::AddressType || (names_ip() && is_address())
        }
        _ => false,
    }
}
