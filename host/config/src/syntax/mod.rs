//! TOML and JSON as one compact tree that borrows its text.

mod json;
mod toml;
mod tree;

use std::borrow::Cow;

pub(super) use self::toml::write_entry as write_toml_entry;
pub use self::tree::problem_at;
pub(super) use self::tree::{Node, Origin, Table};
use crate::problems::{Path, Problem, Problems};

/// UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, _, true) => {
            let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
            Err(problem_at(&text, offset, "not valid UTF-8; save the file as UTF-8"))
        }
    }
}

/// Gives the top table, with every table sorted by key. A key given twice goes to `problems`.
pub(super) fn parse<'a>(
    text: &'a str,
    path: &Path,
    problems: &mut Problems,
) -> Result<Node<'a>, Problem> {
    let is_json = text.trim_start().starts_with('{');
    let mut root = if is_json { json::parse(text)? } else { toml::parse(text)? };
    settle(&mut root, path, problems);
    Ok(root)
}

/// Joins the pieces of each table. The parsers only append, so that no key is ever searched for.
fn settle(node: &mut Node, path: &Path, problems: &mut Problems) {
    match node {
        Node::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                settle(item, &path.index(index), problems);
            }
        }
        Node::Table(table, _) => {
            table.sort_by(|(left, _), (right, _)| left.cmp(right));
            table.dedup_by(|(key, later), (earlier_key, earlier)| {
                let same = key == earlier_key;
                if same && !join(earlier, later) {
                    problems.add(path.key(key), "is given twice");
                }
                same
            });
            for (key, value) in table {
                settle(value, &path.key(key), problems);
            }
        }
        _ => {}
    }
}

/// Moves `later` into `earlier`, where TOML lets one continue the other.
fn join<'a>(earlier: &mut Node<'a>, later: &mut Node<'a>) -> bool {
    use Origin::{Header, Implied, ListHeader};
    match (earlier, later) {
        (Node::Table(table, Header | Implied), Node::Table(more, Implied)) => table.append(more),
        (Node::Table(table, origin @ Implied), Node::Table(more, Header)) => {
            *origin = Header;
            table.append(more);
        }
        (Node::List(items), later) => match (items.last_mut(), later) {
            (Some(Node::Table(table, ListHeader)), Node::Table(more, Implied)) => {
                table.append(more)
            }
            (Some(Node::Table(_, ListHeader)), Node::List(more))
                if matches!(more[..], [Node::Table(_, ListHeader)]) =>
            {
                items.append(more);
            }
            _ => return false,
        },
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::tree::{MAX_VALUES, TOO_MANY_VALUES};
    use super::*;

    fn read(text: &str) -> Option<serde_json::Value> {
        let mut problems = Problems::default();
        let root = parse(text, &Path::Root, &mut problems).ok()?;
        problems.is_empty().then(|| serde_json::to_value(&root).unwrap())
    }

    const LINES: &[&str] = &[
        "[a]",
        "[a.b]",
        "[ a . \"b\" . c ]",
        "[[l]]",
        "[l.t]",
        "[[l.m]]",
        "[[a.b]]",
        "x = 1_000",
        "y = 0xff # note",
        "z.'q r' = -1.5e3",
        "z.s = \"\\u00e9\\n\"",
        "b = { c = [true, { d.e = +7 }], f = {} }",
        "m = [\n  'one', # note\n  [],\n]",
        "t = \"\"\"\n[a]\n\"\"\"",
        "bad = 1.2.3",
        "= 1",
        "w = [1",
        "w = }",
        "[",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn toml_reads_as_the_toml_crate_reads_it(
            lines in prop::collection::vec(prop::sample::select(LINES), 0..7),
        ) {
            let text = lines.join("\r\n");
            prop_assert_eq!(read(&text), ::toml::from_str::<serde_json::Value>(&text).ok());
        }
    }

    #[test]
    fn a_long_text_is_read_whole() {
        let text: String = (0..3000).map(|n| format!("[a.n{n}]\nv = [\n{n},\n]\n")).collect();
        assert_eq!(read(&text), Some(::toml::from_str(&text).unwrap()));
    }

    #[test]
    fn a_text_is_refused_for_its_values_and_not_for_its_syntax() {
        let refusal = |text: String| {
            parse(&text, &Path::Root, &mut Problems::default()).err().map(|fault| fault.message)
        };
        let json = refusal(format!("{{\"a\":[{}null]}}", "null,".repeat(MAX_VALUES))).unwrap();
        assert!(json.ends_with(TOO_MANY_VALUES) && !json.contains("JSON"), "{json}");
        // The tables of a header that the one before it has too are no further values.
        let shared = format!("[[{}l]]\n", "a.".repeat(30));
        assert_eq!(refusal(shared.repeat(MAX_VALUES / 30)), None);
        let apart = format!("{shared}[[b.{}l]]\n", "a.".repeat(29));
        assert!(refusal(apart.repeat(MAX_VALUES / 60)).unwrap().ends_with(TOO_MANY_VALUES));
    }

    #[test]
    fn deep_nesting_is_refused() {
        for (start, level) in [("a = ", "["), ("a = ", "{a="), ("{\"a\":", "["), ("a", ".a")] {
            assert_eq!(read(&format!("{start}{} = 1", level.repeat(100_000))), None);
        }
    }
}
