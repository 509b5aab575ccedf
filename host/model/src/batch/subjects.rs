//! Adds many subjects that are much alike, as the rows of one table are.

use std::ops::Range;

use super::{Batch, Span};

/// The subjects of a batch seldom have more sets of keys than this.
const MOST_SHAPES: usize = 16;

/// It sorts each set of keys once, and stores no text again that the last subject with those keys
/// had. All that it remembers is checked against the batch, so it may be given any.
#[derive(Default)]
pub struct SubjectWriter {
    agent: Span,
    shapes: Vec<Shape>,
    /// Keys, each with its latest value.
    labels: Vec<[Span; 2]>,
    order: Vec<u32>,
}

struct Shape {
    /// In `labels`, as they are given.
    labels: Range<usize>,
    /// In `order`: the positions among those of the labels that stand, by key.
    order: Range<usize>,
}

impl SubjectWriter {
    /// Saves a search through what is known of a batch that is done with.
    pub fn clear(&mut self) {
        self.shapes.clear();
        self.labels.clear();
        self.order.clear();
    }

    /// `labels` may be in any order. Of two with one key, the later stands.
    pub fn add(&mut self, batch: &mut Batch, agent: &str, labels: &[(&str, &str)]) -> u32 {
        let fits = |shape: &Shape| {
            let mut keys = self.labels[shape.labels.clone()].iter().zip(labels);
            shape.labels.len() == labels.len()
                && keys.all(|(&[known, _], (key, _))| batch.heap.has_text_at(known, key))
        };
        let shape = self.shapes.iter().position(fits);
        let shape = shape.unwrap_or_else(|| self.add_shape(batch, labels));
        let (Batch { subjects, heap, .. }, shape) = (batch, &self.shapes[shape]);
        let mut place = |known: &mut Span, text: &str| {
            if !heap.has_text_at(*known, text) {
                *known = heap.add_text(text);
            }
            *known
        };
        subjects.agents.push(place(&mut self.agent, agent));
        let known = &mut self.labels[shape.labels.clone()];
        for &at in &self.order[shape.order.clone()] {
            let [key, value] = &mut known[at as usize];
            subjects.label_keys.push(*key);
            subjects.label_values.push(place(value, labels[at as usize].1));
        }
        subjects.label_ends.push(subjects.label_keys.len() as u32);
        subjects.agents.len() as u32 - 1
    }

    #[cold]
    fn add_shape(&mut self, batch: &mut Batch, labels: &[(&str, &str)]) -> usize {
        if self.shapes.len() == MOST_SHAPES {
            self.clear();
        }
        let key = |&at: &u32| labels[at as usize].0;
        let mut order = Vec::from_iter((0..labels.len() as u32).rev());
        order.sort_by_key(key);
        order.dedup_by_key(|at| key(at));
        self.shapes.push(Shape {
            labels: self.labels.len()..self.labels.len() + labels.len(),
            order: self.order.len()..self.order.len() + order.len(),
        });
        self.labels.extend(labels.iter().map(|(key, _)| [batch.heap.add_text(key), 0]));
        self.order.extend(order);
        self.shapes.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::batch::Row;

    #[test]
    fn each_subject_has_its_own_labels_in_order_whatever_came_before_and_in_whatever_batch() {
        const WORDS: [&str; 6] =
            ["", "a", "b", "ifName", "ifAlias", "a longer text than the others"];
        let mut writer = SubjectWriter::default();
        for first in [0, 7, 1_000] {
            let (mut batch, mut expected) = (Batch::default(), Vec::new());
            let object = batch.add_object("", "", "");
            for number in first..first + 2_000_usize {
                let word = |salt: usize| WORDS[number * (salt + 1) * 7_919 / (salt + 3) % 6];
                let labels = Vec::from_iter((0..number % 5).map(|at| (word(at), word(at + 9))));
                let subject = writer.add(&mut batch, word(20), &labels);
                batch.push(Row { subject, object, ..Row::default() });
                expected.push((word(20), Vec::from_iter(BTreeMap::from_iter(labels))));
            }
            let found = batch.records().map(|one| (one.agent(), Vec::from_iter(one.labels())));
            assert_eq!(Vec::from_iter(found), expected);
        }
    }

    #[test]
    fn what_rows_have_in_common_is_stored_once() {
        let (mut writer, mut batch) = (SubjectWriter::default(), Batch::default());
        for port in ["1", "2", "3"] {
            writer.add(&mut batch, "sw1", &[("site", "lab"), ("port", port)]);
        }
        assert_eq!(batch.heap.text, "siteportsw11lab23");
    }
}
