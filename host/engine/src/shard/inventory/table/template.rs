//! Fills a template of `labels` with a row's other labels.

use std::borrow::Cow;

use trapline_config::{Template, TemplatePiece};
use trapline_model::oid::{arcs_of, write_dotted};

use super::RowLabels;
use crate::shard::inventory::column::MAX_CELL;

/// None if a label that it needs is not there, or if it comes to nothing.
pub fn fill<'a>(
    template: &'a Template,
    labels: &RowLabels<'a>,
    index: &[u8],
) -> Option<Cow<'a, str>> {
    let value_of = |key: &str| {
        let found = labels.iter().find(|label| label.0 == key).map(|label| label.1.clone());
        let found = found.or_else(|| (key == Template::INDEX).then(|| dotted(index).into()));
        found.filter(|text| !text.is_empty())
    };
    let mut text = Cow::Borrowed("");
    for piece in &template.pieces {
        text += match piece {
            TemplatePiece::Text(text) => Cow::Borrowed(&**text),
            TemplatePiece::Label(keys) => keys.iter().find_map(|key| value_of(key))?,
        };
        if text.len() > MAX_CELL {
            let end = text.floor_char_boundary(MAX_CELL);
            text.to_mut().truncate(end);
        }
    }
    Some(text).filter(|text| !text.is_empty())
}

fn dotted(index: &[u8]) -> String {
    let mut text = String::new();
    write_dotted(arcs_of(index), &mut text);
    text
}
