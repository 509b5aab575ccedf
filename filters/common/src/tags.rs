//! The tags that tell one series from another: sorted, unique, and never empty.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::marker::PhantomData;

use trapline_sdk::Record;

use crate::identifier::identifier;

/// Goes before the key of a label that cannot have its own.
const PREFIX: &str = "label_";
pub(crate) const JOB: &str = "snmp";

/// The subjects of a monitor seldom have more sets of keys than this.
const LAYOUTS: usize = 16;

/// `N` tags differ among the records of one subject.
pub trait TagSyntax<const N: usize> {
    /// The keys of those tags, sorted.
    const VARYING: [&str; N];
    /// Whether to add Prometheus's `instance` and `job`, where no label has that key.
    const HAS_TARGET: bool = false;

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
    /// They depend on the keys alone, so they outlast a batch.
    layouts: VecDeque<Layout>,
    syntax: PhantomData<S>,
}

#[derive(Clone, Copy)]
struct Place<const N: usize> {
    start: usize,
    gaps: [usize; N],
    end: usize,
}

/// The tags of every subject whose labels have these keys.
struct Layout {
    keys: Vec<String>,
    /// Sorted by key.
    tags: Vec<Tag>,
}

struct Tag {
    key: String,
    source: Source,
    /// How many of the tags that vary come before it.
    after: usize,
}

#[derive(Clone, Copy)]
enum Source {
    Agent,
    Filter,
    Monitor,
    Job,
    /// By its position.
    Label(usize),
}

impl<S, const N: usize> Default for TagSets<S, N> {
    fn default() -> Self {
        let (rendered, places, layouts) = Default::default();
        Self { rendered, places, layouts, syntax: PhantomData }
    }
}

impl<S: TagSyntax<N>, const N: usize> TagSets<S, N> {
    pub fn clear(&mut self) {
        self.rendered.clear();
        self.places.clear();
    }

    /// `varying` has the values for [`TagSyntax::VARYING`].
    pub fn write(&mut self, record: Record, varying: [Option<&str>; N], out: &mut Vec<u8>) {
        let Place { mut start, gaps, end } = self.place(record);
        for ((key, value), gap) in S::VARYING.into_iter().zip(varying).zip(gaps) {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                out.extend_from_slice(&self.rendered[start..gap]);
                S::write(key, value, out);
                start = gap;
            }
        }
        out.extend_from_slice(&self.rendered[start..end]);
    }

    /// The tags of the record's subject, and the offset in them of each of [`TagSyntax::VARYING`].
    #[inline(always)]
    pub(crate) fn of_subject(&mut self, record: Record) -> (&[u8], [usize; N]) {
        let Place { start, gaps, end } = self.place(record);
        (&self.rendered[start..end], gaps.map(|gap| gap - start))
    }

    #[inline(always)]
    fn place(&mut self, record: Record) -> Place<N> {
        let known = self.places.get(record.subject_key()).copied().flatten();
        known.unwrap_or_else(|| self.render(record))
    }

    #[inline(never)]
    fn render(&mut self, record: Record) -> Place<N> {
        let labels = Vec::from_iter(record.labels());
        let keys = || labels.iter().map(|(key, _)| *key);
        let fits = |layout: &Layout| layout.keys.len() == labels.len() && keys().eq(&layout.keys);
        let layout = self.layouts.iter().position(fits).unwrap_or_else(|| {
            self.layouts.truncate(LAYOUTS - 1);
            self.layouts.push_front(Self::layout(keys().map(String::from).collect()));
            0
        });

        let start = self.rendered.len();
        let mut gaps = [start; N];
        for Tag { key, source, after } in &self.layouts[layout].tags {
            let value = match *source {
                Source::Agent => record.agent().unwrap_or_default(),
                Source::Filter => record.filter().unwrap_or_default(),
                Source::Monitor => record.monitor().unwrap_or_default(),
                Source::Job => JOB,
                Source::Label(at) => labels[at].1,
            };
            if !value.is_empty() {
                S::write(key, value, &mut self.rendered);
                gaps[*after..].fill(self.rendered.len());
            }
        }
        let (subject, place) =
            (record.subject_key(), Place { start, gaps, end: self.rendered.len() });
        self.places.resize(self.places.len().max(subject + 1), None);
        self.places[subject] = Some(place);
        place
    }

    /// No label's key depends on which of the others have a value.
    #[cold]
    fn layout(keys: Vec<String>) -> Layout {
        let tag = |key: &str, source| {
            let after = S::VARYING.partition_point(|varying| *varying < key);
            Tag { key: key.into(), source, after }
        };
        let own =
            [("agent", Source::Agent), ("filter", Source::Filter), ("monitor", Source::Monitor)];
        let mut tags = Vec::from(own.map(|(key, source)| tag(key, source)));
        let mut add_if_free = |key: &str, source| {
            let place = tags.binary_search_by(|known| known.key.as_str().cmp(key)).err();
            let is_reserved = S::is_reserved(key) && !key.starts_with(PREFIX);
            let place = place.filter(|_| !S::VARYING.contains(&key) && !is_reserved);
            place.map(|place| tags.insert(place, tag(key, source))).is_some()
        };
        // Those that can keep their key choose first.
        let mut renamed = Vec::new();
        for (at, key) in keys.iter().enumerate() {
            let key = identifier(key, PREFIX);
            if matches!(key, Cow::Owned(_)) || !add_if_free(&key, Source::Label(at)) {
                renamed.push((key.into_owned(), Source::Label(at)));
            }
        }
        for (mut key, source) in renamed {
            while !add_if_free(&key, source) {
                key.insert_str(0, PREFIX);
            }
        }
        if S::HAS_TARGET {
            add_if_free("instance", Source::Agent);
            add_if_free("job", Source::Job);
        }
        Layout { keys, tags }
    }
}
