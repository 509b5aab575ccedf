//! A monitor's use of a filter.

use serde_json::{Value, json};
use trapline_model::Name;

use super::event::RAISED_EVENT;
use crate::declare::*;

table! {
    /// A module's name, or a table.
    #[derive(Clone, Debug, PartialEq)]
    pub struct FilterUse {
        /// The filter module.
        pub module: Name = key("use", NAME).required(),
        /// The filter's parameters.
        pub params: Value = key("params", PARAMS).default(json!({})),
        /// The event to raise when a value passes.
        pub event: Option<Name> = key("event", RAISED_EVENT).optional(),
        /// Whose monitors hear the event: those of the agent that raised it, or of its whole group.
        pub scope: Scope = key("scope", SCOPES).default(Scope::Agent),
        /// What becomes of a batch when the module fails.
        pub on_error: OnError = key("on-error", ON_ERROR).default(OnError::Pass),
    }
}

impl FilterUse {
    /// With no parameters and no event.
    pub fn new(module: Name) -> Self {
        Self { module, ..Self::absent() }
    }
}

pub(super) fn filters() -> impl Member<Value = Vec<FilterUse>> {
    key("filters", uses()).default_empty()
}

pub(super) fn transforms() -> impl Member<Value = Vec<FilterUse>> {
    key("transforms", uses()).default_empty()
}

fn uses() -> impl Codec<Value = Vec<FilterUse>> {
    let filter = Shorthand { short: NAME, expand: FilterUse::new, shorten: |_| None };
    list(OrElse(Defined("Filter", FilterUse::ABOUT, filter), FilterUse::absent), 0..=16)
}

/// Whose monitors hear a filter's event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Agent,
    Group,
}

const SCOPES: Choice<Scope> = Choice(&[("agent", Scope::Agent), ("group", Scope::Group)]);

/// What becomes of rows that a filter fails on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    /// Unfiltered, and marked so.
    Pass,
    Drop,
}

const ON_ERROR: Choice<OnError> = Choice(&[("pass", OnError::Pass), ("drop", OnError::Drop)]);
