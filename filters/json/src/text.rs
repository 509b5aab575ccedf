//! JSON's strings.

use crate::cursor::Cursor;

impl Cursor<'_> {
    /// A member whose `key` includes its comma and colon, unless the text is absent.
    #[inline(always)]
    pub fn member<const N: usize>(&mut self, key: &[u8; N], text: Option<&str>) {
        if let Some(text) = text {
            self.put(key);
            self.string(text);
        }
    }

    #[inline(always)]
    pub fn string(&mut self, text: &str) {
        self.aside(move |cursor| {
            cursor.put(b"\"");
            let start = cursor.at;
            if !cursor.plain(text.as_bytes()) {
                cursor.at = start;
                cursor.aside(move |cursor| cursor.escaped(text));
            }
            cursor.put(b"\"");
        });
    }

    /// Copies the bytes, and says whether they needed no escapes. The last piece of a copy may
    /// overlap the one before it.
    #[inline(always)]
    fn plain(&mut self, bytes: &[u8]) -> bool {
        let end = self.at + bytes.len();
        if let Some(last) = bytes.last_chunk() {
            let mut odd = odd_bytes(u64::from_le_bytes(*last));
            let (blocks, rest) = bytes[..bytes.len() - 1].as_chunks::<32>();
            for block in blocks {
                let words = block.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
                odd = words.fold(odd, |odd, word| odd | odd_bytes(word));
                self.put(block);
            }
            for word in rest.as_chunks().0 {
                odd |= odd_bytes(u64::from_le_bytes(*word));
                self.put(word);
            }
            self.at = end - 8;
            self.put(last);
            odd == 0
        } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            self.part(first, bytes.len() - 4);
            self.put(last);
            let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(*half)));
            odd_bytes(first << 32 | last) == 0
        } else if let (Some(&first), Some(&last)) = (bytes.first(), bytes.last()) {
            let all = u32::from_le_bytes([first, bytes[bytes.len() / 2], last, first]);
            self.part(&all.to_le_bytes(), bytes.len());
            odd_bytes(u64::from(all) << 32 | u64::from(all)) == 0
        } else {
            true
        }
    }

    #[cold]
    fn escaped(&mut self, text: &str) {
        for c in text.chars() {
            if matches!(c, '"' | '\\') {
                self.put(&[b'\\', c as u8]);
            } else if is_active(c) {
                self.put(b"\\u");
                (c as u16).to_be_bytes().into_iter().for_each(|byte| self.put(&hex_pair(byte)));
            } else {
                let mut bytes = [0; 4];
                let length = c.encode_utf8(&mut bytes).len();
                self.part(&bytes, length);
            }
        }
    }

    pub fn hex(&mut self, bytes: &[u8]) {
        self.put(b"\"");
        bytes.iter().for_each(|&byte| self.put(&hex_pair(byte)));
        self.put(b"\"");
    }
}

fn hex_pair(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|half| b"0123456789abcdef"[usize::from(half)])
}

/// Zero if all eight are printable ASCII other than the quote and the backslash.
#[inline(always)]
fn odd_bytes(word: u64) -> u64 {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // Each term sets the top bit of an offending byte. Only such a byte carries into its neighbour.
    let control = word.wrapping_sub(each(b' '));
    let quote = (word ^ each(b'"')).wrapping_sub(each(1));
    let backslash = (word ^ each(b'\\')).wrapping_sub(each(1));
    let past_tilde = word | word.wrapping_add(each(1));
    (control | quote | backslash | past_tilde) & each(0x80)
}

/// Whether a terminal or an editor would act on it: controls, line separators and the marks that
/// change the direction of text.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
