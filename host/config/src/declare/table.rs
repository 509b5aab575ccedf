//! A type that is read from the keys of a table, and the ways to put one inside another.

use std::marker::PhantomData;

use serde_json::{Value, json};

use super::codec::Codec;
use super::key::Member;
use super::read::{Field, Keys};
use super::schema::{Definitions, TableSchema};
use super::visit::{Item, Visit, VisitMut};
use super::write::{Secrets, Writer};
use crate::problems::Path;
use crate::syntax::Node;
use crate::url::Url;

/// The macros implement it.
pub(crate) trait Declared: Sized {
    /// Its doc comment.
    const ABOUT: &'static str;

    /// With every default, and placeholders for what is required.
    fn absent() -> Self;

    /// Always gives a value, so that its references are checked along with its keys. One with a
    /// fault is never applied.
    fn read(keys: &mut Keys) -> Self;

    /// Leaves defaults out.
    fn write<'a>(&'a self, keys: &mut Writer<'a>);

    fn describe(table: &mut TableSchema, definitions: &mut Definitions);

    fn visit<'a>(&'a self, path: &Path, visit: &mut Visit<'a, '_>);

    fn visit_mut<'a>(&'a mut self, path: &Path, visit: &mut VisitMut<'a, '_>);

    /// The first of its items that `pick` takes.
    fn find<'a, T>(&'a self, pick: impl Fn(Item<'a>) -> Option<T>) -> Option<T> {
        let mut found = None;
        self.visit(&Path::Root, &mut |_, item| found = found.take().or_else(|| pick(item)));
        found
    }

    fn url(&self) -> Option<&Url> {
        self.find(|item| if let Item::Url(url) = item { Some(url) } else { None })
    }
}

/// The key that chooses a variant of a `tagged!` enum.
pub(crate) trait Tagged: Declared {
    const KEY: &'static str;
    /// The description of that key.
    const ABOUT_KEY: &'static str;

    fn read_tag(field: Field, tags: &[&'static str]) -> Option<&'static str> {
        field.choice(&Vec::from_iter(tags.iter().map(|&tag| (tag, tag))))
    }

    /// What the schema takes for the tag.
    fn spellings(tag: &'static str) -> Vec<Value> {
        vec![tag.into()]
    }

    /// For a tag that is missing or faulty, which leaves it open which other keys belong.
    fn read_untagged(keys: &mut Keys) -> Self {
        keys.allow_unknown();
        Self::absent()
    }
}

pub(crate) struct Inline<T>(PhantomData<T>);

/// The keys of `T`, which stand beside the others of the table.
pub(crate) fn inline<T: Declared>() -> Inline<T> {
    Inline(PhantomData)
}

impl<T: Declared> Member for Inline<T> {
    type Value = T;

    fn absent(self) -> T {
        T::absent()
    }

    fn read(self, keys: &mut Keys) -> T {
        T::read(keys)
    }

    fn write<'a>(self, value: &'a T, keys: &mut Writer<'a>) {
        value.write(keys);
    }

    fn describe(self, _: &str, table: &mut TableSchema, definitions: &mut Definitions) {
        T::describe(table, definitions);
    }

    fn visit<'a>(self, value: &'a T, path: &Path, visit: &mut Visit<'a, '_>) {
        value.visit(path, visit);
    }

    fn visit_mut<'a>(self, value: &'a mut T, path: &Path, visit: &mut VisitMut<'a, '_>) {
        value.visit_mut(path, visit);
    }
}

pub(crate) struct Nested<T>(PhantomData<T>);

/// A table with the keys of `T`.
pub(crate) fn nested<T: Declared>() -> Nested<T> {
    Nested(PhantomData)
}

impl<T: Declared> Codec for Nested<T> {
    type Value = T;

    fn read(&self, field: Field) -> Option<T> {
        field.table(T::read)
    }

    fn write<'a>(&self, value: &'a T, secrets: Secrets) -> Node<'a> {
        Writer::table(secrets, |keys| value.write(keys))
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let mut table = TableSchema::default();
        T::describe(&mut table, definitions);
        table.finish()
    }

    fn visit<'a>(&self, value: &'a T, path: &Path, visit: &mut Visit<'a, '_>) {
        value.visit(path, visit);
    }

    fn visit_mut<'a>(&self, value: &'a mut T, path: &Path, visit: &mut VisitMut<'a, '_>) {
        value.visit_mut(path, visit);
    }
}

/// A table with the keys of `T`, or a text that stands for one.
pub(crate) struct Shorthand<T, C: Codec> {
    pub short: C,
    pub expand: fn(C::Value) -> T,
    /// The text, if it is written as that.
    pub shorten: fn(&T) -> Option<&C::Value>,
}

impl<T: Declared, C: Codec<Value: 'static>> Codec for Shorthand<T, C> {
    type Value = T;

    fn read(&self, field: Field) -> Option<T> {
        if field.is_text() { self.short.read(field).map(self.expand) } else { nested().read(field) }
    }

    fn write<'a>(&self, value: &'a T, secrets: Secrets) -> Node<'a> {
        match (self.shorten)(value) {
            Some(short) => self.short.write(short, secrets),
            None => nested().write(value, secrets),
        }
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        json!({"anyOf": [self.short.schema(definitions), nested::<T>().schema(definitions)]})
    }

    fn visit<'a>(&self, value: &'a T, path: &Path, visit: &mut Visit<'a, '_>) {
        match (self.shorten)(value) {
            Some(short) => self.short.visit(short, path, visit),
            None => value.visit(path, visit),
        }
    }

    fn visit_mut<'a>(&self, value: &'a mut T, path: &Path, visit: &mut VisitMut<'a, '_>) {
        value.visit_mut(path, visit);
    }
}
