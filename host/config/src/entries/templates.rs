//! Labels that are constant, or made from a row's other labels.

use serde_json::json;

use crate::declare::*;
use crate::labels;
use crate::syntax::{Node, Origin};

const MAX_TEMPLATE_LABELS: usize = 64;
const MAX_ALTERNATIVES: usize = 8;

/// An entry of `labels`. The first template whose keys are all there gives its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateLabel {
    pub key: Box<str>,
    pub templates: Vec<Template>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    written: Box<str>,
    pub pieces: Vec<TemplatePiece>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TemplatePiece {
    Text(String),
    /// The first of these labels that the row has.
    Label(Vec<Box<str>>),
}

impl Template {
    /// The key that stands for the row's index.
    pub const INDEX: &str = "index";

    fn parse(written: &str) -> Result<Self, &'static str> {
        const BRACES: &str = "a label goes in braces, as in {name}; for a brace, write {{ or }}";
        let (mut pieces, mut text, mut rest) = (Vec::new(), String::new(), written);
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            text.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                text.push_str(brace);
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').filter(|_| brace == "{").ok_or(BRACES)?;
            let keys = Vec::from_iter(inside.split('|').map(|key| Box::<str>::from(key.trim())));
            if keys.iter().any(|key| key.is_empty() || key.contains('{')) {
                return Err(BRACES);
            }
            let before = Some(std::mem::take(&mut text)).filter(|text| !text.is_empty());
            pieces.extend(before.map(TemplatePiece::Text));
            pieces.push(TemplatePiece::Label(keys));
            rest = after;
        }
        text.push_str(rest);
        pieces.extend((!text.is_empty()).then_some(TemplatePiece::Text(text)));
        Ok(Self { written: written.into(), pieces })
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.pieces.iter().flat_map(|piece| match piece {
            TemplatePiece::Text(_) => &[][..],
            TemplatePiece::Label(keys) => keys,
        });
        keys.map(|key| &**key)
    }
}

const TEMPLATE: Plain<Template> = Plain {
    read: |field| field.parsed(Template::parse),
    write: |template| as_text(&template.written),
    schema: |definitions| TEXT.schema(definitions),
};

fn templates() -> impl Codec<Value = Vec<Template>> {
    list(TEMPLATE, 1..=MAX_ALTERNATIVES)
}

fn read(field: Field) -> Option<Vec<TemplateLabel>> {
    let pairs = field.pairs()?;
    if pairs.len() > MAX_TEMPLATE_LABELS {
        return field.refuse(format_args!("holds more than {MAX_TEMPLATE_LABELS} labels"));
    }
    let mut labels = Vec::from_iter(pairs.iter().filter_map(|(key, node)| {
        let field = field.under(key, node);
        match labels::check_key(key) {
            Ok(()) => {
                Some(TemplateLabel { key: (**key).into(), templates: templates().read(field)? })
            }
            Err(fault) => field.refuse(fault),
        }
    }));
    labels.sort_by(|a, b| a.key.cmp(&b.key));
    Some(labels)
}

/// In order of their keys.
pub(super) fn template_labels() -> impl Codec<Value = Vec<TemplateLabel>> {
    Plain::<Vec<TemplateLabel>> {
        read,
        write: |labels| {
            let pairs = labels.iter().map(|label| {
                let value = match &label.templates[..] {
                    [only] => as_text(&only.written),
                    _ => templates().write(&label.templates, Secrets::Masked),
                };
                ((*label.key).into(), value)
            });
            Node::Table(pairs.collect(), Origin::Braces)
        },
        schema: |definitions| {
            json!({
                "type": "object",
                "propertyNames": LABEL_KEY.schema(definitions),
                "additionalProperties": templates().schema(definitions),
                "maxProperties": MAX_TEMPLATE_LABELS,
            })
        },
    }
}
