//! What to say of a name that is not known.

/// More would bury the message.
const LISTED: usize = 8;

/// The known name that may have been meant.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_ascii_lowercase();
    let distance = |other: &'a str| {
        let lower = other.to_ascii_lowercase();
        // An earlier stage may have given it an ending, such as `_rate`.
        let extends =
            |long: &str, short| long.strip_prefix(short).is_some_and(|end| end.starts_with('_'));
        let by_ending = extends(&lower, &*name) || extends(&name, &*lower);
        (strsim::osa_distance(&name, &lower).min(if by_ending { 1 } else { usize::MAX }), other)
    };
    let best = known.into_iter().map(distance).min_by_key(|(distance, _)| *distance);
    best.filter(|(distance, _)| *distance <= name.len().div_ceil(3)).map(|(_, other)| other)
}

/// For a value that is not among those that come in.
pub fn unknown_name(name: &str, known: &[String]) -> String {
    let hint = match nearest(name, known.iter().map(String::as_str)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "no value that comes in has a name".into(),
        None if known.len() > LISTED => {
            format!("there are {} and more", known[..LISTED].join(", "))
        }
        None => format!("the values are {}", known.join(", ")),
    };
    format!("there is no value `{name}`; {hint}")
}
