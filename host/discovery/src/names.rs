//! Names for agents, from text that devices and inventories give.

use trapline_config::check_name;
use unicode_normalization::UnicodeNormalization;

const MAX_NAME_BYTES: usize = 255;

/// With `-` for each run of what a name cannot hold. None if no letter or digit is left.
pub fn valid_name(text: &str) -> Option<String> {
    if check_name(text).is_ok() {
        return Some(text.into());
    }
    // An accent that stands apart from its letter, as macOS writes it, is no letter itself.
    let text = String::from_iter(text.nfc());
    let parts = text.split(|char: char| !char.is_alphanumeric() && !"-_.:@".contains(char));
    let mut name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("-");
    name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    check_name(&name).is_ok().then_some(name)
}

/// Without the usual port.
pub fn name_of_address(address: &str) -> Option<String> {
    valid_name(&address.strip_suffix(":161").unwrap_or(address).replace(['[', ']'], ""))
}

/// Both are valid names. The first gives way where the two would be too long.
pub fn with_suffix(name: &str, suffix: &str) -> String {
    let suffix = &suffix[..suffix.floor_char_boundary(MAX_NAME_BYTES / 2)];
    let end = name.floor_char_boundary(MAX_NAME_BYTES - 1 - suffix.len());
    valid_name(&format!("{}-{suffix}", &name[..end])).unwrap_or_else(|| name.into())
}

/// The name, or else the name with the suffix, or else that with a number too.
pub fn unique(name: &str, suffix: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidate = String::from(name);
    for number in 1.. {
        if !is_taken(&candidate) {
            break;
        }
        let qualified = with_suffix(name, suffix);
        candidate =
            if number == 1 { qualified } else { with_suffix(&qualified, &number.to_string()) };
    }
    candidate
}
