//! The type of a key's value.

use serde_json::Value;

use super::read::Field;
use super::schema::Definitions;
use super::visit::{Visit, VisitMut};
use super::write::Secrets;
use crate::problems::Path;
use crate::syntax::Node;

pub(crate) trait Codec {
    type Value;

    /// None once it has noted a fault.
    fn read(&self, field: Field) -> Option<Self::Value>;

    fn write<'a>(&self, value: &'a Self::Value, secrets: Secrets) -> Node<'a>;

    fn schema(&self, definitions: &mut Definitions) -> Value;

    fn visit<'a>(&self, _: &'a Self::Value, _: &Path, _: &mut Visit<'a, '_>) {}

    fn visit_mut<'a>(&self, _: &'a mut Self::Value, _: &Path, _: &mut VisitMut<'a, '_>) {}
}

/// A value that holds no secret and no reference.
pub(crate) struct Plain<T> {
    pub read: fn(Field) -> Option<T>,
    pub write: fn(&T) -> Node<'_>,
    pub schema: fn(&mut Definitions) -> Value,
}

impl<T> Codec for Plain<T> {
    type Value = T;

    fn read(&self, field: Field) -> Option<T> {
        (self.read)(field)
    }

    fn write<'a>(&self, value: &'a T, _: Secrets) -> Node<'a> {
        (self.write)(value)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        (self.schema)(definitions)
    }
}

/// Has a name and a description of its own in the schema.
pub(crate) struct Defined<C>(pub &'static str, pub &'static str, pub C);

impl<C: Codec> Codec for Defined<C> {
    type Value = C::Value;

    fn read(&self, field: Field) -> Option<C::Value> {
        self.2.read(field)
    }

    fn write<'a>(&self, value: &'a C::Value, secrets: Secrets) -> Node<'a> {
        self.2.write(value, secrets)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let Self(name, about, codec) = self;
        let schema = codec.schema(definitions);
        definitions.define(name, about, schema)
    }

    fn visit<'a>(&self, value: &'a C::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        self.2.visit(value, path, visit);
    }

    fn visit_mut<'a>(&self, value: &'a mut C::Value, path: &Path, visit: &mut VisitMut<'a, '_>) {
        self.2.visit_mut(value, path, visit);
    }
}

/// Gives a placeholder for a faulty value: in a list, so that later faults have the right
/// position, and for a key, so that its default is not checked in its place.
pub(crate) struct OrElse<C: Codec>(pub C, pub fn() -> C::Value);

pub(crate) fn or_empty<C: Codec<Value: Default>>(codec: C) -> OrElse<C> {
    OrElse(codec, Default::default)
}

impl<C: Codec> Codec for OrElse<C> {
    type Value = C::Value;

    fn read(&self, field: Field) -> Option<C::Value> {
        Some(self.0.read(field).unwrap_or_else(self.1))
    }

    fn write<'a>(&self, value: &'a C::Value, secrets: Secrets) -> Node<'a> {
        self.0.write(value, secrets)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        self.0.schema(definitions)
    }

    fn visit<'a>(&self, value: &'a C::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        self.0.visit(value, path, visit);
    }

    fn visit_mut<'a>(&self, value: &'a mut C::Value, path: &Path, visit: &mut VisitMut<'a, '_>) {
        self.0.visit_mut(value, path, visit);
    }
}
