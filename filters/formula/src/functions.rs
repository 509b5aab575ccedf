//! The functions that a formula may call.

use std::ops::RangeInclusive;

use nanoexpr::ErrorKind;

pub const MAX_ARGUMENTS: usize = 8;

/// Each with the number of its arguments.
pub const FUNCTIONS: [(&str, RangeInclusive<usize>); 12] = [
    ("abs", 1..=1),
    ("ceil", 1..=1),
    ("floor", 1..=1),
    ("if", 3..=3),
    ("ln", 1..=1),
    ("log10", 1..=1),
    ("max", 2..=MAX_ARGUMENTS),
    ("min", 2..=MAX_ARGUMENTS),
    ("or", 2..=MAX_ARGUMENTS),
    ("pow", 2..=2),
    ("round", 1..=1),
    ("within", 3..=3),
];

/// For all but `if` and `or`, which do not need every argument to have a value.
pub fn call(name: &str, arguments: &[f64]) -> Result<f64, ErrorKind> {
    let result = match (name, arguments) {
        ("abs", [x]) => x.abs(),
        ("ceil", [x]) => x.ceil(),
        ("floor", [x]) => x.floor(),
        ("ln", [x]) => x.ln(),
        ("log10", [x]) => x.log10(),
        ("max", [first, rest @ ..]) => rest.iter().copied().fold(*first, f64::max),
        ("min", [first, rest @ ..]) => rest.iter().copied().fold(*first, f64::min),
        ("pow", [x, y]) => x.powf(*y),
        ("round", [x]) => x.round(),
        ("within", [x, low, high]) if (low..=high).contains(&x) => *x,
        _ => return Err(ErrorKind::Domain),
    };
    if result.is_finite() { Ok(result) } else { Err(ErrorKind::Domain) }
}
