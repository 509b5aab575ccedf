//! The codec of a list that mostly has one item.

use serde_json::Value;

use super::codec::Codec;
use super::read::Field;
use super::schema::Definitions;
use super::visit::Visit;
use super::write::Secrets;
use crate::problems::Path;
use crate::syntax::Node;

/// Around a `list` that holds no secret. One item alone is written back with no brackets.
pub(crate) struct OneOrMore<C>(pub C);

impl<C: Codec> Codec for OneOrMore<C> {
    type Value = C::Value;

    fn read(&self, field: Field) -> Option<C::Value> {
        self.0.read(field)
    }

    fn write<'a>(&self, items: &'a C::Value, secrets: Secrets) -> Node<'a> {
        match self.0.write(items, secrets) {
            Node::List(mut items) if items.len() == 1 => items.remove(0),
            list => list,
        }
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        self.0.schema(definitions)
    }

    fn visit<'a>(&self, items: &'a C::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        self.0.visit(items, path, visit);
    }
}
