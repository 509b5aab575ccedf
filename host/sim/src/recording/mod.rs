//! The values of a real device, from a `.snmprec` file or the saved output of `snmpwalk`.

mod snmprec;
mod snmpwalk;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::Read;

use trapline_mib::Mibs;
use trapline_model::Oid;
use trapline_snmp::{WireValue, ber};

/// Before and after it is unpacked.
pub const MAX_RECORDING_BYTES: usize = 256 << 20;

/// A tag and its content, as on the wire.
pub(crate) struct Recorded(u8, Vec<u8>);

impl Recorded {
    fn number(tag: u8, text: &str) -> Option<Self> {
        let mut element = Vec::new();
        ber::write_number(&mut element, tag, text.trim().parse::<i128>().ok()?);
        Some(Self(tag, element.split_off(2)))
    }

    /// Counters have moved on by `ticks`, each at a pace of its own.
    pub fn after(&self, ticks: u64) -> WireValue<'_> {
        let moved = |count: u64| count.wrapping_add(ticks * (count % 9_973));
        match WireValue::decode(self.0, &self.1) {
            WireValue::Counter32(count) => WireValue::Counter32(moved(count) % (1 << 32)),
            WireValue::Counter64(count) => WireValue::Counter64(moved(count)),
            other => other,
        }
    }
}

fn unpack(file: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let reader: Box<dyn Read> = match file {
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::read::MultiBzDecoder::new(file)),
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(file)),
        _ => return Ok(file.into()),
    };
    let mut bytes = Vec::new();
    let unpacked = reader.take(MAX_RECORDING_BYTES as u64 + 1).read_to_end(&mut bytes);
    unpacked.map(|_| bytes.into()).map_err(|error| format!("cannot be unpacked: {error}"))
}

/// In the order of a walk. Of two values for one OID the first stands, since a recorder may end with
/// a spurious one. `mibs` are for the names in a walk. An error names the first line that is faulty.
pub(crate) fn read(file: &[u8], mibs: &dyn Fn() -> Mibs) -> Result<Vec<(Oid, Recorded)>, String> {
    let bytes = unpack(file)?;
    if bytes.len() > MAX_RECORDING_BYTES {
        return Err(format!("is larger than {} MiB", MAX_RECORDING_BYTES >> 20));
    }
    // Without a byte order mark, a device's text stays in whatever encoding it has.
    let text =
        encoding_rs::Encoding::for_bom(&bytes).map(|(encoding, _)| encoding.decode(&bytes).0);
    let text = text.as_ref().map_or(&*bytes, |text| text.as_bytes());
    // Beside line feeds, a lone carriage return is a device's own.
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = text.split(move |&byte| byte == line_end);
    let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).zip(1..);
    let is_snmprec = |(line, _): (&[u8], _)| match snmprec::is_record(line) {
        true => Some(true),
        false => snmpwalk::is_record(line).then_some(false),
    };
    let mut values = match lines.clone().find_map(is_snmprec) {
        Some(true) => snmprec::read(lines)?,
        Some(false) => snmpwalk::read(lines, mibs)?,
        None => Vec::new(),
    };
    if values.is_empty() {
        return Err(
            "holds no values; it needs lines of OID|TAG|VALUE, or of OID = TYPE: VALUE as \
            `snmpwalk -On` prints them"
                .into(),
        );
    }
    values.sort_by(|left, right| left.0.cmp(&right.0));
    values.dedup_by(|later, earlier| later.0 == earlier.0);
    Ok(values)
}
