//! Whether a row has the values that `where` asks for.

use trapline_config::{self as config, Pattern};
use trapline_model::same_bytes;
use wildmatch::WildMatchPattern;

use super::Lookups;
use super::path::{Path, PathBuilder, Row};

pub struct Condition {
    pub path: Path,
    is: Vec<Glob>,
    not: Vec<Glob>,
    patterns: Vec<Pattern>,
}

impl Condition {
    pub fn new(spec: &config::Condition, builder: &mut PathBuilder<'_, '_>) -> Option<Self> {
        let [is, not] =
            [&spec.is, &spec.not].map(|texts| texts.iter().map(|text| Glob::new(text)).collect());
        let (path, _) = builder.path(&spec.oid, &spec.path, false)?;
        Some(Self { path, is, not, patterns: spec.matches.clone() })
    }

    /// A row that has no cell matches nothing.
    #[inline]
    pub fn holds(&self, row: &Row<'_>, lookups: &Lookups) -> bool {
        let Some(cell) = self.path.cell(row, lookups) else {
            return self.is.is_empty() && self.patterns.is_empty();
        };
        let fits = |glob: &Glob| cell.either(|text| glob.matches(text));
        let is_found = |pattern: &Pattern| cell.either(|text| pattern.0.is_match(text));
        (self.is.is_empty() || self.is.iter().any(fits))
            && !self.not.iter().any(fits)
            && (self.patterns.is_empty() || self.patterns.iter().any(is_found))
    }
}

/// The first two are what most are, and far quicker.
enum Glob {
    Any,
    Number(Box<str>),
    Pattern(WildMatchPattern<'*', '?'>),
}

impl Glob {
    fn new(text: &str) -> Self {
        match text {
            "*" => Self::Any,
            _ if text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Number(text.into()),
            _ => Self::Pattern(WildMatchPattern::new_case_insensitive(text)),
        }
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Number(digits) => same_bytes(digits.as_bytes(), text.as_bytes()),
            Self::Pattern(pattern) => pattern.matches(text),
        }
    }
}
