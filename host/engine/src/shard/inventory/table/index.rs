//! Takes a row's index apart, as `index-labels` says.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;
use trapline_config::{IndexLabel, IndexType, ReadAs, Tables};
use trapline_model::oid::arcs_of;

use crate::shard::inventory::column::encode;
use crate::shard::values::{find, write_octets};

/// No OID has more numbers, so no part is padded to more.
const LONGEST_PART: usize = 128;

pub struct IndexLabels {
    specs: Vec<IndexLabel>,
    pads: bool,
}

pub struct Parts {
    arcs: SmallVec<[u32; 16]>,
    /// One for each index label.
    found: SmallVec<[Option<Part>; 4]>,
}

/// Its numbers, and its text.
type Part = (Range<usize>, String);

impl IndexLabels {
    pub fn new(spec: &Tables) -> Self {
        Self { specs: spec.index_labels.clone(), pads: spec.pad_index }
    }

    pub fn is_empty(&self) -> bool {
        self.specs.is_empty()
    }

    pub fn parts(&self, index: &[u8]) -> Parts {
        let mut cursor = Cursor { arcs: arcs_of(index).collect(), at: 0, pads: self.pads };
        let (mut found, mut next) = (SmallVec::new(), Some(0));
        for (position, spec) in self.specs.iter().enumerate() {
            let start = spec.at.map(|at| usize::from(at).saturating_sub(1)).or(next);
            let part = start.and_then(|start| {
                cursor.at = start;
                let text = cursor.part(spec, position + 1 == self.specs.len())?;
                Some((start..cursor.at, text))
            });
            next = part.as_ref().map(|(range, _)| range.end);
            found.push(part);
        }
        Parts { arcs: cursor.arcs, found }
    }

    pub fn labels(&self, parts: Parts) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let named = self.specs.iter().zip(parts.found).filter(|(spec, _)| &*spec.label != "_");
        named.filter_map(|(spec, part)| {
            let (_, text) = part?;
            let word = find(&spec.enumeration, &text).or_else(|| find(&spec.map, &text));
            let own = spec.map.is_empty().then(|| text.into());
            Some((&*spec.label, word.map(|word| Cow::from(&**word)).or(own)?))
        })
    }
}

impl Parts {
    /// The encoded numbers of those index labels, one after the other.
    pub fn index_of(&self, labels: &[usize]) -> Option<Vec<u8>> {
        let mut index = Vec::new();
        for &label in labels {
            let (range, _) = self.found.get(label)?.as_ref()?;
            index.extend(encode(self.arcs.get(range.clone())?.iter().copied()));
        }
        Some(index)
    }
}

struct Cursor {
    arcs: SmallVec<[u32; 16]>,
    at: usize,
    pads: bool,
}

impl Cursor {
    fn left(&self) -> usize {
        self.arcs.len().saturating_sub(self.at)
    }

    fn take(&mut self, count: usize) -> Option<&[u32]> {
        if count > self.left() && self.pads && count <= LONGEST_PART {
            self.arcs.resize(self.at + count, 0);
        }
        let start = self.at;
        self.at = start.checked_add(count)?;
        self.arcs.get(start..self.at)
    }

    fn number(&mut self) -> Option<u32> {
        self.take(1)?.first().copied()
    }

    fn bytes(&mut self, count: usize) -> Option<Vec<u8>> {
        self.take(count)?.iter().map(|&arc| arc.try_into().ok()).collect()
    }

    fn text(&mut self, count: usize, form: ReadAs) -> Option<String> {
        let mut text = String::new();
        write_octets(&self.bytes(count)?, form, &mut text).then_some(text)
    }

    /// Of a string, which is taken off the index if it stands there.
    fn length(&mut self, spec: &IndexLabel) -> Option<usize> {
        match spec.size {
            _ if spec.kind == IndexType::ImpliedText => Some(self.left()).filter(|&left| left > 0),
            _ if spec.implied => Some(self.left()),
            Some(size) => Some(size.into()),
            None => Some(self.number()? as usize),
        }
    }

    fn part(&mut self, spec: &IndexLabel, is_last: bool) -> Option<String> {
        let left = self.left();
        match spec.kind {
            IndexType::Number => self.number().map(|number| number.to_string()),
            // A last part that is just long enough has no count, whatever it begins with.
            IndexType::Ip if is_last && matches!(left, 4 | 16) => self.text(left, ReadAs::Ip),
            IndexType::Ip => match self.arcs.get(self.at).map(|&count| count as usize) {
                Some(count @ (4 | 16)) if left > count => {
                    self.at += 1;
                    self.text(count, ReadAs::Ip)
                }
                _ => self.text(4, ReadAs::Ip),
            },
            IndexType::Mac => {
                self.at += usize::from(is_last && left == 7);
                self.text(6, ReadAs::Mac)
            }
            IndexType::Text | IndexType::ImpliedText => {
                let bytes = self.length(spec).and_then(|count| self.bytes(count))?;
                Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
            }
            IndexType::ExactText | IndexType::Hex => {
                let form =
                    if spec.kind == IndexType::Hex { ReadAs::Hex } else { ReadAs::ExactText };
                self.length(spec).and_then(|count| self.text(count, form))
            }
            IndexType::UpperMac => self.text(6, ReadAs::UpperMac),
            IndexType::Ipv4 => self.text(4, ReadAs::Ipv4),
            IndexType::FullIpv6 => self.text(16, ReadAs::FullIpv6),
            IndexType::TypedIp | IndexType::TypedIpWithoutCount | IndexType::LldpPortId => {
                self.typed_part(spec.kind)
            }
        }
    }

    /// One that begins with its type. Of another type, all of it is written in hex.
    fn typed_part(&mut self, kind: IndexType) -> Option<String> {
        let (start, left, subtype) = (self.at, self.left(), self.number()?);
        let length = match kind {
            IndexType::TypedIpWithoutCount => left,
            _ => (self.number()? as usize).checked_add(2)?,
        };
        match (kind == IndexType::LldpPortId, subtype) {
            (false, 1) => self.text(4, ReadAs::Ipv4),
            (false, 2) => self.text(16, ReadAs::FullIpv6),
            (true, 3) => self.text(6, ReadAs::UpperMac),
            (true, 1 | 2 | 5 | 7) => self.text(length - 2, ReadAs::ExactText),
            _ => {
                self.at = start;
                self.text(length, ReadAs::Hex)
            }
        }
    }
}
