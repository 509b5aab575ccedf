//! Comparing OIDs and names, which are so short that calling `memcmp` takes longer than its work.

#[inline(always)]
pub fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.last_chunk::<N>() == right.last_chunk()
            && left.first_chunk::<N>() == right.first_chunk()
    }

    match left.len() {
        length if length != right.len() => false,
        // `memcmp` is slowest of all on an empty slice, whose address is not mapped.
        0 => true,
        1 => left[0] == right[0],
        2..4 => same_ends::<2>(left, right),
        4..8 => same_ends::<4>(left, right),
        8..=16 => same_ends::<8>(left, right),
        17..=32 => same_ends::<16>(left, right),
        _ => left == right,
    }
}

/// How many bytes the two have in common at their start.
#[inline(always)]
pub fn shared_start(left: &[u8], right: &[u8]) -> usize {
    let length = left.len().min(right.len());
    let (left, right) = (&left[..length], &right[..length]);
    let word = |bytes: &[u8], at: usize| {
        bytes[at..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word))
    };
    let Some(last) = length.checked_sub(8) else {
        return left.iter().zip(right).take_while(|(a, b)| a == b).count();
    };
    // The last word may overlap the one before it.
    let mut at = 0;
    while at < last && word(left, at) == word(right, at) {
        at += 8;
    }
    let at = at.min(last);
    at + (word(left, at) ^ word(right, at)).trailing_zeros() as usize / 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_seen_in_every_place_at_every_length() {
        for length in 0..40 {
            let zeros = vec![0; length];
            assert!(
                same_bytes(&zeros, &zeros.clone()) && !same_bytes(&zeros, &vec![0; length + 1])
            );
            assert_eq!(shared_start(&zeros, &vec![0; length + 1]), length);
            for place in 0..length {
                let other: Vec<_> = (0..length).map(|at| u8::from(at == place)).collect();
                assert!(!same_bytes(&zeros, &other), "{place} of {length}");
                assert_eq!(shared_start(&zeros, &other), place, "of {length}");
            }
        }
    }
}
