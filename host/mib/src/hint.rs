//! The DISPLAY-HINT of an octet string (RFC 2579, 3.1), and what it can be applied to.

use mib_rs::mib::display_hint::{
    DisplayHint, HexCase, OctetFormat, OctetSegment, OctetStringHint, format_octets,
};

/// For a hint that a user gives, with hex in upper case. False if it cannot be applied.
pub fn write_by_hint(hint: &str, bytes: &[u8], out: &mut String) -> bool {
    format_octets(hint, bytes, HexCase::Upper).map(|shown| out.push_str(&shown)).is_some()
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Hint {
    written: Box<str>,
    parsed: OctetStringHint,
}

impl Hint {
    pub fn parse(written: &str) -> Option<Self> {
        let DisplayHint::OctetString(parsed) = DisplayHint::parse(written)? else { return None };
        Some(Self { written: written.into(), parsed })
    }

    pub fn is_text(&self) -> bool {
        self.parsed.is_text()
    }

    /// Whether it shows the bytes as they are, whatever they mean.
    pub fn is_hex(&self) -> bool {
        self.parsed.segments.iter().all(|segment| segment.format == OctetFormat::Hex)
    }

    /// Whether it reads no byte as a character.
    pub fn is_numeric(&self) -> bool {
        self.parsed.segments.iter().all(|segment| radix(segment).is_some())
    }

    /// A last number with no separator would run into its own repeats: 1.2.3.4 and 5 give 1.2.3.45.
    pub fn allows_length(&self, length: usize) -> bool {
        let segments = &self.parsed.segments;
        let runs_on = segments.last().is_some_and(|last| {
            matches!(last.format, OctetFormat::Decimal | OctetFormat::Octal)
                && last.separator.is_none()
        });
        let taken = segments.iter().map(|segment| u64::from(segment.length)).sum::<u64>();
        !runs_on || segments.iter().any(|segment| segment.repeat) || length as u64 <= taken
    }

    pub fn write(&self, bytes: &[u8], out: &mut String) {
        let shown = format_octets(&self.written, bytes, HexCase::Lower).unwrap_or_default();
        out.extend(shown.chars().map(|c| if c.is_control() { '.' } else { c }));
    }

    /// How this ASCII text came about, if the hint could have given it.
    pub fn read_back(&self, mut text: &str) -> Option<Spelling> {
        let segments = &self.parsed.segments;
        let repeated = segments.iter().chain(std::iter::repeat(segments.last()?));
        let (mut length, mut used, mut has_separator) = (0usize, 0, false);
        // Each turn but those of empty segments takes a character.
        for segment in repeated.take(segments.len() + text.len()) {
            let (separator, taken) = (segment.separator.map(char::from), segment.length as usize);
            let width = match radix(segment) {
                _ if segment.repeat => return None,
                _ if taken == 0 => 0,
                Some(radix) => number_width(text, radix, taken)?,
                None => separator.and_then(|c| text.find(c)).unwrap_or(text.len()).min(taken),
            };
            length = length.saturating_add(if radix(segment).is_some() { taken } else { width });
            (text, used) = (text.get(width..)?, used + 1);
            if text.is_empty() {
                return Some(Spelling {
                    length,
                    is_whole: has_separator && used >= segments.len(),
                });
            }
            if let Some(separator) = separator {
                (text, has_separator) = (text.strip_prefix(separator)?, true);
            }
        }
        None
    }
}

pub(crate) struct Spelling {
    /// Of the value that it spells.
    pub length: usize,
    /// With every part of the hint and a separator, which bytes hardly have by chance.
    pub is_whole: bool,
}

fn radix(segment: &OctetSegment) -> Option<u32> {
    match segment.format {
        OctetFormat::Decimal => Some(10),
        OctetFormat::Hex => Some(16),
        OctetFormat::Octal => Some(8),
        OctetFormat::Ascii | OctetFormat::Utf8 => None,
    }
}

/// The digits at the start, if there are any and their number fits in so many bytes.
fn number_width(text: &str, radix: u32, bytes: usize) -> Option<usize> {
    let digits = text.chars().take_while(|c| c.is_digit(radix)).count();
    if radix == 16 {
        return Some(digits.min(bytes.saturating_mul(2))).filter(|&width| width > 0);
    }
    let number = u64::from_str_radix(text.get(..digits)?, radix).ok()?;
    (bytes >= 8 || number >> (8 * bytes) == 0).then_some(digits)
}
