use std::borrow::Cow;

/// Letters, digits and underscores. It gets the prefix unless it begins with a letter.
pub fn identifier<'a>(name: &'a str, prefix: &str) -> Cow<'a, str> {
    let begins_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if begins_well && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return name.into();
    }
    let rest = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    if begins_well { "" } else { prefix }.chars().chain(rest).collect()
}

/// Whether the host takes it as the name of a computed value.
pub fn is_value_name(name: &str) -> bool {
    (1..=128).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte))
}
