//! When an alarm is raised, and when it clears.

use std::time::Duration;

use serde_json::json;
use trapline_model::message::MessageTemplate;
use trapline_model::{Name, Severity};

use super::joins::{Join, joins};
use super::message::{SEVERITY, message};
use super::selection::Selection;
use super::values::texts;
use crate::declare::*;
use crate::kind::Kind;
use crate::oid::{OidRole, OidText};
use crate::syntax::Node;

table! {
    /// Stands for as long as something is wrong. Needs `raise`, `while` or both.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Alarm {
        /// The keys `select` and `agents`.
        pub selection: Selection = inline(),
        /// How much it matters.
        pub severity: Severity = key("severity", SEVERITY).default(Severity::Major),
        /// By default, the trap or the value that raised it.
        pub message: Vec<MessageTemplate> = message(),
        /// Traps that raise it.
        pub raise: Vec<Trigger> = triggers("raise"),
        /// Traps that clear it.
        pub clear: Vec<Trigger> = triggers("clear"),
        /// The varbind whose value tells an agent's alarms apart: the index of a table's row.
        pub key: Option<OidText> = key("key", Oid(OidRole::Prefix)).optional(),
        /// Columns that label what a trap raises. By default, those of the monitor in `while`.
        pub label_with: Vec<Join> = key("label-with", joins()).default_empty(),
        /// What polls must show. They have the last word.
        pub watch: Option<Watch> = key("while", Defined("Watch", Watch::ABOUT, nested())).optional(),
        /// There is no alarm if a varbind, or another value of the row, meets one of these.
        pub unless: Vec<Exception> = key("unless", exceptions()).default_empty(),
        /// How long the fault must last before the alarm is raised.
        pub delay: Duration = key("for", Timespan(seconds(0)..=days(30))).default(seconds(0)),
        /// Keeps an alarm that flaps standing.
        pub damping: Option<Damping> =
            key("damping", Defined("Damping", Damping::ABOUT, nested())).optional(),
        /// It clears when no trap and no poll has confirmed it for this long.
        pub expire: Option<Duration> = key("expire", Timespan(millis(1)..=days(366))).optional(),
    }
    finish: check_alarm;
}

table! {
    /// A trap. With `name`, only when that varbind meets the test.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Trigger {
        /// A prefix of the trap OID.
        pub trap: OidText = key("trap", Oid(OidRole::Trap)).required(),
        /// The keys that test a varbind.
        pub test: ValueTest = inline(),
    }
}

table! {
    /// A monitor's value and a test of it, or else `agent = "down"`.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Watch {
        /// The agent does not answer.
        pub is_agent_down: Option<()> = key("agent", Choice(&[("down", ())])).optional(),
        /// The monitor that reads the value.
        pub monitor: Option<Name> = key("monitor", Reference(Kind::Monitors)).optional(),
        /// The keys that test the value.
        pub test: ValueTest = inline(),
        /// The label whose value the traps' `key` has, if that is not the row's index.
        pub key: Option<Box<str>> = key("key", LABEL_KEY).optional(),
        /// Test it as a percentage of this other value of its row.
        pub percent_of: Option<Box<str>> = key("percent-of", VALUE_NAME).optional(),
        /// How far the value must come back over `above` or `below` before the alarm clears.
        pub margin: Option<f64> = key("margin", NUMBER).optional(),
        /// Only a row that has once had one of these values, or sent one of the traps, counts.
        pub has_been: Vec<Box<str>> = key("has-been", texts()).default_empty(),
    }
    finish: check_watch;
}

table! {
    /// A varbind, or a value of the same row, and a test of it.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Exception {
        /// The keys that test it.
        pub test: ValueTest = inline(),
    }
    finish: check_exception;
}

table! {
    /// A test of one value. Its keys stand beside others.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct ValueTest {
        /// The value's name, as its records have it, or its OID in numbers.
        pub name: Option<Box<str>> = key("name", VALUE_NAME).optional(),
        /// The value, or its `display`, is one of these.
        pub is: Vec<Box<str>> = key("is", texts()).default_empty(),
        /// It is none of these.
        pub is_not: Vec<Box<str>> = key("is-not", texts()).default_empty(),
        /// It is a number above this.
        pub above: Option<f64> = key("above", NUMBER).optional(),
        /// It is a number below this. With `above`, either will do.
        pub below: Option<f64> = key("below", NUMBER).optional(),
    }
    finish: check_test;
}

table! {
    /// After so many faults in so short a time, an alarm stands until all has been calm.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Damping {
        /// How many times the fault must begin.
        pub raises: u8 = key("raises", Integer(2..=100)).default(5),
        /// In how long a time.
        pub within: Duration = key("within", Timespan(millis(1)..=days(1))).default(seconds(300)),
        /// How long the fault must then be gone.
        pub hold: Duration = key("hold", Timespan(millis(1)..=days(1))).default(seconds(60)),
    }
}

