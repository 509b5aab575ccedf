//! The labels of an agent.

use std::collections::BTreeMap;

use crate::declare::{MAX_LABELS, MAX_TEXT_BYTES};

pub(crate) const MAX_KEY_BYTES: usize = 255;

/// Whether it will do for a label's key, or for a group.
pub(crate) fn is_printable(text: &str) -> bool {
    (1..=MAX_KEY_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}

pub(crate) fn check_key(key: &str) -> Result<(), &'static str> {
    is_printable(key).then_some(()).ok_or("a label's key is from 1 to 255 bytes of printable text")
}

/// Keys and values, sorted by key. A map would cost over 500 bytes an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Box<[(Box<str>, Box<str>)]>);

impl Labels {
    /// Of another program's labels, the first that an agent can hold, with long values cut short.
    pub fn fitting<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut fitting = BTreeMap::new();
        for (key, value) in pairs.into_iter().filter(|(key, _)| is_printable(key)) {
            if fitting.len() < MAX_LABELS {
                fitting.entry(key).or_insert(&value[..value.floor_char_boundary(MAX_TEXT_BYTES)]);
            }
        }
        Self(fitting.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Both in order of their keys. Where they share one, that of `top` stands.
    pub fn overlaid<'a>(
        &'a self,
        top: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let (mut below, mut top) = (self.iter().peekable(), top.into_iter().peekable());
        std::iter::from_fn(move || {
            let Some(&(key, _)) = top.peek() else { return below.next() };
            below.next_if(|&(other, _)| other < key).or_else(|| {
                below.next_if(|&(other, _)| other == key);
                top.next()
            })
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains_all(&self, wanted: &Labels) -> bool {
        wanted.0.iter().all(|label| self.0.contains(label))
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let sorted: BTreeMap<_, _> = pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        Self(sorted.into_iter().collect())
    }
}
