/// An array by series number that grows a page at a time. A WebAssembly memory never shrinks, so
/// one vector that doubled would leave holes as large as itself.
#[derive(Default)]
pub struct Dense<T> {
    pages: Vec<Option<Box<[T; PAGE]>>>,
}

/// Small, since each of thousands of uses may have only a few series. A page costs about 12 bytes
/// beyond its states.
const PAGE: usize = 64;

#[inline(always)]
fn place(series: u32) -> (usize, usize) {
    (series as usize / PAGE, series as usize % PAGE)
}

impl<T: Default> Dense<T> {
    #[inline(always)]
    pub fn get(&self, series: u32) -> Option<&T> {
        let (page, slot) = place(series);
        Some(&self.pages.get(page)?.as_ref()?[slot])
    }

    #[inline(always)]
    pub fn slot(&mut self, series: u32) -> &mut T {
        let (page, slot) = place(series);
        if self.pages.len() <= page {
            self.reach(page);
        }
        &mut self.pages[page].get_or_insert_with(new_page)[slot]
    }

    /// Leaves the default in its place.
    pub fn take(&mut self, series: u32) -> Option<T> {
        let (page, slot) = place(series);
        Some(std::mem::take(&mut self.pages.get_mut(page)?.as_mut()?[slot]))
    }

    /// A number past every series that has been written.
    pub fn end(&self) -> u32 {
        (self.pages.len() * PAGE) as u32
    }

    #[cold]
    fn reach(&mut self, page: usize) {
        self.pages.resize_with(page + 1, || None);
    }
}

/// Made on the heap, since a page of large states would not fit the stack.
#[cold]
fn new_page<T: Default>() -> Box<[T; PAGE]> {
    let page: Box<[T]> = std::iter::repeat_with(T::default).take(PAGE).collect();
    page.try_into().unwrap_or_else(|_| unreachable!("it has the length of a page"))
}