impl Alarm {
    pub fn monitor(&self) -> Option<&Name> {
        self.watch.as_ref()?.monitor.as_ref()
    }

    pub fn is_for_silence(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.is_agent_down.is_some())
    }

    pub fn has_traps(&self) -> bool {
        !(self.raise.is_empty() && self.clear.is_empty())
    }
}

fn triggers(name: &'static str) -> impl Member<Value = Vec<Trigger>> {
    let expand = |trap| Trigger { trap, ..Trigger::default() };
    let trigger = Shorthand { short: Oid(OidRole::Trap), expand, shorten: |_| None };
    key(name, OneOrMore(list(or_empty(Defined("Trigger", Trigger::ABOUT, trigger)), 0..=32)))
        .default_empty()
}

fn exceptions() -> impl Codec<Value = Vec<Exception>> {
    OneOrMore(list(or_empty(Defined("Exception", Exception::ABOUT, nested())), 0..=16))
}

/// Records have a name without its module, and an OID without a leading dot.
const VALUE_NAME: Plain<Box<str>> = Plain {
    read: |field| {
        field.parsed(|text| {
            match text.rsplit("::").next().unwrap_or(text).trim_start_matches('.') {
                "" => Err("must not be empty"),
                name => Ok(name.into()),
            }
        })
    },
    write: as_text,
    schema: |_| string(MAX_TEXT_BYTES, json!({"examples": ["ifOperStatus"]})),
};

const NUMBER: Plain<f64> = Plain {
    read: |field| {
        let finite = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
        field.parsed(|text| finite(text).ok_or("must be a number"))
    },
    write: |number| match number.abs() < 1e15 {
        true => Node::Number(number.to_string().into()),
        false => Node::Number(format!("{number:e}").into()),
    },
    schema: |_| json!({"type": "number"}),
};

fn check_alarm(alarm: Alarm, keys: &Keys) -> Alarm {
    if !keys.has_items("raise") && !keys.has("while") {
        keys.refuse("raise", "an alarm needs `raise`, `while` or both");
    }
    if alarm.watch.as_ref().is_some_and(|watch| watch.key.is_some()) && !keys.has("key") {
        keys.refuse("key", "is required, since `while` has one");
    }
    if alarm.is_for_silence() {
        let others = ["raise", "clear", "key", "label-with", "unless"];
        for key in others.into_iter().filter(|key| keys.has_items(key)) {
            keys.refuse(key, "does not go with `while = { agent = \"down\" }`");
        }
    }
    alarm
}

fn check_watch(watch: Watch, keys: &Keys) -> Watch {
    if keys.has("agent") {
        let others = ["monitor", "name", "key", "percent-of", "margin", "has-been"];
        let given = others.into_iter().filter(|key| keys.has(key));
        given.for_each(|key| keys.refuse(key, "does not go with `agent`"));
        return watch;
    }
    if !keys.has("monitor") {
        keys.refuse("monitor", "is required, unless there is `agent = \"down\"`");
    }
    require_test(keys);
    for key in ["percent-of", "margin"] {
        if keys.has(key) && !keys.has("above") && !keys.has("below") {
            keys.refuse(key, "needs `above` or `below`");
        }
    }
    if watch.margin.is_some_and(|margin| margin < 0.0) {
        keys.refuse("margin", "must not be negative");
    }
    watch
}

fn check_exception(exception: Exception, keys: &Keys) -> Exception {
    require_test(keys);
    exception
}

const TESTS: [&str; 4] = ["is", "is-not", "above", "below"];

fn require_test(keys: &Keys) {
    if !keys.has("name") && !TESTS.iter().any(|key| keys.has(key)) {
        keys.refuse("name", "is required, with `is`, `is-not`, `above` or `below`");
    }
}

fn check_test(test: ValueTest, keys: &Keys) -> ValueTest {
    let given = Vec::from_iter(TESTS.into_iter().filter(|key| keys.has(key)));
    match given[..] {
        [] if keys.has("name") => keys.refuse("name", "needs `is`, `is-not`, `above` or `below`"),
        [first, ..] if !keys.has("name") => keys.refuse(first, "needs the `name` of a value"),
        [first @ ("is" | "is-not"), second, ..] => {
            keys.refuse(second, format_args!("does not go with `{first}`"));
        }
        _ if test.above.zip(test.below).is_some_and(|(above, below)| below > above) => {
            keys.refuse("below", "must not be more than `above`, or every value would be a fault");
        }
        _ => {}
    }
    test
}
