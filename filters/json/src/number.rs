//! JSON's numbers, eight digits at a time.

use crate::cursor::Cursor;

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);

/// The digits of a number below 10⁸ as text, the first in the lowest byte.
#[inline(always)]
pub fn eight_digits(number: u32) -> u64 {
    // Each step halves every group of digits at once. The products divide by 100 and by 10.
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8 | ZEROS
}

impl Cursor<'_> {
    /// A number below 10⁸.
    #[inline(always)]
    fn leading_digits(&mut self, number: u64) {
        let digits = eight_digits(number as u32);
        let zeros = (digits ^ ZEROS | 1 << 56).trailing_zeros() / 8;
        self.part(&(digits >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize);
    }

    #[inline(always)]
    fn trailing_digits(&mut self, number: u64) {
        self.put(&eight_digits((number % EIGHT_DIGITS) as u32).to_le_bytes());
    }

    /// A number below 100, with its leading zero if it is `padded`.
    #[inline(always)]
    pub fn two_digits(&mut self, number: u32, padded: bool) {
        self.part(&[b'0' + (number / 10) as u8], usize::from(padded || number >= 10));
        self.put(&[b'0' + (number % 10) as u8]);
    }

    #[inline(always)]
    pub fn unsigned(&mut self, number: u64) {
        if number < EIGHT_DIGITS {
            return self.leading_digits(number);
        }
        let upper = number / EIGHT_DIGITS;
        if upper < EIGHT_DIGITS {
            self.leading_digits(upper);
        } else {
            self.aside(move |cursor| {
                cursor.leading_digits(upper / EIGHT_DIGITS);
                cursor.trailing_digits(upper);
            });
        }
        self.trailing_digits(number);
    }

    /// What is not finite becomes null.
    pub fn float(&mut self, number: f64) {
        let mut text = [0; 32];
        let mut rest = &mut text[..];
        serde_json::to_writer(&mut rest, &number).expect("no float takes more than 24 bytes");
        let unused = rest.len();
        self.part(&text, text.len() - unused);
    }
}
