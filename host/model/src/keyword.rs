//! Words from a small fixed set, such as the reasons for a drop.
//!
//! A host has them as literals, which cost nothing to count by. A program that reads them from a
//! reply interns them, so that both use the same types.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Far more than a host has.
const MAX_KEYWORDS: usize = 4_096;
const MAX_BYTES: usize = 256;

/// Under this name, serde does not try to borrow it from the input.
pub type Keyword = &'static str;

fn intern(known: &mut BTreeSet<Keyword>, word: String) -> Result<Keyword, &'static str> {
    match known.get(&*word) {
        Some(word) => Ok(word),
        None if word.len() > MAX_BYTES => Err("a keyword is too long"),
        None if known.len() >= MAX_KEYWORDS => Err("there are too many keywords"),
        None => {
            let word: Keyword = word.leak();
            known.insert(word);
            Ok(word)
        }
    }
}

fn intern_for_good<E: Error>(word: String) -> Result<Keyword, E> {
    static KNOWN: Mutex<BTreeSet<Keyword>> = Mutex::new(BTreeSet::new());
    intern(&mut KNOWN.lock().unwrap_or_else(PoisonError::into_inner), word).map_err(E::custom)
}

pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Keyword, D::Error> {
    intern_for_good(String::deserialize(input)?)
}

pub(crate) fn deserialize_counts<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<Keyword, u64>, D::Error> {
    let counts = BTreeMap::<String, u64>::deserialize(input)?;
    counts.into_iter().map(|(word, count)| Ok((intern_for_good(word)?, count))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_kept_once_and_the_table_is_bounded() {
        let mut known = BTreeSet::new();
        let first = intern(&mut known, "timeout".into()).unwrap();
        assert!(intern(&mut known, "x".repeat(MAX_BYTES + 1)).is_err());
        for number in 1..MAX_KEYWORDS {
            intern(&mut known, number.to_string()).unwrap();
        }
        assert!(intern(&mut known, "one more".into()).is_err());
        assert!(std::ptr::eq(first, intern(&mut known, "timeout".into()).unwrap()));
    }
}
