//! The tags that tell one series from another: sorted, unique, and never empty.

use std::borrow::Cow;
use std::marker::PhantomData;

use trapline_sdk::Record;

use crate::identifier::identifier;

/// Goes before the key of a label that cannot have its own.
const PREFIX: &str = "label_";

/// `N` tags differ among the records of one subject.
pub trait TagSyntax<const N: usize> {
    /// The keys of those tags, sorted.
    const VARYING: [&str; N];

    /// Whether the format has another use for this key. One with the prefix is free anyway.
    fn is_reserved(_key: &str) -> bool {
        false
    }

    fn write(key: &str, value: &str, out: &mut Vec<u8>);
}

/// The tags of each subject of a batch are rendered once, with gaps for those that vary.
pub struct TagSets<S, const N: usize> {
    rendered: Vec<u8>,
    /// By the key of the subject.
    places: Vec<Option<Place<N>>>,
    syntax: PhantomData<S>,
}

#[derive(Clone, Copy)]
struct Place<const N: usize> {
    start: usize,
    gaps: [usize; N],
    end: usize,
}

impl<S, const N: usize> Default for TagSets<S, N> {
    fn default() -> Self {
        Self { rendered: Vec::new(), places: Vec::new(), syntax: PhantomData }
    }
}

impl<S: TagSyntax<N>, const N: usize> TagSets<S, N> {
    pub fn clear(&mut self) {
        self.rendered.clear();
        self.places.clear();
    }

    /// `varying` has the values for [`TagSyntax::VARYING`].
    pub fn write(&mut self, record: Record, varying: [Option<&str>; N], out: &mut Vec<u8>) {
        let known = self.places.get(record.subject_key()).copied().flatten();
        let Place { mut start, gaps, end } = known.unwrap_or_else(|| self.render(record));
        for ((key, value), gap) in S::VARYING.into_iter().zip(varying).zip(gaps) {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                out.extend_from_slice(&self.rendered[start..gap]);
                S::write(key, value, out);
                start = gap;
            }
        }
        out.extend_from_slice(&self.rendered[start..end]);
    }

    fn render(&mut self, record: Record) -> Place<N> {
        let start = self.rendered.len();
        let mut gaps = [start; N];
        for (key, value) in Self::tags(record).iter().filter(|(_, value)| !value.is_empty()) {
            S::write(key, value, &mut self.rendered);
            let passed = S::VARYING.partition_point(|varying| *varying < &**key);
            gaps[passed..].fill(self.rendered.len());
        }
        let (subject, place) =
            (record.subject_key(), Place { start, gaps, end: self.rendered.len() });
        self.places.resize(self.places.len().max(subject + 1), None);
        self.places[subject] = Some(place);
        place
    }

    /// Empty ones too, so that no label's key depends on which of the others have a value.
    fn tags(record: Record<'_>) -> Vec<(Cow<'_, str>, &str)> {
        let own =
            [("agent", record.agent()), ("filter", record.filter()), ("monitor", record.monitor())];
        let mut tags = Vec::with_capacity(own.len() + record.labels().len());
        tags.extend(own.map(|(key, value)| (Cow::from(key), value.unwrap_or_default())));
        let free_place = |tags: &[(Cow<str>, &str)], key: &str| {
            let place = tags.binary_search_by(|(known, _)| (**known).cmp(key)).err();
            let is_reserved = S::is_reserved(key) && !key.starts_with(PREFIX);
            place.filter(|_| !S::VARYING.contains(&key) && !is_reserved)
        };
        // Those that can keep their key choose first.
        let mut renamed = Vec::new();
        for (key, value) in record.labels() {
            let key = identifier(key, PREFIX);
            match (&key, free_place(&tags, &key)) {
                (Cow::Borrowed(_), Some(place)) => tags.insert(place, (key, value)),
                _ => renamed.push((key, value)),
            }
        }
        for (mut key, value) in renamed {
            loop {
                match free_place(&tags, &key) {
                    Some(place) => break tags.insert(place, (key, value)),
                    None => key.to_mut().insert_str(0, PREFIX),
                }
            }
        }
        tags
    }
}
