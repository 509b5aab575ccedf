//! The tags that tell one series from another: sorted, unique, and never empty.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::marker::PhantomData;

use trapline_sdk::Record;

use crate::copy::{self, SLACK};
use crate::identifier::identifier;

/// Goes before the key of a label that cannot have its own.
const PREFIX: &str = "label_";
pub(crate) const JOB: &str = "snmp";

/// The subjects of a monitor seldom have more sets of keys than this.
const LAYOUTS: usize = 16;
/// Or more labels.
const FEW_LABELS: usize = 12;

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
    /// [`SLACK`] bytes follow the last subject.
    rendered: Vec<u8>,
    /// By the key of the subject.
    places: Vec<Option<Place<N>>>,
    /// They depend on the keys alone, so they outlast a batch.
    layouts: VecDeque<Layout<N>>,
    syntax: PhantomData<S>,
}

#[derive(Clone, Copy)]
struct Place<const N: usize> {
    start: usize,
    gaps: [usize; N],
    end: usize,
}

/// The tags of every subject whose labels have these keys.
struct Layout<const N: usize> {
    /// Each with where in this batch it was last found.
    keys: Vec<(String, Address)>,
    /// Sorted by key.
    tags: Vec<Tag>,
    /// For each tag that varies, how many of those come before it.
    before: [usize; N],
}

struct Tag {
    key: String,
    source: Source,
    /// Its value for the latest subject of this batch that has the layout, and where that is rendered.
    value: Address,
    start: usize,
    length: usize,
}

/// Within a batch, two texts at one address are the same, and need not be compared.
#[derive(Clone, Copy, Default, PartialEq)]
struct Address(usize, usize);

impl Address {
    #[inline(always)]
    fn of(text: &str) -> Self {
        Self(text.as_ptr().addr(), text.len())
    }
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
        for Layout { keys, tags, .. } in &mut self.layouts {
            keys.iter_mut().for_each(|(_, address)| *address = Address::default());
            tags.iter_mut().for_each(|tag| tag.value = Address::default());
        }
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

    /// Bytes that begin with the tags of the record's subject, the length of those, and the offset
    /// in them of each of [`TagSyntax::VARYING`].
    #[inline(always)]
    pub(crate) fn of_subject(&mut self, record: Record) -> (&[u8], usize, [usize; N]) {
        let Place { start, gaps, end } = self.place(record);
        (&self.rendered[start..], end - start, gaps.map(|gap| gap - start))
    }

    #[inline(always)]
    fn place(&mut self, record: Record) -> Place<N> {
        let known = self.places.get(record.subject_key()).copied().flatten();
        known.unwrap_or_else(|| self.render(record))
    }

    #[inline(never)]
    fn render(&mut self, record: Record) -> Place<N> {
        let (labels, mut few, mut many) = (record.labels(), [("", ""); FEW_LABELS], Vec::new());
        let labels = match few.get_mut(..labels.len()) {
            Some(few) => {
                few.iter_mut().zip(labels).for_each(|(place, label)| *place = label);
                few
            }
            None => {
                many.extend(labels);
                &mut many[..]
            }
        };
        let layout = self.layout_for(labels);
        let (Layout { tags, before, .. }, rendered) =
            (&mut self.layouts[layout], &mut self.rendered);
        rendered.truncate(rendered.len().saturating_sub(SLACK));
        // Tags that are as for the subject before wait to be copied together.
        let (start, mut same) = (rendered.len(), 0..0);
        let agent = record.agent().unwrap_or_default();
        for tag in tags.iter_mut() {
            let value = match tag.source {
                Source::Agent => agent,
                Source::Filter => record.filter().unwrap_or_default(),
                Source::Monitor => record.monitor().unwrap_or_default(),
                Source::Job => JOB,
                Source::Label(at) => labels[at].1,
            };
            let old_start = std::mem::replace(&mut tag.start, rendered.len() + same.len());
            if std::mem::replace(&mut tag.value, Address::of(value)) == Address::of(value) {
                same = old_start - same.len()..old_start + tag.length;
                continue;
            }
            copy::within(std::mem::take(&mut same), rendered);
            if !value.is_empty() {
                S::write(&tag.key, value, rendered);
            }
            tag.length = rendered.len() - tag.start;
        }
        copy::within(same, rendered);
        let end = rendered.len();
        rendered.extend_from_slice(&[0; SLACK]);
        let gaps = before.map(|count| tags.get(count).map_or(end, |next| next.start));
        let (subject, place) = (record.subject_key(), Place { start, gaps, end });
        while self.places.len() <= subject {
            self.places.push(None);
        }
        self.places[subject] = Some(place);
        place
    }

    #[inline(always)]
    fn layout_for(&mut self, labels: &[(&str, &str)]) -> usize {
        let fits = |Layout { keys, .. }: &mut Layout<N>| {
            keys.len() == labels.len()
                && keys.iter_mut().zip(labels).all(|((known, address), (key, _))| {
                    let is_same = *address == Address::of(key) || known == key;
                    *address = if is_same { Address::of(key) } else { *address };
                    is_same
                })
        };
        self.layouts.iter_mut().position(fits).unwrap_or_else(|| {
            self.layouts.truncate(LAYOUTS - 1);
            self.layouts
                .push_front(Self::layout(labels.iter().map(|label| label.0.into()).collect()));
            0
        })
    }

    /// No label's key depends on which of the others have a value.
    #[cold]
    fn layout(keys: Vec<String>) -> Layout<N> {
        let tag = |key: &str, source| Tag {
            key: key.into(),
            source,
            value: Address::default(),
            start: 0,
            length: 0,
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
        let before = S::VARYING.map(|varying| tags.partition_point(|tag| *tag.key < *varying));
        Layout {
            keys: keys.into_iter().map(|key| (key, Address::default())).collect(),
            tags,
            before,
        }
    }
}
