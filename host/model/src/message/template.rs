//! The syntax of a message: text, with keys in braces.

use std::str::FromStr;

use super::breaks_line;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageTemplate {
    text: Box<str>,
    pub(super) parts: Vec<Part>,
}

/// Of several keys, the first that has a value is used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Text(String),
    Required(Vec<Key>),
    /// Alone in parentheses, which are left out if it is missing. With the text that opens them.
    Aside(&'static str, Vec<Key>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Agent,
    Trap,
    Oid,
    Index,
    Value,
    Varbinds,
    Field(Box<str>),
    /// Of a varbind, from 0.
    Position(usize),
    /// The first varbind at or below this dotted OID.
    Below(Box<str>),
    /// A varbind or a label.
    Named(Box<str>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("has a `{{` that is not closed; write `{{{{` for a brace")]
    Unclosed,
    #[error("has a `}}` that closes nothing; write `}}}}` for a brace")]
    Unopened,
    #[error("has braces with no name in them")]
    NoKey,
    #[error("counts varbinds from 1, so there is no {{0}}")]
    Zero,
    #[error("must not be empty")]
    Empty,
}

impl MessageTemplate {
    /// As it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for MessageTemplate {
    type Err = TemplateError;

    fn from_str(text: &str) -> Result<Self, TemplateError> {
        let (mut parts, mut literal, mut rest) = (Vec::new(), String::new(), text);
        while let Some(char) = rest.chars().next() {
            rest = &rest[char.len_utf8()..];
            match char {
                '{' | '}' if rest.starts_with(char) => {
                    literal.push(char);
                    rest = &rest[1..];
                }
                '}' => return Err(TemplateError::Unopened),
                '{' => {
                    let closed = rest.split_once('}').filter(|(keys, _)| !keys.contains('{'));
                    let (keys, after) = closed.ok_or(TemplateError::Unclosed)?;
                    let keys = keys.split('|').map(key).collect::<Result<_, _>>()?;
                    let opens = |opening: &&str| literal.ends_with(opening);
                    let part =
                        match [" (", "("].into_iter().find(opens).zip(after.strip_prefix(')')) {
                            Some((opening, after)) => {
                                literal.truncate(literal.len() - opening.len());
                                rest = after;
                                Part::Aside(opening, keys)
                            }
                            None => {
                                rest = after;
                                Part::Required(keys)
                            }
                        };
                    parts.extend([Part::Text(std::mem::take(&mut literal)), part]);
                }
                _ => literal.push(if breaks_line(char) { ' ' } else { char }),
            }
        }
        parts.push(Part::Text(literal));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        if parts.is_empty() {
            Err(TemplateError::Empty)
        } else {
            Ok(Self { text: text.into(), parts })
        }
    }
}

fn key(text: &str) -> Result<Key, TemplateError> {
    let text = text.trim();
    let is_numeric = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    Ok(match (text, text.parse::<usize>()) {
        ("", _) => return Err(TemplateError::NoKey),
        ("agent", _) => Key::Agent,
        ("trap", _) => Key::Trap,
        ("oid", _) => Key::Oid,
        ("index", _) => Key::Index,
        ("value", _) => Key::Value,
        ("varbinds", _) => Key::Varbinds,
        ("source" | "uptime" | "agent_address", _) => Key::Field(text.into()),
        (_, Ok(position)) => Key::Position(position.checked_sub(1).ok_or(TemplateError::Zero)?),
        _ if is_numeric => Key::Below(text.trim_matches('.').into()),
        _ => Key::Named(text.rsplit("::").next().unwrap_or(text).into()),
    })
}
