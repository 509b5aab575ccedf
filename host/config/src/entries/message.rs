//! The keys that trap monitors and alarms share: how grave a thing is, and how it is put.

use serde_json::json;
use trapline_model::Severity;
use trapline_model::message::MessageTemplate;

use crate::declare::*;

const MAX_TEMPLATES: usize = 8;

pub(super) const SEVERITY: Choice<Severity> = Choice(&Severity::ALL);

const TEMPLATE: Plain<MessageTemplate> = Plain {
    read: |field| field.parsed(str::parse),
    write: |template| as_text(template.as_str()),
    schema: |_| string(MAX_TEXT_BYTES, json!({"examples": ["{ifName} ({ifAlias}) is down"]})),
};

pub(super) fn message() -> impl Member<Value = Vec<MessageTemplate>> {
    let about = "Text with varbinds and labels in braces. \
        Of a list, the first that has all of its keys is used.";
    let templates = OneOrMore(list(TEMPLATE, 1..=MAX_TEMPLATES));
    key("message", Defined("Message", about, templates)).default_empty()
}
