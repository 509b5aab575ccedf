//! What a route takes in its query and its headers, and those that many routes take.

pub(super) const DRY_RUN: Parameter =
    Parameter::new("dry-run", Shape::Flag, "Check and compare, but change nothing");
pub(super) const DETAIL: Parameter =
    Parameter::new("detail", Shape::Flag, "Show each entry before and after");
pub(super) const IF_MATCH: Parameter =
    Parameter::header("If-Match", "Only if it still has this ETag");
pub(super) const LIMIT: Parameter =
    Parameter::new("limit", Shape::Number(1, 10_000), "How many; 100 by default");

#[derive(Clone, Copy)]
pub(super) struct Parameter {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    pub is_header: bool,
    pub is_required: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Flag,
    Text,
    /// From and to.
    Number(u64, u64),
    Word(&'static [&'static str]),
}

impl Parameter {
    pub const fn new(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self { name, shape, about, is_header: false, is_required: false }
    }

    pub const fn header(name: &'static str, about: &'static str) -> Self {
        Self { is_header: true, ..Self::new(name, Shape::Text, about) }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }
}
