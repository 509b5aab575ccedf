//! Object identifiers, kept in their BER form: that is what requests need and replies hold, and
//! a prefix of arcs is a prefix of bytes.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use smallvec::SmallVec;

use crate::short::{same_bytes, shared_start};

/// The limit of RFC 2578.
pub const MAX_ARCS: usize = 128;

/// Nearly all fit, and are copied with no allocation and read with no look at other memory.
const INLINE_BYTES: usize = 23;
const TOP_BITS: u64 = u64::from_ne_bytes([0x80; 8]);

/// A valid OID in its shortest encoding.
#[derive(Clone, Eq)]
pub struct Oid(SmallVec<[u8; INLINE_BYTES]>);

impl PartialEq for Oid {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        same_bytes(&self.0, &other.0)
    }
}

impl Hash for Oid {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ber().hash(state);
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OidError {
    #[error(
        "an OID is numbers from 0 to 4294967295 with dots between them, such as 1.3.6.1.2.1.1.3.0"
    )]
    Syntax,
    #[error("an OID has from 2 to {MAX_ARCS} numbers")]
    Length,
    #[error("an OID starts with 0, 1 or 2, and after 0 or 1 the second number is below 40")]
    Root,
}

impl Oid {
    pub fn from_arcs(arcs: &[u32]) -> Result<Self, OidError> {
        let [first, second, rest @ ..] = arcs else { return Err(OidError::Length) };
        if arcs.len() > MAX_ARCS {
            return Err(OidError::Length);
        }
        if *first > 2 || (*first < 2 && *second >= 40) {
            return Err(OidError::Root);
        }
        let mut ber = Vec::with_capacity(arcs.len() + 4);
        push_arc(&mut ber, second.checked_add(first * 40).ok_or(OidError::Root)?);
        rest.iter().for_each(|&arc| push_arc(&mut ber, arc));
        Ok(Self(ber[..].into()))
    }

    /// Reads the content of a BER OID. Padded arcs are shortened, and no content is 0.0.
    pub fn from_ber(ber: &[u8]) -> Option<Self> {
        let mut shortest = Vec::with_capacity(ber.len());
        let (mut arc, mut count) = (0u32, 1);
        for &byte in ber {
            arc = arc.checked_mul(128)? | u32::from(byte & 0x7f);
            if byte < 0x80 {
                push_arc(&mut shortest, std::mem::take(&mut arc));
                count += 1;
            }
        }
        match ber.last() {
            None => Some(Self([0][..].into())),
            Some(&last) => (last < 0x80 && count <= MAX_ARCS).then(|| Self(shortest[..].into())),
        }
    }

    #[inline]
    pub fn ber(&self) -> &[u8] {
        &self.0
    }

    pub fn arcs(&self) -> impl Iterator<Item = u32> {
        let mut packed = arcs_of(&self.0);
        let head = packed.next().unwrap_or(0);
        let first = (head / 40).min(2);
        [first, head - first * 40].into_iter().chain(packed)
    }

    pub fn starts_with(&self, prefix: &Oid) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// This OID with more arcs; none if that makes it too long.
    pub fn child(&self, arcs: &[u32]) -> Option<Self> {
        Self::from_arcs(&self.arcs().chain(arcs.iter().copied()).collect::<Vec<_>>()).ok()
    }
}

/// All OIDs that begin with certain arcs. That may be a single arc, which no OID can be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subtree {
    /// With a single arc, a zero follows it.
    root: Oid,
    single_arc: bool,
}

impl Subtree {
    pub fn from_arcs(arcs: &[u32]) -> Result<Self, OidError> {
        match *arcs {
            [only] => Ok(Self { root: Oid::from_arcs(&[only, 0])?, single_arc: true }),
            _ => Oid::from_arcs(arcs).map(Self::from),
        }
    }

    /// Where a walk of it starts.
    #[inline]
    pub fn root(&self) -> &Oid {
        &self.root
    }

    /// Takes an encoded OID. The root is inside.
    #[inline(always)]
    pub fn contains(&self, ber: &[u8]) -> bool {
        let first_arc = |ber: &[u8]| ber.first().map(|head| (head / 40).min(2));
        if self.single_arc {
            first_arc(ber) == first_arc(self.root.ber())
        } else {
            let root = self.root.ber();
            ber.get(..root.len()).is_some_and(|start| same_bytes(start, root))
        }
    }

