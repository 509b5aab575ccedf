//! Parameters against a module's JSON Schema.

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

const MAX_SCHEMA_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamError {
    /// Keys with dots between them; empty for the parameters as a whole.
    pub path: String,
    pub message: String,
}

/// A module's own error may begin with the key that it is about.
pub(crate) fn place(error: &str, params: &Value) -> ParamError {
    let about_key = error.split_once(": ").filter(|(key, _)| params.get(key).is_some());
    let (path, message) = about_key.unwrap_or(("", error));
    ParamError { path: path.into(), message: message.into() }
}

pub(crate) fn compile(text: &str) -> Result<(Value, Validator), String> {
    if text.len() > MAX_SCHEMA_BYTES {
        return Err(format!("it is longer than {MAX_SCHEMA_BYTES} bytes"));
    }
    let schema = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let validator = jsonschema::validator_for(&schema).map_err(|error| error.to_string())?;
    Ok((schema, validator))
}

pub(crate) fn check(validator: &Validator, schema: &Value, params: &Value) -> Vec<ParamError> {
    let mut errors = Vec::new();
    for error in validator.iter_errors(params) {
        let pointer = error.instance_path().to_string();
        let mut report = |key: &str, message| {
            let path = format!("{pointer}/{key}").trim_matches('/').replace('/', ".");
            errors.push(ParamError { path, message });
        };
        let keyword_path = error.schema_path().to_string();
        let rule = keyword_path
            .rsplit_once('/')
            .and_then(|(parent, _)| schema.pointer(parent))
            .unwrap_or(&Value::Null);
        match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                unexpected.iter().for_each(|key| report(key, unknown_key(key, rule)));
            }
            ValidationErrorKind::Required { property } => {
                report(property.as_str().unwrap_or_default(), "this parameter is required".into());
            }
            ValidationErrorKind::Type { .. } => {
                let types = rule["type"]
                    .as_array()
                    .map_or(std::slice::from_ref(&rule["type"]), Vec::as_slice);
                let names: Vec<_> =
                    types.iter().filter_map(Value::as_str).filter(|&name| name != "null").collect();
                report(
                    "",
                    format!("must be of type {}, not {}", names.join(" or "), error.instance()),
                );
            }
            ValidationErrorKind::AnyOf { .. } | ValidationErrorKind::OneOfNotValid { .. } => {
                let choices = choices(rule, schema, 0);
                let expected = if choices.is_empty() {
                    "valid here".into()
                } else {
                    format!("one of {}", choices.join(", "))
                };
                report("", format!("{} is not {expected}", error.instance()));
            }
            _ => report("", error.to_string()),
        }
    }
    errors
}

fn unknown_key(key: &str, rule: &Value) -> String {
    let known = rule["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    match known.min_by_key(|candidate| strsim::damerau_levenshtein(&key.to_lowercase(), candidate))
    {
        Some(nearest) => format!("unknown parameter; the nearest known one is `{nearest}`"),
        None => "this module takes no parameters".into(),
    }
}

/// The constants that a rule made of alternatives allows.
fn choices(rule: &Value, schema: &Value, depth: u8) -> Vec<String> {
    let list = |key: &str| rule[key].as_array().into_iter().flatten().take(16);
    let referred =
        rule["$ref"].as_str().and_then(|reference| schema.pointer(reference.strip_prefix('#')?));
    let nested = list("oneOf").chain(list("anyOf")).chain(referred).filter(|_| depth < 3);
    let own = rule.get("const").into_iter().chain(list("enum")).map(Value::to_string);
    own.chain(nested.flat_map(|rule| choices(rule, schema, depth + 1))).collect()
}
