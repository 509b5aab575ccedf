//! The names of events.

use serde_json::json;
use trapline_model::Name;

use crate::declare::{Codec, NAME, Plain, as_text, extended};

/// The event that fires when a monitor first becomes active for an agent.
pub const START_EVENT: &str = "start";

pub(super) const RESERVED_EVENT: &str =
    "the event \"start\" is the collector's own; choose another name";

pub(super) const RAISED_EVENT: Plain<Name> = Plain {
    read: |field| {
        let name = field.name()?;
        if &*name == START_EVENT { field.refuse(RESERVED_EVENT) } else { Some(name) }
    },
    write: as_text,
    schema: |definitions| {
        let schema = extended(NAME.schema(definitions), json!({"not": {"const": START_EVENT}}));
        let about = "Any name but `start`, which is the collector's own event.";
        definitions.define("RaisedEvent", about, schema)
    },
};