    #[inline]
    pub fn covers(&self, other: &Subtree) -> bool {
        self.contains(other.root.ber()) && (self.single_arc || !other.single_arc)
    }
}

impl From<Oid> for Subtree {
    fn from(root: Oid) -> Self {
        Self { root, single_arc: false }
    }
}

/// Eight bytes at a time, to pass over the start of an OID quickly.
#[inline]
fn words(ber: &[u8]) -> impl Iterator<Item = u64> {
    ber.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
}

/// Whether this is the content of a valid OID in its shortest form.
#[inline(always)]
pub fn is_shortest(ber: &[u8]) -> bool {
    // Most are two words that overlap, and have no arc of more than two bytes.
    if let (..16, Some(&first), Some(&last @ [.., ..0x80])) =
        (ber.len(), ber.first_chunk(), ber.last_chunk::<8>())
        && has_short_arcs(first)
        && has_short_arcs(last)
    {
        return true;
    }
    is_shortest_by_bytes(ber)
}

/// No byte is 0x80, and no two in a row have their top bit set.
#[inline(always)]
fn has_short_arcs(bytes: [u8; 8]) -> bool {
    let word = u64::from_le_bytes(bytes);
    let lacks_low_bits = !((word & !TOP_BITS) + !TOP_BITS);
    word & (word >> 8 | lacks_low_bits) & TOP_BITS == 0
}

fn is_shortest_by_bytes(ber: &[u8]) -> bool {
    // Where the arc at hand begins. The first of five bytes has room for four bits.
    let mut start = 8 * words(ber).take_while(|word| word & TOP_BITS == 0).count();
    for (position, &byte) in ber.iter().enumerate().skip(start) {
        match position - start {
            0 if byte == 0x80 => return false,
            4 if byte >= 0x80 || ber[start] >= 0x90 => return false,
            _ if byte < 0x80 => start = position + 1,
            _ => {}
        }
    }
    start == ber.len() && start > 0 && (ber.len() < MAX_ARCS || arcs_of(ber).count() < MAX_ARCS)
}

/// The arcs in a part of an encoded OID that starts after its first two.
pub fn arcs_of(ber: &[u8]) -> impl Iterator<Item = u32> {
    ber.split_inclusive(|&byte| byte < 0x80)
        .map(|arc| arc.iter().fold(0u32, |sum, &byte| sum << 7 | u32::from(byte & 0x7f)))
}

/// Appends arcs with dots between them.
pub fn write_dotted(arcs: impl IntoIterator<Item = u32>, text: &mut String) {
    for (position, arc) in arcs.into_iter().enumerate() {
        if position > 0 {
            text.push('.');
        }
        text.push_str(itoa::Buffer::new().format(arc));
    }
}

/// Reads dotted numbers, with or without a leading dot.
pub fn parse_arcs(text: &str) -> Result<Vec<u32>, OidError> {
    let text = text.trim();
    let arc = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
    let arcs = text.strip_prefix('.').unwrap_or(text).split('.').take(MAX_ARCS + 1);
    arcs.map(|digits| arc(digits).ok_or(OidError::Syntax)).collect()
}

/// Appends an arc to an encoded OID, or to a part of one.
pub fn push_arc(ber: &mut Vec<u8>, arc: u32) {
    for shift in [28, 21, 14, 7] {
        if arc >> shift != 0 {
            ber.push((arc >> shift) as u8 | 0x80);
        }
    }
    ber.push(arc as u8 & 0x7f);
}

impl FromStr for Oid {
    type Err = OidError;

