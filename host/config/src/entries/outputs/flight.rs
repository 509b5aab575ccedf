//! The values of a Flight output's keys.

use trapline_model::Name;

use crate::declare::{Codec, NAME, Plain, Secrets, list};

/// The one subscriber of a stream that names none.
pub const DEFAULT_SUBSCRIBER: &str = "default";

/// Each has two threads.
const MAX_SUBSCRIBERS: usize = 64;

pub(super) const NO_FORMATTER: &str = "a flight output sends Arrow columns, and takes no formatter";

pub(super) const SUBSCRIBERS: Plain<Vec<Name>> = Plain {
    read: |field| {
        let names = names().read(field)?;
        let repeats = (1..names.len()).any(|at| names[..at].contains(&names[at]));
        if repeats { field.refuse("has a name twice") } else { Some(names) }
    },
    write: |subscribers| names().write(subscribers, Secrets::Masked),
    schema: |definitions| {
        let mut schema = names().schema(definitions);
        schema["anyOf"][1]["uniqueItems"] = true.into();
        schema
    },
};

fn names() -> impl Codec<Value = Vec<Name>> {
    list(NAME, 0..=MAX_SUBSCRIBERS)
}
