//! Sources of timed events.

use std::time::Duration;

use chrono_tz::{TZ_VARIANTS, Tz};
use serde_json::json;
use trapline_model::Name;

use super::event::{RAISED_EVENT, RESERVED_EVENT, START_EVENT};
use super::window::Window;
use crate::cron::Cron;
use crate::declare::*;
use crate::problems::{Path, Quoted, nearest};

table! {
    /// Raises an event. Needs either `every` or `cron`.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Schedule {
        /// The keys `every` and `cron`.
        pub cadence: Cadence = inline(),
        /// When the schedule runs. By default, always.
        pub window: Option<Window> = key("window", nested()).optional(),
        /// An IANA zone, for `cron` and `window`.
        pub timezone: Tz = key("timezone", TIMEZONE).default(Tz::UTC),
        /// The event that it raises. By default, the schedule's name.
        pub event: Option<Name> = key("event", RAISED_EVENT).optional(),
    }
    finish: check_implied_event;
}

fn check_implied_event(schedule: Schedule, keys: &Keys) -> Schedule {
    if matches!(keys.field.path, Path::Key(_, START_EVENT)) && !keys.has("event") {
        keys.refuse("event", RESERVED_EVENT);
    }
    schedule
}

one_of! {
    /// When a schedule fires.
    #[derive(Clone, Debug, PartialEq)]
    pub enum Cadence {
        /// An interval.
        Every(Duration) = key("every", Timespan(millis(10)..=days(365))),
        /// Five fields, or six with seconds first, or a word such as `@daily`.
        Cron(Cron) = key("cron", CRON),
    }
    rule: Rule::ExactlyOne {
        keys: ["every", "cron"],
        neither: "is required, unless `cron` is given",
        both: "give `every` or `cron`, not both",
    };
    absent: Self::Every(days(365));
}

const CRON: Plain<Cron> = Plain {
    read: |field| field.parsed(str::parse),
    write: |cron| displayed(cron),
    schema: |_| {
        let pattern = r"^(@[A-Za-z]+|\S+(\s+\S+){4,5})$";
        string(MAX_TEXT_BYTES, json!({"pattern": pattern, "examples": ["*/15 * * * *", "@hourly"]}))
    },
};

const TIMEZONE: Plain<Tz> = Plain {
    read: |field| field.parsed(timezone),
    write: |zone| as_text(zone.name()),
    schema: |_| string(MAX_TEXT_BYTES, json!({"examples": ["Europe/Berlin"]})),
};

fn timezone(text: &str) -> Result<Tz, String> {
    Tz::from_str_insensitive(&text.replace(' ', "_")).map_err(|_| {
        match nearest(text, TZ_VARIANTS.iter().map(|zone| zone.name())) {
            Some(meant) => format!("unknown time zone {}; did you mean {meant:?}?", Quoted(text)),
            None => format!("unknown time zone {}; write it like \"Europe/Berlin\"", Quoted(text)),
        }
    })
}