    fn from_str(text: &str) -> Result<Self, OidError> {
        Self::from_arcs(&parse_arcs(text)?)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(self.0.len() * 3);
        write_dotted(self.arcs(), &mut text);
        f.pad(&text)
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The order of a walk.
impl Ord for Oid {
    fn cmp(&self, other: &Self) -> Ordering {
        compare_ber(&self.0, &other.0)
    }
}

impl PartialOrd for Oid {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Orders two encoded OIDs by their arcs.
#[inline]
pub fn compare_ber(left: &[u8], right: &[u8]) -> Ordering {
    let shared = shared_start(left, right);
    // Two arcs that end here are of one length.
    if let (Some(ours @ ..0x80), Some(theirs @ ..0x80)) = (left.get(shared), right.get(shared)) {
        return ours.cmp(theirs);
    }
    compare_arcs(left, right, shared)
}

#[inline(never)]
fn compare_arcs(left: &[u8], right: &[u8], shared: usize) -> Ordering {
    // Two arcs that end with the next byte are of one length.
    if let ([ours @ 0x80..=0xff, ..0x80, ..], [theirs @ 0x80..=0xff, ..0x80, ..]) =
        (&left[shared..], &right[shared..])
    {
        return ours.cmp(theirs);
    }
    let start = left[..shared].iter().rposition(|&byte| byte < 0x80).map_or(0, |end| end + 1);
    arcs_of(&left[start..]).cmp(arcs_of(&right[start..]))
}

/// For hash tables only: bytes sort differently from arcs.
impl Borrow<[u8]> for Oid {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn bad_text_names_its_fault() {
        for (text, fault) in [
            ("1.3.x", OidError::Syntax),
            ("1..3", OidError::Syntax),
            ("1.3.4294967296", OidError::Syntax),
            ("1", OidError::Length),
            ("3.1", OidError::Root),
            ("1.40", OidError::Root),
        ] {
            assert_eq!(text.parse::<Oid>(), Err(fault), "{text}");
        }
        assert_eq!(
            " .1.3.6.1.4.1.8072 ".parse::<Oid>().unwrap().ber(),
            [0x2b, 6, 1, 4, 1, 0xbf, 8]
        );
    }

    #[test]
    fn odd_encodings_are_mended_or_refused() {
        let text = |ber: &[u8]| Oid::from_ber(ber).map(|oid| oid.to_string());
        assert_eq!(text(&[]).as_deref(), Some("0.0"));
        assert_eq!(Oid::from_ber(&[0x2b, 0x80, 0x06]), "1.3.6".parse().ok());
        assert_eq!(text(&[0x2b, 0x81]), None);
        assert_eq!(text(&[0x2b, 0x90, 0x80, 0x80, 0x80, 0]), None);
        assert_eq!(text(&[1; 128]), None);
    }

    fn more_arcs() -> impl Strategy<Value = Vec<u32>> {
        let arc = prop_oneof![0..3u32, 126..130u32, 16_382..16_386u32, any::<u32>()];
        prop::collection::vec(arc, 0..4)
    }

    fn arcs() -> impl Strategy<Value = Vec<u32>> {
        (0..3u32, 0..40u32, more_arcs()).prop_map(|(a, b, rest)| [vec![a, b], rest].concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_quick_check_agrees_with_the_full_reading(plain in 0..18usize, rest in prop::collection::vec(prop::sample::select(vec![0, 1, 0x80, 0x81, 0x8f, 0x90]), 0..8), end in prop::sample::select(vec![0, 0, 1, 5, 8])) {
            let ber = [vec![1; plain], rest, vec![1; end]].concat();
            prop_assert_eq!(is_shortest(&ber), Oid::from_ber(&ber).is_some_and(|oid| oid.ber() == ber));
        }

        #[test]
        fn encoding_keeps_arcs_and_order(start in arcs(), shared in 0..18usize, left in more_arcs(), right in more_arcs()) {
            let [left, right] = [left, right].map(|end| [start.clone(), vec![1; shared], end].concat());
            let (a, b) = (Oid::from_arcs(&left).unwrap(), Oid::from_arcs(&right).unwrap());
            prop_assert_eq!(a.arcs().collect::<Vec<_>>(), left.clone());
            prop_assert_eq!(&a.to_string().parse::<Oid>().unwrap(), &a);
            prop_assert_eq!(&Oid::from_ber(a.ber()).unwrap(), &a);
            prop_assert_eq!(a.cmp(&b), left.cmp(&right));
            prop_assert_eq!(a.starts_with(&b), left.starts_with(&right));
            prop_assert_eq!(Subtree::from(b).contains(a.ber()), left.starts_with(&right));
        }
    }
}
