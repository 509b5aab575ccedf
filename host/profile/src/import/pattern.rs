//! Go's regular expressions, as ours.

use regex::{Regex, RegexBuilder};

/// As for a key of a monitor.
const MAX_PATTERN_BYTES: usize = 1 << 20;

pub fn compile(source: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(&translate(source)).size_limit(MAX_PATTERN_BYTES).build();
    built.map_err(|error| {
        let error = error.to_string();
        format!("is not a regular expression: {}", error.lines().last().unwrap_or_default())
    })
}

/// Go's classes are of ASCII alone, and it takes more signs as themselves.
fn translate(source: &str) -> String {
    let (mut ours, mut rest) = (String::new(), source);
    // Where the members of the open class begin.
    let mut class: Option<usize> = None;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        match (first, rest[length..].chars().next(), class) {
            ('\\', Some('Q'), _) => {
                length = through(r"\E");
                ours += &regex::escape(rest[2..length].trim_end_matches(r"\E"));
            }
            ('\\', Some('p' | 'P' | 'x'), _) if rest[2..].starts_with('{') => {
                length = through("}");
                ours += &rest[..length];
            }
            ('\\', Some(second), _) => {
                length += second.len_utf8();
                ours += escaped(second).unwrap_or(&rest[..length]);
            }
            ('[', second, None) => {
                length += usize::from(second == Some('^'));
                ours += &rest[..length];
                class = Some(ours.len());
            }
            ('[', Some(':'), Some(_)) if rest.contains(":]") => {
                length = through(":]");
                ours += &rest[..length];
            }
            (']', _, Some(start)) if ours.len() > start => {
                ours.push(']');
                class = None;
            }
            ('[' | ']' | '&' | '~', _, Some(_)) => ours.extend(['\\', first]),
            // After a class such as \w, Go takes a hyphen as itself.
            ('-', _, Some(_)) if ours.ends_with(']') => ours += r"\-",
            ('{', _, None) if !begins_with_count(rest) => ours += r"\{",
            // The value of a key is trimmed.
            (' ', ..) if ours.is_empty() || rest.len() == 1 => ours += r"\x20",
            _ => ours.push(first),
        }
        rest = &rest[length..];
    }
    ours
}

fn escaped(char: char) -> Option<&'static str> {
    Some(match char {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        '<' => "<",
        '>' => ">",
        ' ' => r"\x20",
        _ => return None,
    })
}

/// Such as `{2}` or `{2,5}`.
fn begins_with_count(text: &str) -> bool {
    let inside = &text[1..];
    inside.starts_with(|char: char| char.is_ascii_digit())
        && inside
            .trim_start_matches(|char: char| char.is_ascii_digit() || char == ',')
            .starts_with('}')
}

#[test]
fn a_pattern_matches_what_it_would_in_go() {
    for (source, found, not_found) in [
        (r"^\d+$", "42", "\u{664}\u{662}"),
        (r"^[\w-.]+$", "a-b.c", "é"),
        (r"^[[a&&]+$", "[a&", "b"),
        (r"^[]a]$", "]", "b"),
        (r"^[[:upper:]]\p{Greek}$", "Aα", "aα"),
        (r"^{x}a{2}$", "{x}aa", "{x}a{2}"),
        (r"\Qa.b\E\<", "a.b<", "axb<"),
        (" a ", "b a b", "a"),
    ] {
        let pattern = compile(source).unwrap();
        assert!(pattern.is_match(found) && !pattern.is_match(not_found), "{source}");
        assert_eq!(pattern.as_str(), pattern.as_str().trim());
    }
    assert!(compile("(?=a)").is_err() && compile("a\\").is_err());
}
