//! The codecs of lists, and of tables whose keys are OIDs.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::codec::Codec;
use super::read::Field;
use super::scalars::Oid;
use super::schema::Definitions;
use super::visit::{Visit, VisitMut};
use super::write::Secrets;
use crate::oid::OidText;
use crate::problems::Path;
use crate::syntax::{Node, Origin};

/// A list, or one item on its own. Faulty items are left out.
pub(crate) struct List<C, L> {
    item: C,
    length: RangeInclusive<usize>,
    collection: PhantomData<L>,
}

pub(crate) fn list<C: Codec>(item: C, length: RangeInclusive<usize>) -> List<C, Vec<C::Value>> {
    List { item, length, collection: PhantomData }
}

impl<C: Codec, L> List<C, L> {
    pub fn boxed(self) -> List<C, Box<[C::Value]>> {
        List { item: self.item, length: self.length, collection: PhantomData }
    }
}

impl<C: Codec, L> Codec for List<C, L>
where
    L: FromIterator<C::Value> + AsRef<[C::Value]> + AsMut<[C::Value]>,
    C::Value: 'static,
{
    type Value = L;

    fn read(&self, field: Field) -> Option<L> {
        let items = field.list(self.length.clone(), |item| self.item.read(item))?;
        Some(items.into_iter().flatten().collect())
    }

    fn write<'a>(&self, items: &'a L, secrets: Secrets) -> Node<'a> {
        Node::List(items.as_ref().iter().map(|item| self.item.write(item, secrets)).collect())
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let item = self.item.schema(definitions);
        let mut list = json!({"type": "array", "items": item, "maxItems": self.length.end()});
        if *self.length.start() > 0 {
            list["minItems"] = json!(self.length.start());
        }
        json!({"anyOf": [item, list]})
    }

    fn visit<'a>(&self, items: &'a L, path: &Path, visit: &mut Visit<'a, '_>) {
        for (index, item) in items.as_ref().iter().enumerate() {
            self.item.visit(item, &path.index(index), visit);
        }
    }

    fn visit_mut<'a>(&self, items: &'a mut L, path: &Path, visit: &mut VisitMut<'a, '_>) {
        for (index, item) in items.as_mut().iter_mut().enumerate() {
            self.item.visit_mut(item, &path.index(index), visit);
        }
    }
}

/// A value that knows the OID under which it stands.
pub(crate) trait OidKeyed {
    fn oid(&self) -> &str;

    fn with_oid(self, oid: OidText) -> Self;
}

/// A table whose keys are OIDs, as a list that is sorted by key.
pub(crate) struct ByOid<C> {
    pub key: Oid,
    pub value: C,
    pub most: usize,
    /// The fault of an empty table, where that is one.
    pub if_empty: Option<&'static str>,
}

impl<C: Codec<Value: OidKeyed>> Codec for ByOid<C> {
    type Value = Vec<C::Value>;

    fn read(&self, field: Field) -> Option<Self::Value> {
        match self.if_empty {
            Some(fault) if field.pairs()?.is_empty() => field.refuse(fault),
            _ => field.by_oid(self.most, |oid, field| Some(self.value.read(field)?.with_oid(oid))),
        }
    }

    fn write<'a>(&self, items: &'a Self::Value, secrets: Secrets) -> Node<'a> {
        let pairs = items.iter().map(|item| (item.oid().into(), self.value.write(item, secrets)));
        Node::Table(pairs.collect(), Origin::Braces)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let mut schema = json!({
            "type": "object",
            "propertyNames": self.key.schema(definitions),
            "additionalProperties": self.value.schema(definitions),
            "maxProperties": self.most,
        });
        if self.if_empty.is_some() {
            schema["minProperties"] = 1.into();
        }
        schema
    }

    fn visit<'a>(&self, items: &'a Self::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        for item in items {
            let path = path.key(item.oid());
            visit(&path, self.key.item(item.oid()));
            self.value.visit(item, &path, visit);
        }
    }

    fn visit_mut<'a>(&self, items: &'a mut Self::Value, path: &Path, visit: &mut VisitMut<'a, '_>) {
        for item in items {
            let oid = item.oid().to_owned();
            self.value.visit_mut(item, &path.key(&oid), visit);
        }
    }
}
