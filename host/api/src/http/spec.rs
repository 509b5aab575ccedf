//! The OpenAPI document, made of the routes and of the types that they answer with.

use std::sync::OnceLock;

use axum::http::{Method, StatusCode, header};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use trapline_config::{self as config, Kind};

use super::guard;
use super::operation::{Content, Operation, json};
use super::parameter::{Parameter, Shape};
use crate::messages::ProblemDocument;

const SCHEMAS: &str = "#/components/schemas/";
const JSON: &str = "application/json";

/// `openapi` is called when the document is first asked for.
pub(super) fn operations(openapi: fn() -> Value) -> Vec<Operation> {
    static DOCUMENT: OnceLock<String> = OnceLock::new();
    let document = move || DOCUMENT.get_or_init(|| format!("{:#}\n", openapi()));
    let reply = |text: &'static str| ([(header::CONTENT_TYPE, JSON)], text);
    vec![
        Operation::get("/openapi.json", async move || reply(document()))
            .named("getOpenApi", "This document")
            .gives(200, json::<Map<String, Value>>()),
        Operation::get("/schemas/config.json", async move || reply(config::schema()))
            .named("getConfigSchema", "The JSON Schema of a configuration document")
            .gives(200, json::<Map<String, Value>>()),
        Operation::get("/schemas/record.json", async move || reply(trapline_model::RECORD_SCHEMA))
            .named("getRecordSchema", "The JSON Schema of a record")
            .gives(200, json::<Map<String, Value>>()),
    ]
}

pub(super) fn document(operations: Vec<Operation>) -> Value {
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = SCHEMAS.into();
    let (mut types, mut paths) = (settings.into_generator(), json!({}));
    for operation in operations {
        let described = describe(&operation, &mut types).to_string();
        let kinds = if operation.path.contains("{kind}") { Kind::ALL } else { &Kind::ALL[..1] };
        for &kind in kinds {
            let described =
                described.replace("{Kind}", &type_name(kind)).replace("{kind}", kind.singular());
            let method = operation.method.as_str().to_lowercase();
            let key = if operation.path.ends_with("{kind}") { kind.list_key() } else { kind.key() };
            paths[operation.path.replace("{kind}", key)][method] =
                serde_json::from_str(&described).unwrap_or_default();
        }
    }
    let mut schemas = types.take_definitions(true);
    schemas.extend(configuration_schemas());
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Trapline",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The API of an SNMP collector. Wherever it takes a configuration as JSON, it takes TOML too.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}

/// Such as `TrapMonitor`.
fn type_name(kind: Kind) -> String {
    kind.singular().split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// Those of the document and of its entries, and for each kind that of a page.
fn configuration_schemas() -> Map<String, Value> {
    let text = config::schema().replace("#/$defs/", SCHEMAS);
    let mut document: Map<String, Value> = serde_json::from_str(&text).unwrap_or_default();
    document.remove("$schema");
    let mut schemas: Map<_, _> =
        document.remove("$defs").and_then(|all| all.as_object().cloned()).unwrap_or_default();
    for name in Kind::ALL.iter().map(|&kind| type_name(kind)) {
        let mut keys =
            schemas.get(&name).map(|entry| entry["properties"].clone()).unwrap_or_default();
        keys["name"] = json!({"type": "string"});
        let item = json!({"type": "object", "required": ["name"], "properties": keys});
        let page = json!({"type": "object", "required": ["items", "total"], "properties": {
            "items": {"type": "array", "items": item},
            "total": {"type": "integer", "minimum": 0},
            "next": {"type": "string", "description": "The `after` of the next page, if there is one."},
        }});
        schemas.insert(format!("{name}Page"), page);
    }
    schemas.insert("Configuration".into(), document.into());
    schemas
}

fn describe(operation: &Operation, types: &mut SchemaGenerator) -> Value {
    let Operation { method, path, id, summary, tag, parameters, body, replies, refusals, .. } =
        operation;
    let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path.filter(|&name| name != "kind").map(|name| {
        let shape =
            if name == "revision" { Shape::Number(0, u32::MAX.into()) } else { Shape::Text };
        json!({"name": name, "in": "path", "required": true, "schema": schema_of(shape)})
    });
    let others = parameters.iter().map(|&Parameter { name, shape, about, is_header, is_required }| {
        let place = if is_header { "header" } else { "query" };
        json!({"name": name, "in": place, "required": is_required, "description": about, "schema": schema_of(shape)})
    });
    let parameters: Vec<_> = in_path.chain(others).collect();
    let mut described =
        json!({"operationId": id, "summary": summary, "tags": [tag], "parameters": parameters});
    if let Some((media, schema)) = body.and_then(|body| media_of(body, types)) {
        described["requestBody"] =
            json!({"required": true, "content": {media: {"schema": schema}}});
    }

    let mut refusals = [*refusals, &[400]].concat();
    match guard::is_open(path) {
        true => described["security"] = json!([]),
        false => refusals.extend([401, 403, 500]),
    }
    refusals.extend([404].iter().filter(|_| path.replace("{kind}", "").contains('{')));
    refusals.extend([408, 413].iter().filter(|_| body.is_some()));
    refusals.extend([503].iter().filter(|_| *method != Method::GET));
    if guard::needs_admin(method, path) {
        described["description"] = "Needs a token with the role `admin`.".into();
    }
    let problem = json!(types.subschema_for::<ProblemDocument>());
    let refusals = refusals
        .into_iter()
        .map(|status| (status, Some(("application/problem+json", problem.clone()))));
    let replies = replies.iter().map(|&(status, content)| (status, media_of(content, types)));
    for (status, content) in replies.chain(refusals) {
        let reply = &mut described["responses"][status.to_string()];
        reply["description"] =
            json!(StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()));
        content.into_iter().for_each(|(media, schema)| reply["content"][media]["schema"] = schema);
    }
    described
}

fn schema_of(shape: Shape) -> Value {
    match shape {
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Text => json!({"type": "string"}),
        Shape::Number(from, to) => json!({"type": "integer", "minimum": from, "maximum": to}),
        Shape::Word(words) => json!({"type": "string", "enum": words}),
    }
}

fn media_of(content: Content, types: &mut SchemaGenerator) -> Option<(&'static str, Value)> {
    Some(match content {
        Content::Json(schema) => (JSON, schema(types).into()),
        Content::Configuration(name) => (JSON, json!({"$ref": format!("{SCHEMAS}{name}")})),
        Content::Text(media) => (media, json!({"type": "string"})),
        Content::Binary => {
            ("application/octet-stream", json!({"type": "string", "format": "binary"}))
        }
        Content::Nothing => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::http::routes::{self, openapi};

    #[test]
    fn every_reference_leads_to_one_schema_and_every_operation_has_its_own_name() {
        let document = openapi();
        for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
            let pointer = reference.split('"').next().unwrap();
            assert!(document.pointer(pointer).is_some(), "{pointer}");
        }
        let mut types = SchemaSettings::draft2020_12().for_serialize().into_generator();
        routes::operations().iter().for_each(|operation| drop(describe(operation, &mut types)));
        let configuration = configuration_schemas();
        let twice: Vec<_> =
            types.definitions().keys().filter(|name| configuration.contains_key(*name)).collect();
        assert!(twice.is_empty(), "{twice:?}");

        let mut names = BTreeSet::new();
        for operation in document["paths"]
            .as_object()
            .unwrap()
            .values()
            .flat_map(|path| path.as_object().unwrap().values())
        {
            let name = operation["operationId"].as_str().unwrap();
            assert!(!name.is_empty() && names.insert(name), "{operation}");
        }
    }
}
