//! JSON Schemas, put together from those of single keys.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::kind::Kind;

/// What the types that have been described so far hold.
#[derive(Default)]
pub(crate) struct Definitions {
    /// The `$defs` of the schema.
    pub schemas: Map<String, Value>,
    /// The kinds whose entries they name.
    pub references: BTreeSet<Kind>,
    pub has_oids: bool,
}

impl Definitions {
    /// Gives the `$ref` to it.
    pub fn define(&mut self, name: &str, about: &str, schema: Value) -> Value {
        self.schemas.insert(name.into(), extended(schema, json!({"description": about.trim()})));
        json!({"$ref": format!("#/$defs/{name}")})
    }
}

/// With the keywords of `more` too.
pub(crate) fn extended(mut schema: Value, more: Value) -> Value {
    if let (Value::Object(keywords), Value::Object(more)) = (&mut schema, more) {
        keywords.extend(more);
    }
    schema
}

/// Text that is not empty, with the keywords of `more`.
pub(crate) fn string(max_length: usize, more: Value) -> Value {
    extended(json!({"type": "string", "minLength": 1, "maxLength": max_length}), more)
}

/// The keys of one table.
#[derive(Default)]
pub(crate) struct TableSchema {
    /// Each with its description.
    properties: BTreeMap<&'static str, (String, Map<String, Value>)>,
    required: Vec<&'static str>,
    constraints: Vec<(&'static str, Value)>,
    /// Of a variant, the keys of the table around it that it does not take.
    excluded: Vec<&'static str>,
    variants: Vec<Variant>,
}

/// The keys that a table has when `key` is `tag`.
struct Variant {
    key: &'static str,
    tag: &'static str,
    spellings: Vec<Value>,
    table: TableSchema,
}

impl TableSchema {
    /// A description that `schema` has, such as that of a range, follows `about`.
    pub fn add(&mut self, key: &'static str, about: &str, schema: Value) {
        let mut keywords = schema.as_object().cloned().unwrap_or_default();
        let about = match keywords.remove("description") {
            Some(Value::String(more)) => format!("{} {more}", about.trim()),
            _ => about.trim().into(),
        };
        self.insert(key, (about, keywords));
    }

    fn insert(&mut self, key: &'static str, property: (String, Map<String, Value>)) {
        let earlier = self.properties.insert(key, property);
        debug_assert!(earlier.is_none(), "the key {key} is declared twice");
    }

    pub fn require(&mut self, key: &'static str) {
        self.required.push(key);
    }

    pub fn exclude(&mut self, key: &'static str) {
        self.excluded.push(key);
    }

    pub fn constrain(&mut self, keyword: &'static str, value: Value) {
        self.constraints.push((keyword, value));
    }

    /// Adds the key that chooses among `variants`, each a tag with its spellings and its keys.
    pub fn add_variants(
        &mut self,
        key: &'static str,
        about: &str,
        variants: Vec<(&'static str, Vec<Value>, Self)>,
    ) {
        let all = Vec::from_iter(variants.iter().flat_map(|(_, spellings, _)| spellings));
        let mut schema = json!({"enum": all});
        if all.iter().all(|spelling| spelling.is_string()) {
            schema["type"] = "string".into();
        }
        self.add(key, about, schema);
        self.require(key);
        let variant = |(tag, spellings, table)| Variant { key, tag, spellings, table };
        self.variants.extend(variants.into_iter().map(variant));
    }

    /// `properties` has the keys of all variants, so that an editor offers them.
    pub fn finish(mut self) -> Value {
        let common = Vec::from_iter(self.properties.keys().copied());
        let of_variants = self.variants.iter().flat_map(|one| one.table.properties.keys());
        for key in BTreeSet::from_iter(of_variants.copied()) {
            self.insert(key, shared(key, &self.variants));
        }
        let conditions = self.variants.iter().map(|variant| variant.condition(&common, &self));
        let properties = self.properties.iter().map(|(&key, (about, keywords))| {
            (key.into(), extended(keywords.clone().into(), json!({"description": about})))
        });
        let properties = Map::from_iter(properties);
        let schema =
            json!({"type": "object", "properties": properties, "additionalProperties": false});
        self.constrained(schema, conditions.collect())
    }

    fn constrained(&self, mut schema: Value, mut all_of: Vec<Value>) -> Value {
        if !self.required.is_empty() {
            schema["required"] = json!(self.required);
        }
        for &(keyword, ref value) in &self.constraints {
            match schema.get(keyword) {
                None => schema[keyword] = value.clone(),
                Some(_) => all_of.push(json!({keyword: value})),
            }
        }
        if !all_of.is_empty() {
            schema["allOf"] = all_of.into();
        }
        schema
    }
}

impl Variant {
    /// It has the keywords that the variants do not share, which `outer` lacks.
    fn condition(&self, common: &[&'static str], outer: &TableSchema) -> Value {
        let Self { key, spellings, table, .. } = self;
        let common = common.iter().filter(|key| !table.excluded.contains(key));
        let names = Vec::from_iter(common.chain(table.properties.keys()));
        let mut then = json!({"propertyNames": {"enum": names}});
        for (&name, (_, keywords)) in &table.properties {
            let is_shared = |keyword: &str| {
                outer.properties.get(name).is_some_and(|(_, shared)| shared.contains_key(keyword))
            };
            for (keyword, value) in keywords.iter().filter(|(keyword, _)| !is_shared(keyword)) {
                then["properties"][name][keyword] = value.clone();
            }
        }
        json!({
            "if": {"properties": {*key: {"enum": spellings}}, "required": [key]},
            "then": table.constrained(then, Vec::new()),
        })
    }
}

/// What each variant that has `key` says of it, and the keywords on which they agree.
fn shared(key: &str, variants: &[Variant]) -> (String, Map<String, Value>) {
    let mut agreed: Option<Map<String, Value>> = None;
    let mut sentences: Vec<(String, String)> = Vec::new();
    for Variant { key: chooser, tag, table, .. } in variants {
        let Some((about, keywords)) = table.properties.get(key) else { continue };
        let agreed = agreed.get_or_insert_with(|| keywords.clone());
        agreed.retain(|keyword, value| keywords.get(keyword) == Some(value));
        let required = if table.required.contains(&key) { " Required." } else { "" };
        let about = format!("{about}{required}");
        match sentences.iter_mut().find(|(_, same)| *same == about) {
            Some((whose, _)) => whose.push_str(&format!(", {tag}")),
            None => sentences.push((format!("For {chooser} {tag}"), about)),
        }
    }
    let sentences = sentences.iter().map(|(whose, about)| format!("{whose}: {about}"));
    (Vec::from_iter(sentences).join(" "), agreed.unwrap_or_default())
}
