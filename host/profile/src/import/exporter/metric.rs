//! An entry of a module's `metrics`, as `read` rules.

use std::rc::Rc;

use serde_json::{Value, json};
use trapline_config::Quoted;
use trapline_model::Oid;

use super::Asked;
use super::labels::{self, text_rule, words};
use crate::import::field::Field;
use crate::import::sections::Metric;

pub const KEYS: [&str; 12] = [
    "name",
    "oid",
    "type",
    "help",
    "indexes",
    "lookups",
    "regex_extracts",
    "datetime_pattern",
    "enum_values",
    "offset",
    "scale",
    "display_hint",
];
pub const EXTRACT_KEYS: [&str; 2] = ["regex", "value"];

/// One family of series that an entry gives.
struct Family {
    /// What follows the entry's name, and its help.
    endings: [String; 2],
    rule: Value,
    takes_scale: bool,
}

impl Family {
    fn number(rule: Value) -> Self {
        Self { endings: Default::default(), rule, takes_scale: true }
    }

    fn labelled(name_ending: &str, kind: &str, rule: Value) -> Self {
        Self { endings: [name_ending.into(), format!(" ({kind})")], rule, takes_scale: false }
    }
}

pub fn read<'n>(field: &Field<'_, 'n>, asked: &Asked) -> Option<Vec<Metric<'n>>> {
    field.knows(&KEYS);
    let (given, oid) = (field.required("name")?, field.required("oid")?.oid()?);
    let (name, is_scalar) = (given.text()?, field.get("indexes").is_none());
    let [get, walk] = match asked.walks(&oid) {
        true if is_scalar => [Vec::from_iter(oid.child(&[0])), Vec::new()],
        true => [Vec::new(), vec![oid.clone()]],
        false => asked.below(&oid),
    };
    if get.is_empty() && walk.is_empty() {
        return field.skip("no `walk` or `get` of its module reaches it");
    }
    let (mut rows, labels) = labels::read(field, asked)?;
    let is_target = |targets: &[Oid]| targets.iter().any(|target| oid.starts_with(target));
    for filter in asked.filters.iter().filter(|filter| is_target(&filter.targets)) {
        let condition = json!({"matches": filter.patterns, "read": "exact-text"});
        rows.conditions.insert(filter.oid.to_string(), condition);
    }
    let (rows, is_label) = (rows.written(), labels.iter().any(|label| label == name));

    let mut metrics = Vec::new();
    for Family { endings, mut rule, takes_scale } in families(field, name, is_label, &oid, asked)? {
        for key in ["scale", "offset"].into_iter().filter(|_| takes_scale) {
            // A scale of 0 is none.
            let number = field.get(key).and_then(|it| it.number()).filter(|&it| it != 0.0);
            number.into_iter().for_each(|number| rule[key] = number.into());
        }
        if let Some(help) = field.help("help") {
            rule["help"] = format!("{help}{}", endings[1]).into();
        }
        metrics.push(Metric {
            notes: field.notes,
            key: field.path.as_str().into(),
            name: given.metric_name(&format!("{name}{}", endings[0]))?,
            oid: oid.clone(),
            get: get.clone(),
            walk: walk.clone(),
            rule: Rc::new(rule.as_object()?.clone()),
            rows: rows.clone(),
            is_scalar,
            has_rate: false,
        });
    }
    Some(metrics)
}

/// With `is_label`, an index or a lookup gives a label of the metric's own name.
fn families(
    field: &Field<'_, '_>,
    name: &str,
    is_label: bool,
    oid: &Oid,
    asked: &Asked,
) -> Option<Vec<Family>> {
    let kind = field.text_of("type").unwrap_or_default();
    let by_enum = |metric, form| json!({"metric": metric, "metric-label": name, "as": form, "enum": words(field)});
    let family = match kind {
        "counter" => Family::number(json!({"metric": "counter"})),
        "gauge" | "Float" | "Double" => Family::number(json!({"metric": "gauge"})),
        "DateAndTime" => Family::number(json!({"as": "date-and-time"})),
        "NTPTimeStamp" => Family::number(json!({"as": "ntp-time"})),
        "ParseDateAndTime" => {
            Family::number(json!({"time-format": field.required("datetime_pattern")?.text()?}))
        }
        "EnumAsInfo" if is_label => return Some(Vec::new()),
        "EnumAsInfo" => Family::labelled("_info", kind, by_enum("info", "plain")),
        "EnumAsStateSet" => Family::labelled("", kind, by_enum("state-set", "plain")),
        "Bits" => Family::labelled("", kind, by_enum("bits", "bytes")),
        _ => {
            let Some(form) = asked.text_form(kind, oid) else {
                let reason = format_args!("{} is no type of metric", Quoted(kind));
                return field.required("type")?.skip(reason);
            };
            let mut rule = text_rule(field, kind, form);
            if let Some(extracts) = field.get("regex_extracts") {
                return Some(extracted(&extracts, &rule));
            }
            for key in ["scale", "offset"].iter().filter_map(|key| field.get(key)) {
                key.note("a string's metric is always 1");
            }
            match is_label {
                true => rule["map"] = json!({"*": 1}),
                false => rule["metric"] = "info".into(),
            }
            Family { takes_scale: false, ..Family::number(rule) }
        }
    };
    Some(vec![family])
}

/// Each key of `regex_extracts` is a metric, whose number the first case that fits gives.
fn extracted(extracts: &Field<'_, '_>, text_rule: &Value) -> Vec<Family> {
    let case = |case: &Field<'_, '_>| {
        case.knows(&EXTRACT_KEYS);
        let regex = case.required("regex")?;
        let pattern = regex.pattern(&format!("^(?:{})$", regex.text()?))?;
        Some(json!({"extract": pattern.as_str(), "replace": case.text_of("value").unwrap_or("$1")}))
    };
    let family = |(ending, _): (&str, _)| {
        let mut cases = extracts.list(ending).iter().map(case).collect::<Option<Vec<_>>>()?;
        let others = cases.split_off(cases.len().min(1));
        let mut rule = cases.pop()?;
        rule.as_object_mut()?.extend(text_rule.as_object()?.clone());
        rule["number"] = true.into();
        if !others.is_empty() {
            rule["or-extract"] = others.into();
        }
        Some(Family {
            endings: [ending.into(), " (regex extracted)".into()],
            ..Family::number(rule)
        })
    };
    extracts.pairs().into_iter().filter_map(family).collect()
}
