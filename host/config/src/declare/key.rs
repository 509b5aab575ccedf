//! A key: a name, a codec, and what holds when it is left out.

use std::marker::PhantomData;

use super::codec::Codec;
use super::read::Keys;
use super::schema::{Definitions, TableSchema};
use super::visit::{Visit, VisitMut};
use super::write::{Secrets, Writer};
use crate::problems::Path;
use crate::syntax::Node;

/// The keys that one field of a Rust type stands for. Paths are those of the table.
pub(crate) trait Member {
    type Value;

    /// What a table that has none of them gives.
    fn absent(self) -> Self::Value;

    fn read(self, keys: &mut Keys) -> Self::Value;

    fn write<'a>(self, value: &'a Self::Value, keys: &mut Writer<'a>);

    fn describe(self, about: &str, table: &mut TableSchema, definitions: &mut Definitions);

    fn visit<'a>(self, value: &'a Self::Value, path: &Path, visit: &mut Visit<'a, '_>);

    fn visit_mut<'a>(self, value: &'a mut Self::Value, path: &Path, visit: &mut VisitMut<'a, '_>);
}

/// Tells the compiler the type of the field.
pub(crate) fn member<T, M: Member<Value = T>>(member: M) -> M {
    member
}

pub(crate) struct Key<C> {
    name: &'static str,
    codec: C,
}

pub(crate) fn key<C: Codec>(name: &'static str, codec: C) -> Key<C> {
    Key { name, codec }
}

impl<C: Codec> Key<C> {
    pub fn required(self) -> Required<C>
    where
        C::Value: Default,
    {
        self.required_or(Default::default)
    }

    /// The placeholder stands in an entry that lacks the key, which is never applied.
    pub fn required_or(self, placeholder: fn() -> C::Value) -> Required<C> {
        Required { key: self, placeholder }
    }

    pub fn optional(self) -> Optional<C> {
        Optional(self)
    }

    /// The key is not written while it has this value.
    pub fn default(self, default: C::Value) -> Defaulted<C> {
        Defaulted { key: self, default }
    }

    pub fn default_empty(self) -> Defaulted<C>
    where
        C::Value: Default,
    {
        self.default(Default::default())
    }

    pub fn read(&self, keys: &mut Keys) -> Option<C::Value> {
        keys.optional(self.name, |field| self.codec.read(field))
    }

    pub fn read_required(&self, keys: &mut Keys) -> Option<C::Value> {
        keys.required(self.name, |field| self.codec.read(field))
    }

    pub fn write<'a>(&self, value: &'a C::Value, keys: &mut Writer<'a>) {
        keys.put(self.name, self.codec.write(value, keys.secrets));
    }

    pub fn describe(&self, about: &str, table: &mut TableSchema, definitions: &mut Definitions) {
        table.add(self.name, about, self.codec.schema(definitions));
    }

    pub fn describe_required(
        &self,
        about: &str,
        table: &mut TableSchema,
        definitions: &mut Definitions,
    ) {
        self.describe(about, table, definitions);
        table.require(self.name);
    }

    pub fn visit<'a>(&self, value: &'a C::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        self.codec.visit(value, &path.key(self.name), visit);
    }

    pub fn visit_mut<'a>(
        &self,
        value: &'a mut C::Value,
        path: &Path,
        visit: &mut VisitMut<'a, '_>,
    ) {
        self.codec.visit_mut(value, &path.key(self.name), visit);
    }
}

pub(crate) struct Required<C: Codec> {
    key: Key<C>,
    placeholder: fn() -> C::Value,
}

impl<C: Codec> Member for Required<C> {
    type Value = C::Value;

    fn absent(self) -> C::Value {
        (self.placeholder)()
    }

    fn read(self, keys: &mut Keys) -> C::Value {
        self.key.read_required(keys).unwrap_or_else(self.placeholder)
    }

    fn write<'a>(self, value: &'a C::Value, keys: &mut Writer<'a>) {
        self.key.write(value, keys);
    }

    fn describe(self, about: &str, table: &mut TableSchema, definitions: &mut Definitions) {
        self.key.describe_required(about, table, definitions);
    }

    fn visit<'a>(self, value: &'a C::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        self.key.visit(value, path, visit);
    }

    fn visit_mut<'a>(self, value: &'a mut C::Value, path: &Path, visit: &mut VisitMut<'a, '_>) {
        self.key.visit_mut(value, path, visit);
    }
}

pub(crate) struct Optional<C>(Key<C>);

impl<C: Codec> Member for Optional<C> {
    type Value = Option<C::Value>;

    fn absent(self) -> Self::Value {
        None
    }

    fn read(self, keys: &mut Keys) -> Self::Value {
        self.0.read(keys)
    }

    fn write<'a>(self, value: &'a Self::Value, keys: &mut Writer<'a>) {
        if let Some(value) = value {
            self.0.write(value, keys);
        }
    }

    fn describe(self, about: &str, table: &mut TableSchema, definitions: &mut Definitions) {
        self.0.describe(about, table, definitions);
    }

    fn visit<'a>(self, value: &'a Self::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        if let Some(value) = value {
            self.0.visit(value, path, visit);
        }
    }

    fn visit_mut<'a>(self, value: &'a mut Self::Value, path: &Path, visit: &mut VisitMut<'a, '_>) {
        if let Some(value) = value {
            self.0.visit_mut(value, path, visit);
        }
    }
}

pub(crate) struct Defaulted<C: Codec> {
    key: Key<C>,
    default: C::Value,
}

impl<C: Codec<Value: PartialEq>> Member for Defaulted<C> {
    type Value = C::Value;

    fn absent(self) -> C::Value {
        self.default
    }

    fn read(self, keys: &mut Keys) -> C::Value {
        self.key.read(keys).unwrap_or(self.default)
    }

    fn write<'a>(self, value: &'a C::Value, keys: &mut Writer<'a>) {
        if *value != self.default {
            self.key.write(value, keys);
        }
    }

    fn describe(self, about: &str, table: &mut TableSchema, definitions: &mut Definitions) {
        let mut schema = self.key.codec.schema(definitions);
        match self.key.codec.write(&self.default, Secrets::Masked) {
            // Some keys may be left out, but not given empty.
            Node::List(items) if items.is_empty() => {}
            Node::Table(pairs, _) if pairs.is_empty() => {}
            default => schema["default"] = serde_json::to_value(default).unwrap_or_default(),
        }
        table.add(self.key.name, about, schema);
    }

    fn visit<'a>(self, value: &'a C::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        self.key.visit(value, path, visit);
    }

    fn visit_mut<'a>(self, value: &'a mut C::Value, path: &Path, visit: &mut VisitMut<'a, '_>) {
        self.key.visit_mut(value, path, visit);
    }
}

/// A field that no key of its table sets.
#[derive(Default)]
pub(crate) struct Unkeyed<T>(PhantomData<T>);

impl<T: Default> Member for Unkeyed<T> {
    type Value = T;

    fn absent(self) -> T {
        T::default()
    }

    fn read(self, _: &mut Keys) -> T {
        T::default()
    }

    fn write<'a>(self, _: &'a T, _: &mut Writer<'a>) {}

    fn describe(self, _: &str, _: &mut TableSchema, _: &mut Definitions) {}

    fn visit<'a>(self, _: &'a T, _: &Path, _: &mut Visit<'a, '_>) {}

    fn visit_mut<'a>(self, _: &'a mut T, _: &Path, _: &mut VisitMut<'a, '_>) {}
}
