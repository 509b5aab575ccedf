//! From a FORMAT line to the template of a message.

use super::events::Event;

#[derive(Default)]
pub struct Translation {
    pub template: String,
    /// The variables that have no equivalent, each with what stands for it.
    pub lost: Vec<(String, String)>,
}

enum Meaning<'a> {
    Key(&'static str),
    Text(&'a str),
    Unknown,
}

/// The longer of two that begin alike comes first.
fn variables<'a>(event: &'a Event, description: &'a str) -> Vec<(&'static str, Meaning<'a>)> {
    use Meaning::{Key, Text, Unknown};
    let keys = [
        ("aA", "agent_address|agent"),
        ("aR", "source"),
        ("ar", "source"),
        ("A", "agent"),
        ("R", "agent"),
        ("r", "agent"),
        ("O", "trap"),
        ("o", "oid"),
        ("T", "uptime"),
        ("*", "varbinds"),
        ("+*", "varbinds"),
        ("-*", "varbinds"),
    ];
    let texts = [
        ("$", "$"),
        ("N", &*event.name),
        ("i", &event.oid),
        ("c", &event.category),
        ("s", &event.severity),
        ("D", description),
        ("Fa", ""),
        ("Ff", " "),
        ("Fn", " "),
        ("Fr", " "),
        ("Ft", " "),
    ];
    let unknown = "Be Bu BE Bn C E e j Fz G S H X x # @".split(' ');
    let known = keys.into_iter().map(|(name, key)| (name, Key(key)));
    let known = known.chain(texts.into_iter().map(|(name, text)| (name, Text(text))));
    known.chain(unknown.map(|name| (name, Unknown))).collect()
}

/// Such as `3`, `+3` or `p1`: its prefix and its number.
fn numbered(text: &str) -> Option<(&str, &str)> {
    ["", "+", "-", "v", "pu", "p"].into_iter().find_map(|prefix| {
        let rest = text.strip_prefix(prefix)?;
        let digits = rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len());
        ((1..=4).contains(&digits) && !rest.starts_with('0')).then(|| (prefix, &rest[..digits]))
    })
}

pub fn translate(format: &str, event: &Event) -> Translation {
    let description = event.description.join(" ");
    let (variables, mut out) = (variables(event, description.trim()), Translation::default());
    let mut rest = format;
    while let Some((text, after)) = rest.split_once('$') {
        out.push_text(text);
        let known = variables.iter().find(|(name, _)| after.starts_with(name));
        let length = match (numbered(after), known) {
            (Some((prefix, number)), _) => {
                let length = prefix.len() + number.len();
                match prefix {
                    "" => out.push_key(number),
                    "+" | "-" => out.push_instead(&after[..length], &format!("{{{number}}}")),
                    _ => out.push_instead(&after[..length], "?"),
                }
                length
            }
            (None, Some((name, meaning))) => {
                match meaning {
                    Meaning::Key(key) => out.push_key(key),
                    Meaning::Text(text) => out.push_text(text),
                    Meaning::Unknown => out.push_instead(name, "?"),
                }
                name.len()
            }
            (None, None) => {
                out.push_text("$");
                0
            }
        };
        rest = &after[length..];
    }
    out.push_text(rest);
    out
}

impl Translation {
    fn push_text(&mut self, text: &str) {
        let text = text.replace(char::is_control, " ");
        self.template.push_str(&text.replace('{', "{{").replace('}', "}}"));
    }

    fn push_key(&mut self, key: &str) {
        self.template.extend(["{", key, "}"]);
    }

    fn push_instead(&mut self, variable: &str, stand_in: &str) {
        self.template.push_str(stand_in);
        let pair = (format!("${variable}"), stand_in.into());
        if !self.lost.contains(&pair) {
            self.lost.push(pair);
        }
    }
}
