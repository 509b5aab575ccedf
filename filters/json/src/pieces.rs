use crate::cursor::{Cursor, write_on};

/// Text that is rendered once, and then copied.
#[derive(Default)]
pub struct Piece {
    page: Vec<u8>,
    length: usize,
}

impl Piece {
    #[inline(never)]
    pub fn render(&mut self, render: impl Fn(&mut Cursor)) {
        self.length = write_on(&mut self.page, 0, render);
    }

    /// Up to `N` bytes are quickest.
    #[inline(always)]
    pub fn write<const N: usize>(&self, cursor: &mut Cursor) {
        copy::<N>(&self.page, 0, self.length, cursor);
    }
}

/// Pieces by a small key.
#[derive(Default)]
pub struct Pieces {
    /// The start and length of each in `page`.
    places: Vec<(u32, u32)>,
    page: Vec<u8>,
    end: usize,
}

const NOT_RENDERED: (u32, u32) = (0, u32::MAX);

impl Pieces {
    pub fn clear(&mut self) {
        self.places.clear();
        self.end = 0;
    }

    /// Writes the piece, which `render` gives if the key is new. Up to `N` bytes are quickest.
    #[inline(always)]
    pub fn write<const N: usize>(
        &mut self,
        key: usize,
        cursor: &mut Cursor,
        render: impl Fn(&mut Cursor),
    ) {
        let (start, length) = match self.places.get(key) {
            Some(&place) if place.1 != NOT_RENDERED.1 => place,
            _ => self.add(key, render),
        };
        copy::<N>(&self.page, start as usize, length as usize, cursor);
    }

    #[inline(never)]
    fn add(&mut self, key: usize, render: impl Fn(&mut Cursor)) -> (u32, u32) {
        let start = self.end;
        self.end = write_on(&mut self.page, start, render);
        if self.places.len() <= key {
            self.places.resize(key + 1, NOT_RENDERED);
        }
        self.places[key] = (start as u32, (self.end - start) as u32);
        self.places[key]
    }
}

#[inline(always)]
fn copy<const N: usize>(page: &[u8], start: usize, length: usize, cursor: &mut Cursor) {
    match page[start..].first_chunk::<N>() {
        Some(chunk) if length <= N => cursor.part(chunk, length),
        _ => cursor.aside(move |cursor| cursor.slice(&page[start..][..length])),
    }
}
