//! Writes into memory that is there already.
//!
//! In the sandbox, a copy of fixed length is a few instructions, but any other is a call to the
//! host. So a cursor copies more than it needs, and then moves on by less. And it has no vector to
//! grow, whose length would go through memory at every step.

/// The most that a cursor may write past the place where it stops.
pub const SLACK: usize = 128;

/// Past the end of its page it writes nothing, but goes on counting.
pub struct Cursor<'a> {
    page: &'a mut [u8],
    pub at: usize,
}

/// Writes on the page from `start`, and gives the end. If the page is too small, it grows, and
/// `write` is called again. At least [`SLACK`] bytes follow the end.
#[inline(always)]
pub fn write_on(page: &mut Vec<u8>, start: usize, mut write: impl FnMut(&mut Cursor)) -> usize {
    loop {
        let mut cursor = Cursor { page, at: start };
        write(&mut cursor);
        let end = cursor.at;
        if end + SLACK <= page.len() {
            return end;
        }
        grow(page, end + SLACK);
    }
}

#[cold]
#[inline(never)]
fn grow(page: &mut Vec<u8>, least: usize) {
    page.resize(least.next_power_of_two(), 0);
}

impl Cursor<'_> {
    /// Writes the first `length` of these bytes.
    #[inline(always)]
    pub fn part<const N: usize>(&mut self, bytes: &[u8; N], length: usize) {
        const { assert!(N <= SLACK) };
        if let Some(place) = self.page.get_mut(self.at..self.at.wrapping_add(N)) {
            place.copy_from_slice(bytes);
        }
        self.at += length;
    }

    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: &[u8; N]) {
        self.part(bytes, N);
    }

    pub fn slice(&mut self, bytes: &[u8]) {
        if let Some(place) = self.page.get_mut(self.at..self.at + bytes.len()) {
            place.copy_from_slice(bytes);
        }
        self.at += bytes.len();
    }

    /// Changes a byte that has been written.
    #[inline(always)]
    pub fn amend(&mut self, at: usize, byte: u8) {
        if let Some(place) = self.page.get_mut(at) {
            *place = byte;
        }
    }

    /// Writes in a function of its own, with a copy of the cursor, so this one can stay in registers.
    #[inline(always)]
    pub fn aside(&mut self, write: impl FnOnce(&mut Cursor)) {
        #[inline(never)]
        fn call(page: &mut [u8], at: usize, write: impl FnOnce(&mut Cursor)) -> usize {
            let mut cursor = Cursor { page, at };
            write(&mut cursor);
            cursor.at
        }
        self.at = call(self.page, self.at, write);
    }
}
